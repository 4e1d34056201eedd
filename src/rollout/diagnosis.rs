//! What is wrong with one manifest on one cluster, in the deepest words that anything has reported, and what to do.

use super::{Cause, Code, Severity};
use crate::api::{
    Command, Identity, Kind, Name, NextStep, RolloutRef, Time, command,
    health::{Complaint, Standing},
    member::{PodProblem, PodTally, PodTrouble, pod_fault::PodFault},
    next_step, text, time,
};

/// A controller often reports an error on its way, such as a dependency that is not there yet.
const ERROR_GRACE_SECONDS: i64 = 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Pods(PodProblem),
    GaveUp,
    ReportsError,
    Unfinished,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Diagnosis {
    pub subject: Subject,
    /// A few of its own words, for the first line.
    pub detail: String,
    pub message: String,
    /// When it began to fail, where the object says.
    pub since: Option<Time>,
    /// From when it counts as stuck. `None` if only `--stuck-after` decides that.
    pub error_from: Option<Time>,
    /// When a pod last became ready.
    pub progressed: Option<Time>,
    /// The pods of the release before have the same problem.
    pub predates_release: bool,
}

fn progress(pods: &PodTally) -> String {
    let new = match pods.new {
        0 => "there is no new pod".to_owned(),
        new => format!("{} of {} ready", pods.new_ready, text::count(new, "new pod")),
    };
    match (pods.old_ready, pods.new_ready) {
        (0, 0) => format!("{new}, and no pod serves"),
        (0, _) => new,
        (1, _) => format!("{new}, and 1 old pod still serves"),
        (old, _) => format!("{new}, and {old} old pods still serve"),
    }
}

impl Diagnosis {
    fn new(subject: Subject, detail: String, message: String) -> Self {
        Self { subject, detail, message, since: None, error_from: None, progressed: None, predates_release: false }
    }

    fn of_complaint(subject: Subject, Complaint { reason, message, since }: &Complaint) -> Self {
        let parts = [reason, message].into_iter().filter(|part| !part.is_empty()).map(String::as_str);
        let whole = parts.collect::<Vec<_>>().join(": ");
        Self { since: *since, ..Self::new(subject, text::shorten(&whole, 120), whole) }
    }

    fn of_pods(manifest: &Identity, pods: &PodTally, trouble: &PodTrouble) -> Self {
        let PodTrouble { problem, pod, reason, message, since, .. } = trouble;
        let progress = progress(pods);
        let detail = if reason.is_empty() { progress.clone() } else { reason.clone() };
        let said = match (pod.is_empty(), message.trim_end_matches('.')) {
            (_, "") => String::new(),
            (true, message) => format!("{message}. "),
            (false, message) => format!("Pod {pod}: {message}. "),
        };
        // A Job's pod may crash and then succeed, and the Job says when it has given up.
        let is_hopeless = *problem == PodProblem::Fault(PodFault::ImagePull)
            || (*problem == PodProblem::Fault(PodFault::Crash) && manifest.kind != "Job");
        Self {
            since: if is_hopeless { *since } else { None },
            error_from: is_hopeless.then_some(Time::MIN_UTC),
            predates_release: *problem != PodProblem::NotReady
                && pods.troubles.iter().any(|other| other.is_old && other.problem == *problem),
            ..Self::new(Subject::Pods(*problem), detail, format!("{said}{}.", text::capitalized(&progress)))
        }
    }

