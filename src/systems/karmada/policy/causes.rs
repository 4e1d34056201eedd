//! The causes of a policy's bindings, with those that several share said once.

use super::members::{Member, Members};
use crate::{
    api::{
        Name, Time,
        karmada::{ResourceSelector, binding_of},
        next_step, text, time,
    },
    rollout::{About, Cause, Code, Phase, Severity, kubectl_get},
    systems::karmada::explain::causes::pause::{self, Extent},
};

/// A pipeline may apply the policy a moment before the objects.
const GRACE_SECONDS: i64 = 60;

/// A cause, and the bindings that have it.
struct Shared<'a> {
    cause: Cause,
    bindings: Vec<&'a Name>,
}

/// Most important first.
pub fn all(members: &Members) -> Vec<Cause> {
    let mut shared = Vec::<Shared>::new();
    for member in members.that_count() {
        let binding = &member.rollout.key.name;
        for cause in member.report.summary.causes.iter().filter(|cause| concerns_policy(members, member, cause)) {
            match shared.iter_mut().find(|known| known.is_like(cause)) {
                Some(known) => known.join(cause, binding),
                None => shared.push(Shared { cause: cause.clone(), bindings: vec![binding] }),
            }
        }
    }
    let mut causes: Vec<_> = hold(members)
        .into_iter()
        .chain(nothing_selected(members))
        .chain(unmatched(members))
        .chain(unbound(members))
        .collect();
    causes.extend(shared.into_iter().map(Shared::named));
    causes.sort_by_key(|cause| cause.severity);
    causes
}

fn concerns_policy(members: &Members, member: &Member, cause: &Cause) -> bool {
    // The dependency is a member too, and has its own cause.
    if cause.code == Code::DependencyFailed
        && members.all.iter().any(|other| other.report.summary.phase == Phase::Stuck && other.places(cause))
    {
        return false;
    }
    if member.is_dependency {
        return cause.clusters.is_empty() || cause.clusters.iter().any(|name| members.clusters.contains(&name));
    }
    // The policy's hold is said once, for all of its clusters.
    let is_unscheduled = member.analysis.as_ref().is_some_and(|analysis| analysis.binding.spec.suspension.scheduling);
    cause.code != Code::Paused || is_unscheduled
}

impl<'a> Shared<'a> {
    fn is_like(&self, other: &Cause) -> bool {
        let failed_alike = other.code == Code::NotChecked && self.cause.message == other.message;
        self.cause.code == other.code && (self.cause.title == other.title || failed_alike)
    }

    fn join(&mut self, other: &Cause, binding: &'a Name) {
        let cause = &mut self.cause;
        if cause.title != other.title {
            *cause = Cause::not_checked("their objects", &other.message);
        }
        cause.severity = cause.severity.min(other.severity);
        cause.since = cause.since.into_iter().chain(other.since).min();
        cause.manifest.take_if(|manifest| other.manifest.as_ref() != Some(manifest));
        for cluster in &other.clusters {
            if !cause.clusters.contains(cluster) {
                cause.clusters.push(cluster.clone());
            }
        }
        self.bindings.push(binding);
    }

    fn named(self) -> Cause {
        let Self { mut cause, bindings } = self;
        // These name their object or the policy themselves.
        let is_of_policy = matches!(
            cause.code,
            Code::PauseOverridden | Code::PauseUnreadable | Code::HealthUnknown | Code::NoSuchCluster
        );
        if is_of_policy || cause.code.about() == About::Cluster {
            return cause;
        }
        let title = format!("{}: {}", text::some_of(bindings, 2), cause.title);
        if cause.message == cause.title {
            cause.message.clone_from(&title);
        }
        Cause { title, ..cause }
    }
}

fn hold(members: &Members) -> Option<Cause> {
    if !members.is_paused() {
        return None;
    }
    let held = members.clusters.iter().filter(|name| members.holds(name)).map(|name| (*name).clone()).collect();
    let extent = Extent { held, clusters: members.clusters.len(), can_step: !members.step_order().is_empty() };
    Some(pause::hold(members.rollout, &members.paused, extent))
}

fn nothing_selected(members: &Members) -> Option<Cause> {
    if !members.all.is_empty() {
        return None;
    }
    let policy = members.policy;
    let next = next_step![
        "compare its resourceSelectors with your objects, and see whether another policy has claimed them: ",
        kubectl_get(policy.kind(), &policy.meta.key())
    ];
    let cause = Cause::new(Code::PolicyUnused, Severity::Warning, "it has no binding, so it places nothing", next);
    Some(cause.since(policy.meta.creation_timestamp))
}

/// When a selector that matches nothing begins to block, if that is still to come.
pub fn grace_ends(members: &Members) -> Option<Time> {
    let ends = time::after(members.policy.meta.last_change()?, GRACE_SECONDS.min(members.moment.stuck_after));
    Some(ends).filter(|ends| *ends > members.moment.now)
}

/// A selector by label or by kind often has nothing to select, and a Job is deleted once it has served.
fn unmatched(members: &Members) -> Option<Cause> {
    let policy = members.policy;
    let is_unmatched = |selector: &&ResourceSelector| {
        let binding = binding_of(&selector.kind, &policy.meta.key().sibling(&selector.name));
        !selector.name.is_empty()
            && selector.kind != "Job"
            && members.all.iter().all(|member| member.rollout.key.name != binding.name)
    };
    let named = policy.spec.resource_selectors.iter().filter(is_unmatched);
    let named = text::some_of(named.map(|selector| format!("{} {}", selector.kind, selector.name)), 3);
    if named.is_empty() || members.all.is_empty() || policy.is_lazy() {
        return None;
    }
    let next = next_step![
        "create it on the hub, see whether another policy has claimed it, or fix the resourceSelectors in ",
        kubectl_get(policy.kind(), &policy.meta.key())
    ];
    let severity = if grace_ends(members).is_some() { Severity::Note } else { Severity::Blocking };
    let cause =
        Cause::new(Code::SelectsNothing, severity, format!("it names {named}, and has no binding for that"), next);
    Some(cause.since(policy.meta.last_change()))
}

fn unbound(members: &Members) -> Option<Cause> {
    let objects = text::some_of(super::unnoticed::objects(members).iter().map(|object| object.short()), 3);
    if objects.is_empty() {
        return None;
    }
    let next = "Karmada notices a new kind within 30s; after that, check that karmada-controller-manager runs and does not skip this API";
    let severity = if grace_ends(members).is_some() { Severity::Note } else { Severity::Blocking };
    let cause =
        Cause::new(Code::SelectsNothing, severity, format!("it selects {objects}, and has no binding for that"), next);
    Some(cause.since(members.policy.meta.last_change()))
}
