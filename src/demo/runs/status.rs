//! A run's status as the stand-in writes it, and how it is first drawn up from a strategy.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    api::{Conditions, IntOrPercent, Key, LabelSelector, Name, kubefleet::BindingState},
    state::kubefleet::Family,
    systems::kubefleet::decide::revision::Revision,
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RunStatus {
    pub conditions: Conditions,
    pub resource_snapshot_index_used: String,
    pub staged_update_strategy_snapshot: Value,
    pub stages_status: Vec<Stage>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Stage {
    pub stage_name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end_time: Option<String>,
    pub conditions: Conditions,
    pub clusters: Vec<Cluster>,
    pub before_stage_task_status: Vec<StageTask>,
    pub after_stage_task_status: Vec<StageTask>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cluster {
    pub cluster_name: Name,
    /// The overrides are chosen when the run is initialized, and a later edit does not reach it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cluster_resource_override_snapshots: Vec<Name>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resource_override_snapshots: Vec<Key>,
    pub conditions: Conditions,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StageTask {
    #[serde(rename = "type")]
    pub task: Name,
    #[serde(skip_serializing_if = "Name::is_empty")]
    pub approval_request_name: Name,
    pub conditions: Conditions,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StageSpec {
    name: Name,
    label_selector: Option<LabelSelector>,
    max_concurrency: Option<IntOrPercent>,
    before_stage_tasks: Vec<StageTask>,
    after_stage_tasks: Vec<StageTask>,
}

impl Cluster {
    fn new(family: &Family, name: &Name) -> Self {
        let mut cluster = Self { cluster_name: name.clone(), ..Self::default() };
        if let Some(revision) = Revision::desired(family, &family.overrides(), name) {
            cluster.cluster_resource_override_snapshots = revision.cluster_overrides;
            cluster.resource_override_snapshots = revision.overrides;
        }
        cluster
    }

    pub fn revision(&self, snapshot: &Name) -> Revision {
        Revision {
            snapshot: snapshot.clone(),
            cluster_overrides: self.cluster_resource_override_snapshots.clone(),
            overrides: self.resource_override_snapshots.clone(),
        }
    }
}

impl StageSpec {
    pub fn all_of(strategy: &Value) -> Result<Vec<Self>, String> {
        Vec::deserialize(&strategy["stages"]).map_err(|error| format!("The strategy's stages are not valid: {error}"))
    }

    pub fn concurrency(&self, clusters: usize) -> usize {
        self.max_concurrency.map_or(1, |most| most.rounded_down(clusters as i64).max(1) as usize)
    }

    fn selects(&self, family: &Family, cluster: &Name) -> bool {
        let both = self.label_selector.as_ref().zip(family.cluster(cluster));
        both.is_some_and(|(selector, cluster)| selector.matches(&cluster.meta.labels))
    }
}

/// Sorts the placement's clusters into the strategy's stages.
pub fn draw_up_stages(family: &Family, run: &Name, strategy: &Value) -> Result<Vec<Stage>, String> {
    let specs = StageSpec::all_of(strategy)?;
    let scheduled = family.bindings.iter().filter(|binding| binding.spec.state != BindingState::Unscheduled);
    let clusters: Vec<_> = scheduled.map(|binding| binding.cluster()).collect();
    if let Some(odd) = clusters.iter().find(|name| specs.iter().filter(|spec| spec.selects(family, name)).count() != 1)
    {
        return Err(format!("The cluster {odd} must be in exactly one stage"));
    }
    let stages = specs.iter().map(|spec| {
        let tasks = |listed: &[StageTask], when: &str| {
            let request = Name::from(format!("{run}-{when}-{}", spec.name));
            let status = |listed: &StageTask| StageTask {
                task: listed.task.clone(),
                approval_request_name: if listed.task == "Approval" { request.clone() } else { Name::default() },
                ..StageTask::default()
            };
            listed.iter().map(status).collect()
        };
        let own = clusters.iter().filter(|name| spec.selects(family, name));
        Stage {
            stage_name: spec.name.clone(),
            clusters: own.map(|name| Cluster::new(family, name)).collect(),
            before_stage_task_status: tasks(&spec.before_stage_tasks, "before"),
            after_stage_task_status: tasks(&spec.after_stage_tasks, "after"),
            ..Stage::default()
        }
    });
    Ok(stages.collect())
}
