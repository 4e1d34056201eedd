//! The question that comes before an action's writes.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::Rect;

use super::{
    Reply,
    many::{self, Standing},
    window::{self, Window},
};
use crate::{
    actions::{Requester, many::Plan},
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
    pub requester: Requester,
    pub rollouts: Vec<RolloutRef>,
    pub window: Window,
    /// Says that a kind could not be listed, so that `rollouts` may lack some that were meant.
    pub missed: Option<Line>,
    plans: Vec<Plan>,
    stage: Stage,
    raw: bool,
    /// For many rollouts: how each plan stands, as it was last drawn, and whether each is shown in full.
    standings: Vec<(Standing, String)>,
    shows_details: bool,
    /// The doubtful plans are left out.
    writes_only_safe: bool,
}

pub fn question(what: &str, cx: &Context) -> Line {
    Line::of(Tone::Strong, format!("{what} on ")).and(Tone::Warning, &cx.dashboard.name).and(Tone::Strong, "?")
}

/// Warnings about the stock controller do not hold where one of our loops has taken its place.
fn runs_own_loop(rollout: &RolloutRef, cx: &Context) -> bool {
    let loops = cx.dashboard.reconciler.iter().flat_map(|reconciler| reconciler.status().loops);
    loops.into_iter().any(|each| {
        Some(each.name) == systems::of(rollout).own_loop().map(|own| own.name()) && each.health == LoopHealth::Running
    })
}

impl Confirmation {
    pub fn new(number: u64, action: Action, requester: Requester, rollouts: Vec<RolloutRef>) -> Self {
        Self {
            number,
            action,
            requester,
            rollouts,
            window: Window::default(),
            missed: None,
            plans: Vec::new(),
            stage: Stage::Planning,
            raw: false,
            standings: Vec::new(),
            shows_details: false,
            writes_only_safe: false,
        }
    }

    pub fn ask(&mut self, plans: Vec<Plan>, stage: Stage) {
        self.rollouts = plans.iter().map(|plan| plan.rollout.clone()).collect();
        self.standings.clear();
        self.plans = plans;
        self.stage = stage;
        self.window = Window::default();
    }

