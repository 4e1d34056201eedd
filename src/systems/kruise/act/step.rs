//! A step: the partition that lets exactly the next pods go, or why there is none.

use std::collections::{BTreeSet, HashSet};

use serde_json::json;

use super::{PauseRecord, pause::partition_command, resumed};
use crate::{
    api::{IntOrPercent, Kind, Name, Problem, command, kruise::Policy, next_step, pause::PauseNote, text},
    rollout::{FieldChange, Proposal, Request, StepSize},
    systems::kruise::decide::{How, Inputs, PodCounts, Preview, order},
};

#[derive(Clone, Copy)]
pub enum Reach<'a> {
    /// Never below the set's own partition.
    Forward(&'a StepSize),
    /// At most this many pods, off a revision that has been undone, whatever the set's own partition.
    Back(usize),
}

pub fn propose(
    inputs: &Inputs,
    record: Option<PauseRecord>,
    request: &Request,
    reach: Reach,
) -> Result<Proposal, Problem> {
    let set = inputs.set;
    let figures = PodCounts::of(inputs);
    let record = record.filter(|record| record.is_intact(set));
    let mut after = resumed(inputs);
    if let Reach::Back(_) = reach {
        after.settings.partition = IntOrPercent::Count(0);
    }
    let room = room(&after);
    if record.is_none() && !set.settings.paused && figures.to_update() > 0 {
        return Err(Problem::new(
            format!("{} is not paused", set.reference()),
            next_step!["pause it first with ", command!("rollscope pause {}", set.reference())],
        ));
    }
    if !set.is_observed() {
        let cause = format!(
            "the controller has not yet seen the latest change to {}, so pods may still be moving",
            set.reference()
        );
        return Err(Problem::new(
            cause,
            "try again in a moment; if this lasts, check that a CloneSet controller is running",
        ));
    }
    let room = room?;
    if !set.settings.paused && figures.to_update() > 0 {
        return Err(Problem::new(
            "the last step is still under way",
            next_step!["follow it with ", command!("rollscope {}", set.reference())],
        ));
    }
    let named = match reach {
        Reach::Forward(StepSize::Only(pods) | StepSize::Forced(pods)) => Some(pods),
        _ => None,
    };
    let wanted = match reach {
        Reach::Forward(StepSize::One) => 1,
        Reach::Forward(StepSize::Wave) => room,
        Reach::Forward(StepSize::Only(pods) | StepSize::Forced(pods)) => pods.len().clamp(1, room),
        Reach::Back(count) => count.clamp(1, room),
    };
    let partition = i32::try_from(figures.replicas - figures.new - wanted as i64).unwrap_or(0);
    after.settings.partition = IntOrPercent::Count(partition);
    let moves: Vec<Name> = Preview::of(&after, 1, |_| false).moves.into_iter().map(|(_, pod)| pod).collect();
    if named.is_some_and(|pods| pods.len() != moves.len() || !pods.iter().all(|pod| moves.contains(pod))) {
        let cause =
            format!("a CloneSet picks its own pods within its budget, and next is {}", text::some_of(&moves, 5));
        return Err(Problem::new(cause, "step without naming pods, or change the set's priorityStrategy"));
    }
    let mut record = record.unwrap_or_else(|| PauseRecord::new(set, request, &PauseNote::default()));
    record.saved.stepped_to = Some(partition);
    let pods = if moves.is_empty() { text::count(wanted, "pod") } else { text::some_of(&moves, 3) };
    let mut proposal =
        Proposal::new(Kind::CloneSet, &set.meta, format!("Update {pods} to revision {}", inputs.revisions.update_hash));
    let patch = record.patch(set, json!({"paused": false, "partition": partition}));
    proposal.writes.push(set.patch(patch, format!("unpause, with a partition of {partition}")));
    proposal.notes.extend(tie_note(inputs, &moves));
    let updates = inputs.pods.iter().filter(|pod| moves.contains(&pod.meta.name));
    let to = &inputs.revisions.update_hash;
    proposal.changes.extend(updates.map(|pod| FieldChange::Revision {
        target: pod.meta.name.clone(),
        from: pod.revision.clone(),
        to: to.clone(),
    }));
    proposal.changes.extend(set.settings.paused.then(|| FieldChange::setting("paused", true, false)));
    proposal.changes.push(FieldChange::setting("partition", set.settings.partition, partition));
    proposal.moves = moves;
    proposal.notes.push(format!(
        "Only the partition holds the set after this: a new template would roll out to {}, and pods added by scaling get the new revision.",
        text::count((figures.replicas - i64::from(partition)).try_into().unwrap_or(0), "pod")
    ));
    Ok(proposal)
}

/// Our controller breaks ties by name. Kruise's has no rule for them.
fn tie_note(inputs: &Inputs, moves: &[Name]) -> Option<String> {
    let moves: HashSet<_> = moves.iter().collect();
    let waiting = inputs.pods.iter().copied().filter(|pod| inputs.is_waiting(pod));
    let (going, staying): (Vec<_>, Vec<_>) = waiting.partition(|pod| moves.contains(&pod.meta.name));
    let rank = |pod| order::rank(pod, &inputs.set.order);
    let ranks: BTreeSet<_> = going.into_iter().map(rank).collect();
    let rivals: Vec<_> =
        staying.into_iter().filter(|pod| ranks.contains(&rank(pod))).map(|pod| &pod.meta.name).collect();
    (!inputs.is_ours && !rivals.is_empty()).then(|| {
        format!(
            "Kruise picks at random among pods that rank alike, so it may take {} instead.",
            text::some_of(rivals, 3)
        )
    })
}

/// How many more pods the budget lets go at once, or why none can.
fn room(resumed: &Inputs) -> Result<usize, Problem> {
    let set = resumed.set;
    let decision = resumed.choose_next();
    let figures = decision.figures;
    let why = next_step!["see why with ", command!("rollscope why {}", set.reference())];
    if figures.to_update() == 0 && figures.old > 0 && figures.partition > 0 {
        let cause = format!(
            "{} has reached its own partition of {}, and a step never goes below that",
            set.reference(),
            resumed.settings.partition
        );
        return Err(Problem::new(cause, next_step!["lower it with ", partition_command(set, figures.partition - 1)]));
    }
    if figures.to_update() == 0 {
        return Err(Problem::new(
            format!("{} has no pod left to update", set.reference()),
            next_step!["end the pause with ", command!("rollscope resume {}", set.reference())],
        ));
    }
    if set.policy == Policy::OnDelete {
        return Err(Problem::new(format!("{} updates a pod only when someone deletes it", set.reference()), why));
    }
    if let Some(How::Refused(in_place_blocker)) = decision.picks.last().map(|pick| &pick.how) {
        return Err(Problem::new(format!("the policy is InPlaceOnly, and {in_place_blocker}"), why));
    }
    let unused_surge = (figures.surge() - (figures.active - figures.replicas).max(0)).max(0);
    match (decision.picks.len() as i64 + unused_surge).min(figures.to_update()).try_into() {
        Ok(room @ 1..) => Ok(room),
        _ => Err(Problem::new(
            format!(
                "the budget of {} lets no pod go now: {} unavailable of {} allowed",
                set.reference(),
                figures.down,
                figures.budget().max(0)
            ),
            why,
        )),
    }
}
