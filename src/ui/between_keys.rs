//! What the dashboard does between keys: planning, reads for previews, and forecasts.

use std::time::Duration;

use futures::future::select_all;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use super::{App, pacing::REST};
use crate::{
    observe::Health,
    rollout::{Moment, promotion},
    systems,
};

/// Planning done between two looks at the keyboard.
const SLICE: Duration = Duration::from_millis(2);
/// A held key may keep everything else waiting for this long.
const MAX_STARVED: Duration = Duration::from_millis(20);

impl App {
    /// Waits for the next thing that is not a key, and deals with it. Safe to cancel.
    pub async fn work(&mut self) {
        let pacing = &mut self.pacing;
        let observer = &mut self.dashboard.observer;
        let clock = observer.clock.clone();
        let wanted = pacing.wanted_queries();
        let forecast_due = pacing.forecast_due();
        let tick = pacing.next_tick(clock.now());
        let rest = pacing.rest_begins();
        let held = self.typing.due();
        let can_list = self.cache.listed.can_read(observer);
        tokio::select! {
            biased;
            Some(result) = self.acting.results.recv() => self.take_result(result),
            () = not_before(held.unwrap_or(rest)), if held.is_some() => self.run_held(),
            Some(Ok(answer)) = self.cache.listed.reads.join_next() => {
                self.cache.listed.keep(answer, observer);
                pacing.behind = true;
            }
            () = not_before(rest), if can_list => self.cache.listed.read_next(observer),
            () = not_before(pacing.next_read), if wanted != pacing.opened => {
                observer.open(&wanted);
                pacing.is_reading = true;
                (pacing.opened, pacing.next_read) = (wanted, Instant::now() + REST);
            }
            Some(Ok((job, forecast, took))) = pacing.forecasts.join_next() => {
                pacing.waiting_forecasts.retain(|waiting| !waiting.is_for(&job.rollout, job.what_if));
                let is_awaited = !job.is_refresh;
                pacing.has_new_forecast |= self.cache.keep_forecast(job, forecast);
                if is_awaited || pacing.waiting_forecasts.is_empty() {
                    pacing.behind |= std::mem::take(&mut pacing.has_new_forecast);
                }
                pacing.next_forecast = Instant::now() + (took * 10).min(Duration::from_secs(5));
            }
            () = not_before(forecast_due), if !pacing.waiting_forecasts.is_empty() && pacing.forecasts.is_empty() => self.start_forecast(),
            () = not_before(rest), if pacing.awaits_rest => {
                (pacing.awaits_rest, pacing.behind, pacing.next_frame) = (false, true, rest);
            }
            () = not_before(pacing.next_frame), if pacing.behind => {}
            () = clock.sleep_until(tick), if !pacing.behind => pacing.note_tick(),
            () = any_change(&mut pacing.changes), if !pacing.behind => self.plan(),
            () = async { not_before(pacing.next_slice).await; observer.wait().await } => self.plan(),
        }
        self.pacing.last_work = Instant::now();
    }

    /// Keys come first, so under a held key `work` would never have its turn.
    pub(super) fn work_if_starved(&mut self) {
        if self.pacing.last_work.elapsed() > MAX_STARVED {
            while let Ok(result) = self.acting.results.try_recv() {
                self.take_result(result);
            }
            self.plan();
            self.pacing.last_work = Instant::now();
        }
    }

    fn plan(&mut self) {
        let started = Instant::now();
        self.dashboard.observer.catch_up(SLICE);
        if self.pacing.is_reading && !self.dashboard.observer.is_fetching() {
            self.pacing.is_reading = false;
            self.pacing.next_frame = started;
        }
        // In a storm there is always more to plan. Resting as long again leaves a core for the keyboard.
        self.pacing.next_slice = Instant::now() + started.elapsed();
        self.pacing.behind = true;
    }

    /// A large rollout's forecast takes far longer than a frame, so it is made on another thread.
    fn start_forecast(&mut self) {
        let Some(job) = self.pacing.waiting_forecasts.pop_front() else { return };
        let Moment { state, now, stuck_after } = self.dashboard.observer.moment();
        let is_promoting = self.context().summary(&job.rollout).is_some_and(|summary| summary.is_promoting);
        let state = state.only(&job.rollout);
        self.pacing.forecasts.spawn_blocking(move || {
            let started = std::time::Instant::now();
            let system = systems::of(&job.rollout);
            let moment = Moment { state: &state, now, stuck_after };
            let forecast = system.forecast(moment, &job.rollout, job.what_if);
            let forecast = match forecast {
                _ if is_promoting => {
                    Some(promotion::timed(forecast.unwrap_or_default(), &system.report(moment, &job.rollout), now))
                }
                forecast => forecast,
            };
            (job, forecast, started.elapsed())
        });
    }

    pub fn is_frame_due(&self) -> bool {
        self.pacing.behind && Instant::now() >= self.pacing.next_frame
    }

    /// Whether the screen shows everything that it has asked for.
    pub fn is_settled(&self) -> bool {
        let pacing = &self.pacing;
        let observer = &self.dashboard.observer;
        let is_reading = observer.health() == Health::Loading
            || observer.is_behind()
            || observer.is_fetching()
            || self.cache.fetches.is_awaited()
            || pacing.changes.last().is_some_and(|fetches| fetches.has_changed().unwrap_or(false))
            || pacing.awaits_rest
            || !self.cache.listed.reads.is_empty()
            || self.cache.listed.can_read(observer)
            || self.typing.due().is_some()
            || pacing.wanted_queries() != pacing.opened;
        let is_forecasting = !pacing.waiting_forecasts.is_empty() || !pacing.forecasts.is_empty();
        !(pacing.behind || is_reading || is_forecasting || self.popup.as_ref().is_some_and(|popup| popup.is_waiting()))
    }
}

async fn not_before(moment: Instant) {
    // A timer would round even a moment that has passed up to the next millisecond.
    if Instant::now() < moment {
        sleep_until(moment).await;
    }
}

async fn any_change(changes: &mut [watch::Receiver<()>]) {
    if changes.is_empty() || select_all(changes.iter_mut().map(|each| Box::pin(each.changed()))).await.0.is_err() {
        std::future::pending().await
    }
}
