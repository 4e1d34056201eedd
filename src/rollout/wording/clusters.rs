//! The fleet by cluster: health, heartbeat, and what is placed on each.

use std::collections::BTreeMap;

use super::report;
use crate::{
    api::{Key, Name, Record, text, time},
    page::{Line, Link, Page, Part, Row, Tone, parts},
    rollout::{ClusterHealth, ClusterStatus, Code, Moment, Severity, Summary, System, wording},
    state::State,
};

/// The cluster's own object, and the system that it belongs to.
pub fn find<'a>(systems: &[&'a dyn System], state: &'a State, name: &Name) -> Option<(&'a dyn System, &'a Record)> {
    systems.iter().find_map(|system| Some((*system, state.record(system.cluster_kind()?, &Key::global(name))?)))
}

fn status(systems: &[&dyn System], moment: Moment, name: &Name) -> ClusterStatus {
    find(systems, moment.state, name)
        .map(|(system, record)| system.cluster_status(record, moment.now))
        .unwrap_or_default()
}

fn health(health: ClusterHealth) -> (Tone, &'static str) {
    match health {
        ClusterHealth::Healthy => (Tone::Good, "✓ healthy"),
        ClusterHealth::Unhealthy => (Tone::Bad, "✗ unhealthy"),
        ClusterHealth::Ready => (Tone::Good, "✓ ready"),
        ClusterHealth::NotReady => (Tone::Bad, "✗ not ready"),
        ClusterHealth::HeartbeatLate => (Tone::Warning, "◔ late"),
        ClusterHealth::AgentSilent => (Tone::Bad, "? stale"),
        ClusterHealth::NeverSeen => (Tone::Warning, "? never seen"),
        ClusterHealth::NotJoined => (Tone::Warning, "? not joined"),
        ClusterHealth::Leaving => (Tone::Warning, "− leaving"),
        ClusterHealth::Unreadable => (Tone::Warning, "? unreadable"),
        ClusterHealth::Unknown => (Tone::Warning, "? unknown"),
    }
}

fn labels(status: &ClusterStatus) -> String {
    status.labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" ")
}

pub fn list<'a>(systems: &[&dyn System], moment: Moment, summaries: impl Iterator<Item = &'a Summary>) -> Page {
    let Moment { state, now, .. } = moment;
    let mut placed: BTreeMap<&Name, usize> = systems
        .iter()
        .filter_map(|system| system.cluster_kind())
        .flat_map(|kind| state.table(kind).keys())
        .map(|key| (&key.name, 0))
        .collect();
    for (cluster, _) in systems.iter().flat_map(|system| system.placements(state)) {
        *placed.entry(cluster).or_default() += 1;
    }
    let mut troubled = BTreeMap::<&Name, (usize, usize)>::new();
    for cause in summaries.flat_map(|summary| &summary.causes).filter(|cause| cause.manifest.is_some()) {
        for cluster in &cause.clusters {
            let (failing, drifted) = troubled.entry(cluster).or_default();
            if matches!(cause.code, Code::Drift | Code::Diff) {
                *drifted += 1
            } else {
                *failing += usize::from(cause.severity == Severity::Blocking)
            }
        }
    }
    let mut page = Page::titled(Line::of(Tone::Strong, text::count(placed.len(), "cluster")));
    for gap in systems.iter().filter_map(|system| system.clusters_gap(state)) {
        wording::gap::add(&mut page, &gap);
    }
    page.columns(&["CLUSTER", "HEALTH", "HEARTBEAT", "PLACED", "TROUBLE", "LABELS"]);
    let mut rows: Vec<_> =
        placed.into_iter().map(|(name, count)| (status(systems, moment, name), name, count)).collect();
    rows.sort_by_key(|(status, ..)| match health(status.health).0 {
        Tone::Bad => 0,
        Tone::Good => 2,
        _ => 1,
    });
    for (status, name, count) in rows {
        let (tone, words) = health(status.health);
        let (failing, drifted) = troubled.get(name).copied().unwrap_or_default();
        let tally = |count: usize, glyph| if count > 0 { format!("{glyph} {count} ") } else { String::new() };
        page.link(
            Link::Cluster(name.clone()),
            vec![
                Line::plain(name),
                Line::of(tone, words),
                parts::age(status.heartbeat, now),
                Line::plain(count.to_string()),
                Line::of(Tone::Bad, tally(failing, "✗")).and(Tone::Warning, tally(drifted, "≠")),
                Line::faint(labels(&status)),
            ],
        );
    }
    page
}

pub fn page(systems: &[&dyn System], moment: Moment, name: &Name) -> Page {
    let Moment { state, now, .. } = moment;
    let (record, status) = (find(systems, state, name).map(|(_, record)| record), status(systems, moment, name));
    let (tone, words) = health(status.health);
    let beat = status.heartbeat.map(|at| format!("  last heartbeat {} ago", time::age(at, now))).unwrap_or_default();
    let mut page = Page::titled(Line::of(Tone::Strong, name).and(tone, format!("  {words}")).and(Tone::Plain, beat));
    page.head.push(Line::faint(labels(&status)));
    page.object = record.map(|record| (record.kind, record.key()));
    page.heading("Placed here");
    page.columns(&[]);
    let mut rollouts: Vec<_> = systems
        .iter()
        .flat_map(|system| {
            system.placements(state).filter(|(cluster, _)| *cluster == name).map(move |(_, rollout)| (system, rollout))
        })
        .collect();
    rollouts.dedup_by(|a, b| a.1 == b.1);
    if rollouts.is_empty() {
        page.rows.push(Row::Text(Line::faint("  nothing")));
    }
    for (system, reference) in rollouts {
        for target in system.report(moment, &reference).targets().filter(|target| target.name == *name) {
            let revision =
                Line::faint(&target.revision).and(Tone::Warning, if target.updated { "" } else { " (behind)" });
            page.link(
                Link::Within(reference.clone(), Part::Target(target.id.clone())),
                vec![Line::plain(reference.to_string()), revision, report::target_state(target, now)],
            );
        }
    }
    if let Some(conditions) = &status.conditions {
        parts::conditions(&mut page, conditions, record.map(|record| record.meta().generation), "", now);
    }
    page
}
