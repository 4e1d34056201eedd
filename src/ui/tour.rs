//! The demo's tour: one line that says which key to press next.

use super::{context::Context, keys::Command};
use crate::page::{Line, Tone};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cue<'a> {
    Command(Command),
    /// An action with this verb has been confirmed.
    Confirmed(&'a str),
    /// The rollout of this name has been opened from the prompt.
    Opened(&'a str),
}

struct Step {
    ends_with: Cue<'static>,
    /// Its key stands between the words.
    key: Command,
    words: [&'static str; 2],
}

const fn step(ends_with: Cue<'static>, before: &'static str, key: Command, after: &'static str) -> Step {
    Step { ends_with, key, words: [before, after] }
}

#[rustfmt::skip]
const STEPS: [Step; 11] = {
    use Command::*;
    [
        step(Cue::Command(Open), "payments is stuck, and the pane below says why. ", Open, " opens it."),
        step(Cue::Command(Open), "Two clusters fail. Press ", Open, " for what this one was sent."),
        step(Cue::Command(Open), "Press ", Open, " for the pods of the Deployment."),
        step(Cue::Confirmed("pause"), "The image's tag is wrong. Press ", Pause, " to pause, and then y."),
        step(Cue::Confirmed("undo"), "Press ", Undo, " to go back to 2.4, and then y."),
        step(Cue::Opened("ranker"), "Meanwhile, type ", Prompt, "ranker and enter, for a CloneSet."),
        step(Cue::Confirmed("change"), "Its partition holds it. Press ", Step, " for one more pod, and then y."),
        step(Cue::Opened("reports"), "Type ", Prompt, "reports and enter, to watch a timer run."),
        step(Cue::Command(Drift), "Press ", Drift, " for the hand edits on the members."),
        step(Cue::Command(Drain), "Press 2, then ", Drain, " to preview a drain. n cancels it."),
        step(Cue::Command(Rollouts), "That is all. Press ", Rollouts, " for the overview, and m on any row."),
    ]
};

#[derive(Default)]
pub struct Tour(usize);

impl Tour {
    /// `None` after the last step.
    pub fn after(self, cue: Cue) -> Option<Self> {
        // A user who runs a little ahead is met where they are.
        let done =
            STEPS[self.0..].iter().take(4).position(|step| step.ends_with == cue).map_or(0, |skipped| skipped + 1);
        Some(Self(self.0 + done)).filter(|tour| tour.0 < STEPS.len())
    }

    pub fn line(&self, cx: &Context) -> Line {
        let Step { key, words: [before, after], .. } = STEPS[self.0];
        Line::of(Tone::Busy, format!("Tour {}/{} ", self.0 + 1, STEPS.len()))
            .and(Tone::Strong, before)
            .and(Tone::Accent, cx.key(key))
            .and(Tone::Strong, after)
    }
}
