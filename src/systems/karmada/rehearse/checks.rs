//! The risks of a Karmada rollout that its effects alone do not show.

use std::collections::BTreeMap;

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
        if !feed.is_absent()
            && let Some(gap) = feed.gap(kind)
        {
            rehearsal.lacks(&gap);
        }
    }
    let mut findings = Findings::default();
    let mut workloads_first = own.to_vec();
    workloads_first.sort_by_key(|fate| fate.replicas().is_none());
    workloads_first.iter().for_each(|fate| check_template(&mut findings, scene, fate));
    let is_shown = |fate: &&&Fate| {
        rehearsal
            .effects
            .iter()
            .flat_map(|effect| effect.manifests.iter())
            .any(|one| one.identity == fate.template && one.to.is_some())
    };
    for fate in workloads_first.iter().filter(|fate| fate.bodies == [None, None]).filter(is_shown) {
        findings.note(fate, "Only the name and the replicas are known of", ", as the rest cannot be read.");
    }
    findings.add_to(rehearsal);
    own.iter().filter_map(|fate| fate.gap.as_ref()).for_each(|gap| rehearsal.lacks(gap));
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

/// What is said of single templates, so that all those of which the same is true share one sentence.
#[derive(Default)]
struct Findings(BTreeMap<Finding, Vec<String>>);

/// A risk and its clusters, or else a note; and the words before and after the templates' names.
type Finding = (Option<RiskCode>, Vec<Name>, &'static str, String);

impl Findings {
    fn warn(
        &mut self,
        fate: &Fate,
        code: RiskCode,
        clusters: Vec<Name>,
        before: &'static str,
        after: impl Into<String>,
    ) {
        self.0.entry((Some(code), clusters, before, after.into())).or_default().push(fate.template.short());
    }

    fn note(&mut self, fate: &Fate, before: &'static str, after: impl Into<String>) {
        self.0.entry((None, Vec::new(), before, after.into())).or_default().push(fate.template.short());
    }

    fn add_to(self, rehearsal: &mut Rehearsal) {
        for ((code, clusters, before, after), templates) in self.0 {
            let words = format!("{before} {}{after}", text::some_of(templates, 3));
            match code {
                Some(code) => rehearsal.warn(code, clusters, words),
                None => rehearsal.note(words),
            }
        }
    }
}

fn check_template(findings: &mut Findings, scene: &Scene, fate: &Fate) {
    if let Some(failure) = &fate.schedule.failure {
        findings.warn(fate, RiskCode::Unschedulable, Vec::new(), "The scheduler cannot place", format!(". {failure}"));
    }
    if let Some(doubt) = fate.schedule.doubt {
        findings.note(fate, "The placing of", format!(" is an estimate, as {doubt}."));
    }
    if fate.is_interpreted {
        findings.note(fate, "What becomes of", " is an estimate, as Karmada has an interpreter for that kind.");
    }
    match fate.standstill {
        Some(Standstill::Unclaimed) if fate.binding.is_some_and(|binding| binding.policy().is_some()) => {
            findings.note(
                fate,
                "No policy selects",
                " any more. The clusters keep what they have, and get no later edits.",
            );
        }
        Some(Standstill::Lazy) if fate.policy.is_some_and(|policy| scene.is_edited(&identity_of(policy))) => {
            findings.warn(
                fate,
                RiskCode::NoEffect,
                Vec::new(),
                "The policy is Lazy, so this reaches",
                " only with the next edit there.",
            );
        }
        _ => {}
    }
    let placed = fate.binding.filter(|binding| !binding.spec.clusters.is_empty());
    if fate.targets().is_empty()
        && !fate.is_deleted
        && let Some(binding) = placed
    {
        findings.warn(
            fate,
            RiskCode::LastCopy,
            binding.targets().into_iter().cloned().collect(),
            "No cluster would have",
            ".",
        );
    } else if let Some(cluster) = scene.premise.question.drained() {
        check_drain(findings, fate, cluster);
    }
}

fn check_drain(findings: &mut Findings, fate: &Fate, cluster: &Name) {
    let Some(binding) = fate.binding.filter(|binding| binding.share(cluster).is_some()) else { return };
    let mut warn = |code, before, after| findings.warn(fate, code, vec![cluster.clone()], before, after);
    let placement = binding.spec.placement.as_ref();
    let is_divided = fate.replicas().is_some() && placement.is_some_and(|one| one.division != Division::Duplicated);
    if binding.spec.suspension.scheduling {
        warn(RiskCode::CannotMove, "The scheduling of", " is suspended.");
    } else if !is_divided && placement.is_some_and(|one| one.tolerates(&Cluster::cordon())) {
        warn(RiskCode::CannotMove, "The policy tolerates the cordon, so the scheduler would place", " there again.");
    } else if is_divided && fate.schedule.failure.is_some() {
        warn(RiskCode::LosesCapacity, "The replicas of", " have nowhere to go.");
    }
    let may_serve = |other: &&Name| {
        let report = binding.reports(other).next();
        binding.share(other).is_none()
            || report.is_some_and(|report| report.applied && report.health != Health::Unhealthy)
    };
    if binding.spec.resource.keeps_running() && !fate.targets().iter().any(may_serve) {
        warn(RiskCode::LastCopy, "No other cluster has a healthy", ".");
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
        if !feed.is_absent()
            && let Some(gap) = feed.gap(query.kind)
        {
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
