//! When the next frame, read and forecast are due.

use std::time::Duration;

use tokio::{sync::watch, task::JoinSet, time::Instant};

use super::{Dashboard, cache::ForecastJob};
use crate::{api::Query, rollout::Forecast};

/// Under a storm of events, frames are at least this far apart. Keys never wait for it.
const FRAME: Duration = Duration::from_millis(30);
const HEAVY: Duration = Duration::from_millis(2);
const BETWEEN_HEAVY_FRAMES: Duration = Duration::from_millis(500);
/// The cursor must rest this long before its row's Works or snapshots are read.
pub const REST: Duration = Duration::from_millis(150);
/// Rows keep their order for this long after a key.
const STEADY: Duration = Duration::from_secs(2);

pub struct Pacing {
    /// Something has changed since the screen was worked out.
    pub behind: bool,
    last_key: Option<Instant>,
    pub last_work: Instant,
    pub next_frame: Instant,
    pub next_slice: Instant,
    /// Those of the rows, and those of the previews.
    pub wanted: [Vec<Query>; 2],
    pub opened: Vec<Query>,
    pub next_read: Instant,
    /// The user is waiting for the answer, so it gets a frame at once.
    pub is_reading: bool,
    pub waiting_forecast: Option<ForecastJob>,
    pub forecasts: JoinSet<(ForecastJob, Option<Forecast>, Duration)>,
    pub next_forecast: Instant,
    pub changes: Vec<watch::Receiver<()>>,
}

impl Pacing {
    pub fn new(dashboard: &Dashboard) -> Self {
        let changes = dashboard
            .panels
            .iter()
            .map(|panel| panel.changes())
            .chain(dashboard.reconciler.iter().map(|loops| loops.changes()))
            .collect();
        let now = Instant::now();
        Self {
            behind: false,
            last_key: None,
            last_work: now,
            next_frame: now,
            next_slice: now,
            wanted: Default::default(),
            opened: Vec::new(),
            next_read: now,
            is_reading: false,
            waiting_forecast: None,
            forecasts: JoinSet::new(),
            next_forecast: now,
            changes,
        }
    }

    pub fn note_key(&mut self) {
        (self.last_key, self.next_read) = (Some(Instant::now()), Instant::now() + REST);
    }

    /// For a screen that the user has opened on purpose.
    pub fn read_at_once(&mut self) {
        self.next_read = Instant::now();
    }

    pub fn is_steady(&self) -> bool {
        self.last_key.is_some_and(|key| key.elapsed() < STEADY)
    }

    /// A heavy screen is worked out less often, so that it never takes most of the time, and less often
    /// still while the user is pressing keys, which would have to wait for it.
    pub fn note_update(&mut self, took: Duration) {
        let while_typing = if self.is_steady() && took > HEAVY { BETWEEN_HEAVY_FRAMES } else { FRAME };
        self.next_frame = Instant::now() + while_typing.max(took * 4);
    }

    /// A forecast can take a whole core, so one that only replaces another waits until the keys have stopped.
    pub fn forecast_due(&self) -> Instant {
        let keys_stop = self.last_key.filter(|_| self.waiting_forecast.as_ref().is_some_and(|job| job.is_refresh));
        keys_stop.map_or(self.next_forecast, |key| self.next_forecast.max(key + STEADY))
    }

    pub fn want_forecast(&mut self, job: Option<ForecastJob>) {
        self.waiting_forecast = job.or(self.waiting_forecast.take());
    }

    pub fn wanted_queries(&self) -> Vec<Query> {
        let mut queries = Vec::new();
        for query in self.wanted.iter().flatten() {
            queries.extend((!queries.contains(query)).then(|| query.clone()));
        }
        queries
    }
}
