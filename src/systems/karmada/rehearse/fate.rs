//! Which policy each template will have, and which clusters.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde_json::Value;

use super::scene::{self, Scene};
use crate::{
    api::{
        Identity, Key, Kind, Labels, Name, RolloutRef,
        health::is_built_in,
        karmada::{self, Binding, Interpreter, Policy, Template, binding_kind, binding_of, policy_kind},
        manifest::dependencies,
    },
    rollout::rehearsal::Question,
    state::{Gap, karmada::Family},
    systems::karmada::decide::{
        claim, render,
        schedule::{Demand, Schedule, shares_of},
    },
};

/// Why Karmada leaves a template's Works as they are.
#[derive(Clone, Copy, PartialEq)]
pub enum Standstill {
    Unclaimed,
    /// Its policy is `Lazy`, and the template itself is not edited.
    Lazy,
}

pub struct Fate<'a> {
    pub template: Identity,
    /// Before and after. See `Scene::template`.
    pub bodies: [Option<Value>; 2],
    pub labels: Labels,
    pub binding: Option<&'a Binding>,
    /// Those that select it after the change.
    pub contenders: Vec<&'a Policy>,
    pub policy: Option<&'a Policy>,
    pub standstill: Option<Standstill>,
    pub schedule: Schedule,
    /// Why it cannot be scheduled here.
    pub gap: Option<Gap>,
    /// The clusters on which other templates need it.
    pub brought_to: BTreeSet<Name>,
    /// Karmada counts or divides its replicas by a script.
    pub is_interpreted: bool,
    pub is_deleted: bool,
    /// `None` if it is on no cluster, before or after.
    pub rollout: Option<RolloutRef>,
}

impl<'a> Fate<'a> {
    fn of(scene: &Scene<'a>, template: Identity) -> Self {
        let binding = scene::binding_for(scene.before, &template);
        let bodies = scene.template(&template);
        let holder = binding.and_then(Binding::policy);
        let known_labels = || Family::of(scene.before, &binding?.meta.key()).ok()?.template_labels().cloned();
        let labels = bodies[1].as_ref().map(render::labels_of).or_else(known_labels);
        let is_deleted = scene.premise.edit_of(&template).is_some_and(|edit| edit.after.is_none());
        let held_by =
            holder.as_ref().and_then(|key| scene.after.get::<Policy>(policy_kind(key), key)).map(|policy| &**policy);
        let contenders = match &labels {
            Some(labels) if !scene.premise.question.only_moves() => claim::contenders(scene.after, &template, labels),
            _ => Vec::from_iter(held_by),
        };
        let policy = claim::winner(&contenders, holder.as_ref());
        let standstill = match policy {
            _ if scene.premise.question.only_moves() || is_deleted => None,
            None => Some(Standstill::Unclaimed),
            Some(policy) => (policy.is_lazy() && !scene.is_edited(&template)).then_some(Standstill::Lazy),
        };
        let has_scripts = || {
            let is_scripted = scene.after.all::<Interpreter>(Kind::KarmadaInterpreter).any(|one| one.shapes(&template));
            let is_bundled = !is_built_in(&template.group) && Interpreter::is_bundled_for(&template);
            is_scripted
                || (render::replicas_field(&template).is_none()
                    && binding.map_or(is_bundled, |one| one.spec.replicas > 0))
        };
        let own = policy.map(|policy| policy.meta.key()).or(holder).map(RolloutRef::karmada_policy);
        let mut fate = Self {
            rollout: scene.premise.question.rollout().cloned().or(own),
            is_interpreted: has_scripts(),
            brought_to: binding
                .into_iter()
                .flat_map(|one| &one.spec.required_by)
                .flat_map(|one| &one.clusters)
                .map(|one| one.name.clone())
                .collect(),
            schedule: Schedule::certain(binding.filter(|_| !is_deleted).map(shares_of).unwrap_or_default()),
            labels: labels.unwrap_or_default(),
            gap: None,
            template,
            bodies,
            binding,
            contenders,
            policy,
            standstill,
            is_deleted,
        };
        if standstill.is_none() && !is_deleted {
            fate.place(scene);
        }
        fate
    }

    /// `None` for a kind that has none.
    pub fn replicas(&self) -> Option<i32> {
        let bound = self.binding.map(|binding| binding.spec.replicas);
        match (&self.bodies[1], render::replicas_field(&self.template)) {
            (Some(body), Some(_)) => render::replicas(body),
            (None, Some(_)) => bound,
            (_, None) => bound.filter(|replicas| *replicas > 0),
        }
    }

