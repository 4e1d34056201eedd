//! Cordon, drain, rebalance and the reverting of drift from the dashboard: the question, the progress and the end.

use super::{
    app::{App, Outdated},
    background::{AtExit, Job, TaskResult},
    keys::Command,
    offers::meant_by,
    place::Place,
    popups::{Popup, UpkeepQuestion},
    signal::Signal,
};
use crate::{
    actions::{
        Operator,
        upkeep::{Done, Drain, Outlook, Upkeep},
    },
    api::{Problem, command, text},
    page::{Line, Tone},
};

impl App {
    pub(super) fn run_upkeep(&mut self, command: Command) {
        let subject = self.subject();
        match (command, meant_by(command, &subject)) {
            (_, Err(lack)) => {
                self.complain(&Problem::new(lack, "open the Clusters or the Drift screen, and move to a row"))
            }
            (Command::Keep, Ok(Upkeep::Revert(edits))) => self.open(Place::Keeping(edits)),
            // What a drain would do is also what a cluster's death would, so a watcher may see it.
            (_, Ok(Upkeep::Drain(drain))) if self.dashboard.operator.is_none() => {
                self.open(Place::Draining(drain.cluster))
            }
            (_, Ok(upkeep)) => self.propose_upkeep(upkeep),
        }
    }

    pub(super) fn propose_upkeep(&mut self, upkeep: Upkeep) {
        let Some(operator) = self.operator() else { return };
        self.screen().0.panes().cursor.held = true;
        self.acting.confirmations += 1;
        let number = self.acting.confirmations;
        self.popup = Some(Popup::Upkeep(UpkeepQuestion::new(number, upkeep.clone())));
        self.acting.in_background(async move {
            TaskResult::Outlook(number, Box::new(upkeep.preview(&operator.planner()).await))
        });
    }

    pub(super) fn ask_about_upkeep(&mut self, number: u64, outlook: Result<Outlook, Problem>) {
        let is_for_it = |popup: &mut Popup| matches!(popup, Popup::Upkeep(question) if question.number == number);
        let Some(Popup::Upkeep(mut question)) = self.popup.take_if(is_for_it) else { return };
        match outlook {
            Err(problem) => self.complain(&problem),
            Ok(outlook) if !outlook.has_work() && outlook.left.is_empty() => {
                self.say(Line::plain(format!("{}.", outlook.summary)))
            }
            Ok(outlook) => {
                question.outlook = Some(outlook);
                self.popup = Some(Popup::Upkeep(question));
            }
        }
    }

    pub(super) fn force_upkeep(&mut self) {
        if let Some(Popup::Upkeep(question)) = self.popup.take() {
            self.propose_upkeep(question.upkeep.forced());
        }
    }

    pub(super) fn start_upkeep(&mut self, UpkeepQuestion { upkeep, outlook, .. }: UpkeepQuestion, operator: Operator) {
        let Some(outlook) = outlook else { return };
        // A drain that went on would evict again what an uncordon takes back.
        if let Upkeep::Uncordon(cluster) | Upkeep::Drain(Drain { cluster, .. }) = &upkeep {
            self.acting.drains.remove(cluster).iter().for_each(tokio::task::AbortHandle::abort);
        }
        self.say(Line::of(Tone::Busy, format!("{}…", outlook.summary)));
        let drained = if let Upkeep::Drain(drain) = &upkeep { Some(drain.cluster.clone()) } else { None };
        let job = match &drained {
            Some(cluster) => Job {
                what: format!("the drain of {cluster}"),
                again: Some(command!("rollscope drain {}", cluster)),
                at_exit: AtExit::IsCutOff,
            },
            None => Job { what: format!("the {}", upkeep.verb()), again: None, at_exit: AtExit::Finishes },
        };
        let teller = self.acting.reporter.clone();
        let task = self.acting.start(job, async move {
            let operator = operator.telling(move |words| drop(teller.send(TaskResult::Progress(words))));
            TaskResult::Kept(upkeep.carry_out(&operator, &outlook).await)
        });
        self.acting.drains.extend(drained.map(|cluster| (cluster, task)));
    }

    pub(super) fn end_upkeep(&mut self, ended: Result<Done, Problem>) {
        self.outdate(Outdated::Rows);
        match ended {
            Ok(done) if done.left.is_empty() => self.tell(Line::of(Tone::Good, done.summary)),
            Ok(done) => {
                self.signals.push(Signal::Bell);
                let left = done.left.iter().map(|(rollout, why)| format!("{rollout}: {}", why.trim_end_matches('.')));
                self.tell(Line::of(Tone::Bad, &done.summary).and(Tone::Plain, format!(" {}.", text::some_of(left, 2))));
            }
            Err(problem) => self.complain(&problem),
        }
    }
}
