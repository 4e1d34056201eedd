//! Rehearsals as a page, as Markdown and as JSON. Risks come first, and identical diffs are folded.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::markdown;
use crate::{
    api::{Name, RolloutRef, text, time},
    page::{Line, Page, Row, Tone, yaml},
    rollout::rehearsal::{ChangeKind, Effect, ManifestEffect, Rehearsal, Risk, RiskCode},
};

/// GitHub refuses a comment of over 65,536 characters.
const LONGEST_COMMENT: usize = 60_000;
const MAX_NAMES: usize = 8;

/// How much of a rehearsal a page shows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Detail {
    WithDiffs,
    Brief,
}

fn add_diff(page: &mut Page, manifest: &ManifestEffect) {
    match (manifest.change, &manifest.from) {
        (ChangeKind::Update, None) => {
            page.text(Tone::Warning, "~ What is there now is not known, so there is no diff.")
        }
        _ => yaml::diff(page, manifest.from.as_ref(), manifest.to.as_ref()),
    }
    if manifest.is_estimate && manifest.from.is_some() {
        page.text(Tone::Warning, "~ This is an estimate.");
    }
}

pub fn diff_text(manifest: &ManifestEffect) -> String {
    let mut page = Page::default();
    add_diff(&mut page, manifest);
    page.plain_text()
}

/// The fields that every preview has.
pub fn add_fields(item: &mut Value, rehearsal: &Rehearsal) {
    let mut rendered = HashMap::new();
    let effect = |effect: &Effect| {
        let manifest = |one: &ManifestEffect| json!({"manifest": one.identity.to_string(), "change": one.change, "estimate": one.is_estimate, "diff": diff_text(one)});
        let manifests: &mut Value = rendered
            .entry(Arc::as_ptr(&effect.manifests))
            .or_insert_with(|| effect.manifests.iter().map(manifest).collect());
        json!({"target": effect.target, "change": effect.change, "wave": effect.wave, "held": effect.is_held,
            "estimate": effect.is_estimate, "detail": effect.detail, "manifests": manifests})
    };
    let effects: Vec<_> = rehearsal.effects.iter().map(effect).collect();
    item["effects"] = effects.into();
    item["risks"] = json!(rehearsal.risks);
    item["mayAlsoChange"] = json!(rehearsal.may_also_change);
    item["seconds"] = rehearsal.seconds.into();
}

pub fn item(rehearsal: &Rehearsal) -> Value {
    let mut item = json!({"ref": rehearsal.subject.to_string(), "notes": rehearsal.notes});
    add_fields(&mut item, rehearsal);
    item
}

/// The targets that have the same effect in the same wave.
struct Folded<'a> {
    effect: &'a Effect,
    targets: Vec<&'a Name>,
}

fn listed(effect: &Effect) -> String {
    let name = |one: &ManifestEffect| match (effect.change, one.change) {
        (ChangeKind::Update, ChangeKind::Add) => format!("+{}", one.identity.short()),
        (ChangeKind::Update, ChangeKind::Remove) => format!("-{}", one.identity.short()),
        _ => one.identity.short(),
    };
    let manifests = text::some_of(effect.manifests.iter().map(name), 4);
    [manifests, effect.detail.clone()].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")
}

impl<'a> Folded<'a> {
    fn all(rehearsal: &'a Rehearsal) -> Vec<Self> {
        let mut all = Vec::<Self>::new();
        let mut places = HashMap::new();
        for effect in &rehearsal.effects {
            let key = (effect.wave, effect.is_held, effect.is_estimate, effect.change.word(), listed(effect));
            let at = *places.entry(key).or_insert(all.len());
            match all.get_mut(at) {
                Some(known) => known.targets.push(&effect.target),
                None => all.push(Self { effect, targets: vec![&effect.target] }),
            }
        }
        all
    }

    fn cells(&self) -> [String; 4] {
        let wave = match (self.effect.wave, self.effect.is_held) {
            (Some(wave), false) => wave.to_string(),
            (Some(wave), true) => format!("{wave}, held"),
            (None, true) => "held".to_owned(),
            (None, false) => "?".to_owned(),
        };
        let change =
            format!("{}{}", self.effect.change.word(), if self.effect.is_estimate { " (estimate)" } else { "" });
        [wave, change, text::some_of(&self.targets, MAX_NAMES), listed(self.effect)]
    }
}

