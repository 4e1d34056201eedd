//! From an action's key to its result: preview, confirmation, and the writes in the background.

use std::collections::BTreeSet;

use futures::StreamExt;
use tokio::time::Instant;

use super::{
    App, Origin,
    app::Outdated,
    background::{AtExit, Job, TaskResult},
    keys::Command,
    popups::{Confirmation, Pending, Popup, Stage},
    prompt::Purpose,
    signal::Signal,
};
use crate::{
    actions::{
        Operator, Outcome, Requester, StepUntil, Stop,
        many::{self, Plan},
        waves::Tolerance,
    },
    api::{Problem, Record, RolloutRef, command, next_step, pause::PauseNote, text},
    cluster::Freshness,
    observe::Health,
    page::{Line, Tone},
    rollout::{Action, Destination, StepSize},
    state::{Criterion, Unlisted},
};

fn job_of(action: &Action, rollouts: &[RolloutRef]) -> Job {
    let what = format!("the {} of {}", action.verb(), text::one_or_count(rollouts, "rollout"));
    let (again, at_exit) = match (action, rollouts) {
        (Action::Undo { .. }, [rollout]) => (Some(command!("rollscope undo {}", rollout)), AtExit::IsCutOff),
        (Action::Start { strategy, revision }, [rollout]) => {
            let start = command!("rollscope start {} --strategy {}", rollout, strategy);
            (
                Some(revision.iter().fold(start, |start, named| start.and(command!("--revision {}", named)))),
                AtExit::IsCutOff,
            )
        }
        _ => (None, AtExit::Finishes),
    };
    Job { what, again, at_exit }
}

impl App {
    /// Says why not, if nothing may be written.
    pub(super) fn operator(&mut self) -> Option<Operator> {
        let problem = match (&self.dashboard.operator, self.dashboard.observer.health()) {
            (None, _) if self.dashboard.origin == Origin::Live => Problem::new(
                "this dashboard only watches",
                next_step!["start ", command!("rollscope control"), " to act"],
            ),
            (None, _) => Problem::new(
                "a file cannot be changed",
                next_step!["start ", command!("rollscope control"), " on the hub, or try ", command!("rollscope demo")],
            ),
            (_, Health::Stale { failure, .. }) => Problem::new(
                format!("nothing is written while the data is stale: {failure}"),
                "try again when the header says live",
            ),
            (Some(operator), _) => return Some(operator.clone()),
        };
        self.complain(&problem);
        None
    }

    pub(super) fn act(&mut self, command: Command) {
        if self.operator().is_none() {
            return;
        }
        let rollouts = self.acted_on();
        let subject = self.subject();
        let past_partition = rollouts
            .first()
            .filter(|_| rollouts.len() == 1)
            .and_then(|only| super::offers::past_partition(command, only, &self.context()));
        match (command, &rollouts[..]) {
            _ if let Some(action) = past_partition => self.propose(action),
            (Command::Pause, _) => self.propose(Action::pause("")),
            (Command::Resume, _) | (_, []) => self.propose(Action::Resume),
            (_, [_, _, ..]) => self
                .complain(&Problem::new("only pause and resume take several rollouts", "press esc to clear the marks")),
            (Command::Approve, _) => self.propose(Action::Approve),
            (Command::Undo, _) => self.propose(Action::Undo {
                to: subject.release.map_or(Destination::LastGood, Destination::Named),
                prune: false,
            }),
            (Command::Step, _) => self.propose(Action::Step(StepSize::One)),
            (Command::StepWave, _) => self.propose(Action::Step(StepSize::Wave)),
            (Command::Promote, [rollout]) => self.ask_promotion(rollout.clone()),
            (Command::Start, [rollout]) => self.list_strategies(rollout.clone(), subject.release),
            (Command::StepUntil, [rollout]) => self.ask(Purpose::Until(rollout.clone()), String::new()),
            _ => match subject.name {
                Some(name) => self.propose(Action::Step(StepSize::Forced(vec![name]))),
                None => {
                    self.complain(&Problem::new("no cluster or pod is selected", "open the rollout and move to one"))
                }
            },
        }
    }

