//! Why a binding is not complete, and what to do about it.

mod blame;
pub mod claims;
mod clusters;
mod dependencies;
mod members;
mod overrides;
mod parts;
pub mod pause;
mod placement;
mod workload;

use std::collections::BTreeMap;

use parts::{about_template, check_running, show_policy, slow, slow_since};

use super::analysis::{Analysis, non_empty};
use crate::{
    api::{
        Kind, Name, command,
        karmada::TEMPLATE_KINDS,
        lease, next_step, secrets,
        text::{self, one_or_count},
    },
    rollout::{
        Cause, Code, Severity,
        refusal::{self, Refusal},
        review,
        wording::look,
    },
    state::{SyncState, Table},
    systems::karmada::decide::copies::{ClusterCopy, Stage},
};

/// Most important first.
pub fn all(analysis: &Analysis) -> Vec<Cause> {
    let rules = [
        deleting,
        outages,
        placement::last_copy,
        scheduling,
        claims::no_policy,
        apply_failures,
        members::missing,
        dependencies::failed,
        unschedulable,
        members::diagnosed,
        workload::unfinished,
        blame::all,
        undelivered,
        members::held_by_spec,
        members::unchecked,
        members::drift,
        clusters::all,
        claims::ignored,
        placement::evictions,
        placement::pending_policy,
        overrides::unused,
        pause::pause,
        pause::leaks,
        workload::unknown_versions,
        placement::cordons,
        estimators,
        unread,
        members::unread,
    ];
    let mut causes: Vec<_> = rules.into_iter().flat_map(|rule| rule(analysis)).collect();
    causes.sort_by_key(|cause| cause.severity);
    causes
}

fn deleting(analysis: &Analysis) -> Vec<Cause> {
    let meta = &analysis.binding.meta;
    let next =
        next_step!["it goes once its Works are gone; if it stays, ", check_running("karmada-controller-manager")];
    let cause = |at| slow(analysis, Code::Deleting, "being deleted".to_owned(), next).since(Some(at));
    meta.deletion_timestamp.map(cause).into_iter().collect()
}

fn outages(analysis: &Analysis) -> Vec<Cause> {
    let down = analysis.copies.iter().filter_map(|copy| Some((copy, copy.outage?)));
    down.map(|(copy, outage)| {
        let severity = if copy.is_done() { Severity::Warning } else { Severity::Blocking };
        let next = next_step![
            "its status here is only the last that it sent; see ",
            command!("kubectl describe clusters.cluster.karmada.io {}", copy.name)
        ];
        Cause::new(Code::ClusterNotReady, severity, format!("cluster {} is not ready", copy.name), next)
            .saying(outage.explanation())
            .on(vec![copy.name.clone()])
            .since(outage.last_transition_time)
    })
    .collect()
}

fn scheduling(analysis: &Analysis) -> Vec<Cause> {
    if let Some(refusal) = analysis.refusal() {
        let (title, advice) = match refusal.reason.as_str() {
            "NoClusterFit" => (
                "no cluster fits the placement",
                "compare its affinity and tolerations with the clusters' labels and taints",
            ),
            "Unschedulable" => (
                "the clusters have no room for all replicas",
                "add capacity, lower the replicas or widen the placement",
            ),
            "QuotaExceeded" => ("it exceeds a FederatedResourceQuota", "raise the quota or lower the replicas"),
            _ => ("the scheduler failed", "read karmada-scheduler's log, and check the placement"),
        };
        let cause = Cause::new(
            Code::NotScheduled,
            Severity::Blocking,
            title,
            next_step![format!("{advice}: "), show_policy(analysis)],
        );
        return vec![cause.saying(refusal.explanation()).since(refusal.last_transition_time)];
    }
    let (code, title) = match analysis.unassigned() {
        _ if analysis.binding.spec.suspension.scheduling => return Vec::new(),
        // This code is merged across the fleet, so that a backlog shows as one cause.
        _ if analysis.scheduler_is_behind() && analysis.is_overdue(analysis.changed) => {
            (Code::ControllerIdle, "karmada-scheduler has not seen the latest change".to_owned())
        }
        _ if analysis.scheduler_is_behind() => (Code::SchedulerBehind, "waiting for karmada-scheduler".to_owned()),
        0 => return Vec::new(),
        count => (
            Code::ReplicasUnassigned,
            format!("{count} of {} replicas have no cluster", analysis.binding.spec.replicas),
        ),
    };
    vec![slow(analysis, code, title, check_running("karmada-scheduler"))]
}

