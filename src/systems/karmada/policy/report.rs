//! A policy's row in a list, and its own screen.

use super::{causes, members::Members, targets};
use crate::{
    api::text,
    rollout::{
        budget::{BindingTally, BudgetFigures},
        *,
    },
    systems::karmada::explain::shipment,
};

pub fn report(members: &Members) -> Report {
    let groups = targets::groups(members);
    let counts = Counts {
        total: members.clusters.len(),
        updated: groups.iter().flat_map(|group| &group.targets).filter(|target| target.updated).count(),
        done: members.clusters.iter().filter(|cluster| targets::is_done(members, cluster)).count(),
        drifted: None,
    };
    let unfinished = members.all.iter().filter(|member| !members.is_finished(member));
    let unfinished = unfinished.map(|member| member.rollout.key.name.clone()).collect();
    Report {
        summary: summary(members, counts),
        release: Some(release(members)),
        facts: vec![members.policy.kind().to_string(), text::count(members.all.len(), "binding")],
        budget: BudgetFigures::Bindings(BindingTally { total: members.all.len(), unfinished }),
        groups,
        stages: Vec::new(),
    }
}

fn release(members: &Members) -> Shipment {
    let mut ingredients = Vec::new();
    for analysis in members.analyses() {
        let template = analysis.family.template_query().kind;
        ingredients
            .push(shipment::template(analysis, Source::Template(template, analysis.binding.spec.resource.key())));
        ingredients.extend(shipment::overrides(analysis));
    }
    Shipment::new(members.generation().map(|generation| generation.to_string().into()).unwrap_or_default(), ingredients)
}

fn phase(members: &Members) -> Phase {
    if members.is_paused() {
        return Phase::Paused;
    }
    members.that_count().map(|member| member.report.summary.phase).min().unwrap_or(Phase::Waiting)
}

fn next(members: &Members, phase: Phase, counts: Counts) -> Next {
    if members.is_paused() {
        return Next::Person(Awaited::in_pause(counts));
    }
    if phase == Phase::Paused {
        // What holds it is not this policy: a queue, or the policy of a dependency.
        return Next::Person(Awaited::Edit);
    }
    let mut moves = Vec::new();
    for member in members.that_count() {
        if let Next::Moves(clusters) = &member.report.summary.next {
            moves.extend(clusters.iter().cloned());
        }
    }
    moves.sort();
    moves.dedup();
    if moves.is_empty() { Next::Nothing } else { Next::Moves(moves) }
}

fn summary(members: &Members, counts: Counts) -> Summary {
    let phase = phase(members);
    let causes = causes::all(members);
    let leading = causes.iter().find(|cause| match phase {
        Phase::Paused => cause.code == Code::Paused,
        Phase::Complete => cause.severity < Severity::Note,
        _ => true,
    });
    let unobserved = members.that_count().find_map(|member| {
        Some(format!("{}: {}", member.rollout.key.name, member.report.summary.unobserved.as_ref()?))
    });
    Summary {
        rollout: members.rollout.clone(),
        phase,
        counts: Some(counts),
        reason: leading.map(|cause| cause.title.clone()).unwrap_or_default(),
        since: leading.and_then(|cause| cause.since),
        next: next(members, phase, counts),
        unobserved,
        review_at: members.all.iter().filter_map(|member| member.report.summary.review_at).min(),
        pauses: Vec::new(),
        promotion: None,
        causes,
    }
}
