//! Creating a staged update run, for `start` and for an undo.

use serde_json::{Value, json};

use crate::{
    api::{
        Key, Kind, Name, Problem, Query, Record, Write, command,
        kubefleet::{
            Kinds, index_of, label,
            staged::{RunState, run_kind, strategy_kind},
        },
        next_step, text,
    },
    rollout::{Proposal, Request, problem},
    state::{NOTHING_YET, kubefleet::Family},
};

/// The CRD of a placement's runs.
pub fn run_schema(placement: &Key) -> Query {
    let kind =
        Kind::discovered("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", false);
    Query::one(kind, &Key::global(run_kind(placement).qualified())).full()
}

/// The schema of a run's `spec`. It is null where the CRD cannot be read.
fn spec_schema(family: &Family) -> Value {
    let placement = family.placement.meta.key();
    let table = family.state.evidence.get(&run_schema(&placement)).unwrap_or(&NOTHING_YET);
    let definition = table.records().next().and_then(Record::body).unwrap_or_default();
    let mut versions = definition["spec"]["versions"].as_array().into_iter().flatten();
    let version = versions.find(|version| version["name"] == run_kind(&placement).preferred_version());
    version.and_then(|version| version.pointer("/schema/openAPIV3Schema/properties/spec")).cloned().unwrap_or_default()
}

/// The releases that obey `spec.state` are those whose schema has the value `Stop`.
pub fn obeys_state(family: &Family) -> bool {
    spec_schema(family)["properties"]["state"]["enum"]
        .as_array()
        .is_none_or(|states| states.iter().any(|state| state == "Stop"))
}

fn strategies(placement: &Key) -> Query {
    Query::all(strategy_kind(placement.is_namespaced())).within(&placement.namespace).full()
}

fn snapshots(placement: &Key) -> Query {
    Query::all(Kinds::of(placement).resource_snapshot)
        .within(&placement.namespace)
        .labelled(label::PARENT, &placement.name)
}

pub fn start_needs(placement: &Key) -> [Query; 2] {
    [strategies(placement), snapshots(placement)]
}

/// `purpose` is part of the run's name.
pub fn create(
    family: &Family,
    strategy: &Name,
    index: Option<u64>,
    purpose: &str,
    request: &Request,
) -> Result<Write, Problem> {
    let (rollout, last) = (family.reference(), family.run());
    if let Some(last) = last.filter(|last| !last.is_over() && last.state() == RunState::Run) {
        let next = next_step!["stop it first with ", command!("rollscope pause {}", rollout)];
        return Err(Problem::new(format!("run {} is still moving clusters", last.meta.name), next));
    }
    let mut run = json!({"spec": {"placementName": rollout.key.name, "stagedRolloutStrategyName": strategy}});
    if let Some(index) = index {
        run["spec"]["resourceSnapshotIndex"] = index.to_string().into();
    }
    if obeys_state(family) && last.is_none_or(|last| !last.ignores_state()) {
        run["spec"]["state"] = "Run".into();
    }
    let key = rollout.key.sibling(format!("{:.40}-{purpose}-{:.6}", rollout.key.name, request.id));
    Ok(Write::create(run_kind(&key), key, run, format!("roll out {} with the strategy {strategy}", content(index))))
}

fn content(index: Option<u64>) -> String {
    index.map_or("what is on the hub now".to_owned(), |index| format!("snapshot {index}"))
}

pub fn start(family: &Family, strategy: &Name, revision: Option<u64>, request: &Request) -> Result<Proposal, Problem> {
    let (placement, rollout) = (&family.placement, family.reference());
    let read = |query: Query| {
        let table = family.state.evidence.get(&query).unwrap_or(&NOTHING_YET);
        table.feed.gap(query.kind).map_or(Ok(table), |gap| Err(problem(&gap)))
    };
    let known = read(strategies(&rollout.key))?;
    let found = known.get(&rollout.key.sibling(strategy)).and_then(Record::body).ok_or_else(|| {
        let next = match text::some_of(known.keys().map(|key| &key.name), 12) {
            none if none.is_empty() => format!("create a {} first", strategies(&rollout.key).kind),
            names => format!("choose one of {names}"),
        };
        Problem::new(format!("there is no strategy {strategy}"), next)
    })?;
    let kept = read(snapshots(&rollout.key))?
        .records()
        .filter_map(|snapshot| index_of(snapshot.meta(), label::RESOURCE_INDEX));
    let kept: Vec<_> = kept.collect();
    if let Some(unknown) = revision.filter(|revision| !kept.contains(revision)) {
        let next = next_step!["choose one from ", command!("rollscope history {}", rollout)];
        return Err(Problem::new(format!("{rollout} keeps no revision {unknown}"), next));
    }
    // Early releases need an index. Later ones snapshot the hub's objects for a run that names none.
    let needs_index = spec_schema(family)["required"]
        .as_array()
        .is_some_and(|fields| fields.contains(&"resourceSnapshotIndex".into()));
    let index = revision.or(kept.into_iter().max().filter(|_| needs_index));
    let summary = format!("Start a run of {rollout} that ships {}", content(index));
    let mut proposal = Proposal::new(placement.kinds().placement, &placement.meta, summary);
    proposal.writes.push(create(family, strategy, index, "run", request)?);
    let stages = found["spec"]["stages"].as_array().into_iter().flatten().filter_map(|stage| stage["name"].as_str());
    proposal.notes.push(format!(
        "The stages of {strategy} are {}. The first starts at once, unless it has a gate before it.",
        text::some_of(stages, 12)
    ));
    Ok(proposal)
}
