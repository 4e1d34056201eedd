//! A binding's row in the overview, and its own screen.

use std::collections::BTreeSet;

use super::{analysis::Analysis, causes, shares, shipment};
use crate::{
    api::{Name, Time, health::Standing, karmada::*, text},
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
        visits: analysis.copies.iter().filter_map(|copy| copy.visit(&analysis.family)).collect(),
    }
}

fn phase(analysis: &Analysis, causes: &[Cause]) -> Phase {
    let Analysis { binding, copies, .. } = analysis;
    let awaits_policy = analysis.policy_is_pending() && analysis.family.policy.is_some_and(|policy| !policy.is_lazy());
    let settled =
        analysis.refusal().is_none() && !analysis.scheduler_is_behind() && analysis.unassigned() == 0 && !awaits_policy;
    let leaving = binding.meta.is_deleting() || !binding.spec.graceful_eviction_tasks.is_empty();
    let has = |code| causes.iter().any(|cause| cause.code == code);
    let lacks_effect =
        [Code::NoClusters, Code::NoSuchCluster, Code::ClusterLeftOut, Code::DependencyFailed].into_iter().any(has);
    let is_over = settled && !leaving && !lacks_effect;
    let is_blocked = causes.iter().any(|cause| cause.severity == Severity::Blocking);
    if analysis.is_paused() {
        Phase::Paused
    } else if has(Code::NoPolicy) && !is_blocked {
        Phase::Waiting
    } else if is_over && copies.iter().all(ClusterCopy::is_done) {
        Phase::Complete
    } else if is_over && copies.iter().all(ClusterCopy::is_settled) {
        Phase::Unknown
    } else if is_over && !is_blocked && copies.iter().all(|copy| copy.is_settled() || copy.stage == Stage::HeldBySpec) {
        Phase::Paused
    } else if analysis.decision.calls_for_write() && !analysis.is_overdue(analysis.waiting_since()) {
        Phase::Progressing
    } else if is_blocked {
        Phase::Stuck
    } else {
        Phase::Progressing
    }
}

/// How many clusters have drifted. `None` if none has and some have not been compared.
pub fn drifted(copies: &[&ClusterCopy]) -> Option<usize> {
    let has_drifted = |copy: &&&ClusterCopy| copy.stage == Stage::Missing || !copy.edits().is_empty();
    let drifted: BTreeSet<_> = copies.iter().filter(has_drifted).map(|copy| copy.name).collect();
    let is_compared = !copies.is_empty() && copies.iter().all(|copy| copy.held && copy.from_member.live().is_some());
    (is_compared || !drifted.is_empty()).then_some(drifted.len())
}

/// The reason and its age.
pub fn lead(phase: Phase, counts: Counts, causes: &[Cause]) -> (String, Option<Time>) {
    if phase == Phase::Unknown && counts.unchecked > 0 && counts.done + counts.unchecked == counts.total {
        return (member_causes::all_applied(counts, causes), None);
    }
    let with_code = |code| causes.iter().find(|cause| cause.code == code);
    // What only stands beside the rollout does not say what it is doing.
    let is_aside = |cause: &&Cause| {
        matches!(cause.code, Code::HealthUnknown | Code::PolicyIgnored | Code::NotMovedBack)
            && cause.severity == Severity::Warning
    };
    let leading = match phase {
        Phase::Paused => with_code(Code::Paused).or(with_code(Code::WorkloadPaused)),
        Phase::Complete => causes.iter().find(|cause| cause.severity < Severity::Note),
        _ => causes.iter().find(|cause| !is_aside(cause)).or(causes.first()),
    };
    leading.map(|cause| (cause.title.clone(), cause.since)).unwrap_or_default()
}

