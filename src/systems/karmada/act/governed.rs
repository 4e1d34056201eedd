//! The policy that an action is taken on, whether it was named itself or through one of its bindings.

use std::collections::BTreeSet;

use crate::{
    api::{Kind, Name, Problem, RolloutRef, karmada::*},
    rollout::problem,
    state::{State, karmada::Family},
};

pub struct Governed<'a> {
    pub state: &'a State,
    pub rollout: RolloutRef,
    /// `None` for a binding that names none, or whose policy cannot be read.
    pub policy: Option<&'a Policy>,
    /// Every binding that the policy holds and releases.
    pub bindings: Vec<&'a Binding>,
    /// The binding that was named, if one was.
    pub named: Option<&'a Binding>,
}

impl<'a> Governed<'a> {
    pub fn of(state: &'a State, rollout: &RolloutRef) -> Result<Self, Problem> {
        let key = &rollout.key;
        if !rollout.kind.is_policy() {
            let family = Family::of(state, key).map_err(|gap| problem(&gap))?;
            let named = Some(family.binding);
            return Ok(Self {
                state,
                rollout: rollout.clone(),
                policy: family.policy,
                bindings: family.siblings(),
                named,
            });
        }
        let policy = state.find::<Policy>(policy_kind(key), key).map_err(|gap| problem(&gap))?;
        let bindings = BINDING_KINDS.into_iter().flat_map(|kind| state.children::<Binding>(kind, key));
        let bindings = bindings.map(|binding| &**binding).collect();
        Ok(Self { state, rollout: rollout.clone(), policy: Some(policy), bindings, named: None })
    }

    pub fn require_policy(&self) -> Result<&'a Policy, Problem> {
        self.policy.ok_or_else(|| {
            let gap = self.named.and_then(|binding| self.family(binding).policy_gap());
            gap.as_ref().map(problem).unwrap_or_else(|| {
                Problem::new(
                    format!("{} names no policy, and only a policy can hold dispatch", self.rollout),
                    "if it was propagated as a dependency, act on the workload that needs it",
                )
            })
        })
    }

    pub fn family(&self, binding: &'a Binding) -> Family<'a> {
        Family { state: self.state, binding, policy: self.policy }
    }

    /// The bindings that the rollout's report is about.
    pub fn judged(&self) -> Vec<&'a Binding> {
        self.named.map_or_else(|| self.bindings.clone(), |named| vec![named])
    }

    /// The clusters of those bindings, a workload's first.
    pub fn targets(&self) -> Vec<&'a Name> {
        let mut judged = self.judged();
        judged.sort_by_key(|binding| !binding.spec.resource.keeps_running());
        let mut seen = BTreeSet::new();
        judged.into_iter().flat_map(Binding::targets).filter(|name| seen.insert(*name)).collect()
    }

    pub fn holds(&self, cluster: &str) -> bool {
        self.policy.is_some_and(|policy| policy.suspension().holds(cluster))
    }

    /// The registered clusters, and those that bindings name, since `Cluster` is not always served.
    pub fn known_clusters(&self) -> BTreeSet<&'a Name> {
        let registered = self.state.table(Kind::KarmadaCluster).keys().map(|key| &key.name);
        let bindings = BINDING_KINDS.into_iter().flat_map(|kind| self.state.all::<Binding>(kind));
        registered.chain(bindings.flat_map(|binding| binding.targets())).collect()
    }

    /// What `propagateDeps` brings along and the policy does not select itself, so that no pause holds it.
    pub fn unheld_dependencies(&self) -> BTreeSet<String> {
        let own: BTreeSet<_> = self.bindings.iter().map(|binding| binding.spec.resource.identity().short()).collect();
        let dependencies = self.bindings.iter().flat_map(|binding| binding.dependencies());
        dependencies
            .map(|one| one.identity().short().trim_end().to_owned())
            .filter(|name| !own.contains(name))
            .collect()
    }
}
