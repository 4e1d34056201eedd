//! Chooses the action, after the checks that all of them share.

use super::{
    PauseRecord, pause,
    step::{self, Reach},
};
use crate::{
    api::{Problem, RolloutRef, command, next_step},
    rollout::{Action, Proposal, Request},
    systems::kruise::decide::Inputs,
};

/// Takes up to `count` pods off a revision that has been undone.
pub fn send_back(inputs: &Inputs, count: usize, request: &Request) -> Result<Proposal, Problem> {
    step::propose(inputs, PauseRecord::read(inputs.set)?, request, Reach::Back(count))
}

pub fn propose(inputs: &Inputs, request: &Request) -> Result<Proposal, Problem> {
    let set = inputs.set;
    if set.meta.is_deleting() {
        return Err(Problem::new(format!("{} is being deleted", set.reference()), "there is no update left to act on"));
    }
    let record = PauseRecord::read(set)?;
    // A pause from before the Rollout took over can still be ended.
    let ends_own_pause = request.action == Action::Resume && record.is_some();
    if !ends_own_pause && let Some(rollout) = set.kruise_rollout() {
        return Err(Problem::new(
            format!(
                "the Kruise Rollout {rollout} is releasing {}, and a change here would skip its steps",
                set.reference()
            ),
            next_step![
                "act on the Rollout; see where it stands with ",
                command!("kubectl describe rollouts.rollouts.kruise.io {} -n {}", rollout, set.meta.namespace)
            ],
        ));
    }
    if set.is_karmada_template() && !ends_own_pause {
        let binding = RolloutRef::karmada_binding("CloneSet", &set.meta.key());
        return Err(Problem::new(
            format!("{} is only a template for Karmada", set.reference()),
            format!("act on {binding}"),
        ));
    }
    let mut proposal = match &request.action {
        Action::Pause(note) => pause::pause(set, record, request, note),
        Action::Step(size) => step::propose(inputs, record, request, Reach::Forward(size))?,
        Action::Resume => pause::resume(set, record),
        Action::Set(_) if record.is_some() => return Err(Action::needs_no_pause(&set.reference())),
        Action::Set(limits) => super::limits::set(inputs, *limits)?,
        Action::Undo { .. } => return Err(Action::needs_history()),
        Action::Start { .. } => return Err(Action::needs_external_placement()),
        Action::Approve => {
            return Err(Problem::new(
                "a CloneSet has no approvals",
                next_step!["use ", command!("rollscope step {}", set.reference()), ", or `resume`"],
            ));
        }
    };
    if set.is_propagated() && !proposal.writes.is_empty() {
        proposal.notes.insert(
            0,
            "Karmada manages this set and will overwrite the change: act on its template on the Karmada API server."
                .to_owned(),
        );
    }
    Ok(proposal)
}
