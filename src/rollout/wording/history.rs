//! A rollout's releases, and what differs between two of them.

use crate::{
    api::{Identity, Time, text},
    page::{Line, Page, Tone, parts, yaml},
    rollout::{
        content::Difference,
        history::History,
        release::{Form, Release},
    },
};

/// What a release changed: `Deployment web`, `+Job migrate-1-2`, `-ConfigMap old`.
pub fn changes(history: &History, position: usize) -> Vec<String> {
    let earlier = history.releases[position + 1..].iter().find(|earlier| earlier.form != Form::Partial);
    let release = &history.releases[position];
    let Some(before) = earlier.filter(|before| before.gap.is_none() && release.gap.is_none()) else {
        return Vec::new();
    };
    let describe = |identity: &Identity| {
        let sign = match (before.content.get(identity), release.content.get(identity)) {
            (None, _) => "+",
            (_, None) => "-",
            _ => "",
        };
        format!("{sign}{}", identity.short())
    };
    before.content.changed(&release.content).into_iter().map(describe).collect()
}

fn remarks(history: &History, release: &Release, is_current: bool) -> Line {
    let form = match release.form {
        Form::Whole => None,
        Form::Pending => Some("no revision yet"),
        Form::Partial => Some("part of the next"),
    };
    let plain = [is_current.then_some("current"), form].into_iter().flatten().map(Line::plain);
    let same = release.same_as.map(|same| Line::plain(format!("same as {same}")));
    let failure = history.failure_of(release).map(|failed| Line::of(Tone::Bad, &failed.what));
    let gap = release.gap.as_ref().map(|gap| Line::of(Tone::Warning, gap));
    Line::join(plain.chain(same).chain(failure).chain(gap), ", ")
}

/// Its number, age, targets, ready targets, version, changes and remarks.
pub fn row(history: &History, position: usize, now: Time) -> [Line; 7] {
    let release = &history.releases[position];
    let version = match &release.tag {
        _ if release.gap.is_some() => "?".to_owned(),
        Some(tag) => tag.clone(),
        None => text::some_of(release.images(), 2),
    };
    [
        Line::of(if position == 0 { Tone::Strong } else { Tone::Plain }, release.number().to_string()),
        parts::age(release.created, now),
        Line::plain(release.targets.len().to_string()),
        Line::plain(release.ready.to_string()),
        Line::plain(version),
        Line::plain(text::some_of(changes(history, position), 2)),
        remarks(history, release, position == 0),
    ]
}

pub fn table(page: &mut Page, history: &History, now: Time) {
    page.columns(&["REVISION", "AGE", "TARGETS", "READY", "VERSION", "CHANGED", ""]);
    (0..history.releases.len()).for_each(|position| page.cells(row(history, position, now).into()));
}

pub fn differences(page: &mut Page, differences: &[Difference]) {
    for Difference { identity, from, to } in differences {
        page.heading(identity.to_string());
        yaml::diff(page, from.as_ref(), to.as_ref());
    }
}
