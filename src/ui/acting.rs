//! From an action's key to its result: preview, confirmation, and the write in the background.

use crossterm::event::KeyCode;

use super::{
    Origin,
    app::{App, Signal},
    dialog::{Dialog, News, Stage},
    keys::Command,
    pager::Pager,
};
use crate::{
    actions::{Operator, Outcome, StepUntil, Stop},
    api::{Problem, RolloutRef, command, next_step, text},
    observe::Health,
    page::{Line, Tone},
    rollout::Action,
};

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
