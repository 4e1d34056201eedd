//! Starting a staged update run that ships what was meant, and checking that a run does.

use std::sync::Arc;

use super::{
    act::new_run,
    explain::{
        analysis::Analysis,
        edits::{self, COMMON_KINDS},
        stages,
    },
    releases::next_snapshot_due,
};
use crate::{
    api::{
        Kind, Name, Problem, Provenance, Query, RolloutRef, Time, Write, command,
        kubefleet::{
            BindingState, snapshot_index,
            staged::{RunState, SNAPSHOT_ONLY, UpdateRun},
        },
        next_step, text, time,
    },
    page::Page,
    rollout::{
        Moment, Objection, Proposal, Request, StagedRuns, Uptake, Wait,
        content::Content,
        history::History,
        problem,
        release::{Form, Release},
    },
    state::{State, kubefleet::Family},
};

/// A hub that prepares no run in this time has no run controller, so asking it tells nothing.
const PREPARE_SECONDS: i64 = 10;
/// How often to ask again, on a hub whose delays are longer than the defaults.
const RETRY_SECONDS: i64 = 8;

pub struct UpdateRuns;

fn family<'a>(state: &'a State, rollout: &RolloutRef) -> Result<Family<'a>, Problem> {
    Family::of(state, &rollout.key).map_err(|gap| problem(&gap))
}

/// What a resource snapshot holds of a release.
fn objects(release: &Release) -> Content {
    release.content.only(|identity, _| !matches!(Kind::of_manifest(identity), Kind::Override | Kind::ClusterOverride))
}

/// The newest snapshot with the objects that are on the hub, as far as we can see them.
fn matching_snapshot(history: &History) -> Option<u64> {
    let wanted = objects(history.releases.first()?).digest();
    let mut kept = history.releases.iter().filter(|release| release.form != Form::Pending && release.gap.is_none());
    kept.find(|release| objects(release).digest() == wanted).map(|release| release.number().revision)
}

/// The hub's next snapshot can hold objects that we have not listed: of other kinds, or in a namespace that the
/// selectors have just taken in. Those are no part of what a start promises.
fn promised(history: &History, release: &Release) -> Content {
    let kept = || history.releases.iter().filter(|kept| kept.gap.is_none());
    let placed = kept().find(|kept| !kept.targets.is_empty()).or(kept().next_back()).unwrap_or(release);
    let is_known = |namespace: &Name| {
        placed
            .content
            .iter()
            .any(|(one, _)| one.namespace == *namespace || (one.is_namespace() && one.name == *namespace))
    };
    release.content.only(|identity, _| match Kind::of_manifest(identity) {
        Kind::Override | Kind::ClusterOverride => true,
        kind => COMMON_KINDS.contains(&kind) && is_known(&identity.namespace),
    })
}

/// The runs that only made snapshots: ours, and those that an action which was cut off has left.
fn tidying(family: &Family, id: &Name, now: Time) -> Vec<Write> {
    let is_spent = |run: &UpdateRun| {
        run.meta.labels.has(SNAPSHOT_ONLY, id) || run.meta.creation_timestamp < Some(time::after(now, -120))
    };
    let spent = family.runs().filter(|run| run.is_snapshot_only() && !run.meta.is_deleting() && is_spent(run));
    spent.map(|run| Write::delete_by_uid(run.kind(), &run.meta, "it was only there to make a snapshot")).collect()
}

/// Only a run makes the hub look for edits. The first marks the old snapshot, and a later one gets the new.
fn ask_the_hub(family: &Family, history: &History, strategy: &Name, id: &Name, now: Time) -> Result<Uptake, Problem> {
    let matching = matching_snapshot(history);
    let done = || Uptake::Done { revision: matching, tidying: tidying(family, id, now) };
    let awaited =
        |writes| Uptake::Awaited { what: "the hub has made no snapshot of its objects yet".to_owned(), writes };
    let ask_again = || awaited(vec![new_run::snapshot_only(family, strategy, id, now.timestamp())]);
    let own = family.runs().filter(|run| run.meta.labels.has(SNAPSHOT_ONLY, id));
    let Some(asked) = own.max_by_key(|run| run.meta.creation_timestamp) else { return Ok(ask_again()) };
    if let Some(failure) = asked.failure() {
        return Err(Problem::new(
            format!("the hub cannot prepare a run with the strategy {strategy}: {}", failure.explanation()),
            "correct the strategy or the clusters' labels, and run this again",
        ));
    }
    let asked_at = asked.meta.creation_timestamp.unwrap_or(now);
    if asked.ships().is_none() {
        let is_unanswered = now >= time::after(asked_at, PREPARE_SECONDS);
        return Ok(if is_unanswered && matching.is_some() { done() } else { awaited(Vec::new()) });
    }
    let due = family.latest.and_then(|latest| next_snapshot_due(latest));
    let was_too_early = due.is_some_and(|due| asked_at < due);
    if matching.is_some() && !was_too_early {
        return Ok(done());
    }
    let next_try = due.filter(|_| was_too_early).unwrap_or(time::after(asked_at, RETRY_SECONDS));
    Ok(if now < next_try { awaited(Vec::new()) } else { ask_again() })
}

