//! KubeFleet's staged update runs and their approval requests.

use serde::Deserialize;

use crate::api::{Condition, Conditions, Key, Kind, LabelSelector, Meta, Name, Time, null_as_default, time};

/// On a run that is only there to make the hub take a snapshot, with the id of the action that made it.
pub const SNAPSHOT_ONLY: &str = "rollscope/snapshot-only";

pub fn run_kind(key: &Key) -> Kind {
    if key.is_namespaced() { Kind::UpdateRun } else { Kind::ClusterUpdateRun }
}

pub fn strategy_kind(namespaced: bool) -> Kind {
    let (name, plural) = if namespaced {
        ("StagedUpdateStrategy", "stagedupdatestrategies")
    } else {
        ("ClusterStagedUpdateStrategy", "clusterstagedupdatestrategies")
    };
    Kind::discovered(Kind::UpdateRun.resource().group, Kind::UpdateRun.preferred_version(), name, plural, namespaced)
}

pub fn approval_kind(key: &Key) -> Kind {
    if key.is_namespaced() { Kind::Approval } else { Kind::ClusterApproval }
}

#[derive(Debug, Clone, Deserialize)]
pub struct UpdateRun {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: RunSpec,
    #[serde(default, deserialize_with = "null_as_default")]
    pub status: RunStatus,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RunSpec {
    pub placement_name: Name,
    pub staged_rollout_strategy_name: Name,
    /// Empty for the latest.
    pub resource_snapshot_index: Name,
    state: Name,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RunState {
    Initialize,
    Run,
    Stop,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RunStatus {
    resource_snapshot_index_used: Name,
    pub conditions: Conditions,
    #[serde(rename = "stagesStatus", deserialize_with = "null_as_default")]
    pub stages: Vec<Stage>,
    #[serde(rename = "stagedUpdateStrategySnapshot", deserialize_with = "null_as_default")]
    strategy: RunStrategy,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct RunStrategy {
    #[serde(deserialize_with = "null_as_default")]
    stages: Vec<StageSpec>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StageSpec {
    name: Name,
    #[serde(deserialize_with = "null_as_default")]
    after_stage_tasks: Vec<TaskSpec>,
    label_selector: Option<LabelSelector>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TaskSpec {
    wait_time: Option<Name>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Stage {
    #[serde(rename = "stageName")]
    pub name: Name,
    pub start_time: Option<Time>,
    pub conditions: Conditions,
    #[serde(deserialize_with = "null_as_default")]
    pub clusters: Vec<StageCluster>,
    #[serde(rename = "beforeStageTaskStatus", deserialize_with = "null_as_default")]
    pub before: Vec<StageTask>,
    #[serde(rename = "afterStageTaskStatus", deserialize_with = "null_as_default")]
    pub after: Vec<StageTask>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StageCluster {
    pub cluster_name: Name,
    pub conditions: Conditions,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StageTask {
    #[serde(rename = "type")]
    pub task: Name,
    pub approval_request_name: Name,
    pub conditions: Conditions,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Approval {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    #[serde(default, deserialize_with = "null_as_default")]
    pub status: ApprovalStatus,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct ApprovalStatus {
    pub conditions: Conditions,
}

/// Whether a condition is True at any generation, because each start and stop of a run raises its generation.
pub fn holds(conditions: &Conditions, name: &str) -> bool {
    conditions.get(name).is_some_and(Condition::is_true)
}

impl UpdateRun {
    /// What each stage selects its clusters by.
    pub fn stage_selectors(&self) -> impl Iterator<Item = &LabelSelector> {
        self.status.strategy.stages.iter().filter_map(|stage| stage.label_selector.as_ref())
    }

    pub fn kind(&self) -> Kind {
        run_kind(&self.meta.key())
    }

    /// Once someone has started it, it is a run like any other.
    pub fn is_snapshot_only(&self) -> bool {
        self.meta.labels.get(SNAPSHOT_ONLY).is_some() && self.state() == RunState::Initialize
    }

    pub fn state(&self) -> RunState {
        match &*self.spec.state {
            _ if self.ignores_state() => RunState::Run,
            "Initialize" => RunState::Initialize,
            "Stop" => RunState::Stop,
            _ => RunState::Run,
        }
    }

    /// Whether it shows itself to be of a KubeFleet before v0.2, which runs it whatever `spec.state` says.
    /// Those releases use other words, except for `Initialize`, in which a later one starts no stage.
    pub fn ignores_state(&self) -> bool {
        match &*self.spec.state {
            "Run" | "Stop" => false,
            "Initialize" => self.status.conditions.get("Progressing").is_some(),
            _ => true,
        }
    }

    /// The condition that says that the run has failed. A failed run cannot be restarted.
    pub fn failure(&self) -> Option<&Condition> {
        ["Initialized", "Succeeded"]
            .iter()
            .filter_map(|name| self.status.conditions.get(name))
            .find(|condition| condition.is_false())
    }

    /// The index of the snapshot that it rolls out. `None` until a run for the latest has been initialized.
    pub fn ships(&self) -> Option<&Name> {
        [&self.status.resource_snapshot_index_used, &self.spec.resource_snapshot_index]
            .into_iter()
            .find(|index| !index.is_empty())
    }

    pub fn is_over(&self) -> bool {
        self.failure().is_some() || holds(&self.status.conditions, "Succeeded")
    }

    pub fn current_stage(&self) -> Option<&Stage> {
        self.status.stages.iter().find(|stage| !holds(&stage.conditions, "Succeeded"))
    }

    pub fn wait_seconds(&self, stage: &Stage) -> Option<i64> {
        let spec = self.status.strategy.stages.iter().find(|spec| spec.name == stage.name)?;
        let wait = spec.after_stage_tasks.iter().find_map(|task| task.wait_time.as_ref())?;
        i64::try_from(humantime::parse_duration(wait).ok()?.as_secs()).ok()
    }

    /// When the stage's timed wait began and ends, while it is running.
    pub fn timer(&self, stage: &Stage) -> Option<(Time, Time)> {
        stage.after.iter().find(|task| task.task == "TimedWait" && !task.is_done()).filter(|_| stage.is_updated())?;
        let since = stage.conditions.get("Progressing").filter(|progress| progress.is_false())?.last_transition_time?;
        Some((since, time::after(since, self.wait_seconds(stage)?)))
    }
}

impl Stage {
    pub fn is_updated(&self) -> bool {
        self.clusters.iter().all(|cluster| holds(&cluster.conditions, "Succeeded"))
    }

    /// The approval that has been asked for and not yet accepted.
    pub fn pending_approval(&self) -> Option<&StageTask> {
        self.before
            .iter()
            .chain(&self.after)
            .find(|task| holds(&task.conditions, "ApprovalRequestCreated") && !task.is_done())
    }
}

impl StageTask {
    pub fn is_done(&self) -> bool {
        holds(&self.conditions, "ApprovalRequestApproved") || holds(&self.conditions, "WaitTimeElapsed")
    }
}
