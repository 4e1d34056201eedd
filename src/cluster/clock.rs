//! Where `now` comes from: the wall, a dump's moment, or a time that can be sped up and moved.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use tokio::{sync::watch, time::Instant};

use crate::api::Time;

#[derive(Debug, Clone)]
pub struct Clock(Option<watch::Sender<Pace>>);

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
        Self(Some(watch::Sender::new(Pace { reading, taken: Instant::now(), speed })))
    }

    pub fn stopped_at(reading: Time) -> Self {
        Self::starting_at(reading, 0.0)
    }

    pub fn now(&self) -> Time {
        self.0.as_ref().map_or_else(Utc::now, |pace| pace.borrow().now())
    }

    pub fn speed(&self) -> f64 {
        self.0.as_ref().map_or(1.0, |pace| pace.borrow().speed)
    }

    /// Has no effect on the wall clock.
    pub fn set(&self, reading: Time, speed: f64) {
        if let Some(pace) = &self.0 {
            pace.send_replace(Pace { reading, taken: Instant::now(), speed });
        }
    }

    pub async fn sleep_until(&self, deadline: Time) {
        let mut changes = self.0.as_ref().map(watch::Sender::subscribe);
        while let Some(left) = (deadline - self.now()).to_std().ok().filter(|left| !left.is_zero()) {
            // Short naps, because a laptop's suspend moves the wall clock and not tokio's.
            let nap = Duration::try_from_secs_f64(left.as_secs_f64() / self.speed())
                .unwrap_or(Duration::MAX)
                .clamp(Duration::from_millis(1), Duration::from_secs(60));
            match &mut changes {
                Some(changes) => drop(tokio::time::timeout(nap, changes.changed()).await),
                None => tokio::time::sleep(nap).await,
            }
        }
    }

    pub async fn sleep(&self, length: Duration) {
        self.sleep_until(self.now() + TimeDelta::from_std(length).unwrap_or_default()).await;
    }
}
