//! The question that comes before an action's writes.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::Rect;

use super::{
    Reply,
    window::{self, Window},
};
use crate::{
    actions::{Mandate, many::Plan},
    api::{RolloutRef, pause::PauseNote, text},
    observe::reconciler::LoopHealth,
    page::{Line, Page, Row, Tone},
    rollout::{Action, Objection, Proposal, wording},
    systems,
    ui::{context::Context, widgets::Canvas},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stage {
    Planning,
    Asking,
    /// The plans differ from those that were confirmed a moment ago.
    AskingAgain,
    Writing,
}

pub struct Confirmation {
    /// Tells its answers from those for a confirmation that was cancelled.
    pub number: u64,
    pub action: Action,
    pub mandate: Mandate,
    pub rollouts: Vec<RolloutRef>,
    pub window: Window,
    /// Says that a kind could not be listed, so that `rollouts` may lack some that were meant.
    pub missed: Option<Line>,
    plans: Vec<Plan>,
    stage: Stage,
    raw: bool,
}

pub fn question(what: &str, cx: &Context) -> Line {
    Line::of(Tone::Strong, format!("{what} on ")).and(Tone::Bad, &cx.dashboard.name).and(Tone::Strong, "?")
}

/// Warnings about the stock controller do not hold where one of our loops has taken its place.
fn runs_own_loop(rollout: &RolloutRef, cx: &Context) -> bool {
    let loops = cx.dashboard.reconciler.iter().flat_map(|reconciler| reconciler.status().loops);
    loops.into_iter().any(|each| {
        Some(each.name) == systems::of(rollout).own_loop().map(|own| own.name()) && each.health == LoopHealth::Running
    })
}

impl Confirmation {
    pub fn new(number: u64, action: Action, mandate: Mandate, rollouts: Vec<RolloutRef>) -> Self {
        Self {
            number,
            action,
            mandate,
            rollouts,
            window: Window::default(),
            missed: None,
            plans: Vec::new(),
            stage: Stage::Planning,
            raw: false,
        }
    }

    pub fn ask(&mut self, plans: Vec<Plan>, stage: Stage) {
        self.rollouts = plans.iter().map(|plan| plan.rollout.clone()).collect();
        (self.plans, self.stage, self.window) = (plans, stage, Window::default());
    }

    pub fn start_writing(&mut self) -> Vec<Plan> {
        self.stage = Stage::Writing;
        std::mem::take(&mut self.plans)
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.stage, Stage::Planning | Stage::Writing)
    }

    fn to_write(&self) -> impl Iterator<Item = (&RolloutRef, &Proposal)> {
        self.plans.iter().filter_map(|plan| {
            Some((&plan.rollout, plan.proposal.as_ref().ok().filter(|proposal| !proposal.writes.is_empty())?))
        })
    }

    /// What a habit of pressing `y` must not do: ship a release that has failed, or go past the budget.
    fn overrules(&self) -> bool {
        let mut objections = self.to_write().flat_map(|(_, proposal)| &proposal.objections);
        objections
            .any(|objection| matches!(objection, Objection::Failed(..) | Objection::Budget(_) | Objection::StaleRun(_)))
    }

    pub fn press(&mut self, key: KeyEvent) -> Reply {
        match (key.code, &self.action) {
            _ if self.to_write().next().is_none() || !self.window.was_drawn => {}
            (KeyCode::Char('!'), _) if self.overrules() => return Reply::Confirm,
            _ if window::is_yes(key) && !self.overrules() => return Reply::Confirm,
            (KeyCode::Char('P'), Action::Undo { .. }) => return Reply::TogglePruning,
            (KeyCode::Char('e'), Action::Pause(note)) => return Reply::EditReason(note.reason.clone()),
            (KeyCode::Char('t'), Action::Pause(note)) => return Reply::EditTag(note.tag.clone()),
            (KeyCode::Char('v'), _) => {
                self.raw ^= true;
                self.window.document.rewind();
            }
            _ => {}
        }
        Reply::Stay
    }

    fn page(&self, cx: &Context) -> Page {
        let verb = text::capitalized(self.action.verb());
        let mut page = Page::titled(match &self.to_write().collect::<Vec<_>>()[..] {
            [] => Line::of(Tone::Strong, format!("Nothing to {}", self.action.verb())),
            [(rollout, _)] => question(&format!("{verb} {rollout}"), cx),
            several => question(&format!("{verb} {} rollouts", several.len()), cx),
        });
        if self.stage == Stage::AskingAgain {
            page.text(Tone::Warning, "Things have changed since you confirmed, so this was not written.");
        }
        if let Some(missed) = &self.missed {
            page.line(missed.clone());
        }
        let mut leaks = Vec::new();
        for (rollout, proposal) in self.to_write() {
            let versions = cx.cache.known_versions(rollout).unwrap_or_default();
            let repeats_title = proposal.summary == format!("{verb} {rollout}");
            let what = if repeats_title { rollout.to_string() } else { proposal.summary.clone() };
            page.line(Line::join([Line::of(Tone::Strong, what), Line::plain(&proposal.effect)], ": "));
            if self.raw {
                wording::proposal::writes(&mut page, proposal, true);
                page.rows.push(Row::Blank);
                continue;
            }
            wording::proposal::changes(&mut page, proposal, &versions);
            proposal.objections.iter().for_each(|objection| page.text(Tone::Bad, format!("  ! {}", objection.words())));
            proposal.notes.iter().for_each(|note| page.text(Tone::Warning, format!("  ! {note}")));
            wording::proposal::consequences(&mut page, proposal);
            for leak in proposal.leaks.iter().filter(|_| !runs_own_loop(rollout, cx)) {
                leaks.extend((!leaks.contains(&leak)).then_some(leak));
            }
        }
        if !self.raw {
            self.add_rest(&mut page, &leaks);
            self.to_write().for_each(|(_, proposal)| wording::proposal::diffs(&mut page, proposal));
        }
        page
    }

    fn add_rest(&self, page: &mut Page, leaks: &[&String]) {
        let count = |each: fn(&Proposal) -> usize| self.to_write().map(|(_, proposal)| each(proposal)).sum::<usize>();
        page.rows.push(Row::Blank);
        for plan in &self.plans {
            match &plan.proposal {
                Ok(proposal) if proposal.writes.is_empty() => {
                    page.text(Tone::Plain, format!("Skipped: {}", proposal.summary))
                }
                Ok(_) => {}
                Err(problem) => {
                    page.text(Tone::Bad, format!("Cannot {} {}: {}", self.action.verb(), plan.rollout, problem.cause))
                }
            }
        }
        leaks.iter().for_each(|leak| page.text(Tone::Warning, format!("! {leak}")));
        if count(|_| 1) > 0 {
            let wake_up = if count(|proposal| proposal.wake_up.len()) > 0 {
                " If the controller does not move by itself, another write wakes it.".to_owned()
            } else if count(|proposal| usize::from(proposal.continues)) > 0 {
                format!(" {}", wording::proposal::LATER_WRITES)
            } else {
                String::new()
            };
            page.text(
                Tone::Plain,
                format!(
                    "This sends {} and {}.{wake_up}",
                    text::count(
                        count(|proposal| proposal.fences.len()
                            + proposal.writes.len()
                            + usize::from(proposal.gives_up_fields)),
                        "write"
                    ),
                    text::count(count(|_| 1), "Event")
                ),
            );
        }
        if let Action::Pause(PauseNote { reason, tag }) = &self.action {
            if !tag.is_empty() {
                page.line(Line::plain("Tag: ").and(Tone::Strong, tag));
            }
            page.line(Line::plain("Reason: ").then(if reason.is_empty() {
                Line::faint("none given")
            } else {
                Line::of(Tone::Strong, reason)
            }));
        }
    }

    pub fn draw(&mut self, canvas: &mut Canvas, body: Rect, cx: &Context) {
        let waiting = |words: &str| {
            let mut page = Page::titled(Line::of(Tone::Strong, "One moment"));
            page.text(Tone::Plain, format!("{words} {}…", text::some_of(&self.rollouts, 3)));
            page
        };
        let (page, keys) = match self.stage {
            Stage::Planning => (waiting("Reading"), vec![("esc", "cancel")]),
            Stage::Writing if matches!(self.action, Action::Undo { .. } | Action::Start { .. }) => (
                waiting("Writing, and then waiting for the hub. The last line says how far it is:"),
                vec![("esc", "hide; it goes on")],
            ),
            Stage::Writing => {
                (waiting("Checking against the server, then writing"), vec![("esc", "hide; the write goes on")])
            }
            _ if self.to_write().next().is_none() => (self.page(cx), vec![("esc", "close")]),
            _ => {
                let mut keys =
                    vec![if self.overrules() { ("!", "do it all the same") } else { ("y", self.action.verb()) }];
                match self.action {
                    Action::Pause(_) => keys.extend([("e", "edit reason"), ("t", "tag")]),
                    Action::Undo { prune, .. } => keys.push(("P", if prune { "keep added objects" } else { "prune" })),
                    _ => {}
                }
                keys.extend([("v", if self.raw { "summary" } else { "raw patches" }), ("n", "cancel")]);
                (self.page(cx), keys)
            }
        };
        self.window.document.show(page);
        self.window.document.heading.legend = window::keys(&keys);
        self.window.draw(canvas, body, if self.raw { 120 } else { 90 });
    }
}
