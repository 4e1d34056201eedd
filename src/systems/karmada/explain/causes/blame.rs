//! What changed last before a workload began to fail. A release is blamed only if things were well until it came.

use super::{Analysis, dependencies, overrides};
use crate::{
    api::{Name, command, next_step, text::one_or_count, time},
    rollout::{Cause, Code, Severity, Shipment},
    systems::karmada::{
        decide::copies::{ClusterCopy, Stage},
        explain::analysis::non_empty,
    },
};

pub fn all(analysis: &Analysis) -> Vec<Cause> {
    if !analysis.copies.iter().any(|copy| matches!(copy.stage, Stage::Failed | Stage::Unhealthy)) {
        return Vec::new();
    }
    let is_failing = |copy: &ClusterCopy| {
        let has_room = analysis.unschedulable(copy.name).is_none_or(|count| count == 0);
        copy.outage.is_none()
            && (copy.stage == Stage::Failed || copy.stage == Stage::Unhealthy && has_room && analysis.has_stalled(copy))
    };
    let failing = analysis.names(is_failing);
    let found = mounted_edit(analysis, &failing)
        .or_else(|| overrides::bad_edit(analysis, &failing))
        .or_else(|| relabelled(analysis, &failing))
        .or_else(|| dependencies::left_behind(analysis))
        .or_else(|| bad_release(analysis, &failing));
    found.into_iter().collect()
}

fn mounted_edit(analysis: &Analysis, failing: &[Name]) -> Option<Cause> {
    let (what, at) = dependencies::changed_last(analysis)?;
    let has_later_override = analysis.latest.overrides.iter().any(|policy| policy.meta.last_change() > Some(at));
    // With no old pod left, the last release had finished, so this is no rollout that is merely under way.
    let has_relapsed = |copy: &ClusterCopy| {
        let status = copy.report.and_then(|report| report.status.as_ref());
        copy.stage == Stage::Unhealthy && status.is_some_and(|status| status.updated == status.replicas)
    };
    let clusters = non_empty(analysis.names(|copy| failing.contains(copy.name) || has_relapsed(copy)))?;
    if has_later_override {
        return None;
    }
    let title = format!("{what}, which its pods mount, is what changed last, so that edit may be bad");
    let next = format!(
        "put back what {what} had before; going back to an earlier {} will not help",
        analysis.binding.spec.resource.kind
    );
    let severity = if failing.is_empty() { Severity::Note } else { Severity::Warning };
    let cause = Cause::new(Code::BadRelease, severity, title, next);
    Some(
        cause
            .saying(format!("It was edited after {} was.", analysis.binding.spec.resource))
            .on(clusters)
            .since(Some(at))
            .blaming(what),
    )
}

/// A Work that was rewritten just after its Cluster was edited, with no edit of the template or an override.
fn relabelled(analysis: &Analysis, failing: &[Name]) -> Option<Cause> {
    let policy = analysis.latest.overrides.first()?;
    let edits = analysis.latest.overrides.iter().map(|policy| policy.meta.last_change());
    let edited = edits.chain([analysis.family.template()?.last_change()]).max()?;
    let relabelled = |copy: &ClusterCopy| {
        let at = analysis.family.cluster(copy.name)?.meta.managers.edited?;
        let rewritten = copy.work?.meta.managers.edited?;
        (Shipment::is_separate_edit(Some(at), edited) && (at..=time::after(at, 10)).contains(&rewritten)).then_some(at)
    };
    let clusters = non_empty(analysis.names(|copy| failing.contains(copy.name) && relabelled(copy).is_some()))?;
    let what = format!("the Cluster of {}", one_or_count(&clusters, "cluster"));
    let title = format!("{what} is what changed last, and its labels choose an override's rules");
    let labels = command!("kubectl get clusters.cluster.karmada.io {} --show-labels", clusters[0]);
    let next = next_step!["compare ", labels, format!(" with {}", policy.title())];
    Some(Cause::new(Code::ClusterRelabelled, Severity::Warning, title, next).on(clusters).blaming(what))
}

fn bad_release(analysis: &Analysis, failing: &[Name]) -> Option<Cause> {
    let may_be_blamed = |copy: &ClusterCopy| {
        failing.contains(copy.name)
            && copy.diagnosis.as_ref().is_none_or(|diagnosis| diagnosis.may_be_of_release())
            && !analysis.moment.state.progress.has_relapsed(&analysis.rollout.key, copy.name)
    };
    let clusters = non_empty(analysis.names(may_be_blamed))?;
    let template = &analysis.binding.spec.resource;
    let is_proven = analysis.copies.iter().any(|copy| copy.is_updated() && copy.is_done());
    let can_go_back = matches!(&*template.kind, "Deployment" | "StatefulSet" | "DaemonSet");
    let latest = analysis.latest.generation.filter(|latest| *latest > 1 && can_go_back && !is_proven)?;
    let title = format!("generation {latest} is ready nowhere, so the release itself may be bad");
    let next = next_step!["to go back: ", command!("rollscope undo {}", analysis.advised)];
    Some(Cause::new(Code::BadRelease, Severity::Warning, title, next).on(clusters))
}
