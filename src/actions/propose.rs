//! Reads what an action needs, and asks the system what it would write.

use super::ownership;
use super::{
    reading::{STUCK_AFTER, read},
    undo,
};
use crate::{
    api::{Name, Problem, RolloutRef, text},
    cluster::{Clock, Freshness, Reader},
    observe,
    rollout::{Action, Moment, Proposal, Report, Request, TargetState, review},
    state::Scope,
    systems,
};

/// What an action would do. It takes no writer, so it works on a dump too.
pub async fn preview(
    reader: &dyn Reader,
    clock: &Clock,
    by: &str,
    rollout: &RolloutRef,
    action: &Action,
) -> Result<Proposal, Problem> {
    let request = Request { action: action.clone(), by: by.to_owned(), id: new_id(), now: clock.now() };
    plan(reader, rollout, &request, Freshness::Cached).await
}

pub async fn plan(
    reader: &dyn Reader,
    rollout: &RolloutRef,
    request: &Request,
    freshness: Freshness,
) -> Result<Proposal, Problem> {
    if let Action::Undo { to, prune } = request.action {
        return undo::plan(reader, rollout, request, to, prune).await;
    }
    let (system, now) = (systems::of(rollout), request.now);
    let mut state = read(reader, rollout, freshness, now).await?;
    let goes_on = !matches!(request.action, Action::Pause { .. });
    if goes_on {
        observe::gather(&mut state, reader, &Scope::One(rollout.clone()), freshness, now, STUCK_AFTER).await;
    }
    let mut proposal = system.propose(&state, rollout, request)?;
    let Some(own) = proposal.own_write().or(proposal.writes.first()).cloned() else { return Ok(proposal) };
    if goes_on {
        let report = system.report(Moment { state: &state, now, stuck_after: STUCK_AFTER }, rollout);
        proposal.notes.splice(..0, failure(&report));
        // Where it runs well somewhere, the fault is likelier the cluster's own.
        let is_proven = report.targets().any(|target| target.updated && target.state == TargetState::Ready);
        proposal.hazard = failure(&report).filter(|_| !is_proven);
    }
    if matches!(request.action, Action::Pause { .. } | Action::Resume) {
        let object = reader.get(own.kind, &own.key).await.ok().flatten().unwrap_or_default();
        let rivals = text::some_of(ownership::rivals(&object, &own), 3);
        if !goes_on && !rivals.is_empty() {
            proposal.notes.push(format!("{rivals} manages these settings, and its next apply can undo the pause."));
        }
        proposal.gives_up_fields =
            goes_on && proposal.own_write().is_some() && ownership::is_applied_by_another(&object);
    }
    Ok(proposal)
}

fn failure(report: &Report) -> Option<String> {
    let (failing, counts) = (review::failing(report), report.summary.counts?);
    (!failing.is_empty() && counts.updated < counts.total)
        .then(|| format!("The latest revision fails on {}, and this gives it to more.", text::some_of(failing, 3)))
}

pub fn new_id() -> Name {
    format!("{:016x}", fastrand::u64(..)).into()
}
