//! The Kubernetes Events of one object.

use serde_json::Value;

use crate::{
    api::{Key, Kind, Record, Time, secrets, time},
    page::{Line, Page, Tone, parts},
    rollout::wording,
    state::Table,
};

pub fn page(kind: Kind, key: &Key, events: &Table, now: Time) -> Page {
    let mut page = Page::titled(Line::plain(format!("Events of {kind} {key}, newest first")));
    page.object = Some((kind, key.clone()));
    if let Some(gap) = events.feed.gap(Kind::Event) {
        wording::gap::add(&mut page, &gap);
        return page;
    }
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    // The two Event APIs keep the time in different fields.
    let last_seen = |event: &Value| {
        ["/series/lastObservedTime", "/lastTimestamp", "/eventTime", "/metadata/creationTimestamp"]
            .iter()
            .find_map(|path| time::parse(event.pointer(path)?.as_str()?))
    };
    let is_about =
        |event: &Value| event["involvedObject"]["kind"] == kind.name() && event["involvedObject"]["name"] == *key.name;
    let mut events: Vec<_> = events.records().filter_map(Record::body).filter(is_about).collect();
    events.sort_by_key(|event| std::cmp::Reverse(last_seen(event)));
    if events.is_empty() {
        page.text(Tone::Plain, "No Events were found. An API server keeps them for an hour by default, and a recording keeps only rollscope's own.");
        return page;
    }
    page.columns(&["AGE", "TYPE", "REASON", "COUNT", "MESSAGE"]);
    for event in &events {
        let count = event["series"]["count"].as_u64().or(event["count"].as_u64()).unwrap_or(1);
        page.cells(vec![
            parts::age(last_seen(event), now),
            Line::of(if event["type"] == "Warning" { Tone::Warning } else { Tone::Plain }, text(&event["type"])),
            Line::plain(text(&event["reason"])),
            Line::plain(count.to_string()),
            Line::plain(secrets::shown_message(kind.name(), &text(&event["message"]))),
        ]);
    }
    page
}
