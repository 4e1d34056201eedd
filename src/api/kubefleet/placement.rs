//! ClusterResourcePlacement and ResourcePlacement.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Identity, Kinds, Policy};
use crate::api::{
    Condition, Conditions, IntOrPercent, LabelSelector, Meta, Name, is_default, null_as_default, whole_number,
};

#[derive(Debug, Clone, Deserialize)]
pub struct Placement {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: PlacementSpec,
    #[serde(default, deserialize_with = "null_as_default")]
    pub status: PlacementStatus,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PlacementSpec {
    pub policy: Option<Policy>,
    pub strategy: Option<Strategy>,
    #[serde(deserialize_with = "whole_number::optional")]
    pub revision_history_limit: Option<usize>,
    #[serde(deserialize_with = "null_as_default")]
    pub resource_selectors: Vec<ResourceSelector>,
    pub status_reporting_scope: Name,
}

/// This is hashed as part of an override, so field order and omitted fields must match KubeFleet's Go types.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceSelector {
    pub group: Name,
    pub version: Name,
    pub kind: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub name: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub label_selector: Option<LabelSelector>,
    #[serde(skip_serializing_if = "is_default")]
    pub selection_scope: Option<SelectionScope>,
}

/// How much of a selected namespace is placed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum SelectionScope {
    #[default]
    #[serde(rename = "NamespaceWithResources")]
    Everything,
    #[serde(rename = "NamespaceOnly")]
    Itself,
    #[serde(rename = "NamespaceWithResourceSelectors")]
    Selected,
}

impl ResourceSelector {
    /// `None` unless this selects namespaces.
    pub fn scope(&self) -> Option<SelectionScope> {
        (self.group.is_empty() && self.kind == "Namespace").then(|| self.selection_scope.unwrap_or_default())
    }

    /// The object that it names, or with an empty name its kind. `namespace` is the placement's.
    pub fn identity(&self, namespace: &Name) -> Identity {
        let Self { group, version, kind, name, .. } = self.clone();
        Identity { group, version, kind, namespace: namespace.clone(), name }
    }

    pub fn matches(&self, meta: &Meta) -> bool {
        if self.name.is_empty() {
            self.label_selector.as_ref().is_none_or(|selector| selector.matches(&meta.labels))
        } else {
            self.name == meta.name
        }
    }
}

/// The per-cluster entries are left out: they are large, and wrong for clusters that are held back.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PlacementStatus {
    pub conditions: Conditions,
    #[serde(rename = "placementStatuses", deserialize_with = "crate::api::null_as_default")]
    pub clusters: Box<[StatusCluster]>,
}

