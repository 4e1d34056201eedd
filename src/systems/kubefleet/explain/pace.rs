//! How long a cluster can be expected to take over an update.

use std::collections::BTreeMap;

use chrono::TimeDelta;

use super::{analysis::Analysis, health::started};
use crate::{
    api::{
        Name,
        kubefleet::{
            Binding,
            condition::{APPLIED, AVAILABLE},
        },
        text, time,
    },
    rollout::TargetState,
    systems::kubefleet::decide::rolling_update::Role,
};

#[derive(Debug, Clone)]
pub struct Pace {
    /// The seconds that each target already on the latest revision took to become available.
    finished: Vec<i64>,
    /// By binding: what a target that has yet to move took last time. Clusters differ, and keep differing.
    last_time: BTreeMap<Name, i64>,
    pub typical: i64,
}

fn mean(seconds: impl Iterator<Item = i64>) -> Option<i64> {
    let (sum, count) = seconds.fold((0i64, 0), |(sum, count), seconds| (sum.saturating_add(seconds), count + 1));
    sum.checked_div(count).map(|mean| mean.max(1))
}

/// The stock hub restamps both conditions together, so there this is unknown.
fn from_applied_to_available(binding: &Binding) -> Option<i64> {
    let since = |name| binding.fresh(name).filter(|condition| condition.is_true())?.last_transition_time;
    Some((since(AVAILABLE)? - since(APPLIED)?).num_seconds()).filter(|seconds| *seconds > 1)
}

impl Pace {
    /// Orders the waves when nothing has been measured. It never reaches an ETA.
    pub const NOMINAL: Self = Self::even(60);

    /// Every cluster takes as long.
    pub const fn even(seconds: i64) -> Self {
        Self { finished: Vec::new(), last_time: BTreeMap::new(), typical: seconds }
    }

    /// `None` until a target has finished.
    pub fn measure(analysis: &Analysis) -> Option<Self> {
        let done = analysis.slots().filter(|(slot, health)| {
            slot.role == Role::UpToDate && matches!(health.state, TargetState::Ready | TargetState::Waiting { .. })
        });
        let finished: Vec<_> = done
            .filter_map(|(slot, health)| {
                Some((health.since? - started(&slot.binding, analysis.moment)?).num_seconds().max(1))
            })
            .collect();
        let so_far = mean(finished.iter().copied())?;
        let to_come = analysis.slots().filter(|(slot, _)| slot.role == Role::Update);
        let mut last_time: BTreeMap<_, _> = to_come
            .filter_map(|(slot, _)| Some((slot.name().clone(), from_applied_to_available(&slot.binding)?)))
            .collect();
        // A small difference is down to which clusters went first. A large one is down to the release.
        if let Some(before) =
            mean(last_time.values().copied()).filter(|before| so_far > before * 3 || *before > so_far * 3)
        {
            last_time.values_mut().for_each(|seconds| *seconds = (seconds.saturating_mul(so_far) / before).max(1));
        }
        // Those still on their way are the slow ones, so leaving them out would flatter the mean.
        let in_flight = analysis
            .slots()
            .filter(|(_, health)| health.state == TargetState::InFlight)
            .filter_map(|(slot, _)| started(&slot.binding, analysis.moment));
        let slow =
            in_flight.map(|since| (analysis.moment.now - since).num_seconds()).filter(|seconds| *seconds > so_far);
        Some(Self {
            typical: mean(finished.iter().chain(last_time.values()).copied().chain(slow))?,
            finished,
            last_time,
        })
    }

    pub fn seconds(&self, binding: &Name) -> i64 {
        self.last_time.get(binding).copied().unwrap_or(self.typical)
    }

    /// What is left for a target that has been on its way for `elapsed`, going by those that took longer.
    pub fn remaining(&self, elapsed: i64) -> i64 {
        let longer = self.finished.iter().chain(self.last_time.values()).filter(|seconds| **seconds > elapsed);
        mean(longer.map(|seconds| seconds - elapsed)).unwrap_or(1 + self.typical / 4)
    }

    pub fn basis(&self) -> String {
        let average = time::span(TimeDelta::seconds(mean(self.finished.iter().copied()).unwrap_or(0)));
        let history =
            if self.last_time.is_empty() { "" } else { " The others are expected to take what they took last time." };
        format!("{} took {average} on average.{history}", text::count(self.finished.len(), "cluster"))
    }
}
