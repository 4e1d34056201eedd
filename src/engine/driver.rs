//! Carries out a scheduler's steps on a cluster.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use futures::{
    FutureExt, StreamExt,
    future::BoxFuture,
    stream,
    stream::{AbortHandle, BoxStream, FuturesUnordered, SelectAll},
};
use serde_json::Value;

use super::{
    Step, changed_fields, control_loop::RunningLoop, election::LeaderState, journal::Entry, lease,
    pending_rereads::Read, scheduler::Job, shared::SharedState,
};
use crate::{
    api::{Change, Discovery, Failure, Kind, Problem, Time, time},
    cluster::Cluster,
};

const REDISCOVER_SECONDS: i64 = 30;
/// The delay after discovery fails, or when a task is newly blocked and may be waiting for a CRD.
const REDISCOVER_SOON_SECONDS: i64 = 3;
/// How long a stop waits for the writes in flight.
const DRAIN: Duration = Duration::from_secs(5);
/// Events are handled in batches, so that many events for one task cause one reconcile.
const MAX_INPUTS_PER_ITERATION: usize = 1024;
const MAX_STEPS_PER_ITERATION: usize = 32;

enum Input {
    Changed(Kind, Change),
    Discovered(Result<Discovery, Failure>),
    Reread(Read, Result<Option<Value>, Failure>),
    Written(Box<Job>, Result<Value, Failure>),
}

struct Driver {
    cluster: Cluster,
    shared: Arc<SharedState>,
    running: Arc<RunningLoop>,
    watches: SelectAll<BoxStream<'static, Input>>,
    watching: BTreeMap<Kind, AbortHandle>,
    requests: FuturesUnordered<BoxFuture<'static, Input>>,
    writes_in_flight: usize,
    /// When discovery last answered. `None` while it is being asked.
    discovered: Option<Time>,
    /// How long a blocked task waits for the next discovery. It doubles, as each takes dozens of requests.
    blocked_wait: i64,
}

pub async fn drive(cluster: Cluster, shared: Arc<SharedState>, running: Arc<RunningLoop>) {
    let mut driver = Driver {
        cluster,
        shared: shared.clone(),
        running,
        watches: SelectAll::new(),
        watching: BTreeMap::new(),
        requests: FuturesUnordered::new(),
        writes_in_flight: 0,
        discovered: None,
        blocked_wait: REDISCOVER_SOON_SECONDS,
    };
    tokio::select! {
        biased;
        () = shared.stop_requested() => {}
        () = driver.run() => {}
    }
    let _ = tokio::time::timeout(DRAIN, driver.drain()).await;
}

impl Driver {
    async fn run(&mut self) {
        self.discover();
        loop {
            for _ in 0..MAX_INPUTS_PER_ITERATION {
                let Some(input) = self.input().now_or_never() else { break };
                self.handle_input(input);
            }
            let has_more = (0..MAX_STEPS_PER_ITERATION).all(|_| self.advance());
            let wake_at = self.finish_iteration();
            // An embedded cluster answers at once, so nothing else here is sure to let other tasks run.
            tokio::task::yield_now().await;
            if has_more {
                continue;
            }
            let running = self.running.clone();
            let clock = self.cluster.clock.clone();
            tokio::select! {
                biased;
                input = self.input() => self.handle_input(input),
                () = running.wake.notified() => {}
                () = clock.sleep_until(wake_at) => {}
            }
        }
    }

    async fn drain(&mut self) {
        while self.writes_in_flight > 0
            && let Some(input) = self.requests.next().await
        {
            self.handle_input(input);
        }
    }

    async fn input(&mut self) -> Input {
        tokio::select! {
            biased;
            Some(input) = self.requests.next() => input,
            Some(input) = self.watches.next() => input,
            else => std::future::pending().await,
        }
    }

    fn handle_input(&mut self, input: Input) {
        let now = self.cluster.clock.now();
        let name = self.running.name;
        if let Input::Written(job, result) = &input {
            self.writes_in_flight -= 1;
            self.record(job, result.as_ref().err(), now);
        }
        let mut status = self.running.lock();
        match input {
            Input::Changed(kind, change) => {
                match &change {
                    Change::Interrupted(Failure::NotServed) => {}
                    Change::Interrupted(failure) => {
                        tracing::warn!("loop" = name, kind = kind.qualified(), error = %failure, "cannot watch")
                    }
                    Change::Resumed => tracing::info!("loop" = name, kind = kind.qualified(), "watching again"),
                    _ => {}
                }
                status.scheduler.changed(kind, change, now);
            }
            Input::Discovered(answer) => {
                self.discovered = Some(now);
                let failure = answer.map(|discovery| status.scheduler.discovered(discovery)).err();
                if failure != status.discovery_failure
                    && let Some(failure) = failure.as_ref()
                {
                    tracing::warn!("loop" = name, error = %failure, "discovery failed");
                }
                status.discovery_failure = failure;
            }
            Input::Reread(read, answer) => status.scheduler.reread(read, answer, now),
            Input::Written(job, result) => status.scheduler.written(*job, result, now),
        }
    }

