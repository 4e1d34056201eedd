//! Joining, heartbeats and leaving, and making sure that a cluster has one agent at a time.

use std::time::Duration;

use chrono::TimeDelta;
use futures::{StreamExt, stream::BoxStream};
use serde_json::Value;

use super::{
    clients::{Clients, meta},
    same_server,
    size::Size,
};
use crate::{
    api::{Change, Failure, Kind, Name, Problem, Query, Time, Write, command, next_step, time},
    cluster::Freshness,
    systems::kubefleet::decide::member::{
        membership::{Membership, OtherAgent},
        pacing,
    },
};

const KIND: Kind = Kind::InternalMemberCluster;
const SIGN_OFF_TIMEOUT: Duration = Duration::from_secs(5);
const IDLE_SECONDS: i64 = 60;
/// Measuring the member goes through all its pods, which is too much for every heartbeat of a short period.
const MEASURE_SECONDS: i64 = 60;

pub struct Heartbeater<'a> {
    clients: &'a Clients,
    changes: BoxStream<'static, Change>,
    /// The `resourceVersion` last read or written. A watch event with this version is ignored.
    version: Name,
    /// When the last heartbeat was sent, and for which generation.
    last_sent: Option<(Time, i64)>,
    /// Another agent's heartbeat, and when it will have expired.
    awaited_rival: Option<(OtherAgent, Time)>,
    size: Size,
    measured: Time,
    failures: u32,
    last_logged: String,
}

enum Step {
    Done,
    Until(Time),
    Refuse(Problem),
}

impl<'a> Heartbeater<'a> {
    pub fn new(clients: &'a Clients) -> Self {
        let changes = clients.hub.reader.watch(Query::one(KIND, &clients.membership_key()));
        Self {
            clients,
            changes,
            version: Name::default(),
            last_sent: None,
            awaited_rival: None,
            measured: Time::default(),
            size: Size::watch(&*clients.member.reader),
            failures: 0,
            last_logged: String::new(),
        }
    }

    /// Returns once the first heartbeat is stored. Meanwhile it answers a request to leave.
    pub async fn join(&mut self) -> Result<(), Problem> {
        loop {
            let step = self.try_to_join().await;
            if self.follow(step).await? {
                return Ok(());
            }
        }
    }

    /// Sends heartbeats, and returns once the hub no longer wants the cluster.
    pub async fn send_heartbeats(&mut self) -> Result<(), Problem> {
        loop {
            let step = self.stay_joined().await;
            if self.follow(step).await? {
                return Ok(());
            }
        }
    }

    pub async fn sign_off(&mut self) {
        if self.last_sent.is_none() {
            return;
        }
        let clients = self.clients;
        let sign_off = async {
            let is_ours = |found: &Membership| found.should_join() && found.is_held_by(&clients.instance);
            match self.read().await?.filter(is_ours) {
                Some(membership) => self.report(&membership, membership.signed_off(clients.now())).await,
                None => Ok(()),
            }
        };
        if !matches!(tokio::time::timeout(SIGN_OFF_TIMEOUT, sign_off).await, Ok(Ok(()))) {
            self.log_once(
                "could not tell the hub that this agent has stopped; the next one will wait for its heartbeat to lapse"
                    .to_owned(),
            );
        }
    }

    async fn try_to_join(&mut self) -> Result<Step, Failure> {
        let clients = self.clients;
        let name = &self.clients.cluster_name;
        let idle = Step::Until(time::after(clients.now(), IDLE_SECONDS));
        let Some(membership) = self.read().await? else {
            self.log_once(format!("waiting for the hub to invite {name}: it needs a MemberCluster of that name, and a running hub controller"));
            return Ok(idle);
        };
        if let Some(step) = self.yield_to_rival(&membership) {
            return Ok(step);
        }
        if !membership.should_join() {
            self.leave(&membership).await?;
            return Ok(idle);
        }
        if let Some(problem) = same_server::objection(clients, &membership.meta).await? {
            return Ok(Step::Refuse(problem));
        }
        self.send_heartbeat(&membership).await?;
        self.log_once(format!("joined the fleet as {name}"));
        Ok(Step::Done)
    }

    /// Waits for another agent's heartbeat to expire: until then a crashed agent looks like a live one.
    fn yield_to_rival(&mut self, membership: &Membership) -> Option<Step> {
        let now = self.clients.now();
        let rival = membership.rival(&self.clients.instance)?;
        let until = match self.awaited_rival {
            Some((first, until)) if first == rival => until,
            Some(_) => return Some(Step::Refuse(self.refusal(membership, rival))),
            // Its clock may be ahead of ours.
            None => membership.lapse(rival.heartbeat.min(now)),
        };
        if now >= until {
            return None;
        }
        if !rival.is_rollscope {
            return Some(Step::Refuse(self.refusal(membership, rival)));
        }
        if self.awaited_rival.replace((rival, until)).is_none() {
            self.log_once(format!(
                "a rollscope agent sent a heartbeat {} ago and did not sign off; waiting {} to be sure that it is gone",
                time::age(rival.heartbeat, now),
                time::span(until - now)
            ));
        }
        Some(Step::Until(until))
    }

