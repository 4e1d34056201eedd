//! What the status row says: an answer to the last key, what is wrong with the data or the loops, or an alert.

use super::{App, keys::Command};
use crate::{
    api::{Failure, text, time},
    observe::{
        Health,
        reconciler::{LoopHealth, ReconcilerStatus},
    },
    page::{Line, Tone},
};

impl App {
    /// `None` for loops that are simply running.
    fn loops(&self, status: &ReconcilerStatus) -> Option<Line> {
        let cx = self.context();
        let worst = status.loops.iter().max_by_key(|each| each.health)?;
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

    fn staleness(&self) -> Option<Line> {
        let Health::Stale { failure, .. } = self.dashboard.observer.health() else { return None };
        let remedy = match failure {
            Failure::Unauthorized(_) => self.context().hint(Command::Reconnect, ""),
            _ => Line::plain("Retrying."),
        };
        Some(Line::of(Tone::Bad, format!("Showing the last known state: {failure}. ")).then(remedy))
    }

    /// The last of them is on the status row. The others lie over the screen above it, so that nothing moves.
    pub(super) fn status_lines(&self, width: usize) -> Vec<Line> {
        let cx = self.context();
        let status = self.dashboard.reconciler.as_ref().map(|reconciler| reconciler.status());
        let mut lines: Vec<_> =
            self.message.iter().flat_map(|(message, _)| message.clone().wrap(width)).take(4).collect();
        lines.extend(self.staleness().into_iter().flat_map(|line| line.wrap(width)).take(3));
        lines.extend(self.acting.stepped().map(|rollout| {
            Line::of(Tone::Busy, format!("Stepping {rollout} wave by wave.  "))
                .then(cx.hint(Command::Pause, "on it stops that"))
        }));
        lines.extend(status.as_ref().and_then(|status| self.loops(status)));
        if lines.is_empty() {
            let reconciling = Line::faint(if status.is_some() { "reconciling" } else { "" });
            lines.push(super::header::spread(self.alerts.line(&cx).unwrap_or_default(), reconciling, width));
        }
        lines
    }
}
