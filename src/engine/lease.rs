//! Holds a loop's Lease, and keeps an eye on the stock controller's.

mod election;

use std::{sync::Arc, time::Duration};

pub use election::{Election, HOLDER_PREFIX, Rules, TargetState};
use election::{Leases, Move, RENEW_DEADLINE_SECONDS};
use futures::{StreamExt, stream};
use serde_json::json;

use super::{board::Board, control_loop::Running};
use crate::{
    api::{Failure, Key, Kind, Problem, Query, Time, Write, command, next_step, time},
    cluster::{Clock, Cluster, Freshness},
};

const RETRY: Duration = Duration::from_secs(2);
/// Longer than a stock controller goes between renewals, in case its clock is behind ours.
const LISTEN_BEFORE_TAKE_OVER: Duration = Duration::from_secs(3);
/// Short enough that one request that hangs does not use up the renewal deadline.
const ROUND_PATIENCE: Duration = Duration::from_secs(5);

/// Returns once the loop may no longer write.
pub async fn lapsed(running: &Running, clock: &Clock) {
    loop {
        let standing = running.lock().standing.clone();
        match standing {
            _ if !standing.permits(clock.now()) => return,
            TargetState::Leading(renewed) => clock.sleep_until(time::after(renewed, RENEW_DEADLINE_SECONDS)).await,
            _ => std::future::pending().await,
        }
    }
}

pub fn identity() -> String {
    let host = std::env::var("HOSTNAME").or_else(|_| std::fs::read_to_string("/etc/hostname")).unwrap_or_default();
    format!("{HOLDER_PREFIX}{}_{}_{:08x}", host.trim(), std::process::id(), fastrand::u32(..))
}

/// Decides whether a loop may start. It only reads.
pub async fn admit(cluster: &Cluster, rules: Rules, identity: &str, take_over: bool) -> Result<Election, Problem> {
    let leases = read(cluster, rules).await.map_err(|failure| {
        let next = match failure {
            Failure::Forbidden(_) => format!(
                "ask for `get` on the Leases {} and {}, and `create` and `patch` on the second",
                rules.stock(),
                rules.own()
            )
            .into(),
            _ => next_step!["check the context and the connection with ", command!("kubectl get --raw /readyz")],
        };
        Problem::new(format!("cannot tell whether {} is running: {failure}", rules.rival), next)
    })?;
    let election = Election::open(rules, identity, &leases, take_over, cluster.clock.now())?;
    let (subject, probe) = (rules.subject.qualified(), Query::one(rules.subject, &Key::global("rollscope")));
    match cluster.reader.list(&probe, Freshness::Cached).await {
        Err(Failure::NotServed) => Err(Problem::new(
            format!("there is nothing to reconcile: the server does not serve {subject}"),
            next_step![
                "check the context; on an empty cluster, run ",
                command!("rollscope crds | kubectl create -f -")
            ],
        )),
        Err(failure @ Failure::Forbidden(_)) => Err(Problem::new(
            format!("cannot read {subject}: {failure}"),
            "use an account with the stock controller's rights",
        )),
        _ => Ok(election),
    }
}

pub async fn keep(cluster: Cluster, board: Arc<Board>, running: Arc<Running>, mut election: Election) {
    let mut ended = running.ended.subscribe();
    tokio::select! {
        () = campaign(&cluster, &board, &running, &mut election) => {}
        _ = ended.wait_for(Option::is_some) => {}
    }
    // A write that may still land must be given the Lease's full time to do so.
    if ended.wait_for(Option::is_some).await.is_ok_and(|quiet| *quiet == Some(true)) {
        match patiently(&cluster, release(&cluster, &election)).await {
            Ok(true) => tracing::info!("loop" = running.name, lease = %election.rules.own(), "released the Lease"),
            Ok(false) => {}
            Err(failure) => tracing::warn!("loop" = running.name, error = %failure, "the Lease is left to lapse"),
        }
    }
}