    /// Carries out one step, if there is one.
    fn advance(&mut self) -> bool {
        let now = self.cluster.clock.now();
        let started = Instant::now();
        let (step, breakpoint) = {
            let mut status = self.running.lock();
            (status.scheduler_at(now).next(now), status.scheduler.take_breakpoint_hit())
        };
        if let Some(rollout) = breakpoint {
            self.shared.stop_at(rollout);
        }
        let Some(step) = step else { return false };
        match step {
            Step::Watch(query) => {
                let kind = query.kind;
                let (changes, handle) = stream::abortable(self.cluster.reader.watch(query));
                self.watching.insert(kind, handle).inspect(AbortHandle::abort);
                self.watches.push(changes.map(move |change| Input::Changed(kind, change)).boxed());
            }
            Step::Unwatch(kind) => drop(self.watching.remove(&kind).inspect(AbortHandle::abort)),
            Step::Read(read) => {
                let reader = self.cluster.reader.clone();
                self.requests.push(Box::pin(async move {
                    let answer = reader.get(read.kind, &read.key).await;
                    Input::Reread(read, answer)
                }));
            }
            Step::Write(job) => self.write(job),
            Step::Planned(blocked) => {
                self.shared.metrics.planned(self.running.name, started.elapsed());
                if let Some((task, reason)) = blocked {
                    self.blocked_wait = REDISCOVER_SOON_SECONDS;
                    tracing::warn!("loop" = self.running.name, stage = task.stage, key = %task.key, reason, "blocked");
                }
            }
        }
        true
    }

    fn write(&mut self, mut job: Box<Job>) {
        let cluster = self.cluster.clone();
        let running = self.running.clone();
        self.writes_in_flight += 1;
        self.requests.push(Box::pin(async move {
            // A request can be delayed by a login or a suspended process, so cancel it if the Lease expires.
            let result = tokio::select! {
                biased;
                () = lease::lapsed(&running, &cluster.clock) => {
                    Err(Failure::Unreachable("given up, as the loop no longer holds its Lease".into()))
                }
                result = job.run(&*cluster.writer) => result,
            };
            Input::Written(job, result)
        }));
    }

    fn discover(&mut self) {
        let reader = self.cluster.reader.clone();
        self.discovered = None;
        self.requests.push(Box::pin(async move { Input::Discovered(reader.discover().await) }));
    }

    /// Starts discovery if it is due, notifies the screen, and returns when to wake if no input arrives.
    fn finish_iteration(&mut self) -> Time {
        let now = self.cluster.clock.now();
        let mut status = self.running.lock();
        if !status.has_loaded && status.scheduler.wait_reason().is_none() {
            status.has_loaded = true;
            tracing::info!("loop" = self.running.name, "reconciling");
        }
        let wait = match status.discovery_failure {
            Some(_) => REDISCOVER_SOON_SECONDS,
            None if status.scheduler.blocked().is_empty() => REDISCOVER_SECONDS,
            None => self.blocked_wait,
        };
        let rediscover = time::after(self.discovered.unwrap_or(now), wait);
        let wake_at = status.scheduler.wake_at().map_or(rediscover, |at| at.min(rediscover));
        drop(status);
        if rediscover <= now {
            self.blocked_wait = (2 * self.blocked_wait).min(REDISCOVER_SECONDS);
            self.discover();
        }
        self.shared.notify_changed();
        wake_at
    }

    fn record(&self, Job { task, write, rollout, before, .. }: &Job, failure: Option<&Failure>, now: Time) {
        let is_described = failure.is_none() && self.shared.has_screen.load(Ordering::Relaxed);
        let entry = Entry {
            at: now,
            rollout: rollout.clone(),
            object: (write.kind, write.key.clone()),
            reason: write.reason.clone(),
            changed: if is_described { changed_fields::describe(write, before.as_ref()) } else { String::new() },
            failure: failure.cloned(),
        };
        let name = self.running.name;
        let result = entry.result();
        self.shared.metrics.wrote(name, write.verb(), result);
        match failure.filter(|_| result == "error") {
            Some(error) => {
                tracing::warn!("loop" = name, stage = task.stage, key = %task.key, reason = write.reason, result, %error, "{}", write.title())
            }
            None => {
                tracing::info!("loop" = name, stage = task.stage, key = %task.key, reason = write.reason, result, "{}", write.title())
            }
        }
        self.shared.journal().add(entry);
    }
}

/// Marks the loop as ended, even after a panic, so that its Lease is no longer renewed.
impl Drop for Driver {
    fn drop(&mut self) {
        if !*self.shared.stopping.borrow() {
            let cause = format!("the {} loop ended unexpectedly", self.running.name);
            self.running.lock().leader_state =
                LeaderState::Halted(Problem::new(cause, "start rollscope again, and please report this as a bug"));
        }
        self.running.ended.send_replace(Some(self.writes_in_flight == 0));
        self.shared.notify_changed();
    }
}
