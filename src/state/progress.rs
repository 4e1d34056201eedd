//! When each cluster of a Karmada binding last got further. No object records this, so it is noted while watching.

use std::collections::BTreeMap;

use crate::api::{
    Key, Name, Time,
    health::workload::{PodProgress, WorkloadStatus},
    karmada::{Binding, Health},
};

#[derive(Debug, Clone, Default)]
pub struct Progress(BTreeMap<Key, BTreeMap<Name, Best>>);

/// The furthest that one generation has got on one cluster.
#[derive(Debug, Clone, Copy)]
struct Best {
    generation: Option<i64>,
    pods: PodProgress,
    at: Option<Time>,
    /// This generation was healthy there, and then stopped being so.
    has_relapsed: bool,
    /// A hold has begun or ended since `at`, and has rewritten the times on the binding and the Work.
    spans_hold: bool,
}

impl Best {
    fn of(status: &WorkloadStatus, at: Option<Time>) -> Self {
        Self {
            generation: status.template_generation,
            pods: status.pod_progress(),
            at,
            has_relapsed: false,
            spans_hold: false,
        }
    }
}

impl Progress {
    pub(super) fn note(&mut self, old: &Binding, new: &Binding, now: Time) {
        let mut clusters = self.0.remove(&new.meta.key()).unwrap_or_default();
        if old.meta.generation != new.meta.generation {
            // Any other change to the spec starts a new rollout, whose counts begin again.
            if !changes_only_hold(old, new) {
                return;
            }
            let last_activity = old.meta.managers.reported.max(old.meta.last_change());
            for (cluster, status) in statuses(old).filter(|(cluster, _)| !old.spec.suspension.holds(cluster)) {
                clusters.entry(cluster.clone()).or_insert(Best::of(status, last_activity)).spans_hold = true;
            }
        }
        let before: BTreeMap<_, _> = statuses(old).collect();
        for (cluster, status) in statuses(new) {
            let Some(earlier) = before.get(cluster).filter(|earlier| **earlier != status) else { continue };
            let best = clusters.entry(cluster.clone()).or_insert(Best::of(earlier, old.meta.managers.reported));
            let pods = status.pod_progress();
            let is_healthy =
                |binding: &Binding| binding.reports(cluster).next().is_some_and(|one| one.health == Health::Healthy);
            if status.template_generation != best.generation || pods.began_again_since(best.pods) {
                *best = Best::of(status, Some(now));
            } else if is_healthy(old) && !is_healthy(new) {
                // The clock of a failure starts at the failure.
                *best = Best { has_relapsed: true, ..Best::of(status, Some(now)) };
            } else if pods > best.pods {
                *best = Best { pods, at: Some(now), ..*best };
            }
        }
        if !clusters.is_empty() {
            self.0.insert(new.meta.key(), clusters);
        }
    }

    pub(super) fn forget(&mut self, binding: &Key) {
        self.0.remove(binding);
    }

    pub fn has_relapsed(&self, binding: &Key, cluster: &Name) -> bool {
        self.0.get(binding).and_then(|clusters| clusters.get(cluster)).is_some_and(|best| best.has_relapsed)
    }

    /// As `last`, where a hold has begun or ended since.
    pub fn before_hold(&self, binding: &Key, cluster: &Name) -> Option<Time> {
        self.0.get(binding)?.get(cluster).filter(|best| best.spans_hold)?.at
    }

    /// `None` if no change has been seen there.
    pub fn last(&self, binding: &Key, cluster: &Name) -> Option<Time> {
        self.0.get(binding)?.get(cluster)?.at
    }
}

fn changes_only_hold(old: &Binding, new: &Binding) -> bool {
    let shares =
        |binding: &Binding| Vec::from_iter(binding.spec.clusters.iter().map(|one| (one.name.clone(), one.replicas)));
    let holds = |binding: &Binding| {
        Vec::from_iter(binding.spec.clusters.iter().map(|one| binding.spec.suspension.holds(&one.name)))
    };
    shares(old) == shares(new) && holds(old) != holds(new)
}

fn statuses(binding: &Binding) -> impl Iterator<Item = (&Name, &WorkloadStatus)> {
    binding.status.aggregated_status.iter().filter_map(|report| Some((&report.cluster_name, report.status.as_ref()?)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::time,
        testing::karmada::{binding, key, now},
    };

    /// The second of the last progress, given a status for each second as its updated and available replicas.
    fn last_progress(statuses: &[(i32, i32)]) -> Option<i64> {
        let bindings: Vec<Binding> = statuses
            .iter()
            .map(|(updated, available)| json!({"replicas": 5, "updatedReplicas": updated, "availableReplicas": available}))
            .map(|status| serde_json::from_value(binding(&[("a", 4, status)])).unwrap())
            .collect();
        let mut progress = Progress::default();
        for (pair, second) in bindings.windows(2).zip(1..) {
            progress.note(&pair[0], &pair[1], time::after(now(), second));
        }
        progress.last(&key(), &"a".into()).map(|at| (at - now()).num_seconds())
    }

    #[test]
    fn a_rising_count_is_progress_and_a_pod_that_keeps_crashing_is_not() {
        assert_eq!(last_progress(&[(1, 4), (2, 4), (3, 4)]), Some(2));
        assert_eq!(last_progress(&[(1, 3), (1, 4), (1, 3), (1, 4), (1, 3), (1, 4)]), Some(1));
        assert_eq!(last_progress(&[(1, 4), (1, 4)]), None);
    }
}