    pub(super) fn propose(&mut self, action: Action) {
        self.screen().0.panes().cursor.held = true;
        let mut rollouts = self.acted_on();
        if action == Action::Resume && rollouts.len() > 1 {
            // One resume lifts the pause of all the bindings of a policy.
            let cx = self.context();
            let mut policies = BTreeSet::new();
            rollouts.retain(|rollout| {
                cx.targets(rollout)
                    .and_then(|targets| targets.policy.as_ref())
                    .is_none_or(|policy| policies.insert(policy))
            });
        }
        if let Some((rollout, task)) = self.acting.stepping.take_if(|(stepped, _)| rollouts.contains(stepped)) {
            task.abort();
            self.say(Line::plain(format!("Stopped stepping {rollout}; it stays paused.")));
        } else if rollouts.is_empty() {
            self.say(Line::plain("Select a rollout first."));
        } else {
            self.plan_action(action, rollouts, Requester::Person);
        }
    }

    pub(super) fn change_note(&mut self, change: impl FnOnce(&mut PauseNote)) {
        if let Some(Popup::Confirm(Confirmation { action: Action::Pause(mut note), rollouts, .. })) = self.popup.take()
        {
            change(&mut note);
            self.plan_action(Action::Pause(note), rollouts, Requester::Person);
        }
    }

    pub(super) fn toggle_pruning(&mut self) {
        if let Some(Popup::Confirm(Confirmation { action: Action::Undo { to, prune }, rollouts, .. })) =
            self.popup.take()
        {
            self.plan_action(Action::Undo { to, prune: !prune }, rollouts, Requester::Person);
        }
    }

    pub(super) fn resume_tagged(&mut self, tag: &str) {
        let summaries = self.dashboard.observer.summaries().values();
        let tagged = summaries.filter(|summary| summary.has_tag(tag));
        match tagged.map(|summary| summary.rollout.clone()).collect::<Vec<_>>() {
            none if none.is_empty() => match self.missed(Criterion::PauseTag) {
                Some(problem) => self.complain(&problem),
                None => self.say(Line::plain(format!("No rollout has a pause with the tag {tag}."))),
            },
            rollouts => self.plan_action(Action::Resume, rollouts, Requester::Tag(tag.to_owned())),
        }
    }

    /// Why a choice of many rollouts may lack some.
    fn missed(&self, criterion: Criterion) -> Option<Problem> {
        let observer = &self.dashboard.observer;
        Unlisted::of(observer.state(), observer.scope(), criterion).check().err()
    }

    fn list_strategies(&mut self, rollout: RolloutRef, release: Option<String>) {
        let observer = &self.dashboard.observer;
        let Some(runs) = crate::systems::of(&rollout).staged_runs(observer.state(), &rollout) else {
            return self.complain(&Action::needs_external_placement());
        };
        let query = runs.strategies(&rollout);
        let reader = observer.reader();
        let last = runs.last_strategy(observer.state(), &rollout);
        self.acting.confirmations += 1;
        let number = self.acting.confirmations;
        self.popup = Some(Popup::Confirm(Confirmation::new(number, Action::Approve, Requester::Person, vec![rollout])));
        self.acting.in_background(async move {
            let strategy = |record: &Record| {
                let body = record.body().unwrap_or_default();
                let stages =
                    body["spec"]["stages"].as_array().into_iter().flatten().filter_map(|stage| stage["name"].as_str());
                let used = if last.as_ref() == Some(&record.meta().name) { "; the last run's" } else { "" };
                (record.meta().name.clone(), format!("{}{used}", stages.collect::<Vec<_>>().join(" → ")))
            };
            let mut listed = reader.list(&query, Freshness::Cached).await;
            listed.iter_mut().for_each(|all| all.sort_by_key(|one| last.as_ref() != Some(&one.meta().name)));
            let unread = |failure| {
                Problem::new(format!("cannot list the strategies: {failure}"), "name one with :start STRATEGY")
            };
            TaskResult::Strategies(
                number,
                release,
                listed.map(|records| records.iter().map(strategy).collect()).map_err(unread),
            )
        });
    }

    pub(super) fn propose_run(&mut self, typed: &str) {
        let (strategy, revision) =
            typed.split_once(' ').map_or((typed, None), |(strategy, revision)| (strategy, Some(revision.trim())));
        self.propose(Action::Start { strategy: strategy.into(), revision: revision.map(str::to_owned) });
    }

