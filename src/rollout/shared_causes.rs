//! Causes that many rollouts share, so that one dead cluster reads as one problem.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use serde::Serialize;

use super::{About, Cause, Code, Severity, Summary};
use crate::api::{Name, NextStep, RolloutRef, command, next_step, text};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SharedCause {
    pub code: Code,
    pub cluster: Option<Name>,
    pub title: String,
    /// Holds for every one of `rollouts`.
    pub next: NextStep,
    pub rollouts: Vec<RolloutRef>,
    #[serde(skip)]
    subject: Subject,
}

/// What two causes of one code must have in common to be the same problem.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Cluster(Name),
    /// How many they are, and a hash of their names.
    Clusters(usize, u64),
    /// Each system has its own controller, and the next step says which to check.
    Controller(NextStep),
    /// The title names what could not be read.
    Title(String),
}

fn subjects(summary: &Summary, cause: &Cause) -> Vec<Subject> {
    let is_down = |cluster: &Name| {
        summary.causes.iter().any(|other| {
            other.severity != Severity::Note && other.code.about() == About::Cluster && other.clusters.contains(cluster)
        })
    };
    match (cause.code.about(), &cause.clusters[..]) {
        _ if cause.severity == Severity::Note => Vec::new(),
        // One controller writes the Works for every cluster, so a lag on several clusters points at it.
        _ if cause.code == Code::ControllerIdle || (cause.code == Code::NotApplied && cause.clusters.len() > 1) => {
            vec![Subject::Controller(cause.next.clone())]
        }
        (About::Hub, _) => vec![Subject::Title(cause.title.clone())],
        (About::Cluster, clusters) => clusters.iter().cloned().map(Subject::Cluster).collect(),
        // Failing on many clusters at once points at the release, not at any one of them.
        (About::Release, [only])
            if cause.severity == Severity::Blocking && summary.rollout.kind.targets_clusters() && !is_down(only) =>
        {
            vec![Subject::Cluster(only.clone())]
        }
        (About::Release, clusters @ [_, _, ..])
            if cause.severity == Severity::Blocking
                && summary.rollout.kind.targets_clusters()
                && !matches!(cause.code, Code::BudgetSpent | Code::BudgetExhausted) =>
        {
            let hash = |name| BuildHasherDefault::<DefaultHasher>::default().hash_one(name);
            vec![Subject::Clusters(clusters.len(), clusters.iter().map(hash).fold(0, u64::wrapping_add))]
        }
        (About::Release, _) => Vec::new(),
    }
}

impl SharedCause {
    fn new(code: Code, subject: Subject, cases: &[(&RolloutRef, &Cause)]) -> Option<Self> {
        let [(first_rollout, first), _, ..] = cases else { return None };
        let (what, cluster) = match &subject {
            Subject::Cluster(cluster) => (on_cluster(code, cluster), Some(cluster.clone())),
            // Two bad releases also fail on the same clusters, if those go first.
            Subject::Clusters(..) if cases.len() < 3 => return None,
            Subject::Clusters(count, _) => {
                (format!("{code} on the same {count} clusters ({})", text::some_of(&first.clusters, 2)), None)
            }
            Subject::Controller(_) if code == Code::NotApplied => {
                ("Karmada is behind with applying templates".to_owned(), None)
            }
            Subject::Controller(_) => ("no controller is acting on the hub".to_owned(), None),
            Subject::Title(title) => (title.clone(), None),
        };
        // Advice that names one rollout, its manifest or other clusters would be wrong for the rest.
        let is_common =
            |(_, cause): &(_, &Cause)| cause.next == first.next && (cluster.is_none() || cause.clusters.len() == 1);
        let next = if cases.iter().all(is_common) {
            first.next.clone()
        } else {
            next_step![
                if cluster.is_some() { "look at that cluster first. " } else { "look at those clusters first. " },
                "Each rollout has its own next step, as in ",
                command!("rollscope why {}", first_rollout)
            ]
        };
        let title = format!("{what}, which affects {}", text::count(cases.len(), "rollout"));
        Some(Self {
            code,
            cluster,
            title,
            next,
            subject,
            rollouts: cases.iter().map(|(rollout, _)| (*rollout).clone()).collect(),
        })
    }

