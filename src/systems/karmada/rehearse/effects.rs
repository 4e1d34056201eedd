//! What each cluster of one rollout gains, loses or has updated.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    fate::{Fate, Standstill},
    reach,
    scene::{self, Scene},
};
use crate::{
    api::{
        Kind, Name, Record, RolloutRef,
        karmada::{Division, Work, annotation, execution_namespace},
        member::edits,
        text,
    },
    rollout::{
        MemberAnswer,
        rehearsal::{ChangeKind, Effect, ManifestEffect, Rehearsal, RiskCode},
    },
    state::{State, karmada::Family},
    systems::karmada::decide::{
        copies::ClusterCopy,
        delivery::{Delivery, Latest},
        overriders::Fidelity,
        render::{self, Overrides, comparable},
    },
};

/// What a cluster has of a template now.
enum Present {
    Nothing,
    Manifest(Value),
    Unknown,
}

/// One template, with what is needed to render it before and after.
struct Comparison<'a> {
    scene: &'a Scene<'a>,
    fate: &'a Fate<'a>,
    members: &'a [MemberAnswer],
    overrides: [Overrides<'a>; 2],
    /// Only where some are held, as the Work of any other says what its cluster has.
    copies: Vec<ClusterCopy<'a>>,
}

impl<'a> Comparison<'a> {
    fn new(scene: &'a Scene<'a>, fate: &'a Fate<'a>, members: &'a [MemberAnswer]) -> Self {
        let old_labels = fate.bodies[0].as_ref().map_or_else(|| fate.labels.clone(), render::labels_of);
        let held =
            fate.binding.filter(|binding| binding.spec.suspension.holds_any() && !scene.premise.question.only_moves());
        let family = held.and_then(|binding| Family::of(scene.before, &binding.meta.key()).ok());
        Self {
            overrides: [
                Overrides::of(scene.before, &fate.template, &old_labels),
                Overrides::of(scene.after, &fate.template, &fate.labels),
            ],
            copies: family
                .map(|family| ClusterCopy::all(&family, &Latest::of(&family), scene.moment.now))
                .unwrap_or_default(),
            scene,
            fate,
            members,
        }
    }

