//! Pause, step and resume. They act on the policy: Karmada overwrites a hold on a binding or a Work.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::governed::Governed;
use crate::{
    api::{Name, Problem, Write, karmada::*, pause::Pause},
    state::karmada::Family,
};

/// The `restore` of the pause annotation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    /// The policy's `spec.suspension` before the pause.
    pub suspension: Option<Suspension>,
    /// What the pause or the last step set it to, so that anyone else's change shows.
    pub written: Suspension,
}

/// What rollscope's annotation on a policy amounts to.
#[derive(Debug, Clone, PartialEq)]
pub enum PauseState {
    No,
    InForce(Pause, Saved),
    /// Someone has changed the suspension since.
    Overridden(Pause),
}

impl PauseState {
    pub fn read(policy: &Policy) -> Result<Self, Problem> {
        let Some(pause) = Pause::read(policy.kind(), &policy.meta)? else { return Ok(Self::No) };
        let saved: Saved = pause.saved(policy.kind(), &policy.meta)?;
        Ok(if saved.written.holds_same(policy.suspension()) {
            Self::InForce(pause, saved)
        } else {
            Self::Overridden(pause)
        })
    }

    /// Whether the policy's owner held the cluster before the pause. Steps leave those held.
    pub fn found_held(&self, cluster: &str) -> bool {
        matches!(self, Self::InForce(_, saved) if saved.suspension.as_ref().is_some_and(|before| before.holds(cluster)))
    }
}

/// The targets that steps would release, in order.
pub fn step_order<'a>(family: &Family<'a>, paused: &PauseState) -> Vec<&'a Name> {
    let Some(policy) = family.policy else { return Vec::new() };
    let mut targets = family.binding.targets();
    targets.retain(|name| policy.suspension().holds(name) && !paused.found_held(name));
    targets
}

/// The suspension that holds what is held now, but for `released`.
pub fn releasing(governed: &Governed, held: &Suspension, released: &[Name]) -> Suspension {
    // A list holds only the names in it, so it names clusters that are not targets yet too.
    let mut names: Vec<_> = if held.holds_all() {
        governed.known_clusters().into_iter().cloned().collect()
    } else {
        held.listed().to_vec()
    };
    names.retain(|name| !released.contains(name));
    Suspension::on(names)
}

/// Sets the policy's suspension, or with `None` removes the key, and stores or removes the pause.
pub fn writes(
    governed: &Governed,
    policy: &Policy,
    wanted: Option<&Suspension>,
    pause: Option<&Pause>,
    reason: &str,
) -> Vec<Write> {
    let patch =
        json!({"metadata": Pause::metadata_patch(pause), "spec": {"suspension": wanted.map(Suspension::patch)}});
    let mut writes = vec![Write::patch(policy.kind(), &policy.meta, patch, reason)];
    writes.extend(lazy_writes(governed, policy, &wanted.cloned().unwrap_or_default()));
    writes
}

/// Karmada does not pass a lazy policy's edits on to its bindings, so that is done here.
pub fn lazy_writes(governed: &Governed, policy: &Policy, wanted: &Suspension) -> Vec<Write> {
    let bindings = if policy.is_lazy() { governed.bindings.clone() } else { Vec::new() };
    bindings
        .into_iter()
        .filter_map(|binding| binding_write(binding, wanted, "a lazy policy does not pass its suspension on"))
        .collect()
}

pub fn binding_write(binding: &Binding, wanted: &Suspension, reason: &str) -> Option<Write> {
    let own = &binding.spec.suspension;
    let suspension = if wanted.holds_any() || own.scheduling { wanted.patch() } else { Value::Null };
    (!own.holds_same(wanted))
        .then(|| Write::patch(binding.kind(), &binding.meta, json!({"spec": {"suspension": suspension}}), reason))
}
