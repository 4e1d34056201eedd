//! What is left to restore, and how far an undo has got.

use crate::{
    actions::reading::Reading,
    api::{Problem, command, ledger::Undo, next_step},
    rollout::{
        Proposal,
        history::History,
        problem,
        release::Release,
        restore::{Restoration, Undoing},
    },
};

/// How far the hub's objects are, for an undo that has not finished.
pub enum Standing {
    /// With the writes that are left.
    Restoring(Box<Restoration>),
    Restored,
    /// Someone has edited them since.
    Superseded,
}

pub fn restoration(reading: &Reading, history: &History, to: &Release, prune: bool) -> Result<Restoration, Problem> {
    if let Some(gap) = &to.gap {
        return Err(Problem::new(
            format!("{} cannot go back to {}: {gap}", history.rollout, to.name),
            next_step![
                "apply that from your source control, or choose another revision from ",
                command!("rollscope history {}", history.rollout)
            ],
        ));
    }
    let undoing = Undoing { from: history.current()?, to, prune };
    reading.system().releases().restore(reading.moment(), &history.rollout, undoing)
}

/// `known` is the release that it goes to, where the caller has that at hand.
pub fn standing(
    reading: &Reading,
    history: &History,
    undo: &Undo,
    known: Option<&Release>,
) -> Result<Standing, Problem> {
    let Some(to) = known.or_else(|| history.find(&undo.to)) else {
        // The hub has pruned it to make room for the undo's own revision, or for a later one.
        let current = history.current()?;
        let is_later = history.releases.get(1).is_none_or(|before| !before.is(&undo.from));
        return Ok(if is_later || current.is(&undo.from) { Standing::Superseded } else { Standing::Restored });
    };
    let rest = restoration(reading, history, to, undo.prune)?;
    Ok(if rest.writes.is_empty() {
        Standing::Restored
    } else if rest.is_rest_of(&undo.marks) {
        Standing::Restoring(Box::new(rest))
    } else {
        Standing::Superseded
    })
}

/// A proposal with no writes yet, whose Event goes on the holder.
pub fn about(reading: &Reading, summary: String) -> Result<Proposal, Problem> {
    let state = &reading.state;
    let rollout = reading.rollout();
    let own = state.table(rollout.kind.kind()).find(rollout.kind.kind(), &rollout.key);
    let own = own.map_err(|gap| problem(&gap))?;
    let holder = reading.system().control().holder(state, rollout);
    let (kind, meta) = holder.unwrap_or((own.kind, own.meta()));
    Ok(Proposal::new(kind, meta, summary))
}

pub fn edited_since(history: &History) -> Problem {
    Problem::new(
        format!("someone has edited {} since, so nothing more is taken back", history.rollout),
        next_step!["look at that edit with ", command!("rollscope history {}", history.rollout)],
    )
}
