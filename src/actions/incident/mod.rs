//! Gathers what an incident's report needs: from a whole recording, or from what a dashboard has watched.

mod agenda;
mod playback;
mod track;

pub use playback::of_recording;

use self::track::{is_about, releases_on_hub, subjects};
use crate::{
    api::{Problem, Query, Record, Time, event::Event, time},
    cluster::{Freshness, Reader},
    observe,
    rollout::{
        Report,
        incident::{Gap, Incident, Observed},
        timeline::Timeline,
    },
    state::Scope,
};

/// `timeline` and `last` are what a dashboard has of the rollout.
pub async fn of_timeline(
    reader: &dyn Reader,
    timeline: Timeline,
    last: Report,
    gaps: Vec<Gap>,
    now: Time,
) -> Result<Incident, Problem> {
    let rollout = &last.summary.rollout;
    let from = timeline.watched_since.unwrap_or(now);
    let mut state = observe::load(reader, &Scope::One(rollout.clone()), Freshness::Cached, now).await;
    observe::check_access(&state, &[rollout.kind])?;
    let revisions = releases_on_hub(&mut state, reader, &last, now).await;
    let records =
        reader.list(&Query::actions().within(&rollout.key.namespace), Freshness::Cached).await.unwrap_or_default();
    let events = records
        .iter()
        .filter_map(Record::as_model::<Event>)
        .filter(|event| subjects(&state, rollout).any(|subject| is_about(event, &subject)));
    let events = events.filter_map(|event| Some((event.first_seen().filter(|at| *at >= time::whole(from))?, &**event)));
    Ok(Incident::of(Observed {
        period: (from, now),
        opening: &timeline.opening,
        first: None,
        last: &last,
        entries: timeline.entries.iter().collect(),
        revisions: &revisions,
        objects: &[],
        events: events.collect(),
        gaps,
    }))
}
