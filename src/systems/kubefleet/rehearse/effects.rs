//! What each cluster of a placement gains or loses, once the hub has taken the change in.

use std::{collections::BTreeSet, rc::Rc};

use serde_json::Value;

use super::{
    next_hub::Pass,
    render::{Comparisons, Manifests, Renderer},
    waves,
};
use crate::{
    api::{Identity, Kind, Name, kubefleet::*, manifest::runs_pods, text},
    rollout::{
        Moment,
        rehearsal::{ChangeKind, Edit, Effect, ManifestEffect, Premise, Question, Rehearsal, RiskCode},
    },
    state::kubefleet::{Family, Selected},
    systems::kubefleet::decide::{
        revision::Revision,
        rolling_update::{Decision, Role},
    },
};

/// `None` if the change does not touch this placement after all.
pub fn finish(mut pass: Pass, before: Moment, after: Moment, premise: &Premise) -> Option<Rehearsal> {
    let Some(family) = Family::of(after.state, &pass.key).ok().filter(|_| !pass.has_failed) else {
        return Some(pass.rehearsal);
    };
    let earlier = Family::of(before.state, &pass.key).ok();
    // An override reaches into an envelope, as it does on the present KubeFleet.
    let mut family = Family { is_run_by_us: true, ..family };
    pass.is_touched |= check_overrides(&mut pass.rehearsal, premise, earlier.as_ref(), &family);
    let relabelled = relabelled(&mut pass.rehearsal, premise, earlier.as_ref(), &family);
    let last_strategy =
        family.runs().max_by_key(|run| run.meta.creation_timestamp).map(|run| &run.spec.staged_rollout_strategy_name);
    let strategies = premise.changes().filter(|edit| edit.kind.name().ends_with("StagedUpdateStrategy"));
    let own_strategies: Vec<_> = strategies.filter(|edit| last_strategy == Some(&edit.identity.name)).collect();
    pass.rehearsal.covers.extend(own_strategies.iter().map(|edit| edit.identity.in_any_version()));
    let new_run = match &premise.question {
        Question::Rollout(_, run) => run.as_ref(),
        _ if pass.is_touched || !relabelled.is_empty() || !own_strategies.is_empty() => None,
        _ if is_relabelled_for_stages(premise, &family) => {
            waves::of_strategy(&mut pass.rehearsal, &family, last_strategy);
            return Some(pass.rehearsal).filter(|rehearsal| !rehearsal.risks.is_empty());
        }
        _ => {
            return Some(pass.rehearsal)
                .filter(|rehearsal| !rehearsal.covers.is_empty() && !rehearsal.notes.is_empty());
        }
    };
    let is_as_it_stands = matches!(premise.question, Question::Rollout(_, None)) && !pass.is_touched;
    let run = family.run().filter(|run| is_as_it_stands && family.placement.is_external() && !run.is_over());
    if let Some(index) = new_run.and_then(|run| run.snapshot).or_else(|| run?.ships()?.parse().ok()) {
        family.latest =
            family.resource_snapshots().find(|one| one.is_master() && one.index() == Some(index)).or(family.latest);
    }

    let mut rehearsal = pass.rehearsal;
    let failed = compare_clusters(&mut rehearsal, &family, earlier.as_ref(), before, after);
    for effect in &mut rehearsal.effects {
        effect.is_estimate |=
            pass.is_partial || pass.unsure.contains(&effect.target) || relabelled.contains(&effect.target);
    }
    match run {
        _ if !family.placement.is_external() => waves::rolling(&mut rehearsal, &family.reference(), before, after),
        Some(run) => waves::of_run(&mut rehearsal, run),
        None => {
            waves::of_strategy(&mut rehearsal, &family, new_run.map(|run| &run.strategy).or(last_strategy));
            if premise.question == Question::Apply && !rehearsal.effects.is_empty() {
                rehearsal.note("Its strategy is External, so nothing moves until you start a run.");
            }
        }
    }
    if failed > 0 && !rehearsal.effects.is_empty() {
        rehearsal.effects.iter_mut().for_each(|effect| effect.is_estimate = true);
        rehearsal.note("A cluster on which an override fails spends the budget, so the others may not be reached.");
    }
    warn_of_last_copy(&mut rehearsal, &family);
    rehearsal.warn_of_effects();
    Some(rehearsal)
}

