//! The line that filters, commands, selectors and what-if settings are typed on.

use tui_input::Input;

use crate::{
    api::RolloutRef,
    page::{Line, Tone},
};

pub enum Purpose {
    Filter,
    Command,
    WhatIf(RolloutRef),
    Until(RolloutRef),
}

pub struct Prompt {
    pub purpose: Purpose,
    pub input: Input,
}

impl Prompt {
    fn label(&self) -> &'static str {
        match self.purpose {
            Purpose::Filter => "/",
            Purpose::Command => ":",
            Purpose::WhatIf(_) => "what if ",
            Purpose::Until(_) => "step until ",
        }
    }

    pub fn hint(&self) -> &'static str {
        match self.purpose {
            Purpose::Filter => "words, a|b, !inverse, -f fuzzy, -l env=prod · enter keeps · esc clears",
            Purpose::Command => "rollouts clusters drift causes · a rollout · ctx NAME · pause REASON · q",
            Purpose::WhatIf(_) => "edit the values · enter shows the waves · nothing is written",
            Purpose::Until(_) => "a label selector for the targets to stop before, such as env=prod",
        }
    }

    fn scroll(&self, width: usize) -> usize {
        self.input.visual_scroll(width.saturating_sub(self.label().len() + 1))
    }

    pub fn line(&self, width: usize) -> Line {
        Line::of(Tone::Accent, self.label())
            .and(Tone::Plain, self.input.value().chars().skip(self.scroll(width)).collect::<String>())
    }

    pub fn cursor(&self, width: u16) -> u16 {
        (self.label().len() + self.input.visual_cursor().saturating_sub(self.scroll(width.into()))).min(width.into())
            as u16
    }
}
