//! What a change will do to a CloneSet's pods: which are updated in place, which are replaced, and in what order.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::{Value, json};

use super::{
    act,
    decide::{How, Inputs, PodCounts},
    explain::{analysis::Analysis, forecast, owners, pages::shown},
};
use crate::{
    api::{
        Identity, Key, Kind, Name, Query, Record, RolloutKind, RolloutRef,
        kruise::{Pod, Policy},
    },
    rollout::{
        MemberAnswer, Moment, Rehearsals, WhatIf,
        rehearsal::{ChangeKind, Effect, ManifestEffect, Premise, Question, Rehearsal, RiskCode},
    },
    state::{
        State,
        kruise::{Family, instances},
    },
};

/// Kruise gives a pod a random name, so those that are yet to be made have none.
const NEW_PODS: &str = "(new pods)";

pub struct Pods;

fn sets(premise: &Premise) -> Vec<Key> {
    match &premise.question {
        Question::Apply => premise.changes_of(&[Kind::CloneSet]).map(|edit| edit.identity.key()).collect(),
        Question::Rollout(rollout, _) if rollout.kind == RolloutKind::CloneSet => vec![rollout.key.clone()],
        _ => Vec::new(),
    }
}

impl Rehearsals for Pods {
    fn needs(&self, _: Moment, premise: &Premise) -> Vec<Query> {
        let of_set = |key: Key| {
            let revisions = Query::all(Kind::ControllerRevision).within(&key.namespace).full();
            [Query::one(Kind::CloneSet, &key).full(), instances(Kind::Pod).within(&key.namespace), revisions]
        };
        sets(premise).into_iter().flat_map(of_set).collect()
    }

    fn rehearse(&self, moment: Moment, premise: &Premise, _: &[MemberAnswer]) -> Vec<Rehearsal> {
        let sets = sets(premise);
        if sets.is_empty() {
            return Vec::new();
        }
        let after = premise.applied_to(moment.state, moment.now);
        sets.into_iter().filter_map(|key| rehearse(moment, Moment { state: &after, ..moment }, key)).collect()
    }
}

/// `None` for a set that is only a template for other clusters.
fn rehearse(before: Moment, after: Moment, key: Key) -> Option<Rehearsal> {
    let mut rehearsal = Rehearsal::of(&RolloutRef { kind: RolloutKind::CloneSet, key: key.clone() });
    rehearsal.covers.insert(Identity::new(&Kind::CloneSet.api_version(), "CloneSet", key.clone()).in_any_version());
    let earlier = Family::of(before.state, &key).ok();
    let family = match Family::of(after.state, &key) {
        Ok(family) if owners::karmada_template(family.set).is_some() => return None,
        Ok(family) => family,
        Err(gap) => {
            rehearsal.lacks(&gap);
            return Some(rehearsal);
        }
    };
    if let Some(gap) = earlier.iter().flat_map(|earlier| &earlier.gaps).next() {
        rehearsal.lacks(gap);
        return Some(rehearsal);
    }
    let analysis = Analysis::of(&family, after);
    let removed = scale(&mut rehearsal, &analysis);
    update(&mut rehearsal, &analysis, &removed);
    let was_paused = earlier.is_some_and(|earlier| Analysis::of(&earlier, before).is_paused());
    let moving = rehearsal.targets(|effect| !effect.is_held && effect.change == ChangeKind::Update);
    if was_paused && !analysis.is_paused() && !moving.is_empty() {
        rehearsal.warn(RiskCode::EscapesPause, moving, "The change ends the pause.");
    }
    rehearsal
        .notes
        .extend(owners::kruise_rollout(family.set).map(|owner| format!("The waves may differ, as {}.", owner.title)));
    Some(rehearsal)
}

/// Adds the pods that are made or deleted for the number of replicas, and returns the names of the deleted.
fn scale(rehearsal: &mut Rehearsal, analysis: &Analysis) -> BTreeSet<Name> {
    let figures = &analysis.decision.figures;
    let missing = figures.replicas - figures.active;
    if missing > 0 {
        let detail = format!("{missing} more");
        rehearsal.effects.push(Effect {
            wave: Some(1),
            detail,
            ..Effect::new(&NEW_PODS.into(), ChangeKind::Add, Arc::from([]))
        });
    }
    let deleted = analysis.decision.steps.iter().filter_map(|step| step.deleted()).map(|pod| pod.meta.name.clone());
    let deleted: BTreeSet<_> = deleted.take(usize::try_from(-missing).unwrap_or(0)).collect();
    // Among pods that are alike, Kruise's order has ties.
    let remove = |name| Effect {
        wave: Some(1),
        is_estimate: figures.replicas > 0,
        ..Effect::new(name, ChangeKind::Remove, Arc::from([]))
    };
    rehearsal.effects.extend(deleted.iter().map(remove));
    if figures.replicas == 0 && figures.active > 0 {
        rehearsal.warn(RiskCode::LastCopy, Vec::new(), "With 0 replicas, it would run nowhere.");
    }
    deleted
}

