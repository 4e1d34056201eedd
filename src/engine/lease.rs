//! Runs a loop's leader election, and stops the loop if the stock controller renews its Lease.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use serde_json::json;

use super::{
    control_loop::RunningLoop,
    election::{Decision, Election, HOLDER_PREFIX, LeaderState, LeaseConfig, Leases, RENEW_DEADLINE_SECONDS},
    shared::SharedState,
};
use crate::{
    api::{Failure, Key, Kind, Problem, Query, Time, Write, command, next_step, time},
    cluster::{Clock, Cluster, Freshness},
};

const RETRY: Duration = Duration::from_secs(2);
/// Longer than a stock controller's renewal period, so a live one is noticed even if its clock is slow.
const LISTEN_BEFORE_TAKE_OVER: Duration = Duration::from_secs(3);
/// Short enough that one request that hangs does not use up the renewal deadline.
const ROUND_TIMEOUT: Duration = Duration::from_secs(5);

/// Returns once the loop may no longer write.
pub async fn lapsed(running: &RunningLoop, clock: &Clock) {
    loop {
        let leader_state = running.lock().leader_state.clone();
        match leader_state {
            _ if !leader_state.permits(clock.now()) => return,
            LeaderState::Leading(renewed) => clock.sleep_until(time::after(renewed, RENEW_DEADLINE_SECONDS)).await,
            _ => std::future::pending().await,
        }
    }
}

pub fn identity() -> String {
    let host = std::env::var("HOSTNAME").or_else(|_| std::fs::read_to_string("/etc/hostname")).unwrap_or_default();
    format!("{HOLDER_PREFIX}{}_{}_{:08x}", host.trim(), std::process::id(), fastrand::u32(..))
}

/// Decides whether a loop may start. It only reads.
pub async fn preflight(
    cluster: &Cluster,
    config: LeaseConfig,
    identity: &str,
    take_over: bool,
) -> Result<Election, Problem> {
    let leases = read(cluster, config).await.map_err(|failure| {
        let next = match failure {
            Failure::Forbidden(_) => format!(
                "ask for `get` on the Leases {} and {}, and `create` and `patch` on the second",
                config.stock(),
                config.own()
            )
            .into(),
            _ => next_step!["check the context and the connection with ", command!("kubectl get --raw /readyz")],
        };
        Problem::new(format!("cannot tell whether {} is running: {failure}", config.stock_controller), next)
    })?;
    let election = Election::open(config, identity, &leases, take_over, cluster.clock.now())?;
    let required_kind = config.required_kind.qualified();
    let probe = Query::one(config.required_kind, &Key::global("rollscope"));
    match cluster.reader.list(&probe, Freshness::Cached).await {
        Err(Failure::NotServed) => Err(Problem::new(
            format!("there is nothing to reconcile: the server does not serve {required_kind}"),
            next_step![
                "check the context; on an empty cluster, run ",
                command!("rollscope crds | kubectl create -f -")
            ],
        )),
        Err(failure @ Failure::Forbidden(_)) => Err(Problem::new(
            format!("cannot read {required_kind}: {failure}"),
            "use an account with the stock controller's rights",
        )),
        _ => Ok(election),
    }
}

pub async fn maintain(cluster: Cluster, shared: Arc<SharedState>, running: Arc<RunningLoop>, mut election: Election) {
    let mut ended = running.ended.subscribe();
    tokio::select! {
        () = campaign(&cluster, &shared, &running, &mut election) => {}
        _ = ended.wait_for(Option::is_some) => {}
    }
    // Release only if no write is in flight, or the next leader could start before that write lands.
    if ended.wait_for(Option::is_some).await.is_ok_and(|quiet| *quiet == Some(true)) {
        match with_timeout(&cluster, release(&cluster, &election)).await {
            Ok(true) => tracing::info!("loop" = running.name, lease = %election.config.own(), "released the Lease"),
            Ok(false) => {}
            Err(failure) => tracing::warn!("loop" = running.name, error = %failure, "the Lease is left to lapse"),
        }
    }
}

