//! The rolling update decision: which bindings may move now.

use std::{collections::BTreeMap, sync::Arc};

use serde::Serialize;

use super::{
    readiness::{Readiness, failing_condition},
    revision::Revision,
};
use crate::{
    api::{Name, Time, kubefleet::*, time},
    state::kubefleet::Family,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Category {
    Targeted,
    Ready,
    CanBeReady,
    CanBeUnavailable,
    BindCandidates,
    RemoveCandidates,
    UpdateCandidates,
    FailedUpdateCandidates,
    UpToDate,
}

impl Category {
    pub const ALL: [Self; 9] = [
        Self::Targeted,
        Self::Ready,
        Self::CanBeReady,
        Self::CanBeUnavailable,
        Self::BindCandidates,
        Self::RemoveCandidates,
        Self::UpdateCandidates,
        Self::FailedUpdateCandidates,
        Self::UpToDate,
    ];
}

/// What the rollout has left to do with a binding. Unlike categories, roles do not overlap.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Bind,
    Remove,
    Update,
    FailedUpdate,
    UpToDate,
    Leaving,
    /// Bound, with nothing known to compare it to.
    Undecided,
}

/// Why a pass stops before it moves anything, in the order in which that is checked.
#[derive(Debug, Clone, PartialEq)]
pub enum Gate {
    Deleting,
    External,
    ApplyStrategy,
    /// A cluster has two bindings. If `conflict`, waiting will not resolve it.
    Cleanup {
        cluster: Name,
        conflict: bool,
    },
    NoSnapshot,
    /// With a cluster, its MemberCluster is missing; without, a part of the snapshot is.
    Overrides {
        cluster: Option<Name>,
    },
}

impl Gate {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Deleting => "deleting",
            Self::External => "external",
            Self::ApplyStrategy => "apply-strategy",
            Self::Cleanup { .. } => "cleanup",
            Self::NoSnapshot => "no-snapshot",
            Self::Overrides { .. } => "overrides",
        }
    }

    pub fn explain(&self) -> String {
        match self {
            Self::Deleting => "the placement is being deleted".to_owned(),
            Self::External => "its strategy is External, so a staged update run moves it".to_owned(),
            Self::ApplyStrategy => "a changed apply strategy has yet to reach every binding".to_owned(),
            Self::Cleanup { cluster, conflict: false } => {
                format!("an old binding for {cluster} is still being deleted")
            }
            Self::Cleanup { cluster, conflict: true } => format!("{cluster} has two bindings that conflict"),
            Self::NoSnapshot => "there is no latest resource snapshot".to_owned(),
            Self::Overrides { cluster: Some(cluster) } => {
                format!("overrides cannot be matched, as MemberCluster {cluster} does not exist")
            }
            Self::Overrides { cluster: None } => {
                "overrides cannot be matched, as a part of the latest snapshot is missing".to_owned()
            }
        }
    }
}

/// A binding with what was worked out about it.
#[derive(Debug, Clone)]
pub struct ClassifiedBinding {
    pub binding: Arc<Binding>,
    pub desired: Option<Revision>,
    pub readiness: Readiness,
    pub failed: bool,
    pub role: Role,
}

impl ClassifiedBinding {
    fn new(binding: &Arc<Binding>, desired: Option<Revision>, budget: Budget, now: Time) -> Self {
        let failed = failing_condition(binding).is_some();
        let role = match (binding.spec.state, &desired) {
            (BindingState::Scheduled, _) => Role::Bind,
            _ if binding.meta.is_deleting() => Role::Leaving,
            (BindingState::Unscheduled, _) => Role::Remove,
            (BindingState::Bound, None) => Role::Undecided,
            (BindingState::Bound, Some(desired)) if desired.is_in(&binding.spec) => Role::UpToDate,
            (BindingState::Bound, Some(_)) if failed => Role::FailedUpdate,
            (BindingState::Bound, Some(_)) => Role::Update,
        };
        Self {
            readiness: Readiness::of(binding, budget.unavailable_period, now),
            binding: binding.clone(),
            desired,
            failed,
            role,
        }
    }

    pub fn cluster(&self) -> &Name {
        self.binding.cluster()
    }