/// A staged placement's cluster can leave its stage by its labels alone.
fn is_relabelled_for_stages(premise: &Premise, family: &Family) -> bool {
    let is_bound = |cluster: &Name| family.bindings.iter().any(|binding| binding.cluster() == cluster);
    let relabels = |edit: &&Edit| {
        let [before, after] =
            [&edit.before, &edit.after].map(|object| object.as_ref().map(|object| &object["metadata"]["labels"]));
        before != after
    };
    let mut edits = premise.changes_of(&[Kind::MemberCluster]).filter(relabels);
    family.placement.is_external() && edits.any(|edit| is_bound(&edit.identity.name))
}

/// Whether an edited override concerns the placement.
fn check_overrides(rehearsal: &mut Rehearsal, premise: &Premise, earlier: Option<&Family>, family: &Family) -> bool {
    let mut is_concerned = false;
    for edit in premise.changes_of(&[Kind::Override, Kind::ClusterOverride]) {
        let snapshot_in = |family: &Family<'_>| {
            family.overrides().into_iter().find(|one| one.parent() == edit.identity.key()).cloned()
        };
        let old = earlier.and_then(snapshot_in);
        let new = snapshot_in(family);
        if old.is_none() && new.is_none() {
            continue;
        }
        is_concerned = true;
        rehearsal.covers.insert(edit.identity.in_any_version());
        let Some(new) = new else {
            if edit.after.is_some() {
                rehearsal.warn(
                    RiskCode::NoEffect,
                    Vec::new(),
                    format!("{} no longer selects any of its objects.", edit.identity),
                );
            }
            continue;
        };
        let mut clusters = family.bindings.iter().filter_map(|binding| family.cluster(binding.cluster()));
        if !clusters.any(|cluster| new.rules().iter().any(|rule| rule.matches(&cluster.meta.labels))) {
            rehearsal.warn(
                RiskCode::NoEffect,
                Vec::new(),
                format!("No rule of {} matches any of its clusters.", edit.identity),
            );
        }
        if family.selection_of(&new) == Some(Selected::InsideEnvelope) {
            rehearsal.note(format!(
                "{} selects an object inside an envelope. Up to v0.3.1, KubeFleet ignores that.",
                edit.identity
            ));
        }
    }
    is_concerned
}

/// The edited clusters that now match other overrides. The hub notices that only when something else wakes it.
fn relabelled(
    rehearsal: &mut Rehearsal,
    premise: &Premise,
    earlier: Option<&Family>,
    family: &Family,
) -> BTreeSet<Name> {
    let mut found = BTreeSet::new();
    let Some(earlier) = earlier else { return found };
    let overrides = family.overrides();
    for name in premise.changes_of(&[Kind::MemberCluster]).map(|edit| &edit.identity.name) {
        let Some((old, new)) = earlier.cluster(name).zip(family.cluster(name)) else { continue };
        let mut rules = overrides.iter().flat_map(|snapshot| snapshot.rules());
        let is_bound = earlier.bindings.iter().any(|binding| binding.cluster() == name);
        if !is_bound || rules.all(|rule| rule.matches(&old.meta.labels) == rule.matches(&new.meta.labels)) {
            continue;
        }
        if Revision::desired(earlier, &overrides, name) != Revision::desired(family, &overrides, name) {
            found.insert(name.clone());
        }
        rehearsal.note(format!(
            "{name} matches other override rules now. The hub may apply that only with the next release."
        ));
    }
    found
}

