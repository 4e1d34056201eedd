//! Brings one object on the member in line with its manifest, as far as the strategy allows.

mod requests;

use serde_json::Value;

use super::clients::{Clients, meta};
use crate::{
    api::{
        Failure, Kind, Name, Time, go_json,
        kubefleet::{Comparison, WhenToApply, WhenToTakeOver},
        secrets, text, time,
    },
    systems::kubefleet::decide::member::{
        compare,
        manifest::{Manifest, WorkSpec, fingerprint},
        outcome::{Outcome, Processing, Verdict},
        ownership,
        ownership::AppliedWork,
        pacing::Reverts,
    },
};

/// A busy object can change between a read and the write that it guards.
const ATTEMPTS: usize = 4;
const LONGEST_MESSAGE: usize = 1000;

/// An object as the last pass left it.
pub struct CachedObject {
    pub kind: Kind,
    pub outcome: Outcome,
    pub uid: Name,
    /// `None` if there was no object.
    pub version: Option<Name>,
    /// The object may have changed since, so the next pass must read it again.
    pub stale: bool,
    /// A hash of everything on the hub's side that the outcome depends on.
    inputs_hash: String,
    fingerprint: Option<String>,
    state: ApplyState,
    reverts: Reverts,
}

#[derive(Clone, Copy, PartialEq)]
enum ApplyState {
    /// The verdict holds until the object or `inputs_hash` changes.
    Settled,
    Held(Time),
    Failed,
}

impl CachedObject {
    pub fn has_failed(&self) -> bool {
        self.state == ApplyState::Failed
    }

    pub fn held_until(&self) -> Option<Time> {
        if let ApplyState::Held(until) = self.state { Some(until) } else { None }
    }
}

/// A step that failed. `raced` means a conflict, which is retried at once.
struct StepError {
    verdict: Verdict,
    raced: bool,
}

/// What the steps learn and change as they go.
struct Progress {
    live: Option<Value>,
    state: ApplyState,
    reverts: Reverts,
    /// The same manifest was applied before, so a write now reverts someone else's change.
    repeat: bool,
}

pub struct ObjectSync<'a> {
    pub clients: &'a Clients,
    pub manifest: &'a Manifest,
    pub spec: &'a WorkSpec,
    pub owner: &'a AppliedWork,
}

