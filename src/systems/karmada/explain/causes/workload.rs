//! What the workload's own status says on each cluster.

use std::collections::BTreeMap;

use super::{
    Analysis, overrides,
    parts::{about_template, slow_since},
};
use crate::{
    api::{
        Command, Name, command, next_step, secrets, text,
        text::one_or_count,
        workload::{Standing, Workload},
    },
    rollout::{Cause, Code, Severity},
    systems::karmada::{
        decide::copies::{ClusterCopy, Stage},
        explain::analysis::non_empty,
    },
};

fn on_member(analysis: &Analysis, cluster: &Name, verb: Command) -> Command {
    Command::on_member(cluster).and(verb).in_namespace(&analysis.binding.spec.resource.namespace)
}

fn subject(analysis: &Analysis) -> String {
    analysis.binding.spec.resource.identity().short()
}

pub fn failures(analysis: &Analysis) -> Vec<Cause> {
    let mut alike = BTreeMap::<_, Vec<Name>>::new();
    for copy in analysis.copies.iter().filter(|copy| copy.stage == Stage::Failed) {
        if let Some(Standing::Failed { reason, message }) = &copy.standing {
            alike.entry((reason, message)).or_default().push(copy.name.clone());
        }
    }
    let cause = |((reason, message), clusters): ((&Name, &Name), Vec<Name>)| {
        let title = format!("{} has failed on {}: {reason}", subject(analysis), one_or_count(&clusters, "cluster"));
        let next =
            next_step!["look at its pods on the member: ", on_member(analysis, &clusters[0], command!("get pods"))];
        let cause = Cause::new(Code::WorkloadFailed, Severity::Blocking, title, next);
        about_template(analysis, cause.saying(secrets::shown_message("", message)).on(clusters))
    };
    alike.into_iter().map(cause).collect()
}

pub fn bad_release(analysis: &Analysis) -> Vec<Cause> {
    let is_failing = |copy: &ClusterCopy| {
        let has_room = analysis.unschedulable(copy.name).is_none_or(|count| count == 0);
        copy.outage.is_none()
            && (copy.stage == Stage::Failed || copy.stage == Stage::Unhealthy && has_room && analysis.has_stalled(copy))
    };
    let failing = analysis.names(is_failing);
    if let Some(cause) = overrides::bad_edit(analysis, &failing) {
        return vec![cause];
    }
    let is_proven = analysis.copies.iter().any(|copy| copy.is_updated() && copy.is_done());
    let can_go_back = matches!(&*analysis.binding.spec.resource.kind, "Deployment" | "StatefulSet" | "DaemonSet");
    let latest = analysis.latest.generation.filter(|latest| *latest > 1 && can_go_back && !is_proven);
    let cause = |(latest, clusters)| {
        let title = format!("generation {latest} is ready nowhere, so the release itself may be bad");
        let next = next_step!["to go back: ", command!("rollscope undo {}", analysis.advised)];
        Cause::new(Code::BadRelease, Severity::Warning, title, next).on(clusters)
    };
    latest.zip(non_empty(failing)).map(cause).into_iter().collect()
}

/// Clusters that have stalled are told apart from those that are still moving.
pub fn unfinished(analysis: &Analysis) -> Vec<Cause> {
    let stages = [Stage::Unhealthy, Stage::Short, Stage::HealthUnknown, Stage::Unconfirmed];
    let groups = [true, false].into_iter().flat_map(|has_stalled| stages.map(|stage| (stage, has_stalled)));
    let cause = |(stage, has_stalled)| {
        let is_unexplained = |copy: &&ClusterCopy| {
            copy.outage.is_none() && analysis.unschedulable(copy.name).is_none_or(|count| count == 0)
        };
        let copies =
            analysis.copies.iter().filter(|copy| copy.stage == stage && analysis.has_stalled(copy) == has_stalled);
        describe(analysis, &copies.filter(is_unexplained).collect::<Vec<_>>(), has_stalled)
    };
    groups.filter_map(cause).collect()
}

fn describe(analysis: &Analysis, copies: &[&ClusterCopy], has_stalled: bool) -> Option<Cause> {
    let (first, template) = (copies.first()?, &analysis.binding.spec.resource);
    let clusters: Vec<_> = copies.iter().map(|copy| copy.name.clone()).collect();
    let show = |verb| command!("{} {} {}", verb, template.kind.to_lowercase(), template.name);
    let (code, words, message, verb) = match first.stage {
        Stage::Unhealthy => {
            let message = if !has_stalled {
                "its pods may still be starting"
            } else if template.workload() == Some(Workload::Job) {
                "the control plane cannot tell a long Job from one whose pods never start"
            } else if clusters.iter().all(|name| analysis.rules_out_capacity(name)) {
                "no pod has been unschedulable for long, so suspect the image, a probe, a volume or a quota"
            } else {
                "the control plane cannot tell a bad image from a lack of capacity"
            };
            let words = if first.left().is_some() { "is not done" } else { "is not healthy" };
            (Code::WorkloadUnhealthy, words, message, command!("get pods"))
        }
        Stage::Short => (
            Code::ShortOfShare,
            "is called healthy but is short of its share",
            "the new share has not reached it",
            show("get"),
        ),
        Stage::Unconfirmed => (
            Code::NotApplied,
            "is being applied",
            "its Work has just changed, and no new status has come back",
            show("get"),
        ),
        _ => (
            Code::HealthUnknown,
            "reports no health",
            "its status has not come back, or Karmada has no health interpreter for this kind",
            show("describe"),
        ),
    };
    let common = first.left().filter(|left| copies.iter().all(|copy| copy.left() == Some(left)));
    let each =
        copies.iter().filter(|_| common.is_none()).filter_map(|copy| Some(format!("{}: {}", copy.name, copy.left()?)));
    let message = Some(text::some_of(each, 4))
        .filter(|each| !each.is_empty())
        .map_or(message.to_owned(), |each| format!("{each}; {message}"));
    let common = common.map(|left| format!(": {left}")).unwrap_or_default();
    let title = format!("{} {words} on {}{common}", subject(analysis), one_or_count(&clusters, "cluster"));
    let next = next_step!["look on the member: ", on_member(analysis, first.name, verb)];
    let cause = about_template(analysis, Cause::new(code, Severity::Note, title, next).saying(message).on(clusters));
    let since = copies.iter().map(|copy| analysis.moved(copy)).min().flatten();
    Some(if first.stage == Stage::Unconfirmed { cause } else { slow_since(analysis, since, cause) })
}

pub fn unknown_versions(analysis: &Analysis) -> Vec<Cause> {
    let cause = |clusters: Vec<Name>| {
        let title = format!("the version that runs on {} is not known", one_or_count(&clusters, "cluster"));
        let template = &analysis.binding.spec.resource;
        let get = command!("get {} {} -o yaml", template.kind.to_lowercase(), template.name);
        let next = next_step!["look on the member: ", on_member(analysis, &clusters[0], get)];
        let message = "Its Work may have changed since dispatching was suspended, and Karmada does not record which manifest it last applied.";
        // Without a pause, only the Work itself is still held, and the controller owes a dispatch.
        let cause = Cause::new(Code::VersionUnknown, Severity::Note, title, next).saying(message).on(clusters);
        if analysis.is_paused() { cause } else { slow_since(analysis, analysis.changed, cause) }
    };
    non_empty(analysis.names(|copy| copy.stage == Stage::VersionUnknown)).map(cause).into_iter().collect()
}
