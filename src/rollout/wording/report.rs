//! A rollout as a whole: its title, its forecast, and the page that `plan` prints.

use std::collections::BTreeSet;

use super::{budget, look, targets};
use crate::{
    api::{Time, text, time},
    page::{Line, Page, Row, Tone, parts},
    rollout::{Cell, Forecast, Next, Phase, Report, Severity, Versions, cell},
};

/// `2.7.4 → 2.8.0`, or one version if every target has it.
pub fn journey(report: &Report, versions: &Versions) -> String {
    let Some(latest) = &report.release else { return String::new() };
    // Overrides can give the updated clusters a tag of their own.
    let updated: BTreeSet<_> = report
        .targets()
        .filter(|target| target.updated && target.revision == latest.revision)
        .map(|target| versions.name_of(target))
        .collect();
    let newest = match updated.first() {
        Some(only) if updated.len() == 1 => only.clone(),
        _ => versions.name(&latest.revision),
    };
    let mut behind: Vec<_> = report
        .targets()
        .filter(|target| !target.revision.is_empty() && (!target.updated || target.revision != latest.revision))
        .map(|target| (target.revision.len(), &target.revision, versions.name_of(target)))
        .filter(|(.., name)| *name != newest)
        .collect();
    behind.sort();
    behind.dedup_by(|a, b| a.2 == b.2);
    let is_arriving = report.targets().any(|target| !target.earlier_images.is_empty());
    match text::some_of(behind.into_iter().map(|(.., name)| name), 3) {
        // Where every target has been given it, those that are not ready yet still serve the one before.
        none if none.is_empty() => match versions.earlier().filter(|earlier| *earlier != newest && is_arriving) {
            Some(earlier) => format!("{earlier} → {newest}"),
            None => newest,
        },
        older => format!("{older} → {newest}"),
    }
}

pub fn strip(report: &Report, room: usize) -> Line {
    look::strip(&cell::strip(report.targets().map(Cell::of), room))
}

pub fn title(report: &Report, versions: &Versions) -> Line {
    let summary = &report.summary;
    let parts = [
        Line::of(Tone::Strong, summary.rollout.to_string()),
        look::phase_label(summary, report.is_failing()),
        strip(report, 10),
        Line::plain(format!("{} done", look::done(summary))),
        Line::plain(journey(report, versions)),
    ];
    Line::join(parts, "  ")
}

/// Why it is as it is, and for a timer, what that will start.
pub fn sentence(report: &Report, now: Time) -> Line {
    let summary = &report.summary;
    let next: Vec<_> = report.targets().filter(|target| target.next().is_some()).map(|target| &target.name).collect();
    let then = match (&summary.next, next.len()) {
        (Next::At(at), 0) => format!("; {} left", time::countdown(*at, now)),
        (Next::At(at), 1) => format!("; {} starts in {}", next[0], time::countdown(*at, now)),
        (Next::At(at), many) => format!("; {many} more start in {}", time::countdown(*at, now)),
        _ => String::new(),
    };
    Line::of(if summary.phase == Phase::Stuck { Tone::Bad } else { Tone::Plain }, look::reason(summary, now) + &then)
}

pub fn page(report: &Report, versions: &Versions, now: Time) -> Page {
    let summary = &report.summary;
    let mut page = Page::titled(Line::join([title(report, versions), Line::faint(report.facts.join("  "))], "  "));
    page.head.extend([sentence(report, now)].into_iter().filter(|line| !line.is_empty()).chain(budget::lines(report)));
    page.rows.push(Row::Blank);
    page.columns(&[
        if summary.rollout.kind.targets_clusters() { "  CLUSTER" } else { "  POD" },
        "VERSION",
        "STATE",
        "FOR",
        "COUNTS AS",
        "WAIT",
    ]);
    for group in report.groups.iter().filter(|group| !group.targets.is_empty()) {
        page.line(Line::of(Tone::Strong, format!("{} ({})", group.title, group.targets.len())));
        for target in &group.targets {
            let wait = Line::join(
                [targets::wait(target, summary, now), Line::of(Tone::Warning, target.drift().unwrap_or_default())],
                "; ",
            );
            let name = Line::plain(format!("  {}", target.name));
            let version = Line::plain(versions.name_of(target));
            page.cells(vec![
                name,
                version,
                targets::state(target),
                parts::age(target.since, now),
                targets::counted(target),
                wait,
            ]);
        }
    }
    page.rows.extend(
        Some(targets::empty_groups(report)).filter(|line| !line.is_empty()).map(|line| Row::Text(Line::faint(line))),
    );
    let serious =
        summary.causes.iter().filter(|cause| cause.severity != Severity::Note || summary.phase != Phase::Complete);
    for (position, cause) in serious.take(4).enumerate() {
        page.rows.extend((position == 0).then_some(Row::Blank));
        page.line(look::labelled(look::cause(cause, summary), &cause.title));
        if cause.severity == Severity::Blocking {
            page.text(Tone::Plain, format!("  → {}", cause.next));
        }
    }
    page
}

/// `5 waves, done in ~4m`.
pub fn outlook(forecast: &Forecast, now: Time) -> String {
    let end = forecast.eta.map_or("no finish time".to_owned(), |eta| format!("done in ~{}", time::span(eta - now)));
    format!("{}, {end}", text::count(forecast.waves.len(), "wave"))
}

/// Each wave with up to `most` of its targets, then what the times rest on.
pub fn waves(page: &mut Page, report: &Report, forecast: &Forecast, most: usize, now: Time) {
    let drifted: Vec<_> =
        report.targets().filter(|target| target.drift().is_some()).map(|target| &target.name).collect();
    page.columns(&[]);
    for (number, wave) in forecast.waves.iter().enumerate().take(200) {
        // With no finish time, the first wave can still be known to follow a timer.
        let starts = wave.starts.or(match report.summary.next {
            Next::At(at) if number == 0 && report.stages.is_empty() => Some(at),
            _ => None,
        });
        let starts = match starts {
            Some(at) if at <= now => "now".to_owned(),
            Some(at) => format!("in ~{}", time::span(at - now)),
            None => "later".to_owned(),
        };
        let loses = if wave.targets.iter().any(|name| drifted.contains(&name)) { ", loses drift" } else { "" };
        page.cells(vec![
            Line::faint((number + 1).to_string()),
            Line::of(Tone::Busy, starts),
            Line::plain(text::some_of(&wave.targets, most)).and(Tone::Warning, loses),
        ]);
    }
    page.text(Tone::Plain, &forecast.basis);
}
