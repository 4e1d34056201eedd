//! Cordon, drain, rebalance and the reverting of drift from the dashboard: the question, the progress and the end.

use super::{
    app::{App, Outdated},
    background::{AtExit, Job, News},
    keys::Command,
    place::{Place, Subject},
    popups::{Popup, UpkeepQuestion},
    signal::Signal,
};
use crate::{
    actions::{
        Operator,
        upkeep::{Done, Drain, HandEdits, Outlook, Rebalance, Upkeep},
    },
    api::{Problem, command, text},
    page::{Line, Tone},
};

/// The selected drift, or else all that the selected rollout has on the selected cluster.
pub fn hand_edits(subject: &Subject) -> Option<HandEdits> {
    let (rollout, cluster) = (subject.rollout.clone()?, subject.name.clone()?);
    let (manifest, fields) =
        subject.drift.clone().map(|(manifest, path)| (Some(manifest), vec![path])).unwrap_or_default();
    rollout.kind.targets_clusters().then_some(HandEdits { rollout, cluster, manifest, fields })
}

/// What a key asks for here. The error says what to select.
pub fn meant_by(command: Command, subject: &Subject) -> Result<Upkeep, &'static str> {
    let is_cluster = subject.rollout.as_ref().is_none_or(|rollout| rollout.kind.targets_clusters());
    let cluster = subject.name.clone().filter(|_| is_cluster).ok_or("no cluster is selected");
    match command {
        Command::Cordon => cluster.map(Upkeep::Cordon),
        Command::Uncordon => cluster.map(Upkeep::Uncordon),
        Command::Drain => cluster.map(|cluster| Upkeep::Drain(Drain::of(cluster))),
        Command::Rebalance if subject.rollout.is_some() => {
            Ok(Upkeep::Rebalance(Rebalance { rollout: subject.rollout.clone(), cluster: None, force: false }))
        }
        Command::Rebalance => {
            cluster.map(|cluster| Upkeep::Rebalance(Rebalance { rollout: None, cluster: Some(cluster), force: false }))
        }
        _ => hand_edits(subject).map(Upkeep::Revert).ok_or("no drift is selected"),
    }
}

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
        self.acting
            .in_background(async move { News::Outlook(number, Box::new(upkeep.preview(&operator.planner()).await)) });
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
            let operator = operator.telling(move |words| drop(teller.send(News::Progress(words))));
            News::Kept(upkeep.carry_out(&operator, &outlook).await)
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
