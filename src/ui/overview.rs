//! The first screen: a row for each rollout, of which only the visible ones are drawn.

use std::collections::BTreeMap;

use ratatui::{buffer::Buffer, layout::Rect};

use super::{Theme, filter::Filter, pager::Motion};
use crate::{
    api::{Labels, RolloutRef, Time, time},
    observe::{Health, Observer},
    page::{Line, Tone},
    rollout::{
        Counts, Next, Phase, Severity, SharedCause, Summary, WhatIf, shared_causes,
        wording::{look, why},
    },
    state::SyncState,
    systems,
};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Sort {
    #[default]
    Phase,
    Name,
    Age,
    Progress,
}

#[derive(Default)]
pub struct Overview {
    pub filter: String,
    sort: Sort,
    reversed: bool,
    rows: Vec<RolloutRef>,
    /// Held by identity once the user has moved. Until then the cursor stays on the worst row.
    chosen: Option<RolloutRef>,
    cursor: usize,
    top: usize,
    height: usize,
    name_width: usize,
    fraction_width: usize,
    pub shared: Vec<SharedCause>,
    /// A forecast is too dear for every frame, so it is made again only when the counts change.
    etas: BTreeMap<RolloutRef, (Option<Counts>, Option<Time>)>,
}

impl Overview {
    pub fn selected(&self) -> Option<&RolloutRef> {
        self.rows.get(self.cursor)
    }

    /// Keeps the cursor on this rollout from now on, wherever its row moves.
    pub fn hold(&mut self) {
        self.chosen = self.selected().cloned();
    }

    pub fn select(&mut self, rollout: &RolloutRef) {
        self.chosen = Some(rollout.clone());
    }

    pub fn sort_by(&mut self, sort: Sort) {
        (self.reversed, self.sort) = (self.sort == sort && !self.reversed, sort);
    }

    pub fn shift(&mut self, motion: Motion) {
        self.cursor = motion.applied(self.cursor, self.height, self.rows.len());
        self.hold();
    }

    pub fn rebuild(&mut self, observer: &Observer) {
        let (filter, unlabelled) = (Filter::parse(&self.filter), Labels::default());
        let mut rows: Vec<_> = observer
            .summaries()
            .values()
            .filter(|summary| {
                filter.is_empty() || {
                    let rollout = &summary.rollout;
                    let labels = observer
                        .state()
                        .record(rollout.kind.kind(), &rollout.key)
                        .map_or(&unlabelled, |record| &record.meta().labels);
                    filter.matches(&format!("{rollout} {} {}", summary.phase.word(), summary.reason), labels)
                }
            })
            .collect();
        match self.sort {
            Sort::Name => {}
            Sort::Phase => rows.sort_by_key(|summary| {
                (
                    summary.phase,
                    summary.causes.first().map_or(Severity::Note, |cause| cause.severity),
                    summary.causes.is_empty(),
                )
            }),
            Sort::Age => rows.sort_by_key(|summary| (summary.since.is_none(), summary.since)),
            Sort::Progress => rows.sort_by_key(|summary| {
                summary.counts.map(|counts| (counts.done * 1000).checked_div(counts.total).unwrap_or(1000))
            }),
        }
        if self.reversed {
            rows.reverse();
        }
        let largest = rows
            .iter()
            .filter_map(|summary| summary.counts)
            .map(|counts| counts.total.max(counts.done))
            .max()
            .unwrap_or(0);
        self.fraction_width = 2 * largest.to_string().len() + 2;
        self.rows = rows.into_iter().map(|summary| summary.rollout.clone()).collect();
        self.name_width = self
            .rows
            .iter()
            .map(|rollout| rollout.kind.prefix().len() + rollout.key.namespace.len() + rollout.key.name.len() + 2)
            .max()
            .unwrap_or(0)
            .max(9);
        let held =
            self.chosen.as_ref().map(|chosen| self.rows.iter().position(|row| row == chosen).unwrap_or(self.cursor));
        self.cursor = held.unwrap_or(0).min(self.rows.len().saturating_sub(1));
        self.shared = shared_causes(observer.summaries().values());
        self.etas.retain(|rollout, (counts, _)| {
            observer
                .summaries()
                .get(rollout)
                .is_some_and(|summary| summary.phase == Phase::Progressing && summary.counts == *counts)
        });
    }

    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect, theme: Theme, observer: &Observer) {
        let (now, width) = (observer.clock.now(), usize::from(area.width));
        let mut lines = banners(observer, &self.shared);
        let columns = Columns::for_width(width, self.name_width, self.fraction_width);
        lines.push(columns.titles(self.sort, self.reversed));
        let detail = self
            .selected()
            .and_then(|rollout| observer.summaries().get(rollout))
            .map(|summary| detail(summary, width, now))
            .unwrap_or_default();
        let detail_height = if area.height >= 14 { DETAIL_LINES } else { 0 };
        self.height = usize::from(area.height).saturating_sub(lines.len() + detail_height).max(1);
        self.top = self
            .top
            .min(self.rows.len().saturating_sub(self.height))
            .clamp((self.cursor + 1).saturating_sub(self.height), self.cursor);
        let selected_line = lines.len() + self.cursor - self.top;
        for summary in
            self.rows.iter().skip(self.top).take(self.height).filter_map(|rollout| observer.summaries().get(rollout))
        {
            let affordable = summary.counts.is_some_and(|counts| counts.total <= MAX_TARGETS_FOR_ETA);
            let eta = (affordable && summary.phase == Phase::Progressing && summary.next == Next::Nothing).then(|| {
                let forecast = || {
                    systems::of(&summary.rollout).forecast(observer.moment(), &summary.rollout, WhatIf::default())?.eta
                };
                self.etas.entry(summary.rollout.clone()).or_insert_with(|| (summary.counts, forecast())).1
            });
            lines.push(columns.row(summary, eta.flatten(), now));
        }
        if self.rows.is_empty() {
            let why = if !self.filter.is_empty() {
                "No rollout matches the filter. Esc clears it."
            } else if observer.health() == Health::Loading {
                "Loading…"
            } else {
                "No rollouts here yet. New ones appear by themselves."
            };
            lines.push(Line::faint(why));
        }
        for (y, line) in lines.iter().enumerate() {
            theme.put(buffer, area, y, line, y == selected_line && !self.rows.is_empty());
        }
        for (y, line) in detail.iter().take(detail_height).enumerate() {
            theme.put(buffer, area, usize::from(area.height) - detail_height + y, line, false);
        }
    }
}

