//! All that a change does to one rollout.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use super::{
    effect::{ChangeKind, Effect},
    risk::{Risk, RiskCode},
};
use crate::{
    api::{Identity, Name, RolloutRef, text},
    rollout::problem,
    state::Gap,
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rehearsed {
    Rollout(RolloutRef),
    /// An object of the change that belongs to no rollout.
    Object(Identity),
}

impl fmt::Display for Rehearsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rollout(rollout) => rollout.fmt(f),
            Self::Object(object) => write!(f, "{}/{}", object.kind.to_lowercase(), object.key()),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Rehearsal {
    pub subject: Rehearsed,
    pub effects: Vec<Effect>,
    pub risks: Vec<Risk>,
    /// Whole sentences.
    pub notes: Vec<String>,
    /// Where a choice is an estimate, the other targets that it may fall on.
    pub may_also_change: BTreeSet<Name>,
    /// Until the last wave is ready, where there is a pace to go by.
    pub seconds: Option<i64>,
    /// The objects of the change that belong to this rollout, in any version.
    pub covers: BTreeSet<Identity>,
}

impl Rehearsal {
    const PAUSED: &str = "It is paused, so the held";

    /// `targets` is `clusters` or `pods`.
    pub fn note_pause(&mut self, targets: &str) {
        self.note(format!("{} {targets} wait for a step or a resume.", Self::PAUSED));
    }

    pub fn of(rollout: &RolloutRef) -> Self {
        Self::about(Rehearsed::Rollout(rollout.clone()))
    }

    pub fn about(subject: Rehearsed) -> Self {
        Self {
            subject,
            effects: Vec::new(),
            risks: Vec::new(),
            notes: Vec::new(),
            may_also_change: BTreeSet::new(),
            seconds: None,
            covers: BTreeSet::new(),
        }
    }

    pub fn rollout(&self) -> Option<&RolloutRef> {
        match &self.subject {
            Rehearsed::Rollout(rollout) => Some(rollout),
            Rehearsed::Object(_) => None,
        }
    }

    pub fn lacks(&mut self, gap: &Gap) {
        let problem = problem(gap);
        self.warn(
            RiskCode::Unknown,
            Vec::new(),
            format!("It cannot be rehearsed: {}. Next, {}.", problem.cause, problem.next),
        );
    }

    /// A risk that it already has in the same words is only given more clusters.
    pub fn warn(&mut self, code: RiskCode, clusters: Vec<Name>, message: impl Into<String>) {
        let message = message.into();
        match self.risks.iter_mut().find(|risk| risk.code == code && risk.message == message) {
            Some(known) => known.clusters.extend(clusters),
            None => self.risks.push(Risk::new(code, message).on(clusters)),
        }
    }

    pub fn note(&mut self, words: impl Into<String>) {
        let words = words.into();
        if !self.notes.contains(&words) {
            self.notes.push(words);
        }
    }

    pub fn has_risk(&self, codes: &[RiskCode]) -> bool {
        self.risks.iter().any(|risk| codes.contains(&risk.code))
    }

    pub fn is_empty(&self) -> bool {
        self.effects.is_empty() && self.risks.is_empty() && self.notes.is_empty()
    }

    pub fn targets(&self, is_wanted: impl Fn(&Effect) -> bool) -> Vec<Name> {
        self.effects.iter().filter(|effect| is_wanted(effect)).map(|effect| effect.target.clone()).collect()
    }

    /// Adds the risks that follow from the effects on clusters alone.
    pub fn warn_of_effects(&mut self) {
        let mut found = BTreeMap::<_, Vec<Name>>::new();
        for effect in &self.effects {
            let verb = |certain: &str, possible: &str| if effect.is_estimate { possible } else { certain }.to_owned();
            let named = |change| {
                let is_listed = |is_job: bool| is_job == (change == ChangeKind::Add);
                let manifests = effect.manifests.iter().filter(|one| one.change == change && is_listed(one.is_job()));
                text::some_of(manifests.map(|one| one.identity.short()), 4)
            };
            let lost = named(ChangeKind::Remove);
            let jobs = named(ChangeKind::Add);
            let removal = match effect.change {
                ChangeKind::Remove => Some(format!("It {} removed.", verb("is", "may be"))),
                _ => (!lost.is_empty()).then(|| format!("The change {} {lost}.", verb("removes", "may remove"))),
            };
            let start = (!jobs.is_empty()).then(|| format!("The change {} {jobs}.", verb("starts", "may start")));
            for (code, message) in [(RiskCode::Removal, removal), (RiskCode::RunsJob, start)] {
                message
                    .into_iter()
                    .for_each(|message| found.entry((code, message)).or_default().push(effect.target.clone()));
            }
        }
        found.into_iter().for_each(|((code, message), clusters)| self.warn(code, clusters, message));
    }

    /// As it is once a person has let it go on.
    pub fn released(mut self) -> Self {
        self.effects.iter_mut().for_each(|effect| effect.is_held = false);
        self.risks.retain(|risk| risk.code != RiskCode::EscapesPause);
        self.notes.retain(|note| !note.starts_with(Self::PAUSED));
        self
    }

    /// As it is once the next stage has been approved.
    pub fn with_first_wave_released(mut self) -> Self {
        self.effects.iter_mut().filter(|effect| effect.wave == Some(1)).for_each(|effect| effect.is_held = false);
        self
    }

    /// With only these targets, and the risks that concern them.
    pub fn only(mut self, targets: &[Name]) -> Self {
        let targets: BTreeSet<_> = targets.iter().collect();
        self.effects.retain(|effect| targets.contains(&effect.target));
        self.risks.retain_mut(|risk| {
            let is_general = risk.clusters.is_empty();
            risk.clusters.retain(|cluster| targets.contains(cluster));
            is_general || !risk.clusters.is_empty()
        });
        self.seconds = None;
        self
    }

    /// With `first` as the first wave, and the rest in waves as wide as the widest so far.
    pub fn beginning_with(mut self, first: &[Name]) -> Self {
        let mut widths = BTreeMap::<usize, usize>::new();
        self.effects.iter().filter_map(|effect| effect.wave).for_each(|wave| *widths.entry(wave).or_default() += 1);
        let width = widths.into_values().max().unwrap_or(1);
        let mut later = 0;
        for effect in &mut self.effects {
            let is_first = first.contains(&effect.target);
            effect.wave = Some(if is_first { 1 } else { 2 + later / width });
            later += usize::from(!is_first);
        }
        self.seconds = None;
        self.sorted()
    }

    /// A wave in which no target gets anything new takes no number.
    pub fn sorted(mut self) -> Self {
        let waves: BTreeSet<_> = self.effects.iter().filter_map(|effect| effect.wave).collect();
        let numbers: BTreeMap<_, _> = waves.into_iter().zip(1..).collect();
        self.effects
            .iter_mut()
            .for_each(|effect| effect.wave = effect.wave.and_then(|wave| numbers.get(&wave).copied()));
        self.effects
            .sort_by_cached_key(|effect| (effect.is_held, effect.wave.unwrap_or(usize::MAX), effect.target.clone()));
        self.risks.sort_by_key(|risk| risk.code);
        for risk in &mut self.risks {
            risk.clusters.sort();
            risk.clusters.dedup();
        }
        let shown: BTreeSet<_> = self.effects.iter().filter(|one| one.is_estimate).map(|one| &one.target).collect();
        self.may_also_change.retain(|target| !shown.contains(target));
        self
    }
}
