//! Keeping one latest snapshot of a placement's scheduling policy.

use crate::api::{go_json, kubefleet::Placement};

pub fn hash(placement: &Placement) -> String {
    go_json::hash(&placement.spec.policy)
}