/// Each different diff once, under a title that names its targets. A removal needs none.
fn diffs(rehearsal: &Rehearsal, is_wanted: fn(&Effect) -> bool) -> Vec<(String, &ManifestEffect)> {
    let mut all = Vec::<(&ManifestEffect, Vec<&Name>)>::new();
    let mut alike = HashMap::<_, Vec<usize>>::new();
    for effect in rehearsal.effects.iter().filter(|effect| is_wanted(effect)) {
        for manifest in effect.manifests.iter().filter(|manifest| manifest.change != ChangeKind::Remove) {
            let places = alike.entry(&manifest.identity).or_default();
            match places.iter().find(|at| std::ptr::eq(all[**at].0, manifest) || all[**at].0 == manifest) {
                Some(at) => all[*at].1.push(&effect.target),
                None => {
                    places.push(all.len());
                    all.push((manifest, vec![&effect.target]));
                }
            }
        }
    }
    // Overrides can make the objects differ between targets, and the change to them the same.
    let mut titled = Vec::<(&ManifestEffect, Vec<&Name>)>::new();
    let mut by_text = HashMap::new();
    for (manifest, targets) in all {
        let at = *by_text.entry((&manifest.identity, diff_text(manifest))).or_insert(titled.len());
        match titled.get_mut(at) {
            Some((_, known)) => known.extend(targets),
            None => titled.push((manifest, targets)),
        }
    }
    let title = |(manifest, targets): (&'_ ManifestEffect, Vec<&Name>)| {
        format!("{} on {}", manifest.identity, text::some_of(targets, MAX_NAMES))
    };
    titled.into_iter().map(|(manifest, targets)| (title((manifest, targets)), manifest)).collect()
}

fn outline(rehearsal: &Rehearsal) -> String {
    if rehearsal.effects.is_empty() {
        return if rehearsal.has_risk(&[RiskCode::Unknown]) { "not known" } else { "no target changes" }.to_owned();
    }
    let targets = text::count(rehearsal.effects.len(), "target");
    let waves = rehearsal.effects.iter().filter_map(|effect| effect.wave).max();
    let waves = waves.map(|waves| format!(" in {}", text::count(waves, "wave"))).unwrap_or_default();
    let time = rehearsal.seconds.map(|seconds| format!(", about {}", time::span(TimeDelta::seconds(seconds))));
    format!("{targets}{waves}{}", time.unwrap_or_default())
}

fn notes(rehearsal: &Rehearsal) -> impl Iterator<Item = String> {
    let others = text::some_of(&rehearsal.may_also_change, MAX_NAMES);
    let others = (!others.is_empty()).then(|| format!("If the estimate is wrong, {others} may change too."));
    rehearsal.notes.iter().cloned().chain(others)
}

fn risks(rehearsals: &[Rehearsal]) -> Vec<(&Rehearsal, &Risk)> {
    let mut all: Vec<_> = rehearsals.iter().flat_map(|one| one.risks.iter().map(move |risk| (one, risk))).collect();
    all.sort_by_key(|(_, risk)| risk.code);
    all
}

/// A risk that several rollouts have in the same words is said once.
fn add_risks(page: &mut Page, rehearsals: &[Rehearsal]) {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for (rehearsal, risk) in risks(rehearsals) {
        alike.entry((risk.code, &risk.clusters, &risk.message)).or_default().push(&rehearsal.subject);
    }
    for ((code, clusters, message), subjects) in alike {
        let tone = if code <= RiskCode::Removal { Tone::Bad } else { Tone::Warning };
        let clusters = text::some_of(clusters, MAX_NAMES);
        let place = if clusters.is_empty() { clusters } else { format!(" on {clusters}") };
        let line = Line::of(tone, format!("! {}", code.name()));
        page.line(
            line.and(Tone::Strong, format!("  {}{place}: ", text::some_of(subjects, MAX_NAMES)))
                .and(Tone::Plain, message),
        );
    }
}

fn add_effects(page: &mut Page, rehearsal: &Rehearsal) {
    if !rehearsal.effects.is_empty() {
        page.columns(&["WAVE", "CHANGE", "TARGETS", "WHAT"]);
    }
    for folded in Folded::all(rehearsal) {
        let tone = match folded.effect.change {
            ChangeKind::Add => Tone::Good,
            ChangeKind::Update => Tone::Busy,
            ChangeKind::Remove => Tone::Warning,
        };
        let [wave, change, targets, what] = folded.cells();
        page.cells(vec![Line::plain(wave), Line::of(tone, change), Line::plain(targets), Line::plain(what)]);
    }
    notes(rehearsal).for_each(|note| page.text(Tone::Plain, note));
}

