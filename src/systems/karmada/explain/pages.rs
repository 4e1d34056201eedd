//! The pages under a binding: a cluster's share, its Work, and a manifest.

use serde_json::Value;

use super::{analysis::Analysis, causes, report::target_state, shares};
use crate::{
    api::{Key, Kind, Name, Query, Record, RolloutRef, karmada::*, kubefleet::Identity, text},
    page::{Line, Link, Page, Part, Row, Tone, parts, yaml},
    rollout::{Moment, Severity, wording, wording::look::figure},
    state::{Gap, State, Table},
};

pub fn needs(state: &State, rollout: &RolloutRef, part: &Part) -> Vec<Query> {
    match part {
        Part::Target(cluster) => {
            let works = Query::all(Kind::KarmadaWork).within(&execution_namespace(cluster)).full();
            let id = state.get::<Binding>(rollout.kind.kind(), &rollout.key).and_then(|binding| binding.id_label());
            vec![id.into_iter().fold(works, |works, (label, id)| works.labelled(label, id))]
        }
        Part::Work(key) | Part::Manifest(key, _) => vec![Query::one(Kind::KarmadaWork, key).full()],
        Part::Changes(_) | Part::History => Vec::new(),
    }
}

pub fn page(moment: Moment, rollout: &RolloutRef, part: &Part, opened: &[&Table]) -> Page {
    let loading = Table::new();
    let works = opened.first().copied().unwrap_or(&loading);
    let page = Analysis::of(moment, rollout).and_then(|analysis| match part {
        Part::Target(cluster) => Ok(share(&analysis, cluster, works)),
        Part::Work(key) => Ok(work(&analysis, &Opened::find(works, key)?)),
        Part::Manifest(key, position) => Ok(manifest(&Opened::find(works, key)?, *position)),
        Part::Changes(_) => Ok(changes(&analysis)),
        Part::History => Ok(history(&analysis)),
    });
    page.unwrap_or_else(|gap| wording::gap::page(&[gap]))
}

/// A Work with its manifests.
struct Opened<'a> {
    work: &'a Work,
    manifests: Vec<Value>,
}

impl<'a> Opened<'a> {
    fn find(works: &'a Table, key: &Key) -> Result<Self, Gap> {
        Self::of(works.find(Kind::KarmadaWork, key)?)
    }

    fn of(record: &'a Record) -> Result<Self, Gap> {
        let work = Gap::read::<Work>(record)?;
        let manifests = record.body().and_then(|body| body["spec"]["workload"]["manifests"].as_array().cloned());
        Ok(Self { work, manifests: manifests.unwrap_or_default() })
    }

    fn dispatch(&self) -> Line {
        match (self.work.spec.suspend_dispatching == Some(true), self.work.is_held()) {
            (true, true) => Line::of(Tone::Warning, "held; its status is of the last dispatch"),
            (true, false) => Line::of(Tone::Warning, "to be held, which is not in force yet"),
            (false, true) => Line::of(Tone::Busy, "released, and about to be dispatched"),
            (false, false) => Line::plain("dispatching"),
        }
    }

    /// Whether the cluster runs the generation of the template that the Work holds.
    fn currency(&self, position: usize) -> Line {
        let stamp = |manifest: &Value| {
            manifest["metadata"]["annotations"][annotation::TEMPLATE_GENERATION].as_str()?.parse().ok()
        };
        let held: Option<i64> = self.manifests.get(position).and_then(stamp);
        let runs = self
            .work
            .manifest_status(position)
            .and_then(|status| ReplicaCounts::from(&status.status).template_generation);
        match (runs, held) {
            (Some(runs), Some(held)) if runs < held => {
                Line::of(Tone::Warning, format!("runs generation {runs}; {held} waits"))
            }
            (Some(runs), _) => Line::plain(format!("runs generation {runs}")),
            (None, _) => Line::faint("generation not reported"),
        }
    }

    fn health(&self, position: usize) -> Line {
        health(self.work.manifest_status(position).map(|status| status.health))
    }
}

fn health(health: Option<Health>) -> Line {
    match health {
        Some(Health::Healthy) => Line::of(Tone::Good, "✓ healthy"),
        Some(Health::Unhealthy) => Line::of(Tone::Bad, "✗ unhealthy"),
        _ => Line::of(Tone::Warning, "? unknown"),
    }
}

