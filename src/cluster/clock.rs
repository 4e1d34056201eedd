//! Where `now` comes from: the wall, a dump's moment, or a time that can be sped up and moved.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use chrono::{TimeDelta, Utc};
use tokio::{sync::Notify, time::Instant};

use crate::api::Time;

#[derive(Debug, Clone)]
pub struct Clock(Option<Arc<Dial>>);

#[derive(Debug)]
struct Dial {
    pace: Mutex<Pace>,
    /// Wakes sleepers in a fixed order, which a seeded run depends on. A `watch` channel would not.
    moved: Notify,
}

#[derive(Debug, Clone, Copy)]
struct Pace {
    reading: Time,
    taken: Instant,
    speed: f64,
}

impl Pace {
    fn now(&self) -> Time {
        self.reading + TimeDelta::from_std(self.taken.elapsed().mul_f64(self.speed)).unwrap_or_default()
    }
}

impl Clock {
    pub fn wall() -> Self {
        Self(None)
    }

    /// Follows tokio's clock, so a test that pauses that one runs in virtual time.
    pub fn starting_at(reading: Time, speed: f64) -> Self {
        Self(Some(Arc::new(Dial {
            pace: Mutex::new(Pace { reading, taken: Instant::now(), speed }),
            moved: Notify::new(),
        })))
    }

    pub fn stopped_at(reading: Time) -> Self {
        Self::starting_at(reading, 0.0)
    }

    fn pace(&self) -> Option<MutexGuard<'_, Pace>> {
        Some(self.0.as_ref()?.pace.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn now(&self) -> Time {
        self.pace().map_or_else(Utc::now, |pace| pace.now())
    }

    pub fn speed(&self) -> f64 {
        self.pace().map_or(1.0, |pace| pace.speed)
    }

    /// Has no effect on the wall clock.
    pub fn set(&self, reading: Time, speed: f64) {
        if let Some(mut pace) = self.pace() {
            *pace = Pace { reading, taken: Instant::now(), speed };
        }
        if let Some(dial) = &self.0 {
            dial.moved.notify_waiters();
        }
    }

    pub async fn sleep_until(&self, deadline: Time) {
        loop {
            let moved = self.0.as_ref().map(|dial| dial.moved.notified());
            let Some(left) = (deadline - self.now()).to_std().ok().filter(|left| !left.is_zero()) else { return };
            // Short naps, because a laptop's suspend moves the wall clock and not tokio's.
            let nap = Duration::try_from_secs_f64(left.as_secs_f64() / self.speed())
                .unwrap_or(Duration::MAX)
                .clamp(Duration::from_millis(1), Duration::from_secs(60));
            match moved {
                Some(moved) => drop(tokio::time::timeout(nap, moved).await),
                None => tokio::time::sleep(nap).await,
            }
        }
    }

    pub async fn sleep(&self, length: Duration) {
        self.sleep_until(self.now() + TimeDelta::from_std(length).unwrap_or_default()).await;
    }
}
