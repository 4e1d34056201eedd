//! The question that comes before a write.

use ratatui::{buffer::Buffer, layout::Rect};

use super::{Theme, pager::Pager};
use crate::{
    actions::{Outcome, StepUntil, Stop},
    api::{Labels, Problem, RolloutRef},
    page::{Line, Page, Tone},
    rollout::{Action, Proposal, wording},
};

pub struct Dialog {
    pub rollout: RolloutRef,
    pub stage: Stage,
    pub pager: Pager,
}

pub enum Stage {
    Reading(Action),
    /// `again` if this differs from what was confirmed a moment ago.
    Confirm {
        action: Action,
        proposal: Box<Proposal>,
        again: bool,
    },
    ConfirmBreakpoint(StepUntil, String),
    Writing,
}

pub enum News {
    Previewed(RolloutRef, Action, Result<Proposal, Problem>),
    Finished(RolloutRef, Action, Result<Outcome, Problem>),
    Progress(String),
    Stopped(Result<Stop, Problem>),
}

impl Dialog {
    pub fn hints(&self) -> Line {
        let key = |key, label| Line::of(Tone::Accent, key).and(Tone::Faint, format!(" {label}  "));
        match self.stage {
            Stage::Reading(_) => key("esc", "cancel"),
            Stage::Writing => key("esc", "hide; the write goes on"),
            _ => key("y", "confirm").then(key("n esc", "cancel")).then(key("j k", "scroll")),
        }
    }

    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect, theme: Theme, context: &str) {
        let question = |what: &str| {
            Page::titled(Line::of(Tone::Strong, format!("{what} on ")).and(Tone::Bad, context).and(Tone::Strong, "?"))
        };
        let page = match &self.stage {
            Stage::Reading(action) => {
                Page::titled(Line::faint(format!("Reading {} to plan the {}…", self.rollout, action.verb())))
            }
            Stage::Writing => {
                Page::titled(Line::faint(format!("Checking {} against the server, then writing…", self.rollout)))
            }
            Stage::Confirm { proposal, again, .. } => {
                let mut page = question(&proposal.summary);
                if *again {
                    page.head.push(Line::of(
                        Tone::Warning,
                        "Things have changed since you confirmed, so nothing was written.",
                    ));
                }
                wording::proposal::add(&mut page, proposal, true);
                page
            }
            Stage::ConfirmBreakpoint(_, targets) => {
                let mut page = question(&format!("Step {} to the breakpoint", self.rollout));
                page.text(Tone::Plain, format!("Moves {targets}, wave by wave within the saved budget, with the writes of a step for each wave."));
                page.text(
                    Tone::Faint,
                    "It stops early at a failure or a new drift, or when you pause or quit. The rollout stays paused.",
                );
                page
            }
        };
        self.pager.show(page, area.width.into(), |_| Labels::default());
        self.pager.draw(buffer, area, theme);
    }
}