    fn refusal(&self, membership: &Membership, rival: OtherAgent) -> Problem {
        let now = self.clients.now();
        let cause = format!(
            "another agent is serving {}: its last heartbeat was {} ago",
            self.clients.cluster_name,
            time::age(rival.heartbeat, now)
        );
        if rival.is_rollscope {
            return Problem::new(cause, next_step!["stop the other ", command!("rollscope agent"), " first"]);
        }
        Problem::new(
            cause,
            format!(
                "stop KubeFleet's member agent on that cluster, and start again once it has been silent for {}",
                time::span(membership.lapse(now) - now)
            ),
        )
    }

    async fn stay_joined(&mut self) -> Result<Step, Failure> {
        let Some(membership) = self.read().await? else { return Ok(Step::Done) };
        if let Some(rival) = membership.rival(&self.clients.instance) {
            return Ok(Step::Refuse(self.refusal(&membership, rival)));
        }
        if !membership.should_join() {
            return Ok(Step::Done);
        }
        let period = TimeDelta::seconds(membership.period_seconds());
        let current = |(at, generation): &(Time, i64)| {
            *generation == membership.meta.generation && self.clients.now() < *at + period
        };
        let last = match self.last_sent.filter(current).filter(|_| membership.is_held_by(&self.clients.instance)) {
            Some((at, _)) => at,
            None => self.send_heartbeat(&membership).await?,
        };
        Ok(Step::Until(last + period))
    }

    async fn send_heartbeat(&mut self, membership: &Membership) -> Result<Time, Failure> {
        let ready = self.clients.member.reader.probe().await;
        let health = ready.map_err(|failure| format!("The member's API server is not ready: {failure}"));
        let size = match health.is_ok() && self.clients.now() >= time::after(self.measured, MEASURE_SECONDS) {
            true => Some(self.size.measure(self.clients.now()).await),
            false => None,
        };
        let now = self.clients.now();
        let mut status = membership.heartbeat(&self.clients.instance, health, now);
        match &size {
            Some(Ok(size)) => json_patch::merge(&mut status, size),
            Some(Err(failure)) => self.log_once(format!("cannot report the cluster's size: {failure}")),
            None => {}
        }
        self.report(membership, status).await?;
        self.clients.set_heartbeat_expiry(membership.lapse(now));
        self.measured = size.map_or(self.measured, |_| now);
        self.last_sent = Some((now, membership.meta.generation));
        self.awaited_rival = None;
        Ok(now)
    }

    /// Removes our finalizers from the Works and reports leaving. The placed objects stay on the member.
    async fn leave(&mut self, membership: &Membership) -> Result<(), Failure> {
        if membership.has_left() {
            return Ok(());
        }
        let works = Query::all(Kind::Work).within(&self.clients.namespace);
        for work in self.clients.hub.reader.list(&works, Freshness::Consistent).await? {
            match self.clients.set_finalizer(work.meta(), false).await {
                Ok(_) | Err(Failure::NotFound) => {}
                Err(failure) => return Err(failure),
            }
        }
        self.report(membership, membership.left(self.clients.now())).await?;
        self.log_once("left the fleet; what was placed stays on the cluster".to_owned());
        Ok(())
    }

    /// Waits until the step's deadline or a change on the hub. Returns true if the step was `Done`.
    async fn follow(&mut self, step: Result<Step, Failure>) -> Result<bool, Problem> {
        self.failures = if step.is_ok() { 0 } else { self.failures.saturating_add(1) };
        let until = match step {
            Ok(Step::Done) => return Ok(true),
            Ok(Step::Refuse(problem)) => return Err(problem),
            Ok(Step::Until(until)) => until,
            Err(failure) => {
                match &failure {
                    Failure::Conflict => {}
                    Failure::Forbidden(_) => self.log_once(format!("waiting for access to {} on the hub, which goes to the identity in the MemberCluster's spec: {failure}", self.clients.namespace)),
                    _ => self.log_once(format!("cannot report to the hub, and will keep trying: {failure}")),
                }
                pacing::retry_at(self.failures.min(4), self.clients.now())
            }
        };
        loop {
            tokio::select! {
                biased;
                () = self.clients.sleep_until(until) => return Ok(false),
                Some(change) = self.changes.next() => match change {
                    Change::Upserted(record) if record.meta().resource_version == self.version => {}
                    Change::Interrupted(_) => {}
                    _ => return Ok(false),
                },
            }
        }
    }

    async fn read(&mut self) -> Result<Option<Membership>, Failure> {
        let membership = self.clients.read_membership().await?;
        Ok(membership.inspect(|found| self.version = found.meta.resource_version.clone()))
    }

    async fn report(&mut self, membership: &Membership, status: Value) -> Result<(), Failure> {
        let stored =
            self.clients.write_hub(Write::patch_status(KIND, &membership.meta, status, "report on the agent")).await?;
        self.version = meta(&stored).resource_version;
        Ok(())
    }

    /// Logs a message unless it repeats the last one.
    fn log_once(&mut self, message: String) {
        if self.last_logged != message {
            tracing::info!(cluster = %self.clients.cluster_name, "{message}");
            self.last_logged = message;
        }
    }
}
