//! When a run of summaries amounts to an answer for `wait`.

use std::time::Duration;

use tokio::time::Instant;

use crate::{
    api::{Time, time},
    cli::exit_status::ExitStatus,
    observe::{SETTLE, Steady},
    rollout::{Code, Next, Phase, Summary},
};

/// For a stuck rollout that may be about to fix itself.
const LONG_SETTLE: Duration = Duration::from_secs(30);

#[derive(Debug, PartialEq)]
pub enum Ruling {
    /// A verdict has been reached, and must hold a little longer.
    Settling,
    Waiting,
    Reached(ExitStatus),
}

pub struct Judge {
    began: Time,
    pub deadline: Instant,
    accepts_unknown_health: bool,
    held: Steady<ExitStatus>,
}

/// A fix has just been applied, or a Work has come before the one that brings its namespace.
fn may_mend_itself(summary: &Summary) -> bool {
    summary.unobserved.is_some() || summary.causes.first().is_some_and(|cause| cause.code == Code::NamespaceMissing)
}

impl Judge {
    pub fn new(began: Time, deadline: Instant, accepts_unknown_health: bool) -> Self {
        Self { began, deadline, accepts_unknown_health, held: Steady::default() }
    }

    /// What one summary says, taken alone.
    pub fn verdict(&self, summary: &Summary) -> Option<ExitStatus> {
        // An edit from long before this wait may have been undone. One from about its start is what it is waiting for.
        let edit_is_lost = summary
            .causes
            .iter()
            .any(|cause| cause.code == Code::EditUnsnapshotted && cause.since > Some(time::after(self.began, -300)));
        let is_current = summary.unobserved.is_none() && !edit_is_lost;
        match summary.phase {
            Phase::Paused => Some(ExitStatus::NeedsPerson),
            Phase::Waiting if matches!(summary.next, Next::Person(_)) => Some(ExitStatus::NeedsPerson),
            Phase::Complete if is_current => Some(ExitStatus::Done),
            Phase::Unknown if is_current && summary.lacks_only_health() => {
                Some(if self.accepts_unknown_health { ExitStatus::Done } else { ExitStatus::NeedsPerson })
            }
            Phase::Stuck => Some(ExitStatus::Stuck),
            _ => None,
        }
    }

    /// Takes the next summary of a live hub, or `None` while there is no fresh one. Reaching a verdict starts it over.
    pub fn rule_on(&mut self, summary: Option<&Summary>, now: Instant) -> Ruling {
        let Some((summary, status)) = summary.and_then(|summary| Some((summary, self.verdict(summary)?))) else {
            self.held.forget();
            return Ruling::Waiting;
        };
        let held_for = self.held.held_for(status, now);
        let patient = status == ExitStatus::Stuck && may_mend_itself(summary) && now < self.deadline;
        if held_for >= if patient { LONG_SETTLE } else { SETTLE } || now >= self.deadline {
            self.held.forget();
            return Ruling::Reached(status);
        }
        Ruling::Settling
    }
}

#[cfg(test)]
mod tests {
    use super::{Ruling::*, *};
    use crate::{
        api::{Key, RolloutRef},
        rollout::{Cause, Report, Severity},
        testing::kubefleet::now,
    };

    fn summary(phase: Phase, code: Code) -> Summary {
        let blank = Report::unknown(&RolloutRef::placement(Key::global("web")), &[]).summary;
        Summary { phase, causes: vec![Cause::new(code, Severity::Blocking, "", "")], ..blank }
    }

    /// The ruling after hearing each summary at its second.
    fn last_ruling(timeout: u64, summaries: &[(u64, Option<&Summary>)]) -> Ruling {
        let start = Instant::now();
        let at = |second| start + Duration::from_secs(second);
        let mut judge = Judge::new(now(), at(timeout), false);
        summaries.iter().fold(Waiting, |_, (second, summary)| judge.rule_on(*summary, at(*second)))
    }

    #[test]
    fn a_verdict_must_hold_on_fresh_data_for_two_seconds() {
        let done = &summary(Phase::Complete, Code::Drift);
        let stuck = &summary(Phase::Stuck, Code::ManifestInvalid);
        assert_eq!(last_ruling(600, &[(0, Some(done)), (1, Some(done))]), Settling);
        assert_eq!(last_ruling(600, &[(0, Some(done)), (2, Some(done))]), Reached(ExitStatus::Done));
        assert_eq!(last_ruling(600, &[(0, Some(stuck)), (2, Some(stuck))]), Reached(ExitStatus::Stuck));
        assert_eq!(last_ruling(600, &[(0, Some(stuck)), (2, Some(done))]), Settling);
        assert_eq!(last_ruling(600, &[(0, Some(done)), (1, None), (2, Some(done))]), Settling);
    }

    #[test]
    fn a_missing_namespace_gets_half_a_minute_to_arrive_or_until_the_deadline() {
        let early = Some(&summary(Phase::Stuck, Code::NamespaceMissing));
        assert_eq!(last_ruling(600, &[(0, early), (29, early)]), Settling);
        assert_eq!(last_ruling(600, &[(0, early), (30, early)]), Reached(ExitStatus::Stuck));
        assert_eq!(last_ruling(10, &[(0, early), (10, early)]), Reached(ExitStatus::Stuck));
    }
}
