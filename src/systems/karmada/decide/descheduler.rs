//! The loop of `--reconcile descheduler`.

use serde_json::json;

use super::deschedule::{Decision, question};
use crate::{
    api::{
        Discovery, Failure, Kind, Query, Record, Write,
        event::{self, EventType},
        karmada::Binding,
        text,
    },
    rollout::{Context, Controller, Plan, Task},
    state::{Gap, State, SyncState, karmada::Family},
};

const COMPONENT: &str = "karmada-descheduler";
const POLICY_KINDS: [Kind; 2] = [Kind::KarmadaPolicy, Kind::KarmadaClusterPolicy];

#[derive(Debug, Default)]
pub struct Descheduler;

fn task(record: &Record) -> Task {
    Task { stage: "deschedule", key: record.key() }
}

impl Controller for Descheduler {
    fn queries(&self, _: &State, _: &Discovery) -> Vec<Query> {
        [Kind::KarmadaBinding, Kind::Estimate].into_iter().chain(POLICY_KINDS).map(Query::all).collect()
    }

    fn tasks(&self, state: &State) -> Vec<Task> {
        state.table(Kind::KarmadaBinding).records().map(task).collect()
    }

    fn touched(&self, state: &State, old: Option<&Record>, new: Option<&Record>) -> Vec<Task> {
        let Some(record) = new.or(old) else { return Vec::new() };
        match record.kind {
            Kind::KarmadaBinding | Kind::Estimate => vec![task(record)],
            kind if POLICY_KINDS.contains(&kind) => {
                state.table(Kind::KarmadaBinding).children(&record.key()).map(task).collect()
            }
            _ => Vec::new(),
        }
    }

    fn plan(&self, state: &State, task: &Task, context: Context) -> Plan {
        let family = if *state.feed(Kind::KarmadaBinding) == SyncState::Synced {
            Family::of(state, &task.key).ok()
        } else {
            None
        };
        let Some(family) = family.filter(|family| question(family.binding).is_some()) else { return Plan::default() };
        if let Some(blocked) = blocked_reason(&family) {
            return Plan { blocked: Some(blocked), ..Plan::default() };
        }
        let decision = Decision::of(&family, context.now);
        let Some(write) = decision.write(family.binding) else { return Plan::default() };
        let events =
            events(family.binding, EventType::Normal, "DescheduleBindingSucceed", &decision.event_message(), context);
        Plan { writes: [write].into_iter().chain(events).collect(), ..Plan::default() }
    }

    fn on_failure(&self, state: &State, task: &Task, write: &Write, failure: &Failure, context: Context) -> Vec<Write> {
        let binding = if write.kind == Kind::KarmadaBinding {
            state.get::<Binding>(Kind::KarmadaBinding, &task.key)
        } else {
            None
        };
        let failed =
            |binding| events(binding, EventType::Warning, "DescheduleBindingFailed", &failure.to_string(), context);
        binding.map(|binding| failed(binding).to_vec()).unwrap_or_default()
    }
}

fn blocked_reason(family: &Family) -> Option<String> {
    if family.state.feed(Kind::Estimate).is_absent() {
        return Some(
            "no estimator is configured: give --estimator, --discover-estimators or --estimator-kubeconfig".to_owned(),
        );
    }
    // A suspension is set on the policy and reaches the binding later, so the policy must be readable.
    let kind = crate::api::karmada::policy_kind(&family.binding.policy()?);
    let feed = family.state.feed(kind);
    let is_unreadable = matches!(family.policy_gap(), Some(Gap::Unreadable { .. }));
    (is_unreadable || (*feed != SyncState::Synced && !feed.is_absent()))
        .then(|| format!("cannot tell whether it is paused until {} can be read", kind.qualified()))
}

/// Karmada leaves each event on both the binding and its template.
fn events(binding: &Binding, event_type: EventType, reason: &str, message: &str, context: Context) -> [Write; 2] {
    let meta = &binding.meta;
    let own = json!({
        "apiVersion": binding.kind().api_version(), "kind": binding.kind().name(),
        "namespace": meta.namespace, "name": meta.name, "uid": meta.uid,
    });

    [(0, own), (1, json!(binding.spec.resource))].map(|(position, subject)| {
        let stem: String = meta.name.chars().take(200).collect();
        let name = format!("{}.{:x}{position}", stem.trim_end_matches(['.', '-']), context.seed);
        let event = event::body(subject, COMPONENT, event_type, reason, &text::shorten(message, 1000), context.now);
        Write::create(Kind::Event, meta.key().sibling(name), event, reason)
    })
}