    fn plan_action(&mut self, action: Action, rollouts: Vec<RolloutRef>, requester: Requester) {
        let Some(operator) = self.operator() else { return };
        self.acting.confirmations += 1;
        let number = self.acting.confirmations;
        let planner = operator.under(requester.clone()).planner();
        let missed = match requester {
            Requester::Tag(_) => self.missed(Criterion::PauseTag),
            _ if self.shows_marks() && !self.marks.is_empty() => self.missed(Criterion::OwnObject),
            _ => None,
        };
        let mut confirmation = Confirmation::new(number, action.clone(), requester, rollouts.clone());
        confirmation.missed =
            missed.map(|problem| Line::of(Tone::Bad, format!("{}.", text::capitalized(&problem.cause))));
        self.popup = Some(Popup::Confirm(confirmation));
        // Reading each afresh would take minutes on a large hub.
        if let (Action::Pause(_), [_, _, ..]) = (&action, &rollouts[..]) {
            let observer = &self.dashboard.observer;
            let summaries = rollouts.iter().filter_map(|rollout| observer.summaries().get(rollout));
            return self.take_result(TaskResult::Planned(
                number,
                many::plan_pauses(&planner, observer.state(), summaries, &action),
            ));
        }
        self.acting.in_background(async move {
            let mut plans = Vec::new();
            for rollout in rollouts {
                plans.push(Plan { proposal: planner.show(&rollout, &action).await, rollout, is_urgent: true });
            }
            TaskResult::Planned(number, plans)
        });
    }

    pub(super) fn propose_step_until(&mut self, rollout: RolloutRef, typed: &str) {
        let (typed, accepts_unknown_health) =
            typed.strip_suffix("--accept-unknown-health").map_or((typed, false), |selector| (selector.trim(), true));
        let cx = self.context();
        let planned = typed.parse().map_err(|cause| Problem::new(cause, "press the key again to retype it")).and_then(
            |selector| {
                let tolerance = Tolerance { accepts_unknown_health, ..Tolerance::default() };
                let until = StepUntil { rollout: rollout.clone(), selector, tolerance };
                Popup::step_until(until, typed, &cx)
            },
        );
        match planned {
            Ok(popup) => self.popup = Some(popup),
            Err(problem) => self.complain(&problem),
        }
    }

    pub(super) fn confirm(&mut self) -> Option<super::Exit> {
        match self.popup.take()? {
            Popup::Ask(Pending::Leave(exit), _) => return Some(exit),
            Popup::Ask(Pending::Launch(launch), _) => self.launch = Some(launch),
            Popup::Ask(Pending::Freeze, _) => {
                self.dashboard.reconciler.iter().for_each(|loops| loops.set_frozen(true));
                let keys = [(Command::SendNext, ""), (Command::Unfreeze, ""), (Command::NextPanel, "pending writes")];
                let keys = keys.map(|(command, words)| self.context().hint(command, words));
                self.say(Line::of(Tone::Warning, "Loops frozen.  ").then(Line::join(keys, "  ")));
            }
            popup => self
                .operator()
                .into_iter()
                .zip([popup])
                .for_each(|(operator, popup)| self.start_writing(popup, operator)),
        }
        None
    }

