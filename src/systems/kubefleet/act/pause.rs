//! Pausing a rolling update with a budget of 0/0, and stepping it by writing bindings.

mod saved;

use std::{collections::BTreeMap, sync::Arc};

use saved::Saved;
pub use saved::{PauseState, pause_state};
use serde_json::json;

use crate::{
    api::{
        Name, Problem, Time, Write, command,
        kubefleet::*,
        next_step,
        pause::{Claim, FENCE, MAX_HELD, Pause, PauseNote},
        text, time,
    },
    rollout::{Action, Escape, FieldChange, Objection, Proposal, Request, StepSize, WakeUp},
    state::kubefleet::Family,
    systems::kubefleet::decide::{
        rolling_update::{Category, ClassifiedBinding, Decision, Role},
        rollout_writes::{describe_move, for_move},
    },
};

/// For a `RollingUpdate` placement. With gaps in its data, only the budget can be changed.
pub fn propose(family: &Family, request: &Request) -> Result<Proposal, Problem> {
    let reference = family.reference();
    if family.placement.meta.is_deleting() && request.action != Action::Resume {
        return Err(Problem::new(
            format!("{reference} is being deleted"),
            "nothing can hold a deletion back: its bindings all go at once",
        ));
    }
    let state = pause_state(&family.placement)?;
    match &request.action {
        Action::Pause(note) => pause(family, state, note, request),
        Action::Step(size) => step(family, state, size, request),
        Action::Resume => resume(family, state, request),
        Action::Set(_) if matches!(state, PauseState::Paused { .. }) => Err(Action::needs_no_pause(&reference)),
        Action::Set(limits) => super::limits::set(family, *limits, request.now),
        Action::Undo { .. } => Err(Action::needs_history()),
        Action::Start { .. } => Err(Action::needs_external_placement()),
        Action::Approve => Err(Problem::new(
            format!("{reference} is a rolling update, which has no approvals"),
            next_step!["move it with ", command!("rollscope step {}", reference)],
        )),
    }
}

fn about(family: &Family, summary: String) -> Proposal {
    Proposal::new(family.placement.kinds().placement, &family.placement.meta, summary)
}

fn patch(placement: &Placement, pause: Option<&Pause>, spec: Option<serde_json::Value>, reason: String) -> Write {
    let mut patch = json!({ "metadata": Pause::metadata_patch(pause) });
    if let Some(spec) = spec {
        patch["spec"] = spec;
    }
    Write::patch(placement.kinds().placement, &placement.meta, patch, reason)
}

fn pause(family: &Family, state: PauseState, note: &PauseNote, request: &Request) -> Result<Proposal, Problem> {
    let placement = &family.placement;
    let reference = family.reference();
    let mut proposal = match &state {
        PauseState::Paused { pause, .. } => {
            about(family, format!("{reference} is already paused {}", pause.signature()))
        }
        PauseState::ByHand => about(family, format!("{reference} is already paused: its budget is 0/0")),
        PauseState::Running | PauseState::Overridden(_) => {
            let saved = match &state {
                PauseState::Overridden(earlier) => Saved::after_override(earlier, placement),
                _ => Saved::from(&**placement),
            };
            let mut pause = Pause::new(json!(saved), &request.by, note, request.now);
            let decision = Decision::of(family, placement.budget(), request.now);
            let outdated = decision
                .slots
                .iter()
                .filter(|slot| matches!(slot.role, Role::Bind | Role::Update | Role::FailedUpdate));
            pause.held = outdated.map(|slot| slot.name().clone()).take(MAX_HELD).collect();
            let zero = json!({ "strategy": { "rollingUpdate": { "maxUnavailable": 0, "maxSurge": 0 } } });
            let mut proposal = about(family, format!("Pause {reference}"));
            proposal.changes = budget_changes(placement.budget(), placement.budget().zeroed());
            proposal.effect = match (pause.held.len(), decision.count(Category::UpToDate)) {
                _ if !family.gaps.is_empty() => String::new(),
                (0, _) => "every cluster is up to date, so it holds the next release".to_owned(),
                (held, updated) => {
                    format!("holds {}; {updated} on the new version stay there", text::count(held, "cluster"))
                }
            };
            proposal.writes.push(patch(
                placement,
                Some(&pause),
                Some(zero),
                format!("set the budget to 0/0, saving {}", saved.budget(placement)),
            ));
            proposal
        }
    };
    proposal.leaks = leaks(family, request.now);
    // Those that are outdated have been named already.
    for Escape { targets, why } in escapes(family, request.now, |slot| slot.role == Role::UpToDate) {
        proposal.leaks.push(format!("Will get the next release at once: {} ({why}).", text::some_of(targets, 12)));
    }
    if !family.gaps.is_empty() {
        proposal.leaks =
            vec!["What will move anyway is unknown: not every binding and snapshot could be read.".to_owned()];
    } else if proposal.leaks.is_empty() {
        proposal.leaks.push("Will move anyway: nothing at present.".to_owned());
    }
    proposal.leaks.push("KubeFleet still updates a cluster that turns unhealthy or joins.".to_owned());
    proposal.leaks.push("Editing the apply strategy during the pause can move them all.".to_owned());
    Ok(proposal)
}