fn fact(page: &mut Page, label: &str, value: Line) {
    page.cells(vec![Line::faint(label), value]);
}

fn share(analysis: &Analysis, cluster: &Name, works: &Table) -> Page {
    let binding = analysis.binding;
    let mut page =
        Page::titled(Line::of(Tone::Strong, cluster).and(Tone::Plain, format!("   {}", binding.spec.resource)));
    page.object = Some((binding.kind(), binding.meta.key()));
    page.heading("Share");
    match analysis.copies.iter().find(|copy| copy.name == cluster) {
        None => page.text(Tone::Warning, "  the binding does not schedule this cluster"),
        Some(copy) => {
            fact(
                &mut page,
                "standing",
                Line::plain(target_state(analysis, copy).1).and(Tone::Warning, if copy.held { ", held" } else { "" }),
            );
            let applied = copy.report.is_some_and(|report| report.applied);
            fact(
                &mut page,
                "applied",
                if applied { Line::of(Tone::Good, "✓ yes") } else { Line::of(Tone::Warning, "✗ no") },
            );
            fact(&mut page, "health", health(copy.report.map(|report| report.health)));
            if binding.spec.replicas > 0 {
                let counts = format!(
                    "{} desired, {} ready, {} unschedulable",
                    copy.share,
                    figure(copy.ready),
                    figure(analysis.unschedulable(cluster))
                );
                fact(&mut page, "replicas", Line::plain(counts));
                fact(&mut page, "deschedule", wording::budget::descheduling(&shares::descheduling(analysis)));
            }
        }
    }
    answers(&mut page, analysis, cluster);
    page.heading("Work");
    let own = |record: &&Record| {
        record.parent().as_ref() == Some(&analysis.rollout.key)
            || binding.id_label().is_some_and(|(label, id)| record.meta().labels.has(label, id))
    };
    let records: Vec<_> = works.records().filter(own).collect();
    match works.feed.gap(Kind::KarmadaWork) {
        Some(gap) => wording::gap::add(&mut page, &gap),
        None if records.is_empty() => page.text(Tone::Warning, format!("  none in {}", execution_namespace(cluster))),
        None => page.columns(&["NAME", "TEMPLATE", "DISPATCH"]),
    }
    for record in records {
        match Opened::of(record) {
            Ok(opened) => {
                let link = Link::Within(analysis.rollout.clone(), Part::Work(record.key()));
                page.link(link, vec![Line::plain(&record.meta().name), opened.currency(0), opened.dispatch()]);
            }
            Err(gap) => wording::gap::add(&mut page, &gap),
        }
    }
    for cause in causes::all(analysis).iter().filter(|cause| cause.clusters.contains(cluster)) {
        page.heading(&cause.title);
        if cause.message != cause.title {
            page.text(
                if cause.severity == Severity::Blocking { Tone::Bad } else { Tone::Plain },
                format!("  {}", cause.message),
            );
        }
        page.text(Tone::Faint, format!("  next: {}", cause.next));
    }
    member(&mut page, analysis, cluster);
    page
}

fn answers(page: &mut Page, analysis: &Analysis, cluster: &Name) {
    for answer in analysis.decision.findings.iter().flat_map(|findings| &findings.answers) {
        let Some(count) = answer.counts.iter().find(|count| count.cluster == *cluster) else { continue };
        let said = match answer.error.as_ref().or(count.error.as_ref()) {
            Some(error) => Line::of(Tone::Warning, error),
            None if count.unschedulable == CANNOT_TELL => Line::faint("cannot tell"),
            None => Line::plain(format!("{} unschedulable", count.unschedulable)),
        };
        fact(page, "estimator", Line::plain(format!("{}: ", answer.estimator)).then(said));
    }
}

fn member(page: &mut Page, analysis: &Analysis, name: &Name) {
    let Some(cluster) = analysis.family.cluster(name) else { return };
    page.heading("Cluster");
    page.columns(&[]);
    let Cluster { spec, status, .. } = cluster;
    let nodes = status.node_summary.as_ref().map(|nodes| format!("{} of {} ready", nodes.ready_num, nodes.total_num));
    let taints = text::some_of(spec.taints.iter().map(|taint| format!("{}:{}", taint.key, taint.effect)), 6);
    let ready = status.conditions.get("Ready").map(|ready| format!("{}: {}", ready.status, ready.explanation()));
    let facts = [
        ("ready", ready.unwrap_or_else(|| "not reported".to_owned())),
        ("sync mode", spec.sync_mode.to_string()),
        ("version", status.kubernetes_version.to_string()),
        ("nodes", nodes.unwrap_or_default()),
        ("taints", taints),
    ];
    for (label, value) in facts.into_iter().filter(|(_, value)| !value.is_empty()) {
        fact(page, label, Line::plain(value));
    }
}

