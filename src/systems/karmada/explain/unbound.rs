//! A rollout without its binding: a template that a policy selects, or the Works that remain.

use crate::{
    api::{
        Kind, Provenance, Record, RolloutRef,
        karmada::{Health, Work},
        next_step, secrets, time,
    },
    rollout::{
        Cause, Code, Moment, Phase, Report, Severity, kubectl_events, leftovers,
        refusal::{self, Refusal},
    },
    state::{
        Gap,
        karmada::{Unbound, stray, unbound},
    },
};

pub fn report(moment: Moment, rollout: &RolloutRef, gap: Gap) -> Report {
    let works = || moment.state.table(Kind::KarmadaWork).children(&rollout.key);
    let left: Vec<_> =
        works().filter_map(|record| Some((record.as_model::<Work>()?.cluster().into(), record))).collect();
    of_template(moment, rollout)
        .or_else(|| of_stray(moment, rollout))
        .or_else(|| leftovers::report(moment, rollout, &left))
        .unwrap_or_else(|| {
            let failures = works().filter_map(Record::as_model::<Work>).filter_map(|work| failure(work));
            Report::of_causes(rollout, Phase::Unknown, failures.chain([Cause::from_gap(&gap)]).collect())
        })
}

/// What a Work that was pasted alone says is wrong.
fn failure(work: &Work) -> Option<Cause> {
    let cluster = work.cluster();
    let is_unhealthy = work.status.manifest_statuses.iter().any(|status| status.health == Health::Unhealthy);
    let cause = match work.status.conditions.get("Applied").filter(|applied| applied.is_false()) {
        Some(refusal) => {
            let message = secrets::shown_message("", refusal.explanation());
            let Refusal { code, gist, next } = refusal::explain(&message, &work.spec.carried.identity, &cluster.into());
            Cause::new(code, Severity::Blocking, format!("its Work cannot be applied on {cluster}: {gist}"), next)
                .saying(message)
                .since(refusal.last_transition_time)
        }
        None if is_unhealthy => {
            let title = format!("its workload is not healthy on {cluster}");
            Cause::new(Code::WorkloadUnhealthy, Severity::Warning, title, "look at its pods on the member")
        }
        None => return None,
    };
    Some(cause.on(vec![cluster.into()]))
}

fn of_template(moment: Moment, rollout: &RolloutRef) -> Option<Report> {
    let Unbound { template, policy } = unbound(moment.state, &rollout.key)?;
    let meta = template.meta();
    let kind = template.kind;
    let since = meta.last_change().max(policy.meta.last_change());
    let stuck_at = since.map(|since| time::after(since, moment.stuck_after)).filter(|at| *at > moment.now);
    let waits_for_edit = policy.is_lazy() && meta.last_change() < policy.meta.creation_timestamp;
    let (phase, severity) = match stuck_at {
        _ if !moment.state.feed(rollout.kind.kind()).has_data() => (Phase::Unknown, Severity::Warning),
        _ if waits_for_edit => (Phase::Waiting, Severity::Warning),
        Some(_) => (Phase::Progressing, Severity::Note),
        None => (Phase::Stuck, Severity::Blocking),
    };
    let events = kubectl_events(kind, &meta.key());
    let next = if waits_for_edit {
        "the policy is Lazy, so the binding is made when the template is next edited".into()
    } else {
        next_step!["look for ApplyPolicyFailed in ", events, ", then read karmada-controller-manager's log"]
    };
    let or_left_out = if moment.state.provenance == Provenance::Server { "" } else { ", or the dump leaves it out" };
    let title = format!("no binding was made for {kind} {}{or_left_out}", meta.key());
    let message = format!("{} selects it, and its binding would be named {}.", policy.title(), rollout.key.name);
    let cause = Cause::new(Code::NoBinding, severity, title, next).saying(message).since(since);
    let mut report = Report::of_causes(rollout, phase, vec![cause]);
    report.summary.review_at = stuck_at;
    Some(report)
}

fn of_stray(moment: Moment, rollout: &RolloutRef) -> Option<Report> {
    let Unbound { template, policy } = stray(moment.state, &rollout.key)?;
    let key = template.key();
    let namespace = &policy.meta.namespace;
    let title = format!(
        "no policy claims {} {key}: {} names it, and reaches only the namespace {namespace}",
        template.kind,
        policy.title()
    );
    let next = format!("create that policy in the namespace {}, or use a ClusterPropagationPolicy", key.namespace);
    let cause = Cause::new(Code::NoPolicy, Severity::Blocking, title, next);
    Some(Report::of_causes(
        rollout,
        Phase::Stuck,
        vec![cause.since(policy.meta.last_change().max(template.meta().last_change()))],
    ))
}
