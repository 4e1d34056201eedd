//! The kinds without which a search for rollouts misses some.

use std::collections::BTreeMap;

use super::{Gap, Scope, State, karmada};
use crate::api::{Failure, Kind, Problem, RolloutKind, command, next_step, text};

/// What rollouts are being chosen by.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Criterion {
    /// Nothing, or their labels.
    OwnObject,
    /// A placement's clusters are named by its bindings.
    Cluster,
    /// A pause is kept on a staged run or on a Karmada policy, where there is one.
    PauseTag,
}

/// The kinds that exist and could not be listed, each with the reason.
#[derive(Debug, Clone, Default)]
pub struct Unlisted(pub BTreeMap<Kind, String>);

impl Unlisted {
    pub fn of(state: &State, scope: &Scope, criterion: Criterion) -> Self {
        let mut gaps = Vec::new();
        for kind in scope.rollout_kinds() {
            gaps.extend(state.feed(kind.kind()).gap(kind.kind()));
            let mut keys = state.table(kind.kind()).keys().peekable();
            if keys.peek().is_none() {
                continue;
            }
            let needed = match (criterion, kind) {
                (Criterion::Cluster, RolloutKind::ClusterPlacement) => Kind::ClusterBinding,
                (Criterion::Cluster, RolloutKind::Placement) => Kind::Binding,
                (Criterion::PauseTag, RolloutKind::ClusterPlacement) => Kind::ClusterUpdateRun,
                (Criterion::PauseTag, RolloutKind::Placement) => Kind::UpdateRun,
                (Criterion::PauseTag, RolloutKind::KarmadaBinding | RolloutKind::KarmadaClusterBinding) => {
                    gaps.extend(keys.filter_map(|key| karmada::Family::of(state, key).ok()?.policy_gap()));
                    continue;
                }
                _ => continue,
            };
            gaps.extend(state.feed(needed).gap(needed));
        }
        let reason = |gap| match gap {
            Gap::Unavailable(_, Failure::NotServed | Failure::NotInDump) => None,
            Gap::Unavailable(kind, Failure::Forbidden(_)) => Some((kind, "forbidden".to_owned())),
            Gap::Unavailable(kind, failure) => Some((kind, failure.to_string())),
            Gap::Loading(kind) => Some((kind, "no answer yet".to_owned())),
            Gap::Unreadable { .. } | Gap::Missing { .. } => None,
        };
        Self(gaps.into_iter().filter_map(reason).collect())
    }

    /// An error if any kind is missing.
    pub fn check(&self) -> Result<(), Problem> {
        let Some(first) = self.0.keys().next() else { return Ok(()) };
        let kinds = self.0.iter().map(|(kind, why)| format!("{} ({why})", kind.qualified()));
        Err(Problem::new(
            format!("some rollouts may have been missed, as these could not be listed: {}", text::some_of(kinds, 5)),
            next_step![
                "once ",
                command!("kubectl get {} -A", first.qualified()),
                " works, do this again, which is safe; if you may read only one namespace, pass -n NAMESPACE"
            ],
        ))
    }
}
