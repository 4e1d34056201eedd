//! Whether the latest release is what is wrong, and what it changed.

use std::collections::BTreeMap;

use super::{
    Analysis, overrides,
    suspicion::{is_failing, may_be_blamed},
};
use crate::{
    api::{
        Name, command,
        kubefleet::{Identity, ResourceSnapshot},
        next_step, text, time,
    },
    rollout::{Cause, Code, Severity, TargetState},
    systems::kubefleet::{
        decide::rolling_update::{ClassifiedBinding, Role},
        explain::{health, health::Health, revisions},
    },
};

pub fn of(analysis: &Analysis) -> Option<Cause> {
    overrides::bad_edit(analysis).or_else(|| relabelled(analysis)).or_else(|| bad_release(analysis))
}

/// An override chooses its rules by a cluster's labels, so an edit of those changes what the cluster is sent.
fn relabelled(analysis: &Analysis) -> Option<Cause> {
    let overrides = analysis.family.overrides();
    let by_label = overrides.iter().find(|one| one.rules().iter().any(|rule| !rule.matches(&Default::default())))?;
    let edited_just_before = |(slot, health): (&ClassifiedBinding, &Health)| {
        if !is_failing(health) {
            return None;
        }
        let edited = health.member.as_ref()?.meta().managers.edited?;
        let began = health.faults.iter().map(|fault| fault.since).min()??;
        let is_later = Some(edited) > health::started(&slot.binding, analysis.moment);
        (is_later && (edited..=time::after(edited, 60)).contains(&began)).then(|| (slot.cluster().clone(), edited))
    };
    let (cluster, edited) = analysis.slots().find_map(edited_just_before)?;
    let title = format!("MemberCluster {cluster} is what changed last, and its labels choose an override's rules");
    let next = next_step![
        "compare ",
        command!("kubectl get membercluster {} --show-labels", cluster),
        format!(" with {}", by_label.title())
    ];
    Some(
        Cause::new(Code::ClusterRelabelled, Severity::Warning, title, next)
            .blaming(format!("MemberCluster {cluster}"))
            .on(vec![cluster])
            .since(Some(edited)),
    )
}

/// The manifests that one snapshot has added, changed or dropped since another.
fn changed(analysis: &Analysis, from: &ResourceSnapshot, to: &ResourceSnapshot) -> Vec<Identity> {
    let fingerprints = |master| -> BTreeMap<&Identity, u64> {
        let parts = analysis.family.snapshot_group(master).unwrap_or_default();
        parts.into_iter().flat_map(|part| part.selected().zip(part.fingerprints.iter().copied())).collect()
    };
    let before = fingerprints(from);
    let after = fingerprints(to);
    let dropped = before.keys().filter(|manifest| !after.contains_key(*manifest));
    let edited = after.keys().filter(|manifest| before.get(*manifest) != after.get(*manifest));
    edited.chain(dropped).map(|manifest| (*manifest).clone()).collect()
}

/// Failures on the latest snapshot alone point at the release.
fn bad_release(analysis: &Analysis) -> Option<Cause> {
    let family = &analysis.family;
    let on = |role| analysis.slots().filter(move |(slot, _)| slot.role == role);
    let blamed = on(Role::UpToDate).filter(|(slot, health)| may_be_blamed(analysis, slot, health));
    let clusters: Vec<Name> = blamed.map(|(slot, _)| slot.cluster().clone()).collect();
    let is_proven = on(Role::UpToDate).any(|(_, health)| health.state == TargetState::Ready);
    let failed_before = on(Role::FailedUpdate).any(|(_, health)| is_failing(health));
    if clusters.is_empty() || is_proven || failed_before {
        return None;
    }
    let latest = family.latest.filter(|latest| revisions::repeated(family, latest).is_none())?;
    let previous = revisions::previous(family)?;
    let index = latest.index()?;
    let previous_index = previous.index()?;
    let title = format!("snapshot {index} is ready nowhere, so the release itself may be bad");
    let what = text::some_of(changed(analysis, previous, latest).iter().map(Identity::short), 3);
    let next = next_step![
        format!("to go back to snapshot {previous_index}: "),
        command!("rollscope undo {}", analysis.rollout)
    ];
    let cause = Cause::new(Code::BadRelease, Severity::Warning, title, next).on(clusters);
    Some(if what.is_empty() { cause } else { cause.saying(format!("It changed {what}.")).blaming(what) })
}
