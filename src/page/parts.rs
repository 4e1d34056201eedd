//! Pieces that many pages share.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::{Line, Page, Row, Tone};
use crate::{
    api::{ConditionStatus, Conditions, Key, Kind, Record, Time, secrets, time},
    rollout::Cause,
    state::{Gap, Table},
};

pub fn age(since: Option<Time>, now: Time) -> Line {
    Line::faint(since.map(|since| time::age(since, now)).unwrap_or_default())
}

/// `generation` is the object's, where the conditions refer to it. `subject` is the kind they are about.
pub fn conditions(page: &mut Page, conditions: &Conditions, generation: Option<i64>, subject: &str, now: Time) {
    page.heading("Conditions");
    if conditions.iter().next().is_none() {
        return page.text(Tone::Faint, "  none reported yet");
    }
    page.columns(&["TYPE", "STATUS", "AGE", "REASON AND MESSAGE"]);
    for condition in conditions.iter() {
        let old = generation.filter(|generation| *generation != condition.observed_generation);
        let tone = match condition.status {
            _ if old.is_some() => Tone::Faint,
            ConditionStatus::True => Tone::Good,
            ConditionStatus::False | ConditionStatus::Unknown => Tone::Warning,
        };
        let mut words = Line::default();
        if let Some(generation) = old {
            words.push(Tone::Warning, format!("(old generation {} of {generation}) ", condition.observed_generation));
        }
        words.push(Tone::Plain, &condition.reason);
        if !condition.message.is_empty() {
            words.push(Tone::Faint, format!(": {}", secrets::shown_message(subject, &condition.message)));
        }
        page.cells(vec![
            Line::plain(&condition.name),
            Line::of(tone, condition.status.to_string()),
            age(condition.last_transition_time, now),
            words,
        ]);
    }
}

pub fn gap(page: &mut Page, gap: &Gap) {
    let cause = Cause::from_gap(gap);
    if let Gap::Loading(_) = gap {
        return page.text(Tone::Faint, format!("  {}…", cause.title));
    }
    page.text(Tone::Warning, format!("  ? {}", cause.title));
    page.text(Tone::Faint, format!("    {}", cause.next));
}

/// An object from an opened table, or why it is not there.
pub fn opened<'a>(table: &'a Table, kind: Kind, key: &Key) -> Result<&'a Record, Gap> {
    table.get(key).ok_or_else(|| table.feed.gap(kind).unwrap_or_else(|| Gap::Missing { kind, key: key.clone() }))
}

/// Long strings stay on one line, so that a search or a diff finds them whole.
pub fn to_yaml(value: &impl Serialize) -> String {
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX / 2, min_fold_chars: usize::MAX / 2, compact_list_indent: true };
    serde_saphyr::to_string_with_options(value, options)
        .unwrap_or_else(|error| format!("# cannot be written as YAML: {error}\n"))
}

/// Masks Secret values and drops `managedFields`, as kubectl does.
pub fn yaml(page: &mut Page, mut object: Value) {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
    }
    for line in to_yaml(&secrets::masked(object)).lines() {
        let key = line
            .find(": ")
            .or(line.strip_suffix(':').map(str::len))
            .filter(|end| !line[..*end].trim_start_matches([' ', '-']).contains(' '));
        let (key, rest) = line.split_at(key.unwrap_or(0));
        page.rows.push(Row::Text(Line::of(Tone::Accent, key).and(Tone::Plain, rest)));
    }
}

/// A unified diff of two objects as YAML. A Secret's values are masked, and a change to them is still told.
pub fn diff(page: &mut Page, old: Option<&Value>, new: Option<&Value>) {
    let text = |side: Option<&Value>| side.map(|value| to_yaml(&secrets::masked(value.clone()))).unwrap_or_default();
    let (before, after) = (text(old), text(new));
    let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(&before, &after);
    for (position, hunk) in diff.grouped_ops(3).iter().enumerate() {
        if position > 0 {
            page.text(Tone::Faint, "  …");
        }
        for change in hunk.iter().flat_map(|op| diff.iter_changes(op)) {
            let (tone, sign) = match change.tag() {
                ChangeTag::Delete => (Tone::Bad, '-'),
                ChangeTag::Insert => (Tone::Good, '+'),
                ChangeTag::Equal => (Tone::Faint, ' '),
            };
            page.text(tone, format!("{sign} {}", change.value().trim_end()));
        }
    }
    if let (Some(old), Some(new)) = (old, new) {
        let masked_new = secrets::masked(new.clone());
        for change in json_patch::diff(old, new).0 {
            let path = change.path().as_str();
            if masked_new.pointer(path).is_some_and(|value| value == secrets::MASK) {
                page.text(Tone::Warning, format!("~ {path} changes {}", secrets::MASK));
            }
        }
    }
}

/// `bodies` adds what each write sends.
pub fn writes(page: &mut Page, writes: &[crate::api::Write], bodies: bool) {
    for write in writes {
        page.rows.push(Row::Text(
            Line::plain(format!("  {}", write.title())).and(Tone::Faint, format!(": {}", write.reason)),
        ));
        if let Some(body) = write.masked_body().filter(|_| bodies) {
            page.text(Tone::Faint, format!("    {body}"));
        }
    }
}

/// What a confirmation and a dry run both show.
pub fn proposal(page: &mut Page, proposal: &crate::rollout::Proposal, bodies: bool) {
    for note in &proposal.notes {
        page.text(Tone::Warning, note);
    }
    if proposal.writes.is_empty() {
        return;
    }
    page.heading("Writes");
    writes(page, &proposal.writes, bodies);
    page.text(Tone::Plain, format!("  create an Event on {} {}", proposal.subject.kind, proposal.subject.key));
    if proposal.wake_up.is_empty() {
        return;
    }
    page.heading("Then, to wake the controller if it has not moved by itself");
    writes(page, &proposal.wake_up, bodies);
}
