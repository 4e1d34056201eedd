//! The revisions that a system keeps of a rollout, and which of them to go back to.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use super::{Report, TargetState, versions};
use crate::api::{Identity, Name, Problem, Query, RolloutRef, Time, command, next_step, text};

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct KeptRevision {
    pub revision: u64,
    pub current: bool,
    pub created: Option<Time>,
    pub images: Vec<String>,
    /// The oldest kept revision with the same content.
    pub same_as: Option<u64>,
    pub targets: usize,
    pub ready: usize,
    /// As in `Target::revision`.
    #[serde(skip)]
    pub id: Name,
    /// Secrets included. `None` if a part of it is gone.
    #[serde(skip)]
    pub manifests: Option<Vec<Value>>,
    /// It is an earlier revision that has been made current again.
    #[serde(skip)]
    pub is_reused: bool,
}

/// One object as two revisions have it.
#[derive(Debug, Clone, PartialEq)]
pub struct Difference {
    pub identity: Identity,
    pub from: Option<Value>,
    pub to: Option<Value>,
}

/// Newest first.
#[derive(Debug, Clone, PartialEq)]
pub struct History {
    pub rollout: RolloutRef,
    /// The member whose revisions these are, where the hub keeps none.
    pub member: Option<Name>,
    pub revisions: Vec<KeptRevision>,
}

/// The objects on a member that hold a rollout's revisions.
pub struct MemberHistory {
    /// The members that run the latest revision, the best to ask first.
    pub clusters: Vec<Name>,
    pub query: Query,
}

/// What an undo has settled on.
pub struct Undoing<'a> {
    pub from: &'a KeptRevision,
    pub to: &'a KeptRevision,
    /// Delete the objects that only `from` has.
    pub prune: bool,
}

impl KeptRevision {
    pub fn differences(&self, to: &Self) -> Vec<Difference> {
        let [from, to] = [self, to].map(|side| {
            side.manifests.iter().flatten().map(|one| (Identity::of(one), one)).collect::<BTreeMap<_, _>>()
        });
        let identities: BTreeSet<_> =
            from.keys().chain(to.keys()).filter(|identity| from.get(identity) != to.get(identity)).collect();
        let side = |all: &BTreeMap<Identity, &Value>, identity| all.get(identity).map(|manifest| (*manifest).clone());
        identities
            .into_iter()
            .map(|identity| Difference {
                identity: identity.clone(),
                from: side(&from, identity),
                to: side(&to, identity),
            })
            .collect()
    }
}

impl History {
    /// Fills in what is the same for every system: the images, and the targets of `report` that run each revision.
    pub fn new(report: &Report, mut revisions: Vec<KeptRevision>) -> Self {
        revisions.sort_by_key(|kept| std::cmp::Reverse(kept.revision));
        for kept in &mut revisions {
            let targets =
                || report.targets().filter(|target| target.revision == kept.id && target.state != TargetState::Leaving);
            (kept.targets, kept.ready) =
                (targets().count(), targets().filter(|target| target.state == TargetState::Ready).count());
            kept.images = versions::all_images(kept.manifests.as_deref().unwrap_or_default());
        }
        Self { rollout: report.summary.rollout.clone(), member: None, revisions }
    }

    fn refuse(&self, cause: String) -> Problem {
        let kept = text::some_of(self.revisions.iter().map(|kept| kept.revision), 12);
        let next = next_step![
            format!("the revisions kept are {kept}; compare them with "),
            command!("rollscope history {}", self.rollout),
            ", and name one with --to-revision"
        ];
        Problem::new(cause, next)
    }

    pub fn current(&self) -> Result<&KeptRevision, Problem> {
        let current = self.revisions.iter().find(|kept| kept.current && kept.manifests.is_some());
        current.ok_or_else(|| {
            Problem::new(
                format!("{} has no current revision yet", self.rollout),
                next_step!["see ", command!("rollscope why {}", self.rollout)],
            )
        })
    }

    pub fn numbered(&self, number: u64) -> Result<&KeptRevision, Problem> {
        let found = self.revisions.iter().find(|kept| kept.revision == number && kept.manifests.is_some());
        found.ok_or_else(|| self.refuse(format!("{} keeps no revision {number}", self.rollout)))
    }

    /// The newest earlier revision that differs and that a ready target runs, or else the one before the current.
    pub fn undo_target(&self) -> Result<&KeptRevision, Problem> {
        let current = self.current()?;
        if current.same_as.is_some() || current.is_reused {
            return Err(self.refuse(format!(
                "the current revision of {} is a rollback, so an undo would bring back what was taken back",
                self.rollout
            )));
        }
        let mut earlier =
            self.revisions.iter().filter(|kept| kept.revision < current.revision && kept.manifests.is_some());
        earlier.clone().find(|kept| kept.ready > 0).or(earlier.next()).ok_or_else(|| {
            Problem::new(
                format!("{} keeps no earlier revision", self.rollout),
                "go back from your source control; revisionHistoryLimit says how many are kept",
            )
        })
    }
}

/// The tool that will put an object back as its source has it.
pub fn gitops_tool(object: &Value) -> Option<&'static str> {
    let metadata = &object["metadata"];
    let keys =
        ["labels", "annotations"].into_iter().filter_map(|map| metadata[map].as_object()).flat_map(|map| map.keys());
    let managers =
        metadata["managedFields"].as_array().into_iter().flatten().filter_map(|entry| entry["manager"].as_str());
    let marks: Vec<_> = keys.map(String::as_str).chain(managers).collect();
    [("toolkit.fluxcd.io", "Flux"), ("argocd", "Argo CD"), ("meta.helm.sh", "Helm")]
        .into_iter()
        .find_map(|(mark, tool)| marks.iter().any(|found| found.contains(mark)).then_some(tool))
}

pub fn gitops_note(tool: &str, what: &str) -> String {
    format!("{tool} manages {what}, so its next sync brings the bad release back. Revert it at its source too.")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Key;

    /// Each revision is its number, its ready targets and what it repeats. The first is current.
    fn target(revisions: &[(u64, usize, Option<u64>)]) -> Result<u64, String> {
        let kept = |&(revision, ready, same_as): &_| KeptRevision {
            revision,
            ready,
            same_as,
            current: revision == revisions[0].0,
            manifests: Some(Vec::new()),
            ..KeptRevision::default()
        };
        let history = History {
            rollout: RolloutRef::placement(Key::global("web")),
            member: None,
            revisions: revisions.iter().map(kept).collect(),
        };
        history.undo_target().map(|kept| kept.revision).map_err(|problem| problem.cause)
    }

    #[test]
    fn an_undo_goes_to_what_is_known_to_work_and_never_undoes_a_rollback() {
        assert_eq!(target(&[(3, 0, None), (2, 0, None), (1, 4, None), (0, 1, None)]), Ok(1));
        assert_eq!(target(&[(3, 0, None), (2, 0, None), (1, 0, None)]), Ok(2));
        assert!(target(&[(2, 4, Some(0)), (1, 0, None), (0, 2, None)]).unwrap_err().contains("is a rollback"));
        assert!(target(&[(0, 0, None)]).unwrap_err().contains("no earlier revision"));
    }
}