pub fn add_diffs(page: &mut Page, rehearsal: &Rehearsal, is_wanted: fn(&Effect) -> bool) {
    for (title, manifest) in diffs(rehearsal, is_wanted) {
        page.heading(title);
        add_diff(page, manifest);
    }
}

/// `remarks` are about the whole of it.
pub fn page(title: &str, remarks: &[String], rehearsals: &[Rehearsal], detail: Detail) -> Page {
    let mut page = Page::titled(Line::of(Tone::Strong, title));
    add(&mut page, rehearsals, detail);
    page.rows.extend((!remarks.is_empty() && !page.rows.is_empty()).then_some(Row::Blank));
    remarks.iter().for_each(|remark| page.text(Tone::Plain, remark));
    page
}

/// The rollouts that a drain or a rebalancing does not move, and why.
pub fn add_left(page: &mut Page, title: &str, left: &BTreeMap<RolloutRef, String>) {
    if !left.is_empty() {
        page.heading(format!("{title} {}", text::count(left.len(), "rollout")));
    }
    for (rollout, why) in left {
        page.line(Line::of(Tone::Strong, format!("  {rollout}: ")).and(Tone::Plain, why));
    }
}

fn add(page: &mut Page, rehearsals: &[Rehearsal], detail: Detail) {
    match rehearsals.iter().map(|rehearsal| rehearsal.risks.len()).sum() {
        _ if rehearsals.is_empty() => {}
        0 => page.heading("No risks"),
        count => page.heading(text::count(count, "risk")),
    }
    add_risks(page, rehearsals);
    for rehearsal in rehearsals {
        page.heading(format!("{}: {}", rehearsal.subject, outline(rehearsal)));
        add_effects(page, rehearsal);
        if detail == Detail::WithDiffs {
            add_diffs(page, rehearsal, |_| true);
        }
    }
}

/// For the confirmation of an action, which has named the rollout already.
pub fn add_to_confirmation(page: &mut Page, rehearsal: &Rehearsal) {
    if !rehearsal.is_empty() {
        page.rows.push(Row::Blank);
    }
    add_risks(page, std::slice::from_ref(rehearsal));
    add_effects(page, rehearsal);
}

/// For a comment on a pull request. `remarks` are about the whole of it.
pub fn as_markdown(title: &str, remarks: &[String], rehearsals: &[Rehearsal]) -> String {
    const CUT: &str = "\nThe rest does not fit in a comment. `rollscope plan -f` prints all of it.\n";
    let mut blocks = vec![format!("## {}\n", markdown::escaped(title))];
    blocks.extend(remarks.iter().map(|remark| markdown::escaped(remark) + "\n"));
    let rows = risks(rehearsals).into_iter().map(|(rehearsal, risk)| {
        [
            risk.code.name(),
            rehearsal.subject.to_string(),
            text::some_of(&risk.clusters, MAX_NAMES),
            risk.message.clone(),
        ]
    });
    blocks.extend(match rows.len() {
        _ if rehearsals.is_empty() => None,
        0 => Some("There are no risks.\n".to_owned()),
        _ => Some(markdown::table(["Risk", "Rollout", "Where", "What"], rows.take(100))),
    });
    for rehearsal in rehearsals {
        blocks.push(format!("### {}\n", markdown::escaped(&format!("{}: {}", rehearsal.subject, outline(rehearsal)))));
        let folded = Folded::all(rehearsal);
        let rows = folded.iter().map(Folded::cells);
        blocks.extend((!folded.is_empty()).then(|| markdown::table(["Wave", "Change", "Targets", "What"], rows)));
        blocks.extend(notes(rehearsal).map(|note| markdown::escaped(&note) + "\n"));
    }
    // The diffs come last, as they are the first thing to be left out.
    for (title, manifest) in rehearsals.iter().flat_map(|rehearsal| diffs(rehearsal, |_| true)) {
        blocks.push(format!("**{}**\n\n{}", markdown::escaped(&title), markdown::diff(&diff_text(manifest))));
    }
    let mut comment = String::new();
    for block in blocks {
        if comment.len() + block.len() > LONGEST_COMMENT {
            return comment + CUT;
        }
        comment += if comment.is_empty() { "" } else { "\n" };
        comment += &block;
    }
    comment
}
