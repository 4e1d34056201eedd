//! Override policies that fail, that break a workload, or that change nothing.

use super::{Analysis, parts::about_template};
use crate::{
    api::{
        Kind, Name, command,
        karmada::{Cluster, OverridePolicy, ResourceSelector},
        next_step, secrets, text,
        text::one_or_count,
    },
    rollout::{Cause, Code, Severity, Shipment, kubectl_get, review},
};

/// Why no Work is written for these clusters. Only an Event says, and it names neither the policy nor the cluster.
pub fn refusal(analysis: &Analysis, clusters: &[Name]) -> Option<Cause> {
    let warnings = review::warnings(analysis.moment, analysis.rollout, analysis.changed);
    let event = warnings.into_iter().find(|event| event.reason == "SyncWorkFailed" && analysis.is_late())?;
    let message = secrets::shown_message(&analysis.binding.spec.resource.kind, &event.message);
    let rules = |policy| {
        clusters.iter().flat_map(move |cluster| analysis.latest.rules_for(policy, cluster).unwrap_or_default())
    };
    let applying = || analysis.latest.overrides.iter().copied().filter(|policy| rules(policy).next().is_some());
    let named = applying().find(|policy| {
        rules(policy).any(|rule| rule.overriders.paths.iter().any(|path| event.message.contains(&**path)))
    });
    let is_about_patch =
        ["operation does not apply", "overrid", "missing path"].iter().any(|words| event.message.contains(words));
    let place = one_or_count(clusters, "cluster");
    let cause = match named.or(applying().next().filter(|_| is_about_patch)) {
        Some(policy) => Cause::new(
            Code::OverrideFailed,
            Severity::Blocking,
            format!("{} fails for {place}, so no Work is written", policy.title()),
            next_step![
                "a `replace` or `remove` needs its path in every object that is selected; see the policy with ",
                kubectl_get(policy.kind(), &policy.meta.key())
            ],
        ),
        None => Cause::new(
            if is_about_patch { Code::OverrideFailed } else { Code::WorkNotWritten },
            Severity::Blocking,
            format!("no Work can be written for {place}: {}", text::shorten(&message, 100)),
            "fix what the message names; Karmada retries by itself",
        ),
    };
    Some(about_template(analysis, cause.saying(message).on(clusters.to_vec()).since(event.first_seen())))
}

/// An override that was edited after the template, and has a rule for clusters that fail.
pub fn bad_edit(analysis: &Analysis, failing: &[Name]) -> Option<Cause> {
    let template = analysis.family.template()?.last_change();
    let reached = |policy: &OverridePolicy| -> Vec<Name> {
        let has_rule =
            |cluster: &&Name| analysis.latest.rules_for(policy, cluster).is_none_or(|rules| !rules.is_empty());
        failing.iter().filter(has_rule).cloned().collect()
    };
    let edited = analysis
        .latest
        .overrides
        .iter()
        .filter(|policy| Shipment::is_separate_edit(policy.meta.last_change(), template));
    let policy = edited.filter(|policy| !reached(policy).is_empty()).max_by_key(|policy| policy.meta.last_change())?;
    let clusters = reached(policy);
    let title = format!(
        "{} is what changed last on {}, so that edit may be bad",
        policy.title(),
        one_or_count(&clusters, "cluster")
    );
    let message = format!("It was edited after {} was.", analysis.binding.spec.resource);
    let next = next_step!["to take the edit back: ", command!("rollscope undo {}", analysis.advised)];
    Some(
        Cause::new(Code::BadRelease, Severity::Warning, title, next)
            .saying(message)
            .on(clusters)
            .since(policy.meta.last_change())
            .blaming(policy.title()),
    )
}

pub fn unused(analysis: &Analysis) -> Vec<Cause> {
    let template = &analysis.binding.spec.resource;
    let cause = |policy: &OverridePolicy| {
        let is_selected = analysis.latest.overrides.iter().any(|selected| selected.meta.key() == policy.meta.key());
        let why = if is_selected { misses_clusters(analysis, policy)? } else { misses_template(analysis, policy)? };
        let title = format!("{} changes nothing in {}", policy.title(), template.identity().short());
        let next = next_step!["if it is meant to, fix ", kubectl_get(policy.kind(), &policy.meta.key())];
        Some(Cause::new(Code::OverrideUnused, Severity::Warning, title, next).saying(why))
    };
    analysis.family.overrides_in_reach().filter_map(cause).collect()
}

fn names_template(analysis: &Analysis, policy: &OverridePolicy) -> bool {
    policy.spec.resource_selectors.iter().any(|selector| selector.name == analysis.binding.spec.resource.name)
}

/// A policy for many templates rightly passes over those that are not on its clusters.
fn misses_clusters(analysis: &Analysis, policy: &OverridePolicy) -> Option<&'static str> {
    let misses = |name| analysis.latest.rules_for(policy, name).is_some_and(|rules| rules.is_empty());
    let misses_all = !analysis.copies.is_empty() && analysis.copies.iter().all(|copy| misses(copy.name));
    // Its cluster may only be away, as after a failover.
    let placement = analysis.binding.spec.placement.as_ref();
    let is_for_absent_cluster = || {
        analysis.moment.state.all::<Cluster>(Kind::KarmadaCluster).any(|cluster| {
            let name = &cluster.meta.name;
            let affinity = placement.and_then(|placement| placement.affinity.as_ref());
            affinity.is_none_or(|affinity| affinity.matches(name, Some(cluster)) != Some(false)) && !misses(name)
        })
    };
    (misses_all && names_template(analysis, policy) && !is_for_absent_cluster())
        .then_some("None of its rules matches a cluster that has a copy.")
}

/// A Service or a ConfigMap often has the name of its workload, and the policy may be for that one.
fn misses_template(analysis: &Analysis, policy: &OverridePolicy) -> Option<&'static str> {
    let template = &analysis.binding.spec.resource;
    let selectors = &policy.spec.resource_selectors;
    let is_near = |selector: &ResourceSelector| {
        selector.name == template.name && selector.kind.eq_ignore_ascii_case(&template.kind)
    };
    let is_elsewhere = policy.meta.namespace.is_empty()
        && selectors.iter().any(|selector| !selector.namespace.is_empty() && selector.namespace != template.namespace);
    (selectors.iter().any(is_near) && !is_elsewhere)
        .then_some("Its selector has this name, and another apiVersion, namespace or spelling of the kind.")
}