/// Returns when the loop has been halted.
async fn campaign(cluster: &Cluster, shared: &SharedState, running: &RunningLoop, election: &mut Election) {
    let config = election.config;
    // This watch only starts a round early. The rounds poll, so they work without the `watch` permission.
    let mut stock = if config.is_shared() {
        stream::pending().boxed()
    } else {
        cluster.reader.watch(Query::one(Kind::Lease, &config.stock()))
    };
    if election.takes_over() {
        cluster.clock.sleep(LISTEN_BEFORE_TAKE_OVER).await;
    }
    loop {
        let outcome = with_timeout(cluster, round(cluster, election)).await;
        if matches!(outcome, Ok(LeaderState::Leading(_))) && election.take_missed_term() {
            running.lock().scheduler.relist();
        }
        if !record_round(running, outcome, cluster.clock.now()) {
            return shared.notify_changed();
        }
        shared.notify_changed();
        tokio::select! {
            () = cluster.clock.sleep(RETRY) => {}
            Some(_) = stock.next() => {}
        }
    }
}

/// Stores the result of an election round. Returns false once the loop has been halted.
fn record_round(running: &RunningLoop, outcome: Result<LeaderState, Failure>, now: Time) -> bool {
    let mut status = running.lock();
    let leader_state = match (outcome, &status.leader_state) {
        (_, LeaderState::Halted(_)) => return false,
        (Ok(leader_state), _) => leader_state,
        // Another candidate was quicker, and the next round will say who.
        (Err(Failure::Conflict | Failure::AlreadyExists), LeaderState::Acquiring | LeaderState::Standby(_)) => {
            return true;
        }
        // The Lease is ours until the deadline, unless someone else has written to it.
        (Err(failure), held) if held.permits(now) && failure != Failure::Conflict => return true,
        (Err(failure), _) => LeaderState::InDoubt(failure),
    };
    let name = running.name;
    match (&status.leader_state, &leader_state) {
        (LeaderState::Leading(_), LeaderState::Leading(_)) => {}
        (old, new) if old == new => {}
        (_, LeaderState::Leading(_)) => tracing::info!("loop" = name, "took the Lease"),
        (_, LeaderState::Standby(holder)) => tracing::info!("loop" = name, holder, "standing by"),
        (_, LeaderState::InDoubt(failure)) => {
            tracing::warn!("loop" = name, error = %failure, "not writing: the Lease is in doubt")
        }
        _ => {}
    }
    status.leader_state = leader_state;
    running.wake.notify_one();
    status.leader_state.halt().is_none()
}

async fn round(cluster: &Cluster, election: &mut Election) -> Result<LeaderState, Failure> {
    let started = cluster.clock.now();
    let leases = read(cluster, election.config).await?;
    let write = match election.decide(&leases, cluster.clock.now()) {
        Decision::Yield(problem) => return Ok(LeaderState::Halted(problem)),
        Decision::Wait(holder) => return Ok(LeaderState::Standby(holder)),
        Decision::Claim(write) => write,
    };
    let mut claimed = cluster.writer.write(&write).await;
    if leases.own.is_none() && claimed == Err(Failure::NotFound) {
        let namespace = Write::create(Kind::Namespace, Key::global(&write.key.namespace), json!({}), "hold the Lease");
        cluster.writer.write(&namespace).await?;
        claimed = cluster.writer.write(&write).await;
    }
    claimed.map(|_| LeaderState::Leading(started))
}

async fn release(cluster: &Cluster, election: &Election) -> Result<bool, Failure> {
    loop {
        let leases = read(cluster, election.config).await?;
        let Some(write) = election.release(&leases, cluster.clock.now()) else { return Ok(false) };
        match cluster.writer.write(&write).await {
            // The last renewal was still on its way.
            Err(Failure::Conflict) => tokio::task::yield_now().await,
            result => return result.map(|_| true),
        }
    }
}

async fn read(cluster: &Cluster, config: LeaseConfig) -> Result<Leases, Failure> {
    let stock = cluster.reader.get(Kind::Lease, &config.stock()).await?;
    let own = if config.is_shared() { stock.clone() } else { cluster.reader.get(Kind::Lease, &config.own()).await? };
    Ok(Leases { stock: stock.as_ref().map(Into::into), own: own.as_ref().map(Into::into) })
}

async fn with_timeout<T>(cluster: &Cluster, request: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    tokio::select! {
        biased;
        result = request => result,
        () = cluster.clock.sleep(ROUND_TIMEOUT) => Err(Failure::Unreachable("the server did not answer in time".to_owned())),
    }
}
