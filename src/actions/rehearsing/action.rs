//! The consequences that the confirmation of an action shows.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Rehearser;
use crate::{
    api::{Identity, Kind, Name, Operation, PROMOTION_MANAGER, RolloutRef, Write},
    observe::Sources,
    rollout::{
        Action, Proposal,
        rehearsal::{Edit, Question, Rehearsal, RiskCode, Run},
    },
};

impl Rehearser<'_> {
    /// What these writes make of their objects.
    pub async fn edits_of(&mut self, writes: &[Write]) -> Vec<Edit> {
        let mut by_object = BTreeMap::<Identity, Vec<&Write>>::new();
        for write in writes.iter().filter(|write| !write.is_status() && write.manager != PROMOTION_MANAGER) {
            let identity = Identity::new(&write.kind.api_version(), write.kind.name(), write.key.clone());
            by_object.entry(identity).or_default().push(write);
        }
        let objects: Vec<_> = by_object
            .iter()
            .map(|(identity, writes)| (writes[0].kind, identity.clone(), json!({"metadata": identity.key()})))
            .collect();
        let stored = self.stored(&objects).await;
        let edit = |((kind, object, _), stored): ((Kind, Identity, Value), Result<Option<Value>, _>)| {
            let before = stored.ok()?;
            let mut after = before.clone();
            for write in &by_object[&object] {
                match &write.operation {
                    Operation::Create(body) => after = Some(body.clone()),
                    Operation::Delete(..) => after = None,
                    Operation::Patch(_, patch) | Operation::Apply { object: patch, .. } => {
                        json_patch::merge(after.as_mut()?, patch)
                    }
                    Operation::PatchStatus(..) | Operation::Post(..) => {}
                }
            }
            Some(Edit::new(kind, object, before, after))
        };
        objects.into_iter().zip(stored).filter_map(edit).collect()
    }
}

impl Sources {
    /// All that the rollout has yet to do once the writes are made.
    async fn rehearse(&self, rollout: &RolloutRef, writes: &[Write], run: Option<Run>) -> Rehearsal {
        let mut unknown = Rehearsal::of(rollout);
        let mut rehearser = match Rehearser::new(self).await {
            Ok(rehearser) => rehearser,
            Err(failure) => {
                unknown.warn(RiskCode::Unknown, Vec::new(), format!("It cannot be rehearsed: {failure}."));
                return unknown;
            }
        };
        let edits = rehearser.edits_of(writes).await;
        let premise = rehearser.premise(Question::Rollout(rollout.clone(), run), edits);
        let mut all = rehearser.rehearse(&premise).await.into_iter();
        all.find(|rehearsal| rehearsal.rollout() == Some(rollout)).unwrap_or(unknown)
    }

    /// For a promotion, which begins with `first`.
    pub async fn rehearse_promotion(&self, rollout: &RolloutRef, first: Option<&[Name]>) -> Rehearsal {
        let all = self.rehearse(rollout, &[], None).await.released();
        first.into_iter().fold(all, Rehearsal::beginning_with)
    }

    pub async fn rehearse_action(&self, rollout: &RolloutRef, action: &Action, proposal: &Proposal) -> Rehearsal {
        let own_write = Vec::from_iter(proposal.own_write().cloned());
        match action {
            Action::Pause(_) | Action::Set(_) => self.rehearse(rollout, &own_write, None).await,
            Action::Resume => self.rehearse(rollout, &own_write, None).await.released(),
            Action::Step(_) => {
                self.rehearse(rollout, &[], None).await.released().only(&proposal.moves).beginning_with(&proposal.moves)
            }
            Action::Undo { .. } => self.rehearse(rollout, &proposal.writes, None).await.released(),
            Action::Start { strategy, revision } => {
                let snapshot = revision.as_ref().and_then(|number| number.parse().ok());
                self.rehearse(rollout, &[], Some(Run { strategy: strategy.clone(), snapshot })).await.released()
            }
            Action::Approve => self.rehearse(rollout, &[], None).await.with_first_wave_released(),
        }
    }
}
