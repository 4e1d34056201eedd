//! How a rollout stood when watching began.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Cell, Phase, Report, Severity, Target};
use crate::api::{Name, Time};

const MAX_FAILED: usize = 10;

/// What a write-up needs of the first report. A dashboard keeps one for each rollout, so it is small.
#[derive(Debug, Clone, Default)]
pub struct Opening {
    pub obstacles: Vec<String>,
    /// In no order, but for the latest, which is last.
    pub revisions: Vec<Name>,
    pub failed: Vec<Stay>,
}

impl Opening {
    pub fn of(report: &Report) -> Self {
        let summary = &report.summary;
        let latest = report.release.as_ref().map(|release| &release.revision);
        let is_stopped = matches!(summary.phase, Phase::Stuck | Phase::Paused);
        let causes = summary.causes.iter().filter(|cause| is_stopped && cause.severity == Severity::Blocking);
        let older: BTreeSet<_> =
            report.targets().map(|target| &target.revision).filter(|id| Some(*id) != latest).collect();
        Self {
            obstacles: causes.take(3).map(|cause| cause.title.clone()).collect(),
            revisions: older.into_iter().chain(latest).filter(|id| !id.is_empty()).cloned().collect(),
            failed: report
                .targets()
                .filter(|target| Cell::of(target) == Cell::Failed)
                .take(MAX_FAILED)
                .map(Stay::of)
                .collect(),
        }
    }
}

/// One target's time on one revision. Each time is `None` if it was not seen.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Stay {
    pub name: Name,
    pub revision: Name,
    pub given: Option<Time>,
    pub ready: Option<Time>,
    pub failed: Option<Time>,
    /// Its last state on that revision.
    pub state: String,
}

impl Stay {
    pub fn of(target: &Target) -> Self {
        Self {
            name: target.name.clone(),
            revision: target.revision.clone(),
            state: target.detail.clone(),
            ..Self::default()
        }
    }
}
