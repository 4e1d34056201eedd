//! The first round of an undo: where it goes, its record on the hub, and the writes that restore the objects.

use std::collections::BTreeSet;

use super::standing::{about, edited_since, restoration};
use crate::{
    actions::{annotations::set_ledger, pausing, reading::Reading},
    api::{
        Name, Problem, Write, command,
        ledger::{Earlier, Failed, Undo},
        next_step, text, time,
    },
    rollout::{
        Action, Destination, Proposal, Request, UndoHold,
        history::History,
        release::{Form, Past, Release},
        restore::holds_credential,
    },
};

/// These keep the annotation well inside the 256 KiB that an object's annotations may take.
const MAX_MARKS: usize = 4000;
const MAX_TARGETS: usize = 1000;
const MAX_SAVED_BYTES: usize = 48 << 10;

/// What the hub must keep of a release that only members have, since the last of them may be given the new one.
pub fn save_earlier(from: &Release, to: &Release) -> Earlier {
    let mut earlier = Earlier { release: to.id(), ..Earlier::default() };
    let mut bytes = 0;
    for difference in from.content.differences(&to.content) {
        let Some(object) = difference.to else {
            earlier.absent.push(difference.identity);
            continue;
        };
        let size = object.to_string().len();
        if holds_credential(&object) || bytes + size > MAX_SAVED_BYTES {
            earlier.unsaved.push(difference.identity);
        } else {
            bytes += size;
            earlier.objects.push(object);
        }
    }
    earlier
}

/// `None` if the same undo has been done already.
fn choose<'a>(history: &'a History, destination: &'a Destination, prune: bool) -> Result<Option<&'a Release>, Problem> {
    let earlier_undo = history.ledger.undo.as_ref().filter(|undo| history.is_undone() || undo.result.is_none());
    match (destination, earlier_undo) {
        (Destination::Named(typed), _) => history.named(typed).map(Some),
        (Destination::Known { from, .. }, _) if history.current()?.digest != *from => Err(edited_since(history)),
        (Destination::Known { to, .. }, _) => Ok(Some(to)),
        (_, Some(undo)) if prune && !undo.prune => {
            history.find(&undo.to).map(Some).ok_or_else(|| history.refuse_second_undo())
        }
        (_, Some(undo)) if history.is_undone() && !undo.is_named => Ok(None),
        _ => history.last_good().map(Some),
    }
}

/// The releases that the undo takes back: the one on the hub, and each later than `to` that some target runs.
fn taken_back<'a>(history: &'a History, to: &Release, restores: bool) -> Vec<&'a Release> {
    let is_fine = history.targets_of(&to.digest);
    let is_in_use = |release: &Release| release.targets.iter().any(|target| !is_fine.contains(target));
    let Some((current, earlier)) = history.releases.split_first() else { return Vec::new() };
    let later = earlier.iter().take_while(|release| release.revision != to.revision && release.created >= to.created);
    let failed = earlier.iter().filter(|release| history.failure_of(release).is_some());
    let others = later.chain(failed).filter(|release| release.digest != current.digest && is_in_use(release));
    // What a finished undo left is no bad release, although a second one may prune it.
    let own = if restores { Some(current) } else { None };
    own.into_iter().chain(others).filter(|release| release.digest != to.digest).collect()
}

/// Those that have a release which is taken back, and not the one that it goes to.
fn targets(reading: &Reading, history: &History, to: &Release, taken_back: &[&Release]) -> BTreeSet<Name> {
    let mut targets: BTreeSet<_> = taken_back.iter().flat_map(|release| release.targets.iter().cloned()).collect();
    if !taken_back.is_empty() {
        targets.extend(reading.system().control().released(&reading.state, reading.rollout()));
    }
    // Where the hub keeps no history, only our record says who was given a release that then failed.
    if history.no_earlier.is_some() {
        let last_undo = history.ledger.undo.as_ref().filter(|undo| undo.result.is_some()).map(|undo| undo.at);
        let since = history.ledger.failed.iter().filter(|failed| Some(failed.at) > last_undo);
        targets.extend(since.flat_map(|failed| failed.targets.iter().cloned()));
    } else {
        let is_fine = history.targets_of(&to.digest);
        targets.retain(|target| !is_fine.contains(target));
    }
    targets
}

/// The writes that keep the bad release from spreading meanwhile.
pub fn hold(reading: &Reading, hold: UndoHold, request: &Request) -> Result<Vec<Write>, Problem> {
    if hold == UndoHold::None {
        return Ok(Vec::new());
    }
    let request = Request { action: Action::pause("an undo is under way"), ..request.clone() };
    let mut pause = reading.system().control().propose(&reading.state, reading.rollout(), &request)?;
    pausing::keep_found(&reading.state, reading.rollout(), &mut pause);
    Ok(pause.writes)
}

