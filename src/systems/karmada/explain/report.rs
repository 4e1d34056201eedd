//! A binding's row in the overview, and its own screen.

use super::{
    analysis::{Analysis, ClusterCopy, Stage},
    causes,
};
use crate::{
    api::{Kind, Name, karmada::*, text, time},
    page::{Line, Tone},
    rollout::*,
    state::SyncState,
    systems::karmada::act::suspension::PauseState,
};

pub fn report(analysis: &Analysis) -> Report {
    Report { summary: summary(analysis), facts: facts(analysis), budget: budget(analysis), groups: groups(analysis) }
}

fn phase(analysis: &Analysis, causes: &[Cause]) -> Phase {
    let Analysis { binding, copies, .. } = analysis;
    let settled = analysis.refusal().is_none() && !analysis.scheduler_is_behind() && analysis.unassigned() == 0;
    let leaving = binding.meta.is_deleting() || !binding.spec.graceful_eviction_tasks.is_empty();
    if analysis.is_paused() {
        Phase::Paused
    } else if settled && !leaving && copies.iter().all(ClusterCopy::is_done) {
        Phase::Complete
    } else if analysis.decision.calls_for_write() && !analysis.is_overdue() {
        Phase::Progressing
    } else if analysis.is_overdue() || causes.iter().any(|cause| cause.severity == Severity::Blocking) {
        Phase::Stuck
    } else {
        Phase::Progressing
    }
}

fn summary(analysis: &Analysis) -> Summary {
    let causes = causes::all(analysis);
    let phase = phase(analysis, &causes);
    let count = |pick: fn(&ClusterCopy) -> bool| analysis.copies.iter().filter(|copy| pick(copy)).count();
    let counts = Counts {
        total: analysis.copies.len(),
        updated: count(|copy| copy.is_updated()),
        done: count(|copy| copy.is_done()),
        drifted: 0,
    };
    let leading = causes.iter().find(|cause| match phase {
        Phase::Paused => cause.code == "paused" || cause.severity == Severity::Blocking,
        Phase::Complete => cause.severity < Severity::Note,
        _ => true,
    });
    let next = match phase {
        Phase::Paused => Next::Person,
        _ if analysis.decision.calls_for_write() => {
            Next::Moves(analysis.decision.lowered().map(|row| row.name.clone()).collect())
        }
        _ => Next::Nothing,
    };
    let patience = analysis.stuck_at().filter(|_| phase != Phase::Complete);
    let timers = [patience, analysis.decision.findings.map(Findings::expiry)];
    Summary {
        rollout: analysis.rollout.clone(),
        phase,
        counts: Some(counts),
        reason: leading.map(|cause| cause.title.clone()).unwrap_or_default(),
        since: leading.and_then(|cause| cause.since),
        next,
        unobserved: unobserved(analysis),
        review_at: timers.into_iter().flatten().filter(|at| *at > analysis.moment.now).min(),
        causes,
    }
}

fn unobserved(analysis: &Analysis) -> Option<String> {
    let behind = analysis.names(|copy| copy.stage == Stage::Behind);
    if analysis.scheduler_is_behind() {
        Some(format!("the scheduler has not seen generation {} of the binding", analysis.binding.meta.generation))
    } else if analysis.binding.spec.resource.is_deployment()
        && *analysis.family.state.feed(Kind::Deployment) == SyncState::Loading
    {
        Some("the template's generation has not been read yet".to_owned())
    } else {
        let latest = analysis.latest.filter(|_| !behind.is_empty())?;
        Some(format!("generation {latest} of the template has not reached {}", text::some_of(behind, 3)))
    }
}

fn facts(analysis: &Analysis) -> Vec<String> {
    let oldest = analysis.copies.iter().filter_map(|copy| copy.generation).min();
    let generation = analysis.latest.map(|latest| match oldest {
        Some(oldest) if oldest < latest => format!("generation {oldest} → {latest}"),
        _ => format!("generation {latest}"),
    });
    let division = analysis
        .binding
        .division()
        .filter(|_| analysis.binding.spec.replicas > 0)
        .map(|division| division.words().to_owned());
    [Some(analysis.binding.spec.resource.kind.to_string()), generation, division].into_iter().flatten().collect()
}

pub fn figure(count: Option<i32>) -> String {
    count.map_or_else(|| "?".to_owned(), |count| count.to_string())
}

fn labelled(label: &str) -> Line {
    Line::faint(format!("{label:<11}"))
}

