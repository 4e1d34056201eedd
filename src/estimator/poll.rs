//! Asks every estimator about one binding in parallel, with a deadline.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::future::{BoxFuture, join_all};
use tokio::time::{Instant, timeout};

use crate::{
    api::{
        Name,
        karmada::{Answer, CANNOT_TELL, Count, Findings, Question, Template},
        text, time,
    },
    cluster::Clock,
};

/// How long a cluster is skipped after a timeout, so that every binding does not wait for it in turn.
const COOL_DOWN: Duration = Duration::from_secs(10);

pub trait Estimator: Send + Sync {
    fn name(&self) -> &'static str;

    /// Whether this estimator is configured to reach the cluster.
    fn covers(&self, cluster: &str) -> bool;

    /// The workload's pods in the cluster that have been unschedulable for longer than `threshold`.
    fn count<'a>(
        &'a self,
        cluster: &'a str,
        workload: &'a Template,
        threshold: Duration,
    ) -> BoxFuture<'a, Result<i32, String>>;
}

#[derive(Debug, Clone, Copy)]
pub struct Timing {
    pub interval: Duration,
    pub threshold: Duration,
    pub deadline: Duration,
}

pub struct Poll {
    estimators: Vec<Box<dyn Estimator>>,
    pub(super) timing: Timing,
    pub(super) clock: Clock,
    /// When each estimator last missed the deadline for a cluster.
    missed: Mutex<BTreeMap<(&'static str, Name), Instant>>,
}

fn seconds(length: Duration) -> i64 {
    length.as_secs().try_into().unwrap_or(i64::MAX)
}

impl Poll {
    pub fn new(estimators: Vec<Box<dyn Estimator>>, timing: Timing, clock: Clock) -> Self {
        Self { estimators, timing, clock, missed: Mutex::default() }
    }

    pub(super) async fn ask(&self, question: Question) -> Findings {
        let asked_at = time::whole(self.clock.now());
        let answers = join_all(self.estimators.iter().map(|estimator| self.answer(&**estimator, &question))).await;
        // An estimate outlives the interval, so that the screen keeps its figures if the next poll is late.
        let valid_seconds =
            seconds(self.timing.interval.saturating_add(self.timing.deadline).saturating_add(6 * COOL_DOWN));
        Findings { question, asked_at, valid_seconds, threshold_seconds: seconds(self.timing.threshold), answers }
    }

    async fn answer(&self, estimator: &dyn Estimator, question: &Question) -> Answer {
        let counts = question.clusters.iter().map(|asked| async {
            match self.count(estimator, &asked.name, &question.workload).await {
                Ok(count) => Count::of(&asked.name, count),
                Err(error) => Count { error: Some(text::shorten(&error, 300)), ..Count::of(&asked.name, CANNOT_TELL) },
            }
        });
        Answer { estimator: estimator.name().into(), error: None, counts: join_all(counts).await }
    }

    async fn count(&self, estimator: &dyn Estimator, cluster: &Name, workload: &Template) -> Result<i32, String> {
        if !estimator.covers(cluster) {
            return Ok(CANNOT_TELL);
        }
        let Timing { interval, threshold, deadline } = self.timing;
        let route = (estimator.name(), cluster.clone());
        let resting = self.missed().get(&route).is_some_and(|at| at.elapsed() < COOL_DOWN.min(interval / 2));
        if !resting {
            if let Ok(count) = timeout(deadline, estimator.count(cluster, workload, threshold)).await {
                return count;
            }
            self.missed().insert(route, Instant::now());
        }
        Err(format!("no answer within {deadline:?}"))
    }

    fn missed(&self) -> MutexGuard<'_, BTreeMap<(&'static str, Name), Instant>> {
        self.missed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