    fn place(&mut self, scene: &Scene<'a>) {
        let question = &scene.premise.question;
        let bound = self.binding.and_then(|binding| binding.spec.placement.as_ref());
        let wanted = self.policy.and_then(|policy| policy.spec.placement.as_ref());
        let is_edited = self.policy.is_some_and(|policy| scene.is_edited(&identity_of(policy)));
        let is_same_policy = self.policy.map(|policy| policy.meta.key()) == self.binding.and_then(Binding::policy);
        let follows_policy =
            !question.only_moves() && (is_edited || !is_same_policy || self.policy.is_some_and(Policy::is_lazy));
        let Some(placement) = (if follows_policy { wanted } else { bound.or(wanted) }) else { return };
        if self.binding.is_some_and(|binding| binding.spec.suspension.scheduling) {
            return;
        }
        let mut demand = Demand::new(&self.template, placement, self.replicas(), self.binding);
        demand.has_new_placement &= follows_policy || self.binding.is_none();
        demand.is_fresh |=
            matches!(question, Question::Rebalance(_)) && self.binding.is_some_and(Binding::can_be_rebalanced);
        if let Question::Drain(cluster, _) = question {
            demand.present.remove(cluster);
            demand.evicting.push(cluster);
        }
        let is_scaled = self.binding.is_some_and(|binding| binding.spec.replicas != demand.replicas.unwrap_or(0));
        let is_prompted = demand.has_new_placement
            || is_scaled
            || question.only_moves()
            || scene.premise.changes_of(&[Kind::KarmadaCluster]).next().is_some();
        if !is_prompted {
            return;
        }
        self.gap = scene.before.feed(Kind::KarmadaCluster).gap(Kind::KarmadaCluster);
        self.schedule =
            if self.gap.is_none() { demand.schedule(&scene.members) } else { Schedule::certain(demand.present) };
    }

    /// Where it will be.
    pub fn targets(&self) -> BTreeSet<&Name> {
        self.schedule.shares.keys().chain(self.brought_to.iter().filter(|_| !self.is_deleted)).collect()
    }

    /// Whether its Work on this cluster will be held.
    pub fn is_held_on(&self, cluster: &str) -> bool {
        match self.policy.filter(|_| self.standstill.is_none()) {
            Some(policy) => policy.suspension().holds(cluster),
            None => self.binding.is_some_and(|binding| binding.spec.suspension.holds(cluster)),
        }
    }

    fn bound_dependencies(&self) -> Vec<Identity> {
        let listed = self.binding.map(Binding::dependencies).unwrap_or_default();
        listed.iter().filter(|one| !one.name.is_empty()).map(Template::identity).collect()
    }

    /// What `propagateDeps` will bring along with it.
    fn dependencies(&self) -> Vec<Identity> {
        match (&self.bodies, self.policy.filter(|_| self.standstill.is_none())) {
            _ if self.is_deleted => Vec::new(),
            (_, Some(policy)) if !policy.spec.propagate_deps => Vec::new(),
            ([before, Some(after)], Some(_))
                if before.as_ref() != Some(after) || self.bound_dependencies().is_empty() =>
            {
                dependencies(after)
            }
            _ => self.bound_dependencies(),
        }
    }

    fn binding_key(&self) -> Key {
        binding_of(&self.template.kind, &self.template.key())
    }
}

pub fn identity_of(policy: &Policy) -> Identity {
    Identity::new(&policy.kind().api_version(), policy.kind().name(), policy.meta.key())
}

/// What the templates of the change ask of one that they depend on.
#[derive(Default)]
struct Need {
    clusters: BTreeSet<Name>,
    unsure: BTreeSet<Name>,
    rollout: Option<RolloutRef>,
}

pub fn all<'a>(scene: &Scene<'a>, templates: Vec<Identity>) -> Vec<Fate<'a>> {
    let fates: Vec<_> = templates.into_par_iter().map(|template| Fate::of(scene, template)).collect();
    let mut needs = BTreeMap::<Identity, Need>::new();
    for fate in &fates {
        for dropped in fate.bound_dependencies() {
            needs.entry(dropped).or_default().rollout.clone_from(&fate.rollout);
        }
        for dependency in fate.dependencies() {
            let need = needs.entry(dependency).or_default();
            need.clusters.extend(fate.schedule.shares.keys().cloned());
            need.unsure.extend(fate.schedule.unsure.iter().cloned());
            need.rollout.clone_from(&fate.rollout);
        }
    }
    let rehearsed: BTreeSet<_> = fates.iter().map(Fate::binding_key).collect();
    let mut fates: BTreeMap<_, _> = fates.into_iter().map(|fate| (fate.template.in_any_version(), fate)).collect();
    for (template, need) in needs {
        let fate = fates.entry(template.in_any_version()).or_insert_with(|| Fate::of(scene, template));
        // One that does not exist is sent nowhere.
        if fate.binding.is_some() || fate.bodies[1].is_some() {
            let others = fate.binding.into_iter().flat_map(|binding| &binding.spec.required_by);
            let others =
                others.filter(|dependent| !rehearsed.contains(&Key::new(&dependent.namespace, &dependent.name)));
            fate.brought_to =
                others.flat_map(|one| &one.clusters).map(|share| share.name.clone()).chain(need.clusters).collect();
            fate.schedule
                .unsure
                .extend(need.unsure.into_iter().filter(|name| !fate.schedule.shares.contains_key(name)));
            fate.rollout = fate.rollout.take().or(need.rollout);
        }
    }
    for fate in fates.values_mut().filter(|fate| fate.rollout.is_none()) {
        let dependent = fate.binding.and_then(|binding| binding.dependents().next());
        let policy = dependent.and_then(|key| scene.before.get::<Binding>(binding_kind(&key), &key)?.policy());
        fate.rollout =
            policy.map(RolloutRef::karmada_policy).or(fate.binding.map(|binding| karmada::rollout(binding.meta.key())));
    }
    fates.into_values().collect()
}