    fn rules(&self, side: usize, cluster: &Name) -> Vec<render::Rule<'_>> {
        let state: &State = [self.scene.before, self.scene.after][side];
        self.overrides[side].rules_for(cluster, scene::cluster(state, cluster))
    }

    /// `side` is 0 before the change and 1 after it.
    fn render(&self, side: usize, cluster: &Name, share: Option<i32>) -> Result<(Value, Fidelity), String> {
        let share = if self.fate.replicas().is_some() { share } else { None };
        match &self.fate.bodies[side] {
            Some(template) => render::manifest(template, share, &self.rules(side, cluster)),
            None => {
                let may_set_replicas =
                    self.rules(side, cluster).iter().any(|rule| rule.overriders.to_string().contains("/spec/replicas"));
                let (outline, _) = render::manifest(&scene::outline(&self.fate.template), share, &[])?;
                Ok((outline, if may_set_replicas { Fidelity::Approximate } else { Fidelity::Exact }))
            }
        }
    }

    fn comparable(&self, object: Value) -> Value {
        comparable(self.scene.premise.kind_of(&self.fate.template), object)
    }

    fn work(&self, cluster: &Name) -> Option<Value> {
        let mut works = self.scene.before.table(Kind::KarmadaWork).children(&self.fate.binding?.meta.key());
        scene::carried(works.find(|work| work.as_model::<Work>().is_some_and(|work| work.cluster() == &**cluster))?)
    }

    /// The object on the member, if that was read and bears this hub's mark.
    fn live(&self, cluster: &Name) -> Option<Value> {
        let records = self.members.iter().find(|answer| answer.cluster == *cluster)?.records.as_ref().ok()?;
        let template = &self.fate.template;
        let is_it = |record: &&Record| record.kind.name() == &*template.kind && record.key() == template.key();
        let live = records.iter().find(is_it)?.body()?;
        (live["metadata"]["annotations"][annotation::WORK_NAMESPACE] == execution_namespace(cluster)).then_some(live)
    }

    fn present(&self, cluster: &Name, rehearsal: &mut Rehearsal) -> Present {
        let Some(binding) = self.fate.binding else { return Present::Nothing };
        let evicted = binding.eviction_from(cluster).map(|task| task.replicas.unwrap_or(0));
        if !binding.targets().contains(&cluster) && evicted.is_none() {
            return Present::Nothing;
        }
        if let Some(copy) = self.copies.iter().find(|copy| copy.name == cluster && copy.held) {
            let live = self.live(cluster);
            let hand_edits = live
                .as_ref()
                .map(|live| edits::find(self.work(cluster).as_ref(), live, copy.delivery == Delivery::Latest));
            let paths = text::some_of(hand_edits.iter().flatten().map(|edit| &edit.path), 3);
            if !paths.is_empty() {
                let message =
                    format!("Once it is released, the hand edit of {paths} in {} is lost.", self.fate.template.short());
                rehearsal.warn(RiskCode::OverwritesDrift, vec![cluster.clone()], message);
            }
            match (live, copy.delivery) {
                (Some(live), delivery) if delivery != Delivery::Latest || !paths.is_empty() => {
                    return Present::Manifest(self.comparable(live));
                }
                (None, _) if copy.report.is_none_or(|report| !report.applied) => return Present::Nothing,
                (None, Delivery::Behind | Delivery::Unknown) => return Present::Unknown,
                _ => {}
            }
        }
        let share = binding.share(cluster).map(|share| share.replicas).or(evicted);
        // Where the template cannot be read, only its outline is compared, before and after.
        let manifest = match (&self.fate.bodies, self.work(cluster)) {
            ([Some(_), _] | [_, Some(_)], Some(work)) => Some(work),
            ([None, Some(_)], None) => None,
            _ => self.render(0, cluster, share).ok().map(|(manifest, _)| manifest),
        };
        manifest.map_or(Present::Unknown, |manifest| Present::Manifest(self.comparable(manifest)))
    }

    fn on(&self, cluster: &Name, stays: bool, rehearsal: &mut Rehearsal) -> Option<ManifestEffect> {
        let fate = self.fate;
        let earlier_share = fate
            .binding
            .filter(|binding| binding.targets().contains(&cluster))
            .map(|binding| binding.share(cluster).map(|one| one.replicas));
        if stays
            && self.scene.premise.question.only_moves()
            && earlier_share == Some(fate.schedule.shares.get(cluster).copied())
        {
            return None;
        }
        let present = self.present(cluster, rehearsal);
        let is_unsure = fate.schedule.unsure.contains(cluster) || fate.is_interpreted;
        if !stays {
            let lost = match present {
                Present::Nothing => return None,
                Present::Manifest(manifest) => manifest,
                Present::Unknown => scene::outline(&fate.template),
            };
            return ManifestEffect::between(Some(&lost), None)
                .map(|effect| ManifestEffect { is_estimate: is_unsure, ..effect });
        }
        let (wanted, fidelity) = match self.render(1, cluster, fate.schedule.shares.get(cluster).copied()) {
            Ok((wanted, fidelity)) => (self.comparable(wanted), fidelity),
            Err(why) => {
                rehearsal.warn(RiskCode::Invalid, vec![cluster.clone()], why);
                return None;
            }
        };
        let has_other_rules = self.rules(0, cluster) != self.rules(1, cluster);
        let effect = match &present {
            Present::Nothing => ManifestEffect::between(None, Some(&wanted))?,
            Present::Unknown => ManifestEffect::from_unknown(&wanted),
            Present::Manifest(from) if *from == wanted && has_other_rules && fate.bodies[1].is_none() => {
                ManifestEffect::from_unknown(&wanted)
            }
            // The layout of a rewritten document is no change.
            Present::Manifest(_) if fidelity == Fidelity::Approximate && self.renders_alike(cluster, &wanted) => {
                return None;
            }
            Present::Manifest(from) => ManifestEffect::between(Some(from), Some(&wanted))?,
        };
        // Nothing tells Karmada's binding controller that a cluster has other labels.
        let awaits_next_sync = has_other_rules
            && effect.change == ChangeKind::Update
            && self.scene.premise.changes().all(|edit| edit.kind == Kind::KarmadaCluster);
        if awaits_next_sync {
            rehearsal.note(format!(
                "{cluster} matches other override rules now. Karmada may apply that only with the next edit."
            ));
        }
        let divides_completions = wanted["kind"] == "Job"
            && !wanted["spec"]["completions"].is_null()
            && fate
                .policy
                .and_then(|policy| policy.spec.placement.as_ref())
                .is_some_and(|one| one.division != Division::Duplicated);
        let is_estimate = is_unsure || awaits_next_sync || divides_completions || fidelity == Fidelity::Approximate;
        Some(ManifestEffect { is_estimate: effect.is_estimate || is_estimate, ..effect })
    }

    fn renders_alike(&self, cluster: &Name, wanted: &Value) -> bool {
        let share = self.fate.binding.and_then(|binding| binding.share(cluster)).map(|share| share.replicas);
        self.render(0, cluster, share).is_ok_and(|(earlier, _)| self.comparable(earlier) == *wanted)
    }
}

