//! The risks of a Karmada rollout that its effects alone do not show.

use super::{
    fate::{Fate, Standstill, identity_of},
    reach,
    scene::{self, Scene},
};
use crate::{
    api::{
        Kind, Name, Provenance, RolloutRef,
        karmada::{Cluster, Division, Health, OVERRIDE_KINDS, OverridePolicy, Policy, policy_kind},
        text,
    },
    rollout::rehearsal::{ChangeKind, Rehearsal, RiskCode},
    state::State,
};

/// `own` are the fates of the rollout's templates, and `all` those of the whole change.
pub fn add(rehearsal: &mut Rehearsal, scene: &Scene, rollout: &RolloutRef, own: &[&Fate], all: &[Fate]) {
    let in_reach = [Kind::KarmadaClusterPolicy, Kind::KarmadaBinding].into_iter().chain(OVERRIDE_KINDS);
    for kind in in_reach.filter(|kind| kind.is_namespaced() == rollout.key.is_namespaced() || !kind.is_namespaced()) {
        let feed = scene.before.feed(kind);
        if let Some(gap) = feed.gap(kind).filter(|_| !feed.is_absent()) {
            rehearsal.lacks(&gap);
        }
    }
    own.iter().for_each(|fate| check_template(rehearsal, scene, fate));
    let key = own
        .iter()
        .find_map(|fate| fate.policy)
        .filter(|_| !rollout.kind.is_policy())
        .map_or(rollout.key.clone(), |one| one.meta.key());
    let policy_in = |state: &'_ State| state.get::<Policy>(policy_kind(&key), &key).cloned();
    if let Some(policy) = policy_in(scene.after).filter(|policy| scene.is_edited(&identity_of(policy))) {
        check_policy(rehearsal, scene, &policy, all);
    }
    check_overrides(rehearsal, scene, own);
    if let Some(earlier) = policy_in(scene.before).filter(|policy| policy.suspension().holds_any()) {
        check_pause(rehearsal, scene, &earlier, policy_in(scene.after).as_deref());
    }
}

fn check_template(rehearsal: &mut Rehearsal, scene: &Scene, fate: &Fate) {
    let name = fate.template.short();
    let earlier: Vec<Name> = fate.binding.into_iter().flat_map(|binding| binding.targets()).cloned().collect();
    fate.gap.iter().for_each(|gap| rehearsal.lacks(gap));
    if let Some(failure) = &fate.schedule.failure {
        rehearsal.warn(RiskCode::Unschedulable, Vec::new(), format!("{name} cannot be scheduled. {failure}"));
    }
    if let Some(doubt) = fate.schedule.doubt {
        rehearsal.note(format!("Where {name} goes is an estimate, as {doubt}."));
    }
    if fate.is_interpreted {
        rehearsal.note(format!("What becomes of {name} is an estimate, as Karmada has an interpreter for its kind."));
    }
    match fate.standstill {
        Some(Standstill::Unclaimed) if fate.binding.is_some_and(|binding| binding.policy().is_some()) => {
            rehearsal.note(format!(
                "No policy selects {name} any more. It stays on its clusters, and later edits are not sent."
            ));
        }
        Some(Standstill::Lazy) if fate.policy.is_some_and(|policy| scene.is_edited(&identity_of(policy))) => {
            rehearsal.warn(
                RiskCode::NoEffect,
                Vec::new(),
                format!("The policy is Lazy, so {name} gets this only when it is next edited."),
            );
        }
        _ => {}
    }
    let is_placed_itself = fate.binding.is_some_and(|binding| !binding.spec.clusters.is_empty());
    if is_placed_itself && fate.targets().is_empty() && !fate.is_deleted {
        rehearsal.warn(RiskCode::LastCopy, earlier, format!("{name} would be on no cluster."));
    } else if let Some(cluster) = scene.premise.question.drained() {
        check_drain(rehearsal, fate, cluster);
    }
}

fn check_drain(rehearsal: &mut Rehearsal, fate: &Fate, cluster: &Name) {
    let Some(binding) = fate.binding.filter(|binding| binding.share(cluster).is_some()) else { return };
    let (name, here) = (fate.template.short(), || vec![cluster.clone()]);
    let placement = binding.spec.placement.as_ref();
    let is_divided = fate.replicas().is_some() && placement.is_some_and(|one| one.division != Division::Duplicated);
    if binding.spec.suspension.scheduling {
        rehearsal.warn(RiskCode::CannotMove, here(), format!("The scheduling of {name} is suspended."));
    } else if !is_divided && placement.is_some_and(|one| one.tolerates(&Cluster::cordon())) {
        rehearsal.warn(
            RiskCode::CannotMove,
            here(),
            "It tolerates the cordon, so the scheduler would pick the cluster again.",
        );
    } else if is_divided && fate.schedule.failure.is_some() {
        rehearsal.warn(RiskCode::LosesCapacity, here(), format!("The replicas of {name} have nowhere to go."));
    }
    let may_serve = |other: &&Name| {
        let report = binding.reports(other).next();
        binding.share(other).is_none()
            || report.is_some_and(|report| report.applied && report.health != Health::Unhealthy)
    };
    if binding.spec.resource.keeps_running() && !fate.targets().iter().any(may_serve) {
        rehearsal.warn(RiskCode::LastCopy, here(), format!("No other cluster has a healthy {name}."));
    }
}