/// The name is empty where the scheduler found no cluster.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StatusCluster {
    pub cluster_name: Name,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Strategy {
    #[serde(rename = "type")]
    pub method: StrategyType,
    pub rolling_update: Option<RollingUpdate>,
    pub apply_strategy: Option<ApplyStrategy>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
pub enum StrategyType {
    #[default]
    RollingUpdate,
    External,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RollingUpdate {
    pub max_unavailable: Option<IntOrPercent>,
    pub max_surge: Option<IntOrPercent>,
    #[serde(deserialize_with = "whole_number::optional")]
    pub unavailable_period_seconds: Option<i64>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

/// The limits of a rolling update, with defaults filled in.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Budget {
    pub max_unavailable: IntOrPercent,
    pub max_surge: IntOrPercent,
    /// Seconds to wait on a cluster whose availability cannot be tracked.
    pub unavailable_period: i64,
}

impl Budget {
    pub const DEFAULT: Self = Self {
        max_unavailable: IntOrPercent::Percent(25),
        max_surge: IntOrPercent::Percent(25),
        unavailable_period: 60,
    };

    pub fn of(max_unavailable: Option<IntOrPercent>, max_surge: Option<IntOrPercent>, unavailable_period: i64) -> Self {
        let read = |given, default| match given {
            Some(IntOrPercent::Quoted(_)) => IntOrPercent::Count(0),
            given => given.unwrap_or(default),
        };
        Self {
            max_unavailable: read(max_unavailable, Self::DEFAULT.max_unavailable),
            max_surge: read(max_surge, Self::DEFAULT.max_surge),
            unavailable_period,
        }
    }

    pub fn is_zero(&self) -> bool {
        self.max_unavailable.is_zero() && self.max_surge.is_zero()
    }

    pub fn zeroed(self) -> Self {
        Self { max_unavailable: IntOrPercent::Count(0), max_surge: IntOrPercent::Count(0), ..self }
    }
}

impl std::fmt::Display for Budget {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "maxUnavailable {}, maxSurge {}", self.max_unavailable, self.max_surge)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ApplyStrategy {
    #[serde(rename = "type")]
    pub method: ApplyMethod,
    pub comparison_option: Comparison,
    pub when_to_apply: WhenToApply,
    pub when_to_take_over: WhenToTakeOver,
    #[serde(skip_serializing_if = "is_default")]
    pub allow_co_ownership: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub server_side_apply_config: Option<ServerSideApplyConfig>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum ApplyMethod {
    #[default]
    ClientSideApply,
    ServerSideApply,
    ReportDiff,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Comparison {
    #[default]
    #[serde(rename = "PartialComparison")]
    Partial,
    #[serde(rename = "FullComparison")]
    Full,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum WhenToApply {
    #[default]
    Always,
    IfNotDrifted,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum WhenToTakeOver {
    #[default]
    Always,
    IfNoDiff,
    Never,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerSideApplyConfig {
    pub force: bool,
}

impl ApplyStrategy {
    /// A merge patch that leaves exactly this strategy, whatever was there.
    pub fn as_patch(&self) -> Value {
        let mut patch = json!(self);
        patch["allowCoOwnership"] = json!(self.allow_co_ownership.then_some(true));
        patch["serverSideApplyConfig"] = json!(self.server_side_apply_config);
        patch
    }
}

impl Placement {
    pub fn kinds(&self) -> Kinds {
        Kinds::of(&self.meta.key())
    }

    pub fn rolling_update(&self) -> Option<&RollingUpdate> {
        self.spec.strategy.as_ref()?.rolling_update.as_ref()
    }

    pub fn budget(&self) -> Budget {
        // A run goes on as soon as a cluster is available, even if some of its manifests report no health.
        if self.is_external() {
            return Budget { unavailable_period: 0, ..Budget::DEFAULT };
        }
        let Some(given) = self.rolling_update() else { return Budget::DEFAULT };
        let unavailable_period = given.unavailable_period_seconds.unwrap_or(Budget::DEFAULT.unavailable_period);
        Budget::of(given.max_unavailable, given.max_surge, unavailable_period)
    }

    pub fn is_external(&self) -> bool {
        self.spec.strategy.as_ref().is_some_and(|strategy| strategy.method == StrategyType::External)
    }

    /// Whether members copy each object's own status into their Works.
    pub fn mirrors_status(&self) -> bool {
        let strategy = self.spec.strategy.as_ref().and_then(|strategy| strategy.rest.get("reportBackStrategy"));
        strategy.is_some_and(|strategy| strategy["type"] == "Mirror")
    }

    pub fn apply_strategy(&self) -> ApplyStrategy {
        let mut strategy = self.spec.strategy.as_ref().and_then(|strategy| strategy.apply_strategy).unwrap_or_default();
        if strategy.method == ApplyMethod::ServerSideApply {
            strategy.server_side_apply_config.get_or_insert_default();
        }
        strategy
    }

    pub fn policy(&self) -> &Policy {
        self.spec.policy.as_ref().unwrap_or(Policy::PICK_ALL)
    }

    pub fn history_limit(&self) -> usize {
        self.spec.revision_history_limit.unwrap_or(10).max(1)
    }

    /// A placement's condition types are its kind followed by the name that bindings use.
    pub fn condition_type(&self, suffix: &str) -> Name {
        format!("{}{suffix}", self.kinds().placement).into()
    }

    pub fn fresh(&self, suffix: &str) -> Option<&Condition> {
        self.status.conditions.fresh(&self.condition_type(suffix), self.meta.generation)
    }
}
