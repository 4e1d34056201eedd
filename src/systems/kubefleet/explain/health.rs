//! How one binding is doing, as a person would put it. The budget's "failed" is a wider thing.

use super::{
    evidence::Evidence,
    faults,
    faults::{Fault, FaultKind},
};
use crate::{
    api::{
        Key, Kind, Record, Time,
        kubefleet::{condition::*, *},
        time,
    },
    rollout::{Moment, TargetState},
    systems::kubefleet::decide::readiness::Readiness,
};

#[derive(Debug, Clone)]
pub struct Health {
    pub state: TargetState,
    pub detail: String,
    pub since: Option<Time>,
    pub faults: Vec<Fault>,
    /// Its MemberCluster, readable or not.
    pub member: Option<Record>,
    /// `None` when the MemberCluster is not known.
    pub heartbeat: Option<Heartbeat>,
    /// It has been on its way, with no error, for longer than `--stuck-after`.
    pub overdue: bool,
    pub evidence: Evidence,
}

/// When the binding was given the revision that it has, as near as can be told.
pub fn started(binding: &Binding, moment: Moment) -> Option<Time> {
    let key = binding.meta.key();
    let snapshot =
        moment.state.record(Kinds::of(&key).resource_snapshot, &key.sibling(&binding.spec.resource_snapshot_name));
    let marked = binding
        .fresh(ROLLOUT_STARTED)
        .filter(|started| started.is_true())
        .and_then(|started| started.last_transition_time);
    let rewritten = if binding.meta.generation > 1 { binding.meta.managers.edited } else { None };
    let available = if binding.meta.generation > 1 {
        snapshot.and_then(|snapshot| snapshot.meta().creation_timestamp)
    } else {
        None
    };
    marked.max(rewritten).max(available)
}

impl Health {
    pub fn of(binding: &Binding, readiness: Readiness, moment: Moment) -> Self {
        let member = moment.state.record(Kind::MemberCluster, &Key::global(binding.cluster()));
        // An unreadable MemberCluster vouches for nothing.
        let heartbeat = member.map(|member| {
            member.as_model::<MemberCluster>().map_or(Heartbeat::Never, |member| member.heartbeat(moment.now))
        });
        let mut health = Self {
            state: TargetState::InFlight,
            detail: String::new(),
            since: None,
            faults: Vec::new(),
            member: member.cloned(),
            heartbeat,
            overdue: false,
            evidence: Evidence::default(),
        };
        let compared = binding.fresh(DIFF_REPORTED);
        let (state, detail, since) = match readiness {
            _ if binding.meta.is_deleting() => (TargetState::Leaving, "being removed", binding.meta.deletion_timestamp),
            _ if binding.spec.state == BindingState::Scheduled => {
                (TargetState::Pending, "not bound yet", binding.meta.creation_timestamp)
            }
            Readiness::Ready => (
                TargetState::Ready,
                if compared.is_some() { "compared" } else { "ready" },
                compared.or(binding.fresh(AVAILABLE)).and_then(|ready| ready.last_transition_time),
            ),
            Readiness::Waiting { since, until } => (TargetState::Waiting { since, until }, "timer", Some(since)),
            Readiness::NotReady => return health.underway(faults::of(binding), binding, moment).unless_silent(),
        };
        health.state = state;
        health.detail = detail.to_owned();
        health.since = since;
        health.unless_silent()
    }

    /// KubeFleet's word gives way to what is known beyond it.
    pub fn with_evidence(mut self, evidence: Evidence, binding: &Binding, moment: Moment) -> Self {
        self.evidence = evidence;
        let evidence = &self.evidence;
        if !evidence.diagnoses.is_empty() || !evidence.held.is_empty() {
            let is_explained = |fault: &&Fault| {
                fault.kind == FaultKind::Unavailable
                    && fault.manifest.as_ref().is_some_and(|one| evidence.explains(one))
            };
            let diagnosed = evidence.diagnoses.iter().map(|(manifest, diagnosis)| {
                let reported = self.faults.iter().find(|fault| fault.manifest.as_ref() == Some(manifest));
                Fault::diagnosed(manifest, diagnosis, reported, moment.now)
            });
            let mut faults: Vec<_> =
                self.faults.iter().filter(|fault| !is_explained(fault)).cloned().chain(diagnosed).collect();
            faults.sort_by_key(|fault| (fault.kind, fault.diagnosis.as_ref().map(|diagnosis| diagnosis.subject)));
            if faults.is_empty()
                && let Some((manifest, words)) = evidence.held.first()
            {
                let detail = format!("{} {words}", manifest.short());
                return Self { state: TargetState::Pending, detail, faults, overdue: false, ..self };
            }
            return self.underway(faults, binding, moment);
        }
        if evidence.is_awaited && matches!(self.state, TargetState::Ready | TargetState::Waiting { .. }) {
            return Self { state: TargetState::InFlight, detail: "being checked".to_owned(), since: None, ..self };
        }
        self
    }

