//! Which policy claims a template.

use std::cmp::Reverse;

use crate::{
    api::{
        Identity, Key, Kind, Labels, Record,
        karmada::{Policy, closest},
    },
    state::State,
};

/// By default, Karmada propagates none of its own kinds, and nothing from Kubernetes's namespaces or its own.
pub fn is_skipped(template: &Identity) -> bool {
    let is_own =
        ["cluster", "policy", "work", "config"].iter().any(|group| template.group == *format!("{group}.karmada.io"));
    is_own || template.kind == "Event" || is_reserved(&template.namespace)
}

pub fn is_reserved(namespace: &str) -> bool {
    ["kube-", "karmada-"].iter().any(|prefix| namespace.starts_with(prefix))
}

/// The policies that select the template, the one with the best right to it first.
pub fn contenders<'a>(state: &'a State, template: &Identity, labels: &Labels) -> Vec<&'a Policy> {
    if is_skipped(template) {
        return Vec::new();
    }
    let own = state.table(Kind::KarmadaPolicy).within(&template.namespace);
    let in_reach = own.chain(state.table(Kind::KarmadaClusterPolicy).records()).filter_map(Record::as_model::<Policy>);
    let mut found: Vec<_> = in_reach
        .filter(|policy| !policy.meta.is_deleting())
        .filter_map(|policy| Some((closest(&policy.spec.resource_selectors, template, labels)?, &**policy)))
        .collect();
    found.sort_by_key(|(closeness, policy)| {
        let priority = policy.spec.priority.unwrap_or(0);
        (policy.meta.namespace.is_empty(), Reverse((priority, *closeness)), &policy.meta.name)
    });
    found.into_iter().map(|(_, policy)| policy).collect()
}

/// The `holder` keeps its claim for as long as it selects the template, as preemption is off by default.
pub fn winner<'a>(contenders: &[&'a Policy], holder: Option<&Key>) -> Option<&'a Policy> {
    contenders.iter().find(|policy| Some(&policy.meta.key()) == holder).or(contenders.first()).copied()
}
