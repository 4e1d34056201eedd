//! What the hub alone can show of a binding's changes, policy and versions.

use serde_json::Value;

use super::{analysis::Analysis, override_edits, shares};
use crate::{
    api::{Kind, Name, Query, Record, RolloutRef, text},
    page::{Line, Link, Page, Row, Tone, parts},
    rollout::{RevisionContents, Versions, wording, wording::look::figure},
    state::{SyncState, Table, karmada::Family},
    systems::karmada::decide::{copies::ClusterCopy, delivery},
};

/// `opened` are the answers to `override_edits::needs`.
pub fn changes(analysis: &Analysis, only: Option<&Name>, opened: &[&Table]) -> Page {
    let mut page = Page::default();
    override_edits::show(&mut page, &[analysis], only, opened);
    if analysis.decision.ineligible.is_some() {
        return page;
    }
    page.heading("What a descheduler would change");
    page.rows.push(Row::Text(wording::budget::descheduling(&shares::descheduling(analysis))));
    page.rows.push(Row::Blank);
    page.columns(&["CLUSTER", "GENERATION", "DESIRED", "READY", "UNSCHEDULABLE", "NEW SHARE"]);
    for row in &analysis.decision.rows {
        let mut cells = vec![
            Line::plain(&row.name),
            Line::plain(figure(analysis.binding.figure(&row.name, |figures| figures.template_generation))),
        ];
        cells.extend([Some(row.desired), row.ready, row.unschedulable].map(|count| Line::plain(figure(count))));
        cells.push(Line::of(if row.released() > 0 { Tone::Accent } else { Tone::Faint }, row.new_desired.to_string()));
        page.link(Link::Target(analysis.rollout.clone(), row.name.clone()), cells);
    }
    page
}

pub fn history(analysis: &Analysis) -> Page {
    let mut page = Page::titled(Line::plain("Policy"));
    match (analysis.family.policy, analysis.family.policy_gap()) {
        (Some(policy), _) => {
            let governs = format!("governs {}", text::count(analysis.family.siblings().len(), "binding"));
            // A dashboard for one namespace does not watch all that a cluster-wide policy governs.
            let is_watched = policy.kind().is_namespaced()
                || *analysis.moment.state.feed(Kind::KarmadaClusterBinding) != SyncState::Loading;
            let link = if is_watched {
                Link::Rollout(RolloutRef::karmada_policy(policy.meta.key()))
            } else {
                Link::Yaml(policy.kind(), policy.meta.key())
            };
            page.link(link, vec![Line::plain(policy.title()), Line::faint(governs)]);
        }
        (None, Some(gap)) => wording::gap::add(&mut page, &gap),
        (None, None) => page.text(Tone::Faint, "The binding names no policy."),
    }
    page.heading("Conditions of the binding");
    parts::conditions(
        &mut page,
        &analysis.binding.status.conditions,
        None,
        &analysis.binding.spec.resource.kind,
        analysis.moment.now,
    );
    page
}

/// Only a workload's template names a version.
pub fn template(family: &Family) -> Option<Query> {
    family.binding.spec.resource.workload().map(|_| family.template_query())
}

/// The template, and where overrides may change its images, the Works too.
pub fn version_needs(analysis: &Analysis) -> Vec<Query> {
    let Some(template) = template(&analysis.family) else { return Vec::new() };
    let works = (!analysis.latest.overrides.is_empty()).then(|| delivery::whole_works(analysis.binding));
    [template].into_iter().chain(works).collect()
}

/// A cluster's manifest after its overrides. `opened` may hold the whole Works.
pub fn sent(copy: &ClusterCopy, opened: &[&Table]) -> Option<Value> {
    let key = copy.work?.meta.key();
    let whole = opened.iter().find_map(|table| table.get(&key).filter(|record| record.kind == Kind::KarmadaWork))?;
    whole.body()?.pointer_mut("/spec/workload/manifests/0").map(Value::take)
}

/// `opened` are the answers to [`version_needs`].
pub fn versions(analysis: &Analysis, opened: &[&Table]) -> Versions {
    let template = Table::first(opened);
    let mut generations: Vec<_> =
        analysis.copies.iter().filter_map(|copy| copy.generation).chain(analysis.latest.generation).collect();
    generations.sort_by_key(|generation| std::cmp::Reverse(*generation));
    generations.dedup();
    let contents = |generation: i64| {
        let record = template.records().find(|record| record.meta().generation == generation);
        RevisionContents {
            revision: generation.to_string().into(),
            created: record.and_then(|record| record.meta().last_change()),
            manifests: record.and_then(Record::body).map(|body| vec![body]),
        }
    };
    let mut versions = Versions::new("generation", &generations.into_iter().map(contents).collect::<Vec<_>>());
    let written: Vec<_> = template.records().filter_map(Record::body).collect();
    for copy in &analysis.copies {
        if let Some((generation, sent)) = copy.generation.zip(sent(copy, opened)) {
            versions.note_overrides(copy.name, &generation.to_string().into(), &written, &[sent], copy.is_updated());
        }
    }
    versions
}
