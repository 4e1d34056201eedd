//! Gathers a binding's evidence, and says what to ask its member.
//!
//! KubeFleet counts a Job or a custom resource as available once it is applied, and never says why a workload is not.

use std::sync::Arc;

use serde_json::json;

use super::{
    evidence::{Evidence, Unjudged},
    faults::FaultKind,
    health::{Health, started},
};
use crate::{
    api::{
        Kind, Query, RolloutRef,
        health::{self, CustomKind, Nature, Standing},
        kubefleet::{Binding, Identity, Work, condition},
        member::{Comparison, Imprint, Urgency, Visit},
    },
    rollout::{Moment, TargetState, member_causes},
    state::{
        Answers, FromMember, Scope, Table,
        kubefleet::{Family, works},
    },
};

/// Bounds the requests of one visit.
const MAX_ASKED: usize = 40;

fn is_tracked(manifest: &Identity) -> bool {
    matches!(
        (&*manifest.group, &*manifest.kind),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet")
            | ("", "Service")
            | ("apiextensions.k8s.io", "CustomResourceDefinition")
            | ("policy", "PodDisruptionBudget")
    )
}

fn contents<'a>(family: &Family<'a>) -> impl Iterator<Item = &'a Identity> + use<'a> {
    family.latest_parts().flat_map(|part| &part.contents)
}

/// The manifests of the latest snapshot that have a health which KubeFleet does not look at.
fn untracked<'a>(family: &Family<'a>) -> Vec<&'a Identity> {
    let state = family.state;
    let has_own_rule = |manifest| state.rules.has_health(manifest) == Some(true);
    contents(family).filter(|one| has_own_rule(one) || (!is_tracked(one) && state.has_health(one))).collect()
}

fn mirror_query(family: &Family) -> Option<Query> {
    (family.placement.mirrors_status() && !untracked(family).is_empty()).then(|| works(&Scope::One(family.reference())))
}

pub fn needs(family: &Family) -> Vec<Query> {
    let custom = contents(family).filter(|manifest| Nature::of(manifest) == Nature::Custom);
    custom.map(CustomKind::query).chain(mirror_query(family)).collect()
}

pub struct Examiner<'a> {
    family: Family<'a>,
    moment: Moment<'a>,
    untracked: Vec<&'a Identity>,
    mirrors: Option<&'a Table>,
    answers: Answers<'a>,
    /// What the last visit asked for. Most clusters ask the same, and share it.
    last_asked: Arc<[(Kind, Identity)]>,
}

impl<'a> Examiner<'a> {
    pub fn new(family: &Family<'a>, moment: Moment<'a>) -> Self {
        Self {
            untracked: untracked(family),
            mirrors: mirror_query(family).and_then(|query| family.state.evidence.get(&query)),
            answers: Answers::of(moment.state, &family.reference()),
            family: family.clone(),
            last_asked: Arc::default(),
            moment,
        }
    }

    fn mirrored(&self, binding: &Binding, manifest: &Identity) -> Option<Standing> {
        let works = self.mirrors?.children(&binding.meta.key()).filter_map(|record| record.as_model::<Work>());
        let mut statuses = works.flat_map(|work| &work.status.manifest_conditions);
        let status = statuses.find(|status| status.identifier.identity == *manifest)?;
        // A manifest's conditions carry the generation of the member's object.
        let generation = status.conditions.get(condition::APPLIED).map(|applied| applied.observed_generation);
        let object = json!({
            "apiVersion": crate::api::join_api_version(&manifest.group, &manifest.version),
            "kind": manifest.kind,
            "metadata": {"name": manifest.name, "namespace": manifest.namespace, "generation": generation},
            "status": status.back_reported_status.as_ref()?.observed_status["status"],
        });
        Some(health::of_object(&object, &self.moment.state.rules))
    }

    fn hold(&self, manifest: &Identity) -> Option<String> {
        let mut holds = self.family.latest_parts().flat_map(|part| &part.holds);
        holds.find(|(held, _)| held == manifest)?.1.hold_words()
    }