fn check_policy(rehearsal: &mut Rehearsal, scene: &Scene, policy: &Policy, all: &[Fate]) {
    let key = policy.meta.key();
    rehearsal.covers.insert(identity_of(policy).in_any_version());
    let selected: Vec<_> = all.iter().filter(|fate| fate.contenders.iter().any(|one| one.meta.key() == key)).collect();
    let earlier = scene.before.get::<Policy>(policy.kind(), &key);
    let is_new = |selector: &&_| earlier.is_none_or(|earlier| !earlier.spec.resource_selectors.contains(selector));
    for selector in policy.spec.resource_selectors.iter().filter(is_new) {
        let takes = |fate: &&&Fate| selector.matches(&fate.template, Some(&fate.labels)) == Some(true);
        let query = reach::selected_by(scene, policy, selector);
        let feed = &scene.before.answer(&query).feed;
        if let Some(gap) = feed.gap(query.kind).filter(|_| !feed.is_absent()) {
            rehearsal.lacks(&gap);
        } else if !selected.iter().any(|fate| takes(&fate)) {
            let place = if scene.before.provenance == Provenance::Server { "on the hub" } else { "in the dump" };
            rehearsal.warn(
                RiskCode::NoEffect,
                Vec::new(),
                format!("A selector takes nothing: there is no {} {place}.", selector.words()),
            );
        }
        for fate in selected.iter().filter(takes) {
            let Some(holder) = fate.policy.filter(|holder| holder.meta.key() != key) else { continue };
            let unless = if policy.spec.preemption == "Always" {
                ", unless Karmada's PolicyPreemption feature is on"
            } else {
                ""
            };
            rehearsal.warn(
                RiskCode::NoEffect,
                Vec::new(),
                format!("{} keeps its claim on {}{unless}.", holder.title(), fate.template.short()),
            );
        }
    }
    let named = policy.spec.placement.iter().flat_map(|placement| placement.named_clusters());
    let is_listed = scene.after.feed(Kind::KarmadaCluster).has_data();
    for name in named.filter(|name| is_listed && scene::cluster(scene.after, name).is_none()) {
        rehearsal.warn(RiskCode::NoEffect, vec![name.clone()], "The policy names it, and there is no such cluster.");
    }
}

fn check_overrides(rehearsal: &mut Rehearsal, scene: &Scene, own: &[&Fate]) {
    for edit in scene
        .premise
        .changes_of(&OVERRIDE_KINDS)
        .filter(|edit| rehearsal.covers.contains(&edit.identity.in_any_version()))
        .collect::<Vec<_>>()
    {
        let Some(policy) = scene.after.get::<OverridePolicy>(edit.kind, &edit.identity.key()) else { continue };
        let selected: Vec<_> = own.iter().filter(|fate| policy.selects(&fate.template, Some(&fate.labels))).collect();
        let mut clusters = selected.iter().flat_map(|fate| fate.targets());
        let has_rule = |name: &Name| {
            let mut targets = policy.rules().iter().map(|rule| rule.target_cluster.as_ref());
            targets.any(|target| {
                target.is_none_or(|target| target.matches(name, scene::cluster(scene.after, name)) != Some(false))
            })
        };
        if selected.is_empty() {
            rehearsal.warn(
                RiskCode::NoEffect,
                Vec::new(),
                format!("{} no longer selects any of its objects.", policy.title()),
            );
        } else if !clusters.any(has_rule) && rehearsal.effects.is_empty() {
            rehearsal.warn(
                RiskCode::NoEffect,
                Vec::new(),
                format!("No rule of {} matches any of its clusters.", policy.title()),
            );
        }
    }
}

fn check_pause(rehearsal: &mut Rehearsal, scene: &Scene, earlier: &Policy, later: Option<&Policy>) {
    let is_released =
        |cluster: &Name| !earlier.suspension().holds(cluster) && reach::is_on(scene.before, earlier, cluster);
    let mut escapes = Vec::new();
    for effect in rehearsal.effects.iter().filter(|effect| !effect.is_held && !is_released(&effect.target)) {
        let what = text::some_of(effect.manifests.iter().map(|manifest| manifest.identity.short()), 3);
        let why = match (earlier.suspension().holds(&effect.target), later) {
            _ if scene.premise.question.drained() == Some(&effect.target) => continue,
            (false, _) => "The pause lists the clusters that it holds, and this one is new.".to_owned(),
            (true, Some(later)) if !later.suspension().holds(&effect.target) => {
                "The change ends the pause there.".to_owned()
            }
            _ if effect.manifests.iter().all(|one| one.change == ChangeKind::Remove) => {
                "A pause holds no removal.".to_owned()
            }
            _ => format!("propagateDeps brings {what} along, and the pause holds only what the policy selects."),
        };
        escapes.push((effect.target.clone(), why));
    }
    escapes.into_iter().for_each(|(cluster, why)| rehearsal.warn(RiskCode::EscapesPause, vec![cluster], why));
    let held = rehearsal.targets(|effect| effect.is_held);
    let loses_any =
        rehearsal.effects.iter().flat_map(|effect| effect.manifests.iter()).any(|one| one.change == ChangeKind::Remove);
    if !held.is_empty() && loses_any && scene.premise.question.only_moves() {
        rehearsal.warn(
            RiskCode::LosesCapacity,
            held,
            "It is paused, so the replicas that move do not start until it is resumed.",
        );
    } else if !held.is_empty() {
        rehearsal.note_pause("clusters");
    }
}
