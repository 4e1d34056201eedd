//! A rollout's budget and waves, and its targets in brief.

use crate::{
    api::Time,
    page::{Line, Link, Page, Row, Tone},
    rollout::{
        Cell, Report, Versions, WhatIf,
        wording::{budget, look, report, targets},
    },
    ui::{
        context::Context,
        grouping::{self, Entry, Grouping},
    },
};

pub fn budget(report: &Report) -> Page {
    let mut page = Page::default();
    budget::lines(report).into_iter().for_each(|line| page.line(line));
    if page.rows.is_empty() {
        let why = if report.summary.counts.is_none() {
            "It is unknown, because some data is missing."
        } else {
            "A staged run decides what moves, so there is no budget."
        };
        page.text(Tone::Plain, why);
    }
    if !report.facts.is_empty() {
        page.text(Tone::Faint, format!("Settings: {}", report.facts.join(", ")));
    }
    page
}

/// Up to `most` targets are named in each wave.
pub fn waves(page: &mut Page, report: &Report, what_if: WhatIf, most: usize, cx: &Context) -> Option<String> {
    let forecast = cx.cache.forecast(&report.summary, what_if, cx.now);
    match forecast.as_deref() {
        Some(Some(forecast)) => {
            report::waves(page, report, forecast, most, cx.now);
            return Some(report::outlook(forecast, cx.now));
        }
        Some(None) => page.text(Tone::Plain, "There are no waves to forecast."),
        None => page.text(Tone::Faint, "Working it out…"),
    }
    None
}

/// For the overview: the targets by category, with the budget's main figure.
pub fn preview(report: &Report, versions: &Versions, now: Time) -> Page {
    let rollout = &report.summary.rollout;
    let mut page = Page::titled(Line::plain("Targets"));
    page.rows.extend(Some(budget::brief(&report.budget)).filter(|line| !line.is_empty()).map(Row::Text));
    page.columns(&[]);
    for entry in grouping::entries(report, &Grouping::initial(report), versions, None, &[], &|_| {}).iter().take(200) {
        let (name, target) = match entry {
            Entry::Heading(title) => {
                page.line(Line::of(Tone::Strong, title));
                continue;
            }
            Entry::Gate(stage, at) => {
                let Some([name, state]) = grouping::gate(report, *stage, *at).map(|gate| targets::gate(gate, now))
                else {
                    continue;
                };
                page.link(Link::Rollout(rollout.clone()), vec![Line::plain("  ").then(name), Line::default(), state]);
                continue;
            }
            Entry::Note(_) => continue,
            Entry::Target(id) => (None, report.target(id)),
            Entry::Fold(fold) => {
                (Some(grouping::fold_name(fold, report)), fold.members.first().and_then(|id| report.target(id)))
            }
        };
        let Some(target) = target else { continue };
        let state = Line::join(
            [
                look::labelled(look::cell(Cell::of(target)), look::cell_word(Cell::of(target))),
                Line::of(Tone::Accent, target.next().filter(|_| name.is_none()).unwrap_or_default()),
            ],
            "; ",
        );
        let name = Line::plain(format!("  {}", name.unwrap_or_else(|| target.name.to_string())));
        page.link(
            Link::Target(rollout.clone(), target.id.clone()),
            vec![name, Line::plain(versions.name_of(target)), state],
        );
    }
    page
}
