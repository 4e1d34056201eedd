//! Answers that are too dear to work out for every frame, and the reads and forecasts that screens are waiting for.

use std::{
    cell::RefCell,
    collections::{BTreeMap, VecDeque},
    rc::Rc,
};

use super::fetch::Fetches;
use crate::{
    api::{Query, RolloutRef, Time},
    observe::Observer,
    rollout::{Counts, Forecast, Part, Phase, Report, Summary, Versions, WhatIf},
    state::Table,
    systems,
};

/// How many rollouts' versions and forecasts are kept.
const MAX_KEPT: usize = 128;
/// A forecast's times drift, so it is made again after this many seconds even if nothing has moved.
const FORECAST_SECONDS: i64 = 10;
/// The same for one that could not tell when the rollout will end.
const UNTIMED_FORECAST_SECONDS: i64 = 60;

#[derive(Default)]
pub struct Cache {
    report: RefCell<Option<Rc<Report>>>,
    versions: RefCell<BTreeMap<RolloutRef, (VersionsKey, Rc<Versions>)>>,
    forecasts: BTreeMap<(RolloutRef, String), KeptForecast>,
    wanted_forecasts: RefCell<VecDeque<ForecastJob>>,
    wanted_queries: RefCell<Vec<Query>>,
    pub fetches: Fetches,
    pub listed: super::listed::Listed,
}

type KeptForecast = (ForecastKey, Rc<Option<Forecast>>);

/// The changes of each table that was read, and `digest::versions_key`.
type VersionsKey = (Vec<u64>, u64);

/// How the rollout stood when a forecast was asked for.
#[derive(Debug, Clone)]
struct ForecastKey {
    phase: Phase,
    counts: Option<Counts>,
    asked: Time,
}

#[derive(Debug, Clone)]
pub struct ForecastJob {
    pub rollout: RolloutRef,
    pub what_if: WhatIf,
    /// An earlier one is on screen meanwhile.
    pub is_refresh: bool,
    key: ForecastKey,
}

impl ForecastJob {
    pub fn is_for(&self, rollout: &RolloutRef, what_if: WhatIf) -> bool {
        self.rollout == *rollout && self.what_if == what_if
    }
}

fn insert_bounded<K: Ord, V>(map: &mut BTreeMap<K, V>, key: K, value: V) {
    if map.len() >= MAX_KEPT && !map.contains_key(&key) {
        map.clear();
    }
    map.insert(key, value);
}

impl Cache {
    /// Called when the state or the time has changed. Between those, a key is answered from the report as it stands.
    pub fn expire_report(&mut self) {
        self.report.take();
    }

    pub fn report(&self, observer: &Observer, rollout: &RolloutRef) -> Rc<Report> {
        let mut kept = self.report.borrow_mut();
        kept.take_if(|report| report.summary.rollout != *rollout);
        kept.get_or_insert_with(|| Rc::new(systems::of(rollout).report(observer.moment(), rollout))).clone()
    }

    /// The table of a query, which is loading until the dashboard has asked for it.
    pub fn table<'a>(&self, observer: &'a Observer, query: Query) -> &'a Table {
        let table = observer.opened(&query);
        self.wanted_queries.borrow_mut().push(query);
        table
    }

    pub fn tables<'a>(&self, observer: &'a Observer, rollout: &RolloutRef, part: &Part) -> Vec<&'a Table> {
        systems::of(rollout)
            .needs(observer.moment(), rollout, part)
            .into_iter()
            .map(|query| self.table(observer, query))
            .collect()
    }

    /// The queries whose tables were asked for since the last call.
    pub fn take_queries(&mut self) -> Vec<Query> {
        self.wanted_queries.take()
    }

    pub fn versions(&self, observer: &Observer, report: &Report) -> Rc<Versions> {
        let rollout = &report.summary.rollout;
        let tables = self.tables(observer, rollout, &Part::Versions);
        let key = (tables.iter().map(|table| table.changes).collect(), crate::observe::digest::versions_key(report));
        let mut kept = self.versions.borrow_mut();
        let earlier = kept.get(rollout);
        if let Some((_, versions)) = earlier.filter(|(before, _)| *before == key) {
            return versions.clone();
        }
        let versions = systems::of(rollout).versions(observer.moment(), rollout, &tables);
        let listed = self.listed.known(rollout).map(|named| &named.versions);
        let known = earlier.map(|(_, versions)| versions).or(listed);
        let versions = Rc::new(
            known.into_iter().fold(versions, |versions, known| versions.remembering(known)).with_members(report),
        );
        insert_bounded(&mut kept, rollout.clone(), (key, versions.clone()));
        versions
    }

    /// The versions as they were last known, without asking for anything.
    pub fn known_versions(&self, rollout: &RolloutRef) -> Option<Rc<Versions>> {
        let watched = self.versions.borrow();
        let listed = self.listed.known(rollout).map(|named| &named.versions);
        let made = |versions: &&Rc<Versions>| {
            (versions.list.first().map(|latest| latest.created), versions.latest_tag().is_some())
        };
        [watched.get(rollout).map(|(_, versions)| versions), listed].into_iter().flatten().max_by_key(made).cloned()
    }

    /// `None` until the first has been made. One that is out of date is given while the next is being made.
    pub fn forecast(&self, summary: &Summary, what_if: WhatIf, now: Time) -> Option<Rc<Option<Forecast>>> {
        let moving = matches!(summary.phase, Phase::Progressing | Phase::Waiting) || summary.is_promoting;
        let key = ForecastKey { phase: summary.phase, counts: summary.counts, asked: now };
        let kept = self.forecasts.get(&(summary.rollout.clone(), what_if.to_string()));
        let is_current = kept.is_some_and(|(before, forecast)| {
            let is_timed = forecast.as_ref().as_ref().is_some_and(|forecast| forecast.eta.is_some());
            let seconds = if is_timed { FORECAST_SECONDS } else { UNTIMED_FORECAST_SECONDS };
            let has_drifted = moving && before.asked.timestamp() / seconds != now.timestamp() / seconds;
            (before.phase, before.counts) == (key.phase, key.counts) && !has_drifted
        });
        let mut wanted = self.wanted_forecasts.borrow_mut();
        if !is_current && !wanted.iter().any(|job| job.is_for(&summary.rollout, what_if)) {
            wanted.push_back(ForecastJob {
                rollout: summary.rollout.clone(),
                what_if,
                is_refresh: kept.is_some(),
                key,
            });
        }
        kept.map(|(_, forecast)| forecast.clone())
    }

    /// The forecasts that were missed since the last call.
    pub fn take_forecast_jobs(&mut self) -> VecDeque<ForecastJob> {
        self.wanted_forecasts.take()
    }

    /// Returns whether it differs from the one that it replaces.
    pub fn keep_forecast(&mut self, job: ForecastJob, forecast: Option<Forecast>) -> bool {
        let subject = (job.rollout, job.what_if.to_string());
        let is_news = self.forecasts.get(&subject).is_none_or(|(_, earlier)| **earlier != forecast);
        insert_bounded(&mut self.forecasts, subject, (job.key, Rc::new(forecast)));
        is_news
    }
}
