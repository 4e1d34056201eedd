//! The pods that will not become available by themselves, with all that share a cause told as one.

use std::collections::BTreeMap;

use super::{
    analysis::{Analysis, UnavailablePod},
    progress::Progress,
    undo::undo_command,
};
use crate::{
    api::member::pod_fault::{PodFault, Symptom},
    api::{
        NextStep, command,
        kruise::{Lifecycle, annotation, label},
        next_step, secrets, text,
    },
    rollout::{Cause, Code, Severity},
};

pub fn of(analysis: &Analysis) -> Vec<Cause> {
    let mut alike: BTreeMap<_, Vec<&UnavailablePod>> = BTreeMap::new();
    for down in &analysis.down {
        let Some((rank, code, subject)) = kind_of(analysis, down) else { continue };
        alike.entry((rank, !analysis.inputs.is_updated(down.pod), code, subject)).or_default().push(down);
    }
    let mut causes: Vec<_> =
        alike.iter().filter_map(|((_, old, code, _), pods)| cause(analysis, *code, *old, pods)).collect();
    let fails_on_new = |(_, old, code, _): &(u8, bool, Code, &str)| {
        !old && !matches!(
            code,
            Code::HookWaiting | Code::SchedulingGated | Code::Unschedulable | Code::InPlaceDamaged | Code::PodStranded
        )
    };
    let (before, own): (Vec<_>, Vec<_>) =
        alike.iter().filter(|(kind, _)| fails_on_new(kind)).partition(|((_, _, code, _), _)| {
            let is_twin = |(_, old, other, _): &&(u8, bool, Code, &str)| *old && other == code;
            let old = alike.iter().filter(|(kind, _)| is_twin(kind)).map(|(_, pods)| pods.len()).sum::<usize>();
            // One bad pod among old ones that work says nothing against their revision.
            old * 2 > analysis.decision.figures.old.try_into().unwrap_or(0)
        });
    if !own.is_empty() {
        causes.extend(bad_release(analysis));
    } else if !before.is_empty() {
        let title = "the old pods fail in the same way, so going back will not help";
        let next = "look for what both revisions share: a ConfigMap, a Secret, a node, or a service that they need";
        causes.push(Cause::new(Code::FailedBefore, Severity::Warning, title, next));
    }
    causes
}

/// How plainly it is a cause, its code, and what tells two of that code apart.
fn kind_of<'a>(analysis: &Analysis, down: &UnavailablePod<'a>) -> Option<(u8, Code, &'a str)> {
    Some(match down.progress {
        Progress::Failing(fault, Symptom { image, .. }) => {
            let code = match fault {
                PodFault::ImagePull => Code::ImagePull,
                PodFault::Crash => Code::CrashLoop,
                PodFault::MissingConfig | PodFault::CannotCreate => Code::ContainerConfig,
                PodFault::Unschedulable | PodFault::MissingVolume => Code::Unschedulable,
                PodFault::Gated => Code::SchedulingGated,
            };
            (0, code, image)
        }
        Progress::Damaged => (1, Code::InPlaceDamaged, ""),
        Progress::Stranded => (1, Code::PodStranded, ""),
        Progress::NothingToUpdate => (1, Code::PodStranded, "updated"),
        Progress::Hooked { .. } => (2, Code::HookWaiting, down.pod.lifecycle.map_or("", Lifecycle::word)),
        Progress::Restarting if analysis.is_overdue(down.since) => (3, Code::InPlaceIncomplete, ""),
        Progress::Gated if analysis.is_overdue(down.since) => (3, Code::SchedulingGated, ""),
        Progress::Unready(_) if analysis.is_overdue(down.since) => (3, Code::PodNotReady, ""),
        _ => return None,
    })
}