fn template_of(state: &State, kind: Kind, key: &Key, pointer: &str) -> Option<Value> {
    state.record(kind, key).and_then(Record::body)?.pointer_mut(pointer).map(Value::take)
}

/// The change of the template for the pods at one revision.
fn template_change(analysis: &Analysis, hash: &str) -> Arc<[ManifestEffect]> {
    let state = analysis.family.state;
    let key = analysis.set.meta.key();
    let as_set = |template: Value| json!({"apiVersion": Kind::CloneSet.api_version(), "kind": "CloneSet", "metadata": key, "spec": {"template": template}});
    let Some(new) = template_of(state, Kind::CloneSet, &key, "/spec/template") else { return Arc::from([]) };
    let revision = analysis.inputs.revisions.with_hash(hash);
    match revision
        .and_then(|revision| template_of(state, Kind::ControllerRevision, &revision.meta.key(), "/data/spec/template"))
    {
        Some(old) => ManifestEffect::between(Some(&as_set(shown(&old, &old))), Some(&as_set(shown(&new, &old))))
            .into_iter()
            .collect(),
        None => [ManifestEffect::from_unknown(&as_set(shown(&new, &new)))].into(),
    }
}

fn update(rehearsal: &mut Rehearsal, analysis: &Analysis, removed: &BTreeSet<Name>) {
    let inputs = &analysis.inputs;
    let forecast = forecast::of(analysis, WhatIf::default());
    let numbered =
        forecast.waves.iter().zip(1..).flat_map(|(wave, number)| wave.targets.iter().map(move |name| (name, number)));
    let waves: BTreeMap<_, usize> = numbered.collect();
    rehearsal.seconds = forecast.eta.map(|eta| (eta - analysis.now).num_seconds());
    let mut by_revision = BTreeMap::<&Name, Vec<&Pod>>::new();
    let old = inputs.pods.iter().filter(|pod| !inputs.is_updated(pod) && !removed.contains(&pod.meta.name));
    old.for_each(|pod| by_revision.entry(&pod.revision).or_default().push(pod));
    // A step of a paused set moves the partition, and so lets some pods go.
    let room = if inputs.settings.paused { 0 } else { usize::try_from(PodCounts::of(inputs).to_update()).unwrap_or(0) };
    let going: BTreeSet<_> = forecast.waves.iter().flat_map(|wave| &wave.targets).take(room).collect();
    let partition = PodCounts::of(&act::resumed(inputs)).partition;
    for (hash, pods) in by_revision {
        let names = || pods.iter().map(|pod| pod.meta.name.clone()).collect();
        let detail = match How::from_revision(hash, inputs) {
            How::InPlace => "in place".to_owned(),
            How::Recreate(why) => {
                warn_of_recreation(rehearsal, inputs, hash, names(), &why);
                format!("recreated, as {why}")
            }
            How::Refused(why) => {
                rehearsal.warn(
                    RiskCode::Invalid,
                    names(),
                    format!("The policy is InPlaceOnly, and {why}, so no pod can be updated."),
                );
                continue;
            }
        };
        let manifests = template_change(analysis, hash);
        for name in pods.iter().map(|pod| &pod.meta.name) {
            let effect = Effect::new(name, ChangeKind::Update, manifests.clone());
            // Which of the pods that are alike stay at the partition is a tie.
            let is_estimate = effect.is_estimate || partition > 0;
            rehearsal.effects.push(Effect {
                wave: waves.get(name).copied(),
                is_held: !going.contains(name),
                is_estimate,
                detail: detail.clone(),
                ..effect
            });
        }
    }
    if !rehearsal.effects.iter().any(|effect| effect.is_held) {
        return;
    }
    let figures = &analysis.decision.figures;
    match inputs.set.policy {
        _ if analysis.is_paused() => rehearsal.note_pause("pods"),
        Policy::OnDelete => {
            rehearsal.note("Its update strategy is OnDelete, so a pod is updated only when it is deleted.")
        }
        _ if partition > 0 => rehearsal.note(format!("Its partition keeps {partition} of the pods at their revision.")),
        _ if figures.max_unavailable + figures.max_surge == 0 => {
            rehearsal.warn(
                RiskCode::Invalid,
                Vec::new(),
                "With a maxUnavailable and a maxSurge of 0, no pod can ever be updated.",
            );
        }
        _ => rehearsal.note("Pods that are not available have spent the budget, so the held pods wait for them."),
    }
}

/// Either the policy would update in place and the change forbids it, or the other way round.
fn warn_of_recreation(rehearsal: &mut Rehearsal, inputs: &Inputs, hash: &str, pods: Vec<Name>, why: &str) {
    let old = inputs.revisions.with_hash(hash).and_then(|revision| revision.template.as_ref());
    let could_be_in_place =
        old.zip(inputs.revisions.target).is_some_and(|(old, new)| old.in_place_blocker(new).is_none());
    if inputs.set.policy == Policy::InPlaceIfPossible || (inputs.set.policy == Policy::ReCreate && could_be_in_place) {
        rehearsal.warn(
            RiskCode::RecreatesPods,
            pods,
            format!("The pods are replaced, and not updated in place, as {why}."),
        );
    }
}
