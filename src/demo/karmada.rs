//! Stand-ins for Karmada's detector, scheduler and binding controller, and for its members and estimators.
//!
//! They handle Deployments that a PropagationPolicy selects by name. The hub must serve `Kind::Estimate`.

mod inside;
mod member;
mod pass;
#[cfg(test)]
mod tests;

pub use inside::{inside, replica_set_kind};
use member::Member;
use pass::{Pass, selected};
use serde_json::{Value, json};

use crate::{
    api::{Condition, Discovery, Key, Kind, Name, Query, Record, Write, karmada::*, time},
    rollout::{Context, Controller, Plan, Task},
    state::State,
    systems::karmada::decide::deschedule::question,
};

const KINDS: [Kind; 7] = [
    Kind::Deployment,
    Kind::KarmadaPolicy,
    Kind::KarmadaBinding,
    Kind::KarmadaWork,
    Kind::KarmadaCluster,
    Kind::Estimate,
    Kind::Namespace,
];
const ESTIMATE_EVERY_SECONDS: i64 = 60;

#[derive(Debug, Default)]
pub struct StandIns;

fn task(binding: Key) -> Task {
    Task { stage: "karmada", key: binding }
}

impl Controller for StandIns {
    fn queries(&self, _: &State, _: &Discovery) -> Vec<Query> {
        KINDS.map(|kind| Query::all(kind).full()).to_vec()
    }

    fn tasks(&self, state: &State) -> Vec<Task> {
        let deployments = state.table(Kind::KarmadaPolicy).records().flat_map(selected);
        deployments.map(|key| task(binding_of("Deployment", &key))).collect()
    }

    fn touched(&self, state: &State, old: Option<&Record>, new: Option<&Record>) -> Vec<Task> {
        let Some(record) = new.or(old) else { return Vec::new() };
        match record.kind {
            Kind::KarmadaBinding | Kind::Estimate => vec![task(record.key())],
            Kind::KarmadaWork => record.parent().map(task).into_iter().collect(),
            Kind::Deployment => vec![task(binding_of("Deployment", &record.key()))],
            _ => self.tasks(state),
        }
    }

    fn plan(&self, state: &State, task: &Task, context: Context) -> Plan {
        let Some(pass) = Pass::of(state, &task.key, context.now) else { return sweep(state, &task.key) };
        let Some(binding) = state.get::<Binding>(Kind::KarmadaBinding, &task.key) else {
            let reason = "bind the template to its policy";
            let create = Write::create(Kind::KarmadaBinding, task.key.clone(), pass.detected(), reason);
            return Plan { writes: vec![create], ..Plan::default() };
        };
        let members: Vec<_> = binding.spec.clusters.iter().map(|share| Member::of(&pass, share)).collect();
        // Each pass sends one write, whose watch event triggers the next pass.
        let write = pass
            .change(Kind::KarmadaBinding, &task.key, pass.detected(), "follow the template and the policy")
            .or_else(|| pass.schedule(binding))
            .or_else(|| members.iter().find_map(Member::next_write))
            .or_else(|| pass.aggregate(binding, &members))
            .or_else(|| pass.estimate(binding, &members));
        let refresh = pass.findings().map(|findings| time::after(findings.asked_at, ESTIMATE_EVERY_SECONDS));
        let recheck = members.iter().filter_map(Member::next_change).chain(refresh).min();
        Plan { writes: write.into_iter().collect(), recheck, blocked: None }
    }
}

/// Deletes the Works and the estimate of a binding that was deleted along with its resource template.
fn sweep(state: &State, binding: &Key) -> Plan {
    let left = state.table(Kind::KarmadaWork).children(binding).chain(state.record(Kind::Estimate, binding));
    let left = left.filter(|_| state.record(Kind::KarmadaBinding, binding).is_none());
    Plan {
        writes: left.map(|record| Write::delete(record.kind, record.meta(), "its binding is gone")).collect(),
        ..Plan::default()
    }
}

impl<'a> Pass<'a> {
    fn detected(&self) -> Value {
        let (meta, policy) = (&self.template["metadata"], &self.policy["spec"]);
        let suspension: Option<Suspension> = serde_json::from_value(policy["suspension"].clone()).ok();
        json!({
            "metadata": {
                "labels": {label::BINDING_ID: self.id()},
                "annotations": {
                    annotation::POLICY_NAMESPACE: self.binding.namespace,
                    annotation::POLICY_NAME: self.policy["metadata"]["name"],
                    annotation::APPLIED_PLACEMENT: policy["placement"].to_string(),
                },
                "ownerReferences": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": meta["name"], "uid": meta["uid"], "controller": true}],
            },
            "spec": {
                "resource": {
                    "apiVersion": "apps/v1", "kind": "Deployment", "namespace": meta["namespace"], "name": meta["name"],
                    "uid": meta["uid"], "resourceVersion": meta["resourceVersion"],
                },
                "replicas": self.template["spec"]["replicas"],
                "suspension": suspension.as_ref().map(Suspension::patch),
            },
        })
    }

