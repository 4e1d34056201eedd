//! A policy's row in a list, and its own screen.

use super::{causes, members::Members, targets};
use crate::{
    api::text,
    rollout::{
        budget::{BindingTally, BudgetFigures},
        *,
    },
    systems::karmada::explain::{report as binding_report, shipment},
};

pub fn report(members: &Members) -> Report {
    let groups = targets::groups(members);
    let counts = Counts {
        total: members.clusters.len(),
        updated: groups.iter().flat_map(|group| &group.targets).filter(|target| target.updated).count(),
        done: members.clusters.iter().filter(|cluster| targets::is_done(members, cluster)).count(),
        unchecked: members.clusters.iter().filter(|cluster| targets::lacks_only_health(members, cluster)).count(),
        drifted: binding_report::drifted(&members.all.iter().flat_map(|member| member.copies()).collect::<Vec<_>>()),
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
        visits: members.all.iter().flat_map(|member| member.report.visits.iter().cloned()).collect(),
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

fn phase(members: &Members, causes: &[Cause]) -> Phase {
    if members.is_paused() {
        return Phase::Paused;
    }
    // An object that cannot be checked must not hide that another is still on its way.
    let summaries = || members.that_count().map(|member| &member.report.summary);
    let rest = summaries().map(|summary| if summary.lacks_only_health() { Phase::Complete } else { summary.phase });
    let unmatched = causes.iter().filter(|cause| cause.code == Code::SelectsNothing);
    let unmatched =
        unmatched.map(|cause| if cause.severity == Severity::Blocking { Phase::Stuck } else { Phase::Progressing });
    match rest.chain(unmatched).min() {
        Some(Phase::Complete) if summaries().any(Summary::lacks_only_health) => Phase::Unknown,
        phase => phase.unwrap_or(Phase::Waiting),
    }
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
    let causes = causes::all(members);
    let phase = phase(members, &causes);
    let (reason, since) = binding_report::lead(phase, counts, &causes);
    let unobserved = members.that_count().find_map(|member| {
        Some(format!("{}: {}", member.rollout.key.name, member.report.summary.unobserved.as_ref()?))
    });
    Summary {
        rollout: members.rollout.clone(),
        phase,
        counts: Some(counts),
        reason,
        since,
        next: next(members, phase, counts),
        unobserved,
        review_at: members
            .all
            .iter()
            .filter_map(|member| member.report.summary.review_at)
            .chain(causes::grace_ends(members))
            .min(),
        pauses: Vec::new(),
        promotion: None,
        is_promoting: false,
        causes,
    }
}
