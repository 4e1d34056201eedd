//! When the next frame, read and forecast are due.

use std::{
    collections::VecDeque,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    time::Duration,
};

use ratatui::buffer::Buffer;
use tokio::{sync::watch, task::JoinSet, time::Instant};

use super::{Dashboard, cache::ForecastJob};
use crate::{
    api::{Query, Time, time},
    rollout::Forecast,
};

/// Under a storm of events, frames are at least this far apart. Keys never wait for it.
const FRAME: Duration = Duration::from_millis(30);
const HEAVY: Duration = Duration::from_millis(2);
const BETWEEN_HEAVY_FRAMES: Duration = Duration::from_millis(500);
/// The cursor must rest this long before its row's Works or snapshots are read.
pub const REST: Duration = Duration::from_millis(150);
/// Rows keep their order for this long after a key.
const STEADY: Duration = Duration::from_secs(2);
/// A screen on which nothing counts seconds is drawn this often, for the ages that count minutes.
const QUIET_SECONDS: i64 = 10;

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
    pub waiting_forecasts: VecDeque<ForecastJob>,
    /// A forecast has changed, and the frame that shows it waits for the others that are due.
    pub has_new_forecast: bool,
    pub forecasts: JoinSet<(ForecastJob, Option<Forecast>, Duration)>,
    pub next_forecast: Instant,
    pub changes: Vec<watch::Receiver<()>>,
    /// A preview is waiting for the cursor to rest.
    pub awaits_rest: bool,
    idle: Idle,
}

/// What the frames have shown since the last key or event.
#[derive(Clone, Copy, PartialEq)]
enum Idle {
    No,
    /// Only the clock has called for the next frame. The last such frame had this hash.
    Ticked(Option<u64>),
    Drawn {
        hash: u64,
        unchanged: bool,
    },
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
            waiting_forecasts: VecDeque::new(),
            has_new_forecast: false,
            forecasts: JoinSet::new(),
            next_forecast: now,
            changes,
            awaits_rest: false,
            idle: Idle::No,
        }
    }

    pub fn note_key(&mut self) {
        self.last_key = Some(Instant::now());
        self.next_read = Instant::now() + REST;
    }

    /// When the cursor counts as resting.
    pub fn rest_begins(&self) -> Instant {
        self.last_key.map_or(self.last_work, |key| key + REST)
    }

    /// Ages and countdowns change on the second.
    pub fn next_tick(&self, now: Time) -> Time {
        let is_quiet = matches!(self.idle, Idle::Drawn { unchanged: true, .. }) && !self.is_steady();
        time::after(time::whole(now), if is_quiet { QUIET_SECONDS } else { 1 })
    }

    pub fn note_tick(&mut self) {
        self.behind = true;
        self.idle = Idle::Ticked(if let Idle::Drawn { hash, .. } = self.idle { Some(hash) } else { None });
    }

    pub fn note_frame(&mut self, frame: &Buffer) {
        self.idle = match self.idle {
            Idle::Ticked(before) => {
                let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(frame);
                Idle::Drawn { hash, unchanged: before == Some(hash) }
            }
            _ => Idle::No,
        };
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
        let keys_stop = self.last_key.filter(|_| self.waiting_forecasts.front().is_some_and(|job| job.is_refresh));
        keys_stop.map_or(self.next_forecast, |key| self.next_forecast.max(key + STEADY))
    }

    /// A frame that only answers a key may not have asked again for those that are still waiting.
    pub fn want_forecasts(&mut self, mut jobs: VecDeque<ForecastJob>) {
        if !jobs.is_empty() {
            jobs.make_contiguous().sort_by_key(|job| job.is_refresh);
            self.waiting_forecasts = jobs;
        }
    }

    pub fn wanted_queries(&self) -> Vec<Query> {
        let mut queries = Vec::new();
        for query in self.wanted.iter().flatten() {
            queries.extend((!queries.contains(query)).then(|| query.clone()));
        }
        queries
    }
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::{
        cluster::{Clock, embedded::Embedded},
        observe::Observer,
        state::Scope,
        testing::kubefleet::now,
        ui::Origin,
    };

    #[tokio::test(start_paused = true)]
    async fn frames_slow_down_only_while_they_stay_the_same() {
        let clock = Clock::stopped_at(now());
        let observer = Observer::start(
            crate::observe::Sources::hub_only(Embedded::new(clock.clone(), 0), clock, 300),
            Scope::Everything,
        );
        let mut pacing = Pacing::new(&Dashboard::new(observer, "hub".to_owned(), Origin::Live));
        let waits =
            [(true, "9m58s"), (true, "9m59s"), (true, "10m"), (true, "10m"), (false, "10m")].map(|(ticks, age)| {
                if ticks {
                    pacing.note_tick();
                }
                pacing.note_frame(&Buffer::with_lines([age]));
                (pacing.next_tick(now()) - now()).num_seconds()
            });
        assert_eq!(waits, [1, 1, 1, 10, 1]);
    }
}
