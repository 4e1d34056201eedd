//! The kinds of popup, and what they have in common.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::Rect;

use super::{
    Confirmation, Reply, help,
    menu::Menu,
    window::{self, Window},
};
use crate::rollout::{rehearsal::Rehearsal, wording};
use crate::{
    actions::{StepUntil, promote::Promote},
    api::{Problem, RolloutRef, text},
    page::{Page, Tone},
    ui::{
        context::Context,
        keys::Command,
        place::Subject,
        widgets::{Canvas, Motion},
    },
};

pub enum Popup {
    Help(Window),
    Menu(Menu),
    Confirm(Confirmation),
    StepUntil(StepUntil, Window),
    Promote(Promote, Window),
    Upkeep(super::UpkeepQuestion),
}

impl Popup {
    /// `here` has the open screen's own keys.
    pub fn help(here: &[(Command, &'static str)], cx: &Context) -> Self {
        Self::Help(Window::of(help::page(here, cx), window::keys(&[("esc", "close")])))
    }

    pub fn menu(rollouts: &[RolloutRef], is_marked: bool, subject: &Subject, cx: &Context) -> Self {
        Self::Menu(Menu::new(rollouts, is_marked, subject, cx))
    }

    pub fn step_until(until: StepUntil, typed: &str, cx: &Context) -> Result<Self, Problem> {
        let report = cx.report(&until.rollout);
        let waits_for = until.waits_for(cx.moment(), &report);
        let targets = until.targets(&report, waits_for.is_some())?;
        let mut page = Page::titled(super::confirm::question(&format!("Step {} until {}", until.rollout, typed), cx));
        let moved = match waits_for {
            Some(what) => {
                page.text(Tone::Warning, format!("It first waits for the controller: {what}."));
                "each target before the breakpoint".to_owned()
            }
            None if targets.is_empty() => "nothing".to_owned(),
            None => text::some_of(targets, 30),
        };
        page.text(
            Tone::Plain,
            format!("Moves {moved}, wave by wave within the saved budget, with the writes of a step for each wave."),
        );
        page.text(
            Tone::Plain,
            "It stops early at a failure or a new drift, or when you pause or quit. The rollout stays paused.",
        );
        Ok(Self::StepUntil(until, Window::of(page, window::keys(&[("y", "step"), ("n", "cancel")]))))
    }

    pub fn promote(promote: Promote, notes: &[String], rehearsal: Option<&Rehearsal>, cx: &Context) -> Self {
        let mut page = Page::titled(super::confirm::question(&format!("Promote {}", promote.rollout), cx));
        notes.iter().for_each(|note| page.text(Tone::Plain, note));
        page.text(
            Tone::Plain,
            "It stops when anyone pauses the rollout, or when you quit. The rollout then stays held.",
        );
        if let Some(rehearsal) = rehearsal {
            wording::rehearsal::add_to_confirmation(&mut page, rehearsal);
            wording::rehearsal::add_diffs(&mut page, rehearsal, |_| true);
        }
        Self::Promote(promote, Window::of(page, window::keys(&[("y", "promote"), ("n", "cancel")])))
    }

    /// Whether it waits for the server, and not for the user.
    pub fn is_waiting(&self) -> bool {
        matches!(self, Self::Confirm(confirmation) if confirmation.is_waiting())
            || matches!(self, Self::Upkeep(question) if question.outlook.is_none())
    }

    pub fn shift(&mut self, motion: Motion) {
        match self {
            Self::Menu(menu) => menu.cursor.shift(motion),
            Self::Help(window)
            | Self::StepUntil(_, window)
            | Self::Promote(_, window)
            | Self::Upkeep(super::UpkeepQuestion { window, .. })
            | Self::Confirm(Confirmation { window, .. }) => window.document.shift(motion),
        }
    }

    pub fn press(&mut self, key: KeyEvent, command: Option<Command>) -> Reply {
        if let Some(motion) = command.and_then(Motion::of) {
            self.shift(motion);
            return Reply::Stay;
        }
        match (self, command) {
            (_, Some(Command::Back))
            | (Self::Help(_), Some(Command::Help | Command::Open))
            | (Self::Menu(_), Some(Command::Menu)) => Reply::Close,
            (Self::Menu(menu), Some(command)) => menu.choose(command),
            (Self::Help(_), Some(command)) => Reply::Run(command),
            (Self::Help(_) | Self::Menu(_), None) => Reply::Stay,
            _ if key.code == KeyCode::Char('n') => Reply::Close,
            (Self::Upkeep(question), _) => question.press(key),
            (Self::Confirm(confirmation), _) => confirmation.press(key),
            (Self::StepUntil(_, window) | Self::Promote(_, window), _) if window::is_yes(key) && window.was_drawn => {
                Reply::Confirm
            }
            (Self::StepUntil(..) | Self::Promote(..), _) => Reply::Stay,
        }
    }

    pub fn draw(&mut self, canvas: &mut Canvas, body: Rect, cx: &Context) {
        match self {
            Self::Help(window) => window.draw(canvas, body, 100),
            Self::Menu(menu) => menu.draw(canvas, body),
            Self::Upkeep(question) => question.draw(canvas, body, cx),
            Self::Confirm(confirmation) => confirmation.draw(canvas, body, cx),
            Self::StepUntil(_, window) | Self::Promote(_, window) => window.draw(canvas, body, 90),
        }
    }
}