    pub fn start_writing(&mut self) -> Vec<Plan> {
        self.stage = Stage::Writing;
        let mut plans = std::mem::take(&mut self.plans);
        if self.writes_only_safe {
            let mut is_doubtful = self.standings.iter().map(|(standing, _)| standing.is_doubtful());
            plans.retain(|_| is_doubtful.next() == Some(false));
            self.rollouts = plans.iter().map(|plan| plan.rollout.clone()).collect();
        }
        plans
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

    fn is_of_many(&self) -> bool {
        self.plans.len() > 1
    }

    /// How many of the plans that would write are safe, and how many are not.
    fn safe_and_doubtful(&self) -> (usize, usize) {
        let count =
            |is_meant: fn(Standing) -> bool| self.standings.iter().filter(|(standing, _)| is_meant(*standing)).count();
        (count(|standing| matches!(standing, Standing::Noteworthy | Standing::Plain)), count(Standing::is_doubtful))
    }

    /// The keys that confirm, each with its words.
    fn agreements(&self) -> Vec<(char, String)> {
        match self.safe_and_doubtful() {
            _ if self.to_write().next().is_none() => Vec::new(),
            (0, 1..) => vec![('A', "all".to_owned())],
            (safe, 1..) => vec![('y', format!("the {}", text::count(safe, "safe one"))), ('A', "all".to_owned())],
            _ if self.overrules() => vec![('!', "do it all the same".to_owned())],
            _ => vec![('y', self.action.verb().to_owned())],
        }
    }

    pub fn press(&mut self, key: KeyEvent) -> Reply {
        let agreement = self.agreements().into_iter().find(|(letter, _)| window::is_key(key, *letter));
        match (key.code, &self.action) {
            _ if self.stage == Stage::Writing => Reply::Stay,
            _ if let Some((letter, _)) = agreement => {
                self.writes_only_safe = letter == 'y' && self.is_of_many();
                self.window.agree()
            }
            (KeyCode::Char('y'), _) if self.stage == Stage::Planning => Reply::TooSoon,
            _ if self.to_write().next().is_none() => Reply::Cancel,
            (KeyCode::Char('P'), Action::Undo { .. }) => Reply::TogglePruning,
            (KeyCode::Char('e'), Action::Pause(note)) => Reply::EditReason(note.reason.clone()),
            (KeyCode::Char('t'), Action::Pause(note)) => Reply::EditTag(note.tag.clone()),
            (KeyCode::Char('v'), _) => {
                self.raw ^= true;
                self.window.document.rewind();
                Reply::Stay
            }
            (KeyCode::Tab, _) if self.is_of_many() => {
                self.shows_details ^= true;
                self.window.document.rewind();
                Reply::Stay
            }
            _ => Reply::Cancel,
        }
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
        let is_brief = self.is_of_many() && !self.shows_details && !self.raw;
        if is_brief {
            many::add(&mut page, &self.plans, &self.standings);
        }
        for (rollout, proposal) in self.to_write() {
            for leak in proposal.leaks.iter().filter(|_| !runs_own_loop(rollout, cx)) {
                leaks.extend((!leaks.contains(&leak)).then_some(leak));
            }
            if is_brief {
                continue;
            }
            let mut own = Page::default();
            let versions = cx.cache.known_versions(rollout).unwrap_or_default();
            let repeats_title = proposal.summary == format!("{verb} {rollout}");
            let what = if repeats_title { rollout.to_string() } else { proposal.summary.clone() };
            own.line(Line::join([Line::of(Tone::Strong, what), Line::plain(&proposal.effect)], ": "));
            if self.raw {
                page.rows.append(&mut own.rows);
                wording::proposal::writes(&mut page, proposal, true);
                page.rows.push(Row::Blank);
                continue;
            }
            wording::proposal::changes(&mut own, proposal, &versions);
            proposal.objections.iter().for_each(|objection| own.text(Tone::Bad, format!("  ! {}", objection.words())));
            proposal.notes.iter().for_each(|note| own.text(Tone::Warning, format!("  ! {note}")));
            wording::proposal::consequences(&mut own, proposal);
            page.rows.extend(own.retold(|text| versions.retell(text)).rows);
        }
        if !self.raw {
            // Each leak of many rollouts can name clusters of its own.
            self.add_rest(&mut page, &leaks[..leaks.len().min(if is_brief { 3 } else { usize::MAX })], is_brief);
            self.to_write()
                .filter(|_| !is_brief)
                .for_each(|(_, proposal)| wording::proposal::diffs(&mut page, proposal));
        }
        page
    }

    fn add_rest(&self, page: &mut Page, leaks: &[&String], is_brief: bool) {
        let count = |each: fn(&Proposal) -> usize| self.to_write().map(|(_, proposal)| each(proposal)).sum::<usize>();
        page.rows.push(Row::Blank);
        for plan in self.plans.iter().filter(|_| !is_brief) {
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
        // They are worked out once, so that `y` means what was on screen.
        if self.is_of_many() && self.standings.is_empty() {
            let is_by_tag = matches!(self.requester, Requester::Tag(_));
            self.standings = self.plans.iter().map(|plan| many::standing(plan, &self.action, is_by_tag, cx)).collect();
        }
        let agreements: Vec<_> = self.agreements().into_iter().map(|(key, words)| (key.to_string(), words)).collect();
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
                let mut keys: Vec<_> = agreements.iter().map(|(key, words)| (key.as_str(), words.as_str())).collect();
                keys.extend(
                    self.is_of_many().then_some(("tab", if self.shows_details { "summary" } else { "details" })),
                );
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
        self.window.draw(canvas, body, if self.raw { 120 } else { 96 });
    }
}
