//! Everything worth knowing about why a placement is as it is.

mod blame;
pub mod evictions;
mod members;
pub mod overrides;
mod pause;
pub mod removal;
mod scheduling;
pub mod selectors;
mod suspicion;
mod trust;

use std::collections::BTreeMap;

use super::{
    analysis::Analysis,
    faults::{self, FaultKind},
    health::Health,
    staged,
};
use crate::{
    api::{
        Command, IntOrPercent, Name, Record, RolloutRef, Time, command, kubefleet::*, lease, next_step, secrets, text,
    },
    rollout::{
        Cause, Code,
        Severity::{self, *},
        TargetState, member_causes, review,
    },
    systems::kubefleet::decide::rolling_update::{Category, Gate, Role},
};

pub fn of(analysis: &Analysis) -> Vec<Cause> {
    let mut causes = Vec::new();
    causes.extend(gate(analysis));
    causes.extend(staged::causes(analysis));
    causes.extend(silent_clusters(analysis));
    let heard =
        analysis.slots().filter(|(_, health)| !health.is_silent()).map(|(slot, health)| (slot.cluster(), health));
    causes.extend(failures(heard, &analysis.rollout, analysis.decision.needs_roll()));
    causes.extend(removal::held(analysis));
    causes.extend(scheduling::of(analysis));
    causes.extend(budget(analysis));
    causes.extend(pause::of(analysis));
    causes.extend(blame::of(analysis));
    causes.extend(selectors::unmatched(analysis));
    causes.extend(evictions::refused(analysis));
    causes.extend(findings(analysis));
    causes.extend(overrides::unused(analysis));
    causes.extend(members::of(analysis));
    causes.extend(trust::of(analysis));
    causes.extend(scheduling::cordons(analysis));
    causes
}

pub fn controller_idle(analysis: &Analysis, what: &str, since: Option<Time>) -> Cause {
    let (next, message) = if review::is_controller_running(analysis.moment, &[lease::key(lease::HUB_AGENT)]) {
        (
            next_step!["read the hub agent's log, in its pod among ", command!("kubectl -n fleet-system get pods")],
            "The hub agent renews its Lease, so it is running. After a restart it can lag for many minutes, and after a budget change it can idle for up to 1000s.",
        )
    } else {
        (
            next_step![
                "check that the hub agent is running and leading: ",
                command!("kubectl -n fleet-system get pods,lease")
            ],
            "After a restart the hub agent can lag for many minutes, and after a budget change it can idle for up to 1000s.",
        )
    };
    Cause::new(Code::ControllerIdle, Blocking, format!("no controller has acted to {what}"), next)
        .saying(message)
        .since(since)
}

fn gate(analysis: &Analysis) -> Option<Cause> {
    let gate = analysis.decision.gate.as_ref()?;
    let (code, cluster, next) = match gate {
        Gate::Cleanup { cluster, conflict: true } => (
            Code::DuplicateBindings,
            cluster,
            next_step!["delete the surplus one; ", command!("rollscope plan {}", analysis.rollout), " shows both"],
        ),
        Gate::Overrides { cluster: Some(cluster) } => (
            Code::MemberMissing,
            cluster,
            "join that cluster again, or wait for the scheduler to drop its binding".into(),
        ),
        _ => return None,
    };
    Some(Cause::new(code, Blocking, gate.explain(), next).on(vec![cluster.clone()]))
}

/// Silence blocks when the rollout is waiting for that cluster's report.
fn silent_clusters(analysis: &Analysis) -> Vec<Cause> {
    let mut groups = BTreeMap::<(Severity, bool), (Vec<Name>, Option<Time>)>::new();
    for (slot, health) in analysis
        .slots()
        .filter(|(_, health)| health.is_silent() && !health.member.as_ref().is_some_and(Record::is_unreadable))
    {
        let awaited = slot.role == Role::Leaving || (slot.role == Role::UpToDate && !slot.is_in(Category::Ready));
        let (clusters, since) =
            groups.entry((if awaited { Blocking } else { Warning }, slot.role == Role::Leaving)).or_default();
        clusters.push(slot.cluster().clone());
        if let Some(Heartbeat::Stale(at)) = health.heartbeat {
            *since = Some(at).max(*since);
        }
    }
    groups.into_iter().map(|((severity, is_unwanted), (clusters, since))| {
        let place = text::one_or_count(&clusters, "cluster");
        let title = if is_unwanted {
            format!("it is no longer wanted on {place}, and cannot be removed while there is no heartbeat from there")
        } else {
            format!("no heartbeat from {place}")
        };
        Cause::new(Code::ClusterSilent, severity, title, next_step![format!("check the member agent on {}: ", text::some_of(&clusters, 3)), Command::on_member(clusters.first().map_or("", |first| first)).and(command!("-n fleet-system get pods"))])
            .saying("Nothing on the hub flips when an agent dies: the status there is the last known, and the rollout goes on trusting it.").on(clusters).since(since)
    }).collect()
}

