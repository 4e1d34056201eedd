//! A promotion from the dashboard: its flags, its confirmation, and its end.

use clap::Parser;

use super::{
    App,
    background::{AtExit, Job, TaskResult},
    popups::{Confirmation, Popup},
    prompt::Purpose,
    signal::Signal,
};
use crate::{
    actions::{
        Operator, Requester,
        promote::{Ending, Options, Promote},
    },
    api::{Problem, RolloutRef, command},
    page::{Line, Tone},
    rollout::Action,
};

fn options(typed: &str) -> Result<Options, Problem> {
    let retry = |cause: String| Problem::new(cause, "press the key again; `rollscope promote --help` lists the flags");
    let words = shell_words::split(typed).map_err(|error| retry(error.to_string()))?;
    Options::try_parse_from(words)
        .map_err(|error| retry(error.to_string().split("\n\n").next().unwrap_or_default().replace("error: ", "")))
}

impl App {
    pub(super) fn ask_promotion(&mut self, rollout: RolloutRef) {
        let usual =
            if self.context().is_demo() { "--bake 15s --on-failure undo" } else { "--bake 5m --on-failure hold" };
        self.ask(Purpose::Promote(rollout), usual.to_owned());
    }

    pub(super) fn propose_promotion(&mut self, rollout: RolloutRef, typed: &str) {
        let Some(operator) = self.operator() else { return };
        let mut promote = match options(typed).and_then(|options| options.promotion(false)) {
            Ok(promotion) => promotion(rollout.clone()),
            Err(problem) => return self.complain(&problem),
        };
        self.promotion_flags = shell_words::split(typed).unwrap_or_default();
        promote.checks.extend(self.dashboard.checks.iter().cloned());
        self.acting.confirmations += 1;
        let number = self.acting.confirmations;
        self.popup = Some(Popup::Confirm(Confirmation::new(
            number,
            Action::pause(""),
            Requester::Person,
            vec![rollout.clone()],
        )));
        self.acting.in_background(async move {
            let notes = promote.preview(&operator.planner()).await;
            let rehearsal = promote.consequences(&operator.sources()).await;
            TaskResult::Previewed(number, promote, Box::new(notes.map(|notes| (notes, rehearsal))))
        });
    }

    pub(super) fn ask_about_promotion(
        &mut self,
        number: u64,
        promote: Promote,
        notes: Result<super::background::Foreseen, Problem>,
    ) {
        match self.take_confirmation(number).map(|_| notes) {
            Some(Ok((notes, rehearsal))) => {
                self.popup = Some(Popup::promote(promote, &notes, rehearsal.as_ref(), &self.context()))
            }
            Some(Err(problem)) => self.complain(&problem),
            None => {}
        }
    }

    pub(super) fn start_promotion(&mut self, promote: Promote, operator: Operator) {
        let again =
            Some(self.promotion_flags.iter().fold(command!("rollscope promote {}", promote.rollout), |again, word| {
                again.and(command!("{}", word))
            }));
        let job = Job { what: format!("the promotion of {}", promote.rollout), again, at_exit: AtExit::Stops };
        let closing = self.acting.closing();
        self.say(Line::of(Tone::Busy, format!("Promoting {}. Its row shows the progress.", promote.rollout)));
        self.acting.start(job, async move {
            let ended = async {
                promote.rehearse(&operator).await?;
                promote.run(&operator, closing).await
            };
            let ended = ended.await.map(|(ending, record)| (ending, record.status));
            TaskResult::Promoted(promote.rollout, ended)
        });
    }

    pub(super) fn end_promotion(&mut self, rollout: &RolloutRef, ended: Result<(Ending, String), Problem>) {
        self.signals.push(Signal::Bell);
        match ended {
            Ok((ending, status)) => {
                let tone = if ending == Ending::Promoted { Tone::Good } else { Tone::Bad };
                self.tell(Line::of(tone, format!("The promotion of {rollout} has ended: {status}.")));
            }
            Err(problem) => self.tell(super::panes::advice::complaint(&problem, &self.context())),
        }
    }
}