fn apply_failures(analysis: &Analysis) -> Vec<Cause> {
    let template = &analysis.binding.spec.resource;
    let mut by_message: BTreeMap<String, Vec<Name>> = BTreeMap::new();
    for copy in analysis.copies.iter().filter(|copy| copy.stage == Stage::ApplyFailed) {
        let message = copy.report.map(|report| secrets::shown_message(&template.kind, &report.applied_message));
        by_message.entry(message.unwrap_or_default()).or_default().push(copy.name.clone());
    }
    let since = analysis.binding.status.conditions.get("FullyApplied").and_then(|applied| applied.last_transition_time);
    let cause = |(message, clusters): (String, Vec<Name>)| {
        let what = format!("{} {}", template.kind, template.name);
        let place = one_or_count(&clusters, "cluster");
        // Karmada propagates a namespace by itself, and a Work often gets there first.
        if let Some((code, words)) = namespace_trouble(&message) {
            let title = format!("{what} {words} on {place}");
            let next =
                "Karmada retries by itself; if it lasts, see whether the namespace is labelled to skip propagation";
            return about_template(analysis, slow(analysis, code, title, next).saying(message).on(clusters));
        }
        let (code, title, next) = if message.contains("already exist") {
            let next = next_step![
                "delete it there, or take it over with `conflictResolution: Overwrite` in ",
                show_policy(analysis)
            ];
            (Code::AlreadyExists, format!("{what} already exists on {place}, unmanaged"), next)
        } else {
            let Refusal { code, gist, next } = refusal::explain(&message, &template.identity(), &clusters[0]);
            (code, format!("{what} cannot be applied on {place}: {gist}"), next)
        };
        about_template(
            analysis,
            Cause::new(code, Severity::Blocking, title, next).saying(message).on(clusters).since(since),
        )
    };
    by_message.into_iter().map(cause).collect()
}

fn namespace_trouble(message: &str) -> Option<(Code, &'static str)> {
    if message.contains("being terminated") {
        Some((Code::NamespaceTerminating, "is in a terminating namespace"))
    } else {
        (message.contains("namespaces \"") && message.contains("not found"))
            .then_some((Code::NamespaceMissing, "has no namespace"))
    }
}

fn unschedulable(analysis: &Analysis) -> Vec<Cause> {
    let decision = &analysis.decision;
    let rows: Vec<_> = decision.rows.iter().filter(|row| row.unschedulable.is_some_and(|count| count > 0)).collect();
    let Some(clusters) = non_empty(rows.iter().map(|row| row.name.clone()).collect()) else { return Vec::new() };
    let pods = rows.iter().filter_map(|row| usize::try_from(row.unschedulable?).ok()).sum();
    let title = format!("{} cannot be scheduled on {}", text::count(pods, "pod"), one_or_count(&clusters, "cluster"));
    let next = if decision.suspended {
        next_step![
            "add capacity there, or ",
            command!("rollscope resume {}", analysis.advised),
            ": a suspended binding is not descheduled"
        ]
    } else if decision.calls_for_write() {
        next_step![
            "add capacity there, or run a descheduler: Karmada's add-on, or ",
            command!("rollscope control --reconcile descheduler")
        ]
        .to_owned()
    } else {
        "wait for the cluster to catch up with its share".into()
    };
    let figures = rows.iter().map(|row| {
        let [ready, count] = [row.ready, row.unschedulable].map(look::figure);
        format!("{}: {} desired, {ready} ready, {count} unschedulable", row.name, row.desired)
    });
    let cause = Cause::new(Code::PodsUnschedulable, Severity::Note, title, next);
    let cause = slow_since(analysis, analysis.waiting_since(), cause)
        .saying(figures.collect::<Vec<_>>().join("; "))
        .on(clusters);
    vec![about_template(analysis, Cause { severity: cause.severity.min(Severity::Warning), ..cause })]
}

