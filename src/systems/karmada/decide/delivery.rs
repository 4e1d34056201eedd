//! Whether a cluster has the latest manifest. Karmada records that only in part, so this weighs what it does record.

use serde_json::Value;

use crate::{
    api::{Fingerprint, Key, Kind, Name, Provenance, Query, Time, karmada::*, pause::Pause, time},
    state::karmada::{Family, works_of},
};

/// A Work's conditions carry no generation, so just after an edit they may still be about the manifest before it.
const DISPATCH_SECONDS: i64 = 3;
/// How long to wait for a new status after an edit that may be an override's. Some overrides change no status.
const OVERRIDE_SECONDS: i64 = 60;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Delivery {
    Latest,
    Behind,
    /// Its Work has just been edited, and the status is trusted from this moment on.
    Unconfirmed(Time),
    /// Its Work is held, and may have been edited since the last dispatch.
    Unknown,
}

/// What every cluster of a binding should have.
pub struct Latest<'a> {
    family: Family<'a>,
    pub generation: Option<i64>,
    pub overrides: Vec<&'a OverridePolicy>,
    /// The template's content, for a kind that has no generation.
    content: Option<Fingerprint>,
}

/// The whole Works of a binding, which are compared with a template that has no generation.
pub fn whole_works(binding: &Binding) -> Query {
    works_of(Some(binding)).full()
}

fn content(manifest: &Value) -> Fingerprint {
    // Karmada sends it with no data, and each member fills in a token of its own.
    if manifest["type"] == "kubernetes.io/service-account-token" {
        return Fingerprint::default();
    }
    let fields = ["data", "binaryData", "rules", "subjects", "roleRef"];
    // A member keeps its own addresses, so of a Service only these are certain to be the template's.
    let service = ["selector", "type"].iter().map(|field| &manifest["spec"][field]);
    let ports = manifest["spec"]["ports"].as_array().into_iter().flatten();
    let ports = ports.flat_map(|port| [&port["port"], &port["targetPort"]]);
    Fingerprint::of(&fields.iter().map(|field| &manifest[field]).chain(service).chain(ports).cloned().collect())
}

impl<'a> Latest<'a> {
    pub fn of(family: &Family<'a>) -> Self {
        // Without the template, the newest generation that any Work or cluster has is the best evidence.
        let reports = family.binding.status.aggregated_status.iter();
        let reported = reports.filter_map(|report| report.status.as_ref()?.template_generation);
        let carried = family.works().into_values().filter_map(|work| work.spec.carried.template_generation);
        let template = family.template_record().filter(|template| template.meta().generation == 0);
        Self {
            family: *family,
            generation: reported.chain(carried).chain(family.template_generation()).max(),
            overrides: family.overrides(),
            content: template.and_then(|template| template.body()).map(|body| content(&body)),
        }
    }

