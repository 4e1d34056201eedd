//! The rules, judged from what each target is given. Nothing here reads rollscope's annotations or its reasons.

use std::collections::{BTreeMap, BTreeSet};

use rollscope::{
    api::{Name, Time, time},
    cluster::Clock,
    demo::{Delivery, Part},
};

use super::{
    plot::Plot,
    release::Release,
    targets::{Piece, Target},
};

/// The version that every target runs when a story begins, and the one that they ran before.
pub const SERVING: &str = "1.4";
pub const EARLIER: &str = "1.3";
/// How long a write that was already under way can take to reach a target.
const IN_FLIGHT_SECONDS: i64 = 5;
const TRACE_LINES: usize = 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    FailedReleaseStaysOut,
    UndoGoesToLastGood,
    UndoHasNoSideEffects,
    ActionsFinish,
    OnlyWhatWasConfirmed,
    PausesHold,
    Budget,
}

impl Rule {
    pub fn words(self) -> &'static str {
        match self {
            Self::FailedReleaseStaysOut => "rule 1: no target gets a release that has failed or been undone",
            Self::UndoGoesToLastGood => "rule 2: an undo goes to the newest good release that was serving",
            Self::UndoHasNoSideEffects => "rule 3: an undo starts no Job, and touches nothing outside the release",
            Self::ActionsFinish => "rule 4: an action ends where it should, and says so only when that is true",
            Self::OnlyWhatWasConfirmed => "rule 5: no target gets what was not confirmed",
            Self::PausesHold => "rule 6: a promotion lifts neither another's pause nor a tagged one",
            Self::Budget => "the budget is neither overspent nor lost",
        }
    }
}

pub struct Judge {
    plot: Plot,
    clock: Clock,
    /// When the story began. What the targets got before that is not judged.
    pub began: Option<Time>,
    pub targets: BTreeMap<Name, Target>,
    /// The last is the one that the pipeline shipped last.
    pub releases: Vec<Release>,
    /// The promotion that is running has been told that a check failed.
    pub knows_of_failure: bool,
    /// Since when a pause has stood that no promotion may lift.
    pub paused: Option<Time>,
    pub is_pruned: bool,
    trace: Vec<String>,
    /// For each rule, what led up to the first time that it was broken.
    pub broken: BTreeMap<Rule, Vec<String>>,
    /// The faults and the endings that occurred.
    pub seen: BTreeSet<String>,
}

impl Judge {
    pub fn new(plot: Plot, clock: Clock) -> Self {
        Self {
            plot,
            clock,
            began: None,
            targets: BTreeMap::new(),
            releases: Vec::new(),
            knows_of_failure: false,
            paused: None,
            is_pruned: false,
            trace: Vec::new(),
            broken: BTreeMap::new(),
            seen: BTreeSet::new(),
        }
    }

    pub fn note(&mut self, line: impl AsRef<str>) {
        let Some(began) = self.began else { return };
        let seconds = (self.clock.now() - began).as_seconds_f64();
        self.trace.push(format!("{seconds:6.1}s {}", line.as_ref()));
    }

    pub fn breaks(&mut self, rule: Rule, how: impl AsRef<str>) {
        if !self.broken.contains_key(&rule) {
            self.note(format!("BROKEN: {}", how.as_ref()));
            self.broken.insert(rule, self.trace[self.trace.len().saturating_sub(TRACE_LINES)..].to_vec());
        }
    }

    pub fn latest(&mut self) -> &mut Release {
        self.releases.last_mut().unwrap()
    }

    /// A person lets the latest release go to these targets. That is not naming a release that was rejected.
    pub fn confirm(&mut self, targets: &[Name]) {
        if let Some(release) = self.releases.last_mut().filter(|release| !release.is_rejected) {
            release.confirmed.extend(targets.iter().cloned());
        }
    }

    pub fn confirm_all(&mut self) {
        self.confirm(&self.targets.keys().cloned().collect::<Vec<_>>());
    }

    /// The targets that have all of the latest release.
    pub fn updated(&self) -> Vec<Name> {
        let has_it = |target: &Target| self.releases.last().is_some_and(|release| release.is_whole_on(target));
        self.targets.iter().filter(|(_, target)| has_it(target)).map(|(name, _)| name.clone()).collect()
    }

