//! The pages of a policy: its bindings, what each has yet to send, and one cluster up close.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    causes,
    members::{Member, Members},
};
use crate::{
    api::{
        Kind, Name, Query, Record,
        karmada::{execution_namespace, rollout},
        text,
    },
    page::{Line, Link, Page, Tone},
    rollout::{
        Check, Outcome, RevisionContents, TargetDetail, Versions, WorkDetail,
        wording::{look, targets},
    },
    state::{Table, karmada_policy::PolicyFamily},
    systems::karmada::{
        decide::copies::{ClusterCopy, Stage},
        explain::{analysis::Analysis, override_edits, pages, works},
    },
};

/// With more bindings than this on a cluster, one watch of all its Works costs less than one for each.
const MAX_WATCHES: usize = 32;

pub fn bindings(members: &Members) -> Page {
    let mut page = Page::titled(Line::plain("Bindings"));
    page.columns(&["BINDING", "PHASE", "DONE", "WHY"]);
    for member in &members.all {
        let summary = &member.report.summary;
        let name = Line::plain(member.rollout.to_string());
        let cells = vec![
            if member.is_dependency { name.and(Tone::Faint, " (dependency)") } else { name },
            look::phase_label(summary, member.report.is_failing()),
            Line::plain(look::fraction(summary.counts)),
            Line::plain(&summary.reason),
        ];
        page.link(Link::Rollout(member.rollout.clone()), cells);
    }
    if members.all.is_empty() {
        page.text(Tone::Plain, "It has no binding.");
    }
    page
}

/// What a cluster lacks of one binding.
fn lack(member: &Member, copy: &ClusterCopy) -> &'static str {
    match copy.stage {
        Stage::Unreported => "added",
        Stage::Behind | Stage::ApplyFailed => "changed",
        Stage::Unconfirmed => "being applied",
        _ if member.may_hide_edit(copy) => "not read",
        _ => "may have changed",
    }
}

pub fn change_needs(members: &Members) -> Vec<Query> {
    override_edits::needs(&members.analyses().collect::<Vec<_>>())
}

/// `opened` are the answers to [`change_needs`], and `only` narrows it to one cluster.
pub fn changes(members: &Members, only: Option<&Name>, opened: &[&Table]) -> Page {
    let mut rows = Vec::new();
    for member in &members.all {
        let what = match &member.analysis {
            Some(analysis) => analysis.binding.spec.resource.to_string(),
            None => member.rollout.to_string(),
        };
        if member.is_unplaced() {
            rows.push((member.rollout.clone(), [what.clone(), "added".to_owned(), "none yet".to_owned()]));
        }
        let is_shown = |name: &Name| only.is_none_or(|only| only == name) && members.clusters.contains(&name);
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for copy in member.copies().filter(|copy| is_shown(copy.name) && !member.is_updated(copy)) {
            alike.entry(lack(member, copy)).or_default().push(copy.name);
        }
        for (lack, clusters) in alike {
            rows.push((member.rollout.clone(), [what.clone(), lack.to_owned(), text::some_of(clusters, 6)]));
        }
    }
    let who = only.map_or("its clusters are".to_owned(), |cluster| format!("{cluster} is"));
    let mut page = Page::titled(Line::plain(format!("What {who} not known to have yet")));
    if rows.is_empty() {
        page.text(Tone::Plain, "Nothing is waiting to be applied.");
    } else {
        page.columns(&["OBJECT", "CHANGE", "CLUSTERS"]);
    }
    for (binding, cells) in rows {
        page.link(Link::Rollout(binding), cells.map(Line::plain).into());
    }
    let state = members.moment.state;
    let dropped = PolicyFamily::of(state, &members.rollout.key).map(|family| family.dropped(state)).unwrap_or_default();
    if !dropped.is_empty() {
        page.heading("No longer selected");
        page.text(Tone::Faint, "These stay on their clusters, and edits to them are no longer sent.");
        page.columns(&[]);
    }
    for binding in dropped {
        let cells =
            vec![Line::plain(binding.spec.resource.to_string()), Line::plain(text::some_of(binding.targets(), 6))];
        page.link(Link::Rollout(rollout(binding.meta.key())), cells);
    }
    override_edits::show(&mut page, &members.analyses().collect::<Vec<_>>(), only, opened);
    page
}

pub fn version_needs(members: &Members) -> Vec<Query> {
    if members.workloads().count() > MAX_WATCHES {
        return Vec::new();
    }
    members.workloads().flat_map(pages::version_needs).collect()
}