fn cause(analysis: &Analysis, code: Code, old: bool, pods: &[&UnavailablePod]) -> Option<Cause> {
    let first = pods.iter().min_by_key(|down| down.since)?;
    let names: Vec<_> = pods.iter().map(|down| down.pod.meta.name.clone()).collect();
    let who = text::one_or_count(&names, if old { "old pod" } else { "pod" });
    let name = &first.pod.meta.name;
    let describe = analysis.kubectl(command!("describe pod"), name);
    let put_back =
        analysis.kubectl(command!("label pod"), name).and(command!("--overwrite {}=Normal", label::LIFECYCLE));
    let mut severity = if old { Severity::Warning } else { Severity::Blocking };
    let mut message = String::new();
    let (title, next) = match &first.progress {
        Progress::Gated => failure(analysis, PodFault::Gated, &Symptom::default(), &who, name),
        Progress::Failing(fault, trouble) => {
            message = secrets::shown_message("", &format!("{}: {}", trouble.reason, trouble.message));
            failure(analysis, *fault, trouble, &who, name)
        }
        Progress::Hooked { hook, wants } => {
            severity = if analysis.is_overdue(first.since) { Severity::Blocking } else { Severity::Note };
            message = first.progress.words(first.pod);
            let state = first.pod.lifecycle.map_or("", Lifecycle::word);
            (
                format!("{who} in {state}, waiting on the {hook} hook"),
                next_step![
                    format!("check the controller behind the hook, or {wants} yourself with "),
                    analysis.kubectl(command!("edit pod"), name)
                ],
            )
        }
        Progress::Stranded => {
            severity = if analysis.is_paused() { Severity::Warning } else { Severity::Blocking };
            (
                format!("{who} left in PreparingUpdate, with no update coming"),
                next_step!["let the update go further, or restore the hook's marks and run ", put_back],
            )
        }
        Progress::NothingToUpdate => {
            message = "It has the update revision already, as after a rollback. Leave the hook's marks, which keep it in service.".to_owned();
            (
                format!("{who} left in PreparingUpdate, with nothing to update"),
                next_step!["put it back with ", put_back],
            )
        }
        Progress::Damaged => {
            severity = Severity::Blocking;
            message = format!("{} or {} is missing or is not valid JSON", annotation::UPDATE_STATE, annotation::GRACE);
            (
                format!("the in-place update of {who} cannot be read"),
                next_step![
                    "have it replaced: ",
                    analysis.kubectl(command!("label pod"), name).and(command!("{}=true", label::DELETE))
                ],
            )
        }
        Progress::Restarting => {
            message =
                "the kubelet still reports the image ID from before the update; two tags of one image look like this"
                    .to_owned();
            (format!("{who} did not restart with the new image"), next_step!["look at ", describe, ", and at its node"])
        }
        _ => {
            message = first.progress.words(first.pod);
            (
                format!("{who} not ready, with no error reported"),
                next_step!["look for failing probes and missing volumes in ", describe],
            )
        }
    };
    let manifest = Some(format!("Pod {}", first.pod.meta.key()));
    Some(Cause { manifest, ..Cause::new(code, severity, title, next) }.saying(message).on(names).since(first.since))
}

fn failure(analysis: &Analysis, fault: PodFault, trouble: &Symptom, who: &str, pod: &str) -> (String, NextStep) {
    let container = trouble.container;
    let describe = analysis.kubectl(command!("describe pod"), pod);
    match fault {
        PodFault::ImagePull => (
            format!("image {} cannot be pulled for {who}", trouble.image),
            next_step!["check the image's name and the pull secret: ", describe],
        ),
        PodFault::Crash => (
            format!("container {container} keeps crashing in {who}"),
            next_step![
                "read its last words: ",
                analysis.kubectl(command!("logs"), pod).and(command!("-c {} --previous", container))
            ],
        ),
        PodFault::MissingConfig | PodFault::CannotCreate => (
            format!("container {container} cannot be created in {who}"),
            next_step!["supply the ConfigMap, Secret or setting that it lacks: ", describe],
        ),
        PodFault::MissingVolume => (
            format!("{who} cannot be scheduled"),
            next_step!["create or bind the PersistentVolumeClaim that it names: ", describe],
        ),
        PodFault::Gated => (
            format!("a scheduling gate holds {who}"),
            next_step!["check the controller that should remove the gate: ", describe],
        ),
        PodFault::Unschedulable => (
            format!("{who} cannot be scheduled"),
            next_step!["add capacity, or ease the pod's requests and constraints: ", describe],
        ),
    }
}

/// Only while the old revision shows that it can run, or no new pod has ever managed to.
fn bad_release(analysis: &Analysis) -> Option<Cause> {
    let figures = analysis.decision.figures;
    let revisions = &analysis.inputs.revisions;
    if !(figures.old > 0 || figures.down_new >= figures.new) {
        return None;
    }
    let previous = analysis.previous_revision()?;
    let title = format!(
        "revision {} is down on {} of the {} given it",
        revisions.update_hash,
        figures.down_new,
        text::count(figures.new.try_into().unwrap_or(0), "pod")
    );
    let unpause = analysis.is_paused().then(|| next_step![", then ", analysis.rollscope("resume")]);
    let next = next_step![format!("go back to {} with ", previous.hash()), undo_command(analysis, previous), unpause];
    Some(Cause::new(Code::BadRelease, Severity::Warning, title, next))
}
