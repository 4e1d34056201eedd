//! What changed in a rollout and when, from comparing each report with the one before.

use std::{
    collections::{BTreeMap, VecDeque},
    hash::{DefaultHasher, Hash, Hasher},
};

use chrono::TimeDelta;

use super::{
    Mark, Phase, Report, Target,
    wording::{look, look::Cell},
};
use crate::{
    api::{Name, Time, text, time},
    page::{Line, Page, Tone},
};

/// These bound memory however long the dashboard stays open, and however many rollouts share it.
const MAX_ENTRIES: usize = 400;
const MAX_ENTRIES_IN_ALL: usize = 20_000;
const FEWEST_ENTRIES: usize = 10;
const CHART_COLUMNS: i32 = 48;

#[derive(Debug, Clone, Default)]
pub struct Timeline {
    watched_since: Option<Time>,
    phase: Option<Phase>,
    /// Sorted by id.
    last: Vec<Seen>,
    entries: VecDeque<Entry>,
}

#[derive(Debug, Clone)]
struct Seen {
    id: Name,
    name: Name,
    cell: Cell,
    words: u64,
}

#[derive(Debug, Clone)]
struct Entry {
    at: Time,
    subject: Name,
    /// For a target, its id and its cell before the change.
    before: Option<(Name, Option<Cell>)>,
    tone: Tone,
    text: Name,
}

fn drift(target: &Target) -> Option<&String> {
    target.marks.iter().find_map(|mark| match mark {
        Mark::Drift(words) => Some(words),
        _ => None,
    })
}

impl Timeline {
    /// `rollouts` is how many timelines are being kept.
    pub fn record(&mut self, report: &Report, rollouts: usize, now: Time) {
        // What was not known before has not changed by becoming known.
        if report.summary.counts.is_none() {
            return;
        }
        let first = self.watched_since.is_none();
        self.watched_since.get_or_insert(now);
        let (mut seen, mut news) = (Vec::with_capacity(self.last.len()), Vec::new());
        for target in report.targets() {
            let mut words = DefaultHasher::new();
            (&target.revision, &target.detail, drift(target)).hash(&mut words);
            let current = Seen {
                id: target.id.clone(),
                name: target.name.clone(),
                cell: Cell::of(target),
                words: words.finish(),
            };
            let before = self.last.binary_search_by(|earlier| earlier.id.cmp(&target.id)).ok().map(|at| &self.last[at]);
            if !first && before.is_none_or(|before| (before.cell, before.words) != (current.cell, current.words)) {
                let text = [Some(&*target.revision), Some(&*target.detail), drift(target).map(String::as_str)]
                    .into_iter()
                    .flatten()
                    .filter(|part| !part.is_empty())
                    .collect::<Vec<_>>()
                    .join("  ");
                news.push(Entry {
                    at: now,
                    subject: target.name.clone(),
                    before: Some((target.id.clone(), before.map(|before| before.cell))),
                    tone: current.cell.look().0,
                    text: Name::shared(&text),
                });
            }
            seen.push(current);
        }
        seen.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        for gone in
            self.last.iter().filter(|earlier| seen.binary_search_by(|current| current.id.cmp(&earlier.id)).is_err())
        {
            news.push(Entry {
                at: now,
                subject: gone.name.clone(),
                before: None,
                tone: Tone::Faint,
                text: "removed".into(),
            });
        }
        self.last = seen;
        let phase = report.summary.phase;
        if self.phase.replace(phase) != Some(phase) && !first {
            news.push(Entry {
                at: now,
                subject: phase.word().into(),
                before: None,
                tone: look::phase(phase).0,
                text: Name::shared(&report.summary.reason),
            });
        }
        self.keep(news, (MAX_ENTRIES_IN_ALL / rollouts.max(1)).clamp(FEWEST_ENTRIES, MAX_ENTRIES));
    }

    /// The oldest go first, so that the queue never has to grow past `most`.
    fn keep(&mut self, news: Vec<Entry>, most: usize) {
        for entry in news {
            while self.entries.len() >= most {
                self.watched_since = self.entries.pop_front().map(|oldest| oldest.at);
            }
            self.entries.push_back(entry);
        }
        self.entries.shrink_to(most);
    }

