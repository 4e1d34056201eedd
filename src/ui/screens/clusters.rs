//! The fleet by cluster: health, heartbeat, and what is placed on each.

use std::collections::BTreeMap;

use ratatui::layout::Rect;

use super::{Response, Screen};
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
            Canvas, MAIN, Panes, Size, Split, list_height,
            table::{self, Column, TableRow},
        },
    },
};

const PLACED: usize = 1;

pub struct Clusters {
    panes: Panes,
    rows: Vec<Name>,
    statuses: BTreeMap<Name, ClusterStatus>,
    evictions: Vec<Eviction>,
    problems_only: bool,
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

pub fn worst_first(cx: &Context) -> Vec<(Name, ClusterStatus)> {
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
        Self {
            panes: Panes::list_and(&["Placed"]),
            rows: Vec::new(),
            statuses: BTreeMap::new(),
            evictions: Vec::new(),
            problems_only: false,
        }
    }
}

impl Screen for Clusters {
    fn panes(&mut self) -> &mut Panes {
        &mut self.panes
    }

    fn update(&mut self, cx: &Context) {
        self.evictions = cx.evictions();
        let (filter, all) = (Filter::parse(&self.panes.filter), worst_first(cx));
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
        let shown = all.iter().filter(|(name, status)| {
            (!self.problems_only || rank(name, status, cx) < 3) && (filter.is_empty() || matches(name, status))
        });
        self.panes.cursor.replace(&mut self.rows, shown.map(|(name, _)| name.clone()).collect(), cx.steady, |_| true);
        let heading = self.panes.heading();
        heading.title = Line::of(Tone::Strong, format!("Clusters {}", all.len()))
            .and(Tone::Accent, if self.problems_only { " · problems only" } else { "" });
        heading.hint = Line::join([cx.hint(Command::Filter, ""), cx.hint(Command::Problems, "")], "  ");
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

    fn handle(&mut self, command: Command, _: &Context) -> Option<Response> {
        (command == Command::Problems).then(|| {
            self.problems_only ^= true;
            Response::Done
        })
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

    fn split(&mut self, size: Size, area: Rect) -> Split {
        match size {
            Size::Wide => Split::beside(&[(3, MAIN), (2, PLACED)]),
            _ => Split::over(list_height(self.rows.len() + 3, area), Split::Pane(MAIN), Split::Pane(PLACED)),
        }
    }

    fn draw_list(&mut self, canvas: &mut Canvas, area: Rect, cx: &Context) {
        let longest =
            self.rows.iter().map(|name| name.len()).max().unwrap_or(0).clamp(8, usize::from(area.width / 3).max(8));
        let columns = [
            Column::fixed("CLUSTER", longest + 1),
            Column::fixed("HEALTH", 16),
            Column::fixed("HEARTBEAT", 10),
            Column::fixed("PLACED", 7),
            Column::fixed("TROUBLE", 11),
            Column::rest("TAINTS AND LABELS"),
        ];
        table::draw(canvas, area, &mut self.panes.cursor, &columns, "There is no cluster to show.", |at| {
            let name = &self.rows[at];
            let (status, tally) = (
                self.statuses.get(name).cloned().unwrap_or_default(),
                cx.digest().clusters.get(name).copied().unwrap_or_default(),
            );
            let labels = status.labels.iter().map(|(key, value)| Line::faint(format!("{key}={value}")));
            let (health, age) = (cluster::health(&status), parts::age(status.heartbeat, cx.now));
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
