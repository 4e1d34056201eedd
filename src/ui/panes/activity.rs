//! The last hour of the whole fleet: what the hub remembers, what has been seen since, and the results of actions.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    api::{Query, RolloutRef, Time, text, time},
    observe::digest::RECENT_SECONDS,
    page::{Line, Link, Page, Row, Tone},
    rollout::{
        activity::{self, Item, What},
        timeline::{Entry, Happening},
        wording::activity as wording,
    },
    state::SyncState,
    ui::context::Context,
};

const MAX_ROWS: usize = 60;
const SAME_APPLY_SECONDS: i64 = 10;

/// A pause or a promotion is the policy's, so its bindings tell of it once.
fn row_of<'a>(rollout: &'a RolloutRef, entry: &Entry, cx: &Context<'a>) -> &'a RolloutRef {
    let is_of_policy =
        matches!(entry.happening, Happening::Pause(_) | Happening::Promotion { .. } | Happening::Check(_));
    cx.targets(rollout).and_then(|targets| targets.policy.as_ref()).filter(|_| is_of_policy).unwrap_or(rollout)
}

/// One apply gives each object of a policy a release of its own. Takes those out of `items`, together.
fn take_applies<'a>(items: &mut Vec<Item<'a>>, cx: &Context<'a>) -> Vec<(&'a RolloutRef, Vec<Item<'a>>)> {
    let policy_of = |item: &Item| match (&item.what, &item.rollouts[..]) {
        (What::Happened(Happening::Release { .. }), [binding]) => cx.targets(binding)?.policy.as_ref(),
        _ => None,
    };
    let mut by_policy = BTreeMap::<_, Vec<_>>::new();
    for item in std::mem::take(items) {
        match policy_of(&item) {
            Some(policy) => by_policy.entry(policy).or_default().push(item),
            None => items.push(item),
        }
    }
    let mut applies = Vec::new();
    for (policy, releases) in by_policy {
        for together in releases.chunk_by(|later, earlier| (later.at - earlier.at).num_seconds() <= SAME_APPLY_SECONDS)
        {
            match together {
                [alone] => items.push(alone.clone()),
                _ => applies.push((policy, together.to_vec())),
            }
        }
    }
    items.sort_by_key(|item| std::cmp::Reverse(item.at));
    applies
}

pub fn page(cx: &Context) -> Page {
    let observer = cx.observer();
    let since = time::after(cx.now, -RECENT_SECONDS);
    let events = cx.cache.table(observer, Query::actions().within(observer.scope().namespace()));
    let entries = observer.digest.recent.iter().map(|(rollout, entry)| (row_of(rollout, entry, cx), entry));
    let mut items = activity::folded(&activity::merged(entries, events.records(), since));
    items.retain(|item| item.at <= cx.now);
    let applies = take_applies(&mut items, cx);
    let row = |at: Time, subject: String, words, link| {
        let time = Line::faint(at.format("%H:%M").to_string());
        (at, Row::Cells(vec![time, Line::join([Line::of(Tone::Strong, subject), words], " ")], link))
    };
    let mut rows = Vec::new();
    for item in items.iter().take(MAX_ROWS) {
        let only = item.rollouts.first().filter(|_| item.rollouts.len() == 1).copied();
        let (subject, words) =
            wording::item(item, only.and_then(|rollout| cx.cache.known_versions(rollout)).as_deref());
        rows.push(row(item.at, subject, words, only.cloned().map(Link::Rollout)));
    }
    for (policy, releases) in applies.iter().take(MAX_ROWS) {
        let names: BTreeSet<_> = releases.iter().flat_map(|item| &item.rollouts).map(|one| &one.key.name).collect();
        let words = Line::of(Tone::Accent, format!("◆ a change to {} was released", text::some_of(names, 1)));
        rows.push(row(releases[0].at, policy.key.name.to_string(), words, Some(Link::Rollout((*policy).clone()))));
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
