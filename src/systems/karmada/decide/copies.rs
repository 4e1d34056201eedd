//! How far each cluster has got with its copy of the template.

use super::{
    delivery::{Delivery, Latest},
    health::Judge,
};
use crate::{
    api::{
        Condition, Name, Time,
        health::{
            Nature, Standing,
            workload::{Wanted, Workload},
        },
        karmada::*,
        member::{Comparison, Imprint, Urgency, Visit, edits::Edit},
    },
    rollout::{
        diagnosis::{Diagnosis, Subject},
        member_causes,
    },
    state::{Answers, FromMember, karmada::Family},
};

/// How far a cluster has got. Scheduled, applied and healthy are separate things, in that order.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stage {
    /// Scheduled, with no word from the cluster yet.
    Unreported,
    ApplyFailed,
    /// It is held, and someone has deleted it on the member.
    Missing,
    /// It runs an earlier generation of the template, or lacks an override.
    Behind,
    /// It is held, and its Work may have changed since it was last dispatched.
    VersionUnknown,
    /// Its Work has just changed, so its status may be about the manifest before.
    Unconfirmed,
    /// Applied, with no word on a workload's health.
    HealthUnknown,
    /// Its own status, or its pods, show it to be failing.
    Failed,
    /// Its rollout has not finished.
    Unhealthy,
    /// Called healthy, with fewer replicas ready than its share.
    Short,
    /// A setting in its own spec holds its rollout.
    HeldBySpec,
    /// Applied, and only the member can say more. It has been asked.
    BeingChecked,
    /// Applied, and its health cannot be told.
    Unchecked,
    /// Applied, and of a kind that has no health of its own.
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
    /// `None` until a workload's status, or an answer that only the member can give, has come back.
    pub standing: Option<Standing>,
    pub from_member: FromMember<'a>,
    pub diagnosis: Option<Diagnosis>,
    /// Why its member is to be asked. That does not depend on the answer.
    urgency: Option<Urgency>,
    pub stage: Stage,
    pub held: bool,
    /// The cluster is not ready, so its report is only the last one that came.
    pub outage: Option<&'a Condition>,
}

