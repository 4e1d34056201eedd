//! The kinds of popup, and what they have in common.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::Rect;

use super::{
    Confirmation, Reply, help,
    menu::Menu,
    window::{self, Window},
};
use crate::{
    actions::{StepUntil, promote::Promote},
    api::{Name, Problem, RolloutRef, text},
    page::{Line, Page, Tone},
    rollout::{rehearsal::Rehearsal, wording},
    ui::{
        Exit,
        background::{AtExit, Job},
        context::Context,
        keys::Command,
        launch::Launch,
        place::Subject,
        widgets::{Canvas, Motion},
    },
};

pub enum Popup {
    Help(Window),
    Menu(Menu),
    Confirm(Confirmation),
    Ask(Pending, Window),
    Upkeep(super::UpkeepQuestion),
}

/// What a plain question is about.
pub enum Pending {
    /// With the selector as it was typed.
    StepUntil(StepUntil, String),
    Promote(Promote),
    Freeze,
    Leave(Exit),
    Launch(Launch),
}

impl Popup {
    fn ask(pending: Pending, page: Page, verb: &str) -> Self {
        Self::Ask(pending, Window::of(page, window::keys(&[("y", verb), ("n", "cancel")])))
    }

    pub fn freeze(cx: &Context) -> Self {
        let mut page = Page::titled(super::confirm::question("Freeze the loops", cx));
        page.text(Tone::Plain, "They keep planning and keep their Leases, and write nothing else. No rollout that they run moves until you unfreeze them.");
        Self::ask(Pending::Freeze, page, "freeze")
    }

    pub fn leave<'a>(exit: Exit, running: impl Iterator<Item = &'a Job>) -> Self {
        let verb = if exit == Exit::Quit { "quit" } else { "leave" };
        let mut page = Page::titled(Line::of(Tone::Strong, format!("{} now?", text::capitalized(verb))));
        for job in running {
            match job.at_exit {
                AtExit::Finishes => page.text(Tone::Plain, format!("It waits a moment for {}.", job.what)),
                AtExit::Stops | AtExit::IsCutOff => {
                    page.text(Tone::Warning, format!("That stops {}.", job.what));
                    page.text(Tone::Plain, format!("  {}", job.way_on()));
                }
            }
        }
        page.text(Tone::Plain, "Writes that are on their way finish first.");
        Self::ask(Pending::Leave(exit), page, verb)
    }

    pub fn launch(launch: Launch, cx: &Context) -> Self {
        let mut page = Page::titled(super::confirm::question(&format!("Run {}", launch.name), cx));
        page.text(Tone::Warning, "Your config file says that it writes.");
        launch.lines().for_each(|line| page.text(Tone::Plain, format!("  {line}")));
        Self::ask(Pending::Launch(launch), page, "run")
    }

    pub fn strategies(strategies: Vec<(Name, String)>, release: Option<String>) -> Self {
        Self::Menu(Menu::strategies(strategies, release))
    }

    pub fn is_question(&self) -> bool {
        !matches!(self, Self::Help(_) | Self::Menu(_))
    }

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
        Ok(Self::ask(Pending::StepUntil(until, typed.to_owned()), page, "step"))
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
        Self::ask(Pending::Promote(promote), page, "promote")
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
            | Self::Ask(_, window)
            | Self::Upkeep(super::UpkeepQuestion { window, .. })
            | Self::Confirm(Confirmation { window, .. }) => window.document.shift(motion),
        }
    }

    pub fn press(&mut self, key: KeyEvent, command: Option<Command>) -> Reply {
        let reply = match (&mut *self, command) {
            (_, Some(command)) if let Some(motion) = Motion::of(command) => {
                self.shift(motion);
                Reply::Stay
            }
            (_, Some(Command::Back))
            | (Self::Help(_), Some(Command::Help | Command::Open))
            | (Self::Menu(_), Some(Command::Menu)) => Reply::Close,
            (Self::Menu(menu), Some(command)) => menu.choose(command),
            (Self::Help(_), Some(command)) => Reply::Run(command),
            (Self::Help(_) | Self::Menu(_), None) => Reply::Close,
            _ if key.code == KeyCode::Char('n') => Reply::Close,
            (Self::Upkeep(question), _) => question.press(key),
            (Self::Confirm(confirmation), _) => confirmation.press(key),
            (Self::Ask(_, window), _) if window::is_key(key, 'y') => window.agree(),
            (Self::Ask(..), _) => Reply::Cancel,
        };
        if let (
            Reply::Stay,
            Self::Ask(_, window)
            | Self::Upkeep(super::UpkeepQuestion { window, .. })
            | Self::Confirm(Confirmation { window, .. }),
        ) = (&reply, self)
        {
            window.note_key();
        }
        reply
    }

    pub fn draw(&mut self, canvas: &mut Canvas, body: Rect, cx: &Context) {
        match self {
            Self::Help(window) => window.draw(canvas, body, 100),
            Self::Menu(menu) => menu.draw(canvas, body),
            Self::Upkeep(question) => question.draw(canvas, body, cx),
            Self::Confirm(confirmation) => confirmation.draw(canvas, body, cx),
            Self::Ask(_, window) => window.draw(canvas, body, 90),
        }
    }
}