    fn start_writing(&mut self, popup: Popup, operator: Operator) {
        match popup {
            Popup::Confirm(mut confirmation) => {
                let number = confirmation.number;
                let action = confirmation.action.clone();
                let plans = confirmation.start_writing();
                self.acting.last_written = (confirmation.rollouts.clone(), Instant::now());
                let operator = operator.under(confirmation.requester.clone());
                let reporter = self.acting.reporter.clone();
                self.cue(super::tour::Cue::Confirmed(action.verb()));
                let job = job_of(&action, &confirmation.rollouts);
                self.popup = Some(Popup::Confirm(confirmation));
                self.acting.start(job, async move {
                    if let (Action::Pause(_), total @ 2..) = (&action, plans.len()) {
                        let tell = |(done, _): &(usize, _)| drop(reporter.send(TaskResult::Progress(format!("Pausing: {} of {total}", done + 1))));
                        let outcomes = operator.pause_each(plans, &action).enumerate().inspect(tell).map(|(_, outcome)| outcome);
                        let mut outcomes: Vec<_> = outcomes.collect().await;
                        outcomes.retain(|(_, outcome)| !matches!(outcome, Ok(Outcome::Done { proposal, .. }) if proposal.writes.is_empty()));
                        return TaskResult::Finished(number, action, outcomes);
                    }
                    let operator = operator.telling(move |words| drop(reporter.send(TaskResult::Progress(words))));
                    let mut outcomes = Vec::new();
                    for Plan { rollout, proposal, .. } in plans {
                        let outcome = match proposal {
                            Ok(proposal) if proposal.writes.is_empty() => continue,
                            Ok(proposal) => match operator.carry_out(&rollout, action.clone(), Some(proposal)).await {
                                Ok(Outcome::Changed(other)) => Ok(Outcome::Changed(operator.planner().with_consequences(&rollout, &action, other).await)),
                                outcome => outcome,
                            },
                            Err(problem) => Err(problem),
                        };
                        outcomes.push((rollout, outcome));
                    }
                    TaskResult::Finished(number, action, outcomes)
                });
            }
            Popup::Ask(Pending::StepUntil(until, typed), _) => {
                let rollout = until.rollout.clone();
                let reporter = self.acting.reporter.clone();
                let again = Some(command!("rollscope step {} --until {}", rollout, typed));
                let job = Job { what: format!("the stepping of {rollout}"), again, at_exit: AtExit::IsCutOff };
                let task = self.acting.start(job, async move {
                    let ran =
                        until.run(&operator.telling(move |step| drop(reporter.send(TaskResult::Progress(step))))).await;
                    TaskResult::Stopped(ran.map(|(_, stop)| stop))
                });
                self.acting.stepping.replace((rollout, task)).iter().for_each(|(_, earlier)| earlier.abort());
            }
            Popup::Ask(Pending::Promote(promote), _) => self.start_promotion(promote, operator),
            Popup::Upkeep(question) => self.start_upkeep(question, operator),
            Popup::Help(_) | Popup::Menu(_) | Popup::Ask(..) => {}
        }
    }

    pub(super) fn take_confirmation(&mut self, number: u64) -> Option<Confirmation> {
        match self
            .popup
            .take_if(|popup| matches!(popup, Popup::Confirm(confirmation) if confirmation.number == number))?
        {
            Popup::Confirm(confirmation) => Some(confirmation),
            _ => None,
        }
    }

    pub(super) fn take_result(&mut self, result: TaskResult) {
        self.pacing.behind = true;
        self.pacing.next_frame = Instant::now();
        match result {
            TaskResult::Planned(number, plans) => {
                let Some(mut confirmation) = self.take_confirmation(number) else { return };
                match &plans[..] {
                    [Plan { proposal: Err(problem), .. }] => self.complain(problem),
                    [Plan { proposal: Ok(proposal), .. }] if proposal.writes.is_empty() => {
                        self.say(Line::plain(&proposal.summary))
                    }
                    _ => {
                        confirmation.ask(plans, Stage::Asking);
                        self.popup = Some(Popup::Confirm(confirmation));
                    }
                }
            }
            TaskResult::Finished(number, action, outcomes) => self.finish(number, &action, outcomes),
            TaskResult::Previewed(number, promote, notes) => self.ask_about_promotion(number, promote, *notes),
            TaskResult::Promoted(rollout, ending) => self.end_promotion(&rollout, ending),
            TaskResult::Outlook(number, outlook) => self.ask_about_upkeep(number, *outlook),
            TaskResult::Kept(ended) => self.end_upkeep(ended),
            TaskResult::Progress(step) => self.say(self.by_tags(Line::of(Tone::Busy, step))),
            TaskResult::Launch(Ok(launch)) if self.popup.is_none() && self.prompt.is_none() => {
                self.offer_launch(launch)
            }
            TaskResult::Launch(launch) => launch.err().iter().for_each(|problem| self.complain(problem)),
            TaskResult::Strategies(number, release, strategies) => {
                match self.take_confirmation(number).map(|_| strategies) {
                    Some(Ok(none)) if none.is_empty() => {
                        self.complain(&Problem::new(
                            "the hub has no staged update strategy for it",
                            "create one, and press the key again",
                        ));
                    }
                    Some(Ok(strategies)) => self.popup = Some(Popup::strategies(strategies, release)),
                    Some(Err(problem)) => self.complain(&problem),
                    None => {}
                }
            }
            TaskResult::Stopped(stop) => {
                self.acting.stepping = None;
                self.signals.push(Signal::Bell);
                match stop {
                    Ok(Stop::Reached(words)) => self.tell(Line::of(Tone::Good, format!("Stopped: {words}"))),
                    Ok(Stop::Interrupted(_, words)) => {
                        self.tell(Line::of(Tone::Bad, format!("Stopped early: {words}")))
                    }
                    Err(problem) => self.complain(&problem),
                }
            }
        }
    }

