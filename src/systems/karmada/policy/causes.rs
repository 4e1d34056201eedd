//! The causes of a policy's bindings, with those that several share said once.

use super::members::{Member, Members};
use crate::{
    api::{Name, next_step, text},
    rollout::{About, Cause, Code, Severity, kubectl_get},
    systems::karmada::explain::causes::pause::{self, Extent},
};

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
    let mut causes: Vec<_> = hold(members).into_iter().chain(nothing_selected(members)).collect();
    causes.extend(shared.into_iter().map(Shared::named));
    causes.sort_by_key(|cause| cause.severity);
    causes
}

fn concerns_policy(members: &Members, member: &Member, cause: &Cause) -> bool {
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
        let is_of_policy = matches!(cause.code, Code::PauseOverridden | Code::PauseUnreadable);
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