    pub fn name(&self) -> &Name {
        &self.binding.meta.name
    }

    fn is_placed(&self) -> bool {
        self.binding.spec.state != BindingState::Scheduled
    }

    pub fn is_in(&self, category: Category) -> bool {
        match category {
            Category::Targeted => self.binding.spec.state != BindingState::Unscheduled,
            Category::Ready => self.is_placed() && self.readiness == Readiness::Ready,
            Category::CanBeReady => {
                self.is_placed() && !self.failed && self.binding.fresh(condition::DIFF_REPORTED).is_none()
            }
            Category::CanBeUnavailable => self.binding.meta.is_deleting() && self.is_in(Category::Ready),
            Category::BindCandidates => self.role == Role::Bind,
            Category::RemoveCandidates => self.role == Role::Remove,
            Category::UpdateCandidates => self.role == Role::Update,
            Category::FailedUpdateCandidates => self.role == Role::FailedUpdate,
            Category::UpToDate => self.role == Role::UpToDate,
        }
    }

    /// The binding as it is just after the rollout has written it, before any new status.
    pub fn moved(&self, now: Time) -> Binding {
        let mut binding = Binding::clone(&self.binding);
        binding.meta.generation = binding.meta.generation.saturating_add(1);
        match &self.desired {
            _ if self.role == Role::Remove => binding.meta.deletion_timestamp = Some(now),
            Some(desired) => binding = desired.given_to(&binding),
            None => {}
        }
        binding
    }
}

#[derive(Debug, Clone)]
pub struct Decision {
    pub budget: Budget,
    /// In name order. `picked` and `stale` index into it.
    pub slots: Vec<ClassifiedBinding>,
    pub target: i64,
    pub max_unavailable: i64,
    pub max_surge: i64,
    /// Removals plus updates that are allowed. Negative when the budget is overdrawn.
    pub max_to_remove: i64,
    pub max_to_add: i64,
    pub picked: Vec<usize>,
    pub stale: Vec<usize>,
    pub wait_seconds: i64,
    pub gate: Option<Gate>,
}

impl Decision {
    pub fn of(family: &Family, budget: Budget, now: Time) -> Self {
        let overrides = family.overrides();
        let slots: Vec<_> = family
            .bindings
            .iter()
            .map(|binding| {
                ClassifiedBinding::new(binding, Revision::desired(family, &overrides, binding.cluster()), budget, now)
            })
            .collect();
        let count = |category| slots.iter().filter(|slot| slot.is_in(category)).count() as i64;
        let target = family.placement.policy().wanted_clusters().unwrap_or_else(|| count(Category::Targeted));
        let max_unavailable = budget.max_unavailable.rounded_up(target);
        let max_surge = budget.max_surge.rounded_up(target);
        let mut decision = Self {
            budget,
            target,
            max_unavailable,
            max_surge,
            max_to_remove: count(Category::Ready) - count(Category::CanBeUnavailable) - (target - max_unavailable),
            max_to_add: target + max_surge - count(Category::CanBeReady),
            picked: Vec::new(),
            stale: Vec::new(),
            wait_seconds: wait_seconds(&slots, budget, now),
            gate: gate(family, &slots),
            slots,
        };
        // Behind these two gates the picks are still the ones that the next pass will make.
        if matches!(decision.gate, None | Some(Gate::ApplyStrategy | Gate::Cleanup { .. })) {
            decision.pick();
        }
        decision
    }

    fn pick(&mut self) {
        let mut removals = self.max_to_remove;
        let mut additions = self.max_to_add;
        let mut free = i64::MAX;
        for role in [Role::FailedUpdate, Role::Remove, Role::Update, Role::Bind] {
            let allowance = match role {
                Role::FailedUpdate => &mut free,
                Role::Bind => &mut additions,
                _ => &mut removals,
            };
            for (index, _) in self.slots.iter().enumerate().filter(|(_, slot)| slot.role == role) {
                if *allowance > 0 {
                    *allowance -= 1;
                    self.picked.push(index);
                } else if role != Role::Remove {
                    self.stale.push(index);
                }
            }
        }
    }

