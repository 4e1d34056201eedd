//! Whether what was last sent to a cluster can be why it fails. It can only if things were well until then.

use super::Analysis;
use crate::{
    api::{Time, time},
    rollout::TargetState,
    systems::kubefleet::{
        decide::rolling_update::ClassifiedBinding,
        explain::{health, health::Health},
    },
};

/// A failure that begins this long after a release had been applied comes after a time in which it worked.
const WORKED_SECONDS: i64 = 900;

/// When it began to fail, if that was well after it was last given something new.
fn relapse(analysis: &Analysis, slot: &ClassifiedBinding, health: &Health) -> Option<Time> {
    let began = health.faults.iter().map(|fault| fault.since).min()??;
    let sent = health::started(&slot.binding, analysis.moment)?;
    (began > time::after(sent, WORKED_SECONDS)).then_some(began)
}

pub fn is_failing(health: &Health) -> bool {
    health.state == TargetState::Failed && !health.has_only_drifted()
}

pub fn may_be_blamed(analysis: &Analysis, slot: &ClassifiedBinding, health: &Health) -> bool {
    let mut diagnoses = health.evidence.diagnoses.iter();
    is_failing(health)
        && relapse(analysis, slot, health).is_none()
        && diagnoses.all(|(_, diagnosis)| diagnosis.may_be_of_release())
}
