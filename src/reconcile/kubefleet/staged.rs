//! Stopping, starting and approving a staged update run.

use serde_json::json;

use crate::{
    api::{
        Condition, Problem, Write,
        staged::{RunState, UpdateRun, approval_kind},
        text,
    },
    reconcile::action::{Action, Proposal, Reach, Request},
    state::kubefleet::Family,
};

/// For an `External` placement.
pub fn propose(family: &Family, request: &Request) -> Result<Proposal, Problem> {
    let reference = family.reference();
    let run = family.run().filter(|run| !run.is_over()).ok_or_else(|| {
        Problem::new(
            format!("{reference} has an External strategy and no staged update run under way, so nothing is moving it"),
            format!("see `rollscope why {reference}`"),
        )
    })?;
    let name = &run.meta.name;
    let about = |summary: String| Proposal::new(family.placement.kinds().placement, &family.placement.meta, summary);
    let set_state = |summary: String, word: fn((&'static str, &'static str)) -> &'static str| {
        let state = run.state_words().map(word).ok_or_else(|| {
            Problem::new(
                format!("run {name} has no spec.state: this KubeFleet cannot stop runs"),
                "withhold its next approval, or delete the run",
            )
        })?;
        let write = Write::patch(
            run.kind(),
            &run.meta,
            json!({ "spec": { "state": state } }),
            format!("set its state to {state}"),
        );
        Ok(Proposal { writes: vec![write], ..about(summary) })
    };
    match (&request.action, run.state()) {
        (Action::Pause { .. }, RunState::Run) => Ok(Proposal {
            notes: vec![in_flight(run)],
            ..set_state(format!("Stop run {name} of {reference}"), |(_, stop)| stop)?
        }),
        (Action::Pause { .. }, _) => Ok(about(format!("Run {name} of {reference} is not running"))),
        (Action::Resume, RunState::Run) => Ok(about(format!("Run {name} of {reference} is already running"))),
        (Action::Resume, _) => set_state(format!("Start run {name} of {reference}"), |(start, _)| start),
        (Action::Step(Reach::Only(_)), _) => Err(Problem::new(
            format!("run {name} chooses the order of its clusters"),
            format!("let it past a gate with `rollscope approve {reference}`"),
        )),
        (Action::Approve | Action::Step(_), _) => approve(family, run, request, about),
    }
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
    let (reference, name) = (family.reference(), &run.meta.name);
    let why = format!("see `rollscope why {reference}`");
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
