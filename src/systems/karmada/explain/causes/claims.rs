//! Which policy has claimed a template, and which policies seem meant for it and have no effect.

use super::Analysis;
use crate::{
    api::{
        Kind, Record,
        karmada::{Policy, label, policy_kind},
        next_step,
    },
    rollout::{Cause, Code, Severity, kubectl_get},
    systems::karmada::decide::copies::Stage,
};

/// A binding outlives its policy's claim. It keeps its Works, and edits to its template are no longer sent.
pub fn is_orphan(analysis: &Analysis) -> bool {
    let binding = analysis.binding;
    let has_id = [label::POLICY_ID, label::CLUSTER_POLICY_ID].iter().any(|id| binding.meta.labels.get(id).is_some());
    // A binding that only follows its dependents never had a placement.
    let was_claimed = binding.spec.placement.is_some() && binding.spec.required_by.is_empty();
    was_claimed && binding.policy().is_none() && !has_id && !binding.meta.is_deleting()
}

pub fn no_policy(analysis: &Analysis) -> Vec<Cause> {
    if !is_orphan(analysis) {
        return Vec::new();
    }
    let what = analysis.binding.spec.resource.identity().short();
    let behind = analysis.names(|copy| copy.stage == Stage::Behind);
    let (severity, title) = match behind.is_empty() {
        true => (Severity::Warning, format!("no policy claims {what}, so edits to it are not sent")),
        false => (Severity::Blocking, format!("no policy claims {what}, so its latest edit has not been sent")),
    };
    let next = "select it in a PropagationPolicy again, or delete it on the hub to remove it from the clusters";
    let message = "Its policy was deleted or no longer selects it. Karmada leaves the copies as they were.";
    vec![Cause::new(Code::NoPolicy, severity, title, next).saying(message).on(behind)]
}

pub fn ignored(analysis: &Analysis) -> Vec<Cause> {
    let family = &analysis.family;
    let state = analysis.moment.state;
    let Some(own) = family.policy else { return Vec::new() };
    let namespace = &analysis.binding.meta.namespace;
    let near = state.table(Kind::KarmadaPolicy).within(namespace);
    let others = near.chain(state.table(Kind::KarmadaClusterPolicy).records()).filter_map(Record::as_model::<Policy>);
    let template = &analysis.binding.spec.resource;
    // A PropagationPolicy goes before a cluster-wide one, whatever their priorities.
    let rank = |policy: &Policy| (policy.meta.key().is_namespaced(), policy.spec.priority.unwrap_or(0));
    let cause = |other: &Policy| {
        let mut selectors = other.spec.resource_selectors.iter().filter(|selector| selector.kind == template.kind);
        let selector =
            selectors.find(|one| one.matches(&template.identity(), family.template_labels()) == Some(true))?;
        let should_win = rank(other) > rank(own) || (rank(other) == rank(own) && !selector.name.is_empty());
        if !should_win || std::ptr::eq(other, own) {
            return None;
        }
        let title = format!("{} selects it too, and has no effect: {} keeps its claim", other.title(), own.meta.name);
        let key = other.meta.key();
        let next = next_step![
            "Karmada leaves a template with the policy that claimed it first: stop selecting it in that one, or give a higher priority and `preemption: Always` to ",
            kubectl_get(policy_kind(&key), &key)
        ];
        Some(Cause::new(Code::PolicyIgnored, Severity::Warning, title, next))
    };
    others.filter_map(|other| cause(other)).take(3).collect()
}