fn work(analysis: &Analysis, opened: &Opened) -> Page {
    let key = opened.work.meta.key();
    let mut page = Page::titled(Line::of(Tone::Strong, format!("Work {key}   ")).then(opened.dispatch()));
    page.object = Some((Kind::KarmadaWork, key.clone()));
    page.heading("Manifests");
    page.columns(&["MANIFEST", "HEALTH", "TEMPLATE"]);
    for (position, manifest) in opened.manifests.iter().enumerate() {
        let link = Link::Within(analysis.rollout.clone(), Part::Manifest(key.clone(), position));
        page.link(
            link,
            vec![Line::plain(Identity::of(manifest).to_string()), opened.health(position), opened.currency(position)],
        );
    }
    // Karmada does not stamp a generation on a Work's conditions.
    parts::conditions(
        &mut page,
        &opened.work.status.conditions,
        None,
        &analysis.binding.spec.resource.kind,
        analysis.moment.now,
    );
    page
}

fn manifest(opened: &Opened, position: usize) -> Page {
    let Some(manifest) = opened.manifests.get(position) else {
        return Page::titled(Line::of(Tone::Warning, "the Work no longer has this manifest"));
    };
    let title = Line::of(Tone::Strong, format!("{}   ", Identity::of(manifest))).then(opened.health(position));
    let mut page = Page::titled(title.and(Tone::Plain, "   ").then(opened.currency(position)));
    page.object = Some((Kind::KarmadaWork, opened.work.meta.key()));
    page.heading("Status on the member");
    match opened.work.manifest_status(position).filter(|status| !status.status.is_null()) {
        Some(status) => yaml::object(&mut page, status.status.clone()),
        None => page.text(Tone::Faint, "  none reported"),
    }
    page.heading("Manifest");
    yaml::object(&mut page, manifest.clone());
    page
}

fn changes(analysis: &Analysis) -> Page {
    let mut page = Page::titled(
        Line::of(Tone::Strong, "Descheduling   ").then(wording::budget::descheduling(&shares::descheduling(analysis))),
    );
    page.columns(&["CLUSTER", "GENERATION", "DESIRED", "READY", "UNSCHEDULABLE", "NEW SHARE"]);
    for row in &analysis.decision.rows {
        let generation = analysis.binding.figure(&row.name, |figures| figures.template_generation);
        let mut cells = vec![
            Line::plain(&row.name),
            Line::plain(generation.map_or("?".to_owned(), |generation| generation.to_string())),
        ];
        cells.extend([Some(row.desired), row.ready, row.unschedulable].map(|count| Line::plain(figure(count))));
        cells.push(Line::of(if row.released() > 0 { Tone::Accent } else { Tone::Faint }, row.new_desired.to_string()));
        page.link(Link::Within(analysis.rollout.clone(), Part::Target(row.name.clone())), cells);
    }
    page.rows.push(Row::Blank);
    page.text(Tone::Faint, "Karmada keeps no earlier template, so there is no manifest to compare with.");
    page
}

fn history(analysis: &Analysis) -> Page {
    let mut page = Page::titled(Line::of(Tone::Strong, "Karmada keeps no history: this is the present policy"));
    match (analysis.family.policy, analysis.family.policy_gap()) {
        (Some(policy), _) => {
            let holds = format!("governs {}", text::count(analysis.family.siblings().len(), "binding"));
            page.link(
                Link::Yaml(policy.kind(), policy.meta.key()),
                vec![Line::plain(policy.title()), Line::faint(holds)],
            );
        }
        (None, Some(gap)) => wording::gap::add(&mut page, &gap),
        (None, None) => page.text(Tone::Faint, "  the binding names no policy"),
    }
    parts::conditions(
        &mut page,
        &analysis.binding.status.conditions,
        None,
        &analysis.binding.spec.resource.kind,
        analysis.moment.now,
    );
    page
}