const DETAIL_LINES: usize = 4;
/// A larger rollout's forecast would hold up the frame. Its own page still has one.
const MAX_TARGETS_FOR_ETA: usize = 200;

/// The selected row's reason in full, since the table may have cut it.
fn detail(summary: &Summary, width: usize, now: Time) -> Vec<Line> {
    let mut lines = vec![Line::faint("─".repeat(width))];
    lines.extend(Line::of(look::phase(summary.phase).0, why::sentence(summary, now)).wrap(width).into_iter().take(2));
    if let Some(cause) = summary.causes.first() {
        let title = if summary.reason.contains(&cause.title) { String::new() } else { format!("{} ", cause.title) };
        lines.extend(Line::plain(title).and(Tone::Faint, format!("→ {}", cause.next)).wrap(width));
    }
    if lines.len() > DETAIL_LINES {
        lines[DETAIL_LINES - 1] = lines[DETAIL_LINES - 1].clone().and(Tone::Faint, " …").cut(width);
    }
    lines
}

/// Kinds of rollout that cannot be read at all, and the widest shared causes.
fn banners(observer: &Observer, shared: &[SharedCause]) -> Vec<Line> {
    let unreadable =
        observer.scope().rollout_kinds().into_iter().filter_map(|kind| match observer.state().feed(kind.kind()) {
            feed @ SyncState::Unavailable(failure) if !feed.is_absent() => {
                Some(format!("? {} are not shown: {failure}", kind.kind().resource().plural))
            }
            _ => None,
        });
    unreadable
        .take(2)
        .chain(shared.iter().take(2).map(|cause| format!("! {}", cause.title)))
        .map(|text| Line::of(Tone::Warning, text))
        .collect()
}

struct Columns {
    name: usize,
    bar: usize,
    fraction: usize,
    next: usize,
}

impl Columns {
    const PHASE: usize = 14;

    fn for_width(width: usize, longest_name: usize, fraction: usize) -> Self {
        let (bar, next) = match width {
            ..70 => (0, 0),
            70..100 => (0, 8),
            100..130 => (10, 13),
            _ => (16, 15),
        };
        Self {
            name: longest_name.min(width * 3 / 10) + 1,
            fraction: fraction.max(if bar > 0 { 9 } else { 5 }),
            bar,
            next,
        }
    }

    fn titles(&self, sort: Sort, reversed: bool) -> Line {
        let title = |text: &str, by: Sort, width: usize| {
            Line::faint(format!(
                "{text}{}",
                if sort != by {
                    ""
                } else if reversed {
                    "↓"
                } else {
                    "↑"
                }
            ))
            .fit(width)
        };
        let progress = if self.bar > 0 { "UPDATED AND READY" } else { "DONE" };
        title("ROLLOUT", Sort::Name, self.name)
            .then(title("PHASE", Sort::Phase, Self::PHASE))
            .then(title(progress, Sort::Progress, self.bar + self.fraction + 1))
            .then(Line::faint("NEXT").fit(self.next))
            .then(title("WHY", Sort::Age, 4))
    }

    fn row(&self, summary: &Summary, eta: Option<Time>, now: Time) -> Line {
        let cell = |line: Line, width: usize| line.cut(width.saturating_sub(1)).fit(width);
        let bar = summary.counts.map(|counts| look::progress_bar(counts, self.bar)).unwrap_or_default();
        let fraction = if self.bar > 0 {
            format!("{:>1$}", look::fraction(summary.counts), self.fraction - 1)
        } else {
            look::fraction(summary.counts)
        };
        let next = eta
            .filter(|eta| *eta > now)
            .map_or_else(|| look::next(&summary.next, now), |eta| Line::faint(format!("~{}", time::span(eta - now))));
        cell(Line::plain(summary.rollout.to_string()), self.name)
            .then(cell(look::phase_label(summary.phase), Self::PHASE))
            .then(bar.fit(self.bar))
            .then(Line::plain(fraction).fit(self.fraction + 1))
            .then(cell(next, self.next))
            .and(Tone::Plain, look::reason(summary, now))
    }
}