/// What the stock controller still does under 0/0.
fn leaks(family: &Family, now: Time) -> Vec<String> {
    let decision = Decision::of(family, family.placement.budget().zeroed(), now);
    let mut notes = Vec::new();
    for (role, what) in [
        (Role::FailedUpdate, "updated, being unhealthy or still applying"),
        (Role::Remove, "removed, as more are ready than wanted"),
        (Role::Update, "updated, as more are ready than wanted"),
        (Role::Bind, "bound, as fewer can be ready than wanted"),
    ] {
        let clusters =
            text::some_of(decision.picked().filter(|slot| slot.role == role).map(ClassifiedBinding::cluster), 12);
        if !clusters.is_empty() {
            notes.push(format!("Will move anyway: {clusters} ({what})."));
        }
    }
    notes
}

/// The bindings, among those that `is_meant` picks, that the stock controller gives any new snapshot under 0/0.
pub fn escapes(family: &Family, now: Time, is_meant: impl Fn(&ClassifiedBinding) -> bool) -> Vec<Escape> {
    let decision = Decision::of(family, family.placement.budget().zeroed(), now);
    let why = |slot: &ClassifiedBinding| match slot.role {
        Role::Remove | Role::Leaving => None,
        Role::Bind => Some("it is joining"),
        _ if !slot.failed => None,
        _ if !slot.binding.status.drifted_placements.is_empty() => Some("a drift blocks the apply there"),
        _ => Some("it is unhealthy or still applying"),
    };
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for slot in decision.slots.iter().filter(|slot| is_meant(slot)) {
        if let Some(why) = why(slot) {
            by_reason.entry(why).or_default().push(slot.cluster().clone());
        }
    }
    by_reason.into_iter().map(|(why, targets)| Escape { targets, why: why.to_owned() }).collect()
}

/// The decision that a step follows: the saved budget, with other steps' claims taken as written.
pub fn step_decision(family: &Family, pause: &Pause, budget: Budget, own: Option<&Name>, now: Time) -> Decision {
    let decision = Decision::of(family, budget, now);
    let claimed = |slot: &ClassifiedBinding| {
        pause.claims.iter().any(|claim| Some(&claim.step) != own && claim.holds(&slot.binding.meta, now))
    };
    if !decision.slots.iter().any(claimed) {
        return decision;
    }
    let bindings = decision
        .slots
        .iter()
        .map(|slot| if claimed(slot) { Arc::new(slot.moved(now)) } else { slot.binding.clone() })
        .collect();
    Decision::of(&Family { bindings, ..family.clone() }, budget, now)
}

