//! A rollout's revisions, and what differs between two of them.

use crate::{
    api::{Time, text},
    page::{Line, Page, Tone, parts, yaml},
    rollout::history::{Difference, History},
};

pub fn table(page: &mut Page, history: &History, now: Time) {
    page.columns(&["REVISION", "AGE", "TARGETS", "READY", "IMAGES", ""]);
    for kept in &history.revisions {
        let notes = [kept.current.then(|| "current".to_owned()), kept.same_as.map(|same| format!("same as {same}"))];
        page.cells(vec![
            Line::of(if kept.current { Tone::Strong } else { Tone::Plain }, kept.revision.to_string()),
            parts::age(kept.created, now),
            Line::plain(kept.targets.to_string()),
            Line::plain(kept.ready.to_string()),
            Line::plain(if kept.manifests.is_some() { text::some_of(&kept.images, 3) } else { "?".to_owned() }),
            Line::plain(text::some_of(notes.into_iter().flatten(), 2)),
        ]);
    }
}

pub fn differences(page: &mut Page, differences: &[Difference]) {
    for Difference { identity, from, to } in differences {
        page.heading(identity.to_string());
        yaml::diff(page, from.as_ref(), to.as_ref());
    }
}
