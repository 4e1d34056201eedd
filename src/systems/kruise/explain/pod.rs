//! One pod up close: the conditions that it must pass, and its containers.

use serde_json::json;

use super::{analysis::Analysis, progress::Progress, targets};
use crate::{
    api::{
        Kind, Name,
        kruise::{Container, Pod, condition},
        kubefleet::Identity,
        secrets, text,
    },
    page::{Line, Page, Row, Tone, parts},
    rollout::{Check, Manifest, Outcome, TargetDetail, TargetState, Trouble, WorkDetail, wording::look},
    state::kruise::Family,
    systems::kruise::decide::How,
};

pub fn find<'a>(family: &Family<'a>, name: &Name) -> Option<&'a Pod> {
    family.active.iter().chain(&family.inactive).copied().find(|pod| pod.meta.name == *name)
}

fn if_false(analysis: &Analysis, pod: &Pod) -> Outcome {
    if targets::target(analysis, pod, None).state == TargetState::Failed { Outcome::Failed } else { Outcome::Underway }
}

pub fn target(analysis: &Analysis, pod: &Pod) -> TargetDetail {
    let check = |title, name| {
        pod.conditions.get(name).map(|condition| Check::of(title, Some(condition), if_false(analysis, pod)))
    };
    let updated = if analysis.inputs.is_updated(pod) {
        Check { since: pod.started(), ..Check::new("Updated", Outcome::Passed) }
    } else {
        Check::new("Update to come", Outcome::Held)
    };
    let conditions = [
        ("Scheduled", condition::SCHEDULED),
        ("Containers ready", condition::CONTAINERS_READY),
        ("In-place gate", condition::IN_PLACE_READY),
        ("Ready", condition::READY),
    ];
    let progress = analysis.progress(pod);
    let trouble = (!matches!(progress, Progress::Available)).then(|| Trouble {
        outcome: if_false(analysis, pod),
        title: progress.words(pod),
        message: match progress {
            Progress::Failing(_, symptom) => secrets::shown_message("", symptom.message),
            _ => String::new(),
        },
    });
    let checks = [updated].into_iter().chain(conditions.into_iter().filter_map(|(title, name)| check(title, name)));
    TargetDetail { checks: checks.collect(), troubles: trouble.into_iter().collect() }
}

pub fn detail(analysis: &Analysis, name: &Name) -> WorkDetail {
    let mut detail = WorkDetail {
        noun: "Containers",
        columns: ["STARTED", "READY"],
        about: Page::titled(Line::plain("Pod")),
        ..WorkDetail::default()
    };
    let Some(pod) = find(analysis.family, name) else {
        detail.about.text(Tone::Faint, "The pod has been deleted.");
        return detail;
    };
    let waiting = &analysis.decision.waiting;
    let update = waiting.iter().position(|other| other.meta.name == *name).map(|place| {
        let how = targets::how_words(&How::from_revision(&pod.revision, &analysis.inputs), analysis.set.policy);
        format!("{} of {} in line, {how}", text::ordinal(place + 1), waiting.len())
    });
    detail.about.facts([
        ("Node", if pod.node.is_empty() { "none yet".to_owned() } else { pod.node.to_string() }),
        ("Lifecycle", pod.lifecycle.map(|state| state.word().to_owned()).unwrap_or_default()),
        ("Revision", pod.revision.to_string()),
        ("Update", update.unwrap_or_default()),
    ]);
    detail.about.rows.push(Row::Blank);
    parts::conditions(&mut detail.about, &pod.conditions, None, "Pod", analysis.now);
    let if_false = if_false(analysis, pod);
    detail.manifests =
        pod.init_containers.iter().chain(&pod.containers).map(|each| container(pod, each, if_false)).collect();
    detail
}

fn container(pod: &Pod, container: &Container, if_false: Outcome) -> Manifest {
    let status = container.status.as_ref();
    let waiting = container.waiting();
    let check = |name, holds: bool| match status {
        None => Check::new(name, Outcome::Unknown).noting("no status"),
        Some(_) => Check::new(name, if holds { Outcome::Passed } else { if_false }),
    };
    let held = pod.grace.as_ref().and_then(|grace| grace.value.as_ref()?.container_images.get(&container.name));
    let coming = held.or_else(|| pod.update_state()?.next_container_images.get(&container.name));
    let mut conditions = Page::default();
    conditions.facts([
        (
            "Waiting",
            waiting
                .map(|waiting| format!("{} {}", waiting.reason, secrets::shown_message("", &waiting.message)))
                .unwrap_or_default(),
        ),
        (
            if waiting.is_some() { "Last ran" } else { "Runs" },
            status.map(|status| status.image.to_string()).unwrap_or_default(),
        ),
        ("Gets next", coming.map(ToString::to_string).unwrap_or_default()),
        ("Restarts", look::figure(status.map(|status| status.restart_count))),
    ]);
    Manifest {
        holder: (Kind::Pod, pod.meta.key()),
        identity: Identity { kind: "Container".into(), name: container.name.clone(), ..Identity::default() },
        checks: [check("Started", waiting.is_none()), check("Ready", status.is_some_and(|status| status.ready))],
        conditions,
        // The rest of a container's spec is not kept, and its variables often hold credentials.
        body: json!({"name": container.name, "image": container.image}),
        drift: None,
    }
}