    /// Whether nothing is known to be wrong, held or still to come. An object may be unchecked all the same.
    pub fn has_nothing_left(&self) -> bool {
        self.faults.is_empty() && self.evidence.held.is_empty() && !self.evidence.is_awaited
    }

    /// Whether a manifest's own status, or its pods, have shown it to be failing.
    pub fn has_diagnosed_error(&self) -> bool {
        self.faults.iter().any(|fault| fault.kind == FaultKind::Broken)
    }

    fn underway(mut self, faults: Vec<Fault>, binding: &Binding, moment: Moment) -> Self {
        self.faults = faults;
        let reported = binding.status.conditions.iter().filter(|condition| {
            condition.observed_generation == binding.meta.generation && condition.name != ROLLOUT_STARTED
        });
        let reported = reported.filter_map(|condition| condition.last_transition_time).max();
        let is_starting =
            self.faults.iter().all(|fault| matches!(fault.kind, FaultKind::Unavailable | FaultKind::Unfinished));
        // The hub writes the status to say that it holds a binding back, which is no progress.
        let held = binding
            .fresh(ROLLOUT_STARTED)
            .filter(|started| started.is_false())
            .and_then(|held| held.last_transition_time);
        let rewritten = binding.meta.managers.reported.filter(|at| held.is_none_or(|held| *at > time::after(held, 1)));
        let began = self
            .faults
            .first()
            .and_then(|fault| fault.since)
            .or(reported)
            .max(started(binding, moment))
            // The list of manifests that are not available shrinks as they come up. A drift is rewritten all the time.
            .max(rewritten.filter(|_| is_starting && binding.findings().next().is_none()))
            .max(self.evidence.diagnoses.iter().filter_map(|(_, one)| one.progressed).max().filter(|_| is_starting))
            .or(binding.meta.last_change());
        self.since = began;
        self.overdue = began.is_none_or(|began| moment.now >= time::after(began, moment.stuck_after));
        let failed = self.faults.iter().any(Fault::is_error) || (self.overdue && !self.faults.is_empty());
        self.state = if failed {
            TargetState::Failed
        } else if self.overdue {
            TargetState::Unknown
        } else {
            TargetState::InFlight
        };
        self.detail = match (&self.faults[..], reported) {
            ([first, ..], _) if !failed && first.diagnosis.is_some() => first.words(),
            ([_, ..], _) if !failed => "starting".to_owned(),
            ([only], _) => only.words(),
            ([first, rest @ ..], _) => format!("{}, and {} more", first.words(), rest.len()),
            ([], Some(_)) => if self.overdue { "still applying" } else { "applying" }.to_owned(),
            ([], None) => if self.overdue { "no status" } else { "starting" }.to_owned(),
        };
        self
    }

    pub fn is_silent(&self) -> bool {
        matches!(self.heartbeat, Some(Heartbeat::Stale(_) | Heartbeat::Never))
    }

    /// A dead agent's last words stay on the binding, and must not read as health.
    fn unless_silent(mut self) -> Self {
        if self.is_silent() && !matches!(self.state, TargetState::Pending | TargetState::Leaving) {
            self.detail = "agent silent".to_owned();
            self.state = TargetState::Unknown;
            if let Some(Heartbeat::Stale(last)) = self.heartbeat {
                self.since = Some(last);
            }
        }
        self
    }

    pub fn has_only_drifted(&self) -> bool {
        !self.faults.is_empty() && self.faults.iter().all(|fault| fault.kind == FaultKind::DriftBlocks)
    }

    /// When time alone will change this.
    pub fn deadline(&self, moment: Moment) -> Option<Time> {
        let silence = match self.heartbeat {
            Some(Heartbeat::Fresh(at) | Heartbeat::Late(at)) => Some(time::after(at, HEARTBEAT_STALE_SECONDS)),
            _ => None,
        };
        let own = match self.state {
            TargetState::Waiting { until, .. } => Some(until),
            TargetState::InFlight => self.since.map(|since| time::after(since, moment.stuck_after)),
            _ => None,
        };
        silence.into_iter().chain(own).chain(self.evidence.review_at).min()
    }
}