/// Returns when the loop has been halted.
async fn campaign(cluster: &Cluster, board: &Board, running: &Running, election: &mut Election) {
    let rules = election.rules;
    // Only a hint to look at once. The rounds do not depend on it, or on the right to watch.
    let mut stock = if rules.is_shared() {
        stream::pending().boxed()
    } else {
        cluster.reader.watch(Query::one(Kind::Lease, &rules.stock()))
    };
    if election.takes_over() {
        cluster.clock.sleep(LISTEN_BEFORE_TAKE_OVER).await;
    }
    loop {
        let outcome = patiently(cluster, round(cluster, election)).await;
        if matches!(outcome, Ok(TargetState::Leading(_))) && election.take_missed_term() {
            running.lock().scheduler.relist();
        }
        if !settle(running, outcome, cluster.clock.now()) {
            return board.announce();
        }
        board.announce();
        tokio::select! {
            () = cluster.clock.sleep(RETRY) => {}
            Some(_) = stock.next() => {}
        }
    }
}

/// Records what a round found, and says whether there is any point in another.
fn settle(running: &Running, outcome: Result<TargetState, Failure>, now: Time) -> bool {
    let mut status = running.lock();
    let standing = match (outcome, &status.standing) {
        (_, TargetState::Halted(_)) => return false,
        (Ok(standing), _) => standing,
        // Another candidate was quicker, and the next round will say who.
        (Err(Failure::Conflict | Failure::AlreadyExists), TargetState::Campaigning | TargetState::Standby(_)) => {
            return true;
        }
        // The Lease is ours until the deadline, unless someone else has written to it.
        (Err(failure), held) if held.permits(now) && failure != Failure::Conflict => return true,
        (Err(failure), _) => TargetState::InDoubt(failure),
    };
    let name = running.name;
    match (&status.standing, &standing) {
        (TargetState::Leading(_), TargetState::Leading(_)) => {}
        (old, new) if old == new => {}
        (_, TargetState::Leading(_)) => tracing::info!("loop" = name, "took the Lease"),
        (_, TargetState::Standby(holder)) => tracing::info!("loop" = name, holder, "standing by"),
        (_, TargetState::InDoubt(failure)) => {
            tracing::warn!("loop" = name, error = %failure, "not writing: the Lease is in doubt")
        }
        _ => {}
    }
    status.standing = standing;
    running.wake.notify_one();
    status.standing.halt().is_none()
}

async fn round(cluster: &Cluster, election: &mut Election) -> Result<TargetState, Failure> {
    let started = cluster.clock.now();
    let leases = read(cluster, election.rules).await?;
    let write = match election.decide(&leases, cluster.clock.now()) {
        Move::Yield(problem) => return Ok(TargetState::Halted(problem)),
        Move::Wait(holder) => return Ok(TargetState::Standby(holder)),
        Move::Claim(write) => write,
    };
    let mut claimed = cluster.writer.write(&write).await;
    if leases.own.is_none() && claimed == Err(Failure::NotFound) {
        let namespace = Write::create(Kind::Namespace, Key::global(&write.key.namespace), json!({}), "hold the Lease");
        cluster.writer.write(&namespace).await?;
        claimed = cluster.writer.write(&write).await;
    }
    claimed.map(|_| TargetState::Leading(started))
}

async fn release(cluster: &Cluster, election: &Election) -> Result<bool, Failure> {
    loop {
        let leases = read(cluster, election.rules).await?;
        let Some(write) = election.release(&leases, cluster.clock.now()) else { return Ok(false) };
        match cluster.writer.write(&write).await {
            // The last renewal was still on its way.
            Err(Failure::Conflict) => tokio::task::yield_now().await,
            result => return result.map(|_| true),
        }
    }
}

async fn read(cluster: &Cluster, rules: Rules) -> Result<Leases, Failure> {
    let stock = cluster.reader.get(Kind::Lease, &rules.stock()).await?;
    let own = if rules.is_shared() { stock.clone() } else { cluster.reader.get(Kind::Lease, &rules.own()).await? };
    Ok(Leases { stock: stock.as_ref().map(Into::into), own: own.as_ref().map(Into::into) })
}

async fn patiently<T>(cluster: &Cluster, request: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    tokio::select! {
        biased;
        result = request => result,
        () = cluster.clock.sleep(ROUND_PATIENCE) => Err(Failure::Unreachable("the server did not answer in time".to_owned())),
    }
}