    pub fn members(&self, category: Category) -> impl Iterator<Item = &ClassifiedBinding> {
        self.slots.iter().filter(move |slot| slot.is_in(category))
    }

    pub fn count(&self, category: Category) -> usize {
        self.members(category).count()
    }

    pub fn picked(&self) -> impl Iterator<Item = &ClassifiedBinding> {
        self.picked.iter().map(|index| &self.slots[*index])
    }

    pub fn stale(&self) -> impl Iterator<Item = &ClassifiedBinding> {
        self.stale.iter().map(|index| &self.slots[*index])
    }

    /// What a pass would move now: the picks, unless a gate holds it back.
    pub fn moving(&self) -> Vec<&ClassifiedBinding> {
        self.picked().filter(|_| self.gate.is_none()).collect()
    }

    pub fn needs_roll(&self) -> bool {
        self.slots.iter().any(|slot| matches!(slot.role, Role::Bind | Role::Remove | Role::Update | Role::FailedUpdate))
    }

    /// When each untrackable wait ends, earliest first.
    pub fn timers(&self) -> Vec<(Time, &ClassifiedBinding)> {
        let mut timers: Vec<_> = self
            .slots
            .iter()
            .filter(|slot| slot.is_placed())
            .filter_map(|slot| match slot.readiness {
                Readiness::Waiting { until, .. } => Some((until, slot)),
                _ => None,
            })
            .collect();
        timers.sort_by_key(|(until, _)| *until);
        timers
    }
}

fn wait_seconds(slots: &[ClassifiedBinding], budget: Budget, now: Time) -> i64 {
    let waits = slots.iter().filter(|slot| slot.is_placed()).filter_map(|slot| match slot.readiness {
        Readiness::Ready => None,
        Readiness::Waiting { until, .. } => Some(time::seconds_until(until, now).min(budget.unavailable_period)),
        Readiness::NotReady => Some(budget.unavailable_period),
    });
    waits.min().unwrap_or(0)
}

pub fn lacks_apply_strategy(binding: &Binding, placement: &Placement) -> bool {
    !binding.meta.is_deleting() && binding.spec.apply_strategy != Some(placement.apply_strategy())
}

fn gate(family: &Family, slots: &[ClassifiedBinding]) -> Option<Gate> {
    let placement = &family.placement;
    if placement.meta.is_deleting() {
        return Some(Gate::Deleting);
    }
    if placement.is_external() {
        return Some(Gate::External);
    }
    if family.bindings.iter().any(|binding| lacks_apply_strategy(binding, placement)) {
        return Some(Gate::ApplyStrategy);
    }
    if let Some(gate) = cleanup_gate(&family.bindings) {
        return Some(gate);
    }
    let Some(latest) = family.latest else { return Some(Gate::NoSnapshot) };
    if family.override_records().next().is_some() && family.snapshot_group(latest).is_none() {
        return Some(Gate::Overrides { cluster: None });
    }
    // A binding on its way out needs no overrides, so a cluster that has left the fleet holds nothing up.
    let unmatched =
        slots.iter().find(|slot| slot.desired.is_none() && matches!(slot.role, Role::Bind | Role::Undecided))?;
    Some(Gate::Overrides { cluster: Some(unmatched.cluster().clone()) })
}

fn cleanup_gate(bindings: &[Arc<Binding>]) -> Option<Gate> {
    let mut live = BTreeMap::new();
    for binding in bindings.iter().filter(|binding| !binding.meta.is_deleting()) {
        if live.insert(binding.cluster(), binding).is_some() {
            return Some(Gate::Cleanup { cluster: binding.cluster().clone(), conflict: true });
        }
    }
    let old = bindings.iter().find(|binding| binding.meta.is_deleting() && live.contains_key(binding.cluster()))?;
    let successor = live.get(old.cluster())?;
    let conflict = match successor.spec.state {
        BindingState::Scheduled => false,
        BindingState::Bound => true,
        BindingState::Unscheduled => successor.meta.annotations.has(annotation::PREVIOUS_STATE, "Bound"),
    };
    Some(Gate::Cleanup { cluster: old.cluster().clone(), conflict })
}

#[cfg(test)]
mod tests;