impl<'a> ClusterCopy<'a> {
    pub fn all(family: &Family<'a>, latest: &Latest, now: Time) -> Vec<Self> {
        let works = family.works();
        let judge = Judge::of(family);
        let answers = Answers::of(family.state, &rollout(family.binding.meta.key()));
        let copy = |name: &'a Name| {
            Self::of(family, name, works.get(&**name).copied(), latest, now)
                .judged(family, latest, &judge, &answers, now)
        };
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
        Self {
            name,
            share: binding.spec.clusters.iter().find(|share| share.name == *name).map_or(0, |share| share.replicas),
            ready: binding.figure(name, |status| status.ready),
            generation: reported.or(carried),
            report: binding.reports(name).next(),
            work,
            delivery,
            standing: None,
            from_member: FromMember::Nothing,
            diagnosis: None,
            urgency: None,
            stage: Stage::Unreported,
            held,
            outage: family.cluster(name).and_then(Cluster::outage),
        }
    }

    /// First by what the hub says, which decides whether the member is asked, and then with the member's answer.
    fn judged(mut self, family: &Family, latest: &Latest, judge: &Judge, answers: &Answers<'a>, now: Time) -> Self {
        let wanted = self.wanted(family, latest);
        let on_hub =
            self.report.filter(|report| report.applied).and_then(|report| judge.standing(report, self.work, wanted));
        self.standing.clone_from(&on_hub);
        self.stage = self.stage(judge, wanted, now);
        self.urgency = self.urgency(judge);
        self.from_member = answers.about(self.name, self.delivery_number(family), &judge.template);
        let Some(on_hub) =
            on_hub.filter(|standing| *standing != Standing::Done || self.from_member == FromMember::Absent)
        else {
            return self;
        };
        let sent = self.sent(family);
        let from_member = if self.urgency.is_some() { self.from_member } else { FromMember::Nothing };
        self.standing = member_causes::settle(on_hub, from_member, sent, now);
        // The pods are of this release only once it has been applied.
        let pods = if self.delivery == Delivery::Latest {
            from_member.live().and_then(|live| live.pods.as_ref())
        } else {
            None
        };
        self.diagnosis =
            self.standing.as_ref().and_then(|standing| Diagnosis::of(&judge.template, standing, pods, sent));
        self.stage = self.stage(judge, wanted, now);
        self
    }

    /// When the hub last gave it something new.
    pub fn sent(&self, family: &Family) -> Option<Time> {
        self.work.map_or(&family.binding.meta, |work| &work.meta).last_change()
    }

    fn delivery_number(&self, family: &Family) -> i64 {
        self.work.map_or(&family.binding.meta, |work| &work.meta).generation
    }

    fn urgency(&self, judge: &Judge) -> Option<Urgency> {
        let has_pods = matches!(judge.nature, Nature::Workload(_)) && self.delivery == Delivery::Latest;
        match self.stage {
            _ if self.outage.is_some() || judge.template.kind == "Secret" => None,
            Stage::Unreported | Stage::ApplyFailed => None,
            Stage::Failed if has_pods => Some(Urgency::Failing),
            Stage::Unhealthy | Stage::Short | Stage::HealthUnknown if has_pods => Some(Urgency::InFlight),
            Stage::HeldBySpec if has_pods => Some(Urgency::Unchecked),
            Stage::Unchecked => Some(Urgency::Unchecked),
            // Only a suspension lets a hand edit last.
            _ => self.held.then_some(Urgency::Unchecked),
        }
    }

    pub fn visit(&self, family: &Family) -> Option<Visit> {
        let visit = Visit { urgency: self.urgency?, ..self.plain_visit(family) };
        Some(Visit { comparison: if self.held { self.comparison() } else { None }, ..visit })
    }

    /// The visit that looks for hand edits, whether or not there is a reason to expect any.
    pub fn comparing_visit(&self, family: &Family) -> Option<Visit> {
        let can_be_read = self.outage.is_none() && family.binding.spec.resource.kind != "Secret";
        Some(Visit { comparison: Some(self.comparison().filter(|_| can_be_read)?), ..self.plain_visit(family) })
    }

    fn comparison(&self) -> Option<Comparison> {
        Some(Comparison { work: Some(self.work?.meta.key()), is_delivered: self.delivery == Delivery::Latest })
    }

    fn plain_visit(&self, family: &Family) -> Visit {
        let template = family.binding.spec.resource.identity();
        Visit {
            rollout: rollout(family.binding.meta.key()),
            cluster: self.name.clone(),
            delivery: self.delivery_number(family),
            urgency: Urgency::Unchecked,
            manifests: [(family.state.kind_of(&template), template)].into(),
            imprint: Imprint::WorkAnnotation,
            comparison: None,
        }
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
            _ => {
                if family.binding.spec.replicas > 0 {
                    Some(self.share)
                } else {
                    None
                }
            }
        };
        Wanted { replicas, ..carried }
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

    fn stage(&self, judge: &Judge, wanted: Wanted, now: Time) -> Stage {
        let report = match self.report {
            Some(report) if report.applied => report,
            Some(report) if !report.applied_message.is_empty() => return Stage::ApplyFailed,
            _ => return Stage::Unreported,
        };
        let workload = if let Nature::Workload(workload) = judge.nature { Some(workload) } else { None };
        let is_error = self.diagnosis.as_ref().is_some_and(|diagnosis| diagnosis.is_error(now));
        match (self.delivery, &self.standing) {
            // A Job is often cleaned up when it has finished.
            _ if self.held && self.from_member == FromMember::Absent && workload != Some(Workload::Job) => {
                Stage::Missing
            }
            (Delivery::Behind, _) => Stage::Behind,
            (Delivery::Unknown, _) => Stage::VersionUnknown,
            (Delivery::Latest, _) if is_error => Stage::Failed,
            (_, Some(Standing::Underway(_))) => Stage::Unhealthy,
            (Delivery::Unconfirmed(_), _) => Stage::Unconfirmed,
            (_, Some(Standing::Failed(_))) => Stage::Failed,
            (_, Some(Standing::Failing(_))) => Stage::Unhealthy,
            (_, Some(Standing::Held(_))) => Stage::HeldBySpec,
            (_, Some(Standing::Unknown(_) | Standing::Unreported)) => Stage::Unchecked,
            (_, None) if self.from_member == FromMember::Awaited => Stage::BeingChecked,
            (_, _) if report.health == Health::Unhealthy && !judge.is_by_own_rule() => Stage::Unhealthy,
            (_, None) => Stage::HealthUnknown,
            (_, Some(Standing::Done)) if self.is_short(workload, wanted) => Stage::Short,
            (_, Some(Standing::Done)) if report.health == Health::Unknown && report.status.is_none() => Stage::Applied,
            (_, Some(Standing::Done)) => Stage::Healthy,
        }
    }

    pub fn is_updated(&self) -> bool {
        use Stage::*;
        matches!(self.stage, Unconfirmed | Failed | Unhealthy | Short | HeldBySpec | BeingChecked | Unchecked)
            || self.is_done()
    }

    /// Its diagnosis, where that says more than a workload's counters do.
    pub fn deep_diagnosis(&self) -> Option<&Diagnosis> {
        let is_of_counters = |diagnosis: &Diagnosis| {
            diagnosis.subject == Subject::Unfinished
                && diagnosis.message.is_empty()
                && self.report.is_some_and(|report| report.whole.is_none())
        };
        self.diagnosis
            .as_ref()
            .filter(|one| matches!(self.stage, Stage::Failed | Stage::Unhealthy) && !is_of_counters(one))
    }

    /// The fields that someone has set by hand on the member.
    pub fn edits(&self) -> &'a [Edit] {
        self.from_member.live().map_or(&[], |live| &live.edits)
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

    /// Whether nothing more is to come, although its health may not be known.
    pub fn is_settled(&self) -> bool {
        self.is_done() || self.stage == Stage::Unchecked
    }

    /// What its rollout has left to do, where the status says.
    pub fn left(&self) -> Option<&str> {
        match &self.standing {
            Some(Standing::Underway(left)) => Some(left),
            _ => None,
        }
    }
}