    fn candidates(&self) -> Vec<&'a Name> {
        let named = self.policy["spec"]["placement"]["clusterAffinity"]["clusterNames"].as_array();
        let clusters = self.state.table(Kind::KarmadaCluster).keys().map(|key| &key.name);
        clusters.filter(|name| named.is_none_or(|named| named.iter().any(|wanted| wanted == name.as_str()))).collect()
    }

    /// Divides replicas evenly at first, ignoring capacity. Replicas added later go to clusters with room.
    fn divide(&self, binding: &Binding) -> Vec<Share> {
        let share = |name: &Name| {
            let known = binding.spec.clusters.iter().find(|share| share.name == *name);
            known.cloned().unwrap_or_else(|| Share { name: name.clone(), ..Share::default() })
        };
        let mut shares: Vec<_> = self.candidates().into_iter().map(share).collect();
        if binding.division() == Some(Division::Duplicated) {
            shares.iter_mut().for_each(|share| share.replicas = binding.spec.replicas);
            return shares;
        }
        let has_room = |share: &Share| {
            binding.spec.clusters.is_empty() || share.replicas < member::capacity(self.state, &share.name)
        };
        let missing = binding.spec.replicas - shares.iter().map(|share| share.replicas).sum::<i32>();
        for _ in 0..missing.abs() {
            let picked = match missing.signum() {
                1 => shares.iter_mut().filter(|share| has_room(share)).min_by_key(|share| share.replicas),
                _ => shares.iter_mut().max_by_key(|share| share.replicas),
            };
            picked.into_iter().for_each(|share| share.replicas += missing.signum());
        }
        shares
    }

    fn schedule(&self, binding: &Binding) -> Option<Write> {
        self.change(Kind::KarmadaBinding, self.binding, json!({"spec": {"clusters": self.divide(binding)}}), "schedule")
    }

    fn aggregate(&self, binding: &Binding, members: &[Member]) -> Option<Write> {
        let reports: Vec<_> = members.iter().filter_map(Member::report).collect();
        let scheduled = match binding.assigned() {
            _ if members.is_empty() => {
                Condition::new("Scheduled", false, "NoClusterFit", "no cluster matches the affinity")
            }
            assigned if assigned < binding.spec.replicas.into() => {
                Condition::new("Scheduled", false, "Unschedulable", "the clusters are full")
            }
            _ => Condition::new("Scheduled", true, "Success", ""),
        };
        let all = !members.is_empty() && reports.len() == members.len();
        let applied =
            Condition::new("FullyApplied", all, if all { "FullyAppliedSuccess" } else { "FullyAppliedFailed" }, "");
        let status = json!({"status": {
            "schedulerObservedGeneration": binding.meta.generation,
            "aggregatedStatus": reports,
            "conditions": self.conditions(&binding.status.conditions, [scheduled, applied]),
        }});
        self.change(Kind::KarmadaBinding, self.binding, status, "gather the members' status")
    }

    fn findings(&self) -> Option<&'a Findings> {
        self.state.get::<Estimate>(Kind::Estimate, self.binding).map(|estimate| &estimate.spec)
    }

    fn estimate(&self, binding: &Binding, members: &[Member]) -> Option<Write> {
        let stored = self.state.get::<Estimate>(Kind::Estimate, self.binding);
        let Some(question) = question(binding) else {
            return stored.map(|stored| Write::delete(Kind::Estimate, &stored.meta, "every share is ready"));
        };
        let count = |asked: &Asked| {
            let member = members.iter().find(|member| *member.name() == asked.name);
            Count::of(&asked.name, member.and_then(Member::unschedulable).unwrap_or(CANNOT_TELL))
        };
        let answers = vec![Answer {
            estimator: "demo".into(),
            error: None,
            counts: question.clusters.iter().map(count).collect(),
        }];
        let is_current = |old: &Findings| {
            old.question == question
                && old.answers == answers
                && self.now < time::after(old.asked_at, ESTIMATE_EVERY_SECONDS)
        };
        if self.findings().is_some_and(is_current) {
            return None;
        }
        let (valid_seconds, threshold_seconds) = (3 * ESTIMATE_EVERY_SECONDS, member::THRESHOLD_SECONDS);
        let findings =
            Findings { question, asked_at: time::whole(self.now), valid_seconds, threshold_seconds, answers };
        Some(match stored {
            Some(stored) => Write::patch(Kind::Estimate, &stored.meta, json!({"spec": findings}), "estimate"),
            None => Write::create(Kind::Estimate, self.binding.clone(), findings.to_object(self.binding), "estimate"),
        })
    }
}
