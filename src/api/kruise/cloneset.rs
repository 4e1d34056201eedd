//! A CloneSet of either API version, with the defaults that Kruise's webhook would apply.

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{CloneSetStatus, Hooks, Template, annotation, label};

use crate::api::{
    IntOrPercent, Kind, LabelSelector, Meta, Name, RolloutKind, RolloutRef, Write, join_api_version, null_as_default,
    whole_number,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Version {
    Alpha,
    Beta,
}

impl Version {
    pub fn word(self) -> &'static str {
        match self {
            Self::Alpha => "v1alpha1",
            Self::Beta => "v1beta1",
        }
    }

    pub fn api_version(self) -> String {
        join_api_version(Kind::CloneSet.resource().group, self.word())
    }

    /// The rolling update settings within an `updateStrategy`.
    pub fn settings_in(self, strategy: &Value) -> &Value {
        if self == Self::Alpha { strategy } else { &strategy["rollingUpdate"] }
    }

    /// A `spec` that holds these rolling update settings.
    pub fn spec_with(self, settings: Value) -> Value {
        match self {
            Self::Alpha => json!({"updateStrategy": settings}),
            Self::Beta => json!({"updateStrategy": {"rollingUpdate": settings}}),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
pub enum Policy {
    #[default]
    ReCreate,
    InPlaceIfPossible,
    InPlaceOnly,
    OnDelete,
}

/// The settings that control how far and how fast an update goes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Settings {
    pub partition: IntOrPercent,
    pub max_unavailable: IntOrPercent,
    pub max_surge: IntOrPercent,
    pub min_ready_seconds: i64,
    pub paused: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Order {
    pub weights: Vec<(i32, LabelSelector)>,
    pub ordered_keys: Vec<Name>,
    pub scatter: Vec<(Name, Name)>,
}

#[derive(Debug, Clone)]
pub struct ClaimTemplate {
    pub name: Name,
    /// The storage that it requests.
    pub size: Value,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Wire")]
pub struct CloneSet {
    pub meta: Meta,
    pub version: Version,
    /// The version through which its spec can be written.
    pub writable_version: Version,
    pub replicas: i64,
    pub selector: LabelSelector,
    pub template: Template,
    pub claim_templates: Vec<ClaimTemplate>,
    pub policy: Policy,
    pub settings: Settings,
    /// `updateStrategy` exactly as written, so that a pause can be undone exactly.
    pub strategy: Value,
    pub order: Order,
    pub grace_seconds: i64,
    pub history_limit: usize,
    pub progress_deadline_seconds: Option<i64>,
    pub hooks: Option<Hooks>,
    pub pods_to_delete: Vec<Name>,
    pub scale_max_unavailable: Option<IntOrPercent>,
    pub reuses_claims: bool,
    pub excludes_preparing_delete: bool,
    pub status: CloneSetStatus,
    /// Whether its controller is `--reconcile cloneset`, and not Kruise's.
    pub is_run_by_rollscope: bool,
}

/// The hash that the name of a CloneSet's next revision comes from. `None` once its status gives that name.
pub fn unobserved_template_hash(object: &Value) -> Option<u32> {
    if object["kind"] != "CloneSet" {
        return None;
    }
    let set: CloneSet = serde_json::from_str(&object.to_string()).ok()?;
    (!set.is_observed()).then_some(set.template.data_hash)
}

impl CloneSet {
    pub fn reference(&self) -> RolloutRef {
        RolloutRef { kind: RolloutKind::CloneSet, key: self.meta.key() }
    }

    /// Whether the status describes the present spec.
    pub fn is_observed(&self) -> bool {
        self.status.observed_generation >= self.meta.generation && !self.status.update_revision.is_empty()
    }

    /// Whether Karmada overwrites it from a template on another server.
    pub fn is_propagated(&self) -> bool {
        self.meta.labels.has("karmada.io/managed", "true")
    }

    /// Whether it is on a Karmada API server, where no controller gives it pods.
    pub fn is_karmada_template(&self) -> bool {
        let claims = ["propagationpolicy.karmada.io/name", "clusterpropagationpolicy.karmada.io/name"];
        !self.is_propagated() && claims.iter().any(|claim| self.meta.annotations.get(claim).is_some())
    }

    /// The name of the Kruise Rollout that is releasing it, and so sets its partition.
    pub fn kruise_rollout(&self) -> Option<Name> {
        let marks = [
            ("rollouts.kruise.io/in-progressing", "rolloutName"),
            ("batchrelease.rollouts.kruise.io/control-info", "name"),
        ];
        marks.iter().find_map(|(annotation, field)| {
            let mark: Value = serde_json::from_str(self.meta.annotations.get(annotation)?).ok()?;
            mark[field].as_str().map(Name::from)
        })
    }

    /// A merge patch of the spec or the metadata, laid out for `writable_version`.
    pub fn patch(&self, mut patch: Value, reason: impl Into<String>) -> Write {
        // Conversion from v1alpha1 takes this setting from the label alone.
        if self.writable_version != self.version && self.excludes_preparing_delete {
            patch["metadata"]["labels"][label::EXCLUDE_PREPARING_DELETE] = "true".into();
        }
        Write { version: Some(self.writable_version.word()), ..Write::patch(Kind::CloneSet, &self.meta, patch, reason) }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wire {
    #[serde(default)]
    api_version: Name,
    metadata: Box<RawValue>,
    #[serde(default, deserialize_with = "null_as_default")]
    spec: WireSpec,
    #[serde(default, deserialize_with = "null_as_default")]
    status: CloneSetStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireSpec {
    #[serde(deserialize_with = "whole_number::optional")]
    replicas: Option<i32>,
    selector: Option<LabelSelector>,
    template: Value,
    volume_claim_templates: Option<Vec<Value>>,
    update_strategy: Value,
    scale_strategy: Option<WireScale>,
    #[serde(deserialize_with = "whole_number::optional")]
    min_ready_seconds: Option<i32>,
    #[serde(deserialize_with = "whole_number::optional")]
    revision_history_limit: Option<i32>,
    #[serde(deserialize_with = "whole_number::optional")]
    progress_deadline_seconds: Option<i32>,
    lifecycle: Option<Hooks>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireScale {
    pods_to_delete: Option<Vec<Name>>,
    max_unavailable: Option<IntOrPercent>,
    #[serde(rename = "disablePVCReuse")]
    disable_reuse: bool,
    #[serde(rename = "enablePVCReuse")]
    enable_reuse: bool,
    exclude_preparing_delete: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireRolling {
    partition: Value,
    paused: Option<bool>,
    max_unavailable: Option<IntOrPercent>,
    max_surge: Option<IntOrPercent>,
    priority_strategy: Option<WirePriority>,
    scatter_strategy: Option<Vec<WireTerm>>,
    in_place_update_strategy: Option<WireInPlace>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WirePriority {
    weight_priority: Option<Vec<WireTerm>>,
    order_priority: Option<Vec<WireTerm>>,
}

/// An entry of any of the three ordering lists.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireTerm {
    #[serde(deserialize_with = "whole_number::or_zero")]
    weight: i32,
    match_selector: LabelSelector,
    ordered_key: Name,
    key: Name,
    value: Name,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireInPlace {
    #[serde(deserialize_with = "whole_number::or_zero")]
    grace_period_seconds: i32,
}

/// Kruise's v1beta1 webhook refuses every write to a set with `maxUnavailable: 0`, so such a set must
/// be written as v1alpha1. Without a conversion webhook that would erase its strategy, so it is done
/// only on proof that conversion works: the setting, read as v1beta1, was itself written as v1alpha1.
fn budget_was_written_as_alpha(managers: &[Value]) -> bool {
    managers.iter().any(|entry| {
        entry["apiVersion"] == Version::Alpha.api_version()
            && entry.pointer("/fieldsV1/f:spec/f:updateStrategy/f:maxUnavailable").is_some()
    })
}

impl TryFrom<Wire> for CloneSet {
    type Error = serde_json::Error;

    fn try_from(Wire { api_version, metadata, spec, status }: Wire) -> Result<Self, Self::Error> {
        let meta: Meta = serde_json::from_str(metadata.get())?;
        let version = if api_version.ends_with(Version::Alpha.word()) { Version::Alpha } else { Version::Beta };
        let strategy = &spec.update_strategy;
        let block = version.settings_in(strategy);
        let policy = if version == Version::Alpha || strategy["type"] == "OnDelete" {
            &strategy["type"]
        } else {
            &block["podUpdatePolicy"]
        };
        let rolling: WireRolling = null_as_default(block)?;
        let priority = rolling.priority_strategy.unwrap_or_default();
        let scale = spec.scale_strategy.unwrap_or_default();
        let settings = Settings {
            partition: IntOrPercent::deserialize(&rolling.partition).unwrap_or(IntOrPercent::Count(0)),
            max_unavailable: rolling.max_unavailable.unwrap_or(IntOrPercent::Percent(20)),
            max_surge: rolling.max_surge.unwrap_or(IntOrPercent::Count(0)),
            min_ready_seconds: spec.min_ready_seconds.unwrap_or(0).max(0).into(),
            paused: rolling.paused.unwrap_or(false),
        };
        let metadata: Value = serde_json::from_str(metadata.get())?;
        let managers = metadata["managedFields"].as_array().map_or(&[][..], Vec::as_slice);
        let is_run_by_rollscope = meta.managers.status_by_rollscope;
        // Where our controller runs Kruise's webhooks are gone, and conversion with them.
        let needs_alpha =
            !is_run_by_rollscope && settings.max_unavailable.is_zero() && budget_was_written_as_alpha(managers);
        let mut template = Template::of(&spec.template);
        if let Some(hash) = meta.annotations.get(annotation::TEMPLATE_HASH).and_then(|hash| hash.parse().ok()) {
            template.data_hash = hash;
        }
        let claim_template = |claim: Value| ClaimTemplate {
            name: claim["metadata"]["name"].as_str().unwrap_or_default().into(),
            size: claim["spec"]["resources"]["requests"]["storage"].clone(),
        };
        Ok(Self {
            version,
            writable_version: if needs_alpha { Version::Alpha } else { version },
            replicas: spec.replicas.unwrap_or(1).max(0).into(),
            selector: spec.selector.unwrap_or_default(),
            template,
            claim_templates: spec.volume_claim_templates.into_iter().flatten().map(claim_template).collect(),
            policy: if policy == "" { Policy::default() } else { null_as_default(policy)? },
            settings,

            order: Order {
                weights: priority
                    .weight_priority
                    .into_iter()
                    .flatten()
                    .map(|term| (term.weight, term.match_selector))
                    .collect(),
                ordered_keys: priority.order_priority.into_iter().flatten().map(|term| term.ordered_key).collect(),
                scatter: rolling.scatter_strategy.into_iter().flatten().map(|term| (term.key, term.value)).collect(),
            },
            grace_seconds: rolling.in_place_update_strategy.unwrap_or_default().grace_period_seconds.max(0).into(),
            history_limit: spec.revision_history_limit.unwrap_or(10).try_into().unwrap_or(0),
            progress_deadline_seconds: spec
                .progress_deadline_seconds
                .filter(|seconds| *seconds != i32::MAX)
                .map(i64::from),
            hooks: spec.lifecycle,
            pods_to_delete: scale.pods_to_delete.unwrap_or_default(),
            scale_max_unavailable: scale.max_unavailable,
            reuses_claims: if version == Version::Alpha { !scale.disable_reuse } else { scale.enable_reuse },
            excludes_preparing_delete: scale.exclude_preparing_delete
                || meta.labels.has(label::EXCLUDE_PREPARING_DELETE, "true"),
            is_run_by_rollscope,
            strategy: spec.update_strategy,
            status,
            meta,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_strategy(strategy: &str) -> CloneSet {
        let start =
            r#"{"apiVersion": "apps.kruise.io/v1alpha1", "metadata": {"name": "web"}, "spec": {"updateStrategy""#;
        serde_json::from_str(&format!("{start}: {strategy}}}}}")).unwrap()
    }

    #[test]
    fn a_count_that_was_saved_with_a_decimal_point_is_still_that_count() {
        let settings = with_strategy(r#"{"partition": 30.0, "maxUnavailable": 2.0, "maxSurge": 0.0}"#).settings;
        assert_eq!(
            [settings.partition, settings.max_unavailable, settings.max_surge],
            [30, 2, 0].map(IntOrPercent::Count)
        );
    }

    #[test]
    fn the_other_numbers_of_the_strategy_are_read_in_each_form() {
        for number in ["3", "\"3\"", "3.0"] {
            let strategy = r#"{"inPlaceUpdateStrategy": {"gracePeriodSeconds": N},
                "priorityStrategy": {"weightPriority": [{"weight": N}]}}"#;
            let set = with_strategy(&strategy.replace('N', number));
            assert_eq!((set.grace_seconds, set.order.weights[0].0), (3, 3), "{number}");
        }
    }
}
