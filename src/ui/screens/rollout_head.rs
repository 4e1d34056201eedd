//! The title and the tabs that stay above each of a rollout's screens.

use std::rc::Rc;

use ratatui::layout::Rect;

use crate::{
    api::RolloutRef,
    page::Line,
    rollout::{
        Report, Versions,
        wording::{budget, report},
    },
    ui::{
        context::Context,
        keys::Command,
        place::Tab,
        widgets::{Canvas, Hit, Size},
    },
};

/// A rollout as its screen last saw it.
pub struct Seen {
    pub report: Rc<Report>,
    pub versions: Rc<Versions>,
}

impl Seen {
    pub fn nothing(rollout: &RolloutRef) -> Self {
        Self { report: Rc::new(Report::unknown(rollout, &[])), versions: Rc::default() }
    }

    pub fn of(rollout: &RolloutRef, cx: &Context) -> Self {
        let report = cx.report(rollout);
        Self { versions: cx.versions(&report), report }
    }

    pub fn rollout(&self) -> &RolloutRef {
        &self.report.summary.rollout
    }

    /// Returns the area that is left.
    pub fn draw_head(&self, canvas: &mut Canvas, area: Rect, open: &Tab, cx: &Context) -> Rect {
        let sentence = report::sentence(&self.report, cx.now).retold(|text| self.versions.retell(text));
        let mut lines = vec![report::title(&self.report, &self.versions), sentence];
        if Size::of(area.width) == Size::Narrow && *open == Tab::Targets && area.height >= 17 {
            lines.push(budget::brief(&self.report.budget));
        }
        let area = canvas.lines(area, &lines);
        let what_if = matches!(open, Tab::Forecast(_)).then_some((Command::WhatIf, "What if"));
        let tabs = [
            (Command::Targets, "Targets"),
            (Command::Why, "Why"),
            (Command::Changes, "Changes"),
            (Command::Timeline, "Timeline"),
            (Command::History, "History"),
            (Command::Yaml, "YAML"),
        ];
        let tabs: Vec<_> =
            tabs.into_iter().chain(what_if).map(|(command, name)| (cx.tab(command, name), Hit::Tab(command))).collect();
        let position = tabs.iter().position(|(_, hit)| *hit == Hit::Tab(open.command()));
        canvas.tabs(Rect { height: area.height.min(1), ..area }, &tabs, position);
        canvas.lines(area, &[Line::default()])
    }
}
