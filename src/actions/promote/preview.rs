//! What a promotion says that it will do, and the trial of what it will need.

use std::{sync::Arc, time::Duration};

use serde_json::json;

use super::{
    check::{Check, Round},
    pace::{OnFailure, Pace},
    preflight,
    ship::Ship,
};
use crate::{
    actions::{
        annotations::{self, promotion_in},
        propose::{Planner, new_id},
        reading::{Depth, Reading},
        send::Operator,
        undo, waves,
    },
    api::{Identity, Kind, Meta, Name, Problem, RolloutRef, Write, promotion, text},
    cluster::Freshness,
    observe::Sources,
    rollout::{Action, Destination, Objection, Proposal, rehearsal::Rehearsal},
};

/// How many times to read again, a second apart, until Karmada's Works have an edit that was made a moment ago.
const SETTLE_READS: usize = 8;

#[derive(Clone)]
pub struct Promote {
    pub rollout: RolloutRef,
    pub pace: Pace,
    pub checks: Vec<Arc<dyn Check>>,
    /// Without one, the release is on the hub already.
    pub command: Option<Arc<dyn Ship>>,
}

fn cannot_undo(problem: Problem) -> Problem {
    Problem::new(
        format!("--on-failure undo could not work: {}", problem.cause),
        crate::api::next_step![problem.next, "; or use --on-failure hold"],
    )
}

impl Promote {
    async fn read(&self, sources: &Sources) -> Result<Reading, Problem> {
        let depth = if self.pace.on_failure == OnFailure::Undo { Depth::Members } else { Depth::Latest };
        let mut reading = sources.read(&self.rollout, depth, Freshness::Consistent).await?;
        for _ in 0..SETTLE_READS {
            if !reading.answers.iter().any(|answer| answer.records.is_ok()) || reading.pending().is_none() {
                break;
            }
            sources.clock.sleep(Duration::from_secs(1)).await;
            reading = sources.read(&self.rollout, depth, Freshness::Consistent).await?;
        }
        Ok(reading)
    }

    async fn check_siblings(&self, sources: &Sources, reading: &Reading) -> Result<(), Problem> {
        let control = reading.system().control();
        let Some(whole) = control.whole(&reading.state, &self.rollout) else { return Ok(()) };
        control
            .check_siblings(sources.read(&whole, Depth::Latest, Freshness::Consistent).await?.moment(), &self.rollout)
    }

    /// The first round of the undo that a failure would lead to. `None` if it would undo nothing.
    fn undo(&self, planner: &Planner, reading: &Reading) -> Result<Option<Proposal>, Problem> {
        let history = reading.history()?;
        let earlier = promotion_in(&reading.state, &self.rollout);
        if preflight::interrupted_undo(reading, history, earlier.as_ref()).is_some() {
            return Ok(None);
        }
        let Some(to) = preflight::back_to(reading, history, &self.pace, earlier.as_ref()).map_err(cannot_undo)? else {
            return Ok(None);
        };
        let to = Destination::Known { from: history.shipping()?.digest.clone(), to: Arc::new(to.clone()) };
        let request = planner.request(&Action::Undo { to: to.clone(), prune: false }, new_id());
        let proposal = undo::plan(reading, &request, &to, false).map_err(cannot_undo)?;
        match proposal.objections.iter().find(|objection| matches!(objection, Objection::Shared(_)) && !self.pace.force)
        {
            Some(shared) => {
                Err(cannot_undo(Problem::new(shared.words().trim_end_matches('.'), "allow that with --force")))
            }
            None => Ok(Some(proposal)),
        }
    }

    /// Before the command has run, any object may turn out to be the one that has to go back.
    fn writes_of_any_undo(&self, reading: &Reading) -> Result<Vec<Write>, Problem> {
        let history = reading.history()?;
        if let Some(problem) = history.no_earlier.as_ref()
            && reading.answers.iter().all(|answer| answer.records.is_err())
        {
            return Err(cannot_undo(problem.clone()));
        }
        let mut identities: Vec<_> = history.current()?.content.iter().map(|(identity, _)| identity).collect();
        // Rights go by kind and namespace. The server checks them before it finds that this version is stale.
        identities.dedup_by_key(|identity| (&identity.kind, &identity.namespace));
        let write = |identity: &Identity| {
            let kind = Kind::of_manifest(identity);
            let meta = Meta {
                name: identity.name.clone(),
                namespace: identity.namespace.clone(),
                resource_version: "1".into(),
                ..Meta::default()
            };
            if kind == Kind::Job {
                Write::delete(kind, &meta, "undo")
            } else {
                Write::patch(kind, &meta, json!({}), "undo")
            }
        };
        Ok(identities.into_iter().filter(|identity| !identity.is_namespace()).map(write).collect())
    }

    fn how(&self, reading: &Reading) -> Vec<String> {
        let Pace { first, bake, tolerance, .. } = &self.pace;
        let mut notes = Vec::from_iter(
            self.command
                .as_ref()
                .map(|command| format!("It holds the rollout, and then runs {} to ship the release.", command.name())),
        );
        notes.push(match first {
            _ if reading.is_staged() && self.command.is_some() => "It starts a run with the last strategy, and approves each gate.".to_owned(),
            _ if reading.is_staged() => "It approves each gate of the staged run.".to_owned(),
            Some(first) => format!(
                "It holds the rollout, steps the clusters that match {}, then goes wave by wave within the saved budget.",
                first.to_query()
            ),
            None => "It holds the rollout, steps one target, then goes wave by wave within the saved budget.".to_owned(),
        });
        let bake = humantime::format_duration(*bake);
        notes.push(match text::some_of(self.checks.iter().map(|check| check.name()), 8) {
            none if none.is_empty() => format!("Each wave must stay ready for {bake}. There are no checks."),
            names => format!("Each wave must stay ready for {bake}, and pass the checks: {names}."),
        });
        if !tolerance.skipped.is_empty() {
            notes.push(format!(
                "It skips {}, which overrules the budget: a skipped cluster counts as ready, is not checked, and gets the release when the rollout is resumed.",
                text::some_of(&tolerance.skipped, 8)
            ));
        }
        notes
    }