/// `needs_roll` says that an update is waiting, which a drift would block.
pub fn failures<'a>(
    clusters: impl Iterator<Item = (&'a Name, &'a Health)>,
    rollout: &RolloutRef,
    needs_roll: bool,
) -> Vec<Cause> {
    let mut groups = BTreeMap::<_, (&faults::Fault, Vec<Name>, Option<Time>)>::new();
    let mut unreported = Vec::new();
    for (cluster, health) in clusters {
        if health.overdue && health.faults.is_empty() {
            unreported.push((cluster.clone(), health.since));
        }
        for fault in &health.faults {
            let severity = match fault.kind {
                FaultKind::DriftBlocks if !needs_roll => Warning,
                // One manifest's error does not make a failure of another that is only starting.
                _ if health.has_diagnosed_error() && !fault.is_error() && !health.overdue => Note,
                _ if health.state == TargetState::Failed => Blocking,
                _ => Note,
            };
            let (_, clusters, since) = groups
                .entry((severity, fault.kind, fault.diagnosis.as_ref().map(|one| one.subject), &fault.manifest))
                .or_insert((fault, Vec::new(), health.since));
            clusters.push(cluster.clone());
            *since = health.since.min(*since);
        }
    }
    let mut causes: Vec<_> = groups
        .into_iter()
        .map(|((severity, ..), (fault, clusters, since))| fault.cause(severity, rollout, clusters).since(since))
        .collect();
    if let Some(since) = unreported.iter().map(|(_, since)| *since).min() {
        let clusters: Vec<_> = unreported.into_iter().map(|(cluster, _)| cluster).collect();
        let next = next_step![
            "see whether the Work exists and has a status: ",
            command!("rollscope {}", rollout),
            format!(", then Enter on {}", clusters[0])
        ];
        causes.push(
            Cause::new(
                Code::NoStatus,
                Blocking,
                format!("no result has come back from {}", text::one_or_count(&clusters, "cluster")),
                next,
            )
            .on(clusters)
            .since(since),
        );
    }
    causes
}

fn budget(analysis: &Analysis) -> Option<Cause> {
    let decision = &analysis.decision;
    let held: Vec<_> = decision
        .slots
        .iter()
        .filter(|slot| matches!(slot.role, Role::Bind | Role::Update | Role::Remove))
        .map(|slot| slot.cluster().clone())
        .collect();
    if held.is_empty() || decision.gate.is_some() || !decision.picked.is_empty() {
        return None;
    }
    let is_all_ready = decision.count(Category::Ready) as i64 >= decision.target;
    if decision.max_unavailable == 0 && is_all_ready && decision.count(Category::UpdateCandidates) > 0 {
        let written = analysis.family.placement.rolling_update().and_then(|given| given.max_unavailable);
        let message = match written {
            Some(quoted @ IntOrPercent::Quoted(_)) => format!("KubeFleet reads the quoted number {quoted} as 0."),
            _ => "An update takes a cluster out of service for a while. maxSurge only adds clusters.".to_owned(),
        };
        let title = "maxUnavailable is 0, so this budget can never update a cluster in place";
        let next = "set spec.strategy.rollingUpdate.maxUnavailable to at least 1";
        return Some(Cause::new(Code::BudgetZero, Blocking, title, next).saying(message).on(held));
    }
    let sum = format!(
        "{} of {} are ready, and {} must stay ready ({})",
        decision.count(Category::Ready),
        decision.target,
        decision.target - decision.max_unavailable,
        decision.budget
    );
    let next = next_step![
        "fix what is not ready, or try a wider budget with ",
        command!(
            "rollscope plan {} --max-unavailable {}",
            analysis.rollout,
            decision.max_unavailable + 1 - decision.max_to_remove.min(0)
        )
    ];
    Some(
        Cause::new(
            Code::BudgetSpent,
            Blocking,
            format!("the budget is spent, which holds back {}", text::one_or_count(&held, "cluster")),
            next,
        )
        .saying(sum)
        .on(held),
    )
}

fn findings(analysis: &Analysis) -> Vec<Cause> {
    let mut groups = BTreeMap::<_, ((&Findings, &Health), Vec<Name>, Option<Time>, bool)>::new();
    for (slot, health) in analysis.slots() {
        for (finding, found) in slot.binding.findings() {
            let (_, clusters, since, outdated) = groups.entry((finding, &found.identity)).or_insert((
                (&found.findings, health),
                Vec::new(),
                found.findings.first_seen,
                false,
            ));
            clusters.push(slot.cluster().clone());
            *since = found.findings.first_seen.min(*since);
            *outdated |= finding == FindingType::Drift && matches!(slot.role, Role::Update | Role::FailedUpdate);
        }
    }
    groups
        .into_iter()
        .map(|((finding, manifest), ((found, health), clusters, since, outdated))| {
            let (code, verb) =
                if finding == FindingType::Drift { (Code::Drift, "has drifted") } else { (Code::Diff, "differs") };
            let fields = found.differences.iter().map(|field| {
                let shown = |value| {
                    Some(secrets::shown_value(&manifest.kind, &field.path, value))
                        .filter(|value| !value.is_empty())
                        .map_or("absent".to_owned(), |value| text::shorten(&value, 60))
                };
                let editor =
                    health.evidence.edit_at(manifest, &field.path).map(member_causes::edited_by).unwrap_or_default();
                format!(
                    "{} (hub {}, member {}{editor})",
                    field.path,
                    shown(&field.value_in_hub),
                    shown(&field.value_in_member)
                )
            });
            let next = next_step![
                format!("{}", if outdated { "the next update overwrites it; " } else { "" }),
                command!("rollscope drift {}", analysis.rollout),
                " lists the fields; add --cluster NAME with --revert or --keep to resolve it"
            ];
            let cause = Cause::new(
                code,
                Warning,
                format!("{} {verb} on {}", manifest.short(), text::one_or_count(&clusters, "cluster")),
                next,
            )
            .saying(text::some_of(fields, 3));
            Cause { manifest: Some(manifest.to_string()), ..cause.on(clusters).since(since) }
        })
        .collect()
}
