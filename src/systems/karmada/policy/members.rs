//! The bindings of a policy, each worked out once.

use std::collections::BTreeSet;

use crate::{
    api::{Name, Problem, Provenance, RolloutRef, karmada::*},
    rollout::{Cause, Moment, Report},
    state::{Gap, karmada_policy::PolicyFamily},
    systems::karmada::{
        act::suspension::PauseState,
        decide::copies::{ClusterCopy, Stage},
        explain::{analysis::Analysis, report, unbound},
    },
};

/// One binding of the rollout.
pub struct Member<'a> {
    pub rollout: &'a RolloutRef,
    /// `propagateDeps` brings it along, so the policy does not hold it.
    pub is_dependency: bool,
    /// `None` if the binding is unreadable, or has not been made yet.
    pub analysis: Option<Analysis<'a>>,
    pub report: Report,
}

pub struct Members<'a> {
    pub rollout: &'a RolloutRef,
    pub moment: Moment<'a>,
    pub policy: &'a Policy,
    pub paused: Result<PauseState, Problem>,
    /// The policy's own bindings, the workloads first, then their dependencies.
    pub all: Vec<Member<'a>>,
    /// Where its own bindings are placed, in the order in which steps release them.
    pub clusters: Vec<&'a Name>,
}

impl<'a> Member<'a> {
    fn of(moment: Moment<'a>, policy: &'a RolloutRef, rollout: &'a RolloutRef, is_dependency: bool) -> Self {
        match Analysis::of(moment, rollout) {
            Ok(mut analysis) => {
                if !is_dependency {
                    analysis.advised = policy;
                }
                Self { rollout, is_dependency, report: report::report(&analysis), analysis: Some(analysis) }
            }
            Err(gap) => Self { rollout, is_dependency, analysis: None, report: unbound::report(moment, rollout, gap) },
        }
    }

    pub fn copies(&self) -> impl Iterator<Item = &ClusterCopy<'a>> {
        self.analysis.iter().flat_map(|analysis| &analysis.copies)
    }

    pub fn copy(&self, cluster: &Name) -> Option<&ClusterCopy<'a>> {
        self.copies().find(|copy| copy.name == cluster)
    }

    /// Whether its template is the manifest that a cause is about.
    pub fn places(&self, cause: &Cause) -> bool {
        self.analysis.as_ref().map(|analysis| analysis.binding.spec.resource.to_string()) == cause.manifest
    }

    /// Whether it has yet to be given its clusters, so that any of them may lack it.
    pub fn is_unplaced(&self) -> bool {
        self.analysis.as_ref().is_none_or(|analysis| analysis.copies.is_empty() && analysis.scheduler_is_behind())
    }

    /// Whether an edit may be held back there unseen. Only the template's own time tells one that came with the hold.
    pub fn may_hide_edit(&self, copy: &ClusterCopy) -> bool {
        let Some(analysis) = &self.analysis else { return false };
        let reports_generation = analysis.binding.figure(copy.name, |status| status.template_generation).is_some();
        let is_unread = analysis.family.template().is_none() && analysis.moment.state.provenance == Provenance::Server;
        copy.held && is_unread && !reports_generation
    }

    /// Whether the latest content is known to be applied there.
    pub fn is_updated(&self, copy: &ClusterCopy) -> bool {
        copy.is_updated() && copy.stage != Stage::Unconfirmed && !self.may_hide_edit(copy)
    }

    pub fn is_done(&self, copy: &ClusterCopy) -> bool {
        copy.is_done() && self.is_updated(copy)
    }
}

impl<'a> Members<'a> {
    /// Works the members out, and lends them to `answer`.
    pub fn with<T>(moment: Moment, policy: &RolloutRef, answer: impl FnOnce(&Members) -> T) -> Result<T, Gap> {
        let family = PolicyFamily::of(moment.state, &policy.key)?;
        let bindings: Vec<_> = family.bindings().cloned().map(rollout).collect();
        let member = |(at, binding)| Member::of(moment, policy, binding, at >= family.own.len());
        let all: Vec<_> = bindings.iter().enumerate().map(member).collect();

        let mut seen = BTreeSet::new();
        let copies = all.iter().filter(|member| !member.is_dependency).flat_map(Member::copies);
        let clusters = copies.map(|copy| copy.name).filter(|name| seen.insert(*name)).collect();
        let paused = PauseState::read(family.policy);
        Ok(answer(&Members { rollout: policy, moment, policy: family.policy, paused, all, clusters }))
    }

    /// A dependency can also be on the clusters of other policies, and those copies are no part of this rollout.
    pub fn is_finished(&self, member: &Member) -> bool {
        let mut copies = member.copies().filter(|copy| self.clusters.contains(&copy.name));
        !member.is_unplaced() && copies.all(|copy| member.is_done(copy))
    }

    /// The members whose phases and causes are the rollout's.
    pub fn that_count(&self) -> impl Iterator<Item = &Member<'a>> {
        self.all.iter().filter(|member| !member.is_dependency || !self.is_finished(member))
    }

    pub fn holds(&self, cluster: &Name) -> bool {
        let mut own = self.all.iter().filter(|member| !member.is_dependency);
        own.any(|member| member.copy(cluster).is_some_and(|copy| copy.held))
    }

    pub fn is_paused(&self) -> bool {
        matches!(self.paused, Ok(PauseState::InForce(..)))
            || self.policy.suspension().holds_all()
            || self.clusters.iter().any(|cluster| self.holds(cluster))
    }

    /// The clusters that steps would release, in order.
    pub fn step_order(&self) -> Vec<&'a Name> {
        let found_held = |name: &Name| self.paused.as_ref().is_ok_and(|paused| paused.found_held(name));
        self.clusters.iter().copied().filter(|name| self.policy.suspension().holds(name) && !found_held(name)).collect()
    }

    pub fn analyses(&self) -> impl Iterator<Item = &Analysis<'a>> {
        self.all.iter().filter_map(|member| member.analysis.as_ref())
    }

    /// The workloads that are updated in place, whose generations number the policy's releases.
    pub fn workloads(&self) -> impl Iterator<Item = &Analysis<'a>> {
        self.analyses().filter(|analysis| analysis.binding.spec.resource.keeps_running())
    }

    /// The sum of the workloads' latest generations. `None` if one is not known, or there is no workload.
    pub fn generation(&self) -> Option<i64> {
        self.workloads().next()?;
        self.workloads().map(|analysis| analysis.latest.generation).sum()
    }

    /// The same for what a cluster runs. A workload that is not placed there does not keep it behind.
    pub fn generation_on(&self, cluster: &Name) -> Option<i64> {
        self.workloads().next()?;
        let generation = |analysis: &Analysis| match analysis.copies.iter().find(|copy| copy.name == cluster) {
            Some(copy) => copy.generation,
            None => analysis.latest.generation,
        };
        self.workloads().map(generation).sum()
    }
}
