//! The actions that are under way, what they report back, and ending them when the dashboard closes.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::{FutureExt, future::join_all};
use serde_json::Value;
use tokio::{
    sync::{RwLock, mpsc, watch},
    task::{AbortHandle, JoinHandle},
    time::{Instant, timeout},
};

use super::launch::Launch;
use crate::{
    actions::{
        Outcome, Stop,
        many::Plan,
        promote::{Ending, Promote},
        upkeep::{Done, Outlook},
    },
    api::{self, Name, Problem, RolloutRef, Write},
    cluster::{Reply, Writer},
    rollout::{Action, rehearsal::Rehearsal},
};

/// What an action leads to within this long is no news to the user.
const OWN_DOING: Duration = Duration::from_secs(15);
/// How long a closing dashboard waits for actions to end, and then again for the writes that are on their way.
const PATIENCE: Duration = Duration::from_secs(10);

/// What a promotion will do, in sentences, and what each wave gets.
pub type Foreseen = (Vec<String>, Option<Rehearsal>);

pub enum TaskResult {
    /// For the confirmation with this number.
    Planned(u64, Vec<Plan>),
    Finished(u64, Action, Vec<(RolloutRef, Result<Outcome, Problem>)>),
    /// What a promotion would do, for the confirmation with this number.
    Previewed(u64, Promote, Box<Result<Foreseen, Problem>>),
    /// The strategies for a staged run of this release, each with its stages, for the confirmation with this number.
    Strategies(u64, Option<String>, Result<Vec<(Name, String)>, Problem>),
    /// For the question with this number.
    Outlook(u64, Box<Result<Outlook, Problem>>),
    Kept(Result<Done, Problem>),
    /// With the promotion's last status.
    Promoted(RolloutRef, Result<(Ending, String), Problem>),
    Progress(String),
    Stopped(Result<Stop, Problem>),
    Launch(Result<Launch, Problem>),
}

/// Something that writes, and that closing the dashboard would end.
pub struct Job {
    /// `the undo of crp/web`.
    pub what: String,
    /// Goes on from where it was ended. Without one, the user must look at what has been done.
    pub again: Option<api::Command>,
    pub at_exit: AtExit,
}

#[derive(Clone, Copy, PartialEq)]
pub enum AtExit {
    /// It takes a moment, so it is waited for.
    Finishes,
    /// It hears `Acting::closing`, and records on the hub that it has stopped.
    Stops,
    /// It is cut off between two writes.
    IsCutOff,
}

impl Job {
    pub fn way_on(&self) -> String {
        match &self.again {
            Some(again) => format!("To go on with {}, run: {again}", self.what),
            None => format!("See how far {} has got, and do the rest again.", self.what),
        }
    }
}

/// Each write holds the lock for reading, so whoever has it for writing knows that none is on its way.
struct Counted(Arc<dyn Writer>, Arc<RwLock<()>>);

impl Writer for Counted {
    fn write<'a>(&'a self, write: &'a Write) -> Reply<'a, Value> {
        async move {
            let _in_flight = self.1.read().await;
            self.0.write(write).await
        }
        .boxed()
    }
}

pub struct Acting {
    pub results: mpsc::UnboundedReceiver<TaskResult>,
    pub reporter: mpsc::UnboundedSender<TaskResult>,
    pub confirmations: u64,
    /// A "step until" that is under way.
    pub stepping: Option<(RolloutRef, AbortHandle)>,
    /// By cluster.
    pub drains: BTreeMap<Name, AbortHandle>,
    pub last_written: (Vec<RolloutRef>, Instant),
    jobs: Vec<(Job, JoinHandle<()>)>,
    writes: Arc<RwLock<()>>,
    is_closing: watch::Sender<bool>,
}

impl Default for Acting {
    fn default() -> Self {
        let (reporter, results) = mpsc::unbounded_channel();
        Self {
            results,
            reporter,
            confirmations: 0,
            stepping: None,
            drains: BTreeMap::new(),
            last_written: (Vec::new(), Instant::now()),
            jobs: Vec::new(),
            writes: Arc::default(),
            is_closing: watch::Sender::new(false),
        }
    }
}

impl Drop for Acting {
    fn drop(&mut self) {
        self.jobs.iter().for_each(|(_, task)| task.abort());
    }
}

impl Acting {
    pub fn counting(&self, writer: Arc<dyn Writer>) -> Arc<dyn Writer> {
        Arc::new(Counted(writer, self.writes.clone()))
    }

    pub fn stepped(&self) -> Option<&RolloutRef> {
        self.stepping.as_ref().map(|(rollout, _)| rollout)
    }

    pub fn is_own_doing(&self, rollout: &RolloutRef) -> bool {
        self.stepped() == Some(rollout)
            || self.last_written.0.contains(rollout) && self.last_written.1.elapsed() < OWN_DOING
    }

    fn spawn(&self, work: impl Future<Output = TaskResult> + Send + 'static) -> JoinHandle<()> {
        let reporter = self.reporter.clone();
        tokio::spawn(async move { drop(reporter.send(work.await)) })
    }

    /// For work that only reads.
    pub fn in_background(&self, work: impl Future<Output = TaskResult> + Send + 'static) {
        self.spawn(work);
    }

    pub fn start(&mut self, job: Job, work: impl Future<Output = TaskResult> + Send + 'static) -> AbortHandle {
        let task = self.spawn(work);
        let handle = task.abort_handle();
        self.jobs.retain(|(_, task)| !task.is_finished());
        self.jobs.push((job, task));
        handle
    }

    pub fn running(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().filter(|(_, task)| !task.is_finished()).map(|(job, _)| job)
    }

    pub fn closing(&self) -> impl Future<Output = ()> + use<> {
        let mut is_closing = self.is_closing.subscribe();
        async move { drop(is_closing.wait_for(|is_closing| *is_closing).await) }
    }

    /// Ends every job, with no write left on its way. Returns how to go on with those that have not finished.
    pub async fn close(&mut self) -> Vec<String> {
        self.jobs.retain(|(_, task)| !task.is_finished());
        self.is_closing.send_replace(true);
        let awaited = self.jobs.iter_mut().filter(|(job, _)| job.at_exit != AtExit::IsCutOff);
        let _ = timeout(PATIENCE, join_all(awaited.map(|(_, task)| task))).await;
        let _no_more_writes = timeout(PATIENCE, self.writes.write()).await;
        let mut ways_on = Vec::new();
        for (job, task) in self.jobs.drain(..) {
            ways_on.extend((job.at_exit == AtExit::Stops || !task.is_finished()).then(|| job.way_on()));
            task.abort();
        }
        ways_on
    }
}
