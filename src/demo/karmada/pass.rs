//! What one pass of the Karmada stand-ins reads: a resource template and its PropagationPolicy.

use serde_json::Value;

use crate::{
    api::{
        Identity, Key, Kind, Record, Write,
        karmada::{Policy, ResourceSelector, annotation},
    },
    demo::application::Application,
    state::State,
};

/// The label that ties a template and its binding to their policy.
pub const POLICY_ID: &str = "propagationpolicy.karmada.io/permanent-id";

pub struct Pass<'a> {
    pub state: &'a State,
    pub binding: &'a Key,
    pub template: &'a Record,
    pub policy: &'a Policy,
    pub template_body: Value,
    /// The policy's `spec.placement`.
    pub placement: Value,
}

impl<'a> Pass<'a> {
    /// `None` if the binding has no template, or no policy selects that.
    pub fn of(state: &'a State, binding: &'a Key) -> Option<Self> {
        let template = template_of(state, binding)?;
        let policies = state.table(Kind::KarmadaPolicy).within(&binding.namespace);
        let selecting = policies.filter_map(Record::as_model::<Policy>).filter(|policy| selects(policy, template));
        // The policy that has claimed a template keeps it.
        let claims = &template.meta().annotations;
        let policy = selecting.min_by_key(|policy| !claims.has(annotation::POLICY_NAME, &policy.meta.name))?;
        let placement = state.record(Kind::KarmadaPolicy, &policy.meta.key())?.body()?["spec"]["placement"].clone();
        Some(Self { state, binding, template, policy, template_body: template.body()?, placement })
    }

    /// The field of the template's spec that holds its replicas, if it has any.
    pub fn replicas_field(&self) -> Option<&'static str> {
        match self.template.kind {
            Kind::Deployment => Some("replicas"),
            Kind::Job => Some("parallelism"),
            _ => None,
        }
    }
}

pub fn template_of<'a>(state: &'a State, binding: &Key) -> Option<&'a Record> {
    let (name, suffix) = binding.name.rsplit_once('-')?;
    let kind = Application::kinds().into_iter().find(|kind| kind.name().eq_ignore_ascii_case(suffix))?;
    state.record(kind, &binding.sibling(name))
}

pub fn identity(template: &Record) -> Identity {
    Identity::new(&template.kind.api_version(), template.kind.name(), template.key())
}

fn selects(policy: &Policy, template: &Record) -> bool {
    let identity = identity(template);
    // A scenario may leave the apiVersion out of a selector that has a name.
    let names_it = |selector: &ResourceSelector| selector.kind == identity.kind && selector.name == identity.name;
    let matches =
        |selector: &ResourceSelector| selector.matches(&identity, Some(&template.meta().labels)) == Some(true);
    policy.spec.resource_selectors.iter().any(|selector| names_it(selector) || matches(selector))
}

/// The patch as a write, unless the object already fits it.
pub fn change(record: &Record, patch: Value, reason: &str) -> Option<Write> {
    let before = record.body()?;
    let mut after = before.clone();
    json_patch::merge(&mut after, &patch);
    (after != before).then(|| match patch.get("status") {
        Some(status) => Write::patch_status(record.kind, record.meta(), status.clone(), reason),
        None => Write::patch(record.kind, record.meta(), patch, reason),
    })
}
