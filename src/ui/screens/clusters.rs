//! The fleet by cluster: health, heartbeat, and what is placed on each.

use std::collections::BTreeMap;

use ratatui::layout::Rect;

use super::Screen;
use crate::{
    api::Name,
    page::{Line, Page, Tone, parts},
    rollout::{Cause, ClusterStatus, Eviction, wording::look},
    systems,
    ui::{
        context::Context,
        filter::Filter,
        keys::Command,
        panes::cluster,
        place::{Place, Subject},
        widgets::{
            Canvas, MAIN, Panes, Size, Sort, SortKey, Split, list_height,
            table::{self, Column, TableRow},
        },
    },
};

const PLACED: usize = 1;
const MAX_NAMED: usize = 30;

pub struct Clusters {
    panes: Panes,
    rows: Vec<Name>,
    statuses: BTreeMap<Name, ClusterStatus>,
    evictions: Vec<Eviction>,
}

fn rank(name: &Name, status: &ClusterStatus, cx: &Context) -> u8 {
    let tally = cx.digest().clusters.get(name).copied().unwrap_or_default();
    match look::cluster_health(status.health).0.0 {
        Tone::Bad => 0,
        _ if tally.failed > 0 => 1,
        Tone::Good if tally.drifted == 0 && !status.is_cordoned && status.taints.is_empty() => 3,
        _ => 2,
    }
}

fn worst_first(cx: &Context) -> Vec<(Name, ClusterStatus)> {
    let mut all: Vec<_> = cx
        .cluster_names()
        .into_iter()
        .map(|name| (cx.cluster_status(&name), name))
        .map(|(status, name)| (name, status))
        .collect();
    all.sort_by_cached_key(|(name, status)| rank(name, status, cx));
    all
}

impl Clusters {
    pub fn new() -> Self {
        Self { panes: Panes::list_and(&["Placed"]), rows: Vec::new(), statuses: BTreeMap::new(), evictions: Vec::new() }
    }
}

impl Screen for Clusters {
    fn panes(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn update(&mut self, cx: &Context) {
        self.evictions = cx.evictions();
        let filter = Filter::parse(&self.panes.filter);
        let all = worst_first(cx);
        let matches = |name: &Name, status: &ClusterStatus| {
            let drifted = cx.digest().clusters.get(name).is_some_and(|tally| tally.drifted > 0);
            let labels = crate::ui::panes::target::cluster_line(status, cx.now).text();
            let text = format!(
                "{name} {} {labels} {}",
                Line::join([cluster::health(status), cluster::upkeep(name, status, &self.evictions)], " ").text(),
                if drifted { "drift" } else { "" }
            );
            filter.matches(&text, &cx.cluster(name).map(|(_, record)| record.meta().labels.clone()).unwrap_or_default())
        };
        let mut shown: Vec<_> = all.iter().collect();
        shown.retain(|(name, status)| {
            let rank = rank(name, status, cx);
            self.panes.showing.admits(rank < 2, rank < 3) && (filter.is_empty() || matches(name, status))
        });
        self.panes.sorting.apply(&mut shown, |(name, status), by| match by {
            Sort::Name => SortKey::text(name),
            Sort::Phase => SortKey::count(rank(name, status, cx).into()),
            Sort::Age => SortKey::since(status.heartbeat),
            Sort::Progress => SortKey::count(cx.digest().clusters.get(name).map_or(0, |tally| tally.placed)),
        });
        let count =
            if shown.len() == all.len() { all.len().to_string() } else { format!("{} of {}", shown.len(), all.len()) };
        self.panes.cursor.replace(
            &mut self.rows,
            shown.into_iter().map(|(name, _)| name.clone()).collect(),
            cx.steady,
            |_| true,
        );
        let hint = cx.hint(Command::Problems, self.panes.showing.next().words());
        let heading = self.panes.heading();
        heading.title = Line::of(Tone::Strong, format!("Clusters ({count})"));
        heading.hint = hint;
        heading.legend = Line::plain("TROUBLE counts rollouts: ✗ failed here  ≠ drifted here");
        self.statuses = all.into_iter().collect();
    }

    fn preview(&mut self, cx: &Context) {
        let page = self.rows.get(self.panes.cursor.at).map(|name| cluster::page(name, cx));
        self.panes.documents[PLACED].show(page.unwrap_or_else(|| Page::titled(Line::plain("Placed"))));
    }

    fn subject(&self, cx: &Context) -> Subject {
        let Some(name) = self.rows.get(self.panes.cursor.at) else { return Subject::default() };
        let object = cx.cluster(name).map(|(_, record)| (record.kind, record.key()));
        Subject { name: Some(name.clone()), object, opens: Some(Place::Cluster(name.clone())), ..Subject::default() }
    }

    fn can_narrow(&self) -> bool {
        true
    }

    fn hints(&self, cx: &Context) -> Vec<(Command, &'static str)> {
        use Command::*;
        let upkeep = crate::ui::offers::upkeep(&self.subject(cx), cx).into_iter().filter(|(_, offer)| offer.is_ok());
        let all =
            [Open, Back].into_iter().chain(upkeep.map(|(command, _)| command)).chain([NextPane, Yaml, Events, Filter]);
        all.map(|command| (command, "")).collect()
    }

    fn draw_head(&mut self, canvas: &mut Canvas, area: Rect, cx: &Context) -> Rect {
        let gaps = systems::ALL.iter().filter_map(|system| system.clusters()?.gap(cx.observer().state()));
        canvas.lines(
            area,
            &gaps.map(|gap| Line::of(Tone::Warning, format!("? {}", Cause::from_gap(&gap).title))).collect::<Vec<_>>(),
        )
    }

    fn split(&mut self, _: Size, area: Rect) -> Split {
        Split::over(list_height(self.rows.len() + 3, area), Split::Pane(MAIN), Split::Pane(PLACED))
    }

    fn draw_list(&mut self, canvas: &mut Canvas, area: Rect, cx: &Context) {
        let columns = [
            Column::names("CLUSTER", 16),
            Column::new("HEALTH"),
            Column::new("HEARTBEAT").optional(2),
            Column::new("PLACED").optional(1),
            Column::new("TROUBLE"),
            Column::words("TAINTS AND LABELS", 17),
        ];
        // The pane below names the versions on the selected cluster.
        let selected = self.rows.get(self.panes.cursor.at);
        let placed = cx.digest().rows().filter(|(_, targets)| selected.is_some_and(|name| targets.on(name).is_some()));
        placed.take(MAX_NAMED).for_each(|(summary, _)| _ = cx.cache.listed.ask(&summary.rollout));
        table::draw(canvas, area, &mut self.panes.cursor, &columns, "There is no cluster to show.", |at| {
            let name = &self.rows[at];
            let status = self.statuses.get(name).cloned().unwrap_or_default();
            let tally = cx.digest().clusters.get(name).copied().unwrap_or_default();
            let labels = status.labels.iter().map(|(key, value)| Line::faint(format!("{key}={value}")));
            let health = cluster::health(&status);
            let age = parts::age(status.heartbeat, cx.now);
            TableRow::Cells(vec![
                Line::plain(name),
                health,
                age,
                Line::plain(tally.placed.to_string()),
                cluster::trouble(tally),
                Line::join([cluster::upkeep(name, &status, &self.evictions), Line::join(labels, " ")], "  "),
            ])
        });
    }
}
