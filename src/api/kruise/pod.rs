//! A pod, with what each pass asks of it worked out once. Of its spec only the images are kept.

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{Grace, JsonAnnotation, Lifecycle, UpdateState, annotation, condition, hash_of, label};
use crate::api::{Conditions, Meta, Name, Time, null_as_default, time, whole_number};

/// In update order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum PodPhase {
    #[default]
    Pending,
    Unknown,
    Running,
    Finished,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "Wire")]
pub struct Pod {
    pub meta: Meta,
    pub node: Name,
    pub phase: PodPhase,
    pub conditions: Conditions,
    pub gates: Box<[Name]>,
    pub containers: Box<[Container]>,
    pub init_containers: Box<[Container]>,
    /// The hash of the revision that it is at.
    pub revision: Name,
    pub lifecycle: Option<Lifecycle>,
    pub labelled_for_deletion: bool,
    /// Whether the `Ready` condition is `True`, and when it last changed.
    pub serving: bool,
    pub serving_changed: Option<Time>,
    /// Whether `InPlaceUpdateReady` is `True`, where that condition exists.
    pub gate_open: Option<bool>,
    /// Whether it has the gate `KruisePodReady`, with no condition for it yet.
    pub hook_gate_is_unset: bool,
    /// The most of any container, then of any sidecar.
    pub restarts: (i32, i32),
    pub deletion_cost: i32,
    pub update: Option<JsonAnnotation<UpdateState>>,
    pub grace: Option<JsonAnnotation<Grace>>,
}

#[derive(Debug, Clone, Default)]
pub struct Container {
    pub name: Name,
    pub image: Name,
    pub status: Option<ContainerStatus>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    name: Name,
    pub image: Name,
    #[serde(rename = "imageID")]
    pub image_id: Name,
    pub ready: bool,
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub restart_count: i32,
    #[serde(deserialize_with = "null_as_default")]
    pub state: ContainerState,
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct ContainerState {
    pub waiting: Option<Box<Waiting>>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Waiting {
    pub reason: Name,
    pub message: Name,
}

impl Container {
    pub fn waiting(&self) -> Option<&Waiting> {
        self.status.as_ref()?.state.waiting.as_deref()
    }

    fn has_left(&self, image_id: &str) -> bool {
        self.status.as_ref().is_some_and(|status| status.image_id != image_id) || self.reports_its_image()
    }

    /// Whether the kubelet reports the image that the spec asks for.
    pub fn reports_its_image(&self) -> bool {
        self.status.as_ref().is_some_and(|status| {
            status.image == self.image
                || (!self.image.contains(':') && status.image.strip_suffix(":latest") == Some(&self.image))
        })
    }
}

impl Pod {
    pub fn is_active(&self) -> bool {
        !self.meta.is_deleting() && self.phase != PodPhase::Finished
    }

    pub fn is_ready(&self) -> bool {
        self.phase == PodPhase::Running && self.serving && self.gate_open != Some(false)
    }

    /// Available but for `minReadySeconds`.
    pub fn is_in_service(&self) -> bool {
        self.is_ready() && matches!(self.lifecycle, None | Some(Lifecycle::Normal))
    }

    pub fn is_available(&self, min_ready_seconds: i64, now: Time) -> bool {
        self.is_in_service()
            && (min_ready_seconds <= 0
                || self.serving_changed.is_some_and(|since| time::after(since, min_ready_seconds) < now))
    }

    pub fn is_in(&self, state: Lifecycle) -> bool {
        self.lifecycle == Some(state)
    }

    pub fn has_gate(&self, gate: &str) -> bool {
        self.gates.iter().any(|name| name == gate)
    }

    pub fn id(&self) -> Option<&Name> {
        self.meta.labels.get(label::INSTANCE_ID)
    }

    pub fn container(&self, name: &str) -> Option<&Container> {
        self.containers.iter().find(|container| container.name == name)
    }

    pub fn lifecycle_since(&self) -> Option<Time> {
        time::parse(self.meta.annotations.get(annotation::LIFECYCLE_TIME)?)
    }

    pub fn update_state(&self) -> Option<&UpdateState> {
        self.update.as_ref()?.value.as_deref()
    }

    /// When it set out for the revision that it is at.
    pub fn started(&self) -> Option<Time> {
        self.update_state().and_then(|state| state.update_timestamp).or(self.meta.creation_timestamp)
    }

    pub fn grace_ends(&self) -> Option<Time> {
        let grace = self.grace.as_ref()?.value.as_ref()?;
        Some(time::after(self.update_state()?.update_timestamp?, grace.grace_seconds))
    }

    /// Whether each container that an in-place update has changed so far runs its new image.
    pub fn has_restarted(&self, state: &UpdateState) -> bool {
        let mut changed = state.last_container_statuses.iter().flatten();
        changed.all(|(name, last)| self.container(name).is_some_and(|container| container.has_left(&last.image_id)))
    }

    /// Why the container waits, unless that is about the image that an in-place update has just replaced. The kubelet
    /// goes on reporting the old image's error until it has tried the new one.
    pub fn present_waiting<'a>(&self, container: &'a Container) -> Option<&'a Waiting> {
        let waiting = container.waiting()?;
        let last = self.update_state().and_then(|state| state.last_container_statuses.as_ref()?.get(&container.name));
        let is_outdated = last.is_some_and(|last| !container.has_left(&last.image_id))
            && match waiting.reason.as_str() {
                "CrashLoopBackOff" => true,
                "ImagePullBackOff" => waiting.message.contains('"') && !waiting.message.contains(&*container.image),
                _ => false,
            };
        (!is_outdated).then_some(waiting)
    }

