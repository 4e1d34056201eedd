//! A follower in the background of an action. It only says when to look: every decision rests on a consistent read.

use std::time::Duration;

use tokio::{sync::watch, task::JoinSet};

use super::reading::{Depth, Reading};
use crate::{
    api::{Name, Problem, RolloutRef, Time, pause::Signature},
    cluster::Freshness,
    observe::Sources,
    observe::{Follower, Sight},
    rollout::{Code, Phase, Report, TargetState},
    state::{Scope, Watched},
};

const TICK: Duration = Duration::from_secs(1);
/// A longer gap between two ticks means that this process was not running, as in a suspended laptop.
const ASLEEP_SECONDS: i64 = 5;

/// What must change for another look to be worth its reads.
#[derive(PartialEq)]
struct Gist {
    phase: Phase,
    unobserved: Option<String>,
    pauses: Vec<Signature>,
    /// Its id, and whether it is running.
    promotion: Option<(Name, bool)>,
    codes: Vec<Code>,
    targets: Vec<(Name, Name, bool, TargetState)>,
}

impl Gist {
    fn of(report: &Report) -> Self {
        let summary = &report.summary;
        Self {
            phase: summary.phase,
            unobserved: summary.unobserved.clone(),
            pauses: summary.pauses.clone(),
            promotion: summary.promotion.as_ref().map(|promotion| (promotion.id.clone(), promotion.until.is_some())),
            codes: summary.causes.iter().map(|cause| cause.code).collect(),
            targets: report
                .targets()
                .map(|one| (one.name.clone(), one.revision.clone(), one.updated, one.state))
                .collect(),
        }
    }
}

struct Seen {
    changes: u64,
    /// Since when the rollout has been watched without a break, and the last moment at which it was.
    since: Time,
    until: Time,
    watched: Watched,
}

pub struct Following {
    sources: Sources,
    rollout: RolloutRef,
    seen: watch::Receiver<Seen>,
    changes_read: Option<u64>,
    _task: JoinSet<()>,
}

/// The demo's clock is set by hand, and may jump at any time.
fn was_asleep(sources: &Sources, last: Time, now: Time) -> bool {
    sources.clock.speed() > 0.0 && (now - last).num_seconds() > ASLEEP_SECONDS
}

async fn follow(sources: Sources, rollout: RolloutRef, seen: watch::Sender<Seen>) {
    let scope = Scope::One(rollout.clone());
    let mut follower = Follower::start(sources.clone(), scope);
    let mut gist = None;
    loop {
        let sight = follower.look_within(TICK).await;
        let now = sources.clock.now();
        let present = (sight == Sight::Fresh).then(|| Gist::of(&follower.report(&rollout)));
        seen.send_modify(|seen| {
            if matches!(sight, Sight::Stale(_)) || was_asleep(&sources, seen.until, now) {
                seen.since = now;
            }
            seen.until = now;
            seen.changes += u64::from(present != gist);
            seen.watched = follower.observer.state().watched();
        });
        gist = present;
    }
}

impl Following {
    pub fn start(sources: Sources, rollout: &RolloutRef) -> Self {
        let now = sources.clock.now();
        let (sender, seen) = watch::channel(Seen { changes: 0, since: now, until: now, watched: Watched::default() });
        let mut task = JoinSet::new();
        task.spawn(follow(sources.clone(), rollout.clone(), sender));
        Self { sources, rollout: rollout.clone(), seen, changes_read: None, _task: task }
    }

    pub async fn tick(&self) {
        self.sources.clock.sleep(TICK).await;
    }

    /// Whether anything has happened since the last `read`.
    pub fn has_news(&self) -> bool {
        self.changes_read != Some(self.seen.borrow().changes)
    }

    /// Ends as soon as there is news.
    pub async fn news(&self) {
        let mut seen = self.seen.clone();
        if seen.wait_for(|seen| self.changes_read != Some(seen.changes)).await.is_err() {
            std::future::pending().await
        }
    }

    /// Since when it has been watched without a break.
    pub fn watched_since(&self) -> Time {
        let seen = self.seen.borrow();
        let now = self.sources.clock.now();
        if was_asleep(&self.sources, seen.until, now) { now } else { seen.since }
    }

    pub async fn read(&mut self, depth: Depth) -> Result<Reading, Problem> {
        let changes = self.seen.borrow().changes;
        let reading = self.sources.read(&self.rollout, depth, Freshness::Consistent).await?;
        self.changes_read = Some(changes);
        Ok(reading.with(&self.seen.borrow().watched))
    }
}