    /// Forgets what had not happened by `now`, and takes the next report as a new baseline.
    pub fn rewind(&mut self, now: Time) {
        self.entries.retain(|entry| entry.at <= now);
        (self.watched_since, self.last) = (None, Vec::new());
    }

    pub fn page(&self, report: &Report, now: Time) -> Page {
        let mut page =
            Page::titled(Line::of(Tone::Strong, report.summary.rollout.to_string()).and(Tone::Faint, "  timeline"));
        let watched = self.watched_since.unwrap_or(now);
        let recent = report
            .targets()
            .filter(|target| target.updated)
            .filter_map(|target| target.since)
            .filter(|since| now - *since < TimeDelta::hours(1))
            .min();
        let start = recent.unwrap_or(watched).min(watched).min(now - TimeDelta::seconds(CHART_COLUMNS.into()));
        page.head.push(look::legend());
        let mut changes = BTreeMap::<&Name, Vec<(Time, Option<Cell>)>>::new();
        for entry in &self.entries {
            if let Some((id, cell)) = &entry.before {
                changes.entry(id).or_default().push((entry.at, *cell));
            }
        }
        page.columns(&[]);
        page.cells(vec![
            Line::default(),
            Line::faint(format!(
                "{:<width$}now",
                format!("{} ago", time::age(start, now)),
                width = CHART_COLUMNS as usize - 3
            )),
        ]);
        let mut targets: Vec<_> = report.targets().collect();
        targets.sort_by_key(|target| &target.name);
        for target in targets {
            let changes = changes.get(&target.id).map_or(&[][..], Vec::as_slice);
            // Before we watched, a target's own timestamp is all that is known.
            let known_from = if changes.is_empty() { target.since.unwrap_or(watched).min(watched) } else { watched };
            let mut chart = Line::default();
            for column in 1..=CHART_COLUMNS {
                let at = start + (now - start) * column / CHART_COLUMNS;
                let cell = changes
                    .iter()
                    .find(|(changed, _)| *changed > at)
                    .map_or(Some(Cell::of(target)), |(_, before)| *before);
                let (tone, glyph) = cell.filter(|_| at >= known_from).map_or((Tone::Plain, " "), Cell::look);
                chart.push(tone, glyph);
            }
            page.cells(vec![Line::plain(&target.name), chart]);
        }
        self.list(&mut page, report, watched, now);
        page
    }

    fn list(&self, page: &mut Page, report: &Report, watched: Time, now: Time) {
        page.heading("What changed, newest first");
        page.columns(&["UTC", "AGO", "", ""]);
        let mut earlier: Vec<_> = report
            .targets()
            .filter_map(|target| Some((target.since.filter(|since| *since < watched)?, target)))
            .collect();
        earlier.sort_by_key(|(since, _)| std::cmp::Reverse(*since));
        let earlier = earlier.into_iter().map(|(at, target)| {
            (at, &target.name, Cell::of(target).look().0, format!("{}  {}", target.revision, target.detail))
        });
        for (at, subject, tone, words) in self
            .entries
            .iter()
            .rev()
            .map(|entry| (entry.at, &entry.subject, entry.tone, entry.text.to_string()))
            .chain(earlier)
            .take(MAX_ENTRIES)
        {
            page.cells(vec![
                Line::faint(at.format("%H:%M:%S").to_string()),
                Line::faint(time::age(at, now)),
                Line::of(tone, subject),
                Line::plain(text::shorten(&words, 300)),
            ]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::{Key, RolloutRef},
        rollout::Moment,
        testing::kubefleet::{Fleet, now},
    };

    #[test]
    fn timelines_keep_the_newest_changes_within_one_allowance() {
        let web = RolloutRef::placement(Key::global("web"));
        let reports = ["new new", "new! new"].map(|bindings| {
            let state = Fleet::new("All", "1/1", bindings).state();
            crate::systems::of(&web).report(Moment { state: &state, now: now(), stuck_after: 300 }, &web)
        });
        for (rollouts, kept) in [(1, 400), (100, 200), (10_000, 10)] {
            let mut timeline = Timeline::default();
            for (second, report) in (0..=500).zip(reports.iter().cycle()) {
                timeline.record(report, rollouts, time::after(now(), second));
            }
            assert_eq!((timeline.entries.len(), timeline.entries.capacity()), (kept, kept));
            assert_eq!(timeline.entries.back().unwrap().at, time::after(now(), 500));
        }
    }
}
