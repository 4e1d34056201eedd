//! The fleet by cluster: health, heartbeat, and what is placed on each.

use std::collections::BTreeMap;

use super::{Moment, Severity, Summary, wording::report};
use crate::{
    api::{
        ConditionStatus, Key, Kind, Name, Record, RolloutKind, RolloutRef, Time, karmada,
        kubefleet::{Binding, Heartbeat, MemberCluster},
        text, time,
    },
    page::{Line, Link, Page, Part, Row, Tone, parts},
    state::State,
};

const KINDS: [Kind; 2] = [Kind::MemberCluster, Kind::KarmadaCluster];

pub fn record<'a>(state: &'a State, name: &Name) -> Option<&'a Record> {
    KINDS.iter().find_map(|kind| state.record(*kind, &Key::global(name)))
}

/// Each cluster that a rollout is placed on, with that rollout.
fn placements(state: &State) -> impl Iterator<Item = (&Name, RolloutRef)> {
    let fleet = [Kind::ClusterBinding, Kind::Binding]
        .into_iter()
        .flat_map(|kind| state.table(kind).records())
        .filter_map(|record| Some((record.as_model::<Binding>()?.cluster(), RolloutRef::placement(record.parent()?))));
    let shares = [RolloutKind::KarmadaBinding, RolloutKind::KarmadaClusterBinding].into_iter().flat_map(|kind| {
        state.all::<karmada::Binding>(kind.kind()).flat_map(move |binding| {
            binding.spec.clusters.iter().map(move |share| (&share.name, RolloutRef { kind, key: binding.meta.key() }))
        })
    });
    fleet.chain(shares)
}

fn health(record: Option<&Record>, now: Time) -> (Tone, String) {
    let Some(record) = record else { return (Tone::Warning, "? unknown".to_owned()) };
    if let Some(cluster) = record.as_model::<karmada::Cluster>() {
        return match cluster.status.conditions.get("Ready").map(|ready| ready.status) {
            Some(ConditionStatus::True) => (Tone::Good, "✓ ready".to_owned()),
            Some(ConditionStatus::False) => (Tone::Bad, "✗ not ready".to_owned()),
            _ => (Tone::Warning, "? unknown".to_owned()),
        };
    }
    let Some(member) = record.as_model::<MemberCluster>() else { return (Tone::Warning, "? unreadable".to_owned()) };
    let (tone, words) = match (member.heartbeat(now), member.agent_says("Joined"), member.agent_says("Healthy")) {
        _ if member.meta.is_deleting() => (Tone::Warning, "− leaving"),
        (Heartbeat::Never, ..) => (Tone::Warning, "? never seen"),
        (Heartbeat::Stale(_), ..) => (Tone::Bad, "? stale"),
        (_, joined, _) if joined != Some(ConditionStatus::True) => (Tone::Warning, "? not joined"),
        (_, _, Some(ConditionStatus::False)) => (Tone::Bad, "✗ unhealthy"),
        (Heartbeat::Late(_), ..) => (Tone::Warning, "◔ late"),
        (_, _, Some(ConditionStatus::True)) => (Tone::Good, "✓ healthy"),
        _ => (Tone::Warning, "? unknown"),
    };
    (tone, words.to_owned())
}

fn heartbeat(record: Option<&Record>) -> Option<Time> {
    record?.as_model::<MemberCluster>()?.last_heartbeat()
}

fn labels(record: Option<&Record>) -> String {
    let own = record
        .into_iter()
        .flat_map(|record| record.meta().labels.iter())
        .filter(|(key, _)| !key.contains("kubernetes-fleet.io/"));
    own.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" ")
}

pub fn list<'a>(moment: Moment, summaries: impl Iterator<Item = &'a Summary>) -> Page {
    let Moment { state, now, .. } = moment;
    let mut placed: BTreeMap<&Name, usize> =
        KINDS.iter().flat_map(|kind| state.table(*kind).keys()).map(|key| (&key.name, 0)).collect();
    for (cluster, _) in placements(state) {
        *placed.entry(cluster).or_default() += 1;
    }
    let mut troubled = BTreeMap::<&Name, (usize, usize)>::new();
    for cause in summaries.flat_map(|summary| &summary.causes).filter(|cause| cause.manifest.is_some()) {
        for cluster in &cause.clusters {
            let (failing, drifted) = troubled.entry(cluster).or_default();
            if matches!(cause.code, "drift" | "diff") {
                *drifted += 1
            } else {
                *failing += usize::from(cause.severity == Severity::Blocking)
            }
        }
    }
    let mut page = Page::titled(Line::of(Tone::Strong, text::count(placed.len(), "cluster")));
    if let Some(gap) = state
        .feed(Kind::MemberCluster)
        .gap(Kind::MemberCluster)
        .filter(|_| state.feed(Kind::ClusterPlacement).has_data())
    {
        parts::gap(&mut page, &gap);
    }
    page.columns(&["CLUSTER", "HEALTH", "HEARTBEAT", "PLACED", "TROUBLE", "LABELS"]);
    let mut rows: Vec<_> =
        placed.into_iter().map(|(name, count)| (health(record(state, name), now), name, count)).collect();
    rows.sort_by_key(|((tone, _), ..)| (*tone != Tone::Bad, *tone == Tone::Good));
    for ((tone, words), name, count) in rows {
        let (failing, drifted) = troubled.get(name).copied().unwrap_or_default();
        let tally = |count: usize, glyph| if count > 0 { format!("{glyph} {count} ") } else { String::new() };
        let record = record(state, name);
        page.link(
            Link::Cluster(name.clone()),
            vec![
                Line::plain(name),
                Line::of(tone, words),
                parts::age(heartbeat(record), now),
                Line::plain(count.to_string()),
                Line::of(Tone::Bad, tally(failing, "✗")).and(Tone::Warning, tally(drifted, "≠")),
                Line::faint(labels(record)),
            ],
        );
    }
    page
}

pub fn page(moment: Moment, name: &Name) -> Page {
    let Moment { state, now, .. } = moment;
    let record = record(state, name);
    let (tone, words) = health(record, now);
    let beat = heartbeat(record).map(|at| format!("  last heartbeat {} ago", time::age(at, now))).unwrap_or_default();
    let mut page = Page::titled(Line::of(Tone::Strong, name).and(tone, format!("  {words}")).and(Tone::Plain, beat));
    page.head.push(Line::faint(labels(record)));
    page.object = record.map(|record| (record.kind, record.key()));
    page.heading("Placed here");
    page.columns(&[]);
    let mut rollouts: Vec<_> =
        placements(state).filter(|(cluster, _)| *cluster == name).map(|(_, rollout)| rollout).collect();
    rollouts.dedup();
    if rollouts.is_empty() {
        page.rows.push(Row::Text(Line::faint("  nothing")));
    }
    for reference in rollouts {
        for target in
            crate::systems::of(&reference).report(moment, &reference).targets().filter(|target| target.name == *name)
        {
            let revision =
                Line::faint(&target.revision).and(Tone::Warning, if target.updated { "" } else { " (behind)" });
            page.link(
                Link::Within(reference.clone(), Part::Target(target.id.clone())),
                vec![Line::plain(reference.to_string()), revision, report::target_state(target, now)],
            );
        }
    }
    if let Some(member) = record.and_then(Record::as_model::<MemberCluster>) {
        let all = member
            .agent()
            .into_iter()
            .flat_map(|agent| agent.conditions.iter())
            .chain(member.status.conditions.iter())
            .cloned()
            .collect();
        parts::conditions(&mut page, &all, Some(member.meta.generation), "", now);
    }
    page
}
