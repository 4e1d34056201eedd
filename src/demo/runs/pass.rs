//! One reconcile of a staged update run: the writes that take it a step further.

use serde::Deserialize;
use serde_json::{Value, json};

use super::status::{self, Cluster, RunStatus, Stage, StageSpec, StageTask};
use crate::{
    api::{
        Condition, Conditions, Key, Name, Time, Write,
        go_json::list_or_null,
        kubefleet::{
            BindingState, condition,
            staged::{self, RunState, UpdateRun, holds, strategy_kind},
        },
        time,
    },
    rollout::{Context, Plan},
    state::{State, kubefleet::Family},
    systems::kubefleet::decide::{
        hub::{self, Pacing},
        readiness::Readiness,
    },
};

const PROGRESSING: &str = "Progressing";
const SUCCEEDED: &str = "Succeeded";

#[derive(PartialEq)]
enum Progress {
    Updating,
    Waiting,
    Done,
    /// Someone else has rewritten a binding that the run was updating.
    Failed,
}

struct Pass<'a> {
    run: &'a UpdateRun,
    family: Family<'a>,
    now: Time,
    plan: Plan,
}

/// `None` while something that the run needs does not exist yet.
pub fn plan(state: &State, key: &Key, pacing: Pacing, context: Context) -> Option<Plan> {
    let record = state.record(staged::run_kind(key), key)?;
    let run = record.as_model::<UpdateRun>().filter(|run| !run.is_over())?;
    let body = record.body()?;
    let family = Family::of(state, &key.sibling(&run.spec.placement_name)).ok()?;
    // Two runs would take the bindings from each other without end.
    if run.state() == RunState::Run && family.run().is_some_and(|leading| leading.meta.name != run.meta.name) {
        return None;
    }
    let mut pass = Pass { run, family, now: context.now, plan: Plan::default() };
    let mut status = RunStatus::deserialize(&body["status"]).unwrap_or_default();
    let before = json!(status);
    if !holds(&status.conditions, "Initialized") {
        let Some(initialized) = pass.initialize(&body["spec"], pacing, context) else { return Some(pass.plan) };
        status = initialized;
    } else if run.state() != RunState::Initialize {
        pass.execute(&mut status);
    }
    let after = json!(status);
    pass.plan
        .writes
        .extend((after != before).then(|| Write::patch_status(run.kind(), &run.meta, after, "report on it")));
    Some(pass.plan)
}

