//! Holding a placement and letting it go on, under either strategy.

use serde_json::{Value, json};

use super::{
    act::{
        self,
        pause::{self, PauseState},
    },
    decide::{
        rolling_update::{Decision, Role},
        rollout_writes::{describe_move, for_move},
    },
    explain::analysis::Analysis,
};
use crate::{
    api::{
        Kind, Name, Problem, RolloutRef, Time, Write,
        kubefleet::{
            Placement,
            staged::{RunState, approval_kind},
        },
        pause::Pause,
        text,
    },
    rollout::{Action, Control, Escape, Moment, Proposal, Request, StepSize, UndoHold, Wait, WakeUp, problem},
    state::{State, kubefleet::Family},
};

pub struct Placements;

/// A write to a binding must name every override, so a guess will not do.
fn with_override_gap(mut family: Family) -> Family {
    if family.shows_no_cluster_override() {
        family.gaps.extend(family.state.feed(Kind::ClusterOverrideSnapshot).gap(Kind::ClusterOverrideSnapshot));
    }
    family
}

impl Control for Placements {
    fn propose(&self, state: &State, rollout: &RolloutRef, request: &Request) -> Result<Proposal, Problem> {
        let family = Family::of(state, &rollout.key).map_err(|gap| problem(&gap))?;
        // A placement that was paused and then made External still has our annotation to clear.
        let leftover = request.action == Action::Resume
            && matches!(pause::pause_state(&family.placement), Ok(PauseState::Overridden(_)));
        if family.placement.is_external() && !leftover {
            return match family.run_gap() {
                Some(gap) => Err(problem(&gap)),
                None => act::staged::propose(&family, request),
            };
        }
        let moves_clusters = matches!(request.action, Action::Step(_) | Action::Resume)
            && matches!(pause::pause_state(&family.placement), Ok(PauseState::Paused { .. }))
            || matches!(request.action, Action::Set(_));
        let moment = Moment { state, now: request.now, stuck_after: 0 };
        // Until then, the latest snapshot can be the very release that someone has just taken back.
        if let Some(edit) =
            Analysis::of(moment, rollout).ok().filter(|_| moves_clusters).and_then(|analysis| analysis.pending_edit())
        {
            let summary = format!("Nothing can move in {rollout} yet: {edit}");
            let proposal = Proposal::new(family.placement.kinds().placement, &family.placement.meta, summary);
            return Ok(Proposal { waits_for: Some(Wait::Controller(edit)), ..proposal });
        }
        let family = with_override_gap(family);
        match family.gaps.first() {
            Some(gap) if matches!(request.action, Action::Step(_)) => Err(problem(gap)),
            _ => pause::propose(&family, request),
        }
    }

    fn pause(&self, state: &State, rollout: &RolloutRef) -> Option<Pause> {
        let placement = state.get::<Placement>(rollout.kind.kind(), &rollout.key)?;
        let own = Pause::read(rollout.kind.kind(), &placement.meta).ok().flatten();
        if own.is_some() || !placement.is_external() {
            own
        } else {
            act::staged::pause_of(Family::of(state, &rollout.key).ok()?.run()?)
        }
    }

    fn can_be_held(&self, state: &State, rollout: &RolloutRef) -> bool {
        Family::of(state, &rollout.key).is_ok_and(|family| {
            !family.placement.is_external()
                || family.run_gap().is_some()
                || family.run().is_some_and(|run| !run.is_over())
        })
    }

    fn annotate_pause(&self, state: &State, rollout: &RolloutRef, patch: Value, reason: &str) -> Option<Write> {
        let family = Family::of(state, &rollout.key).ok()?;
        match family.run().filter(|run| act::staged::pause_of(run).is_some()) {
            Some(run) => Some(Write::patch(run.kind(), &run.meta, patch, reason)),
            None => self.annotate(state, rollout, patch, reason),
        }
    }

    fn escapes(&self, moment: Moment, rollout: &RolloutRef) -> Vec<Escape> {
        match Family::of(moment.state, &rollout.key) {
            Ok(family) if !family.placement.is_external() && !family.is_run_by_us => {
                pause::escapes(&family, moment.now, |_| true)
            }
            _ => Vec::new(),
        }
    }

    /// The hub takes up to half a minute over the next snapshot, and would go on spreading the bad one.
    fn undo_hold(&self, state: &State, rollout: &RolloutRef) -> UndoHold {
        let Ok(family) = Family::of(state, &rollout.key) else { return UndoHold::None };
        if family.placement.is_external() {
            let is_moving = family.run().is_some_and(|run| !run.is_over() && run.state() == RunState::Run);
            return if is_moving { UndoHold::Stop } else { UndoHold::None };
        }
        match pause::pause_state(&family.placement) {
            Ok(PauseState::Running | PauseState::Overridden(_)) => UndoHold::Meanwhile,
            _ => UndoHold::None,
        }
    }

    fn send_back(
        &self,
        moment: Moment,
        rollout: &RolloutRef,
        targets: &[Name],
        revision: Option<u64>,
        request: &Request,
    ) -> Result<Proposal, Problem> {
        let mut family = with_override_gap(Family::of(moment.state, &rollout.key).map_err(|gap| problem(&gap))?);
        if let Some(gap) = family.gaps.first() {
            return Err(problem(gap));
        }
        if let PauseState::Paused { .. } = pause::pause_state(&family.placement)? {
            let action = Action::Step(StepSize::Forced(targets.to_vec()));
            return pause::propose(&family, &Request { action, ..request.clone() });
        }
        if revision.is_some() {
            family.latest =
                family.resource_snapshots().find(|snapshot| snapshot.is_master() && snapshot.index() == revision);
        }
        let decision = Decision::of(&family, family.placement.budget(), moment.now);
        let outdated = decision.slots.iter().filter(|slot| matches!(slot.role, Role::Update | Role::FailedUpdate));
        let chosen: Vec<_> = outdated.filter(|slot| targets.contains(slot.cluster())).collect();
        let summary = text::capitalized(&text::some_of(chosen.iter().map(|slot| describe_move(slot)), 4));
        Ok(Proposal {
            writes: chosen.iter().flat_map(|slot| for_move(slot, moment.now)).collect(),
            moves: chosen.iter().map(|slot| slot.cluster().clone()).collect(),
            changes: chosen.iter().map(|slot| pause::revision_change(slot)).collect(),
            ..Proposal::new(family.placement.kinds().placement, &family.placement.meta, summary)
        })
    }

    fn writes_of_a_step(&self, state: &State, rollout: &RolloutRef) -> Vec<Write> {
        let Ok(family) = Family::of(state, &rollout.key) else { return Vec::new() };
        if family.placement.is_external() {
            // Rights are checked before existence, so any name will do.
            return vec![Write::patch_status(
                approval_kind(&rollout.key),
                &family.placement.meta,
                json!({}),
                "approve",
            )];
        }
        Vec::from_iter(
            family.bindings.first().map(|binding| Write::patch(binding.kind(), &binding.meta, json!({}), "step")),
        )
    }

    fn wake_up(&self, state: &State, rollout: &RolloutRef, cluster: &Name, overdue: bool, now: Time) -> WakeUp {
        Family::of(state, &rollout.key)
            .map_or(WakeUp::NotNeeded, |family| pause::wake_up(&family, cluster, overdue, now))
    }
}