fn budget(analysis: &Analysis) -> Vec<Line> {
    let Analysis { binding, copies, .. } = analysis;
    let mut lines = Vec::new();
    let of_all = |count: usize| {
        let tone = if count == copies.len() && count > 0 { Tone::Good } else { Tone::Warning };
        Line::of(tone, format!("{count}/{}", copies.len()))
    };
    let scheduled = match analysis.refusal() {
        Some(refusal) => Line::of(Tone::Bad, format!("no, {}", refusal.reason)),
        None if analysis.scheduler_is_behind() => Line::of(Tone::Warning, "not yet"),
        None => Line::of(Tone::Good, "yes"),
    };
    let reported =
        |pick: fn(&ClusterReport) -> bool| copies.iter().filter(|copy| copy.report.is_some_and(pick)).count();
    lines.push(
        labelled("scheduled")
            .then(scheduled)
            .and(Tone::Faint, "   applied ")
            .then(of_all(reported(|report| report.applied)))
            .and(Tone::Faint, "   healthy ")
            .then(of_all(reported(|report| report.health == Health::Healthy))),
    );
    if binding.spec.replicas > 0 {
        lines.push(labelled("replicas").then(replicas(analysis)));
        lines.push(labelled("deschedule").then(descheduling(analysis)));
    }
    lines
}

fn replicas(analysis: &Analysis) -> Line {
    let Analysis { binding, decision, .. } = analysis;
    if binding.assigned() > binding.spec.replicas.into() || binding.division() == Some(Division::Duplicated) {
        return Line::plain(format!("{} wanted, {} over all clusters", binding.spec.replicas, binding.assigned()));
    }
    let shares = decision.rows.iter().map(|row| format!("{} {}", row.desired, row.name));
    let mut terms: Vec<_> =
        if decision.rows.len() > 4 { vec![format!("{} assigned", binding.assigned())] } else { shares.collect() };
    terms.extend((analysis.unassigned() > 0).then(|| format!("{} unassigned", analysis.unassigned())));
    Line::plain(format!("{} = {}", binding.spec.replicas, terms.join(" + ")))
}

/// The change that descheduling would make, or why there is none.
pub fn descheduling(analysis: &Analysis) -> Line {
    let decision = &analysis.decision;
    let changes: Vec<_> =
        decision.lowered().map(|row| format!("{} {} → {}", row.name, row.desired, row.new_desired)).collect();
    let unknown: Vec<_> = decision.rows.iter().filter(|row| row.unschedulable.is_none()).map(|row| &row.name).collect();
    if let Some(ineligible) = decision.ineligible {
        return Line::faint(format!("never: {}", ineligible.words()));
    }
    match decision.findings {
        _ if decision.rows.iter().all(|row| !row.undesired) => {
            Line::faint("no change: no share is short of ready replicas")
        }
        None => Line::of(Tone::Warning, format!("unknown: {}", why_unanswered(analysis))),
        Some(_) if changes.is_empty() && !unknown.is_empty() => {
            Line::of(Tone::Warning, format!("unknown: no estimator could tell for {}", text::some_of(unknown, 3)))
        }
        Some(findings) => {
            let asked = format!("   asked at {} UTC", findings.asked_at.format("%H:%M:%S"));
            let threshold = time::span(chrono::TimeDelta::try_seconds(findings.threshold_seconds).unwrap_or_default());
            match text::some_of(&changes, 3) {
                _ if changes.is_empty() && decision.rows.iter().all(|row| row.unschedulable == Some(0)) => {
                    Line::plain(format!("no change: no pod has been unschedulable for {threshold}"))
                }
                _ if changes.is_empty() => Line::plain("no change: the counts are ahead of the clusters' status"),
                changes if decision.suspended => Line::plain(format!("{changes}, but not while suspended")),
                changes => Line::of(Tone::Accent, changes),
            }
            .and(Tone::Faint, asked)
        }
    }
}

/// Why there is no answer to the binding's question.
fn why_unanswered(analysis: &Analysis) -> String {
    match analysis.family.state.feed(Kind::Estimate) {
        feed if feed.is_absent() => "no estimator is configured".to_owned(),
        SyncState::Unavailable(failure) => format!("the estimators cannot be asked: {failure}"),
        _ if analysis.family.findings().is_some() => "the last answer is out of date; asking again shortly".to_owned(),
        _ => "asking the estimators".to_owned(),
    }
}