/// The clusters that have any of the rollout's templates, before and after.
fn footprint<'a>(scene: &Scene<'a>, rollout: &RolloutRef, fates: &[&'a Fate<'a>]) -> [BTreeSet<&'a Name>; 2] {
    let rehearsed: BTreeSet<_> =
        fates.iter().filter_map(|fate| fate.binding).map(|binding| binding.meta.key()).collect();
    let others = reach::bindings_of(scene.before, rollout)
        .into_iter()
        .filter(|binding| !rehearsed.contains(&binding.meta.key()));
    let untouched: BTreeSet<_> = others.flat_map(|binding| binding.targets()).collect();
    let before = fates.iter().filter_map(|fate| fate.binding).flat_map(|binding| binding.targets());
    let after = fates.iter().flat_map(|fate| fate.targets());
    [before.chain(untouched.iter().copied()).collect(), after.chain(untouched.iter().copied()).collect()]
}

pub fn of<'a>(
    scene: &'a Scene<'a>,
    rollout: &RolloutRef,
    fates: &[&'a Fate<'a>],
    members: &'a [MemberAnswer],
) -> Rehearsal {
    let mut rehearsal = Rehearsal::of(rollout);
    let mut changes = BTreeMap::<(&Name, bool), Vec<ManifestEffect>>::new();
    for fate in fates {
        let comparison = Comparison::new(scene, fate, members);
        let edited_overrides =
            comparison.overrides.iter().flat_map(Overrides::policies).map(|one| one.identity().in_any_version());
        rehearsal.covers.extend(edited_overrides);
        if fate.standstill != Some(Standstill::Unclaimed) || !fate.brought_to.is_empty() {
            rehearsal.covers.insert(fate.template.in_any_version());
        }
        let is_brought =
            !fate.brought_to.is_empty() || fate.binding.is_some_and(|binding| !binding.spec.required_by.is_empty());
        let is_overridden_anew =
            || fate.targets().into_iter().any(|name| comparison.rules(0, name) != comparison.rules(1, name));
        if fate.standstill.is_some() && !is_brought && !is_overridden_anew() && comparison.copies.is_empty() {
            continue;
        }
        let targets = fate.targets();
        let drained = scene.premise.question.drained();
        let earlier = fate.binding.into_iter().flat_map(|binding| binding.targets()).chain(drained);
        for cluster in earlier.chain(targets.iter().copied()).collect::<BTreeSet<_>>() {
            let stays = targets.contains(cluster);
            // No suspension holds a removal.
            let place = (cluster, stays && fate.is_held_on(cluster));
            match comparison.on(cluster, stays, &mut rehearsal) {
                Some(effect) => changes.entry(place).or_default().push(effect),
                None => rehearsal.may_also_change.extend(fate.schedule.unsure.get(cluster).cloned()),
            }
        }
        rehearsal.may_also_change.extend(fate.schedule.unsure.iter().filter(|name| !targets.contains(name)).cloned());
    }
    let [had, has] = footprint(scene, rollout, fates);
    for ((cluster, is_held), manifests) in changes {
        let change = match manifests.iter().map(|manifest| manifest.change).min() {
            Some(ChangeKind::Remove) if !has.contains(cluster) => ChangeKind::Remove,
            Some(ChangeKind::Add) if !had.contains(cluster) => ChangeKind::Add,
            _ => ChangeKind::Update,
        };
        rehearsal.effects.push(Effect { wave: Some(1), is_held, ..Effect::new(cluster, change, manifests.into()) });
    }
    rehearsal.warn_of_effects();
    rehearsal
}