    fn on_failure(&self, undo: Option<&Proposal>) -> Vec<String> {
        match (self.pace.on_failure, undo) {
            (OnFailure::Hold, _) => vec!["If a wave fails, the rollout stays held.".to_owned()],
            (OnFailure::Undo, Some(undo)) => {
                let objects = text::some_of(undo.differences.iter().map(|difference| difference.identity.short()), 6);
                vec![format!(
                    "If a wave fails, the release is undone and the rollout stays held. {}: {objects}.",
                    undo.summary
                )]
            }
            (OnFailure::Undo, None) if self.command.is_some() => {
                vec!["If a wave fails, what the command has shipped is undone, and the rollout stays held.".to_owned()]
            }
            (OnFailure::Undo, None) => {
                vec!["It has no new release to take back, so if a wave fails nothing is undone, and the rollout stays held.".to_owned()]
            }
        }
    }

    /// What it will do, in sentences. Everything that can be tried without a write is tried.
    pub async fn preview(&self, planner: &Planner) -> Result<Vec<String>, Problem> {
        let reading = self.read(&planner.sources).await?;
        let report = &reading.report;
        preflight::check(&reading, &self.pace, self.command.is_some(), &planner.user)?;
        self.check_siblings(&planner.sources, &reading).await?;
        let wave = report.targets().take(1).map(|target| target.name.clone()).collect();
        let round = Round {
            rollout: self.rollout.clone(),
            wave,
            revision: Name::default(),
            since: reading.now,
            now: reading.now,
            is_last: false,
        };
        for check in &self.checks {
            check.rehearse(&round).await?;
        }
        let mut notes = self.how(&reading);
        if self.command.is_some() {
            if self.pace.on_failure == OnFailure::Undo {
                self.writes_of_any_undo(&reading)?;
            }
            notes.extend(self.on_failure(None));
        } else {
            notes.extend(self.on_failure(self.undo(planner, &reading)?.as_ref()));
            let history = reading.history()?;
            let release = history.shipping()?;
            let failure = history.failure_of(release).map(|failed| match self.pace.revision {
                Some(_) => format!("{} {}. It is shipped because you named it.", release.name, failed.what),
                None => format!(
                    "{} {}, so it is shipped nowhere unless you name it with --revision {}.",
                    release.name, failed.what, release.digest
                ),
            });
            notes.splice(..0, failure.map(|words| text::capitalized(&words)));
            let waiting =
                text::some_of(report.present().filter(|target| !target.updated).map(|target| &target.name), 12);
            notes.extend((!waiting.is_empty()).then(|| format!("Not yet updated: {waiting}.")));
        }
        notes.extend(preflight::escapes(&reading, &self.pace).map(|escapes| format!("{escapes}.")));
        for pause in &report.summary.pauses {
            let overrules = if preflight::foreign_pauses(&reading, &planner.user).contains(&pause) {
                "--force overrules a pause. "
            } else {
                ""
            };
            notes.push(format!("{overrules}When every wave has passed, it lifts the pause {pause}."));
        }
        Ok(notes)
    }

    /// What each wave gets. `None` where a command has yet to ship the release.
    pub async fn consequences(&self, sources: &Sources) -> Option<Rehearsal> {
        if self.command.is_some() {
            return None;
        }
        let reading = sources.read(&self.rollout, Depth::Latest, Freshness::Cached).await.ok()?;
        let first =
            Some(preflight::first_wave(&reading, &self.pace)).filter(|first| !first.is_empty() && !reading.is_staged());
        Some(sources.rehearse_promotion(&self.rollout, first.as_deref()).await)
    }

    /// Tries the writes that it will need on the server, as dry runs.
    pub async fn rehearse(&self, operator: &Operator) -> Result<(), Problem> {
        let planner = operator.planner();
        let reading = self.read(&planner.sources).await?;
        let state = &reading.state;
        let rollout = &self.rollout;
        let mut writes =
            waves::propose(reading.moment(), rollout, Action::pause("")).map(|pause| pause.writes).unwrap_or_default();
        writes.extend(annotations::alone(
            state,
            rollout,
            promotion::ANNOTATION,
            serde_json::Value::Null,
            "record the promotion",
        ));
        writes.extend(reading.system().control().writes_of_a_step(state, rollout));
        if self.pace.on_failure == OnFailure::Undo && self.command.is_some() {
            writes.extend(self.writes_of_any_undo(&reading)?);
        } else {
            writes.extend(self.undo(&planner, &reading)?.into_iter().flat_map(|undo| undo.writes));
        }
        operator.try_writes(&writes).await
    }

    /// After the command: what could not be tried before the release was known.
    pub(super) async fn verify(&self, operator: &Operator) -> Result<(), Problem> {
        let planner = operator.planner();
        let reading = self.read(&planner.sources).await?;
        self.check_siblings(&planner.sources, &reading).await?;
        let writes = self.undo(&planner, &reading)?.map(|undo| undo.writes).unwrap_or_default();
        operator.try_writes(&writes).await
    }
}
