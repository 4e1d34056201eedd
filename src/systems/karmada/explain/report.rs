//! A binding's row in the overview, and its own screen.

use super::{analysis::Analysis, causes, shares, shipment};
use crate::{
    api::{Name, karmada::*, text},
    page::Tone,
    rollout::{budget::BudgetFigures, wording::look::figure, *},
    state::SyncState,
    systems::karmada::{
        act::suspension::PauseState,
        decide::{
            copies::{ClusterCopy, Stage},
            delivery::Delivery,
        },
    },
};

pub fn report(analysis: &Analysis) -> Report {
    Report {
        summary: summary(analysis),
        stages: Vec::new(),
        release: Some(shipment::of(analysis)),
        facts: facts(analysis),
        budget: BudgetFigures::Replicas(shares::of(analysis)),
        groups: groups(analysis),
    }
}

fn phase(analysis: &Analysis, causes: &[Cause]) -> Phase {
    let Analysis { binding, copies, .. } = analysis;
    let awaits_policy = analysis.policy_is_pending() && analysis.family.policy.is_some_and(|policy| !policy.is_lazy());
    let settled =
        analysis.refusal().is_none() && !analysis.scheduler_is_behind() && analysis.unassigned() == 0 && !awaits_policy;
    let leaving = binding.meta.is_deleting() || !binding.spec.graceful_eviction_tasks.is_empty();
    if analysis.is_paused() {
        Phase::Paused
    } else if settled && !leaving && copies.iter().all(ClusterCopy::is_done) {
        Phase::Complete
    } else if analysis.decision.calls_for_write() && !analysis.is_overdue(analysis.waiting_since()) {
        Phase::Progressing
    } else if causes.iter().any(|cause| cause.severity == Severity::Blocking) {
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
        drifted: None,
    };
    let leading = causes.iter().find(|cause| match phase {
        Phase::Paused => cause.code == Code::Paused,
        Phase::Complete => cause.severity < Severity::Note,
        _ => true,
    });
    let next = match phase {
        Phase::Paused if analysis.binding.spec.suspension.scheduling => Next::Person(Awaited::Edit),
        Phase::Paused => Next::Person(Awaited::in_pause(counts)),
        _ if analysis.decision.calls_for_write() => {
            Next::Moves(analysis.decision.lowered().map(|row| row.name.clone()).collect())
        }
        _ => Next::Nothing,
    };
    let patience = analysis.stuck_at(analysis.changed).filter(|_| phase != Phase::Complete);
    let each = analysis.copies.iter().filter(|copy| !copy.is_done()).flat_map(|copy| {
        let trusted = if let Delivery::Unconfirmed(at) = copy.delivery { Some(at) } else { None };
        [trusted, analysis.stuck_at(analysis.moved(copy))]
    });
    let timers = each.chain([patience, analysis.late_at(), analysis.decision.findings.map(Findings::expiry)]);
    Summary {
        rollout: analysis.rollout.clone(),
        phase,
        counts: Some(counts),
        reason: leading.map(|cause| cause.title.clone()).unwrap_or_default(),
        since: leading.and_then(|cause| cause.since),
        next,
        unobserved: unobserved(analysis),
        pauses: Vec::new(),
        promotion: None,
        review_at: timers.flatten().filter(|at| *at > analysis.moment.now).min(),
        causes,
    }
}

fn unobserved(analysis: &Analysis) -> Option<String> {
    let behind = analysis.names(|copy| copy.stage == Stage::Behind);
    let state = analysis.family.state;
    let is_loading = |kind| *state.feed(kind) == SyncState::Loading;
    let template = analysis.family.template_query().kind;
    if analysis.scheduler_is_behind() {
        Some(format!("the scheduler has not seen generation {} of the binding", analysis.binding.meta.generation))
    } else if TEMPLATE_KINDS.contains(&template) && is_loading(template) {
        Some("the template's generation has not been read yet".to_owned())
    } else if behind.is_empty() {
        None
    } else {
        let is_older =
            |latest: &i64| analysis.copies.iter().any(|copy| copy.generation.is_some_and(|own| own < *latest));
        let latest = analysis.latest.generation.filter(is_older);
        let what = latest.map_or("the latest edit".to_owned(), |latest| format!("generation {latest} of the template"));
        Some(format!("{what} has not reached {}", text::some_of(behind, 3)))
    }
}

fn facts(analysis: &Analysis) -> Vec<String> {
    let division = analysis
        .binding
        .division()
        .filter(|_| analysis.binding.spec.replicas > 0)
        .map(|division| division.words().to_owned());
    [Some(analysis.binding.spec.resource.kind.to_string()), division].into_iter().flatten().collect()
}

pub const GROUPS: [&str; 5] = ["Healthy", "Applied, not healthy", "Not applied", "Held", "Leaving"];

fn group_of(copy: &ClusterCopy) -> &'static str {
    let [healthy, unhealthy, unapplied, held, _] = GROUPS;
    match copy {
        ClusterCopy { held: true, .. } => held,
        _ if copy.is_done() => healthy,
        _ if copy.is_updated() || copy.stage == Stage::HealthUnknown => unhealthy,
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
    let labels = analysis.family.cluster(name).map(|cluster| cluster.meta.labels.clone()).unwrap_or_default();
    Target { labels, ..Target::unknown(name, (analysis.binding.kind(), analysis.binding.meta.key())) }
}

fn target_state(analysis: &Analysis, copy: &ClusterCopy) -> (TargetState, String) {
    let unschedulable = analysis.unschedulable(copy.name).is_some_and(|count| count > 0);
    let struggling =
        if unschedulable || analysis.has_stalled(copy) { TargetState::Failed } else { TargetState::InFlight };
    let healthy = copy.report.is_some_and(|report| report.health == Health::Healthy) && copy.left().is_none();
    let (state, words) = match copy.stage {
        _ if copy.outage.is_some() => (TargetState::Unknown, "cluster not ready"),
        Stage::Unreported => (TargetState::Pending, "not applied yet"),
        Stage::ApplyFailed => (TargetState::Failed, "apply failed"),
        Stage::Behind if !copy.held => (struggling, "old template"),
        Stage::Behind if healthy => (TargetState::Ready, "old template"),
        Stage::Behind => (struggling, "old template, not healthy"),
        Stage::HealthUnknown => (TargetState::Unknown, "health unknown"),
        Stage::VersionUnknown => (TargetState::Unknown, "held, version unknown"),
        Stage::Unconfirmed => (TargetState::InFlight, "being applied"),
        Stage::Failed => (TargetState::Failed, "failed"),
        Stage::Unhealthy => (struggling, copy.left().unwrap_or("not healthy")),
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
        revision: copy.generation.map(|generation| generation.to_string().into()).unwrap_or_default(),
        counted: row.map_or(Counted::NotAtAll, |row| Counted::Replicas { ready: row.ready, desired: row.desired }),
        place: analysis.step_order.iter().position(|name| *name == copy.name).map(|at| at + 1),
        stuck_at: analysis.stuck_at(analysis.moved(copy)).filter(|_| state == TargetState::InFlight),
        updated: copy.is_updated(),
        state,
        detail,
        since: copy
            .outage
            .map_or(analysis.moved(copy).filter(|_| state != TargetState::Ready), |outage| outage.last_transition_time),
        marks,
        ..blank(analysis, copy.name)
    }
}