fn step(family: &Family, state: PauseState, size: &StepSize, request: &Request) -> Result<Proposal, Problem> {
    let reference = family.reference();
    let pause_first = next_step!["run ", command!("rollscope pause {}", reference), " first"];
    let (mut pause, budget) = match state {
        PauseState::Paused { pause, budget } => (pause, budget),
        PauseState::Running => return Err(Problem::new(format!("{reference} is not paused"), pause_first)),
        PauseState::Overridden(_) => {
            return Err(Problem::new(
                format!("{reference} is not paused: someone has set its budget to {} since", family.placement.budget()),
                pause_first,
            ));
        }
        PauseState::ByHand => {
            return Err(Problem::new(
                format!("{reference} has a budget of 0/0 and no saved budget to step by"),
                next_step!["give it a budget, then ", pause_first],
            ));
        }
    };
    let decision = step_decision(family, &pause, budget, Some(&request.id), request.now);
    if let Some(gate) = &decision.gate {
        return Err(Problem::new(
            format!("{reference} cannot be stepped: {}", gate.explain()),
            next_step!["see ", command!("rollscope why {}", reference)],
        ));
    }
    let Choice { chosen, overspent } = choose(&decision, size).map_err(|why| {
        let claims = pause.claims.iter().filter(|claim| {
            claim.step != request.id && family.bindings.iter().any(|binding| claim.holds(&binding.meta, request.now))
        });
        let claimed = text::some_of(claims.map(|claim| &claim.target), 3);
        let next = match decision.timers().first() {
            _ if !claimed.is_empty() => format!("another step has claimed {claimed}; try again in a moment").into(),
            Some((until, slot)) => format!(
                "try again in {}s, when the timer on {} has ended",
                time::seconds_until(*until, request.now) + 1,
                slot.cluster()
            )
            .into(),
            None => next_step![
                "see ",
                command!("rollscope why {}", reference),
                "; `step --cluster NAME --force` goes past a cluster that cannot be fixed"
            ],
        };
        Problem::new(format!("{reference} cannot be stepped: {why}"), next)
    })?;
    // Our own write to a binding fences it too.
    let fences = fences(family, &pause, request, |claim| {
        claim.has_lapsed(request.now) && chosen.iter().all(|slot| *slot.name() != claim.target)
    });
    pause.claims.retain(|claim| {
        claim.step != request.id && family.bindings.iter().any(|binding| claim.holds(&binding.meta, request.now))
    });
    pause.claims.extend(chosen.iter().map(|slot| Claim {
        target: slot.name().clone(),
        generation: slot.binding.meta.generation,
        at: request.now,
        step: request.id.clone(),
    }));
    let newly: Vec<_> = chosen
        .iter()
        .map(|slot| slot.name().clone())
        .filter(|name| !pause.stepped.contains(name))
        .take(MAX_HELD.saturating_sub(pause.stepped.len()))
        .collect();
    pause.stepped.extend(newly);
    let mut proposal =
        about(family, format!("Step {reference}: {}", text::some_of(chosen.iter().map(|slot| describe_move(slot)), 4)));
    proposal.fences = fences;
    proposal.objections.extend(overspent.map(|sum| Objection::Budget(format!("This overrules the budget: {sum}."))));
    proposal.moves = chosen.iter().map(|slot| slot.cluster().clone()).collect();
    proposal.writes.push(patch(
        &family.placement,
        Some(&pause),
        None,
        format!("claim {}, so that no other step overspends", text::some_of(&proposal.moves, 4)),
    ));
    proposal.writes.extend(chosen.iter().flat_map(|slot| for_move(slot, request.now)));
    proposal.notes = chosen.iter().flat_map(|slot| hazards(family, slot, request.now)).collect();
    proposal.leaks = leaks(family, request.now);
    proposal.changes = chosen.iter().map(|slot| revision_change(slot)).collect();
    Ok(proposal)
}

/// Another step's write can still be on its way when we drop its claim. It is guarded by the binding's
/// `resourceVersion`, so any write of ours to that binding makes it fail.
fn fences(family: &Family, pause: &Pause, request: &Request, is_dropped: impl Fn(&Claim) -> bool) -> Vec<Write> {
    let dropped: Vec<_> = pause.claims.iter().filter(|claim| claim.step != request.id && is_dropped(claim)).collect();
    let unwritten =
        family.bindings.iter().filter(|binding| dropped.iter().any(|claim| claim.is_unspent(&binding.meta)));
    let patch = json!({"metadata": {"annotations": {FENCE: request.id}}});
    unwritten
        .map(|binding| Write::patch(binding.kind(), &binding.meta, patch.clone(), "stop a step that never finished"))
        .collect()
}

