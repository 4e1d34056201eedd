//! The last hour of the whole fleet: what the hub remembers, what has been seen since, and the results of actions.

use crate::{
    api::{Query, RolloutRef, Time, time},
    observe::digest::RECENT_SECONDS,
    page::{Line, Link, Page, Row, Tone},
    rollout::{
        activity,
        timeline::{Entry, Happening},
        wording::activity as wording,
    },
    state::SyncState,
    ui::context::Context,
};

const MAX_ROWS: usize = 60;

/// A pause or a promotion is the policy's, so its bindings tell of it once.
fn row_of<'a>(rollout: &'a RolloutRef, entry: &Entry, cx: &Context<'a>) -> &'a RolloutRef {
    let is_of_policy =
        matches!(entry.happening, Happening::Pause(_) | Happening::Promotion { .. } | Happening::Check(_));
    cx.targets(rollout).and_then(|targets| targets.policy.as_ref()).filter(|_| is_of_policy).unwrap_or(rollout)
}

pub fn page(cx: &Context) -> Page {
    let (observer, since) = (cx.observer(), time::after(cx.now, -RECENT_SECONDS));
    let events = cx.cache.table(observer, Query::actions().within(observer.scope().namespace()));
    let entries = observer.digest.recent.iter().map(|(rollout, entry)| (row_of(rollout, entry, cx), entry));
    let items = activity::folded(&activity::merged(entries, events.records(), since));
    let row = |at: Time, subject: String, words, link| {
        let time = Line::faint(at.format("%H:%M").to_string());
        (at, Row::Cells(vec![time, Line::join([Line::of(Tone::Strong, subject), words], " ")], link))
    };
    let mut rows = Vec::new();
    for item in items.iter().filter(|item| item.at <= cx.now).take(MAX_ROWS) {
        let only = item.rollouts.first().filter(|_| item.rollouts.len() == 1).copied();
        let (subject, words) =
            wording::item(item, only.and_then(|rollout| cx.cache.known_versions(rollout)).as_deref());
        rows.push(row(item.at, subject, words, only.cloned().map(Link::Rollout)));
    }
    rows.extend(
        cx.results
            .iter()
            .filter(|(at, _)| *at >= since)
            .map(|(at, words)| row(*at, String::new(), words.clone(), None)),
    );
    rows.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
    let mut page = Page::titled(Line::plain("Activity, last hour, in UTC"));
    page.columns(&[]);
    if rows.is_empty() {
        page.text(Tone::Faint, "Nothing is known to have changed in the last hour.");
    }
    page.rows.extend(rows.into_iter().map(|(_, row)| row));
    if !events.feed.has_data() && !events.feed.is_absent() && events.feed != SyncState::Loading {
        page.text(Tone::Warning, "? Events cannot be read, so earlier steps, resumes and undos are missing.");
    }
    page
}
