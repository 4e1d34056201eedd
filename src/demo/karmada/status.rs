//! Stand-ins for what tells a binding about its clusters: Karmada's status controller, and the estimators.

use serde_json::{Value, json};

use super::{
    members::{self, capacity},
    pass::change,
    works,
};
use crate::{
    api::{Condition, Key, Kind, Name, Record, Time, Write, karmada::*, time},
    rollout::Plan,
    state::State,
    systems::karmada::decide::deschedule::question,
};

const ESTIMATE_EVERY_SECONDS: i64 = 60;
/// How long a pod must have been pending for an estimator to count it.
const THRESHOLD_SECONDS: i64 = 20;

struct Gathering<'a> {
    state: &'a State,
    record: &'a Record,
    binding: &'a Binding,
    now: Time,
}

pub fn gather(state: &State, key: &Key, now: Time) -> Plan {
    let Some(record) = state.record(Kind::KarmadaBinding, key) else { return Plan::default() };
    let Some(binding) = record.as_model::<Binding>() else { return Plan::default() };
    let gathering = Gathering { state, record, binding, now };
    let write = gathering.aggregate().or_else(|| gathering.estimate());
    Plan { writes: write.into_iter().collect(), recheck: gathering.next_estimate(), blocked: None }
}

impl<'a> Gathering<'a> {
    fn work(&self, cluster: &Name) -> Option<&'a Record> {
        self.state.record(Kind::KarmadaWork, &works::key(&self.record.key(), cluster))
    }

    /// A cluster's item of the aggregated status.
    fn report(&self, cluster: &Name) -> Option<Value> {
        let work = self.work(cluster)?.body()?;
        let Some(manifest) = work.pointer("/status/manifestStatuses/0") else {
            return Some(json!({"clusterName": cluster, "health": "Unknown"}));
        };
        let mut report = json!({"clusterName": cluster, "applied": true, "health": manifest["health"]});
        json_patch::merge(&mut report, &json!({"status": manifest["status"]}));
        Some(report)
    }

    fn aggregate(&self) -> Option<Write> {
        let binding = self.binding;
        let shares = &binding.spec.clusters;
        let reports: Vec<_> = shares.iter().filter_map(|share| self.report(&share.name)).collect();
        let scheduled = if shares.is_empty() {
            Condition::new("Scheduled", false, "NoClusterFit", "no cluster matches the affinity")
        } else if binding.assigned() < binding.spec.replicas.into() {
            Condition::new("Scheduled", false, "Unschedulable", "the clusters are full")
        } else {
            Condition::new("Scheduled", true, "Success", "")
        };
        let applied = reports.iter().filter(|report| report["applied"] == true).count();
        let all = applied > 0 && applied == shares.len();
        let reason = if all { "FullyAppliedSuccess" } else { "FullyAppliedFailed" };
        let mut conditions = binding.status.conditions.clone();
        conditions.set(scheduled.observed(0, self.now));
        conditions.set(Condition::new("FullyApplied", all, reason, "").observed(0, self.now));
        let status = json!({"status": {
            "schedulerObservedGeneration": binding.meta.generation,
            "aggregatedStatus": reports,
            "conditions": conditions,
        }});
        change(self.record, status, "gather the members' status")
    }

    fn stored_estimate(&self) -> Option<&'a Estimate> {
        self.state.get::<Estimate>(Kind::Estimate, &self.record.key()).map(|estimate| &**estimate)
    }

    /// When the pods that do not fit a cluster will have been pending for long enough.
    fn overdue_at(&self, cluster: &Name) -> Option<Time> {
        Some(time::after(self.work(cluster)?.meta().creation_timestamp?, THRESHOLD_SECONDS))
    }

    fn unschedulable(&self, cluster: &Name) -> Option<i32> {
        if !members::is_reachable(self.state.get::<Cluster>(Kind::KarmadaCluster, &Key::global(cluster))?) {
            return None;
        }
        let pods = self.binding.figure(cluster, |status| status.updated)?;
        let is_overdue = self.now >= self.overdue_at(cluster)?;
        Some(if is_overdue { (pods - capacity(self.state, cluster)).max(0) } else { 0 })
    }

    fn next_estimate(&self) -> Option<Time> {
        let refresh = time::after(self.stored_estimate()?.spec.asked_at, ESTIMATE_EVERY_SECONDS);
        let overdue = self.binding.spec.clusters.iter().filter_map(|share| self.overdue_at(&share.name));
        overdue.filter(|at| *at > self.now).chain([refresh]).min()
    }

    fn estimate(&self) -> Option<Write> {
        let stored = self.stored_estimate();
        let Some(question) = question(self.binding) else {
            return stored.map(|stored| Write::delete(Kind::Estimate, &stored.meta, "every share is ready"));
        };
        let count = |asked: &Asked| Count::of(&asked.name, self.unschedulable(&asked.name).unwrap_or(CANNOT_TELL));
        let counts = question.clusters.iter().map(count).collect();
        let answers = vec![Answer { estimator: "demo".into(), error: None, counts }];
        let is_current = |old: &Findings| {
            old.question == question
                && old.answers == answers
                && self.now < time::after(old.asked_at, ESTIMATE_EVERY_SECONDS)
        };
        if stored.is_some_and(|stored| is_current(&stored.spec)) {
            return None;
        }
        let findings = Findings {
            question,
            asked_at: time::whole(self.now),
            valid_seconds: 3 * ESTIMATE_EVERY_SECONDS,
            threshold_seconds: THRESHOLD_SECONDS,
            answers,
        };
        let key = self.record.key();
        Some(match stored {
            Some(stored) => Write::patch(Kind::Estimate, &stored.meta, json!({"spec": findings}), "estimate"),
            None => Write::create(Kind::Estimate, key.clone(), findings.to_object(&key), "estimate"),
        })
    }
}
