//! What has happened across the fleet: what the hub remembers, what was seen since, and the Events of our actions.

use super::{
    Phase, Report,
    shipment::{Edits, Source},
    timeline::{Entry, Happening},
};
use crate::api::{ACTION_LABEL, Name, Record, RolloutRef, Time, event::Event, promotion::CheckResult, secrets};

/// An Event and an annotation this close in time tell of the same action.
const SAME_ACTION_SECONDS: i64 = 10;
/// The same thing, happening to several rollouts within this long, is one item.
const TOGETHER_SECONDS: i64 = 120;
/// Fewer than this keep an item each.
const FEWEST_FOLDED: usize = 4;

#[derive(Debug, Clone, PartialEq)]
pub struct Item<'a> {
    pub at: Time,
    /// Several where they did the same at about the same time, and none for an Event.
    pub rollouts: Vec<&'a RolloutRef>,
    pub what: What<'a>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum What<'a> {
    Happened(&'a Happening),
    /// With the name of the object that the Event is on.
    Action {
        subject: &'a Name,
        verb: &'a Name,
        message: String,
    },
}

/// Whether it is worth telling to someone who is not following that rollout.
pub fn is_notable(happening: &Happening) -> bool {
    match happening {
        Happening::Release { .. } | Happening::Pause(_) | Happening::Promotion { .. } => true,
        Happening::Phase { phase, .. } => matches!(phase, Phase::Stuck | Phase::Complete),
        Happening::Check(measurement) => measurement.result != CheckResult::Passed,
        Happening::Target { .. } | Happening::Removed { .. } | Happening::Step { .. } => false,
    }
}

/// What the objects' own timestamps tell of the past. `dates` are from `Releases::dates`.
pub fn remembered(report: &Report, dates: Vec<(Time, Name)>) -> Vec<Entry> {
    let summary = &report.summary;
    let release = |at, revision: &Name, source| Entry {
        at,
        happening: Happening::Release { revision: revision.clone(), edits: Edits([source].into()) },
    };
    let mut entries: Vec<_> = dates.iter().map(|(at, revision)| release(*at, revision, Source::Revision)).collect();
    if let Some(latest) = &report.release {
        let edits = latest.ingredients.iter().filter(|one| one.source != Source::Revision || dates.is_empty());
        let newest =
            edits.filter(|one| one.edited > dates.iter().map(|(at, _)| *at).max()).max_by_key(|one| one.edited);
        entries.extend(newest.and_then(|one| Some(release(one.edited?, &latest.revision, one.source.clone()))));
    }
    entries.extend(
        summary
            .pauses
            .iter()
            .map(|pause| Entry { at: pause.at, happening: Happening::Pause(Some(Box::new(pause.clone()))) }),
    );
    let has_failed = report.is_failing();
    let phase = |phase, reason: &str, at| Entry { at, happening: Happening::Phase { phase, reason: reason.into() } };
    entries.extend(match (summary.phase, summary.causes.first()) {
        (Phase::Complete, _) => {
            report.targets().filter_map(|target| target.since).max().map(|at| phase(Phase::Complete, "", at))
        }
        (_, Some(first)) if has_failed => first.since.map(|at| phase(Phase::Stuck, &first.title, at)),
        _ => None,
    });
    entries.sort_by_key(|entry| entry.at);
    entries
}

/// Newest first. `entries` are oldest first, and `events` are those of `Query::actions`.
pub fn merged<'a>(
    entries: impl DoubleEndedIterator<Item = (&'a RolloutRef, &'a Entry)>,
    events: impl Iterator<Item = &'a Record>,
    since: Time,
) -> Vec<Item<'a>> {
    let action = |event: &'a Event| {
        let subject = event.subject();
        let verb = event.meta.labels.get(ACTION_LABEL)?;
        let what = What::Action { subject, verb, message: secrets::shown_message("", &event.message) };
        Some(Item { at: event.last_seen().filter(|at| *at >= since)?, rollouts: Vec::new(), what })
    };
    let mut actions: Vec<_> = events.filter_map(Record::as_model::<Event>).filter_map(|event| action(event)).collect();
    let is_near = |item: &Item, at: Time| (item.at - at).num_seconds().abs() <= SAME_ACTION_SECONDS;
    let has_verb = |item: &Item, wanted: &str| matches!(&item.what, What::Action { verb, .. } if *verb == wanted);
    let mut items = Vec::new();
    for (rollout, entry) in entries.rev().take_while(|(_, entry)| entry.at >= since) {
        // The annotation of a pause says as much as its Event, and only the Event says who resumed.
        match &entry.happening {
            Happening::Pause(None)
                if actions.iter().any(|item| has_verb(item, "resume") && is_near(item, entry.at)) =>
            {
                continue;
            }
            Happening::Pause(Some(pause)) => {
                let by = format!(", by {}", pause.by);
                let is_its = |item: &Item| matches!(&item.what, What::Action { message, .. } if message.contains(&by));
                actions.retain(|item| !(has_verb(item, "pause") && is_near(item, pause.at) && is_its(item)));
            }
            _ => {}
        }
        items.push(Item { at: entry.at, rollouts: vec![rollout], what: What::Happened(&entry.happening) });
    }
    items.append(&mut actions);
    items.sort_by_key(|item| std::cmp::Reverse(item.at));
    items.dedup_by(|a, b| a.rollouts == b.rollouts && a.what == b.what);
    items
}

fn is_alike(one: &Item, other: &Item) -> bool {
    let is_same = match (&one.what, &other.what) {
        (What::Happened(Happening::Pause(Some(a))), What::Happened(Happening::Pause(Some(b)))) => {
            (&a.by, &a.reason, &a.tag) == (&b.by, &b.reason, &b.tag)
        }
        (What::Happened(a), What::Happened(b)) => a == b && !matches!(a, Happening::Release { .. }),
        _ => false,
    };
    is_same && (one.at - other.at).num_seconds().abs() <= TOGETHER_SECONDS
}

/// Many of a kind become one item.
pub fn folded<'a>(items: &[Item<'a>]) -> Vec<Item<'a>> {
    let fold = |alike: &[Item<'a>]| match alike {
        [first, ..] if alike.len() >= FEWEST_FOLDED => {
            vec![Item {
                rollouts: alike.iter().flat_map(|item| item.rollouts.iter().copied()).collect(),
                ..first.clone()
            }]
        }
        few => few.to_vec(),
    };
    items.chunk_by(is_alike).flat_map(fold).collect()
}
