//! The state as a command reads it once.

use std::collections::{BTreeMap, BTreeSet};

use super::{output, source::Source};
use crate::{
    api::{Failure, Problem, RolloutRef, Time},
    observe::{self, Sources},
    rollout::{Cause, Code, Moment, Report},
    state::{Scope, State, SyncState},
    systems,
    ui::Origin,
};

const MAX_WARNINGS: usize = 5;

/// The state read once, and the rollouts that were asked about.
pub struct Loaded {
    pub source: Source,
    pub scope: Scope,
    pub state: State,
    pub rollouts: Vec<RolloutRef>,
    pub now: Time,
    pub sources: Sources,
}

impl Loaded {
    pub async fn with_evidence(mut self) -> Self {
        observe::gather(&mut self.state, &self.sources, &self.scope, self.now).await;
        self
    }

    pub fn moment(&self) -> Moment<'_> {
        Moment { state: &self.state, now: self.now, stuck_after: self.sources.stuck_after }
    }

    pub fn report(&self, rollout: &RolloutRef) -> Report {
        systems::of(rollout).report(self.moment(), rollout)
    }

    /// For a table, which has no room for notes: what its verdicts had to do without.
    pub fn note_unchecked(&self, causes: &[Cause]) {
        let unchecked =
            causes.iter().filter(|cause| cause.code == Code::NotChecked && self.source.origin == Origin::Live);
        let titles: BTreeSet<_> = unchecked.map(|cause| &cause.title).collect();
        for title in titles.iter().take(MAX_WARNINGS) {
            output::remark(&format!("note: {title}"));
        }
        if titles.len() > MAX_WARNINGS {
            output::remark(&format!("note: and {} more; `rollscope why` lists them", titles.len() - MAX_WARNINGS));
        }
    }

    /// Called after printing, with the causes of what was printed. A server that withheld something
    /// is an error; a dump that lacks something gets a hint.
    pub fn finish<'a>(&self, causes: impl IntoIterator<Item = &'a Cause>) -> Result<(), Problem> {
        for kind in self.scope.rollout_kinds() {
            if let SyncState::Unavailable(failure) = self.state.feed(kind.kind())
                && !matches!(failure, Failure::NotServed | Failure::NotInDump)
            {
                output::remark(&format!("warning: {} are left out: {failure}", kind.kind().qualified()));
            }
        }
        let withheld = causes
            .into_iter()
            .filter(|cause| matches!(cause.code, Code::Forbidden | Code::MissingData | Code::Unreadable));
        let gaps: BTreeMap<_, _> = withheld.map(|cause| (&cause.title, cause)).collect();
        let hidden = gaps.len().saturating_sub(MAX_WARNINGS);
        for Cause { code, title, next, .. } in gaps.into_values().take(MAX_WARNINGS) {
            if self.source.origin == Origin::Live && *code != Code::Unreadable {
                return Err(Problem::new(title, next));
            }
            output::remark(&format!("warning: {title}; {next}"));
        }
        if hidden > 0 {
            output::remark(&format!("warning: and {hidden} more; `rollscope why` lists them"));
        }
        Ok(())
    }
}