    pub fn examine(&mut self, binding: &Binding, health: &Health, is_latest: bool) -> Evidence {
        let mut evidence = Evidence::default();
        let is_applied = binding.fresh(condition::APPLIED).is_some_and(|applied| applied.is_true());
        let has_drifted = !binding.status.drifted_placements.is_empty();
        let is_complete = health.faults.is_empty() && (self.untracked.is_empty() || !is_latest);
        let is_there = !health.is_silent() && !matches!(health.state, TargetState::Pending | TargetState::Leaving);
        if !is_there || (!has_drifted && (is_complete || !is_applied)) {
            return evidence;
        }
        let mut asked = Vec::new();
        let sent = started(binding, self.moment);
        let from_member = |manifest| self.answers.about(binding.cluster(), binding.meta.generation, manifest);

        let unavailable = health.faults.iter().filter(|fault| fault.kind == FaultKind::Unavailable);
        for manifest in unavailable.filter_map(|fault| fault.manifest.as_ref()) {
            asked.push(manifest);
            match from_member(manifest).live() {
                Some(live) => evidence.take(manifest, live.standing.clone(), from_member(manifest), sent),
                None => evidence
                    .held
                    .extend(self.hold(manifest).filter(|_| is_latest).map(|words| (manifest.clone(), words))),
            }
        }
        for manifest in self.untracked.iter().copied().filter(|_| is_latest && is_applied) {
            if asked.contains(&manifest) {
                continue;
            }
            let unjudged = || Standing::Unknown("KubeFleet counts it as available once it is applied".to_owned());
            let on_hub = self.mirrored(binding, manifest).unwrap_or_else(unjudged);
            let from_member = if on_hub == Standing::Done || asked.len() >= MAX_ASKED {
                FromMember::Nothing
            } else {
                from_member(manifest)
            };
            if on_hub != Standing::Done && asked.len() < MAX_ASKED {
                asked.push(manifest);
            }
            // An override has left it out, as the member has nothing that KubeFleet cannot track.
            if from_member == FromMember::Absent
                && binding.fresh(condition::AVAILABLE).is_some_and(|one| one.reason == "AllWorkAreAvailable")
            {
                continue;
            }
            match member_causes::settle(on_hub, from_member, sent, self.moment.now) {
                None => evidence.is_awaited = true,
                Some(Standing::Unknown(why)) => {
                    let was_read = matches!(from_member, FromMember::Live(_) | FromMember::Absent);
                    evidence.unchecked.push(Unjudged { manifest: manifest.clone(), why, was_read });
                }
                Some(standing) => evidence.take(manifest, standing, from_member, sent),
            }
        }
        for manifest in binding.status.drifted_placements.iter().map(|drifted| &drifted.identity) {
            let edits = from_member(manifest).live().into_iter().flat_map(|live| &live.edits);
            evidence.edits.extend(edits.map(|edit| (manifest.clone(), edit.clone())));
            if !asked.contains(&manifest) && manifest.kind != "Secret" {
                asked.push(manifest);
            }
        }
        asked.truncate(MAX_ASKED);
        let timers = evidence.diagnoses.iter().map(|(_, diagnosis)| diagnosis.error_from);
        let first_status = if evidence.diagnoses.is_empty() { None } else { member_causes::first_status_due(sent) };
        evidence.review_at = timers.chain([first_status]).flatten().filter(|at| *at > self.moment.now).min();
        evidence.visit = (!asked.is_empty()).then(|| self.visit(binding, health, &asked));
        evidence
    }

    fn visit(&mut self, binding: &Binding, health: &Health, asked: &[&Identity]) -> Visit {
        if !self.last_asked.iter().map(|(_, manifest)| manifest).eq(asked.iter().copied()) {
            let state = self.moment.state;
            self.last_asked = asked.iter().map(|manifest| (state.kind_of(manifest), (*manifest).clone())).collect();
        }
        Visit {
            rollout: self.family.reference(),
            cluster: binding.cluster().clone(),
            delivery: binding.meta.generation,
            urgency: match health.state {
                TargetState::Failed => Urgency::Failing,
                TargetState::InFlight => Urgency::InFlight,
                _ => Urgency::Unchecked,
            },
            manifests: self.last_asked.clone(),
            imprint: Imprint::AppliedWork,
            comparison: (!binding.status.drifted_placements.is_empty()).then(Comparison::default),
        }
    }
}

/// For one binding on its own. A whole placement shares one `Examiner`.
pub fn examined(health: Health, rollout: &RolloutRef, binding: &Binding, moment: Moment) -> Health {
    let Ok(family) = Family::of(moment.state, &rollout.key).map(Family::after_undo) else { return health };
    let is_latest = family.latest.is_some_and(|latest| latest.meta.name == binding.spec.resource_snapshot_name);
    let evidence = Examiner::new(&family, moment).examine(binding, &health, is_latest);
    health.with_evidence(evidence, binding, moment)
}