pub fn plan(reading: &Reading, request: &Request, destination: &Destination, prune: bool) -> Result<Proposal, Problem> {
    let state = &reading.state;
    let rollout = reading.rollout();
    let history = reading.history()?;
    let from = history.current()?;
    let Some(to) = choose(history, destination, prune)? else {
        let summary =
            format!("{rollout} has been taken back already, and is a rollback; --to-revision goes further back");
        return about(reading, summary);
    };
    let restoration = restoration(reading, history, to, prune)?;
    let taken_back = taken_back(history, to, !restoration.writes.is_empty());
    let targets = targets(reading, history, to, &taken_back);
    let mut proposal = about(reading, format!("Take {rollout} back to {}", to.name))?;
    proposal.notes = restoration.notes;
    if restoration.writes.is_empty() && taken_back.is_empty() {
        proposal.summary = format!("{rollout} already has the content of {}", to.name);
        if let Destination::Known { .. } = destination {
            let next = next_step!["delete them with ", command!("rollscope undo {} --prune", rollout)];
            return Err(Problem::new("the release only adds objects, and an undo deletes those only when asked", next));
        }
        return Ok(proposal);
    }
    proposal.ships = Some(to.digest.clone());
    proposal.differences = restoration.differences;
    proposal.objections = restoration.objections;
    let control = reading.system().control();
    let Some(_) = control.holder(state, rollout) else {
        return Ok(Proposal { writes: restoration.writes, ..proposal });
    };

    let undo_hold = control.undo_hold(state, rollout);
    // A resume would give an added workload to clusters that never had the release.
    let spreads_workload = !restoration.added_workloads.is_empty() && targets.len() < reading.report.present().count();
    let was_holding = history.ledger.unfinished_undo().is_some_and(|earlier| earlier.resumes);
    let resumes = (undo_hold == UndoHold::Meanwhile || was_holding) && !spreads_workload;
    let mut ledger = history.ledger.clone();
    let now = time::whole(request.now);
    let is_pruning_rollback = history.is_undone() && ledger.undo.as_ref().is_some_and(|earlier| to.is(&earlier.to));
    let is_known_whole = |release: &&&Release| release.form != Form::Partial && release.gap.is_none();
    for release in taken_back.iter().filter(is_known_whole).filter(|_| !is_pruning_rollback) {
        let what = format!("was undone by {}", request.by);
        ledger.add_failure(Failed { release: release.id(), what, at: now, targets: Vec::new() });
    }
    ledger.forget_failure(&to.digest);
    if history.no_earlier.is_some() {
        ledger.earlier = Some(save_earlier(from, to));
    }
    let unready = reading.report.present().filter(|target| !target.is_serving());
    let staged = reading.system().staged_runs(state, rollout);
    ledger.undo = Some(Undo {
        id: request.id.clone(),
        by: request.by.clone(),
        at: now,
        from: from.id(),
        to: to.id(),
        snapshot: None,
        is_named: matches!(destination, Destination::Named(_)),
        prune,
        resumes,
        marks: restoration.marks.into_iter().take(MAX_MARKS).collect(),
        targets: targets.iter().take(MAX_TARGETS).cloned().collect(),
        unready: unready.take(MAX_TARGETS).map(|target| target.name.clone()).collect(),
        supersedes: staged.map(|staged| staged.superseded(state, rollout)).unwrap_or_default(),
        result: None,
    });
    proposal.writes = hold(reading, undo_hold, request)?;
    set_ledger(state, rollout, &ledger, &mut proposal);
    proposal.writes.extend(restoration.writes);
    proposal.continues = true;

    if !targets.is_empty() {
        proposal.effect = format!("takes {} off the bad release", text::some_of(&targets, 4));
    }
    proposal.notes.extend(match undo_hold {
        UndoHold::Meanwhile if spreads_workload => {
            let added = text::some_of(restoration.added_workloads.iter().map(|added| added.short()), 3);
            Some(format!(
                "The rollout is left paused, since a resume would give {added} to clusters that never had it."
            ))
        }
        UndoHold::Meanwhile => {
            Some("The rollout is paused meanwhile, so that the bad release spreads no further.".to_owned())
        }
        UndoHold::Stop => Some("The run is stopped. The clusters go back without its soaks and approvals.".to_owned()),
        UndoHold::None => None,
    });
    if to.serving == 0 && to.past != Past::Served && history.no_earlier.is_none() {
        proposal
            .notes
            .push(format!("No ready target runs {} now, so the hub cannot show that it was healthy.", to.name));
    }
    proposal.notes.extend(history.member.iter().map(|member| format!("The earlier content was read from {member}.")));
    Ok(proposal)
}