struct Choice<'a> {
    chosen: Vec<&'a ClassifiedBinding>,
    /// The arithmetic by which the saved budget does not allow it.
    overspent: Option<String>,
}

fn choose<'a>(decision: &'a Decision, size: &StepSize) -> Result<Choice<'a>, String> {
    if !decision.needs_roll() {
        return Err("every binding is already up to date".to_owned());
    }
    let chosen: Vec<_> = match size {
        StepSize::One => decision.picked().take(1).collect(),
        StepSize::Wave => decision.picked().collect(),
        StepSize::Only(clusters) | StepSize::Forced(clusters) => {
            clusters.iter().map(|cluster| candidate(decision, cluster)).collect::<Result<_, _>>()?
        }
    };
    let spending = |roles: &[Role]| chosen.iter().filter(|slot| roles.contains(&slot.role)).count() as i64;
    let joins_too_many = spending(&[Role::Bind]) > decision.max_to_add.max(0);
    let takes_too_many = spending(&[Role::Remove, Role::Update]) > decision.max_to_remove.max(0);
    if !chosen.is_empty() && !joins_too_many && !takes_too_many {
        return Ok(Choice { chosen, overspent: None });
    }
    let only_binds = decision.count(Category::UpdateCandidates) + decision.count(Category::RemoveCandidates) == 0;
    let sum = if joins_too_many || (chosen.is_empty() && only_binds) {
        format!(
            "{} can be ready and at most {} may be",
            decision.count(Category::CanBeReady),
            decision.target + decision.max_surge
        )
    } else {
        format!(
            "{} ready and {} must stay ready",
            decision.count(Category::Ready) - decision.count(Category::CanBeUnavailable),
            decision.target - decision.max_unavailable
        )
    };
    let allowed = if chosen.len() > 1 { "too few" } else { "nothing" };
    let refusal = format!("the saved budget ({}) allows {allowed}, with {sum}", decision.budget);
    match size {
        StepSize::Forced(_) if !chosen.is_empty() => Ok(Choice { chosen, overspent: Some(refusal) }),
        _ => Err(refusal),
    }
}

fn candidate<'a>(decision: &'a Decision, cluster: &Name) -> Result<&'a ClassifiedBinding, String> {
    match decision.slots.iter().find(|slot| slot.cluster() == cluster && slot.role != Role::Leaving) {
        Some(slot) if matches!(slot.role, Role::UpToDate | Role::Undecided) => {
            Err(format!("{cluster} is already up to date"))
        }
        Some(slot) => Ok(slot),
        None => {
            let waiting = decision.slots.iter().filter(|slot| !matches!(slot.role, Role::UpToDate | Role::Leaving));
            Err(format!(
                "it has no binding on {cluster}; those waiting are {}",
                text::some_of(waiting.map(ClassifiedBinding::cluster), 8)
            ))
        }
    }
}

fn budget_changes(from: Budget, to: Budget) -> Vec<FieldChange> {
    vec![
        FieldChange::setting("maxUnavailable", from.max_unavailable, to.max_unavailable),
        FieldChange::setting("maxSurge", from.max_surge, to.max_surge),
    ]
}

pub fn revision_change(slot: &ClassifiedBinding) -> FieldChange {
    let to =
        slot.desired.as_ref().filter(|_| slot.role != Role::Remove).map(|desired| snapshot_index(&desired.snapshot));
    FieldChange::Revision {
        target: slot.cluster().clone(),
        from: snapshot_index(&slot.binding.spec.resource_snapshot_name),
        to: to.unwrap_or_default(),
    }
}

fn hazards(family: &Family, slot: &ClassifiedBinding, now: Time) -> Vec<String> {
    let cluster = slot.cluster();
    let mut notes = Vec::new();
    if let Some(drifted) = slot.binding.status.drifted_placements.first() {
        notes.push(format!("{} has drifted on {cluster}; this overwrites the change.", drifted.identity));
    }
    if family
        .cluster(cluster)
        .is_some_and(|member| matches!(member.heartbeat(now), Heartbeat::Stale(_) | Heartbeat::Never))
    {
        notes.push(format!(
            "The agent of {cluster} sends no heartbeat, so it may never apply this, and the budget stays spent."
        ));
    }
    notes
}

