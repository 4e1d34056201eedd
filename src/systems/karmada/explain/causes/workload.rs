//! What the workload's own status says on each cluster.

use super::{
    Analysis,
    parts::{about_template, slow_since},
};
use crate::{
    api::{Command, Name, command, next_step, text, text::one_or_count},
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

/// Clusters that have stalled are told apart from those that are still moving.
pub fn unfinished(analysis: &Analysis) -> Vec<Cause> {
    let stages = [Stage::Unhealthy, Stage::Short, Stage::HealthUnknown, Stage::Unconfirmed];
    let groups = [true, false].into_iter().flat_map(|has_stalled| stages.map(|stage| (stage, has_stalled)));
    let cause = |(stage, has_stalled)| {
        let is_unexplained = |copy: &&ClusterCopy| {
            copy.outage.is_none()
                && copy.deep_diagnosis().is_none()
                && analysis.unschedulable(copy.name).is_none_or(|count| count == 0)
        };
        let copies =
            analysis.copies.iter().filter(|copy| copy.stage == stage && analysis.has_stalled(copy) == has_stalled);
        describe(analysis, &copies.filter(is_unexplained).collect::<Vec<_>>(), has_stalled)
    };
    groups.filter_map(cause).collect()
}

fn describe(analysis: &Analysis, copies: &[&ClusterCopy], has_stalled: bool) -> Option<Cause> {
    let first = copies.first()?;
    let template = &analysis.binding.spec.resource;
    let clusters: Vec<_> = copies.iter().map(|copy| copy.name.clone()).collect();
    let show = |verb| command!("{} {} {}", verb, template.kind.to_lowercase(), template.name);
    let (code, words, message, verb) = match first.stage {
        Stage::Unhealthy if template.workload().is_none() => {
            (Code::WorkloadUnhealthy, "is not ready", "", show("describe"))
        }
        Stage::Unhealthy => {
            let message = if !has_stalled {
                "its pods may still be starting"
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
        _ => (Code::HealthUnknown, "reports no health", "its status has not come back", show("describe")),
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
