//! What happened to one rollout while it was watched, for a write-up.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::{
    Cell, Edits, Phase, Report, Source,
    opening::{Opening, Stay},
    release::Release as Kept,
    timeline::{Entry, Happening},
};
use crate::{
    api::{
        ACTION_LABEL, Name, RolloutRef, Time,
        event::Event,
        promotion::{CheckResult, Measurement},
        time,
    },
    page::{Page, Tone, yaml},
};

/// An Event this near a change that was seen is the record of that change.
const SAME_ACTION_SECONDS: i64 = 10;
/// An undo shows only once the hub has made a revision of it.
const SAME_UNDO_SECONDS: i64 = 90;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Incident {
    #[serde(rename = "ref")]
    pub rollout: RolloutRef,
    pub from: Time,
    pub to: Time,
    /// At the end.
    pub phase: Phase,
    pub reason: String,
    /// The first of each kind of trouble, the earliest first.
    pub stopped_by: Vec<Stop>,
    pub versions: Vec<Version>,
    pub targets: Vec<Stay>,
    pub actions: Vec<Act>,
    pub gaps: Vec<Gap>,
}

#[derive(Debug, Serialize)]
pub struct Stop {
    /// `None` if it was so when watching began.
    pub at: Option<Time>,
    pub what: String,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    pub revision: Name,
    pub released: Option<Time>,
    pub images: Vec<String>,
    /// The overrides, and the templates of a Karmada policy, whose change made it a release.
    pub changed: Vec<String>,
    /// The earlier one whose content it has.
    pub same_as: Option<Name>,
    /// From the version before, with Secret values masked. `None` if either is unknown.
    pub diff: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Act {
    pub at: Time,
    /// `pause`, `step`, `check`, `undo` and so on.
    pub action: Name,
    pub by: Option<String>,
    pub detail: String,
    pub measurement: Option<Measurement>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Gap {
    pub from: Time,
    pub to: Time,
    pub why: String,
}

/// The overrides and templates of a release, as far as they could be read.
pub type Objects = BTreeMap<Source, Value>;

/// All that was seen of a rollout.
pub struct Observed<'a> {
    pub period: (Time, Time),
    pub opening: &'a Opening,
    /// `None` where the first report was not kept whole.
    pub first: Option<&'a Report>,
    pub last: &'a Report,
    pub entries: Vec<&'a Entry>,
    pub revisions: &'a [Kept],
    /// As they were at the start, and then at each release. Empty where they were not kept.
    pub objects: &'a [Objects],
    /// Our Events about it, each with the time at which it was seen.
    pub events: Vec<(Time, &'a Event)>,
    pub gaps: Vec<Gap>,
}

impl Incident {
    pub fn of(observed: Observed) -> Self {
        let summary = &observed.last.summary;
        let versions = versions(&observed);
        Self {
            rollout: summary.rollout.clone(),
            from: observed.period.0,
            to: observed.period.1,
            phase: summary.phase,
            reason: summary.reason.clone(),
            stopped_by: stops(&observed),
            targets: stays(&observed),
            actions: acts(&observed, &versions),
            versions,
            gaps: observed.gaps,
        }
    }

    pub fn is_eventful(&self) -> bool {
        self.phase != Phase::Complete
            || !self.stopped_by.is_empty()
            || !self.actions.is_empty()
            || self.versions.len() > 1
            || self.versions.iter().any(|version| version.released.is_some())
    }
}

fn stops(observed: &Observed) -> Vec<Stop> {
    let mut stops: Vec<_> =
        observed.opening.obstacles.iter().map(|title| Stop { at: None, what: title.clone() }).collect();
    let mut told = Vec::new();
    for entry in &observed.entries {
        let (kind, what) = match &entry.happening {
            Happening::Target { name, cell: Cell::Failed, detail, revision, .. } => {
                ("failed", format!("{name} failed on revision {revision}: {detail}"))
            }
            Happening::Check(measurement) if measurement.result != CheckResult::Passed => {
                ("check", measurement.to_string())
            }
            Happening::Phase { phase: Phase::Stuck, reason } => ("stuck", format!("it became stuck: {reason}")),
            _ => continue,
        };
        if !told.contains(&kind) {
            told.push(kind);
            stops.push(Stop { at: Some(entry.at), what });
        }
    }
    if stops.is_empty() {
        stops.extend(cut_short(observed));
    }
    if stops.is_empty() && observed.last.summary.phase == Phase::Paused {
        let at = observed
            .entries
            .iter()
            .rfind(|entry| matches!(entry.happening, Happening::Phase { .. }))
            .map(|entry| entry.at);
        stops.push(Stop { at, what: format!("it was paused: {}", observed.last.summary.reason) });
    }
    stops
}

/// The first target that was given another revision before it had become ready, as by an undo that came early.
fn cut_short(observed: &Observed) -> Option<Stop> {
    let opening =
        observed.first.into_iter().flat_map(Report::targets).filter(|target| Cell::of(target) == Cell::Updating);
    let mut unready: BTreeMap<_, _> =
        opening.map(|target| (&target.name, (&target.revision, &*target.detail))).collect();
    observed.entries.iter().find_map(|entry| {
        let Happening::Target { name, cell, revision, detail, .. } = &entry.happening else { return None };
        let before =
            if *cell == Cell::Updating { unready.insert(name, (revision, detail)) } else { unready.remove(name) };
        // A target reads as still to do from when a newer revision exists, a moment before it is given that one.
        let is_overtaken = |(earlier, _): &(&Name, &str)| *earlier != revision || *cell == Cell::ToDo;
        let (earlier, detail) = before.filter(is_overtaken)?;
        let what = format!("{name} was not ready on revision {earlier} when that was replaced: {detail}");
        Some(Stop { at: Some(entry.at), what })
    })
}

fn versions(observed: &Observed) -> Vec<Version> {
    let kept = |id: &Name| observed.revisions.iter().find(|kept| kept.revisions().any(|revision| revision.id == *id));
    let whole = |id: &Name| kept(id).filter(|kept| kept.gap.is_none());
    let content = |id: &Name| whole(id).map(|kept| &kept.digest);
    let after = |earlier: &[Version], id: &Name| {
        let is_same = |other: &&Name| *other == id || content(id).is_some() && content(other) == content(id);
        let previous = earlier.last().and_then(|previous| whole(&previous.revision));
        Version {
            revision: id.clone(),
            released: None,
            images: kept(id).map(|kept| kept.images()).unwrap_or_default(),
            changed: Vec::new(),
            same_as: earlier.iter().map(|version| &version.revision).find(is_same).filter(|_| !id.is_empty()).cloned(),
            diff: previous.zip(whole(id)).map(|(from, to)| diff(from, to)),
        }
    };
    let mut before = observed.opening.revisions.clone();
    if let Some((_, older)) = before.split_last_mut() {
        older.sort_by_key(|id| kept(id).map(Kept::number));
    }
    let mut versions = Vec::new();
    for id in &before {
        versions.push(after(&versions, id));
    }
    let releases = observed.entries.iter().filter_map(|entry| match &entry.happening {
        Happening::Release { revision, edits } => Some((entry.at, revision, edits)),
        _ => None,
    });
    for (number, (at, id, edits)) in releases.enumerate() {
        let mut version = Version { released: Some(at), changed: edits.names(), ..after(&versions, id) };
        if !version.changed.is_empty() {
            // The revision alone does not say what such a release holds.
            version.same_as = None;
            let of_revision = if edits.has_revision() { version.diff.take() } else { Some(String::new()) };
            let of_objects =
                observed.objects.get(number..number + 2).and_then(|pair| objects_diff(edits, &pair[0], &pair[1]));
            version.diff = of_revision.zip(of_objects).map(|(revision, objects)| revision + &objects);
        }
        versions.push(version);
    }
    versions
}

/// `None` if one of them could be read neither before nor after.
fn objects_diff(edits: &Edits, before: &Objects, after: &Objects) -> Option<String> {
    let mut page = Page::default();
    for source in &edits.0 {
        let Some((kind, key)) = source.object() else { continue };
        before.get(source).or(after.get(source))?;
        page.text(Tone::Plain, format!("@@ {kind} {key}"));
        yaml::diff(&mut page, before.get(source), after.get(source));
    }
    Some(page.plain_text())
}

fn diff(from: &Kept, to: &Kept) -> String {
    let mut page = Page::default();
    for difference in from.content.differences(&to.content) {
        page.text(Tone::Plain, format!("@@ {}", difference.identity));
        yaml::diff(&mut page, difference.from.as_ref(), difference.to.as_ref());
    }
    page.plain_text()
}

fn stays(observed: &Observed) -> Vec<Stay> {
    let blank =
        |name: &Name, revision: &Name| Stay { name: name.clone(), revision: revision.clone(), ..Stay::default() };
    let first =
        observed.first.map_or_else(|| observed.opening.failed.clone(), |first| first.targets().map(Stay::of).collect());
    let mut by_name = BTreeMap::<Name, Vec<Stay>>::new();
    first.into_iter().for_each(|stay| by_name.entry(stay.name.clone()).or_default().push(stay));
    for entry in &observed.entries {
        let (Happening::Target { name, .. } | Happening::Removed { name }) = &entry.happening else { continue };
        let stays = by_name.entry(name.clone()).or_default();
        let Happening::Target { before, cell, revision, is_given, detail, .. } = &entry.happening else {
            stays.last_mut().into_iter().for_each(|stay| stay.state = "removed".to_owned());
            continue;
        };
        if *is_given || stays.is_empty() {
            stays.push(Stay { given: is_given.then_some(entry.at), ..blank(name, revision) });
        }
        let Some(stay) = stays.last_mut() else { continue };
        stay.state = detail.to_string();
        match cell {
            _ if !is_given && *before == Some(*cell) => {}
            Cell::Done | Cell::Unchecked
                if stay.given.is_some() || !matches!(before, Some(Cell::ToDo | Cell::Drifted)) =>
            {
                stay.ready = stay.ready.or(Some(entry.at))
            }
            Cell::Failed => stay.failed = stay.failed.or(Some(entry.at)),
            _ => {}
        }
    }
    for target in observed.last.targets() {
        by_name.entry(target.name.clone()).or_insert_with(|| vec![Stay::of(target)]);
    }
    by_name.into_values().flatten().collect()
}

fn acts(observed: &Observed, versions: &[Version]) -> Vec<Act> {
    let recorded = observed.events.iter().filter_map(|(at, event)| {
        let (what, rest) = event.message.split_once(", by ").unwrap_or((&event.message, ""));
        let (by, why) = rest.split_once(": ").unwrap_or((rest, ""));
        let detail = if why.is_empty() { what.to_owned() } else { format!("{what}: {why}") };
        let by = Some(by.to_owned()).filter(|by| !by.is_empty());
        Some(Act { at: *at, action: event.meta.labels.get(ACTION_LABEL)?.clone(), by, detail, measurement: None })
    });
    let mut acts: Vec<_> = recorded.collect();
    let recorded = acts.len();
    let mut promoter = observed.first.and_then(|first| Some(first.summary.promotion.as_ref()?.by.clone()));
    for entry in &observed.entries {
        let (action, by, detail, measurement) = match &entry.happening {
            Happening::Pause(Some(pause)) => ("pause", Some(pause.by.clone()), format!("Paused {pause}"), None),
            Happening::Pause(None) => ("resume", None, "The pause was lifted".to_owned(), None),
            Happening::Step { name } => ("step", None, format!("{name} was updated during the pause"), None),
            Happening::Check(measurement) => {
                ("check", promoter.clone(), measurement.to_string(), Some((**measurement).clone()))
            }
            Happening::Promotion { by, status } => {
                ("promote", Some(promoter.insert(by.to_string()).clone()), status.to_string(), None)
            }
            Happening::Release { revision, .. } => match versions
                .iter()
                .find(|version| version.released == Some(entry.at))
                .and_then(|version| version.same_as.as_ref())
            {
                Some(earlier) => {
                    ("undo", None, format!("Revision {revision} has the content of revision {earlier}"), None)
                }
                None => continue,
            },
            _ => continue,
        };
        let near = if action == "undo" { SAME_UNDO_SECONDS } else { SAME_ACTION_SECONDS };
        let is_recorded = |act: &Act| {
            act.action == action && (time::after(entry.at, -near)..=time::after(entry.at, near)).contains(&act.at)
        };
        if !acts[..recorded].iter().any(is_recorded) {
            acts.push(Act { at: entry.at, action: action.into(), by, detail, measurement });
        }
    }
    acts.sort_by_key(|act| act.at);
    acts
}
