//! The pages of a policy: its bindings, what each has yet to send, and one cluster up close.

use std::cmp::Reverse;

use super::{causes, members::Members};
use crate::{
    api::{Kind, Name, Query, Record, karmada::execution_namespace, text},
    page::{Line, Link, Page, Tone},
    rollout::{
        Check, Outcome, RevisionContents, TargetDetail, Versions, WorkDetail,
        wording::{look, targets},
    },
    state::Table,
    systems::karmada::explain::{analysis::Analysis, pages, works},
};

/// With more bindings than this on a cluster, one watch of all its Works costs less than one for each.
const MAX_WATCHES: usize = 32;

pub fn bindings(members: &Members) -> Page {
    let mut page = Page::titled(Line::plain("Its bindings, and those that they bring along"));
    page.columns(&["BINDING", "PHASE", "DONE", "WHY"]);
    for member in &members.all {
        let summary = &member.report.summary;
        let name = Line::plain(member.rollout.to_string());
        let cells = vec![
            if member.is_dependency { name.and(Tone::Faint, " (dependency)") } else { name },
            look::phase_label(summary),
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

/// `only` narrows it to one cluster.
pub fn changes(members: &Members, only: Option<&Name>) -> Page {
    let mut page = Page::titled(Line::plain("What its clusters are not known to have yet"));
    let mut rows = Vec::new();
    for member in &members.all {
        let is_shown = |name: &Name| only.is_none_or(|only| only == name) && members.clusters.contains(&name);
        let lacking = member.copies().filter(|copy| is_shown(copy.name) && !member.is_updated(copy));
        let lacking = text::some_of(lacking.map(|copy| copy.name), 6);
        if member.is_unplaced() {
            rows.push((member, "It has no cluster yet.".to_owned()));
        } else if !lacking.is_empty() {
            rows.push((member, lacking));
        }
    }
    if rows.is_empty() {
        page.text(Tone::Plain, "Nothing is waiting to be applied.");
        return page;
    }
    page.columns(&["BINDING", "CLUSTERS"]);
    for (member, clusters) in rows {
        page.link(
            Link::Rollout(member.rollout.clone()),
            vec![Line::plain(member.rollout.to_string()), Line::plain(clusters)],
        );
    }
    page
}

pub fn version_needs(members: &Members) -> Vec<Query> {
    if members.workloads().count() > MAX_WATCHES {
        return Vec::new();
    }
    members.workloads().filter_map(|analysis| pages::template(&analysis.family)).collect()
}

pub fn versions(members: &Members, templates: &[&Table]) -> Versions {
    let latest = members.generation();
    let running = members.clusters.iter().filter_map(|cluster| members.generation_on(cluster));
    let mut generations: Vec<_> = running.chain(latest).collect();
    generations.sort_by_key(|generation| Reverse(*generation));
    generations.dedup();
    let records: Vec<_> = templates.iter().flat_map(|table| table.records()).collect();
    let read: i64 = records.iter().map(|record| record.meta().generation).sum();
    let contents = |generation: i64| {
        let is_read = Some(generation) == latest && generation == read;
        RevisionContents {
            revision: generation.to_string().into(),
            created: records.iter().filter(|_| is_read).filter_map(|record| record.meta().last_change()).max(),
            manifests: is_read.then(|| records.iter().copied().filter_map(Record::body).collect()),
        }
    };
    Versions::new("generation", &generations.into_iter().map(contents).collect::<Vec<_>>())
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