impl ObjectSync<'_> {
    pub async fn run(self, before: Option<CachedObject>) -> CachedObject {
        let mirror = self.spec.mirrors_status();
        let inputs_hash = go_json::hash(&(&self.manifest.body, self.spec.apply_strategy, mirror, &self.owner.uid));
        let before = match before.filter(|before| before.inputs_hash == inputs_hash) {
            Some(before) if !before.stale && before.state == ApplyState::Settled => return before,
            before => before,
        };
        let reverts = before.as_ref().map(|before| before.reverts).unwrap_or_default();
        let mut progress = Progress { live: None, state: ApplyState::Settled, reverts, repeat: before.is_some() };
        let mut attempts = 1;
        let verdict = loop {
            match self.attempt(&mut progress, before.as_ref()).await {
                Ok(verdict) => break verdict,
                Err(StepError { raced: true, .. }) if attempts < ATTEMPTS => attempts += 1,
                Err(StepError { verdict, .. }) => {
                    progress.state = ApplyState::Failed;
                    break verdict;
                }
            }
        };
        let Progress { live, state, reverts, .. } = progress;
        let identifier = self.manifest.identifier.clone();
        let outcome = match &live {
            Some(live) => Outcome::about(identifier, verdict, live, mirror),
            None => Outcome::without_object(identifier, verdict),
        };
        if state == ApplyState::Failed && before.is_none_or(|before| before.outcome.verdict != outcome.verdict) {
            tracing::warn!(cluster = %self.clients.cluster_name, "{}: {}", outcome.identifier.identity, outcome.verdict.message);
        }
        let (uid, version) = live.as_ref().map(meta).map(|meta| (meta.uid, meta.resource_version)).unzip();
        CachedObject {
            kind: self.manifest.kind,
            outcome,
            uid: uid.unwrap_or_default(),
            version,
            stale: false,
            inputs_hash,
            fingerprint: live.as_ref().map(fingerprint),
            state,
            reverts,
        }
    }

    async fn attempt(&self, progress: &mut Progress, before: Option<&CachedObject>) -> Result<Verdict, StepError> {
        let read = self.clients.read_member(self.manifest.kind, &self.manifest.key()).await;
        progress.live = read.map_err(self.step_error(Processing::FailedToFindObjInMemberCluster))?;
        if let Some(before) = before.filter(|before| {
            before.state == ApplyState::Settled && before.fingerprint == progress.live.as_ref().map(fingerprint)
        }) {
            return Ok(before.outcome.verdict.clone());
        }
        // Comparing takes nothing over, whatever `whenToTakeOver` says: what a Work owns is deleted with it.
        if self.spec.reports_diff() {
            return self.report_diff(progress.live.as_mut()).await;
        }
        if let Some(refusal) = self.take_over(&mut progress.live).await? {
            return Ok(refusal);
        }
        if let Some(live) = &progress.live
            && let Some(refusal) = self.check_before_writing(live).await?
        {
            return Ok(refusal);
        }
        if let Some(until) = progress.reverts.held_until(self.clients.now()) {
            progress.state = ApplyState::Held(until);
            return Ok(self.hold_off(progress.live.as_ref(), until).await);
        }
        let written = self.write(progress.live.as_ref()).await?;
        if progress.repeat && progress.live.as_ref().map(fingerprint) != Some(fingerprint(&written)) {
            progress.reverts.record(self.clients.now());
        }
        let drifts = match self.spec.apply_strategy.comparison_option {
            Comparison::Full => compare::differences(&self.manifest.body, &written),
            Comparison::Partial => Vec::new(),
        };
        progress.live = Some(written);
        Ok(applied().with_drifts(drifts))
    }

    /// Returns a verdict if differences forbid the takeover.
    async fn take_over(&self, live: &mut Option<Value>) -> Result<Option<Verdict>, StepError> {
        let strategy = &self.spec.apply_strategy;
        let Some(live) =
            live.as_mut().filter(|live| !self.owner.owns(live) && strategy.when_to_take_over != WhenToTakeOver::Never)
        else {
            return Ok(None);
        };
        let failed = self.step_error(Processing::FailedToTakeOver);
        let mut gone = Vec::new();
        for work in ownership::owning_works(live).collect::<Vec<_>>() {
            if self.clients.read_hub(Kind::Work, work).await.map_err(&failed)?.is_none() {
                gone.push(work);
            }
        }
        let owners = self
            .owner
            .take_over(live, &gone, strategy.allow_co_ownership)
            .map_err(refused(Processing::FailedToTakeOver))?;
        if strategy.when_to_take_over == WhenToTakeOver::IfNoDiff {
            let (diffs, _) = self.compare(live).await.map_err(&failed)?;
            if !diffs.is_empty() {
                let message = "The object exists and differs, and whenToTakeOver is IfNoDiff";
                return Ok(Some(Verdict::new(Processing::FailedToTakeOver, message).with_diffs(diffs)));
            }
        }
        *live = self.clients.set_owners(self.manifest.kind, live, owners, "take it over").await.map_err(&failed)?;
        Ok(None)
    }

    async fn report_diff(&self, live: Option<&mut Value>) -> Result<Verdict, StepError> {
        let Some(live) = live else {
            return Ok(Verdict::new(Processing::FoundDiff, "The object does not exist")
                .with_diffs(compare::whole_object_missing()));
        };
        let failed = self.step_error(Processing::FailedToReportDiff);
        if let Some(freed) =
            self.clients.disown_compared(self.owner, self.manifest.kind, live).await.map_err(&failed)?
        {
            *live = freed;
        }
        Ok(match self.compare(live).await.map_err(failed)? {
            (diffs, _) if diffs.is_empty() => Verdict::new(Processing::NoDiffFound, "The object matches the manifest"),
            (diffs, Degraded(false)) => {
                Verdict::new(Processing::FoundDiff, "The object differs from the manifest").with_diffs(diffs)
            }
            (diffs, Degraded(true)) => Verdict::new(Processing::FoundDiffInDegradedMode, DEGRADED).with_diffs(diffs),
        })
    }

    async fn check_before_writing(&self, live: &Value) -> Result<Option<Verdict>, StepError> {
        let strategy = &self.spec.apply_strategy;
        if !self.owner.owns(live) {
            return Ok(Some(Verdict::new(Processing::NotTakenOver, "The object exists, and whenToTakeOver is Never")));
        }
        if strategy.when_to_apply == WhenToApply::IfNotDrifted && self.manifest.was_applied_to(live) {
            match self.compare(live).await.map_err(self.step_error(Processing::FailedToRunDriftDetection))? {
                (drifts, _) if drifts.is_empty() => {}
                (drifts, Degraded(false)) => {
                    let message = "The object has drifted, and whenToApply is IfNotDrifted";
                    return Ok(Some(Verdict::new(Processing::FoundDrifts, message).with_drifts(drifts)));
                }
                (drifts, Degraded(true)) => {
                    return Ok(Some(Verdict::new(Processing::FoundDriftsInDegradedMode, DEGRADED).with_drifts(drifts)));
                }
            }
        }
        self.owner.may_write(live, strategy.allow_co_ownership).map_err(refused(Processing::ManifestApplyFailed))?;
        Ok(None)
    }

    /// Reports another writer's changes while the agent backs off from reverting them.
    async fn hold_off(&self, live: Option<&Value>, until: Time) -> Verdict {
        let message = |verb| {
            format!(
                "Something on the member keeps {verb} the object; it will be applied again at {}",
                time::stamp(until)
            )
        };
        let Some(live) = live else { return Verdict::new(Processing::ManifestApplyFailed, message("deleting")) };
        match self.compare(live).await {
            Ok((drifts, _)) if drifts.is_empty() => applied(),
            Ok((drifts, _)) => Verdict::new(Processing::Applied, message("changing")).with_drifts(drifts),
            Err(failure) => self.step_error(Processing::AppliedWithFailedDriftDetection)(failure).verdict,
        }
    }

    fn step_error(&self, processing: Processing) -> impl Fn(Failure) -> StepError + use<> {
        let kind = self.manifest.kind;
        move |failure| {
            let message = text::shorten(&secrets::shown_message(kind.name(), &failure.to_string()), LONGEST_MESSAGE);
            StepError {
                verdict: Verdict::new(processing, message),
                raced: matches!(failure, Failure::Conflict | Failure::AlreadyExists),
            }
        }
    }
}

/// A partial comparison fell back to a full one.
struct Degraded(bool);

const DEGRADED: &str = "The manifest cannot be applied to the object as it is, so every field was compared";

fn applied() -> Verdict {
    Verdict::new(Processing::Applied, "The manifest is applied")
}

fn refused(processing: Processing) -> impl Fn(String) -> StepError {
    move |message| StepError { verdict: Verdict::new(processing, message), raced: false }
}