fn summary(analysis: &Analysis) -> Summary {
    let causes = causes::all(analysis);
    let phase = phase(analysis, &causes);
    let count = |pick: fn(&ClusterCopy) -> bool| analysis.copies.iter().filter(|copy| pick(copy)).count();
    let counts = Counts {
        total: analysis.copies.len(),
        updated: count(|copy| copy.is_updated()),
        done: count(|copy| copy.is_done()),
        unchecked: count(|copy| copy.stage == Stage::Unchecked),
        drifted: drifted(&analysis.copies.iter().collect::<Vec<_>>()),
    };
    let (reason, since) = lead(phase, counts, &causes);
    let next = match phase {
        Phase::Waiting => Next::Person(Awaited::Edit),
        Phase::Paused if analysis.binding.spec.suspension.scheduling || !analysis.is_paused() => {
            Next::Person(Awaited::Edit)
        }
        Phase::Paused => Next::Person(Awaited::in_pause(counts)),
        _ if analysis.decision.calls_for_write() => {
            Next::Moves(analysis.decision.lowered().map(|row| row.name.clone()).collect())
        }
        _ => Next::Nothing,
    };
    let patience = if phase != Phase::Complete { analysis.stuck_at(analysis.changed) } else { None };
    let each = analysis.copies.iter().filter(|copy| !copy.is_done()).flat_map(|copy| {
        let trusted = if let Delivery::Unconfirmed(at) = copy.delivery { Some(at) } else { None };
        let error_from = copy.diagnosis.as_ref().and_then(|diagnosis| diagnosis.error_from);
        let first_status = member_causes::first_status_due(copy.sent(&analysis.family));
        [trusted, analysis.stuck_at(analysis.moved(copy)), error_from, first_status]
    });
    let timers = each.chain([patience, analysis.late_at(), analysis.decision.findings.map(Findings::expiry)]);
    Summary {
        rollout: analysis.rollout.clone(),
        phase,
        counts: Some(counts),
        reason,
        since,
        next,
        unobserved: unobserved(analysis),
        pauses: Vec::new(),
        promotion: None,
        is_promoting: false,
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
    let diagnosed = copy.deep_diagnosis().map(|diagnosis| diagnosis.words());
    let (state, words) = match copy.stage {
        _ if copy.outage.is_some() => (TargetState::Unknown, "cluster not ready"),
        _ if causes::is_work_refused(analysis, copy) => (TargetState::Failed, "no Work is written"),
        Stage::Unreported => (TargetState::Pending, "not applied yet"),
        Stage::ApplyFailed => (TargetState::Failed, "apply failed"),
        Stage::Behind if !copy.held => (struggling, "old template"),
        Stage::Behind if healthy => (TargetState::Ready, "old template"),
        Stage::Behind => (struggling, "old template, not healthy"),
        Stage::HealthUnknown => (TargetState::Unknown, "health unknown"),
        Stage::VersionUnknown => (TargetState::Unknown, "held, version unknown"),
        Stage::Unconfirmed => (TargetState::InFlight, "being applied"),
        Stage::Missing => (TargetState::Failed, "deleted on the member"),
        Stage::Failed => (TargetState::Failed, diagnosed.as_deref().unwrap_or("failed")),
        Stage::Unhealthy => (struggling, diagnosed.as_deref().or(copy.left()).unwrap_or("not healthy")),
        Stage::HeldBySpec => match &copy.standing {
            Some(Standing::Held(words)) => (TargetState::Pending, words.trim_start_matches("is ")),
            _ => (TargetState::Pending, "held"),
        },
        Stage::BeingChecked => (TargetState::InFlight, "being checked"),
        Stage::Unchecked => (TargetState::Unknown, "not checked"),
        Stage::Short => (struggling, "short of its share"),
        Stage::Applied => (TargetState::Ready, "applied; no health is reported"),
        Stage::Healthy => (TargetState::Ready, "healthy"),
    };
    (state, words.to_owned())
}

fn milestones(copy: &ClusterCopy, state: TargetState) -> [crate::rollout::Outcome; 3] {
    use Outcome::*;
    match copy.stage {
        _ if copy.work.is_none() && copy.report.is_none() => [NotReached; 3],
        Stage::Unreported => [Passed, NotReached, NotReached],
        Stage::ApplyFailed | Stage::Missing => [Passed, Failed, NotReached],
        Stage::Behind | Stage::Unconfirmed if !copy.held => [Passed, state.outcome(), NotReached],
        _ => [Passed, Passed, state.outcome()],
    }
}

fn earlier_images(copy: &ClusterCopy) -> Vec<Name> {
    match copy.from_member.live() {
        Some(live) if copy.is_updated() => live.pods.iter().flat_map(|pods| &pods.old_images).cloned().collect(),
        Some(live) if copy.held => live.images.clone(),
        _ => Vec::new(),
    }
}

fn target(analysis: &Analysis, copy: &ClusterCopy) -> Target {
    let (state, mut detail) = target_state(analysis, copy);
    let row = if analysis.binding.spec.replicas > 0 { analysis.decision.row(copy.name) } else { None };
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
    let paths = text::some_of(copy.edits().iter().map(|edit| &edit.path), 1);
    marks.extend((!paths.is_empty()).then(|| Mark::Drift(format!("drift in {paths}; the update will overwrite it"))));
    let image = copy.edits().iter().find(|edit| edit.path.ends_with("/image") && !edit.member.is_empty());
    Target {
        earlier_images: earlier_images(copy),
        milestones: milestones(copy, state),
        hand_set_image: image.map(|edit| edit.member.as_str().into()),
        caveat: match copy.stage {
            _ if copy.outage.is_some() => None,
            Stage::Unchecked => Some(Caveat::Unchecked),
            Stage::BeingChecked => Some(Caveat::BeingChecked),
            Stage::HeldBySpec => Some(Caveat::HeldBySpec),
            _ => None,
        },
        revision: copy.generation.map(|generation| generation.to_string().into()).unwrap_or_default(),
        counted: row.map_or(Counted::NotAtAll, |row| Counted::Replicas { ready: row.ready, desired: row.desired }),
        place: analysis.step_order.iter().position(|name| *name == copy.name).map(|at| at + 1),
        stuck_at: if state == TargetState::InFlight { analysis.stuck_at(analysis.moved(copy)) } else { None },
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
