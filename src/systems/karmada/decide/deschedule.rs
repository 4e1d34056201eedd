//! Takes replicas that cannot be scheduled away from their cluster, for the scheduler to place again.

#[cfg(test)]
mod tests;

use serde::Serialize;
use serde_json::json;

use crate::{
    api::{Name, Time, Write, karmada::*},
    state::karmada::Family,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ineligible {
    ClusterWide,
    Deleting,
    NotADeployment,
    NoAppliedPlacement,
    FixedShares,
}

impl Ineligible {
    pub fn words(self) -> &'static str {
        match self {
            Self::ClusterWide => "it is cluster-wide",
            Self::Deleting => "it is being deleted",
            Self::NotADeployment => "only Deployments are descheduled",
            Self::NoAppliedPlacement => "the scheduler has recorded no applied placement",
            Self::FixedShares => "its shares do not follow free capacity",
        }
    }
}

/// One cluster's replicas in the binding. `None` means that the number is unknown.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub name: Name,
    pub desired: i32,
    pub ready: Option<i32>,
    pub undesired: bool,
    pub unschedulable: Option<i32>,
    pub new_desired: i32,
    /// The cluster still runs more pods than it is assigned, so an estimate may count pods already descheduled.
    pub shrinking: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Decision<'a> {
    pub ineligible: Option<Ineligible>,
    /// In the order of `spec.clusters`.
    pub rows: Vec<Row>,
    /// The estimators' answers that this decision used.
    pub findings: Option<&'a Findings>,
    /// A suspended cluster never receives its lower replica count, so each pass would deschedule the same pods again.
    pub suspended: bool,
}

fn check_eligible(binding: &Binding) -> Result<(), Ineligible> {
    if binding.meta.namespace.is_empty() {
        return Err(Ineligible::ClusterWide);
    }
    if binding.meta.is_deleting() {
        return Err(Ineligible::Deleting);
    }
    if !binding.spec.resource.is_deployment() {
        return Err(Ineligible::NotADeployment);
    }
    match binding.division().ok_or(Ineligible::NoAppliedPlacement)? {
        Division::Aggregated | Division::DynamicWeights => Ok(()),
        Division::Duplicated | Division::StaticWeights => Err(Ineligible::FixedShares),
    }
}

fn rows(binding: &Binding) -> Vec<Row> {
    let row = |share: &Share| {
        let ready = binding.figure(&share.name, |figures| figures.ready.filter(|_| !figures.is_ready_quoted));
        let undesired = ready.is_none_or(|ready| ready < share.replicas);
        // Estimators count the pods of the newest ReplicaSet, which a surge never takes above the share.
        let pods = binding.figure(&share.name, |figures| figures.updated.or(figures.replicas));
        Row {
            name: share.name.clone(),
            desired: share.replicas,
            ready,
            undesired,
            unschedulable: (!undesired).then_some(0),
            new_desired: share.replicas,
            shrinking: pods.is_some_and(|pods| pods > share.replicas),
        }
    };
    binding.spec.clusters.iter().map(row).collect()
}

/// What to ask the estimators about a binding, if anything.
pub fn question(binding: &Binding) -> Option<Question> {
    let undesired = rows(binding).into_iter().filter(|row| row.undesired);
    let clusters: Vec<_> = undesired.map(|row| Asked { name: row.name, shrinking: row.shrinking }).collect();
    (!clusters.is_empty() && check_eligible(binding).is_ok()).then(|| Question {
        binding_uid: binding.meta.uid.clone(),
        binding_generation: binding.meta.generation,
        // The binding's generation already stands for the template's version.
        workload: Template { resource_version: Name::default(), ..binding.spec.resource.clone() },
        clusters,
    })
}

/// The smallest count for the cluster at this position of the question.
fn smallest_count(answers: &[Answer], position: usize, cluster: &Name) -> Option<i32> {
    answers
        .iter()
        .filter(|answer| answer.error.is_none())
        .filter_map(|answer| answer.counts.get(position))
        .filter(|count| count.cluster == *cluster && count.unschedulable != CANNOT_TELL)
        .map(|count| count.unschedulable)
        .min()
        .filter(|count| (0..i32::MAX).contains(count))
}

impl Row {
    /// A count above the assigned replicas must be out of date, and is ignored.
    pub fn is_acted_on(&self) -> bool {
        !self.shrinking && self.unschedulable.is_some_and(|count| 0 < count && count <= self.desired)
    }

    pub fn released(&self) -> i32 {
        self.desired - self.new_desired
    }
}

impl<'a> Decision<'a> {
    pub fn of(family: &Family<'a>, now: Time) -> Self {
        let binding = family.binding;
        let findings = family
            .findings()
            .filter(|findings| now < findings.expiry() && question(binding).as_ref() == Some(&findings.question));
        let answers = findings.map_or(&[][..], |findings| &findings.answers);
        let mut rows = rows(binding);
        for (position, row) in rows.iter_mut().filter(|row| row.undesired).enumerate() {
            row.unschedulable = smallest_count(answers, position, &row.name);
            if row.is_acted_on()
                && let Some(count) = row.unschedulable
            {
                row.new_desired = (row.desired - count).max(row.ready.unwrap_or(0));
            }
        }
        let own = &binding.spec.suspension;
        let suspended =
            own.holds_any() || own.scheduling || family.policy.is_some_and(|policy| policy.suspension().holds_any());
        Self { ineligible: check_eligible(binding).err(), rows, findings, suspended }
    }

    pub fn row(&self, cluster: &str) -> Option<&Row> {
        self.rows.iter().find(|row| row.name == cluster)
    }

    pub fn lowered(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.released() > 0)
    }

    pub fn calls_for_write(&self) -> bool {
        !self.suspended && self.lowered().next().is_some()
    }

    pub fn write(&self, binding: &Binding) -> Option<Write> {
        if !self.calls_for_write() {
            return None;
        }
        let shares = binding.spec.clusters.iter().zip(&self.rows);
        let shares: Vec<_> = shares.map(|(share, row)| Share { replicas: row.new_desired, ..share.clone() }).collect();
        let changes: Vec<_> =
            self.lowered().map(|row| format!("{} from {} to {}", row.name, row.desired, row.new_desired)).collect();
        let reason = format!("pods cannot be scheduled: lower {}", changes.join(", "));
        Some(Write::patch(binding.kind(), &binding.meta, json!({"spec": {"clusters": shares}}), reason))
    }

    /// The text of Karmada's own success event.
    pub fn event_message(&self) -> String {
        let each: String =
            self.lowered().map(|row| format!(", {} replica(s) in cluster({})", row.released(), row.name)).collect();
        let total: i64 = self.lowered().map(|row| i64::from(row.released())).sum();
        format!("Binding has been descheduled{each}, {total} total descheduled replica(s)")
    }
}
