//! Causes that many rollouts share, so that one dead cluster reads as one problem.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Severity, Summary};
use crate::api::{Name, NextStep, RolloutKind, RolloutRef, text};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SharedCause {
    pub code: &'static str,
    pub cluster: Option<Name>,
    pub title: String,
    pub next: NextStep,
    pub rollouts: Vec<RolloutRef>,
}

/// Causes that lie with the hub, whichever cluster they show on.
const HUB_WIDE: [&str; 3] = ["controller-idle", "forbidden", "missing-data"];

/// The widest first. A rollout's trouble on a cluster that is down counts only as that cluster being down.
pub fn shared_causes<'a>(summaries: impl IntoIterator<Item = &'a Summary>) -> Vec<SharedCause> {
    let mut found = BTreeMap::new();
    for summary in summaries {
        let causes = || summary.causes.iter().filter(|cause| cause.severity != Severity::Note);
        let is_down = |code: &str| code.starts_with("cluster-");
        for cause in causes() {
            let hub_wide = HUB_WIDE.contains(&cause.code);
            let clusters = cause
                .clusters
                .iter()
                .filter(|_| !hub_wide && summary.rollout.kind != RolloutKind::CloneSet)
                // Failing on many clusters at once points at the release, not at any one of them.
                .filter(|cluster| {
                    is_down(cause.code)
                        || (cause.severity == Severity::Blocking
                            && cause.clusters.len() == 1
                            && !causes().any(|other| is_down(other.code) && other.clusters.contains(cluster)))
                });
            for cluster in clusters.map(Some).chain(hub_wide.then_some(None)) {
                let (_, rollouts) = found.entry((cause.code, cluster)).or_insert((cause, Vec::<RolloutRef>::new()));
                if rollouts.last() != Some(&summary.rollout) {
                    rollouts.push(summary.rollout.clone());
                }
            }
        }
    }
    let mut shared: Vec<_> = found
        .into_iter()
        .filter(|(_, (_, rollouts))| rollouts.len() > 1)
        .map(|((code, cluster), (cause, rollouts))| {
            let what = match (cluster, code) {
                (None, "controller-idle") => "no controller is acting on the hub".to_owned(),
                (None, _) => cause.title.clone(),
                (Some(cluster), "cluster-silent") => format!("{cluster} sends no heartbeat"),
                (Some(cluster), code) => {
                    format!("{cluster}: {}", code.trim_start_matches("cluster-").replace('-', " "))
                }
            };
            let next = if cause.clusters.len() > 1 && cluster.is_some() {
                "look at that cluster first".into()
            } else {
                cause.next.clone()
            };
            SharedCause {
                code,
                cluster: cluster.cloned(),
                title: format!("{what}, which affects {}", text::count(rollouts.len(), "rollout")),
                next,
                rollouts,
            }
        })
        .collect();
    shared.sort_by_key(|cause| std::cmp::Reverse(cause.rollouts.len()));
    shared
}
