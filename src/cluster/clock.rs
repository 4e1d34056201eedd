//! The source of `now`: the system clock, or a virtual one that can be stopped, set and sped up.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use chrono::{TimeDelta, Utc};
use tokio::{sync::Notify, time::Instant};

use crate::api::Time;

#[derive(Debug, Clone)]
pub struct Clock(Option<Arc<VirtualTime>>);

#[derive(Debug)]
struct VirtualTime {
    anchor: Mutex<Anchor>,
    /// Wakes sleepers in a fixed order, which a seeded run depends on. A `watch` channel would not.
    moved: Notify,
}

#[derive(Debug, Clone, Copy)]
struct Anchor {
    time: Time,
    taken: Instant,
    speed: f64,
}

impl Anchor {
    fn now(&self) -> Time {
        self.time + TimeDelta::from_std(self.taken.elapsed().mul_f64(self.speed)).unwrap_or_default()
    }
}

impl Clock {
    pub fn wall() -> Self {
        Self(None)
    }

    /// Follows tokio's clock, so a test that pauses that one runs in virtual time.
    pub fn starting_at(time: Time, speed: f64) -> Self {
        Self(Some(Arc::new(VirtualTime {
            anchor: Mutex::new(Anchor { time, taken: Instant::now(), speed }),
            moved: Notify::new(),
        })))
    }

    pub fn stopped_at(time: Time) -> Self {
        Self::starting_at(time, 0.0)
    }

    fn anchor(&self) -> Option<MutexGuard<'_, Anchor>> {
        Some(self.0.as_ref()?.anchor.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn now(&self) -> Time {
        self.anchor().map_or_else(Utc::now, |anchor| anchor.now())
    }

    pub fn speed(&self) -> f64 {
        self.anchor().map_or(1.0, |anchor| anchor.speed)
    }

    /// Has no effect on the wall clock.
    pub fn set(&self, time: Time, speed: f64) {
        if let Some(mut anchor) = self.anchor() {
            *anchor = Anchor { time, taken: Instant::now(), speed };
        }
        if let Some(virtual_time) = &self.0 {
            virtual_time.moved.notify_waiters();
        }
    }

    pub async fn sleep_until(&self, deadline: Time) {
        loop {
            let moved = self.0.as_ref().map(|virtual_time| virtual_time.moved.notified());
            let Some(left) = (deadline - self.now()).to_std().ok().filter(|left| !left.is_zero()) else { return };
            // Sleep for a minute at most, because suspending a laptop moves the system clock and not tokio's.
            let wait = Duration::try_from_secs_f64(left.as_secs_f64() / self.speed())
                .unwrap_or(Duration::MAX)
                .clamp(Duration::from_millis(1), Duration::from_secs(60));
            match moved {
                Some(moved) => drop(tokio::time::timeout(wait, moved).await),
                None => tokio::time::sleep(wait).await,
            }
        }
    }

    pub async fn sleep(&self, length: Duration) {
        self.sleep_until(self.now() + TimeDelta::from_std(length).unwrap_or_default()).await;
    }
}