impl Pass<'_> {
    fn set(&self, conditions: &mut Conditions, name: &str, holds: bool, reason: &str) {
        conditions.set(Condition::new(name, holds, reason, "").observed(self.run.meta.generation, self.now));
    }

    fn is_stopped(&self) -> bool {
        self.run.state() == RunState::Stop
    }

    fn snapshot(&self, index: &str) -> Option<Name> {
        let mut masters = self.family.resource_snapshots().filter(|snapshot| snapshot.is_master());
        let index = index.parse().ok()?;
        masters.find(|snapshot| snapshot.index() == Some(index)).map(|snapshot| snapshot.meta.name.clone())
    }

    /// The index of the snapshot for a run that names none. `None` until that snapshot exists.
    fn take_snapshot(&mut self, pacing: Pacing, context: Context) -> Option<u64> {
        if pacing == Pacing::Prompt {
            return self.family.latest.filter(|latest| latest.change_detected().is_none())?.index();
        }
        let plan = hub::snapshot_for_run(&self.family, context)?;
        // Until the delay has passed, the old snapshot is marked, and the run takes that one.
        let keeps_latest = plan.writes.is_empty() || plan.recheck.is_some();
        self.plan.writes = plan.writes;
        if keeps_latest { self.family.latest?.index() } else { None }
    }

    fn initialize(&mut self, spec: &Value, pacing: Pacing, context: Context) -> Option<RunStatus> {
        self.family.placement.fresh(condition::SCHEDULED).filter(|scheduled| scheduled.is_true())?;
        let index = match spec["resourceSnapshotIndex"].as_str().unwrap_or_default() {
            "" => self.take_snapshot(pacing, context)?.to_string(),
            index => index.to_owned(),
        };
        let is_missing = self.snapshot(&index).is_none();
        // A hub that snapshots by itself may be about to make it.
        if is_missing && pacing == Pacing::Prompt {
            return None;
        }
        let key = self.run.meta.key().sibling(spec["stagedRolloutStrategyName"].as_str()?);
        let strategy = self.family.state.record(strategy_kind(key.is_namespaced()), &key)?.body()?["spec"].take();
        let stages = if is_missing {
            Err(format!("There is no resource snapshot with the index {index}"))
        } else {
            status::draw_up_stages(&self.family, &self.run.meta.name, &strategy)
        };
        let (stages_status, outcome) = match stages {
            Ok(stages) => (stages, Condition::new("Initialized", true, "UpdateRunInitializedSuccessfully", "")),
            Err(why) => (Vec::new(), Condition::new("Initialized", false, "UpdateRunInitializedFailed", why)),
        };
        Some(RunStatus {
            conditions: [outcome.observed(self.run.meta.generation, self.now)].into_iter().collect(),
            resource_snapshot_index_used: index,
            staged_update_strategy_snapshot: strategy,
            stages_status,
        })
    }

    fn execute(&mut self, status: &mut RunStatus) {
        let Some(snapshot) = self.snapshot(&status.resource_snapshot_index_used) else { return };
        let specs = StageSpec::all_of(&status.staged_update_strategy_snapshot).unwrap_or_default();
        let unfinished =
            status.stages_status.iter_mut().zip(&specs).filter(|(stage, _)| !holds(&stage.conditions, SUCCEEDED));
        let progress = unfinished
            .map(|(stage, spec)| self.stage(stage, spec, &snapshot))
            .find(|progress| *progress != Progress::Done);
        let (is_progressing, reason) = match progress {
            None => (false, "UpdateRunSucceeded"),
            Some(Progress::Failed) => (false, "UpdateRunFailed"),
            Some(_) if self.is_stopped() => (false, "UpdateRunStopped"),
            Some(Progress::Updating) => (true, "UpdateRunProgressing"),
            Some(_) => (false, "UpdateRunWaiting"),
        };
        self.set(&mut status.conditions, PROGRESSING, is_progressing, reason);
        if matches!(progress, None | Some(Progress::Failed)) {
            self.set(&mut status.conditions, SUCCEEDED, progress.is_none(), reason);
        }
    }

    fn stage(&mut self, stage: &mut Stage, spec: &StageSpec, snapshot: &Name) -> Progress {
        if !self.pass_gates(&stage.stage_name, &mut stage.before_stage_task_status) {
            self.set(&mut stage.conditions, PROGRESSING, false, "StageUpdatingWaiting");
            return Progress::Waiting;
        }
        stage.start_time.get_or_insert_with(|| time::stamp(self.now));
        let concurrency = spec.concurrency(stage.clusters.len());
        let to_do = stage.clusters.iter_mut().filter(|cluster| !holds(&cluster.conditions, SUCCEEDED));
        let mut batch: Vec<_> = to_do.take(concurrency).collect();
        if !batch.is_empty() {
            batch.iter_mut().for_each(|cluster| self.update(cluster, snapshot));
            if batch.iter().any(|cluster| cluster.conditions.get(SUCCEEDED).is_some_and(Condition::is_false)) {
                self.set(&mut stage.conditions, PROGRESSING, false, "StageUpdatingFailed");
                self.set(&mut stage.conditions, SUCCEEDED, false, "StageUpdatingFailed");
                return Progress::Failed;
            }
            self.set(&mut stage.conditions, PROGRESSING, true, "StageUpdatingStarted");
            return Progress::Updating;
        }
        // A timed wait counts from the moment at which this condition becomes false.
        self.set(&mut stage.conditions, PROGRESSING, false, "StageUpdatingWaiting");
        if !self.pass_gates(&stage.stage_name, &mut stage.after_stage_task_status) {
            return Progress::Waiting;
        }
        stage.end_time = Some(time::stamp(self.now));
        self.set(&mut stage.conditions, PROGRESSING, false, "StageUpdatingSucceeded");
        self.set(&mut stage.conditions, SUCCEEDED, true, "StageUpdatingSucceeded");
        Progress::Done
    }

    /// A stopped run starts no cluster, and lets those that it has started finish.
    fn update(&mut self, cluster: &mut Cluster, snapshot: &Name) {
        let has_started = holds(&cluster.conditions, "Started");
        if self.is_stopped() && !has_started {
            return;
        }
        self.set(&mut cluster.conditions, "Started", true, "ClusterUpdatingStarted");
        match self.deliver(cluster, snapshot, has_started) {
            Progress::Done => self.set(&mut cluster.conditions, SUCCEEDED, true, "ClusterUpdatingSucceeded"),
            Progress::Failed => self.set(&mut cluster.conditions, SUCCEEDED, false, "ClusterUpdatingFailed"),
            Progress::Updating | Progress::Waiting => {}
        }
    }

    /// Points the cluster's binding at the snapshot. It never does so twice.
    fn deliver(&mut self, cluster: &Cluster, snapshot: &Name, has_started: bool) -> Progress {
        let family = &self.family;
        let mut scheduled = family.bindings.iter().filter(|binding| binding.spec.state != BindingState::Unscheduled);
        let Some(binding) = scheduled.find(|binding| *binding.cluster() == cluster.cluster_name) else {
            return Progress::Done;
        };
        let revision = cluster.revision(snapshot);
        let is_in_sync = revision.is_in(&binding.spec);
        if has_started && !is_in_sync {
            return if self.is_stopped() { Progress::Waiting } else { Progress::Failed };
        }
        let write = if !is_in_sync {
            let patch = json!({"spec": {
                "state": BindingState::Bound,
                "resourceSnapshotName": snapshot,
                "clusterResourceOverrideSnapshots": list_or_null(&revision.cluster_overrides),
                "resourceOverrideSnapshots": list_or_null(&revision.overrides),
                "applyStrategy": family.placement.apply_strategy().as_patch(),
            }});
            Write::patch(binding.kind(), &binding.meta, patch, "update the cluster")
        } else if binding.fresh(condition::ROLLOUT_STARTED).is_none() {
            let started =
                Condition::new(condition::ROLLOUT_STARTED, true, "RolloutStarted", "A staged run has updated it");
            let mut conditions = binding.status.conditions.clone();
            conditions.set(started.observed(binding.meta.generation, self.now));
            Write::patch_status(binding.kind(), &binding.meta, json!({"conditions": conditions}), "record the start")
        } else if Readiness::of(binding, 0, self.now) == Readiness::NotReady {
            return Progress::Updating;
        } else {
            return Progress::Done;
        };
        self.plan.writes.push(write);
        Progress::Updating
    }

    /// Whether all of these approvals and waits are over. A stopped run passes none.
    fn pass_gates(&mut self, stage: &Name, tasks: &mut [StageTask]) -> bool {
        if self.is_stopped() {
            return tasks.is_empty();
        }
        let gate = |task: &mut StageTask| match task.task == "Approval" {
            true => self.approval(stage, task),
            false => self.timed_wait(stage, task),
        };
        tasks.iter_mut().map(gate).filter(|is_over| !is_over).count() == 0
    }

    fn timed_wait(&mut self, stage: &Name, task: &mut StageTask) -> bool {
        let stored = self.run.status.stages.iter().find(|stored| stored.name == *stage);
        match stored.and_then(|stored| self.run.timer(stored)) {
            Some((_, until)) if self.now < until => self.plan.recheck = Some(until),
            Some(_) => self.set(&mut task.conditions, "WaitTimeElapsed", true, "AfterStageTaskWaitTimeElapsed"),
            None => {}
        }
        holds(&task.conditions, "WaitTimeElapsed")
    }

    fn approval(&mut self, stage: &Name, task: &mut StageTask) -> bool {
        if holds(&task.conditions, "ApprovalRequestApproved") {
            return true;
        }
        let run = &self.run.meta;
        let key = self.run.meta.key().sibling(&task.approval_request_name);
        let kind = staged::approval_kind(&key);
        self.set(&mut task.conditions, "ApprovalRequestCreated", true, "StageTaskApprovalRequestCreated");
        let Some(request) = self.family.approval(&key.name) else {
            let owner = json!({"apiVersion": kind.api_version(), "kind": self.run.kind().name(), "name": run.name, "uid": run.uid});
            let request = json!({
                "metadata": {"labels": {"kubernetes-fleet.io/targetUpdateRun": run.name}, "ownerReferences": [owner]},
                "spec": {"parentStageRollout": run.name, "targetStage": stage},
            });
            self.plan.writes.push(Write::create(kind, key, request, "ask for an approval"));
            return false;
        };
        let mut conditions = request.status.conditions.clone();
        let generation = request.meta.generation;
        if !conditions.fresh("Approved", generation).is_some_and(Condition::is_true) {
            return false;
        }
        let accepted = Condition::new("ApprovalAccepted", true, "ApprovalRequestApprovalAccepted", "");
        conditions.set(accepted.observed(generation, self.now));
        self.plan.writes.push(Write::patch_status(kind, &request.meta, json!({"conditions": conditions}), "accept it"));
        self.set(&mut task.conditions, "ApprovalRequestApproved", true, "StageTaskApprovalRequestApproved");
        true
    }
}