impl StagedRuns for UpdateRuns {
    fn needs(&self, rollout: &RolloutRef) -> Vec<Query> {
        vec![new_run::run_schema(&rollout.key), new_run::strategies(&rollout.key)]
    }

    fn page(&self, moment: Moment, rollout: &RolloutRef) -> Option<Page> {
        stages::page(&Analysis::of(moment, rollout).ok()?)
    }

    fn strategies(&self, rollout: &RolloutRef) -> Query {
        new_run::strategies(&rollout.key)
    }

    fn last_strategy(&self, state: &State, rollout: &RolloutRef) -> Option<Name> {
        let last = family(state, rollout).ok()?.runs().max_by_key(|run| run.meta.creation_timestamp)?;
        Some(last.spec.staged_rollout_strategy_name.clone())
    }

    fn superseded(&self, state: &State, rollout: &RolloutRef) -> Vec<Name> {
        let Ok(family) = family(state, rollout) else { return Vec::new() };
        let runs = family.runs().map(|run| run.meta.uid.clone());
        runs.chain(family.latest.map(|latest| latest.meta.uid.clone())).collect()
    }

    fn snapshot(
        &self,
        moment: Moment,
        history: &History,
        strategy: Option<&Name>,
        id: &Name,
    ) -> Result<Uptake, Problem> {
        let family = family(moment.state, &history.rollout)?;
        if let Some(what) = family.unfinished_snapshot() {
            return Ok(Uptake::awaiting(Some(what)));
        }
        if let Some(index) = matching_snapshot(history) {
            return Ok(Uptake::Done { revision: Some(index), tidying: tidying(&family, id, moment.now) });
        }
        if new_run::needs_index(&family) || !new_run::can_prepare(&family) {
            return Ok(Uptake::awaiting(Some("the hub has made no snapshot of the latest edit yet".to_owned())));
        }
        let strategy = strategy.ok_or_else(|| {
            Problem::new(
                format!(
                    "only a run makes a snapshot of {}, and it has had none whose strategy could be used",
                    history.rollout
                ),
                next_step!["start one with ", command!("rollscope start {} --strategy NAME", history.rollout)],
            )
        })?;
        ask_the_hub(&family, history, strategy, id, moment.now)
    }

    fn check_strategy(&self, state: &State, rollout: &RolloutRef, strategy: &Name) -> Result<(), Problem> {
        let family = family(state, rollout)?;
        new_run::check_stages(&family, strategy)?;
        new_run::check_approvals(&family, strategy)
    }

