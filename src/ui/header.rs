//! The top of every screen: the hub, how fresh its data is, the tabs, and how many rollouts fail. Its height is fixed.

use ratatui::layout::Rect;

use super::{
    App, Origin,
    keys::Command,
    place::Place,
    widgets::{Canvas, Hit},
};
use crate::{
    api::{text, time},
    observe::Health,
    page::{Line, Tone},
};

/// What the counts are given at the least, and what `STALE 59m59s` takes.
const COUNTS_WIDTH: usize = 36;
const FRESHNESS_WIDTH: usize = 12;

impl App {
    pub(super) fn title(&self) -> String {
        let state = match self.dashboard.observer.health() {
            Health::Loading => "loading".to_owned(),
            Health::Stale { .. } => format!("STALE, {} failing", self.tally.failing),
            Health::Current => format!("{} failing", self.tally.failing),
        };
        Line::plain(format!("{}: {state} - rollscope", self.dashboard.name)).text()
    }

    /// Its width does not depend on how fresh the data is.
    fn hub(&self, width: usize) -> Line {
        let observer = &self.dashboard.observer;
        let now = observer.clock.now();
        let mode = match self.dashboard.operator {
            Some(_) => Line::of(Tone::Warning, "CONTROL"),
            None => Line::of(Tone::Good, "WATCH"),
        };
        let is_file = matches!(self.dashboard.origin, Origin::Dump | Origin::Recording);
        let freshness = match observer.health() {
            Health::Stale { since, .. } => Line::of(Tone::Bad, format!("STALE {}", time::age(since, now))),
            Health::Loading => Line::of(Tone::Warning, "loading"),
            Health::Current if is_file => Line::of(Tone::Warning, time::stamp(now)),
            Health::Current => Line::of(Tone::Good, "live"),
        };
        let freshness = freshness.fit(if is_file { time::stamp(now).len() } else { FRESHNESS_WIDTH });
        let namespace = Some(observer.scope().namespace()).filter(|name| !name.is_empty()).unwrap_or("all");
        let namespace = Line::faint("ns ").and(Tone::Plain, namespace).cut(width / 5);
        Line::join([Line::of(Tone::Strong, &self.dashboard.name).cut(width / 5), mode, namespace, freshness], "  ")
    }

    fn tabs(&self) -> (Vec<(Line, Hit)>, Option<usize>) {
        let (open, panel) = match self.stack.first().map(|opened| &opened.place) {
            Some(Place::Clusters) => (Command::Clusters, None),
            Some(Place::Drift) => (Command::Drift, None),
            Some(Place::Causes) => (Command::Causes, None),
            Some(Place::Matrix(_)) => (Command::Matrix, None),
            Some(place @ (Place::Reconciler | Place::Panel(_))) => (Command::NextPanel, Some(place.clone())),
            _ => (Command::Rollouts, None),
        };
        let panel = panel.or(self.panel_places().into_iter().next()).map(|place| match place {
            Place::Panel(index) => text::capitalized(self.dashboard.panels[index].name()),
            _ => "Reconciler".to_owned(),
        });
        let fleet = [
            (Command::Rollouts, "Rollouts"),
            (Command::Clusters, "Clusters"),
            (Command::Drift, "Drift"),
            (Command::Causes, "Causes"),
        ];
        let panel = panel.as_deref().map(|name| (Command::NextPanel, name));
        let all: Vec<_> = fleet.into_iter().chain(panel).chain([(Command::Matrix, "Matrix")]).collect();
        let cx = self.context();
        (
            all.iter().map(|(command, name)| (cx.tab(*command, name), Hit::Tab(*command))).collect(),
            all.iter().position(|(command, _)| *command == open),
        )
    }

    /// Returns the area that is left.
    pub(super) fn draw_header(&self, canvas: &mut Canvas, area: Rect) -> Rect {
        let width = usize::from(area.width) - 2;
        let hub = self.hub(width);
        let (tabs, open) = self.tabs();
        // The fifth tab changes its name, so the longest is allowed for.
        let tabs_width = if tabs.len() > 5 { 67 } else { 53 };
        let start = hub.width() + 2;
        let is_one_row = start + tabs_width + COUNTS_WIDTH <= width;
        let mut lines = vec![spread(hub, self.tally.line(), width)];
        lines.extend((!is_one_row).then(Line::default));
        lines.extend(
            self.dashboard.panels.iter().filter(|_| self.dashboard.origin != Origin::Demo).map(|panel| panel.status()),
        );
        let rest = canvas.lines(area, &lines);
        let place = if is_one_row {
            Rect::new(area.x + start as u16, area.y, tabs_width as u16, 1)
        } else {
            Rect { y: area.y + 1, height: 1, ..area }
        };
        canvas.tabs(place.intersection(area), &tabs, open);
        rest
    }
}

/// `right` gives way when there is no room for both.
pub fn spread(left: Line, right: Line, width: usize) -> Line {
    let right = right.cut(width.saturating_sub(left.text().trim_end().chars().count() + 2));
    let left = left.slice(0..left.text().trim_end().len());
    left.fit(width - right.width()).then(right)
}
