//! What changed in a rollout and when, from comparing each report with the one before.

use std::{
    collections::VecDeque,
    hash::{DefaultHasher, Hash, Hasher},
};

use super::{Cell, Edits, Phase, Report, Shipment, Source, Summary, opening::Opening};
use crate::api::{
    Name, Time,
    pause::Signature,
    promotion::{Measurement, Promotion},
};

/// These bound memory however long the dashboard stays open, and however many rollouts share it.
const MAX_ENTRIES: usize = 400;
const MAX_ENTRIES_IN_ALL: usize = 20_000;
const MIN_ENTRIES: usize = 10;

#[derive(Debug, Clone, Default)]
pub struct Timeline {
    /// From then on, `entries` has every change.
    pub watched_since: Option<Time>,
    pub opening: Opening,
    phase: Option<Phase>,
    release: Option<Shipment>,
    pause: Option<Box<Signature>>,
    promotion: Option<Box<Promotion>>,
    /// A report on a recording needs every entry.
    is_unbounded: bool,
    /// Sorted by id.
    last: Vec<Seen>,
    /// Oldest first.
    pub entries: VecDeque<Entry>,
}

#[derive(Debug, Clone)]
struct Seen {
    id: Name,
    name: Name,
    cell: Cell,
    updated: bool,
    revision: Name,
    /// A hash of the words that describe it.
    words: u64,
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub at: Time,
    pub happening: Happening,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Happening {
    /// `before` is `None` for a new target.
    Target {
        name: Name,
        before: Option<Cell>,
        cell: Cell,
        revision: Name,
        /// It had another revision until now.
        is_given: bool,
        detail: Name,
    },
    Removed {
        name: Name,
    },
    Phase {
        phase: Phase,
        reason: Name,
    },
    Release {
        revision: Name,
        edits: Edits,
    },
    /// A target was updated during a pause.
    Step {
        name: Name,
    },
    /// `None` when the pause is lifted.
    Pause(Option<Box<Signature>>),
    Check(Box<Measurement>),
    /// A promotion has begun, or has ended with its rollout held.
    Promotion {
        by: Name,
        status: Name,
    },
}

impl Timeline {
    pub fn unbounded() -> Self {
        Self { is_unbounded: true, ..Self::default() }
    }

    /// Returns the new entries. `rollouts` is how many timelines are being kept.
    pub fn record(&mut self, report: &Report, rollouts: usize, now: Time) -> Vec<Entry> {
        // What was not known before has not changed by becoming known.
        if report.summary.counts.is_none() {
            return Vec::new();
        }
        let phase = report.summary.phase;
        let mut news = Vec::from_iter(self.compare_release(report));
        news.extend(self.compare_actions(&report.summary));
        news.extend(self.compare_targets(report));
        if self.phase.replace(phase) != Some(phase) {
            news.push(Happening::Phase { phase, reason: Name::shared(&report.summary.reason) });
        }
        if self.watched_since.is_none() {
            self.watched_since = Some(now);
            self.opening = Opening::of(report);
            return Vec::new();
        }
        let news: Vec<_> = news.into_iter().map(|happening| Entry { at: now, happening }).collect();
        let most = (MAX_ENTRIES_IN_ALL / rollouts.max(1)).clamp(MIN_ENTRIES, MAX_ENTRIES);
        self.keep(&news, if self.is_unbounded { usize::MAX } else { most });
        news
    }

    fn compare_release(&mut self, report: &Report) -> Option<Happening> {
        let release = report.release.as_ref().filter(|release| self.release.as_ref() != Some(release))?;
        let (edits, kept) = match &self.release {
            Some(earlier) => (release.edits_since(earlier), release.clone().remembering(earlier)),
            None => (Edits([Source::Revision].into()), release.clone()),
        };
        self.release = Some(kept);
        (!edits.is_empty()).then(|| Happening::Release { revision: release.revision.clone(), edits })
    }

    fn compare_actions(&mut self, summary: &Summary) -> Vec<Happening> {
        let mut news = Vec::new();
        let pause = summary.pause().cloned().map(Box::new);
        if self.pause != pause {
            self.pause.clone_from(&pause);
            news.push(Happening::Pause(pause));
        }
        let Some(promotion) = summary.promotion.as_ref().filter(|_| self.promotion != summary.promotion) else {
            return news;
        };
        let before = self.promotion.replace(promotion.clone()).filter(|before| before.id == promotion.id);
        let is_new = |measurement: &&Measurement| {
            before.as_ref().is_none_or(|before| !before.measurements.contains(measurement))
        };
        news.extend(
            promotion
                .measurements
                .iter()
                .filter(is_new)
                .map(|measurement| Happening::Check(measurement.clone().into())),
        );
        if before.is_none_or(|before| before.until.is_some() && promotion.until.is_none()) {
            news.push(Happening::Promotion {
                by: promotion.by.as_str().into(),
                status: promotion.status.as_str().into(),
            });
        }
        news
    }

    fn compare_targets(&mut self, report: &Report) -> Vec<Happening> {
        let find = |all: &[Seen], id: &Name| all.binary_search_by(|seen| seen.id.cmp(id)).ok();
        let mut seen = Vec::with_capacity(self.last.len());
        let mut news = Vec::new();
        for target in report.targets() {
            let mut words = DefaultHasher::new();
            (&target.revision, &target.detail, target.drift()).hash(&mut words);
            let name = target.name.clone();
            let cell = Cell::of(target);
            let words = words.finish();
            let before = find(&self.last, &target.id).map(|at| &self.last[at]);
            if self.watched_since.is_some() && before.is_none_or(|before| (before.cell, before.words) != (cell, words))
            {
                if self.phase == Some(Phase::Paused)
                    && report.summary.phase == Phase::Paused
                    && target.updated
                    && before.is_some_and(|before| !before.updated)
                {
                    news.push(Happening::Step { name: name.clone() });
                }
                let detail = Name::shared(
                    &target.drift().map_or(target.detail.clone(), |drift| format!("{}, {drift}", target.detail)),
                );
                news.push(Happening::Target {
                    name: name.clone(),
                    before: before.map(|before| before.cell),
                    cell,
                    revision: target.revision.clone(),
                    is_given: before.is_none_or(|before| before.revision != target.revision),
                    detail,
                });
            }
            seen.push(Seen {
                id: target.id.clone(),
                name,
                cell,
                updated: target.updated,
                revision: target.revision.clone(),
                words,
            });
        }
        seen.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        let gone = self.last.iter().filter(|earlier| find(&seen, &earlier.id).is_none());
        news.extend(gone.map(|gone| Happening::Removed { name: gone.name.clone() }));
        self.last = seen;
        news
    }

    /// The oldest go first, so that the queue never has to grow past `most`.
    fn keep(&mut self, news: &[Entry], most: usize) {
        for entry in news {
            while self.entries.len() >= most {
                self.watched_since = self.entries.pop_front().map(|oldest| oldest.at);
            }
            self.entries.push_back(entry.clone());
        }
        self.entries.shrink_to(most);
    }

    /// Forgets what had not happened by `now`, and takes the next report as a new baseline.
    pub fn rewind(&mut self, now: Time) {
        self.entries.retain(|entry| entry.at <= now);
        self.watched_since = None;
        self.last = Vec::new();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::{Key, RolloutRef, time},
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
