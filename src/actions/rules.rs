//! What must hold before any action gives a release to more targets.

use super::{
    annotations::edit_ledger,
    reading::{Reading, ledger_in},
    undo::{self, Standing},
};
use crate::{
    api::{Problem, command, next_step, text},
    rollout::{Action, Objection, Proposal, Report, TargetState, history::History, release::Release, review},
};

/// Says whether the latest revision fails where it has arrived.
fn warn_of_failure(report: &Report, proposal: &mut Proposal) {
    let failing = review::failing(report);
    if failing.is_empty() || report.summary.counts.is_none_or(|counts| counts.updated >= counts.total) {
        return;
    }
    let words = format!("The latest revision fails on {}, and this gives it to more.", text::some_of(failing, 3));
    // Where it runs well somewhere, the fault is likelier the cluster's own.
    if report.targets().any(|target| target.updated && target.state == TargetState::Ready) {
        proposal.notes.insert(0, words);
    } else {
        proposal.objections.push(Objection::Failing(words));
    }
}

/// Refuses while the hub holds a part of a bad release and a part of the one before.
pub fn refuse_half_undone(reading: &Reading, history: &History) -> Result<(), Problem> {
    let Some(unfinished) = history.ledger.unfinished_undo() else { return Ok(()) };
    match undo::standing(reading, history, unfinished, None) {
        Ok(Standing::Restored | Standing::Superseded) => Ok(()),
        Ok(Standing::Restoring(_)) | Err(_) => Err(Problem::new(
            format!("an undo to {} has not finished, so the hub holds parts of two releases", unfinished.to.name),
            next_step!["finish it with ", command!("rollscope undo {}", history.rollout)],
        )),
    }
}

/// Refuses if a person has named another release than this one.
pub fn check_named(history: &History, release: &Release, named: Option<&str>) -> Result<(), Problem> {
    match named {
        Some(named) if !release.is_called(named) => Err(Problem::new(
            format!("this would ship {}, and not revision {named}", release.name),
            next_step!["compare them with ", command!("rollscope history {}", history.rollout)],
        )),
        _ => Ok(()),
    }
}

/// For a step, a resume, an approval or a new run that has writes. `named` is from `--revision`.
pub fn apply(reading: &Reading, action: &Action, named: Option<&str>, proposal: &mut Proposal) -> Result<(), Problem> {
    let state = &reading.state;
    let rollout = reading.rollout();
    let ledger = ledger_in(state, rollout)?;
    // A new run ships a revision of its own, which need not be the one that fails.
    let starts_run = matches!(action, Action::Start { .. });
    if !starts_run {
        warn_of_failure(&reading.report, proposal);
        if let Some(staged) = reading.system().staged_runs(state, rollout) {
            proposal.objections.extend(staged.check_run(reading.moment(), rollout)?.filter(|_| named.is_none()));
        }
    }
    let is_needed = named.is_some() || !ledger.failed.is_empty() || ledger.unfinished_undo().is_some();
    let history = match reading.history() {
        Ok(history) if !history.releases.is_empty() => history,
        Err(problem) if is_needed => return Err(problem),
        _ => return Ok(()),
    };
    refuse_half_undone(reading, history)?;
    let (release, named) = match action {
        Action::Start { revision: Some(revision), .. } => (history.named(revision)?, Some(revision.as_str())),
        Action::Start { revision: None, .. } => (history.current()?, named),
        _ => (history.shipping()?, named),
    };
    check_named(history, release, named)?;
    proposal.ships.get_or_insert_with(|| release.digest.clone());

    let has_it = history.targets_of(&release.digest);
    let is_everywhere = reading.report.present().all(|target| has_it.contains(&target.name));
    let failure = if named.is_some() || !is_everywhere { history.failure_of(release) } else { None };
    if let Some(failed) = failure {
        let words = format!("{} {}.", text::capitalized(&release.name), failed.what);
        match named {
            Some(_) => proposal.notes.insert(0, format!("{words} It is shipped because you named it.")),
            None => proposal.objections.insert(0, Objection::Failed(release.digest.clone(), words)),
        }
    }
    let ends_undo = *action == Action::Resume || starts_run;
    if !proposal.continues {
        edit_ledger(state, rollout, proposal, |ledger| {
            if let Some(failed) = failure {
                ledger.forget_failure(&failed.release.digest);
            }
            if ends_undo {
                ledger.undo.take_if(|undo| undo.result.is_none());
                ledger.earlier = None;
            }
        });
    }
    Ok(())
}
