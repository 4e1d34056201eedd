//! The check of every promotion in the demo. It stands in for a Prometheus query.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};

use super::{containers, pods::DemoMembers};
use crate::{
    actions::promote::{Check, Round},
    api::{
        Name, Problem,
        promotion::{CheckResult, Measurement},
    },
    cluster::Reader,
    observe::pods::PodSource,
};

const LIMIT: f64 = 0.01;

pub struct ErrorRate(pub DemoMembers);

impl ErrorRate {
    async fn on(&self, round: &Round, target: &Name) -> Result<f64, Problem> {
        let hub: Arc<dyn Reader> = self.0.0.lock().hub.clone();
        let source = PodSource::find(&*hub, &round.rollout, Some(target), round.now, 0).await?;
        let pods = source.read(&*source.reader(&hub, &self.0).await?).await?;
        let is_bad =
            pods.iter().flat_map(|pod| &pod.containers).any(|container| containers::serves_errors(&container.image));
        Ok(f64::from(containers::stable_hash((target, round.now)) % 5 + if is_bad { 120 } else { 1 }) / 1000.0)
    }
}

impl Check for ErrorRate {
    fn name(&self) -> &str {
        "error-rate"
    }

    fn measure<'a>(&'a self, round: &'a Round) -> BoxFuture<'a, Vec<Measurement>> {
        async move {
            let mut measurements = Vec::new();
            for target in round.wave.chunks(1) {
                // What has no pods serves no requests.
                let rate = self.on(round, &target[0]).await.unwrap_or(0.0);
                let (result, words) =
                    if rate > LIMIT { (CheckResult::Failed, "above") } else { (CheckResult::Passed, "at most") };
                measurements.push(round.measurement(
                    self.name(),
                    target,
                    result,
                    &format!("{rate} is {words} {LIMIT}"),
                ));
            }
            measurements
        }
        .boxed()
    }
}
