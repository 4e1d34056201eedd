//! The hub before and after the edits, and its templates in both.

use std::{borrow::Cow, sync::Arc};

use serde_json::{Value, json};

use crate::{
    api::{
        Identity, Key, Kind, Name, Record, join_api_version,
        karmada::{Binding, Cluster, Work, binding_kind, binding_of},
    },
    rollout::{Moment, rehearsal::Premise},
    state::State,
    systems::karmada::decide::{
        render::comparable,
        schedule::{self, Member},
    },
};

pub fn after<'a>(moment: Moment<'a>, premise: &Premise) -> Cow<'a, State> {
    match premise.changes().next() {
        Some(_) => Cow::Owned(premise.applied_to(moment.state, moment.now)),
        None => Cow::Borrowed(moment.state),
    }
}

pub struct Scene<'a> {
    pub moment: Moment<'a>,
    pub before: &'a State,
    pub after: &'a State,
    pub premise: &'a Premise,
    /// After the edits.
    pub members: Vec<Member<'a>>,
}

pub fn binding_for<'a>(state: &'a State, template: &Identity) -> Option<&'a Binding> {
    let key = binding_of(&template.kind, &template.key());
    let binding = state.get::<Binding>(binding_kind(&key), &key).map(Arc::as_ref);
    binding.filter(|binding| binding.spec.resource.identity().group == template.group)
}

pub fn carried(work: &Record) -> Option<Value> {
    work.body()?.pointer_mut("/spec/workload/manifests/0").map(Value::take)
}

/// The template as a Work without overrides has it, with all of its replicas.
pub fn carried_template(state: &State, template: &Identity) -> Option<Value> {
    let binding = binding_for(state, template)?;
    let mut works = state.table(Kind::KarmadaWork).children(&binding.meta.key());
    let mut manifest = carried(works.find(|work| work.as_model::<Work>().is_some_and(|work| !work.is_overridden()))?)?;
    if binding.spec.replicas > 0
        && let Some(replicas) = manifest.pointer_mut("/spec/replicas")
    {
        *replicas = binding.spec.replicas.into();
    }
    Some(manifest)
}

impl<'a> Scene<'a> {
    pub fn new(moment: Moment<'a>, after: &'a State, premise: &'a Premise) -> Self {
        Self { moment, before: moment.state, after, premise, members: schedule::members(after) }
    }

    pub fn is_edited(&self, object: &Identity) -> bool {
        self.premise.edit_of(object).is_some_and(|edit| edit.is_change)
    }

    /// The template before and after. Each is `None` if it does not exist then, or cannot be read.
    pub fn template(&self, template: &Identity) -> [Option<Value>; 2] {
        let kind = self.premise.kind_of(template);
        let bodies = match self.premise.edit_of(template) {
            Some(edit) => [edit.before.clone(), edit.after.clone()],
            None => {
                let stored = self.before.record(kind, &template.key()).and_then(Record::body);
                let stored = stored.or_else(|| carried_template(self.before, template));
                [stored.clone(), stored]
            }
        };
        bodies.map(|body| Some(comparable(kind, body?)))
    }
}

pub fn cluster<'a>(state: &'a State, name: &Name) -> Option<&'a Cluster> {
    state.get(Kind::KarmadaCluster, &Key::global(name)).map(Arc::as_ref)
}

/// Stands for a template that cannot be read.
pub fn outline(template: &Identity) -> Value {
    let mut outline =
        json!({"apiVersion": join_api_version(&template.group, &template.version), "kind": template.kind});
    let namespace = Some(&template.namespace).filter(|namespace| !namespace.is_empty());
    json_patch::merge(&mut outline, &json!({"metadata": {"name": template.name, "namespace": namespace}}));
    outline
}