fn awaits_work(copy: &ClusterCopy) -> bool {
    matches!(copy.stage, Stage::Unreported | Stage::Behind) && !copy.held && copy.outage.is_none()
}

/// Whether Karmada has tried to write the latest Work for this cluster, and failed.
pub fn is_work_refused(analysis: &Analysis, copy: &ClusterCopy) -> bool {
    awaits_work(copy) && analysis.is_late() && overrides::refusal(analysis, std::slice::from_ref(copy.name)).is_some()
}

fn undelivered(analysis: &Analysis) -> Vec<Cause> {
    let waiting = analysis.names(awaits_work);
    let cause = |clusters: Vec<Name>| {
        if let Some(refusal) = overrides::refusal(analysis, &clusters) {
            return refusal;
        }
        let title = format!("the latest template is not applied yet on {}", one_or_count(&clusters, "cluster"));
        let next = if review::is_controller_running(analysis.moment, &[lease::key(lease::KARMADA_CONTROLLER_MANAGER)]) {
            next_step![
                "karmada-controller-manager is running, so read its log, or for a cluster in Pull mode that of its karmada-agent, and ",
                crate::rollout::kubectl_events(analysis.binding.kind(), &analysis.rollout.key)
            ]
        } else {
            next_step![
                check_running("karmada-controller-manager"),
                "; a cluster in Pull mode also needs its karmada-agent"
            ]
        };
        slow(analysis, Code::NotApplied, title, next).on(clusters)
    };
    non_empty(waiting).filter(|_| !claims::is_orphan(analysis)).map(cause).into_iter().collect()
}

fn estimators(analysis: &Analysis) -> Vec<Cause> {
    let decision = &analysis.decision;
    let unknown = decision
        .rows
        .iter()
        .filter(|row| row.unschedulable.is_none() && row.desired > 0 && decision.ineligible.is_none());
    let Some(findings) = decision.findings else {
        let next = "give --discover-estimators, --estimator CLUSTER=HOST:PORT or --estimator-kubeconfig CLUSTER=FILE";
        let cause = Cause::new(
            Code::NoEstimator,
            Severity::Note,
            "no estimator is configured, so unschedulable pods are unknown",
            next,
        );
        let clusters = non_empty(unknown.map(|row| row.name.clone()).collect());
        let absent = analysis.family.state.feed(Kind::Estimate).is_absent();
        return clusters.filter(|_| absent).map(|clusters| cause.on(clusters)).into_iter().collect();
    };
    let cause = |name: &Name| {
        let errors: Vec<_> = findings.errors(name).map(|(estimator, error)| format!("{estimator}: {error}")).collect();
        let next =
            format!("check the address, TLS files or kubeconfig given for {name}; it is not descheduled meanwhile");
        Cause::new(Code::EstimatorFailed, Severity::Note, format!("no estimator could tell for {name}"), next)
            .saying(errors.join("; "))
            .on(vec![name.clone()])
    };
    unknown.map(|row| cause(&row.name)).collect()
}

/// Without the template, an edit that Karmada has yet to notice cannot be seen.
fn unread(analysis: &Analysis) -> Vec<Cause> {
    let state = analysis.moment.state;
    let query = analysis.family.template_query();
    let table = state.evidence.get(&query).or(TEMPLATE_KINDS.contains(&query.kind).then(|| state.table(query.kind)));
    let template = (analysis.binding.spec.resource.to_string(), table);
    let works = ("its Works".to_owned(), Some(state.table(Kind::KarmadaWork)));
    let cause = |(what, table): (String, Option<&Table>)| match &table?.feed {
        SyncState::Unavailable(failure) => Some(Cause::not_checked(&what, failure.to_string())),
        _ => None,
    };
    let is_green = analysis.copies.iter().all(ClusterCopy::is_settled);
    [template, works].into_iter().filter(|_| is_green).filter_map(cause).collect()
}
