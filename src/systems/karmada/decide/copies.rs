//! How far each cluster has got with its copy of the template.

use super::delivery::{Delivery, Latest};
use crate::{
    api::{
        Condition, Name, Time,
        karmada::*,
        workload::{Standing, Wanted, Workload},
    },
    state::karmada::Family,
};

/// How far a cluster has got. Scheduled, applied and healthy are separate things, in that order.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stage {
    /// Scheduled, with no word from the cluster yet.
    Unreported,
    ApplyFailed,
    /// It runs an earlier generation of the template, or lacks an override.
    Behind,
    /// It is held, and its Work may have changed since it was last dispatched.
    VersionUnknown,
    /// Its Work has just changed, so its status may be about the manifest before.
    Unconfirmed,
    /// Applied, with no word on a workload's health.
    HealthUnknown,
    /// The workload itself says that it has given up.
    Failed,
    /// Its rollout has not finished.
    Unhealthy,
    /// Called healthy, with fewer replicas ready than its share.
    Short,
    /// Applied, and of a kind whose health Karmada does not judge.
    Applied,
    Healthy,
}

/// One cluster's copy of the template.
pub struct ClusterCopy<'a> {
    pub name: &'a Name,
    pub share: i32,
    pub ready: Option<i32>,
    pub generation: Option<i64>,
    pub report: Option<&'a ClusterReport>,
    pub work: Option<&'a Work>,
    pub delivery: Delivery,
    /// `None` for a kind that has no rule, and until a status has come back.
    pub standing: Option<Standing>,
    pub stage: Stage,
    pub held: bool,
    /// The cluster is not ready, so its report is only the last one heard.
    pub outage: Option<&'a Condition>,
}

impl<'a> ClusterCopy<'a> {
    pub fn all(family: &Family<'a>, latest: &Latest, now: Time) -> Vec<Self> {
        let works = family.works();
        let copy = |name: &'a Name| Self::of(family, name, works.get(&**name).copied(), latest, now);
        family.binding.targets().into_iter().map(copy).collect()
    }

    fn of(family: &Family<'a>, name: &'a Name, work: Option<&'a Work>, latest: &Latest, now: Time) -> Self {
        let binding = family.binding;
        let held =
            binding.spec.suspension.holds(name) || family.policy.is_some_and(|policy| policy.suspension().holds(name));
        let reported = binding.figure(name, |status| status.template_generation);
        let delivery = latest.delivery(name, reported, work, held, now);
        let carried =
            work.filter(|_| delivery != Delivery::Unknown).and_then(|work| work.spec.carried.template_generation);
        let mut copy = Self {
            name,
            share: binding.spec.clusters.iter().find(|share| share.name == *name).map_or(0, |share| share.replicas),
            ready: binding.figure(name, |status| status.ready),
            generation: reported.or(carried),
            report: binding.reports(name).next(),
            work,
            delivery,
            standing: None,
            stage: Stage::Unreported,
            held,
            outage: family.cluster(name).and_then(Cluster::outage),
        };
        let (workload, wanted) = (binding.spec.resource.workload(), copy.wanted(family, latest));
        copy.standing = workload.and_then(|workload| copy.standing(workload, wanted));
        copy.stage = copy.stage(binding, workload, wanted);
        copy
    }

    /// The replicas are `None` where something else than the share may rightly set them.
    fn wanted(&self, family: &Family, latest: &Latest) -> Wanted {
        let is_retained = self.work.is_some_and(|work| work.spec.carried.retains_replicas)
            || family.template().is_some_and(|template| template.labels.has(label::RETAIN_REPLICAS, "true"));
        let sets_replicas = |policy: &&OverridePolicy| {
            let rules = latest.rules_for(policy, self.name).unwrap_or_default();
            rules.iter().any(|rule| rule.overriders.paths.iter().any(|path| path == "/spec/replicas"))
        };
        let carried = self.work.map(|work| work.spec.carried.wanted).unwrap_or_default();
        let replicas = match self.work {
            _ if is_retained => None,
            Some(work) if work.is_overridden() => carried.replicas,
            None if latest.overrides.iter().any(sets_replicas) => None,
            _ => Some(self.share).filter(|_| family.binding.spec.replicas > 0),
        };
        Wanted { replicas, ..carried }
    }

