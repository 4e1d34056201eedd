//! Holding a Karmada policy and letting it go on, for the policy itself and for each of its bindings.

use super::{
    act::{governed::Governed, pause},
    decide::{copies::ClusterCopy, delivery::Latest},
};
use crate::{
    api::{
        Key, Kind, Meta, Name, Problem, Query, RolloutRef, command,
        karmada::{self, BINDING_KINDS, Binding},
        next_step, text, time,
    },
    rollout::{Action, Control, Escape, Moment, Proposal, Request, StepSize, UndoHold},
    state::{State, karmada::Family},
};

pub struct Suspensions;

impl Control for Suspensions {
    /// A cluster-wide policy holds bindings in every namespace.
    fn needs(&self, state: &State, rollout: &RolloutRef) -> Vec<Query> {
        let policy = state.get::<Binding>(rollout.kind.kind(), &rollout.key).and_then(|binding| binding.policy());
        if policy.is_some_and(|policy| !policy.is_namespaced()) {
            BINDING_KINDS.map(Query::all).to_vec()
        } else {
            Vec::new()
        }
    }

    fn propose(&self, state: &State, rollout: &RolloutRef, request: &Request) -> Result<Proposal, Problem> {
        pause::propose(&Governed::of(state, rollout)?, request)
    }

    fn holder<'a>(&self, state: &'a State, rollout: &RolloutRef) -> Option<(Kind, &'a Meta)> {
        if rollout.kind.is_policy() {
            return state.record(rollout.kind.kind(), &rollout.key).map(|record| (record.kind, record.meta()));
        }
        Family::of(state, &rollout.key).ok()?.policy.map(|policy| (policy.kind(), &policy.meta))
    }

    fn can_be_held(&self, state: &State, rollout: &RolloutRef) -> bool {
        rollout.kind.is_policy()
            || Family::of(state, &rollout.key).is_ok_and(|family| family.binding.policy().is_some())
    }

    fn confirms_pauses(&self) -> bool {
        true
    }

    /// Until a Work confirms its hold, an edit can still be dispatched. An edit in that same second could not be
    /// told from one before the hold.
    fn pause_is_pending(&self, moment: Moment, rollout: &RolloutRef) -> Option<String> {
        let governed = Governed::of(moment.state, rollout).ok()?;
        let works = governed.bindings.iter().flat_map(|binding| governed.family(binding).works());
        let mut unconfirmed = works.filter(|(cluster, work)| {
            let is_reachable = governed.state.get::<karmada::Cluster>(Kind::KarmadaCluster, &Key::global(*cluster));
            let is_confirmed = work.is_held() && work.dispatch_changed() != Some(time::whole(moment.now));
            is_reachable.is_none_or(|cluster| cluster.outage().is_none()) && !is_confirmed
        });
        unconfirmed.next().map(|(cluster, _)| format!("Karmada has not confirmed the hold on {cluster}"))
    }

    fn escapes(&self, moment: Moment, rollout: &RolloutRef) -> Vec<Escape> {
        let Ok(governed) = Governed::of(moment.state, rollout) else { return Vec::new() };
        let dependencies = text::some_of(governed.unheld_dependencies(), 3);
        if dependencies.is_empty() {
            return Vec::new();
        }
        let why = format!("propagateDeps brings {dependencies} along, and the policy holds only what it selects");
        vec![Escape { targets: governed.targets().into_iter().cloned().collect(), why }]
    }

    fn released(&self, state: &State, rollout: &RolloutRef) -> Vec<Name> {
        let Ok(governed) = Governed::of(state, rollout) else { return Vec::new() };
        governed.targets().into_iter().filter(|cluster| !governed.holds(cluster)).cloned().collect()
    }

    fn whole(&self, state: &State, rollout: &RolloutRef) -> Option<RolloutRef> {
        let governed = Governed::of(state, rollout).ok().filter(|governed| governed.named.is_some())?;
        if governed.bindings.len() <= 1 {
            return None;
        }
        let policy = governed.policy?;
        Some(RolloutRef::karmada_policy(policy.meta.key()))
    }

    fn check_siblings(&self, moment: Moment, rollout: &RolloutRef) -> Result<(), Problem> {
        let Some(policy) = self.whole(moment.state, rollout) else { return Ok(()) };
        let governed = Governed::of(moment.state, rollout)?;
        let has_held_change = |binding: &&&Binding| {
            let family = governed.family(binding);
            let copies = ClusterCopy::all(&family, &Latest::of(&family), moment.now);
            binding.meta.key() != rollout.key && copies.iter().any(|copy| copy.held && !copy.is_updated())
        };
        let changed =
            governed.bindings.iter().filter(has_held_change).map(|binding| binding.spec.resource.identity().short());
        match text::some_of(changed, 4) {
            none if none.is_empty() => Ok(()),
            changed => Err(Problem::new(
                format!("{policy} also holds a change to {changed}, and each step would ship that unchecked"),
                next_step!["promote the whole policy with ", command!("rollscope promote {}", policy)],
            )),
        }
    }

    /// A cluster that is not held has the bad release already.
    fn undo_hold(&self, _: &State, _: &RolloutRef) -> UndoHold {
        UndoHold::None
    }

    fn send_back(
        &self,
        moment: Moment,
        rollout: &RolloutRef,
        targets: &[Name],
        _: Option<u64>,
        request: &Request,
    ) -> Result<Proposal, Problem> {
        let action = Action::Step(StepSize::Only(targets.to_vec()));
        self.propose(moment.state, rollout, &Request { action, ..request.clone() })
    }
}
