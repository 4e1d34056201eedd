//! A promotion from the dashboard: its flags, its confirmation, and its end.

use clap::Parser;

use super::{
    App,
    background::News,
    popups::{Confirmation, Popup},
    prompt::Purpose,
    signal::Signal,
};
use crate::{
    actions::{
        Mandate, Operator,
        promote::{Ending, Options, Promote},
    },
    api::{Problem, RolloutRef},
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
        promote.checks.extend(self.dashboard.checks.iter().cloned());
        self.acting.confirmations += 1;
        let number = self.acting.confirmations;
        self.popup =
            Some(Popup::Confirm(Confirmation::new(number, Action::pause(""), Mandate::Person, vec![rollout.clone()])));
        self.acting.in_background(async move {
            let notes = promote.preview(&operator.planner()).await;
            let rehearsal = promote.consequences(&operator.sources()).await;
            News::Previewed(number, promote, Box::new(notes.map(|notes| (notes, rehearsal))))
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
        let reporter = self.acting.reporter.clone();
        self.say(Line::of(Tone::Busy, format!("Promoting {}. Its row shows the progress.", promote.rollout)));
        while self.acting.promotions.try_join_next().is_some() {}
        self.acting.promotions.spawn(async move {
            let ended = async {
                promote.rehearse(&operator).await?;
                promote.run(&operator, std::future::pending()).await
            };
            let ended = ended.await.map(|(ending, record)| (ending, record.status));
            drop(reporter.send(News::Promoted(promote.rollout, ended)));
        });
    }

    pub(super) fn end_promotion(&mut self, rollout: &RolloutRef, ended: Result<(Ending, String), Problem>) {
        self.signals.push(Signal::Bell);
        match ended {
            Ok((ending, status)) => {
                let tone = if ending == Ending::Promoted { Tone::Good } else { Tone::Bad };
                self.say(Line::of(tone, format!("The promotion of {rollout} has ended: {status}.")));
            }
            Err(problem) => self.complain(&problem),
        }
    }
}