    /// The rules of `policy` for a cluster, or `None` if that cannot be told.
    pub fn rules_for<'p>(&self, policy: &'p OverridePolicy, cluster: &Name) -> Option<Vec<&'p OverrideRule>> {
        let mut rules = Vec::new();
        for rule in policy.rules() {
            let affinity = rule.target_cluster.as_ref();
            if affinity.map_or(Some(true), |affinity| affinity.matches(cluster, self.family.cluster(cluster)))? {
                rules.push(rule);
            }
        }
        Some(rules)
    }

    /// Whether an override policy was edited after the Work, which does not have that edit.
    fn lacks_override(&self, cluster: &Name, work: &Work) -> bool {
        self.overrides.iter().filter(|policy| policy.meta.last_change() >= work.meta.last_change()).any(|policy| {
            let applied = work.applied_overrides(policy.meta.namespace.is_empty());
            let applied: Vec<_> = applied.iter().filter(|entry| entry.policy_name == policy.meta.name).collect();
            let Some(rules) = self.rules_for(policy, cluster) else { return false };
            let differs = rules.len() != applied.len()
                || rules.iter().zip(applied).any(|(rule, entry)| !rule.overriders.is_same_as(&entry.overriders));
            differs && self.records_overrides(policy.kind(), cluster)
        })
    }

    /// Karmada rewrites a Work's list of the overrides of one kind only while one of them is for its cluster.
    /// After that the list stays as it was.
    fn records_overrides(&self, kind: Kind, cluster: &Name) -> bool {
        let mut policies = self.overrides.iter().filter(|policy| policy.kind() == kind);
        policies.any(|policy| self.rules_for(policy, cluster).is_some_and(|rules| !rules.is_empty()))
    }

    /// Whether the Work still has the changes of a policy that is gone.
    fn keeps_deleted_override(&self, cluster: &Name, work: &Work) -> bool {
        let state = self.family.state;
        OVERRIDE_KINDS.into_iter().any(|kind| {
            let namespace = if kind.is_namespaced() { &*self.family.binding.meta.namespace } else { "" };
            let is_gone =
                |entry: &AppliedOverride| state.record(kind, &Key::new(namespace, &entry.policy_name)).is_none();
            state.provenance == Provenance::Server
                && state.feed(kind).has_data()
                && self.records_overrides(kind, cluster)
                && work.applied_overrides(!kind.is_namespaced()).iter().any(is_gone)
        })
    }

    fn has_other_content(&self, work: &Work) -> bool {
        let carried = || {
            let whole = self.family.state.evidence.get(&whole_works(self.family.binding))?.get(&work.meta.key())?;
            Some(content(&whole.body()?["spec"]["workload"]["manifests"][0]))
        };
        match self.content {
            // Overrides hide what the template was, so only the order of the edits can tell.
            Some(_) if work.is_overridden() => self.family.template_record().is_some_and(|template| {
                template.meta().resource_version != self.family.binding.spec.resource.resource_version
                    && template.meta().managers.edited > work.meta.managers.edited
            }),
            Some(wanted) => carried().is_some_and(|carried| carried != wanted),
            None => false,
        }
    }

    /// The last edit that the cluster's own report cannot vouch for: of an override, or of a template whose
    /// generation it does not report.
    fn unreported_edit(&self, cluster: &Name, reported: Option<i64>) -> Option<Time> {
        let may_apply =
            |policy: &&&OverridePolicy| self.rules_for(policy, cluster).is_none_or(|rules| !rules.is_empty());
        let overrides = self.overrides.iter().filter(may_apply).filter_map(|policy| policy.meta.last_change());
        let template = if reported.is_none() { self.family.template() } else { None };
        overrides.chain(template.and_then(|template| template.last_change())).max()
    }

    /// When the Work's hold was asked for. A later edit of the policy, such as a step, hides that time.
    fn hold_began(&self, work: &Work) -> Option<Time> {
        let Some(policy) = self.family.policy.filter(|policy| policy.suspension().holds(work.cluster())) else {
            return work.meta.managers.edited;
        };
        let edited = policy.meta.managers.edited;
        let confirmed = if work.is_held() { work.dispatch_changed() } else { None };
        let paused = Pause::read(policy.kind(), &policy.meta).ok().flatten().map(|pause| pause.at);
        match confirmed {
            Some(confirmed) if edited.is_some_and(|edited| edited <= confirmed) => edited,
            _ => [paused, edited, confirmed].into_iter().flatten().min(),
        }
    }

    /// Whether a held cluster had the Work's present manifest before the hold.
    fn was_dispatched(&self, cluster: &Name, reported: Option<i64>, work: &Work) -> bool {
        // One write of the Work can bring both the hold and an edit, so the Work's own times do not show every edit.
        let edit_and_hold = self.unreported_edit(cluster, reported).zip(self.hold_began(work));
        if edit_and_hold.is_some_and(|(edit, hold)| time::after(edit, DISPATCH_SECONDS) > hold) {
            return false;
        }
        if !work.is_held() {
            return true;
        }
        let is_vouched_for = reported.is_some() && !work.is_overridden();
        match work.meta.managers.edited.zip(work.dispatch_changed()) {
            Some((edited, held)) => edited <= held,
            None => is_vouched_for,
        }
    }

    /// Karmada sends nothing to a cluster that is not ready, and leaves the Work's conditions as they were.
    fn missed_edit(&self, cluster: &Name, reported: Option<i64>) -> bool {
        let outage = self.family.cluster(cluster).and_then(|cluster| cluster.outage()?.last_transition_time);
        outage.is_some() && self.unreported_edit(cluster, reported) >= outage
    }

    /// `reported` is the generation that the cluster says it runs. Few kinds say so.
    pub fn delivery(
        &self,
        cluster: &Name,
        reported: Option<i64>,
        work: Option<&Work>,
        is_held: bool,
        now: Time,
    ) -> Delivery {
        let generation = reported.or(work.and_then(|work| work.spec.carried.template_generation));
        if generation.is_some() && generation < self.generation {
            return Delivery::Behind;
        }
        let Some(work) = work else {
            return if is_held && reported.is_none() { Delivery::Unknown } else { Delivery::Latest };
        };
        if self.lacks_override(cluster, work)
            || self.keeps_deleted_override(cluster, work)
            || self.has_other_content(work)
            || self.missed_edit(cluster, reported)
        {
            return Delivery::Behind;
        }
        if is_held || work.is_held() || work.spec.suspend_dispatching == Some(true) {
            return if self.was_dispatched(cluster, reported, work) { Delivery::Latest } else { Delivery::Unknown };
        }
        let written = work.meta.managers;
        let is_silent = work.is_overridden() && reported.is_some() && written.reported < written.edited;
        let wait = if is_silent { OVERRIDE_SECONDS } else { DISPATCH_SECONDS };
        let edited = if work.meta.generation > 1 { written.edited } else { None };
        // After a hold, the `Dispatching` condition turns just before the manifest is applied.
        let released = work.dispatch_changed().filter(|changed| edited.is_some_and(|edited| edited < *changed));
        let trusted = edited.map(|at| time::after(at, wait)).max(released.map(|at| time::after(at, DISPATCH_SECONDS)));
        trusted.filter(|trusted| now < *trusted).map_or(Delivery::Latest, Delivery::Unconfirmed)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::content;

    #[test]
    fn a_service_account_token_is_delivered_without_its_data_and_no_other_secret_is() {
        for (sort, is_delivered) in [("kubernetes.io/service-account-token", true), ("Opaque", false)] {
            let template = json!({"kind": "Secret", "type": sort, "data": {"token": "aHVudGVyMg=="}});
            let sent = json!({"kind": "Secret", "type": sort, "data": null});
            assert_eq!(content(&template) == content(&sent), is_delivered, "{sort}");
        }
    }
}
