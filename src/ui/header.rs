//! The top of every screen: the hub, how fresh its data is, the tabs, and the state of our own loops.

use ratatui::layout::Rect;

use super::{
    App, Origin,
    keys::Command,
    place::Place,
    screens::reconciler::queue,
    widgets::{Canvas, Hit},
};
use crate::{
    api::{Failure, text, time},
    observe::{
        Health,
        reconciler::{LoopHealth, ReconcilerStatus},
    },
    page::{Line, Tone},
    rollout::Phase,
};

impl App {
    fn stuck(&self) -> usize {
        self.dashboard.observer.summaries().values().filter(|summary| summary.phase == Phase::Stuck).count()
    }

    pub(super) fn title(&self) -> String {
        let state = match self.dashboard.observer.health() {
            Health::Loading => "loading".to_owned(),
            Health::Stale { .. } => format!("STALE, {} stuck", self.stuck()),
            Health::Current => format!("{} stuck", self.stuck()),
        };
        Line::plain(format!("{}: {state} - rollscope", self.dashboard.name)).text()
    }

    fn hub(&self, health: &Health, width: usize) -> Line {
        let now = self.dashboard.observer.clock.now();
        let mode = if self.dashboard.operator.is_some() {
            Line::of(Tone::Bad, "CONTROL")
        } else {
            Line::of(Tone::Good, "WATCH")
        };
        let freshness = match (health, self.dashboard.origin) {
            (Health::Stale { since, .. }, _) => Line::of(Tone::Bad, format!("STALE {}", time::age(*since, now))),
            (Health::Loading, _) => Line::of(Tone::Warning, "loading"),
            (_, Origin::Dump | Origin::Recording) => Line::of(Tone::Warning, time::stamp(now)),
            (_, Origin::Live | Origin::Demo) => Line::of(Tone::Good, "live"),
        };
        let product = Line::of(
            Tone::Strong,
            if width >= if self.panel_places().is_empty() { 110 } else { 135 } { "rollscope" } else { "" },
        );
        Line::join([product, Line::of(Tone::Accent, &self.dashboard.name).cut(width / 5), mode, freshness], "  ")
    }

    /// Where they do not all fit, only the open one keeps its name.
    fn tabs(&self, room: usize) -> (Vec<(String, Hit)>, Option<usize>) {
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
        let all: Vec<_> = fleet
            .into_iter()
            .chain(panel.as_deref().map(|name| (Command::NextPanel, name)))
            .chain([(Command::Matrix, "Matrix")])
            .collect();
        let named = all.iter().map(|(_, name)| name.len() + 4).sum::<usize>() <= room;
        let title = |command, name| {
            if named || command == open {
                format!("{} {name}", self.context().key(command))
            } else {
                self.context().key(command).to_owned()
            }
        };
        (
            all.iter().map(|(command, name)| (title(*command, *name), Hit::Tab(*command))).collect(),
            all.iter().position(|(command, _)| *command == open),
        )
    }

    /// A line for loops that are not simply running.
    fn loops(&self, status: &ReconcilerStatus) -> Option<Line> {
        let (cx, worst) = (self.context(), status.loops.iter().max_by_key(|each| each.health)?);
        let line = match (worst.health, status.frozen_since) {
            (LoopHealth::Unhealthy, _) => {
                Line::of(Tone::Bad, format!("NOT RECONCILING  {}: {}", worst.name, worst.words))
            }
            (LoopHealth::Standby, _) => {
                Line::of(Tone::Warning, format!("The reconciler is on standby.  {}: {}", worst.name, worst.words))
            }
            (_, Some(since)) => {
                let next = match &self.shown_next_write {
                    Some(write) => {
                        let rollout = write.rollout.as_ref().map(|rollout| format!(" ({rollout})")).unwrap_or_default();
                        cx.hint(Command::SendNext, &format!("sends: {}{rollout}", write.id.reason))
                    }
                    None => Line::plain("No write is pending."),
                };
                let at = if status.stopped_at.is_some() { " at a breakpoint" } else { "" };
                Line::join([Line::of(Tone::Warning, format!("FROZEN {}{at}", time::age(since, cx.now))), next], "   ")
            }
            (LoopHealth::Starting, None) => Line::of(Tone::Busy, "The reconciler is starting."),
            (LoopHealth::Running, None) => Line::default(),
        };
        let blocked =
            if status.blocked > 0 { format!("{} held up", text::count(status.blocked, "task")) } else { String::new() };
        Some(Line::join([line, Line::of(Tone::Warning, blocked)], "   ")).filter(|line| !line.is_empty())
    }

    /// Returns the area that is left.
    pub(super) fn draw_header(&mut self, canvas: &mut Canvas, area: Rect) -> Rect {
        let status = self.dashboard.reconciler.as_ref().map(|reconciler| reconciler.status());
        let frozen = self
            .dashboard
            .reconciler
            .as_deref()
            .filter(|_| status.as_ref().is_some_and(|status| status.frozen_since.is_some()));
        self.shown_next_write = frozen.and_then(|reconciler| queue(reconciler, &self.queue_filter).into_iter().next());
        let (health, width, cx) = (self.dashboard.observer.health(), usize::from(area.width) - 2, self.context());
        let loops = status.as_ref().and_then(|status| self.loops(status));
        let running = Line::of(Tone::Good, if status.is_some() && loops.is_none() { "reconciling" } else { "" });
        let stuck =
            Some(self.stuck()).filter(|stuck| *stuck > 0).map(|stuck| Line::of(Tone::Bad, format!("{stuck} stuck")));
        let (left, right) = (self.hub(&health, width), Line::join([running, stuck.unwrap_or_default()], "  "));
        let (start, room) = (left.width() + 3, width.saturating_sub(left.width() + right.width() + 3));
        let mut lines = vec![spread(left, right, width)];
        if let Health::Stale { failure, .. } = health {
            let remedy = if matches!(failure, Failure::Unauthorized(_)) {
                cx.hint(Command::Reconnect, "")
            } else {
                Line::plain("Retrying.")
            };
            lines.extend(
                Line::of(Tone::Bad, format!("Showing the last known state: {failure}. "))
                    .then(remedy)
                    .wrap(width)
                    .into_iter()
                    .take(3),
            );
        }
        lines.extend(loops);
        lines.extend(self.acting.stepped().map(|rollout| {
            Line::of(Tone::Busy, format!("Stepping {rollout} wave by wave.  "))
                .then(cx.hint(Command::Pause, "on it stops that"))
        }));
        lines.extend(
            self.dashboard.panels.iter().filter(|_| self.dashboard.origin != Origin::Demo).map(|panel| panel.status()),
        );
        lines.truncate(usize::from(area.height) / 3);
        let rest = canvas.lines(area, &lines);
        let (tabs, open) = self.tabs(room);
        canvas.tabs(Rect::new(area.x + start as u16, area.y, room as u16, 1).intersection(area), &tabs, open);
        rest
    }
}

/// `right` gives way when there is no room for both.
pub fn spread(left: Line, right: Line, width: usize) -> Line {
    let right = right.cut(width.saturating_sub(left.width() + 2));
    left.fit(width - right.width()).then(right)
}