    fn standing(&self, workload: Workload, wanted: Wanted) -> Option<Standing> {
        let report = self.report?;
        // Karmada's "Healthy" does prove that as many are updated and available as the member's own spec asks for.
        let is_vouched_for = report.health == Health::Healthy && wanted.partition == 0;
        let wanted = Wanted { replicas: wanted.replicas.filter(|_| !is_vouched_for), ..wanted };
        let mut status = report.status.clone()?;
        status.available = status.available.or(status.ready.filter(|_| is_vouched_for));
        Some(status.standing(workload, wanted))
    }

    /// Whether the member has fewer replicas than it was sent, and nothing shows that it chose so itself.
    fn is_short(&self, workload: Option<Workload>, wanted: Wanted) -> bool {
        let counts_replicas = matches!(workload, Some(Workload::Deployment | Workload::StatefulSet));
        let ready = self.ready.or(counts_replicas.then_some(0));
        let has_chosen = self.work.is_some_and(|work| {
            let written = work.meta.managers;
            !self.held && work.spec.carried.wanted.replicas == wanted.replicas && written.reported > written.edited
        });
        ready.zip(wanted.replicas).is_some_and(|(ready, wanted)| ready < wanted) && !has_chosen
    }

    fn stage(&self, binding: &Binding, workload: Option<Workload>, wanted: Wanted) -> Stage {
        let report = match self.report {
            Some(report) if report.applied => report,
            Some(report) if !report.applied_message.is_empty() => return Stage::ApplyFailed,
            _ => return Stage::Unreported,
        };
        match (self.delivery, &self.standing, report.health) {
            (Delivery::Behind, ..) => Stage::Behind,
            (Delivery::Unknown, ..) => Stage::VersionUnknown,
            (_, Some(Standing::Underway(_)), _) => Stage::Unhealthy,
            (Delivery::Unconfirmed(_), ..) => Stage::Unconfirmed,
            (_, Some(Standing::Failed { .. }), _) => Stage::Failed,
            // Karmada calls a StatefulSet unhealthy for as long as its partition keeps an old pod.
            (_, Some(Standing::Done), _) if wanted.partition > 0 => Stage::Healthy,
            (_, _, Health::Unhealthy) => Stage::Unhealthy,
            (_, None, _) if workload.is_some() => Stage::HealthUnknown,
            (_, _, Health::Healthy) if self.is_short(workload, wanted) => Stage::Short,
            (_, _, Health::Healthy) => Stage::Healthy,
            (_, Some(Standing::Done), _) if workload == Some(Workload::Job) => Stage::Healthy,
            (_, _, Health::Unknown) if binding.spec.replicas == 0 && report.status.is_none() => Stage::Applied,
            (_, _, Health::Unknown) => Stage::HealthUnknown,
        }
    }

    pub fn is_updated(&self) -> bool {
        matches!(self.stage, Stage::Unconfirmed | Stage::Failed | Stage::Unhealthy | Stage::Short) || self.is_done()
    }

    /// Whether it runs fewer replicas than it has been given.
    pub fn lacks_replicas(&self) -> bool {
        let given = self
            .work
            .filter(|work| work.is_overridden())
            .map_or(Some(self.share), |work| work.spec.carried.wanted.replicas);
        let running = self.report.and_then(|report| report.status.as_ref()?.replicas);
        match self.stage {
            Stage::Unreported | Stage::Short => self.share > 0,
            Stage::Behind | Stage::VersionUnknown => running.is_some() && running < given,
            _ => false,
        }
    }

    pub fn is_done(&self) -> bool {
        matches!(self.stage, Stage::Healthy | Stage::Applied)
    }

    /// What its rollout has left to do, where the status says.
    pub fn left(&self) -> Option<&str> {
        match &self.standing {
            Some(Standing::Underway(left)) => Some(left),
            _ => None,
        }
    }
}
