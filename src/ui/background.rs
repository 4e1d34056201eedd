//! The actions that are under way, and what they report back.

use std::{collections::BTreeMap, time::Duration};

use tokio::{
    sync::mpsc,
    task::{AbortHandle, JoinSet},
    time::Instant,
};

use crate::{
    actions::{
        Outcome, Stop,
        many::Plan,
        promote::{Ending, Promote},
        upkeep::Done,
    },
    api::{Name, Problem, RolloutRef},
    rollout::{Action, rehearsal::Rehearsal},
};

/// What an action leads to within this long is no news to the user.
const OWN_DOING: Duration = Duration::from_secs(15);

/// What a promotion will do, in sentences, and what each wave gets.
pub type Foreseen = (Vec<String>, Option<Rehearsal>);

pub enum News {
    /// For the confirmation with this number.
    Planned(u64, Vec<Plan>),
    Finished(u64, Action, Vec<(RolloutRef, Result<Outcome, Problem>)>),
    /// What a promotion would do, for the confirmation with this number.
    Previewed(u64, Promote, Box<Result<Foreseen, Problem>>),
    /// For the question with this number.
    Outlook(u64, Box<Result<crate::actions::upkeep::Outlook, Problem>>),
    Kept(Result<Done, Problem>),
    /// With the promotion's last status.
    Promoted(RolloutRef, Result<(Ending, String), Problem>),
    Progress(String),
    Stopped(Result<Stop, Problem>),
}

pub struct Acting {
    pub news: mpsc::UnboundedReceiver<News>,
    pub reporter: mpsc::UnboundedSender<News>,
    pub confirmations: u64,
    /// A "step until" that is under way.
    pub stepping: Option<(RolloutRef, AbortHandle)>,
    /// The promotions and drains that run here. They end with the dashboard, and can be run again.
    pub promotions: JoinSet<()>,
    /// By cluster.
    pub drains: BTreeMap<Name, AbortHandle>,
    pub last_written: (Vec<RolloutRef>, Instant),
}

impl Default for Acting {
    fn default() -> Self {
        let (reporter, news) = mpsc::unbounded_channel();
        Self {
            news,
            reporter,
            confirmations: 0,
            stepping: None,
            promotions: JoinSet::new(),
            drains: BTreeMap::new(),
            last_written: (Vec::new(), Instant::now()),
        }
    }
}

impl Drop for Acting {
    fn drop(&mut self) {
        self.stepping.iter().for_each(|(_, task)| task.abort());
    }
}

impl Acting {
    pub fn stepped(&self) -> Option<&RolloutRef> {
        self.stepping.as_ref().map(|(rollout, _)| rollout)
    }

    pub fn is_own_doing(&self, rollout: &RolloutRef) -> bool {
        self.stepped() == Some(rollout)
            || self.last_written.0.contains(rollout) && self.last_written.1.elapsed() < OWN_DOING
    }

    pub fn in_background(&self, work: impl Future<Output = News> + Send + 'static) -> AbortHandle {
        let reporter = self.reporter.clone();
        tokio::spawn(async move { drop(reporter.send(work.await)) }).abort_handle()
    }
}
