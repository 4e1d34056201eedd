//! Reads a rollout's history, and plans the way back.

use super::{
    reading::{self, SETTLE_SECONDS, STUCK_AFTER, read, read_evidence},
    waves,
};
use crate::{
    api::{Failure, NextStep, Problem, RolloutRef, Time, Write, command, next_step},
    cluster::{Cluster, Freshness, Members, Reader},
    rollout::{
        Moment, Proposal, Request,
        history::{History, MemberHistory, Undoing},
        problem,
    },
    state::{Gap, State},
    systems,
};

/// How many members are tried for a history that only they keep.
pub const MAX_ASKED: usize = 5;

/// The revisions that the hub itself keeps.
pub async fn hub_history(moment: Moment<'_>, reader: &dyn Reader, rollout: &RolloutRef) -> Result<History, Problem> {
    let (system, mut records) = (systems::of(rollout), Vec::new());
    if let Some(query) = system.history_needs(moment.state, rollout) {
        records = reader
            .list(&query, Freshness::Consistent)
            .await
            .map_err(|failure| problem(&Gap::Unavailable(query.kind, failure)))?;
    }
    Ok(History::new(&system.report(moment, rollout), system.kept_revisions(moment, rollout, &records)))
}

async fn history_in(
    moment: Moment<'_>,
    reader: &dyn Reader,
    members: &dyn Members,
    rollout: &RolloutRef,
) -> Result<History, Problem> {
    let system = systems::of(rollout);
    let Some(MemberHistory { clusters, query }) = system.member_history(moment, rollout)? else {
        return hub_history(moment, reader, rollout).await;
    };
    let (report, mut refusals) = (system.report(moment, rollout), Vec::new());
    for cluster in clusters.into_iter().take(MAX_ASKED) {
        let records = match members.reach(&cluster).await {
            Ok(member) => member.list(&query, Freshness::Consistent).await.map_err(|failure| failure.to_string()),
            Err(problem) => Err(problem.cause),
        };
        let history = records.map(|records| History::new(&report, system.member_revisions(moment, rollout, &records)));
        match history {
            Ok(history) if history.current().is_ok() => return Ok(History { member: Some(cluster), ..history }),
            Ok(_) => refusals.push(format!("{cluster}: it has no {} of the workload", query.kind)),
            Err(why) => refusals.push(format!("{cluster}: {why}")),
        }
    }
    Err(Problem::new(
        format!("only members keep the revisions of {rollout}, and no member can be read ({})", refusals.join("; ")),
        format!(
            "name a member's context with --member CLUSTER=CONTEXT, with the right to list {} there",
            query.kind.qualified()
        ),
    ))
}

pub async fn history(
    reader: &dyn Reader,
    members: &dyn Members,
    rollout: &RolloutRef,
    now: Time,
) -> Result<History, Problem> {
    let state = read(reader, rollout, Freshness::Cached, now).await?;
    history_in(Moment { state: &state, now, stuck_after: STUCK_AFTER }, reader, members, rollout).await
}

pub async fn plan(
    state: &mut State,
    reader: &dyn Reader,
    members: &dyn Members,
    rollout: &RolloutRef,
    request: &Request,
    (to, prune): (Option<u64>, bool),
) -> Result<Proposal, Problem> {
    let (system, now) = (systems::of(rollout), request.now);
    let history = history_in(Moment { state, now, stuck_after: STUCK_AFTER }, reader, members, rollout).await?;
    let undoing = Undoing {
        from: history.current()?,
        to: to.map_or_else(|| history.undo_target(), |to| history.numbered(to))?,
        prune,
    };
    let needs = system.undo_needs(state, rollout, &undoing);
    read_evidence(state, reader, needs, now).await;
    let mut proposal = system.undo(state, rollout, &undoing, request)?;
    proposal.notes.extend(history.member.iter().map(|member| format!("The revisions are those of {member}.")));
    if proposal.writes.is_empty() {
        proposal.summary = format!("{rollout} already has the content of revision {}", undoing.to.revision);
    }
    Ok(Proposal { undoes_to: Some(undoing.to.revision), ..proposal })
}

pub fn ask_admission() -> NextStep {
    next_step![
        "admission control stopped it, and not a lack of rights; find the rule's owner with ",
        command!("kubectl get validatingwebhookconfigurations,validatingadmissionpolicies")
    ]
}

/// One object that the server refuses must not leave half a release, so each write is tried first.
pub async fn rehearse(cluster: &Cluster, writes: &[Write]) -> Result<(), Problem> {
    // The second write to an object is guarded by the result of the first, which a dry run does not store.
    for write in writes.iter().filter(|write| !write.follows_another()) {
        let failure = match cluster.writer.write(&Write { dry_run: true, ..write.clone() }).await {
            // A conflict is met again by the real write, which plans afresh. A namespace may be made by an earlier write.
            Ok(_) | Err(Failure::Conflict | Failure::NotFound) => continue,
            Err(failure) => failure,
        };
        let next = match failure {
            _ if failure.is_from_admission() => ask_admission(),
            Failure::Forbidden(_) => {
                let can_i = command!("kubectl auth can-i {} {}", write.verb(), write.kind.qualified())
                    .in_namespace(&write.key.namespace);
                next_step!["the published roles do not cover your own objects; check with ", can_i]
            }
            _ => "change that object by hand, and try again".into(),
        };
        return Err(Problem::new(
            format!("nothing was written, as the server would refuse to {}: {failure}", write.title()),
            next,
        ));
    }
    Ok(())
}

/// Waits until the hub has taken the change in. Gives a remark if it has not.
pub async fn settle(cluster: &Cluster, rollout: &RolloutRef) -> Option<String> {
    let (_, behind) =
        reading::settle(cluster, rollout, STUCK_AFTER, |_, report| Some(waves::unsettled(&report.summary)?.to_owned()))
            .await;
    behind.map(|behind| format!("After {SETTLE_SECONDS}s the controller is still behind: {behind}."))
}