    /// Calls the releases of the rollout that was last acted on by their tags.
    fn by_tags(&self, line: Line) -> Line {
        let only = if self.acting.last_written.0.len() == 1 { self.acting.last_written.0.first() } else { None };
        only.and_then(|rollout| self.cache.known_versions(rollout))
            .map_or(line.clone(), |versions| line.retold(|text| versions.retell(text)))
    }

    /// Rollouts that failed stay marked, with their errors. Those whose plans have changed are asked about again.
    fn finish(&mut self, number: u64, action: &Action, outcomes: Vec<(RolloutRef, Result<Outcome, Problem>)>) {
        let mut confirmation = self.take_confirmation(number);
        let mut done = Vec::new();
        let mut others = Vec::new();
        let mut changed = Vec::new();
        let is_one = confirmation.as_ref().map_or(outcomes.len(), |confirmation| confirmation.rollouts.len()) == 1;
        for rollout in confirmation
            .iter()
            .flat_map(|confirmation| &confirmation.rollouts)
            .filter(|rollout| outcomes.iter().all(|(other, _)| other != *rollout))
        {
            self.marks.remove(rollout);
        }
        for (rollout, outcome) in outcomes {
            match outcome {
                Ok(Outcome::Done { proposal, remarks }) => {
                    self.marks.remove(&rollout);
                    // An undo says for itself how far the targets have got.
                    if !proposal.continues {
                        done.push(proposal.summary);
                    }
                    others.push(Line::of(Tone::Warning, remarks.join(" ")));
                }
                Ok(Outcome::Changed(proposal)) if confirmation.is_some() && !proposal.writes.is_empty() => {
                    changed.push(Plan { rollout, proposal: Ok(proposal), is_urgent: true })
                }
                // A question that appeared unasked could catch a `y` that was meant as "show YAML".
                Ok(Outcome::Changed(proposal)) => others.push(Line::of(
                    Tone::Warning,
                    format!("Nothing was written, as things have changed. It would now be: {}.", proposal.summary),
                )),
                Err(problem) => {
                    self.marks
                        .entry(rollout.clone())
                        .and_modify(|error| *error = Some(format!("could not {}: {}", action.verb(), problem.cause)));
                    let which = if is_one { String::new() } else { format!("{rollout}: ") };
                    others.insert(
                        0,
                        Line::of(Tone::Bad, format!("{which}{}", problem.cause))
                            .and(Tone::Plain, format!(" → {}", problem.next)),
                    );
                }
            }
        }
        let done = Line::of(
            Tone::Good,
            if done.is_empty() { String::new() } else { format!("Done: {}.", text::some_of(&done, 3)) },
        );
        let missed = confirmation.as_ref().and_then(|confirmation| confirmation.missed.clone());
        // What went as planned has left an Event, which Activity shows.
        let is_as_planned = missed.is_none() && others.iter().all(Line::is_empty);
        let result = self.by_tags(Line::join(missed.into_iter().chain([done]).chain(others), " "));
        if is_as_planned {
            self.say(result)
        } else {
            self.tell(result)
        }
        self.outdate(Outdated::Rows);
        if let Some(mut confirmation) = confirmation.take_if(|_| !changed.is_empty()) {
            confirmation.ask(changed, Stage::AskingAgain);
            self.popup = Some(Popup::Confirm(confirmation));
        }
    }
}