/// Returns on how many clusters an override fails.
fn compare_clusters(
    rehearsal: &mut Rehearsal,
    family: &Family,
    earlier: Option<&Family>,
    before: Moment,
    after: Moment,
) -> usize {
    let only_compares = |family: &Family| family.placement.apply_strategy().method == ApplyMethod::ReportDiff;
    if only_compares(family) {
        rehearsal.note("Its apply strategy is ReportDiff, so the members are only compared, and nothing is applied.");
        return 0;
    }
    let begins_to_apply = earlier.is_some_and(only_compares);
    let mut old = Renderer::new(before.state);
    let mut new = Renderer::new(after.state);
    let mut comparisons = Comparisons::default();
    let nothing: Manifests = Rc::from([]);
    let mut failed = 0;
    for slot in Decision::of(family, family.placement.budget(), after.now).slots {
        let (change, wanted) = match slot.role {
            Role::Remove if !slot.binding.spec.resource_snapshot_name.is_empty() => {
                (ChangeKind::Remove, Ok(nothing.clone()))
            }
            Role::Bind => (ChangeKind::Add, new.wanted(&slot.moved(after.now))),
            Role::Update | Role::FailedUpdate => (ChangeKind::Update, new.wanted(&slot.moved(after.now))),
            Role::UpToDate if begins_to_apply => (ChangeKind::Update, new.wanted(&slot.binding)),
            Role::Remove | Role::UpToDate | Role::Leaving | Role::Undecided => continue,
        };
        let wanted = match wanted {
            Ok(wanted) => wanted,
            Err(why) => {
                failed += 1;
                rehearsal.warn(
                    RiskCode::Invalid,
                    vec![slot.cluster().clone()],
                    format!("{}.", text::capitalized(&why)),
                );
                continue;
            }
        };
        let manifests = match old.present(&slot.binding).filter(|_| !begins_to_apply) {
            _ if change == ChangeKind::Add => comparisons.of(&nothing, &wanted),
            Some(present) => comparisons.of(&present, &wanted),
            None => wanted.iter().map(ManifestEffect::from_unknown).collect(),
        };
        if !manifests.is_empty() || change == ChangeKind::Remove {
            let effect = Effect::new(slot.cluster(), change, manifests);
            warn_of_drift(rehearsal, &slot.binding, &effect, family.placement.apply_strategy());
            rehearsal.effects.push(effect);
        }
    }
    if earlier.is_some_and(|earlier| earlier.placement.apply_strategy().when_to_apply == WhenToApply::IfNotDrifted)
        && family.placement.apply_strategy().when_to_apply == WhenToApply::Always
    {
        let drifted = family.bindings.iter().filter(|binding| !binding.status.drifted_placements.is_empty());
        for binding in drifted {
            rehearsal.warn(
                RiskCode::OverwritesDrift,
                vec![binding.cluster().clone()],
                "With whenToApply Always, every hand edit there is lost.",
            );
        }
    }
    failed
}

/// A new manifest is applied over a drift, whatever the strategy. One that has not changed is not.
fn warn_of_drift(rehearsal: &mut Rehearsal, binding: &Binding, effect: &Effect, strategy: ApplyStrategy) {
    for drifted in &binding.status.drifted_placements {
        let is_it =
            |manifest: &&ManifestEffect| manifest.identity.in_any_version() == drifted.identity.in_any_version();
        let Some(manifest) = effect.manifests.iter().find(is_it) else { continue };
        let is_lost = |difference: &&Difference| match manifest.to.as_ref().map(|to| to.pointer(&difference.path)) {
            None => true,
            // A field that the hub has never set stays.
            Some(None) => !difference.value_in_hub.is_empty() && !difference.value_in_member.is_empty(),
            Some(Some(Value::String(text))) => *text != *difference.value_in_member,
            Some(Some(value)) => {
                serde_json::from_str::<Value>(&difference.value_in_member).ok().as_ref() != Some(value)
            }
        };
        let lost = text::some_of(drifted.findings.differences.iter().filter(is_lost).map(|one| &one.path), 3);
        if !lost.is_empty() && strategy.method != ApplyMethod::ReportDiff {
            let message = format!("The hand edit of {} at {lost} is lost.", drifted.identity.short());
            rehearsal.warn(RiskCode::OverwritesDrift, vec![effect.target.clone()], message);
        }
    }
}

fn warn_of_last_copy(rehearsal: &mut Rehearsal, family: &Family) {
    let staying = family
        .bindings
        .iter()
        .filter(|one| one.spec.state != BindingState::Unscheduled && !one.meta.is_deleting())
        .count();
    let losing = rehearsal.targets(|effect| effect.change == ChangeKind::Remove);
    if staying == 0 && !losing.is_empty() {
        return rehearsal.warn(RiskCode::LastCopy, losing, "It would run nowhere.");
    }
    let still_selected: BTreeSet<_> =
        family.latest_parts().flat_map(|part| &part.contents).map(Identity::in_any_version).collect();
    let mut dropped = Vec::new();
    for effect in &rehearsal.effects {
        let workloads = effect.manifests.iter().filter(|one| !one.is_job() && one.from.as_ref().is_some_and(runs_pods));
        let gone = workloads.filter(|one| !still_selected.contains(&one.identity.in_any_version()));
        dropped.extend(gone.map(|one| (effect.target.clone(), one.identity.short())));
    }
    for (cluster, workload) in dropped {
        rehearsal.warn(RiskCode::LastCopy, vec![cluster], format!("{workload} would run nowhere."));
    }
}
