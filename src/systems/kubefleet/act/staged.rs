//! Stopping, starting and approving a staged update run.

use serde_json::json;

use super::new_run;
use crate::{
    api::{
        Condition, Problem, Write, command,
        kubefleet::staged::{RunState, UpdateRun, approval_kind},
        next_step,
        pause::Pause,
        text,
    },
    rollout::{Action, FieldChange, Proposal, Request, StepSize},
    state::kubefleet::Family,
};

/// For an `External` placement.
pub fn propose(family: &Family, request: &Request) -> Result<Proposal, Problem> {
    let reference = family.reference();
    let run = family.run().filter(|run| !run.is_over()).ok_or_else(|| {
        Problem::new(
            format!("{reference} has an External strategy and no staged update run under way, so nothing is moving it"),
            next_step!["see ", command!("rollscope why {}", reference)],
        )
    })?;
    let name = &run.meta.name;
    let about = |summary: String| Proposal::new(family.placement.kinds().placement, &family.placement.meta, summary);

    if matches!(request.action, Action::Pause(_) | Action::Resume) && !can_stop(family, run) {
        return Err(Problem::new(
            format!("this KubeFleet cannot stop or start run {name}: releases before v0.2 ignore spec.state"),
            "withhold its next approval, or delete the run",
        ));
    }
    match (&request.action, run.state()) {
        (Action::Pause(note), RunState::Run) => {
            let running: Vec<_> = family.runs().filter(|run| !run.is_over() && run.state() == RunState::Run).collect();
            let mut proposal = about(format!(
                "Stop run {} of {reference}",
                text::some_of(running.iter().map(|run| &run.meta.name), 4)
            ));
            let pause = |run: &UpdateRun| {
                Pause::new(json!({"generation": run.meta.generation + 1}), &request.by, note, request.now)
            };
            proposal.writes = running.iter().map(|run| set_state(run, "Stop", Some(&pause(run)))).collect();
            proposal.changes.push(FieldChange::setting("state", "Run", "Stop"));
            proposal.notes = running.iter().map(|run| in_flight(run)).collect();
            Ok(proposal)
        }
        (Action::Pause(_), _) => Ok(about(format!("Run {name} of {reference} is not running"))),
        (Action::Resume, RunState::Run) => Ok(about(format!("Run {name} of {reference} is already running"))),
        (Action::Resume, _) => Ok(Proposal {
            writes: vec![set_state(run, "Run", None)],
            changes: vec![FieldChange::setting("state", format!("{:?}", run.state()), "Run")],
            ..about(format!("Start run {name} of {reference}"))
        }),
        (Action::Step(StepSize::Only(_) | StepSize::Forced(_)), _) => Err(Problem::new(
            format!("run {name} chooses the order of its clusters"),
            next_step!["let it past a gate with ", command!("rollscope approve {}", reference)],
        )),
        (Action::Undo { .. } | Action::Start { .. }, _) => Err(Action::needs_history()),
        (Action::Set(_), _) => Err(Action::needs_limits(&family.reference())),
        (Action::Approve | Action::Step(_), _) => approve(family, run, request, about),
    }
}

fn can_stop(family: &Family, run: &UpdateRun) -> bool {
    !run.ignores_state() && new_run::obeys_state(family)
}

/// The pause that stopped a run. Once anyone has changed the run again, the annotation is only a leftover.
pub fn pause_of(run: &UpdateRun) -> Option<Pause> {
    let pause = Pause::read(run.kind(), &run.meta).ok()??;
    (run.state() == RunState::Stop && !run.is_over() && pause.restore["generation"] == run.meta.generation)
        .then_some(pause)
}

fn set_state(run: &UpdateRun, state: &str, pause: Option<&Pause>) -> Write {
    let patch = json!({"metadata": Pause::metadata_patch(pause), "spec": {"state": state}});
    Write::patch(run.kind(), &run.meta, patch, format!("set its state to {state}"))
}

fn in_flight(run: &UpdateRun) -> String {
    let clusters = run.current_stage().into_iter().flat_map(|stage| &stage.clusters);
    match text::some_of(
        clusters
            .filter(|cluster| {
                cluster.conditions.get("Started").is_some() && cluster.conditions.get("Succeeded").is_none()
            })
            .map(|cluster| &cluster.cluster_name),
        12,
    ) {
        none if none.is_empty() => "No cluster is being updated now, and none will be started.".to_owned(),
        clusters => format!("Will finish anyway: {clusters}."),
    }
}

fn approve(
    family: &Family,
    run: &UpdateRun,
    request: &Request,
    about: impl Fn(String) -> Proposal,
) -> Result<Proposal, Problem> {
    let reference = family.reference();
    let name = &run.meta.name;
    let why = next_step!["see ", command!("rollscope why {}", reference)];
    let (stage, task) = run
        .current_stage()
        .and_then(|stage| Some((stage, stage.pending_approval()?)))
        .ok_or_else(|| Problem::new(format!("run {name} is not waiting for an approval"), &why))?;
    let approval = family
        .approval(&task.approval_request_name)
        .ok_or_else(|| Problem::new(format!("approval request {} cannot be read", task.approval_request_name), &why))?;
    let meta = &approval.meta;
    if approval.status.conditions.fresh("Approved", meta.generation).is_some_and(Condition::is_true) {
        return Ok(about(format!("{} is already approved", meta.name)));
    }
    let mut conditions = approval.status.conditions.clone();
    conditions.set(
        Condition::new("Approved", true, "ApprovedWithRollscope", format!("Approved by {}", request.by))
            .observed(meta.generation, request.now),
    );
    let mut proposal = about(format!("Approve {} of run {name}", meta.name));
    proposal.writes.push(Write::patch_status(
        approval_kind(&meta.key()),
        meta,
        json!({ "conditions": conditions }),
        "mark it approved",
    ));
    if request.action != Action::Approve {
        proposal.notes.push("A staged run has no single steps, so this approves its gate for good.".to_owned());
    }
    proposal.notes.extend(run.ships().map(|index| format!("Run {name} ships snapshot {index}.")));
    proposal.changes.push(FieldChange::setting("Approved", "no", "yes"));
    let released =
        run.status.stages.iter().skip_while(|other| other.name != stage.name).find(|stage| !stage.is_updated());
    proposal.notes.extend(released.map(|stage| {
        format!(
            "This opens the way to stage {}: {}.",
            stage.name,
            text::some_of(stage.clusters.iter().map(|cluster| &cluster.cluster_name), 12)
        )
    }));
    proposal
        .notes
        .push("An approval cannot be withdrawn once the hub has accepted it; the run can still be stopped.".to_owned());
    Ok(proposal)
}