/// `opened` are the answers to [`version_needs`].
pub fn versions(members: &Members, opened: &[&Table]) -> Versions {
    let latest = members.generation();
    let running = members.clusters.iter().filter_map(|cluster| members.generation_on(cluster));
    let mut generations: Vec<_> = running.chain(latest).collect();
    generations.sort_by_key(|generation| Reverse(*generation));
    generations.dedup();
    let records = opened.iter().flat_map(|table| table.records());
    let templates: Vec<_> = records.filter(|record| record.kind != Kind::KarmadaWork).collect();
    let written: Vec<_> = templates.iter().copied().filter_map(Record::body).collect();
    let read: i64 = templates.iter().map(|record| record.meta().generation).sum();
    let contents = |generation: i64| {
        let is_read = Some(generation) == latest && generation == read;
        let edited = templates.iter().filter_map(|record| record.meta().last_change()).max();
        RevisionContents {
            revision: generation.to_string().into(),
            created: if is_read { edited } else { None },
            manifests: is_read.then(|| written.clone()),
        }
    };
    let mut versions = Versions::new("generation", &generations.into_iter().map(contents).collect::<Vec<_>>());
    for cluster in &members.clusters {
        let Some(generation) = members.generation_on(cluster) else { continue };
        let copies =
            members.workloads().filter_map(|analysis| analysis.copies.iter().find(|copy| copy.name == *cluster));
        let copies: Vec<_> = copies.collect();
        let sent: Vec<_> = copies.iter().filter_map(|copy| pages::sent(copy, opened)).collect();
        let is_running = copies.iter().all(|copy| copy.is_updated());
        versions.note_overrides(cluster, &generation.to_string().into(), &written, &sent, is_running);
    }
    versions
}

/// The bindings that have a copy on a cluster, or are being evicted from it.
fn placed_on<'m, 'a>(members: &'m Members<'a>, cluster: &Name) -> Vec<&'m Analysis<'a>> {
    let placed = members.all.iter().filter(|member| member.report.target(cluster).is_some());
    placed.filter_map(|member| member.analysis.as_ref()).collect()
}

pub fn work_needs(members: &Members, cluster: &Name) -> Vec<Query> {
    let placed = placed_on(members, cluster);
    if placed.len() > MAX_WATCHES {
        return vec![Query::all(Kind::KarmadaWork).within(&execution_namespace(cluster)).full()];
    }
    placed.iter().map(|analysis| works::needs(members.moment.state, analysis.rollout, cluster)).collect()
}

pub fn work(members: &Members, cluster: &Name, opened: &[&Table]) -> WorkDetail {
    let mut whole = WorkDetail {
        noun: "Manifests",
        columns: ["APPLIED", "HEALTHY"],
        about: Page::titled(Line::plain("Bindings")),
        ..WorkDetail::default()
    };
    for (at, analysis) in placed_on(members, cluster).into_iter().enumerate() {
        let table = opened.get(at).copied().unwrap_or(Table::first(opened));
        let own = works::detail(analysis, cluster, table);
        whole.manifests.extend(own.manifests);
        for gap in own.gaps {
            if !whole.gaps.contains(&gap) {
                whole.gaps.push(gap);
            }
        }
    }
    whole.about.columns(&[]);
    for member in &members.all {
        let Some(target) = member.report.target(cluster) else { continue };
        let cells = vec![Line::plain(&member.rollout.key.name), targets::state(target)];
        whole.about.link(Link::Target(member.rollout.clone(), cluster.clone()), cells);
    }
    whole
}

/// Worst first.
fn rank(check: &Check) -> u8 {
    match check.outcome {
        Outcome::Failed => 0,
        Outcome::Held => 1,
        Outcome::Unknown => 2,
        Outcome::Underway => 3,
        Outcome::NotReached => 4,
        Outcome::Passed => 5,
    }
}

pub fn target(members: &Members, cluster: &Name) -> Option<TargetDetail> {
    let placed = placed_on(members, cluster);
    // A dependency is never scheduled, so only the policy's own bindings pass every check.
    let own = placed.into_iter().filter(|analysis| analysis.advised == members.rollout);
    let mut each = own.filter_map(|analysis| works::checks(analysis, cluster));
    let mut checks = each.next()?;
    for others in each {
        for (worst, other) in checks.iter_mut().zip(others) {
            if rank(&other) < rank(worst) {
                *worst = other;
            }
        }
    }
    let causes = causes::all(members).into_iter().filter(|cause| cause.clusters.contains(cluster));
    Some(TargetDetail { checks, troubles: causes.map(works::trouble).collect() })
}
