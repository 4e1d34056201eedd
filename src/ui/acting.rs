//! From an action's key to its result: preview, confirmation, and the write in the background.

use crossterm::event::KeyCode;
use ratatui::{buffer::Buffer, layout::Rect};

use super::{
    Origin, Theme,
    app::{App, Signal},
    keys::Command,
    pager::Pager,
};
use crate::{
    actions::{Operator, Outcome, StepUntil, Stop},
    api::{Labels, Problem, RolloutRef, command, next_step, text},
    observe::Health,
    page::{Line, Page, Tone, parts},
    rollout::{Action, Proposal},
};

pub struct Dialog {
    rollout: RolloutRef,
    stage: Stage,
    pub pager: Pager,
}

enum Stage {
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
                parts::proposal(&mut page, proposal, true);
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

impl App {
    pub(super) fn writable(&self) -> Result<Operator, Problem> {
        match (&self.operator, self.observer.health()) {
            (None, _) if self.origin == Origin::Live => Err(Problem::new(
                "this dashboard only watches",
                next_step!["start ", command!("rollscope control"), " to act"],
            )),
            (None, _) => Err(Problem::new(
                "a file cannot be changed",
                next_step!["start ", command!("rollscope control"), " on the hub, or try ", command!("rollscope demo")],
            )),
            (_, Health::Stale { failure, .. }) => Err(Problem::new(
                format!("nothing is written while the data is stale: {failure}"),
                "try again when the header says live",
            )),
            (Some(operator), _) => Ok(operator.clone()),
        }
    }

    fn in_background(&self, work: impl Future<Output = News> + Send + 'static) -> tokio::task::AbortHandle {
        let reporter = self.reporter.clone();
        tokio::spawn(async move { drop(reporter.send(work.await)) }).abort_handle()
    }

    pub(super) fn propose(&mut self, rollout: RolloutRef, action: Action) {
        if let Some((_, task)) = self.stepping.take_if(|(stepped, _)| *stepped == rollout) {
            task.abort();
            self.status = Line::plain(format!("Stopped stepping {rollout}; it stays paused."));
            return;
        }
        let operator = match self.writable() {
            Ok(operator) => operator,
            Err(problem) => return self.complain(&problem),
        };
        self.dialog =
            Some(Dialog { rollout: rollout.clone(), stage: Stage::Reading(action.clone()), pager: Pager::default() });
        self.in_background(async move {
            let proposal = operator.preview(&rollout, &action).await;
            News::Previewed(rollout, action, proposal)
        });
    }

    pub(super) fn propose_breakpoint(&mut self, rollout: RolloutRef, selector: &str) {
        let planned = selector
            .parse()
            .map_err(|cause| Problem::new(cause, "press the key again to retype it"))
            .and_then(|selector| {
                let breakpoint =
                    StepUntil { rollout: rollout.clone(), selector, stuck_after: self.observer.moment().stuck_after };
                let targets = breakpoint.targets(&self.report(&rollout))?;
                Ok(Stage::ConfirmBreakpoint(
                    breakpoint,
                    if targets.is_empty() { "nothing".to_owned() } else { text::some_of(targets, 30) },
                ))
            });
        match planned {
            Ok(stage) => self.dialog = Some(Dialog { rollout, stage, pager: Pager::default() }),
            Err(problem) => self.complain(&problem),
        }
    }

    /// Only `y` confirms: Enter is pressed too often, for other things, to be allowed to write.
    pub(super) fn answer(&mut self, key: KeyCode, command: Option<Command>) {
        if key == KeyCode::Char('n') || command == Some(Command::Back) {
            self.dialog = None;
        }
        let confirmable = |dialog: &mut Dialog| {
            key == KeyCode::Char('y') && !matches!(dialog.stage, Stage::Reading(_) | Stage::Writing)
        };
        let Some(Dialog { rollout, stage, .. }) = self.dialog.take_if(confirmable) else { return };
        let operator = match self.writable() {
            Ok(operator) => operator,
            Err(problem) => return self.complain(&problem),
        };
        match stage {
            Stage::Confirm { action, proposal, .. } => {
                self.dialog = Some(Dialog { rollout: rollout.clone(), stage: Stage::Writing, pager: Pager::default() });
                self.in_background(async move {
                    let outcome = operator.carry_out(&rollout, action.clone(), Some(*proposal)).await;
                    News::Finished(rollout, action, outcome)
                });
            }
            Stage::ConfirmBreakpoint(breakpoint, _) => {
                let reporter = self.reporter.clone();
                let task = self.in_background(async move {
                    News::Stopped(breakpoint.run(&operator, |step| drop(reporter.send(News::Progress(step)))).await)
                });
                if let Some((_, earlier)) = self.stepping.replace((rollout, task)) {
                    earlier.abort();
                }
            }
            Stage::Reading(_) | Stage::Writing => {}
        }
    }

    pub(super) fn hear(&mut self, news: News) {
        self.pressed = true;
        let confirm = |rollout, action, proposal, again| {
            Some(Dialog {
                rollout,
                stage: Stage::Confirm { action, proposal: Box::new(proposal), again },
                pager: Pager::default(),
            })
        };
        match news {
            News::Previewed(rollout, action, proposal) => {
                if self
                    .dialog
                    .take_if(|dialog| {
                        dialog.rollout == rollout && matches!(&dialog.stage, Stage::Reading(asked) if *asked == action)
                    })
                    .is_none()
                {
                    return;
                }
                match proposal {
                    Ok(proposal) if proposal.writes.is_empty() => self.status = Line::plain(proposal.summary),
                    Ok(proposal) => self.dialog = confirm(rollout, action, proposal, false),
                    Err(problem) => self.complain(&problem),
                }
            }
            News::Finished(rollout, action, outcome) => {
                let watching = self.dialog.take_if(|dialog| matches!(dialog.stage, Stage::Writing)).is_some();
                match outcome {
                    Ok(Outcome::Done { proposal, remarks }) => {
                        self.status = Line::of(Tone::Good, format!("Done: {}. ", proposal.summary))
                            .and(Tone::Warning, remarks.join(" "))
                    }
                    Ok(Outcome::Changed(proposal)) if watching && !proposal.writes.is_empty() => {
                        self.dialog = confirm(rollout, action, proposal, true)
                    }
                    // A question that appeared unasked could catch a `y` that was meant as "show YAML".
                    Ok(Outcome::Changed(proposal)) => {
                        self.status = Line::of(
                            Tone::Warning,
                            format!(
                                "Nothing was written, as things have changed. It would now be: {}",
                                proposal.summary
                            ),
                        )
                    }
                    Err(problem) => self.complain(&problem),
                }
            }
            News::Progress(step) => self.status = Line::of(Tone::Busy, step),
            News::Stopped(stop) => {
                self.stepping = None;
                self.signals.push(Signal::Bell);
                match stop {
                    Ok(Stop::Reached(words)) => self.status = Line::of(Tone::Good, format!("Stopped: {words}")),
                    Ok(Stop::Interrupted(words)) => {
                        self.status = Line::of(Tone::Bad, format!("Stopped early: {words}"))
                    }
                    Err(problem) => self.complain(&problem),
                }
            }
        }
    }
}
