//! Why each cluster is picked for a policy, told by one of its bindings.

use super::members::Members;
use crate::{
    api::{Name, RolloutRef},
    rollout::{Moment, Pick},
    systems::karmada::explain::pick,
};

pub fn of(moment: Moment, rollout: &RolloutRef, clusters: &[Name]) -> Vec<Pick> {
    let picks = |members: &Members| {
        let own = || members.all.iter().filter(|member| !member.is_dependency && member.analysis.is_some());
        let pick = |cluster: &Name| {
            let member = own().find(|member| member.copy(cluster).is_some()).or(own().next())?;
            let pick = pick::of(member.analysis.as_ref()?, cluster);
            Some(Pick { reason: format!("{}: {}", member.rollout.key.name, pick.reason), ..pick })
        };
        clusters.iter().filter_map(pick).collect()
    };
    Members::with(moment, rollout, picks).unwrap_or_default()
}