fn resume(family: &Family, state: PauseState, request: &Request) -> Result<Proposal, Problem> {
    let placement = &family.placement;
    let reference = family.reference();
    match state {
        PauseState::Running => {
            let mut proposal = about(family, format!("{reference} is not paused"));
            // The move is not made here: someone may have stopped the controller in order to hold it.
            let decision = Decision::of(family, placement.budget(), request.now);
            if let Some(first) = decision.moving().first().filter(|_| family.gaps.is_empty()) {
                proposal.notes.push(format!(
                    "The budget lets {} move. If it does not, KubeFleet may be idling, for up to 1000s. To wake it, pause and resume again.",
                    first.cluster()
                ));
            }
            Ok(proposal)
        }
        PauseState::ByHand => Err(Problem::new(
            format!("{reference} has a budget of 0/0 that rollscope did not set, so there is none to restore"),
            "set spec.strategy.rollingUpdate.maxUnavailable and maxSurge yourself",
        )),
        PauseState::Overridden(pause) => {
            let saved = Saved::after_override(&pause, placement);
            let live = placement.budget();
            let budget = saved.budget(placement);
            let mut proposal = about(family, format!("Clear the overridden pause of {reference}"));
            let spec = (budget != live).then(|| saved.restoring_patch(placement));
            proposal.writes.push(patch(placement, None, spec, "remove the pause annotation".to_owned()));
            proposal.changes = budget_changes(live, budget);
            proposal.changes.retain(|change| matches!(change, FieldChange::Setting { from, to, .. } if from != to));
            proposal.notes.push(format!(
                "Someone has changed the strategy since the pause. What they set stays, which leaves {budget}."
            ));
            proposal.fences = fences(family, &pause, request, |_| true);
            Ok(proposal)
        }
        PauseState::Paused { pause, budget } => {
            let mut proposal = about(family, format!("Resume {reference}"));
            proposal.changes = budget_changes(placement.budget(), budget);
            let spec = Saved::of(&pause, placement)?.restoring_patch(placement);
            proposal.writes.push(patch(placement, None, Some(spec), format!("restore {budget}")));
            proposal.fences = fences(family, &pause, request, |_| true);
            if !family.gaps.is_empty() {
                proposal.notes.push("Not every binding could be read, so the stock controller is not woken; it can idle for up to 1000s.".to_owned());
                return Ok(proposal);
            }
            let decision = step_decision(family, &pause, budget, None, request.now);
            let moving = decision.moving();
            if let Some(first) = moving.first() {
                proposal.wake_up = for_move(first, request.now);
                proposal.moves = vec![first.cluster().clone()];
                proposal
                    .notes
                    .push(format!("Next to move: {}.", text::some_of(moving.iter().map(|slot| slot.cluster()), 8)));
                proposal.notes.extend(hazards(family, first, request.now));
            }
            Ok(proposal)
        }
    }
}

/// After a resume: the wake-up step, if `cluster` is still the first to go and the controller has
/// seen the restored budget.
pub fn wake_up(family: &Family, cluster: &Name, overdue: bool, now: Time) -> WakeUp {
    let placement = &family.placement;
    let scheduled = placement.status.conditions.get(&placement.condition_type(condition::SCHEDULED));
    let scheduling = scheduled.is_some_and(|condition| {
        condition.observed_generation != placement.meta.generation || condition.reason == "SchedulePending"
    });
    let decision = Decision::of(family, placement.budget(), now);
    let running = matches!(pause_state(placement), Ok(PauseState::Running)) && family.gaps.is_empty();
    match decision.moving().first().filter(|slot| running && slot.cluster() == cluster) {
        Some(_) if scheduling && !overdue => WakeUp::Wait,
        Some(slot) => WakeUp::Send(for_move(slot, now)),
        None => WakeUp::NotNeeded,
    }
}

#[cfg(test)]
mod tests;
