//! The causes that KubeFleet and Karmada share where the hub cannot see a manifest's health.

use std::collections::{BTreeMap, BTreeSet};

use super::{Cause, Code, Counts, Severity, diagnosis::describe_on_member};
use crate::{
    api::{
        Identity, Name, Time, command,
        health::{Nature, Standing},
        member::edits::Edit,
        next_step, text, time,
    },
    state::FromMember,
};

/// How long a controller gets to write an object's first status.
const FIRST_STATUS_SECONDS: i64 = 15;

/// What the member adds where the hub's own standing says nothing either way. `None` while its answer is awaited.
/// `sent` is when the hub last gave it something new.
pub fn settle(on_hub: Standing, from_member: FromMember, sent: Option<Time>, now: Time) -> Option<Standing> {
    let standing = match from_member {
        _ if !on_hub.is_open() => on_hub,
        FromMember::Awaited => return None,
        FromMember::Live(live) => live.standing.clone(),
        FromMember::Absent => {
            Standing::Unknown("it is not on the member, where it may have been cleaned up".to_owned())
        }
        FromMember::Withheld(why) => Standing::Unknown(format!("it cannot be read on the member: {why}")),
        FromMember::Nothing | FromMember::Unread(_) | FromMember::Doubted(_) => on_hub,
    };
    Some(match standing {
        Standing::Unreported if first_status_due(sent) > Some(now) => {
            Standing::Underway("it has no status yet".to_owned())
        }
        Standing::Unreported => Standing::Unknown("it has no status".to_owned()),
        standing => standing,
    })
}

pub fn first_status_due(sent: Option<Time>) -> Option<Time> {
    sent.map(|sent| time::after(sent, FIRST_STATUS_SECONDS))
}

/// One manifest whose health cannot be told on one cluster.
pub struct Unchecked<'a> {
    pub cluster: &'a Name,
    pub manifest: &'a Identity,
    pub why: &'a str,
    pub was_read: bool,
}

pub fn unchecked<'a>(all: impl IntoIterator<Item = Unchecked<'a>>) -> Option<Cause> {
    let all: Vec<_> = all.into_iter().collect();
    let first = all.first()?;
    let manifests: BTreeSet<_> = all.iter().map(|one| one.manifest).collect();
    let clusters: BTreeSet<_> = all.iter().map(|one| one.cluster).collect();
    let title = format!("{} not checked", text::some_of(manifests.iter().map(|manifest| manifest.short()), 2));
    let look = describe_on_member(first.cluster, first.manifest);
    let rule = "add a [[health]] rule for its kind to the config file";
    let next = match (first.was_read, Nature::of(first.manifest)) {
        (true, Nature::Workload(_)) => next_step!["look at it with ", look],
        (true, _) => next_step!["look at it with ", look, format!(", or {rule}")],
        (false, _) => next_step![
            format!(
                "let rollscope read {}, through a context of that name or [members] in the config file, or look with ",
                first.cluster
            ),
            look
        ],
    };
    let message = format!("{} on {}: {}.", first.manifest.short(), first.cluster, first.why);
    let cause = Cause::new(Code::HealthUnknown, Severity::Warning, title, next).saying(message);
    let manifest = (manifests.len() == 1).then(|| first.manifest.to_string());
    Some(Cause { manifest, ..cause.on(clusters.into_iter().cloned().collect()) })
}

/// The reason of a rollout that lacks nothing but a check.
pub fn all_applied(counts: Counts, causes: &[Cause]) -> String {
    let unchecked = causes.iter().filter(|cause| cause.code == Code::HealthUnknown).map(|cause| &cause.title);
    format!("{}/{} applied; {}", counts.done + counts.unchecked, counts.total, text::some_of(unchecked, 2))
}

/// `words` are those of `Standing::Held`.
pub fn held(manifest: &Identity, words: &str, clusters: Vec<Name>) -> Cause {
    let title = format!("{} {words} on {}", manifest.short(), text::one_or_count(&clusters, "cluster"));
    let next = format!("when it is meant to go on, lift that hold in the spec of {manifest} on the hub");
    Cause {
        manifest: Some(manifest.to_string()),
        ..Cause::new(Code::WorkloadPaused, Severity::Note, title, next).on(clusters)
    }
}

/// The members that were asked and gave no answer that can be used.
pub fn unread<'a>(all: impl IntoIterator<Item = (&'a Name, FromMember<'a>)>) -> Vec<Cause> {
    let mut groups = BTreeMap::<_, (&str, Vec<Name>)>::new();
    for (cluster, from_member) in all {
        let (FromMember::Unread(why) | FromMember::Doubted(why)) = from_member else { continue };
        let is_doubted = matches!(from_member, FromMember::Doubted(_));
        groups.entry(is_doubted).or_insert((why, Vec::new())).1.push(cluster.clone());
    }
    let cause = |(is_doubted, (why, clusters)): (bool, (&str, Vec<Name>))| {
        let place = text::one_or_count(&clusters, "cluster");
        let cause = if is_doubted {
            let title = format!("the context for {place} does not seem to lead there, so it is not believed");
            let next = next_step![
                "name the right one under [members] in the config file; ",
                command!("kubectl config get-contexts"),
                " lists them"
            ];
            Cause::new(Code::MemberUnreadable, Severity::Warning, title, next)
        } else {
            let title = format!("{place} could not be read, so only the hub's word is known");
            let next = "check that you can reach it and have the role rollscope-member-viewer, or pass --no-members";
            Cause::new(Code::MemberUnreadable, Severity::Note, title, next)
        };
        cause.saying(why).on(clusters)
    };
    groups.into_iter().map(cause).collect()
}

/// `by kubectl-set at 10:02 UTC`, or nothing if nobody owns the field.
pub fn edited_by(edit: &Edit) -> String {
    let Some(editor) = &edit.editor else { return String::new() };
    let when = editor.at.map(|at| format!(" at {}", time::stamp(at))).unwrap_or_default();
    format!(", set by {}{when}", editor.manager)
}
