//! The manifests that a binding gives its cluster, worked out once for all the clusters that get the same.

use std::{collections::HashMap, rc::Rc, sync::Arc};

use serde_json::Value;

use crate::{
    api::{Key, Kind, Name, Record, kubefleet::Binding},
    rollout::rehearsal::{ManifestEffect, compare},
    state::State,
    systems::kubefleet::decide::hub,
};

pub type Manifests = Rc<[Value]>;

/// A snapshot, and if there are overrides, they and the cluster.
type Recipe = (Name, Vec<Key>, Option<Name>);

pub struct Renderer<'a> {
    state: &'a State,
    rendered: HashMap<Recipe, Result<Manifests, String>>,
}

impl<'a> Renderer<'a> {
    pub fn new(state: &'a State) -> Self {
        Self { state, rendered: HashMap::new() }
    }

    /// The error says why its Works cannot be made.
    pub fn wanted(&mut self, binding: &Binding) -> Result<Manifests, String> {
        let overrides: Vec<_> = binding.spec.override_snapshots().collect();
        let cluster = (!overrides.is_empty()).then(|| binding.cluster().clone());
        let recipe = (binding.spec.resource_snapshot_name.clone(), overrides, cluster);
        self.rendered.entry(recipe).or_insert_with(|| hub::manifests_for(self.state, binding).map(Rc::from)).clone()
    }

    /// What the cluster has now. `None` if that is not known.
    pub fn present(&mut self, binding: &Binding) -> Option<Manifests> {
        if binding.spec.resource_snapshot_name.is_empty() {
            return Some(Rc::from([]));
        }
        let works = self.state.table(Kind::Work).children(&binding.meta.key()).filter_map(Record::body);
        let works: Vec<_> = works.map(|mut work| work["spec"]["workload"]["manifests"].take()).collect();
        if works.is_empty() {
            return self.wanted(binding).ok();
        }
        Some(works.iter().filter_map(Value::as_array).flatten().cloned().collect())
    }
}

/// Keeps each comparison, and its two sides so that their addresses stay theirs.
#[derive(Default)]
pub struct Comparisons(HashMap<[*const [Value]; 2], Comparison>);

type Comparison = ([Manifests; 2], Arc<[ManifestEffect]>);

impl Comparisons {
    pub fn of(&mut self, from: &Manifests, to: &Manifests) -> Arc<[ManifestEffect]> {
        let made = || ([from.clone(), to.clone()], compare(from, to));
        self.0.entry([Rc::as_ptr(from), Rc::as_ptr(to)]).or_insert_with(made).1.clone()
    }
}