const GROUPS: [&str; 5] = ["Healthy", "Applied, not healthy", "Not applied", "Held", "Leaving"];

fn group_of(copy: &ClusterCopy) -> &'static str {
    let [healthy, unhealthy, unapplied, held, _] = GROUPS;
    match copy {
        ClusterCopy { held: true, .. } => held,
        _ if copy.is_done() => healthy,
        _ if copy.is_updated() => unhealthy,
        _ => unapplied,
    }
}

fn groups(analysis: &Analysis) -> Vec<Group> {
    let [.., leaving] = GROUPS;
    let group = |title| {
        let copies = analysis.copies.iter().filter(|copy| group_of(copy) == title);
        let evictions = analysis.binding.spec.graceful_eviction_tasks.iter().filter(|eviction| {
            title == leaving && analysis.copies.iter().all(|copy| *copy.name != eviction.from_cluster)
        });
        let evicted = evictions.map(|eviction| Target {
            state: TargetState::Leaving,
            detail: format!("being evicted: {}", eviction.reason),
            since: eviction.creation_timestamp,
            ..blank(analysis, &eviction.from_cluster)
        });
        Group { title, targets: copies.map(|copy| target(analysis, copy)).chain(evicted).collect() }
    };
    GROUPS.map(group).into()
}

fn blank(analysis: &Analysis, name: &Name) -> Target {
    Target {
        name: name.clone(),
        object: (analysis.binding.kind(), analysis.binding.meta.key()),
        id: name.clone(),
        labels: analysis.family.cluster(name).map(|cluster| cluster.meta.labels.clone()).unwrap_or_default(),
        revision: Name::default(),
        updated: false,
        state: TargetState::Unknown,
        detail: String::new(),
        since: None,
        marks: Vec::new(),
    }
}

pub fn target_state(analysis: &Analysis, copy: &ClusterCopy) -> (TargetState, String) {
    let unschedulable = analysis.unschedulable(copy.name).is_some_and(|count| count > 0);
    let struggling = if unschedulable || analysis.is_overdue() { TargetState::Failed } else { TargetState::InFlight };
    let healthy = copy.report.is_some_and(|report| report.health == Health::Healthy);
    let (state, words) = match copy.stage {
        _ if copy.outage.is_some() => (TargetState::Unknown, "cluster not ready"),
        Stage::Unreported => (TargetState::Pending, "not applied yet"),
        Stage::ApplyFailed => (TargetState::Failed, "apply failed"),
        Stage::Behind if !copy.held => (struggling, "old template"),
        Stage::Behind if healthy => (TargetState::Ready, "old template"),
        Stage::Behind => (struggling, "old template, not healthy"),
        Stage::HealthUnknown => (TargetState::Unknown, "health unknown"),
        Stage::Unhealthy => (struggling, "not healthy"),
        Stage::Short => (struggling, "short of its share"),
        Stage::Applied => (TargetState::Ready, "applied; no health is reported"),
        Stage::Healthy => (TargetState::Ready, "healthy"),
    };
    (state, words.to_owned())
}

fn target(analysis: &Analysis, copy: &ClusterCopy) -> Target {
    let (state, mut detail) = target_state(analysis, copy);
    let row = analysis.decision.row(copy.name).filter(|_| analysis.binding.spec.replicas > 0);
    let mut marks = Vec::new();
    if let Some(row) = row {
        if row.undesired && row.desired > 0 && analysis.decision.ineligible.is_none() {
            detail = format!("{detail}, {} unschedulable", figure(row.unschedulable));
        }
        if row.released() > 0 && !analysis.decision.suspended {
            marks.push(Mark::Note(Tone::Accent, format!("deschedule to {}", row.new_desired)));
        }
    }
    if analysis.step_order.first() == Some(&copy.name) {
        marks.push(Mark::Next("next step".to_owned()));
    } else if analysis.paused.as_ref().is_ok_and(|paused: &PauseState| paused.found_held(copy.name)) {
        marks.push(Mark::Note(Tone::Faint, "held before the pause".to_owned()));
    }
    Target {
        revision: row.map(|row| format!("{}/{} ready", figure(row.ready), row.desired).into()).unwrap_or_default(),
        updated: copy.is_updated(),
        state,
        detail,
        since: copy
            .outage
            .map_or(analysis.changed.filter(|_| state != TargetState::Ready), |outage| outage.last_transition_time),
        marks,
        ..blank(analysis, copy.name)
    }
}
