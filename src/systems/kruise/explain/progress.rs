//! Where one pod stands, and what it waits for.

use crate::{
    api::member::pod_fault::{PodFault, Symptom, classify},
    api::{
        Time,
        kruise::{Hook, Lifecycle, Pod, condition},
        time,
    },
    rollout::TargetState,
    systems::kruise::decide::Inputs,
};

#[derive(Debug, Clone)]
pub enum Progress<'a> {
    Available,
    MinReady {
        until: Time,
    },
    Grace {
        until: Time,
    },
    /// Another controller must add or remove the hook's marks.
    Hooked {
        hook: &'static str,
        wants: String,
    },
    /// In `PreparingUpdate`, with no hook holding it and no update coming.
    Stranded,
    /// In `PreparingUpdate`, although it already has the update revision, as after a rollback.
    NothingToUpdate,
    Failing(PodFault, Symptom<'a>),
    /// A scheduling gate holds it.
    Gated,
    /// Its in-place annotations cannot be read.
    Damaged,
    /// Its images have changed in place, and the old ones still run.
    Restarting,
    Unready(&'static str),
}

impl<'a> Progress<'a> {
    /// `picked` says whether this pass would update the pod.
    pub fn of(pod: &'a Pod, inputs: &Inputs, picked: impl FnOnce() -> bool) -> Self {
        if inputs.is_available(pod) {
            return Self::Available;
        }
        if let Some(until) = inputs.available_at(pod) {
            return Self::MinReady { until };
        }
        if let Some(until) = pod.grace_ends() {
            return Self::Grace { until };
        }
        if pod.grace.is_some() || (pod.update.is_some() && pod.update_state().is_none()) {
            return Self::Damaged;
        }
        if pod.is_in(Lifecycle::PreparingUpdate) && pod.revision == inputs.revisions.update_hash {
            return Self::NothingToUpdate;
        }
        let hooked = hooked(pod, inputs);
        match (trouble(pod), hooked) {
            (Some((fault, symptom)), _)
                if fault != PodFault::Gated
                    && !pod.is_in(Lifecycle::PreparingUpdate)
                    && !pod.is_in(Lifecycle::PreparingDelete) =>
            {
                Self::Failing(fault, symptom)
            }
            (_, Some(hooked)) => hooked,
            _ if pod.is_in(Lifecycle::PreparingUpdate) && !inputs.is_updated(pod) && !picked() => Self::Stranded,
            _ if pod.is_mid_update() => Self::Restarting,
            (Some((PodFault::Gated, _)), _) => Self::Gated,
            _ if pod.node.is_empty() => Self::Unready("not scheduled yet"),
            _ if pod.is_ready() => Self::Unready("ready, and not yet back in state Normal"),
            _ if pod.conditions.get(condition::CONTAINERS_READY).is_some_and(|ready| ready.is_true()) => {
                Self::Unready("waiting for a readiness gate")
            }
            _ => Self::Unready("not ready yet"),
        }
    }

    pub fn since(&self, pod: &Pod, inputs: &Inputs) -> Option<Time> {
        match self {
            Self::Available | Self::MinReady { .. } => pod.serving_changed,
            Self::Hooked { .. } | Self::Stranded | Self::NothingToUpdate => pod.lifecycle_since().or(pod.started()),
            Self::Grace { .. } | Self::Damaged => pod.started(),
            Self::Restarting => {
                pod.started().map(|started| time::after(started, inputs.set.grace_seconds).min(inputs.now))
            }
            Self::Failing(..) | Self::Gated | Self::Unready(_) => pod.started().max(pod.serving_changed),
        }
    }

    pub fn timer(&self) -> Option<Time> {
        match self {
            Self::MinReady { until } | Self::Grace { until } => Some(*until),
            _ => None,
        }
    }

    /// Whether it is on its way, with no error and no timer.
    pub fn is_in_flight(&self) -> bool {
        matches!(self, Self::Hooked { .. } | Self::Restarting | Self::Gated | Self::Unready(_))
    }

    pub fn target_state(&self, since: Option<Time>) -> TargetState {
        match *self {
            Self::Available => TargetState::Ready,
            Self::MinReady { until } | Self::Grace { until } => {
                TargetState::Waiting { since: since.unwrap_or(until), until }
            }
            Self::Hooked { .. } | Self::Restarting | Self::Gated | Self::Unready(_) => TargetState::InFlight,
            Self::Stranded | Self::NothingToUpdate | Self::Failing(..) | Self::Damaged => TargetState::Failed,
        }
    }

    pub fn words(&self, pod: &Pod) -> String {
        match self {
            Self::Available => "ready".to_owned(),
            Self::MinReady { .. } => "minReadySeconds".to_owned(),
            Self::Grace { .. } => "grace period".to_owned(),
            Self::Hooked { hook, wants } => {
                format!("{}: the {hook} hook must {wants}", pod.lifecycle.map_or("", Lifecycle::word))
            }
            Self::Stranded | Self::NothingToUpdate => "left in PreparingUpdate".to_owned(),
            Self::Failing(_, trouble) if trouble.container.is_empty() => "cannot be scheduled".to_owned(),
            Self::Failing(_, trouble) => format!("{} in {}", trouble.reason, trouble.container),
            Self::Gated => "held by a scheduling gate".to_owned(),
            Self::Damaged => "unreadable in-place annotation".to_owned(),
            Self::Restarting => "restarting in place".to_owned(),
            Self::Unready(words) => (*words).to_owned(),
        }
    }
}

fn hooked<'a>(pod: &Pod, inputs: &Inputs) -> Option<Progress<'a>> {
    let hooks = inputs.hooks?;
    let (name, hook, to_remove): (_, &Option<Hook>, _) = match pod.lifecycle? {
        Lifecycle::PreparingNormal => ("preNormal", &hooks.pre_normal, false),
        Lifecycle::PreparingUpdate => ("inPlaceUpdate", &hooks.in_place_update, true),
        Lifecycle::Updated => ("inPlaceUpdate", &hooks.in_place_update, false),
        Lifecycle::PreparingDelete => ("preDelete", &hooks.pre_delete, true),
        _ => return None,
    };
    let marks = hook.as_ref()?.marks(&pod.meta, to_remove);
    (!marks.is_empty()).then(|| Progress::Hooked {
        hook: name,
        wants: format!("{} {}", if to_remove { "remove" } else { "add" }, marks.join(" and ")),
    })
}

fn trouble(pod: &Pod) -> Option<(PodFault, Symptom<'_>)> {
    let waiting = pod.init_containers.iter().chain(&pod.containers).filter_map(|container| {
        let waiting = pod.present_waiting(container)?;
        Some(Symptom {
            container: &container.name,
            image: &container.image,
            reason: &waiting.reason,
            message: &waiting.message,
        })
    });
    classify(pod.conditions.get(condition::SCHEDULED), waiting)
}
