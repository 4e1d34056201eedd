//! What a user can ask of rollscope. No other file of the simulation calls `rollscope::actions`.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use rollscope::{
    actions::{
        Operator, Outcome,
        promote::{Check, Ending, OnFailure, Pace, Promote, Round},
        waves::Tolerance,
    },
    api::{
        Name, Problem, RolloutRef,
        pause::PauseNote,
        promotion::{CheckResult, Measurement},
    },
    cluster::{Cluster, Members},
    demo::Application,
    rollout::{Action, Destination, Objection, StepSize},
};

pub const BAKE: Duration = Duration::from_secs(4);
const STUCK_AFTER: i64 = 30;

/// The error is what the user was told.
pub type Answer<T = ()> = Result<T, String>;

/// How a promotion said that it ended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Said {
    Promoted,
    Failed,
    Undone,
}

/// The user's check. It is given the wave, and how long that has baked.
pub type Probe = Arc<dyn Fn(&[Name], Duration) -> CheckResult + Send + Sync>;

/// One run of the program. The user never says `--force`.
pub struct User {
    operator: Operator,
    rollout: RolloutRef,
}

fn cause(problem: Problem) -> String {
    problem.cause
}

fn done(outcome: Result<Outcome, Problem>) -> Answer {
    match outcome.map_err(cause)? {
        Outcome::Done { .. } => Ok(()),
        Outcome::Changed(proposal) => {
            Err(format!("it asks first: {}", proposal.warnings().next().unwrap_or(&proposal.summary)))
        }
    }
}

impl User {
    pub fn new(name: &str, hub: Cluster, members: Arc<dyn Members>, application: &Application) -> Self {
        Self { operator: Operator::new(hub, name.to_owned(), members, STUCK_AFTER), rollout: application.rollout() }
    }

    async fn carry_out(&self, action: Action) -> Answer {
        done(self.operator.carry_out(&self.rollout, action, None).await)
    }

    pub async fn pause(&self, tag: &str) -> Answer {
        self.carry_out(Action::Pause(PauseNote { reason: "wait".to_owned(), tag: tag.to_owned() })).await
    }

    /// The user is shown the targets, which `confirm` hears, and agrees to those and no others.
    pub async fn step(&self, is_wave: bool, confirm: impl FnOnce(&[Name])) -> Answer {
        let action = Action::Step(if is_wave { StepSize::Wave } else { StepSize::One });
        for _ in 0..20 {
            let proposal = self.operator.preview(&self.rollout, &action).await.map_err(cause)?;
            if let Some(objection) = proposal.objections.first() {
                return Err(objection.words().to_owned());
            }
            if proposal.waits_for.is_none() {
                confirm(&proposal.moves);
                return done(self.operator.carry_out(&self.rollout, action, Some(proposal)).await);
            }
            tokio::time::sleep(Duration::from_secs(3)).await;
        }
        Err("the controller is still behind".to_owned())
    }

    pub async fn resume(&self) -> Answer {
        self.carry_out(Action::Resume).await
    }

    /// The user agrees to a prune when asked, and to nothing else. The answer is whether the targets are said to be back.
    pub async fn undo(&self, prune: bool) -> Answer<bool> {
        let action = Action::Undo { to: Destination::LastGood, prune };
        let outcome = match self.operator.carry_out(&self.rollout, action.clone(), None).await {
            Ok(Outcome::Changed(asked)) if matches!(asked.objections[..], [Objection::Prune(_)]) => {
                self.operator.carry_out(&self.rollout, action, Some(asked)).await
            }
            outcome => outcome,
        };
        let is_under_way = matches!(&outcome, Ok(Outcome::Done { proposal, remarks })
            if remarks.iter().chain(&proposal.notes).any(|said| said.contains("is taking the targets back")));
        done(outcome).map(|()| !is_under_way)
    }

    pub async fn start(&self, strategy: &Name) -> Answer {
        self.carry_out(Action::Start { strategy: strategy.clone(), revision: None }).await
    }

    pub async fn approve(&self) -> Answer {
        self.carry_out(Action::Approve).await
    }

    pub async fn promote(&self, probe: Probe, undoes: bool) -> Answer<Said> {
        let on_failure = if undoes { OnFailure::Undo } else { OnFailure::Hold };
        // KubeFleet cannot say how a Job ended.
        let tolerance = Tolerance { accepts_unknown_health: true, ..Tolerance::default() };
        let pace = Pace { bake: BAKE, timeout: Duration::from_secs(400), on_failure, tolerance, ..Pace::default() };
        let checks: Vec<Arc<dyn Check>> = vec![Arc::new(ProbeCheck(probe))];
        let promote = Promote { rollout: self.rollout.clone(), pace, checks, command: None };
        let (ending, record) = promote.run(&self.operator, std::future::pending()).await.map_err(cause)?;
        match ending {
            Ending::Promoted => Ok(Said::Promoted),
            Ending::Failed => Ok(Said::Failed),
            Ending::Undone => Ok(Said::Undone),
            Ending::TimedOut | Ending::Unknown => Err(record.status),
        }
    }
}

struct ProbeCheck(Probe);

impl Check for ProbeCheck {
    fn name(&self) -> &str {
        "probe"
    }

    fn measure<'a>(&'a self, round: &'a Round) -> BoxFuture<'a, Vec<Measurement>> {
        async move {
            // A check takes time, in which the hub can change.
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..2000))).await;
            let result = self.0(&round.wave, round.window());
            vec![round.measurement(self.name(), &round.wave, result, "")]
        }
        .boxed()
    }
}
