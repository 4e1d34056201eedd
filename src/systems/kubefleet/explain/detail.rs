//! One binding's conditions, in the order in which they must pass.

use super::{examiner::examined, health::Health};
use crate::{
    api::{
        Name, RolloutRef,
        kubefleet::{condition::*, *},
    },
    rollout::{Check, Moment, Outcome, TargetDetail, TargetState, Trouble},
    systems::kubefleet::decide::readiness::Readiness,
};

/// The hub calls available whatever it cannot track, so the last one is as `state` has it.
pub fn milestones(binding: &Binding, state: TargetState) -> [Outcome; 3] {
    let if_false = if state == TargetState::Failed { Outcome::Failed } else { Outcome::Underway };
    let outcome = |name| Check::of("", binding.fresh(name), if_false).outcome;
    let sent = if outcome(OVERRIDDEN) == if_false { if_false } else { outcome(WORK_SYNCHRONIZED) };
    let applied = outcome(APPLIED);
    [sent, applied, if applied == Outcome::Passed { state.outcome() } else { Outcome::NotReached }]
}

pub fn of(moment: Moment, rollout: &RolloutRef, name: &Name) -> Option<TargetDetail> {
    let state = moment.state;
    let kinds = Kinds::of(&rollout.key);
    let binding = state.get::<Binding>(kinds.binding, &rollout.key.sibling(name))?;
    let placement = state.get::<Placement>(kinds.placement, &rollout.key);
    let period = placement.map_or(Budget::DEFAULT, |placement| placement.budget()).unavailable_period;
    let health =
        examined(Health::of(binding, Readiness::of(binding, period, moment.now), moment), rollout, binding, moment);
    let if_false = if health.state == TargetState::Failed { Outcome::Failed } else { Outcome::Underway };
    let check = |title, name| Check::of(title, binding.fresh(name), if_false);
    let started = match Check::of("Started", binding.fresh(ROLLOUT_STARTED), Outcome::Held) {
        held if held.outcome == Outcome::Held => Check { name: "Update held", ..held },
        started => started,
    };
    let overrides =
        match binding.spec.cluster_resource_override_snapshots.len() + binding.spec.resource_override_snapshots.len() {
            0 => check("Overrides", OVERRIDDEN).noting("none"),
            _ => check("Overrides", OVERRIDDEN),
        };
    let mut checks = vec![started, overrides, check("Work written", WORK_SYNCHRONIZED)];
    if binding.spec.apply_strategy.as_ref().is_some_and(|strategy| strategy.method == ApplyMethod::ReportDiff) {
        checks.push(check("Compared", DIFF_REPORTED));
    } else {
        checks.extend([check("Applied", APPLIED), check("Available", AVAILABLE)]);
    }
    let faults = health.faults.iter().map(|fault| Trouble {
        outcome: if_false,
        title: fault.words(),
        message: fault.message.clone(),
    });
    let timer = matches!(health.state, TargetState::Waiting { .. }).then(|| Trouble {
        outcome: Outcome::Held,
        title: format!("{period}s timer, because some manifest reports no health"),
        message: String::new(),
    });
    let silence = health.is_silent().then(|| Trouble {
        outcome: Outcome::Unknown,
        title: "The agent is silent, so this is only its last report".to_owned(),
        message: String::new(),
    });
    let held = health.evidence.held.iter().map(|(manifest, words)| Trouble {
        outcome: Outcome::Held,
        title: format!("{} {words}", manifest.short()),
        message: String::new(),
    });
    let unchecked = health.evidence.unchecked.iter().map(|one| Trouble {
        outcome: Outcome::Unknown,
        title: format!("{} not checked", one.manifest.short()),
        message: one.why.clone(),
    });
    let troubles = silence.into_iter().chain(faults).chain(held).chain(unchecked).chain(timer).collect();
    Some(TargetDetail { checks, troubles })
}
