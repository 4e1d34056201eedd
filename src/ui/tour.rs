//! The demo's tour: one line that says which key to press next.

use super::{context::Context, keys::Command};
use crate::page::{Line, Tone};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cue {
    Command(Command),
    /// One of the demo's own keys.
    Key(char),
}

/// What ends each step, and the words before and after that key.
const STEPS: [(Cue, &str, &str); 8] = [
    (Cue::Command(Command::Open), "The top rollout is stuck, and a pane says why.  ", " opens it."),
    (Cue::Command(Command::Open), "Two clusters use up the budget. Press ", " to see one's manifests."),
    (Cue::Command(Command::Next), "On a cluster's manifests, ", " shows the same one on the next cluster."),
    (Cue::Key('V'), "It is a bad release. Press ", " to ship a working version."),
    (Cue::Command(Command::Matrix), "Press ", " to watch it recover, among all rollouts and clusters."),
    (Cue::Command(Command::Approve), "crp/ledger waits for an approval. Move to it and press ", "."),
    (Cue::Command(Command::NextPanel), "Press ", " for the controllers, which you can freeze and step."),
    (Cue::Command(Command::Menu), "That is all. ", " lists what you can do on any row."),
];

#[derive(Default)]
pub struct Tour(usize);

impl Tour {
    /// `None` after the last step.
    pub fn after(self, cue: Cue) -> Option<Self> {
        // A user who runs ahead is met where they are.
        let done = STEPS[self.0..].iter().position(|(own, ..)| *own == cue).map_or(0, |skipped| skipped + 1);
        Some(Self(self.0 + done)).filter(|tour| tour.0 < STEPS.len())
    }

    pub fn line(&self, cx: &Context) -> Line {
        let (cue, before, after) = STEPS[self.0];
        let key = match cue {
            Cue::Command(command) => cx.key(command).to_owned(),
            Cue::Key(key) => key.to_string(),
        };
        Line::of(Tone::Busy, format!("Tour {}/{} ", self.0 + 1, STEPS.len()))
            .and(Tone::Strong, before)
            .and(Tone::Accent, key)
            .and(Tone::Strong, after)
    }
}