    /// `None` unless it is under way or failing. `sent` is when the hub last gave it something new.
    pub fn of(manifest: &Identity, standing: &Standing, pods: Option<&PodTally>, sent: Option<Time>) -> Option<Self> {
        // A Job's pods serve nothing, and need not be ready.
        let has_fault =
            |pods: &&PodTally| pods.troubles.first().is_some_and(|first| first.problem < PodProblem::NotReady);
        let pods = pods.filter(|pods| manifest.kind != "Job" || has_fault(pods));
        let own = match standing {
            Standing::Failed(complaint) => {
                Some(Self { error_from: Some(Time::MIN_UTC), ..Self::of_complaint(Subject::GaveUp, complaint) })
            }
            Standing::Failing(complaint) => {
                let grace_ends = complaint.since.max(sent).map(|since| time::after(since, ERROR_GRACE_SECONDS));
                let error_from = Some(grace_ends.unwrap_or(Time::MIN_UTC));
                Some(Self { error_from, ..Self::of_complaint(Subject::ReportsError, complaint) })
            }
            Standing::Underway(left) => {
                let message = pods.map_or(String::new(), |pods| format!("{}.", text::capitalized(&progress(pods))));
                Some(Self::new(Subject::Unfinished, left.clone(), message))
            }
            Standing::Held(_) => None,
            Standing::Done | Standing::Unreported | Standing::Unknown(_) => return None,
        };
        let is_error = |diagnosis: &Self| diagnosis.error_from.is_some();
        let of_pods = pods.and_then(|pods| {
            Some(Self::of_pods(manifest, pods, pods.troubles.iter().find(|trouble| !trouble.is_old)?))
        });
        let deepest = match (own, of_pods) {
            (None, of_pods) => of_pods.filter(is_error)?,
            (Some(own), None) => own,
            (Some(own), Some(of_pods)) if is_error(&own) => match of_pods.subject {
                Subject::Pods(PodProblem::NotReady | PodProblem::NoPods) => own,
                _ => Self { error_from: own.error_from, ..of_pods },
            },
            (Some(_), Some(of_pods)) => of_pods,
        };
        Some(Self { progressed: pods.and_then(|pods| pods.last_ready), ..deepest })
    }

    pub fn is_error(&self, now: Time) -> bool {
        self.error_from.is_some_and(|from| from <= now)
    }

    /// `unfinished` is the system's own code for a workload that is only slow.
    pub fn code(&self, unfinished: Code) -> Code {
        match self.subject {
            Subject::Pods(PodProblem::Refused) => Code::PodsRefused,
            Subject::Pods(PodProblem::Fault(fault)) => match fault {
                PodFault::ImagePull => Code::BadImage,
                PodFault::MissingConfig | PodFault::MissingVolume => Code::MissingDependency,
                PodFault::Unschedulable => Code::NoCapacity,
                PodFault::Gated => Code::SchedulingGated,
                PodFault::CannotCreate => Code::ContainerConfig,
                PodFault::Crash => Code::CrashLoop,
            },
            Subject::Pods(PodProblem::NotReady) => Code::PodsNotReady,
            Subject::Pods(PodProblem::NoPods) => Code::NoPods,
            Subject::GaveUp => Code::WorkloadFailed,
            Subject::ReportsError => Code::ResourceFailing,
            Subject::Unfinished => unfinished,
        }
    }

    /// It follows the manifest's name.
    pub fn verb(&self) -> &'static str {
        match self.subject {
            Subject::Pods(PodProblem::Refused) => "is refused its pods",
            Subject::Pods(PodProblem::Fault(fault)) => match fault {
                PodFault::ImagePull => "cannot pull its image",
                PodFault::MissingConfig => "lacks a ConfigMap or Secret",
                PodFault::MissingVolume => "cannot mount a volume",
                PodFault::Unschedulable => "fits on no node",
                PodFault::Gated => "is held by a scheduling gate",
                PodFault::CannotCreate => "cannot create a container",
                PodFault::Crash => "keeps crashing",
            },
            Subject::Pods(PodProblem::NotReady) => "is not ready",
            Subject::Pods(PodProblem::NoPods) => "has no pods",
            Subject::GaveUp => "has failed",
            Subject::ReportsError => "reports an error",
            Subject::Unfinished => "is not done",
        }
    }

    /// For a target's row: `keeps crashing: CrashLoopBackOff, exit code 1`.
    pub fn words(&self) -> String {
        format!("{}: {}", self.verb(), self.detail)
    }

    /// Whether a release can be what is wrong. A scheduling gate is some other controller's to remove.
    pub fn may_be_of_release(&self) -> bool {
        !self.predates_release && self.subject != Subject::Pods(PodProblem::Fault(PodFault::Gated))
    }

    /// Whether a ConfigMap or a Secret that is not there could be what is wrong.
    pub fn may_lack_a_mount(&self) -> bool {
        match self.subject {
            Subject::Pods(PodProblem::Fault(fault)) => {
                matches!(fault, PodFault::MissingConfig | PodFault::MissingVolume)
            }
            subject => subject != Subject::Pods(PodProblem::Refused),
        }
    }

    fn next(&self, rollout: &RolloutRef, manifest: &Identity, cluster: &Name) -> NextStep {
        let pods = on_member(cluster, manifest, command!("describe pods"));
        match self.subject {
            Subject::Pods(PodProblem::Refused) => {
                "raise the quota on the member, or change the requests and limits".into()
            }
            Subject::Pods(PodProblem::Fault(fault)) => match fault {
                PodFault::ImagePull => {
                    "fix the image's name or tag on the hub, or the member's pull credentials".into()
                }
                PodFault::MissingConfig | PodFault::MissingVolume => {
                    "place the missing object too, or create it on the member".into()
                }
                PodFault::Unschedulable => "add nodes to the member, or lower the requests".into(),
                PodFault::Gated => "check the controller that should remove their spec.schedulingGates".into(),
                PodFault::CannotCreate => next_step!["check its command and mounts with ", pods],
                PodFault::Crash => {
                    next_step![
                        "read the log of the crash with ",
                        command!("rollscope logs {} --cluster {}", rollout, cluster)
                    ]
                }
            },
            Subject::Pods(PodProblem::NotReady) => next_step!["if it lasts, check the readiness probe with ", pods],
            Subject::Pods(PodProblem::NoPods) | Subject::GaveUp | Subject::ReportsError | Subject::Unfinished => {
                next_step!["see more with ", describe_on_member(cluster, manifest)]
            }
        }
    }

    /// One cause for all the clusters that have it.
    pub fn cause(
        &self,
        code: Code,
        severity: Severity,
        rollout: &RolloutRef,
        manifest: &Identity,
        clusters: Vec<Name>,
    ) -> Cause {
        let place = text::one_or_count(&clusters, "cluster");
        let title = format!("{} {} on {place}: {}", manifest.short(), self.verb(), self.detail);
        let before =
            if self.predates_release { " The old pods fail in the same way, so going back will not help." } else { "" };
        let next = clusters.first().map(|first| self.next(rollout, manifest, first)).unwrap_or_default();
        let cause = Cause::new(code, severity, title, next).saying(format!("{}{before}", self.message));
        Cause { manifest: Some(manifest.to_string()), ..cause.on(clusters) }
    }
}

