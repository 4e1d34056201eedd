//! The header and the footer.

use super::{
    Origin,
    app::App,
    keys::{Command, binding},
    view::View,
};
use crate::{
    api::{Failure, text, time},
    observe::Health,
    page::{Line, Link, Part, Tone},
    rollout::{Code, Phase, Topic},
};

pub fn key_label(key: char) -> String {
    if key == ' ' { "space".to_owned() } else { key.to_string() }
}

/// `right` gives way when there is no room for both.
fn spread(left: Line, right: Line, width: usize) -> Line {
    let right = right.cut(width.saturating_sub(left.width() + 2));
    left.fit(width - right.width()).then(right)
}

impl App {
    pub(super) fn header(&self, width: usize) -> Vec<Line> {
        let (health, now) = (self.observer.health(), self.observer.clock.now());
        let mode = if self.operator.is_some() { Line::of(Tone::Bad, "CONTROL") } else { Line::of(Tone::Good, "WATCH") };
        let freshness = match (&health, self.origin) {
            (Health::Stale { since, .. }, _) => Line::of(Tone::Bad, format!("STALE {}", time::age(*since, now))),
            (Health::Loading, _) => Line::of(Tone::Warning, "loading"),
            (_, Origin::Dump | Origin::Recording) => Line::of(Tone::Warning, time::stamp(now)),
            (_, Origin::Live | Origin::Demo) => Line::of(Tone::Good, "live"),
        };
        let space = || Line::plain("  ");
        let left = Line::of(Tone::Strong, "rollscope")
            .then(space())
            .then(Line::of(Tone::Accent, &self.name).cut(width / 4))
            .then(space())
            .then(mode)
            .then(space())
            .then(freshness);
        let mut lines = vec![spread(left, self.tally(), width)];
        if let Health::Stale { failure, .. } = health {
            let remedy = if matches!(failure, Failure::Unauthorized(_)) {
                self.hint(Command::Reconnect)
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
        let stepping = self
            .stepping
            .iter()
            .map(|(rollout, _)| Line::of(Tone::Busy, format!("stepping {rollout} to its breakpoint")));
        let machines = self
            .panels
            .iter()
            .map(|panel| panel.status())
            .chain(stepping)
            .filter(|status| !status.is_empty())
            .reduce(|all, status| all.and(Tone::Faint, "  ·  ").then(status));
        lines.extend(machines);
        lines
    }

    fn tally(&self) -> Line {
        let summaries = self.observer.summaries();
        let mut tally = Line::plain(text::count(summaries.len(), "rollout"));
        let in_phase = |phase| summaries.values().filter(|summary| summary.phase == phase).count();
        let drifted =
            summaries.values().filter(|summary| summary.counts.is_some_and(|counts| counts.drifted > Some(0))).count();
        for (count, word, tone) in [
            (in_phase(Phase::Stuck), "stuck", Tone::Bad),
            (in_phase(Phase::Unknown), "unknown", Tone::Warning),
            (in_phase(Phase::Paused), "paused", Tone::Accent),
            (drifted, "drifted", Tone::Warning),
        ] {
            if count > 0 {
                tally.push(tone, format!("  {count} {word}"));
            }
        }
        tally
    }

    fn hint(&self, command: Command) -> Line {
        self.keymap
            .keys(command)
            .next()
            .map(|key| Line::of(Tone::Accent, key).and(Tone::Faint, format!(" {}  ", binding(command).name)))
            .unwrap_or_default()
    }

    pub(super) fn footer(&self, width: usize) -> Vec<Line> {
        let mut lines = match &self.prompt {
            Some(prompt) => vec![prompt.line(width)],
            None if !self.status.is_empty() => self.status.clone().wrap(width).into_iter().take(4).collect(),
            None => vec![self.breadcrumb(width)],
        };
        match (&self.dialog, &self.prompt) {
            (Some(dialog), _) => lines.push(dialog.hints()),
            (None, Some(prompt)) => lines.push(Line::faint(prompt.hint())),
            (None, None) => {
                lines.push(spread(
                    fitting(self.offered().into_iter().map(|command| self.hint(command)), width.saturating_sub(10)),
                    self.hint(Command::Help),
                    width,
                ));
                let keys = self.panels.iter().rev().flat_map(|panel| panel.keys()).map(|key| {
                    Line::of(Tone::Accent, key_label(key.key)).and(Tone::Faint, format!(" {}  ", key.label))
                });
                lines.extend(Some(fitting(keys, width)).filter(|keys| !keys.is_empty()));
            }
        }

        lines
    }

    fn breadcrumb(&self, width: usize) -> Line {
        let filter = self.stack.last().map_or(&self.overview.filter, |(_, pager)| &pager.filter);
        let mut crumbs: Vec<_> =
            ["rollouts".to_owned()].into_iter().chain(self.stack.iter().map(|(view, _)| self.crumb(view))).collect();
        while crumbs.len() > 2 && crumbs.join(" › ").chars().count() + filter.len() + 3 > width {
            crumbs.splice(..2, ["…".to_owned()]);
        }
        let here = crumbs.pop().unwrap_or_default();
        let trail = crumbs
            .iter()
            .fold(Line::default(), |trail, crumb| trail.and(Tone::Faint, format!("{crumb} › ")))
            .and(Tone::Strong, here);
        if filter.is_empty() { trail } else { trail.and(Tone::Accent, format!("  /{filter}")) }
    }

    /// The commands worth a place in the footer here, the most useful first.
    fn offered(&self) -> Vec<Command> {
        use Command::*;
        let rollout = self.rollout();
        let mut commands = Vec::new();
        if self.stack.is_empty() || self.selected_link().is_some() {
            commands.push(Open);
        }
        if !self.stack.is_empty() {
            commands.push(Back);
        }
        if let Some(summary) = rollout.as_ref().and_then(|rollout| self.observer.summaries().get(rollout)) {
            let has = |code| summary.causes.iter().any(|cause| cause.code == code);
            if summary.causes.iter().any(|cause| cause.code.topic() == Topic::StagedRuns) && !has(Code::NoRun) {
                commands.push(Run);
            }
            match summary.phase {
                _ if self.operator.is_none() => {}
                _ if has(Code::RunApprovalPending) || has(Code::RunApprovalIgnored) => {
                    commands.extend([Approve, Pause])
                }
                Phase::Paused if self.stack.is_empty() => commands.extend([Step, Resume, StepWave]),
                Phase::Paused => commands.extend([Step, Resume, StepWave, StepHere, StepUntil]),
                _ => commands.push(Pause),
            }
        }
        commands.extend_from_slice(match self.view() {
            None => &[Why, Filter, Clusters, Drift, Causes, Forecast, Timeline, Yaml, Prompt][..],
            Some(View::Linked(Link::Rollout(_))) => &[Why, Changes, Forecast, Timeline, Yaml, History, Filter],
            Some(View::Linked(Link::Within(_, Part::Target(_)))) => &[Changes, Yaml, Why],
            Some(View::Forecast(..)) => &[WhatIf],
            Some(View::Linked(Link::Within(..) | Link::Cluster(_)) | View::Clusters) => &[Yaml, Filter],
            Some(_) => &[Filter],
        });
        if !self.panels.is_empty() {
            commands.push(NextPanel);
        }
        commands
    }
}

fn fitting(hints: impl Iterator<Item = Line>, width: usize) -> Line {
    hints.fold(Line::default(), |line, hint| if line.width() + hint.width() <= width { line.then(hint) } else { line })
}
