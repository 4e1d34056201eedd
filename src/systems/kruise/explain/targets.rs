//! The body of a set's screen: its facts, its budget arithmetic and its pods by category.

use std::collections::HashMap;

use super::analysis::Analysis;
use crate::{
    api::{
        Kind, Name,
        kruise::{Lifecycle, Pod, PodPhase, Policy, Template},
    },
    page::Tone,
    rollout::{
        Counted, Group, Mark, Outcome, Shipment, Target, TargetState,
        budget::{BudgetFigures, PodBudget},
    },
    systems::kruise::{
        act,
        decide::{How, PodCounts, Step},
    },
};

pub fn facts(analysis: &Analysis) -> Vec<String> {
    vec![format!("{:?}", analysis.set.policy)]
}

pub fn release(analysis: &Analysis) -> Shipment {
    let revisions = &analysis.inputs.revisions;
    let created = revisions.stored.and_then(|stored| stored.meta.creation_timestamp);
    Shipment::of_revision(revisions.update_hash.clone(), created)
}

/// What differs between two templates, in a few words.
pub fn change(old: &Template, new: &Template) -> String {
    let images = old.image_changes(new).map(|(_, old, new)| {
        let short = |image: &Name| image.rsplit('/').next().unwrap_or_default().to_owned();
        let from = short(&old.image);
        let to = short(&new.image);
        if from == to { format!("{} → {}", old.image, new.image) } else { format!("{from} → {to}") }
    });
    let metadata = (!old.has_metadata_of(new)).then(|| "metadata".to_owned());
    let changes: Vec<_> = images.chain(old.in_place_blocker(new)).chain(metadata).collect();
    if changes.is_empty() { "the same template".to_owned() } else { changes.join(", ") }
}

pub fn budget(analysis: &Analysis) -> BudgetFigures {
    let figures = analysis.decision.figures;
    let PodCounts { replicas, partition, max_unavailable, max_surge, active, old, new, down, .. } = figures;
    BudgetFigures::Pods(PodBudget {
        replicas,
        partition,
        max_unavailable,
        max_surge,
        pods: active,
        old,
        updated: new,
        unavailable: down,
        to_update: old.min(replicas - new) - partition,
        can_update: figures.budget() - down,
        paused: analysis.set.settings.paused,
    })
}

pub fn how_words(how: &How, policy: Policy) -> String {
    match how {
        How::InPlace => "in place".to_owned(),
        How::Recreate(_) if matches!(policy, Policy::ReCreate | Policy::OnDelete) => "by recreating".to_owned(),
        How::Recreate(why) => format!("by recreating, as {why}"),
        How::Refused(why) => format!("refused, as {why}"),
    }
}

pub fn groups(analysis: &Analysis) -> Vec<Group> {
    let inputs = &analysis.inputs;
    let decision = &analysis.decision;
    let resumed = analysis.is_paused().then(|| act::resumed(inputs));
    let mut marks: HashMap<&Name, Mark> = HashMap::new();
    // While it is paused, what goes next is what a step would take.
    let stepped = resumed.as_ref().map(|resumed| resumed.choose_next().picks);
    for pick in stepped.as_ref().unwrap_or(&decision.picks) {
        let words = how_words(&pick.how, analysis.set.policy);
        marks.insert(
            &pick.pod.meta.name,
            if matches!(pick.how, How::Refused(_)) {
                Mark::Note(Tone::Bad, words)
            } else {
                Mark::Next(format!("next, {words}"))
            },
        );
    }
    for step in &decision.steps {
        if let Step::Delete(pod, _) = step {
            marks.insert(&pod.meta.name, Mark::Next("next, to be deleted".to_owned()));
        }
    }
    let mut targets = |pods: &mut dyn Iterator<Item = &Pod>| {
        pods.map(|pod| target(analysis, pod, marks.remove(&pod.meta.name))).collect()
    };
    let kept = PodCounts::kept_by(resumed.as_ref().unwrap_or(inputs).settings.partition, analysis.set.replicas);
    let going = (decision.figures.old - kept).try_into().unwrap_or(0);
    let is_leaving = |pod: &&Pod| pod.is_in(Lifecycle::PreparingDelete);
    let is_waiting = |pod: &Pod| inputs.is_waiting(pod);
    let active = inputs.pods.iter().copied();
    let down = analysis.down.iter().map(|down| down.pod);
    let mut groups = vec![
        Group { title: "Updating", targets: targets(&mut down.filter(|pod| !is_leaving(pod) && !is_waiting(pod))) },
        Group { title: Group::OLD, targets: targets(&mut decision.waiting.iter().copied().take(going)) },
        Group { title: "Kept by the partition", targets: targets(&mut decision.waiting.iter().copied().skip(going)) },
        Group {
            title: Group::NEW,
            targets: targets(&mut active.clone().filter(|pod| !is_waiting(pod) && inputs.is_available(pod))),
        },
        Group {
            title: "Leaving",
            targets: targets(&mut active.filter(is_leaving).chain(analysis.family.inactive.iter().copied())),
        },
    ];
    groups[1].targets.iter_mut().zip(1..).for_each(|(target, place)| target.place = Some(place));
    groups
}

fn milestones(pod: &Pod, state: TargetState) -> [Outcome; 3] {
    let has_started = pod.containers.iter().all(|one| one.status.is_some() && one.waiting().is_none());
    match (pod.node.is_empty(), has_started) {
        _ if matches!(state, TargetState::Ready) => [Outcome::Passed; 3],
        (true, _) => [state.outcome(), Outcome::NotReached, Outcome::NotReached],
        (false, false) => [Outcome::Passed, state.outcome(), Outcome::NotReached],
        (false, true) => [Outcome::Passed, Outcome::Passed, state.outcome()],
    }
}

pub fn target(analysis: &Analysis, pod: &Pod, mark: Option<Mark>) -> Target {
    let inputs = &analysis.inputs;
    let progress = analysis.progress(pod);
    let since = progress.since(pod, inputs);
    let (state, detail, since) = match progress.target_state(since) {
        _ if pod.meta.is_deleting() => (TargetState::Leaving, "terminating".to_owned(), None),
        _ if pod.phase == PodPhase::Finished => {
            (TargetState::Leaving, "finished, and no longer counted".to_owned(), since)
        }
        // A pod that never gets ready reports no error, so only the clock can tell.
        TargetState::InFlight if analysis.is_overdue(since) => (TargetState::Failed, progress.words(pod), since),
        state => (state, progress.words(pod), since),
    };
    let marked = (pod.is_active() && mark.is_none() && inputs.is_marked(pod))
        .then(|| Mark::Note(Tone::Warning, "marked for deletion".to_owned()));
    Target {
        name: pod.meta.name.clone(),
        object: (Kind::Pod, pod.meta.key()),
        id: pod.meta.name.clone(),
        labels: pod.meta.labels.clone(),
        revision: pod.revision.clone(),
        updated: inputs.is_updated(pod),
        state,
        detail,
        since,
        marks: mark.into_iter().chain(marked).collect(),
        started: pod.started(),
        stuck_at: if state == TargetState::InFlight { analysis.stuck_at(since) } else { None },
        place: None,
        is_unscheduled: false,
        caveat: None,
        hand_set_image: None,
        earlier_images: Vec::new(),
        has_only_drifted: false,
        milestones: milestones(pod, state),
        counted: match (pod.is_active(), inputs.is_available(pod)) {
            (false, _) => Counted::NotAtAll,
            (_, true) => Counted::Ready,
            (_, false) => Counted::NotReady,
        },
    }
}
