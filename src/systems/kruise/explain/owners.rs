//! Sets that something else is in charge of: Karmada, or a Kruise Rollout.

use crate::{
    api::{RolloutRef, command, kruise::CloneSet, next_step},
    rollout::{Cause, Code, Severity},
};

pub fn karmada_template(set: &CloneSet) -> Option<Cause> {
    let binding = RolloutRef::karmada_binding("CloneSet", &set.meta.key());
    let title = "it is only a template on a Karmada API server, and its pods run on the members";
    let next = next_step!["ask about its binding: ", command!("rollscope why {}", binding)];
    set.is_karmada_template().then(|| Cause::new(Code::KarmadaTemplate, Severity::Note, title, next))
}

pub fn kruise_rollout(set: &CloneSet) -> Option<Cause> {
    let rollout = set.kruise_rollout()?;
    let next = next_step![
        "go on, pause or go back through the Rollout; see where it stands with ",
        command!("kubectl describe rollouts.rollouts.kruise.io {} -n {}", rollout, set.meta.namespace)
    ];
    Some(Cause::new(
        Code::UnderKruiseRollout,
        Severity::Note,
        format!("the Kruise Rollout {rollout} sets its partition"),
        next,
    ))
}
