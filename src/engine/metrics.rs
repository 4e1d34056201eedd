//! The Prometheus metrics of the control loops.

use std::{sync::Arc, time::Duration};

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Registry, Unit},
};

use super::control_loop::{Health, LoopState, RunningLoop};
use crate::api::Time;

type Labels<const N: usize> = [(&'static str, &'static str); N];
type GaugeValue = fn(&LoopState, Time) -> usize;

/// Each gauge is computed from a loop's status when Prometheus scrapes.
const GAUGES: [(&str, &str, GaugeValue); 5] = [
    ("leader", "1 while the loop holds its Lease", |status, now| status.leader_state.permits(now).into()),
    ("healthy", "1 while the loop is running or standing by", |status, now| {
        (status.health(now).0 <= Health::Standby).into()
    }),
    ("queued_tasks", "Tasks waiting to be planned", |status, _| status.scheduler.queued()),
    ("blocked_tasks", "Tasks whose last plan could not do its job", |status, _| status.scheduler.blocked().len()),
    ("failing_tasks", "Tasks whose last write failed", |status, _| status.scheduler.backoffs().len()),
];

pub struct Metrics {
    registry: Registry,
    plans: Family<Labels<1>, Histogram, fn() -> Histogram>,
    writes: Family<Labels<3>, Counter>,
    gauges: Vec<(Family<Labels<1>, Gauge>, GaugeValue)>,
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("rollscope");
        let buckets: fn() -> Histogram = || Histogram::new(exponential_buckets(0.000_025, 4.0, 9));
        let plans = Family::new_with_constructor(buckets);
        let writes = Family::default();
        registry.register_with_unit("plan_duration", "Time taken to plan one task", Unit::Seconds, plans.clone());
        registry.register("api_writes", "Planned writes that were sent to the API server", writes.clone());
        let gauges = GAUGES.map(|(name, help, value)| {
            let gauge = Family::default();
            registry.register(name, help, gauge.clone());
            (gauge, value)
        });
        Self { registry, plans, writes, gauges: gauges.into() }
    }

    pub fn planned(&self, name: &'static str, took: Duration) {
        self.plans.get_or_create(&[("loop", name)]).observe(took.as_secs_f64());
    }

    pub fn wrote(&self, name: &'static str, verb: &'static str, result: &'static str) {
        self.writes.get_or_create(&[("loop", name), ("verb", verb), ("result", result)]).inc();
    }

    pub fn render(&self, loops: &[Arc<RunningLoop>], now: Time) -> String {
        for running in loops {
            let status = running.lock();
            let labels = [("loop", running.name)];
            drop(self.plans.get_or_create(&labels));
            for (gauge, value) in &self.gauges {
                gauge.get_or_create(&labels).set(value(&status, now).try_into().unwrap_or(i64::MAX));
            }
        }
        let mut page = String::new();
        // Writing to a string cannot fail.
        let _ = encode(&mut page, &self.registry);
        page
    }
}