    /// Whether this is the most important cause of that rollout.
    pub fn explains(&self, summary: &Summary) -> bool {
        summary
            .causes
            .first()
            .is_some_and(|first| first.code == self.code && subjects(summary, first).contains(&self.subject))
    }
}

fn on_cluster(code: Code, cluster: &Name) -> String {
    match code {
        Code::ClusterSilent => format!("{cluster} sends no heartbeat"),
        Code::ClusterNotReady => format!("{cluster} is not ready"),
        Code::ClusterNotJoined => format!("{cluster} has not joined"),
        Code::ClusterDisconnected => format!("{cluster} is disconnected"),
        _ => format!("{code} on {cluster}"),
    }
}

/// The widest first. A rollout's trouble on a cluster that is down counts only as that cluster being down.
pub fn shared_causes<'a>(summaries: impl IntoIterator<Item = &'a Summary>) -> Vec<SharedCause> {
    let mut found = BTreeMap::<_, Vec<(&RolloutRef, &Cause)>>::new();
    for summary in summaries {
        for cause in &summary.causes {
            for subject in subjects(summary, cause) {
                let cases = found.entry((cause.code, subject)).or_default();
                if cases.last().is_none_or(|(last, _)| **last != summary.rollout) {
                    cases.push((&summary.rollout, cause));
                }
            }
        }
    }
    let mut shared: Vec<_> =
        found.into_iter().filter_map(|((code, subject), cases)| SharedCause::new(code, subject, &cases)).collect();
    shared.sort_by_key(|cause| std::cmp::Reverse(cause.rollouts.len()));
    shared
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::{Key, command},
        rollout::Report,
    };

    fn failing(name: &str, cause: Cause) -> Summary {
        Summary { causes: vec![cause], ..Report::unknown(&RolloutRef::placement(Key::global(name)), &[]).summary }
    }

    #[test]
    fn one_rollouts_command_is_never_offered_for_the_others() {
        let on_a = |name| {
            let next = command!("rollscope why crp/{} --member a=CONTEXT", name);
            failing(name, Cause::new(Code::ManifestUnavailable, Severity::Blocking, "", next).on(vec!["a".into()]))
        };
        let shared = shared_causes(&[on_a("cart"), on_a("web")]);
        assert_eq!(shared[0].title, "manifest-unavailable on a, which affects 2 rollouts");
        assert_eq!(
            shared[0].next.to_string(),
            "look at that cluster first. Each rollout has its own next step, as in `rollscope why crp/cart`"
        );
    }

    #[test]
    fn causes_of_one_code_are_shared_only_if_they_are_the_same_problem() {
        let cause = |code, title: &str, next: &'static str| Cause::new(code, Severity::Blocking, title, next);
        let summaries = [
            failing("a", cause(Code::ControllerIdle, "a has not moved", "check the hub agent")),
            failing("b", cause(Code::ControllerIdle, "b has not moved", "check the hub agent")),
            failing("c", cause(Code::ControllerIdle, "c has not moved", "check the scheduler")),
            failing("d", cause(Code::Forbidden, "forbidden to read pods", "ask for pods")),
            failing("e", cause(Code::Forbidden, "forbidden to read works", "ask for works")),
        ];
        let [shared] = &shared_causes(&summaries)[..] else { panic!("only the hub agent is shared") };
        assert_eq!((shared.rollouts.len(), shared.next.to_string()), (2, "check the hub agent".to_owned()));
        assert_eq!(summaries.each_ref().map(|summary| shared.explains(summary)), [true, true, false, false, false]);
    }
}
