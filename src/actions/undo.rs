//! Reads a rollout's history, and plans the way back.

use std::time::Duration;

use super::reading::{STUCK_AFTER, read};
use crate::{
    api::{Change, Failure, Problem, RolloutRef, Time, Write, command, next_step, time},
    cluster::{Cluster, Freshness, Reader},
    observe,
    rollout::{
        Moment, Proposal, Request,
        history::{History, Undoing},
        problem,
    },
    state::{Gap, Scope, State},
    systems,
};

/// How long to wait for the hub to take the old content in. The stock hub snapshots within 30 s by default.
const SETTLE_SECONDS: i64 = 60;

async fn history_in(state: &State, reader: &dyn Reader, rollout: &RolloutRef, now: Time) -> Result<History, Problem> {
    let (system, moment) = (systems::of(rollout), Moment { state, now, stuck_after: STUCK_AFTER });
    let query = system.history_needs(rollout)?;
    let records = reader
        .list(&query, Freshness::Consistent)
        .await
        .map_err(|failure| problem(&Gap::Unavailable(query.kind, failure)))?;
    Ok(History::new(&system.report(moment, rollout), system.kept_revisions(moment, rollout, &records)))
}

pub async fn history(reader: &dyn Reader, rollout: &RolloutRef, now: Time) -> Result<History, Problem> {
    history_in(&read(reader, rollout, Freshness::Cached, now).await?, reader, rollout, now).await
}

pub async fn plan(
    reader: &dyn Reader,
    rollout: &RolloutRef,
    request: &Request,
    to: Option<u64>,
    prune: bool,
) -> Result<Proposal, Problem> {
    let (system, now) = (systems::of(rollout), request.now);
    let mut state = read(reader, rollout, Freshness::Consistent, now).await?;
    let history = history_in(&state, reader, rollout, now).await?;
    let undoing = Undoing {
        from: history.current()?,
        to: to.map_or_else(|| history.undo_target(), |to| history.numbered(to))?,
        prune,
    };
    for query in system.undo_needs(rollout, &undoing) {
        let list = reader.list(&query, Freshness::Consistent).await;
        state.evidence.entry(query).or_default().apply(list.map_or_else(Change::Interrupted, Change::Listed), now);
    }
    let mut proposal = system.undo(&state, rollout, &undoing, request)?;
    if proposal.writes.is_empty() {
        proposal.summary = format!("{rollout} already has the content of revision {}", undoing.to.revision);
    }
    Ok(Proposal { undoes_to: Some(undoing.to.revision), ..proposal })
}

/// One object that the server refuses must not leave half a release, so each write is tried first.
pub async fn rehearse(cluster: &Cluster, writes: &[Write]) -> Result<(), Problem> {
    for write in writes {
        let failure = match cluster.writer.write(&Write { dry_run: true, ..write.clone() }).await {
            // A conflict is met again by the real write, which plans afresh. A namespace may be made by an earlier write.
            Ok(_) | Err(Failure::Conflict | Failure::NotFound) => continue,
            Err(failure) => failure,
        };
        let next = match failure {
            Failure::Forbidden(_) => {
                let can_i = command!("kubectl auth can-i {} {}", write.verb(), write.kind.qualified())
                    .in_namespace(&write.key.namespace);
                next_step!["an undo needs rights on your own objects; check with ", can_i]
            }
            _ => "put that object back by hand, and undo again".into(),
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
    let (reader, clock, scope) = (&*cluster.reader, &cluster.clock, Scope::One(rollout.clone()));
    let deadline = time::after(clock.now(), SETTLE_SECONDS);
    loop {
        let now = clock.now();
        let mut state = observe::load(reader, &scope, Freshness::Consistent, now).await;
        observe::gather(&mut state, reader, &scope, Freshness::Consistent, now, STUCK_AFTER).await;
        let behind = systems::of(rollout)
            .report(Moment { state: &state, now, stuck_after: STUCK_AFTER }, rollout)
            .summary
            .unobserved?;
        if now >= deadline {
            return Some(format!("After {SETTLE_SECONDS}s the controller is still behind: {behind}."));
        }
        clock.sleep(Duration::from_millis(500)).await;
    }
}
