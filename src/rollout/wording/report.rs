//! The page of one rollout, and of its forecast.

use super::{budget, look, look::Cell};
use crate::{
    api::{Time, text, time},
    page::{Line, Link, Page, Part, Row, Tone, parts},
    rollout::{Forecast, Mark, Next, Phase, Report, Severity, Target, TargetState, WhatIf},
};

const MAX_CELLS: usize = 120;

pub fn title(report: &Report, now: Time) -> Line {
    let summary = &report.summary;
    let mut title = Line::of(Tone::Strong, summary.rollout.to_string())
        .and(Tone::Plain, "  ")
        .then(look::phase_label(summary.phase));
    if let Next::At(_) = summary.next {
        title = title.and(Tone::Plain, " ").then(look::next(&summary.next, now));
    }
    title.push(Tone::Plain, format!("  {} done", look::fraction(summary.counts)));
    report.facts.iter().fold(title, |title, fact| title.and(Tone::Faint, format!("  {fact}")))
}

pub fn page(report: &Report, now: Time) -> Page {
    let summary = &report.summary;
    let mut page = Page::titled(title(report, now));
    page.object = Some((summary.rollout.kind.kind(), summary.rollout.key.clone()));
    page.head.push(Line::of(look::phase(summary.phase).0, look::reason(summary, now)));
    page.head.extend(Some(strip(report)).filter(|strip| !strip.is_empty()));
    page.head.extend(budget::lines(&report.budget));
    page.columns(&[]);
    for group in report.groups.iter().filter(|group| !group.targets.is_empty()) {
        page.rows.push(Row::Heading(
            Line::of(Tone::Strong, group.title).and(Tone::Plain, format!(" {}", group.targets.len())),
        ));
        for target in &group.targets {
            page.link(Link::Within(summary.rollout.clone(), Part::Target(target.id.clone())), target_row(target, now));
        }
    }
    let empty: Vec<_> = report
        .groups
        .iter()
        .filter(|group| group.targets.is_empty())
        .map(|group| format!("{} 0", group.title))
        .collect();
    if !empty.is_empty() && summary.counts.is_some() {
        page.text(Tone::Faint, empty.join(" · "));
    }
    let serious: Vec<_> = summary
        .causes
        .iter()
        .filter(|cause| cause.severity != Severity::Note || summary.phase != Phase::Complete)
        .take(4)
        .collect();
    if !serious.is_empty() {
        page.rows.push(Row::Blank);
    }
    for cause in serious {
        let (tone, glyph) = look::severity(cause.severity);
        page.text(tone, format!("{glyph} {}", cause.title));
        if cause.severity == Severity::Blocking {
            page.text(Tone::Faint, format!("  → {}", cause.next));
        }
    }
    page
}

/// A cell for each target, or on a large rollout for the worst of each few.
fn strip(report: &Report) -> Line {
    let cells: Vec<_> = report.targets().map(Cell::of).collect();
    let each = cells.len().div_ceil(MAX_CELLS).max(1);
    let mut strip = Line::default();
    for (position, cell) in cells.chunks(each).filter_map(|few| few.iter().min()).enumerate() {
        if position > 0 && position % 10 == 0 {
            strip.push(Tone::Plain, " ");
        }
        strip.push(cell.look().0, cell.look().1);
    }
    if each > 1 {
        strip.push(Tone::Faint, format!("  {each} to a cell"));
    }
    strip
}

pub fn target_state(target: &Target, now: Time) -> Line {
    let (tone, glyph) = look::target_state(target.state);
    let mut line = Line::of(tone, format!("{glyph} {}", target.detail));
    if let TargetState::Waiting { since, until } = target.state {
        line = line
            .and(Tone::Plain, "  ")
            .then(look::timer_bar(since, until, now))
            .and(Tone::Warning, format!(" {}", time::countdown(until, now)));
    }
    for mark in &target.marks {
        match mark {
            Mark::Next(words) => line.push(Tone::Accent, format!("  ◀ {words}")),
            Mark::Drift(words) => line.push(Tone::Warning, format!("  ≠ {words}")),
            Mark::Note(tone, words) => line.push(*tone, format!("  {words}")),
        }
    }
    line
}

fn target_row(target: &Target, now: Time) -> Vec<Line> {
    vec![
        Line::plain(&target.name),
        Line::faint(&target.revision),
        parts::age(target.since, now),
        target_state(target, now),
    ]
}

pub fn eta(forecast: &Forecast, now: Time) -> Option<String> {
    forecast.eta.map(|eta| format!("~{}", time::span(eta - now)))
}

pub fn waves(page: &mut Page, title: &str, forecast: &Forecast, now: Time) {
    let outcome = eta(forecast, now).map_or("no ETA".to_owned(), |eta| format!("done in {eta}"));
    page.heading(format!("{title}: {}, {outcome}", text::count(forecast.waves.len(), "wave")));
    page.text(Tone::Faint, format!("  {}", forecast.basis));
    page.columns(&[]);
    for (number, wave) in forecast.waves.iter().enumerate().take(200) {
        let starts =
            wave.starts.map(|at| if at <= now { "now".to_owned() } else { format!("in {}", time::span(at - now)) });
        page.cells(vec![
            Line::faint((number + 1).to_string()),
            Line::of(Tone::Busy, starts.unwrap_or_default()),
            Line::plain(text::some_of(&wave.targets, 30)),
        ]);
    }
}

/// `tried` is a forecast under other settings.
pub fn forecast(
    report: &Report,
    own: WhatIf,
    forecast: Option<&Forecast>,
    tried: Option<(WhatIf, &Forecast)>,
    now: Time,
) -> Page {
    let mut page = Page::titled(title(report, now));
    if let Some((settings, forecast)) = tried {
        page.head.push(Line::of(Tone::Accent, "A what-if: nothing is written."));
        waves(&mut page, &format!("With {settings}"), forecast, now);
    }
    match forecast {
        Some(forecast) if own == WhatIf::default() => waves(&mut page, "As it is", forecast, now),
        Some(forecast) => waves(&mut page, &format!("As it is ({own})"), forecast, now),
        None => page.text(Tone::Faint, "There are no waves to forecast."),
    }
    page
}
