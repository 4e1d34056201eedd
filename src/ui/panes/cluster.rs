//! One member cluster: its health, and what is placed on it.

use super::target::cluster_line;
use crate::{
    api::{Name, text},
    observe::digest::ClusterTally,
    page::{Line, Link, Page, Row, Tone, parts},
    rollout::{Cell, ClusterStatus, Eviction, wording::look},
    ui::context::Context,
};

pub fn health(status: &ClusterStatus) -> Line {
    let (look, words) = look::cluster_health(status.health);
    match look.0 {
        Tone::Good if status.is_cordoned => Line::of(Tone::Warning, "‖ cordoned"),
        Tone::Good if !status.taints.is_empty() => look::labelled((Tone::Warning, look.1), "tainted"),
        _ => look::labelled(look, words),
    }
}

/// `evicting 2  1 refused`, or else what keeps new placements off it.
pub fn upkeep(name: &Name, status: &ClusterStatus, evictions: &[Eviction]) -> Line {
    let here = || evictions.iter().filter(|eviction| eviction.cluster == *name);
    let refused = here().filter(|eviction| eviction.refusal.is_some()).count();
    let count = |count: usize, tone, words: String| if count > 0 { Line::of(tone, words) } else { Line::default() };
    let moving = here().count() - refused;
    let is_hidden = status.is_cordoned && look::cluster_health(status.health).0.0 != Tone::Good;
    Line::join(
        [
            count(moving, Tone::Busy, format!("evicting {moving}")),
            count(refused, Tone::Bad, format!("{} refused", text::count(refused, "eviction"))),
            count(is_hidden.into(), Tone::Warning, "cordoned".to_owned()),
            Line::of(Tone::Warning, status.taints.join(" ")),
        ],
        "  ",
    )
}

/// `✗ 2  ≠ 1`, counting rollouts.
pub fn trouble(tally: ClusterTally) -> Line {
    let count = |count: usize, cell| {
        if count > 0 { look::labelled(look::cell(cell), count.to_string()) } else { Line::default() }
    };
    Line::join([count(tally.failed, Cell::Failed), count(tally.drifted, Cell::Drifted)], "  ")
}

/// Its title and two lines, for a preview.
pub fn brief(name: &Name, cx: &Context) -> Page {
    let status = cx.cluster_status(name);
    let tally = cx.digest().clusters.get(name).copied().unwrap_or_default();
    let mut page = Page::titled(Line::of(Tone::Strong, name));
    page.object = cx.cluster(name).map(|(_, record)| (record.kind, record.key()));
    page.line(Line::join([health(&status), cluster_line(&status, cx.now)], "   "));
    page.text(
        Tone::Plain,
        format!(
            "{} placed; {} failed and {} drifted here",
            text::count(tally.placed, "rollout"),
            tally.failed,
            tally.drifted
        ),
    );
    page
}

pub fn page(name: &Name, cx: &Context) -> Page {
    let mut page = brief(name, cx);
    let digest = cx.digest();
    let status = cx.cluster_status(name);
    if status.is_cordoned {
        page.text(Tone::Warning, "It is cordoned, so nothing new is placed on it.");
    }
    status.taints.iter().for_each(|taint| page.text(Tone::Warning, format!("It has the taint {taint}.")));
    for eviction in cx.evictions().into_iter().filter(|eviction| eviction.cluster == *name) {
        match eviction.refusal {
            Some(why) => page.text(Tone::Bad, format!("{} cannot be evicted: {why}", eviction.rollout)),
            None => page.text(Tone::Busy, format!("{} is being evicted.", eviction.rollout)),
        }
    }
    let mut placed: Vec<_> = digest
        .summaries
        .values()
        .filter_map(|summary| Some((digest.targets(&summary.rollout)?.on(name)?, summary)))
        .collect();
    placed.sort_by_key(|(placed, _)| placed.cell);
    if !placed.is_empty() {
        page.rows.push(Row::Blank);
        page.columns(&["ROLLOUT", "HERE", "VERSION", "EVERYWHERE"]);
    }
    for (placed, summary) in placed {
        let version = cx
            .cache
            .known_versions(&summary.rollout)
            .or(cx.cache.listed.known(&summary.rollout).map(|named| named.versions.clone()))
            .map_or(format!("revision {}", placed.revision), |versions| versions.name_on(name, &placed.revision));
        let here = look::labelled(look::cell(placed.cell), look::cell_word(placed.cell));
        page.link(
            Link::Placed(summary.rollout.clone(), name.clone()),
            vec![Line::plain(summary.rollout.to_string()), here, Line::plain(version), cx.phase_label(summary)],
        );
    }
    if let Some(conditions) = cx.cluster_status(name).conditions {
        page.heading("Conditions");
        parts::conditions(
            &mut page,
            &conditions,
            cx.cluster(name).map(|(_, record)| record.meta().generation),
            "",
            cx.now,
        );
    }
    page
}