    /// `is_leak` says that KubeFleet's own controller moved the target in spite of a pause.
    pub fn received(&mut self, target: &Name, piece: &Piece, was_ready: bool, is_leak: bool) {
        if self.began.is_none() {
            return;
        }
        let what = format!("{target} gets {:?} {}", piece.part, piece.version);
        self.note(if is_leak { format!("{what}, past the pause") } else { what.clone() });
        let Some(release) = self.releases.iter().find(|release| release.owns(piece)) else {
            if piece.part == Part::Job {
                self.breaks(Rule::UndoHasNoSideEffects, format!("{what}, which had already run"));
            } else if piece.version != SERVING {
                self.breaks(Rule::UndoGoesToLastGood, format!("{what}, and {SERVING} was serving"));
            } else {
                self.note_going_back(piece.part);
            }
            return;
        };
        // An undo leaves an added object in the release unless it is told to prune.
        let is_left_over = piece.part == Part::Addition && release.has_failed() && !self.is_pruned;
        if is_leak || is_left_over {
            return;
        }
        if let Some((rule, why)) = self.objection(target, piece, release) {
            self.breaks(rule, format!("{what}, {why}"));
        }
        if self.overspends(target, piece, was_ready) {
            self.breaks(Rule::Budget, format!("{what}, while the budget is spent"));
        }
    }

    /// Once a target has been taken off a failed release, that release is undone, even if the promotion then dies.
    fn note_going_back(&mut self, part: Part) {
        let Some(release) = self.releases.last_mut() else { return };
        if release.has_failed() && release.parts.contains(&part) {
            release.is_rejected = true;
            if !self.plot.has_second_operator {
                release.confirmed.clear();
            }
        }
    }

    fn objection(&self, target: &Name, piece: &Piece, release: &Release) -> Option<(Rule, &'static str)> {
        if release.confirmed.contains(target) {
            return None;
        }
        if release.is_rejected || self.knows_of_failure {
            let rule = if piece.part == Part::Job { Rule::UndoHasNoSideEffects } else { Rule::FailedReleaseStaysOut };
            return Some((rule, "which has failed or been undone"));
        }
        if self.paused.is_some_and(|since| self.clock.now() > time::after(since, IN_FLIGHT_SECONDS)) {
            return Some((Rule::PausesHold, "although it was paused"));
        }
        if !release.is_promoted {
            return Some((Rule::OnlyWhatWasConfirmed, "which nobody confirmed for it"));
        }
        let is_unchecked = |(name, target): &(&Name, &Target)| {
            release.has_reached(target) && !release.passed.contains(*name) && !release.confirmed.contains(*name)
        };
        let unchecked = self.targets.iter().filter(is_unchecked).count();
        (unchecked > self.wave_size(release)).then_some((Rule::OnlyWhatWasConfirmed, "before the last wave has passed"))
    }

    fn wave_size(&self, release: &Release) -> usize {
        match self.plot.delivery {
            _ if release.passed.is_empty() => 1,
            Delivery::Rolling | Delivery::CloneSet => self.plot.budget,
            Delivery::Staged => self.plot.targets - 1,
            Delivery::Karmada => 1,
        }
    }

    fn overspends(&self, target: &Name, piece: &Piece, was_ready: bool) -> bool {
        let takes_it_down = match self.plot.delivery {
            Delivery::Rolling => was_ready && matches!(piece.part, Part::Image | Part::Worker | Part::Override),
            // A pod is made unready just before it is updated in place.
            Delivery::CloneSet => true,
            Delivery::Staged | Delivery::Karmada => false,
        };
        let others_down = self.targets.iter().filter(|(name, other)| *name != target && !other.is_ready()).count();
        takes_it_down && others_down >= self.plot.budget
    }

    /// Something that a target has, and would not have if every release since the story began had been taken back.
    pub fn leftover(&self) -> Option<String> {
        let may_stay = |piece: &Piece| match piece.part {
            Part::Addition => !self.is_pruned,
            // A Karmada binding outlives its policy's claim, and keeps its Works.
            Part::Selectors => self.plot.delivery == Delivery::Karmada,
            _ => piece.version == SERVING,
        };
        let wanted = if self.plot.delivery == Delivery::CloneSet { &[Part::Image][..] } else { &Part::EDITED };
        self.targets.iter().find_map(|(name, target)| {
            if let Some(piece) = target.pieces().find(|piece| !may_stay(piece)) {
                return Some(format!("{name} has {:?} {}", piece.part, piece.version));
            }
            let missing = wanted.iter().find(|part| target.pieces().all(|piece| piece.part != **part))?;
            Some(format!("{name} has no {missing:?}"))
        })
    }

    pub fn expect_back(&mut self, rule: Rule, when: &str) {
        if let Some(leftover) = self.leftover() {
            self.breaks(rule, format!("{when}, and {leftover}"));
        }
    }

    pub fn expect_everywhere(&mut self, when: &str) {
        let updated = self.updated();
        if updated.len() < self.plot.targets {
            self.breaks(Rule::ActionsFinish, format!("{when}, and only {updated:?} have the whole release"));
        }
    }
}