    /// Whether an in-place update has begun and is not complete.
    pub fn is_mid_update(&self) -> bool {
        self.grace.is_some()
            || (self.update.is_some()
                && self.update_state().is_none_or(|state| state.has_next_batch() || !self.has_restarted(state)))
    }

    /// The part of the object that this summary can vouch for.
    pub fn outline(&self) -> Value {
        let containers: Vec<_> =
            self.containers.iter().map(|container| json!({"name": container.name, "image": container.image})).collect();
        json!({
            "metadata": {"labels": self.meta.labels, "annotations": self.meta.annotations, "finalizers": self.meta.finalizers},
            "spec": {"containers": containers},
            "status": {"conditions": self.conditions},
        })
    }
}

#[derive(Deserialize)]
struct Wire {
    /// Read twice, since `Meta` drops the annotations that have no Kruise prefix.
    metadata: Box<RawValue>,
    #[serde(default, deserialize_with = "null_as_default")]
    spec: WireSpec,
    #[serde(default, deserialize_with = "null_as_default")]
    status: WireStatus,
}

#[derive(Deserialize)]
struct WireMeta {
    #[serde(default, deserialize_with = "null_as_default")]
    annotations: WireAnnotations,
}

#[derive(Default, Deserialize)]
struct WireAnnotations {
    #[serde(rename = "controller.kubernetes.io/pod-deletion-cost")]
    deletion_cost: Option<Name>,
    #[serde(rename = "inplace-update-state")]
    update: Option<Name>,
    #[serde(rename = "inplace-update-grace")]
    grace: Option<Name>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireSpec {
    node_name: Name,
    containers: Option<Vec<WireContainer>>,
    init_containers: Option<Vec<WireContainer>>,
    readiness_gates: Option<Vec<WireGate>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireContainer {
    name: Name,
    image: Name,
    restart_policy: Name,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireGate {
    condition_type: Name,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireStatus {
    phase: Name,
    conditions: Conditions,
    container_statuses: Option<Vec<ContainerStatus>>,
    init_container_statuses: Option<Vec<ContainerStatus>>,
}

fn joined(specs: &[WireContainer], statuses: &[ContainerStatus]) -> Box<[Container]> {
    let status = |name: &Name| statuses.iter().find(|status| status.name == *name).cloned();
    specs
        .iter()
        .map(|spec| Container { name: spec.name.clone(), image: spec.image.clone(), status: status(&spec.name) })
        .collect()
}

fn most_restarts<'a>(statuses: impl Iterator<Item = &'a ContainerStatus>) -> i32 {
    statuses.map(|status| status.restart_count).max().unwrap_or(0)
}

impl TryFrom<Wire> for Pod {
    type Error = serde_json::Error;

    fn try_from(Wire { metadata, spec, status }: Wire) -> Result<Self, Self::Error> {
        let meta: Meta = serde_json::from_str(metadata.get())?;
        let WireMeta { annotations: unprefixed } = serde_json::from_str(metadata.get())?;
        let annotated = |key| meta.annotations.get(key).map(Name::as_str);
        let inits = spec.init_containers.unwrap_or_default();
        let init_statuses = status.init_container_statuses.unwrap_or_default();
        let statuses = status.container_statuses.unwrap_or_default();
        let is_sidecar = |status: &&ContainerStatus| {
            inits.iter().any(|init| init.name == status.name && init.restart_policy == "Always")
        };
        let ready = status.conditions.get(condition::READY);
        let gates: Box<[_]> = spec.readiness_gates.into_iter().flatten().map(|gate| gate.condition_type).collect();
        Ok(Self {
            node: spec.node_name,
            phase: match status.phase.as_str() {
                "Running" => PodPhase::Running,
                "Unknown" => PodPhase::Unknown,
                "Succeeded" | "Failed" => PodPhase::Finished,
                _ => PodPhase::Pending,
            },
            hook_gate_is_unset: gates.iter().any(|gate| gate == condition::HOOK_READY)
                && status.conditions.get(condition::HOOK_READY).is_none(),
            gates,
            containers: joined(&spec.containers.unwrap_or_default(), &statuses),
            init_containers: joined(&inits, &init_statuses),
            revision: meta.labels.get(label::REVISION).map(|name| hash_of(name).into()).unwrap_or_default(),
            lifecycle: meta
                .labels
                .get(label::LIFECYCLE)
                .filter(|word| !word.is_empty())
                .map(|word| Lifecycle::parse(word)),
            labelled_for_deletion: meta.labels.get(label::DELETE).is_some(),
            serving: ready.is_some_and(|ready| ready.is_true()),
            serving_changed: ready.and_then(|ready| ready.last_transition_time),
            gate_open: status.conditions.get(condition::IN_PLACE_READY).map(|gate| gate.is_true()),
            restarts: (most_restarts(statuses.iter()), most_restarts(init_statuses.iter().filter(is_sidecar))),
            deletion_cost: unprefixed.deletion_cost.and_then(|cost| cost.parse().ok()).unwrap_or(0),
            update: JsonAnnotation::read(
                annotation::UPDATE_STATE,
                annotated(annotation::UPDATE_STATE),
                unprefixed.update.as_deref(),
            ),
            grace: JsonAnnotation::read(annotation::GRACE, annotated(annotation::GRACE), unprefixed.grace.as_deref()),
            conditions: status.conditions,
            meta,
        })
    }
}