    fn start(
        &self,
        moment: Moment,
        history: &History,
        strategy: &Name,
        revision: Option<&str>,
        request: &Request,
    ) -> Result<Proposal, Problem> {
        let family = family(moment.state, &history.rollout)?;
        if let Some(gap) = family.run_gap() {
            return Err(problem(&gap));
        }
        let named = revision.map(|typed| history.named(typed)).transpose()?;
        let kept = named.filter(|release| release.form != Form::Pending);
        let index = kept.map(|release| release.number().revision).or_else(|| matching_snapshot(history));
        let what = kept
            .map_or("what is on the hub now".to_owned(), |release| format!("snapshot {}", release.number().revision));
        let mut proposal = new_run::proposal(&family, strategy, &what)?;
        if kept.is_none()
            && let Some(what) = family.unfinished_snapshot()
        {
            return Ok(Proposal { waits_for: Some(Wait::Controller(what)), ..proposal });
        }
        let is_this_run = |run: &&Arc<UpdateRun>| {
            let ships_it = run.ships().is_none_or(|shipped| shipped.parse().ok() == index);
            !run.is_over()
                && run.state() == RunState::Run
                && run.spec.staged_rollout_strategy_name == *strategy
                && ships_it
        };
        // The reply to an earlier attempt can have been lost.
        if let Some(run) = family.run().filter(is_this_run) {
            let summary = format!("Run {} of {} already ships {what}", run.meta.name, history.rollout);
            return Ok(Proposal::about(proposal.subject, summary));
        }
        new_run::check_idle(&family)?;
        new_run::check_stages(&family, strategy)?;
        proposal.ships = named.or(history.releases.first()).map(|release| promised(history, release).digest());

        let can_ask = new_run::can_prepare(&family) && !new_run::needs_index(&family);
        let is_live = moment.state.provenance == Provenance::Server;
        let uptake = if kept.is_some() {
            Uptake::Done { revision: index, tidying: Vec::new() }
        } else if family.latest.is_none() || (can_ask && !is_live) {
            // The hub takes a first snapshot at once, and a file cannot be asked.
            Uptake::DONE
        } else if can_ask && edits::has_no_objects(&family.clone().after_undo()) {
            Uptake::DONE
        } else if can_ask {
            ask_the_hub(&family, history, strategy, &request.id, moment.now)?
        } else {
            self.snapshot(moment, history, Some(strategy), &request.id)?
        };
        match uptake {
            Uptake::Done { revision, tidying } => {
                proposal.writes.push(new_run::create(&family, strategy, revision, request));
                proposal.tidying = tidying;
            }
            Uptake::Awaited { what, writes } if writes.is_empty() => proposal.waits_for = Some(Wait::Controller(what)),
            Uptake::Awaited { writes, .. } => {
                proposal.writes = writes;
                proposal.continues = true;
                proposal.notes.push(
                    "A new run can be given the old snapshot, so the hub is first made to take one. That takes up to 30s. \
                     The real run then names that snapshot."
                        .to_owned(),
                );
            }
        }
        Ok(proposal)
    }

    fn check_run(&self, moment: Moment, rollout: &RolloutRef) -> Result<Option<Objection>, Problem> {
        let analysis = Analysis::of(moment, rollout).map_err(|gap| problem(&gap))?;
        let family = &analysis.family;
        let Some(run) = family.run().filter(|run| !run.is_over()) else { return Ok(None) };
        let name = &run.meta.name;
        let staged: Vec<_> =
            run.status.stages.iter().flat_map(|stage| &stage.clusters).map(|one| &one.cluster_name).collect();
        let scheduled = family.bindings.iter().filter(|binding| binding.spec.state != BindingState::Unscheduled);
        let left_out = text::some_of(scheduled.map(|binding| binding.cluster()).filter(|one| !staged.contains(one)), 8);
        if !staged.is_empty() && !left_out.is_empty() {
            return Err(Problem::new(
                format!("no stage of run {name} has {left_out}, so the run will fail"),
                next_step!["stop it with ", command!("rollscope pause {}", rollout), ", and start a new one"],
            ));
        }
        if !run.spec.resource_snapshot_index.is_empty() {
            return Ok(None);
        }
        let Some(index) = run.ships() else { return Ok(None) };
        let snapshot =
            family.resource_snapshots().find(|one| one.is_master() && snapshot_index(&one.meta.name) == *index);
        let Some(snapshot) = snapshot else { return Ok(None) };
        // The hub marks the snapshot as it prepares the run. A later edit is the next run's to ship.
        let prepared = run.meta.creation_timestamp.map(|created| time::after(created, PREPARE_SECONDS));
        let is_latest = family.latest.is_some_and(|latest| latest.meta.name == snapshot.meta.name);
        let marked = if is_latest { analysis.marked() } else { snapshot.change_detected() };
        let edited = analysis.edit.as_ref().and_then(|edit| edit.at);
        let is_stale =
            (marked.is_some() && marked <= prepared) || (edited.is_some() && edited < run.meta.creation_timestamp);
        Ok(is_stale.then(|| {
            Objection::StaleRun(format!(
                "Run {name} does not ship what is on the hub: it was started for an edit, and was given the old snapshot {index}. \
                 Pause it, and start a new run."
            ))
        }))
    }
}
