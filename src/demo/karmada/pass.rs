//! What one pass of the Karmada stand-ins reads: a resource template and its PropagationPolicy.

use serde_json::Value;

use crate::{
    api::{Condition, Conditions, Key, Kind, Record, Time, Write},
    state::State,
};

/// The Deployments that a policy selects.
pub fn selected(policy: &Record) -> Vec<Key> {
    let body = policy.body().unwrap_or_default();
    let selectors = body["spec"]["resourceSelectors"].as_array().into_iter().flatten();
    let names =
        selectors.filter(|selector| selector["kind"] == "Deployment").filter_map(|selector| selector["name"].as_str());
    names.map(|name| policy.key().sibling(name)).collect()
}

/// One reconcile of a resource template and its policy.
pub struct Pass<'a> {
    pub state: &'a State,
    pub binding: &'a Key,
    pub template: Value,
    pub policy: Value,
    pub now: Time,
}

impl<'a> Pass<'a> {
    pub fn of(state: &'a State, binding: &'a Key, now: Time) -> Option<Self> {
        let template = binding.sibling(binding.name.strip_suffix("-deployment")?);
        let mut policies =
            state.table(Kind::KarmadaPolicy).records().filter(|policy| policy.meta().namespace == binding.namespace);
        let policy = policies.find(|policy| selected(policy).contains(&template))?.body()?;
        Some(Self { state, binding, template: state.record(Kind::Deployment, &template)?.body()?, policy, now })
    }

    /// The patch as a write, unless the object already fits it.
    pub fn change(&self, kind: Kind, key: &Key, patch: Value, reason: &str) -> Option<Write> {
        let record = self.state.record(kind, key)?;
        let before = record.body()?;
        let mut after = before.clone();
        json_patch::merge(&mut after, &patch);
        (after != before).then(|| match patch.get("status") {
            Some(status) => Write::patch_status(kind, record.meta(), status.clone(), reason),
            None => Write::patch(kind, record.meta(), patch, reason),
        })
    }

    pub fn id(&self) -> &Value {
        &self.template["metadata"]["uid"]
    }

    pub fn conditions(&self, old: &Conditions, new: impl IntoIterator<Item = Condition>) -> Conditions {
        let mut conditions = old.clone();
        new.into_iter().for_each(|condition| conditions.set(condition.observed(0, self.now)));
        conditions
    }
}