fn on_member(cluster: &Name, manifest: &Identity, verb: Command) -> Command {
    Command::on_member(cluster).and(verb).in_namespace(&manifest.namespace)
}

pub fn describe_on_member(cluster: &Name, manifest: &Identity) -> Command {
    on_member(cluster, manifest, command!("describe {} {}", Kind::of_manifest(manifest).qualified(), manifest.name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{api::Key, testing::kubefleet::now};

    fn diagnose(kind: &str, problems: &[(PodProblem, bool)]) -> Diagnosis {
        let trouble = |&(problem, is_old): &(PodProblem, bool)| PodTrouble {
            problem,
            is_old,
            pod: "web-1".into(),
            container: "web".into(),
            reason: String::new(),
            message: String::new(),
            since: None,
        };
        let pods = PodTally { troubles: problems.iter().map(trouble).collect(), ..PodTally::default() };
        let manifest = Identity::new("apps/v1", kind, Key::new("shop", "web"));
        Diagnosis::of(&manifest, &Standing::Underway("0 of 1 replicas are available".into()), Some(&pods), None)
            .unwrap()
    }

    #[test]
    fn only_a_pull_error_and_a_crash_loop_are_stuck_at_once() {
        for (problem, code, is_error) in [
            (PodProblem::Fault(PodFault::ImagePull), Code::BadImage, true),
            (PodProblem::Fault(PodFault::Crash), Code::CrashLoop, true),
            (PodProblem::Fault(PodFault::MissingConfig), Code::MissingDependency, false),
            (PodProblem::Fault(PodFault::Unschedulable), Code::NoCapacity, false),
            (PodProblem::Refused, Code::PodsRefused, false),
            (PodProblem::NotReady, Code::PodsNotReady, false),
            (PodProblem::NoPods, Code::NoPods, false),
        ] {
            let found = diagnose("Deployment", &[(problem, false)]);
            assert_eq!((found.code(Code::WorkloadUnhealthy), found.is_error(now())), (code, is_error));
        }
    }

    #[test]
    fn a_job_may_crash_and_try_again_and_an_old_pod_s_crash_is_not_the_release_s() {
        let crash = PodProblem::Fault(PodFault::Crash);
        assert!(!diagnose("Job", &[(crash, false)]).is_error(now()));
        assert!(!diagnose("Deployment", &[(crash, true)]).is_error(now()));
        assert!(!diagnose("Deployment", &[(crash, false), (crash, true)]).may_be_of_release());
    }
}
