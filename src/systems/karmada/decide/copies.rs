//! How far each cluster has got with its copy of the template.

use crate::{
    api::{Condition, Name, karmada::*},
    state::karmada::Family,
};

/// How far a cluster has got. Scheduled, applied and healthy are separate things, in that order.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stage {
    /// Scheduled, with no word from the cluster yet.
    Unreported,
    ApplyFailed,
    /// It runs an earlier generation of the template.
    Behind,
    /// Applied, with no word on a workload's health.
    HealthUnknown,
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
    pub stage: Stage,
    pub held: bool,
    /// The cluster is not ready, so its report is only the last one heard.
    pub outage: Option<&'a Condition>,
}

impl<'a> ClusterCopy<'a> {
    pub fn all(family: &Family<'a>) -> Vec<Self> {
        let latest = latest_generation(family);
        family.binding.targets().into_iter().map(|name| Self::of(family, name, latest)).collect()
    }

    fn of(family: &Family<'a>, name: &'a Name, latest: Option<i64>) -> Self {
        let binding = family.binding;
        let share = binding.spec.clusters.iter().find(|share| share.name == *name).map_or(0, |share| share.replicas);
        let report = binding.reports(name).next();
        let ready = binding.figure(name, |figures| figures.ready);
        let generation = binding.figure(name, |figures| figures.template_generation);
        // A Deployment with none ready leaves the count out. Other kinds may never report one.
        let short = ready.map_or(share > 0 && binding.spec.resource.is_deployment(), |ready| ready < share);
        let stage = match report {
            Some(report) if !report.applied && !report.applied_message.is_empty() => Stage::ApplyFailed,
            Some(report) if report.applied => match report.health {
                _ if generation.is_some() && generation < latest => Stage::Behind,
                Health::Unhealthy => Stage::Unhealthy,
                Health::Healthy if short => Stage::Short,
                Health::Healthy => Stage::Healthy,
                Health::Unknown if binding.spec.replicas == 0 && report.status.is_none() => Stage::Applied,
                Health::Unknown => Stage::HealthUnknown,
            },
            _ => Stage::Unreported,
        };
        let held =
            binding.spec.suspension.holds(name) || family.policy.is_some_and(|policy| policy.suspension().holds(name));
        Self {
            name,
            share,
            ready,
            generation,
            report,
            stage,
            held,
            outage: family.cluster(name).and_then(Cluster::outage),
        }
    }

    pub fn is_updated(&self) -> bool {
        !matches!(self.stage, Stage::Unreported | Stage::ApplyFailed | Stage::Behind)
    }

    pub fn is_done(&self) -> bool {
        matches!(self.stage, Stage::Healthy | Stage::Applied)
    }
}

/// Without the template, the newest generation that any cluster runs is the best evidence.
pub fn latest_generation(family: &Family) -> Option<i64> {
    let reported =
        family.binding.status.aggregated_status.iter().filter_map(|report| report.status?.template_generation);
    reported.chain(family.template_generation()).max()
}
