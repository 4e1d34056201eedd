//! Creating a staged update run.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    api::{
        Key, Kind, LabelSelector, Name, Problem, Query, Record, Write, command,
        kubefleet::{
            BindingState,
            staged::{RunState, SNAPSHOT_ONLY, run_kind, strategy_kind},
        },
        next_step, text,
    },
    rollout::{Proposal, Request, problem},
    state::kubefleet::Family,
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
    let table = family.state.answer(&run_schema(&placement));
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

/// Early releases need an index, and snapshot every edit by themselves. In later ones only a run makes a snapshot.
pub fn needs_index(family: &Family) -> bool {
    let required = spec_schema(family)["required"].take();
    required.as_array().is_some_and(|fields| fields.contains(&"resourceSnapshotIndex".into()))
}

/// Whether a run can be created without starting it.
pub fn can_prepare(family: &Family) -> bool {
    obeys_state(family) && family.runs().all(|run| !run.ignores_state())
}

pub fn strategies(placement: &Key) -> Query {
    Query::all(strategy_kind(placement.is_namespaced())).within(&placement.namespace).full()
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Stage {
    name: Name,
    /// Without one, the stage takes no cluster.
    label_selector: Option<LabelSelector>,
    before_stage_tasks: Vec<Value>,
    after_stage_tasks: Vec<Value>,
}

fn stages(family: &Family, strategy: &Name) -> Result<Vec<Stage>, Problem> {
    let key = family.placement.meta.key();
    let query = strategies(&key);
    let known = family.state.answer(&query);
    if let Some(gap) = known.feed.gap(query.kind) {
        return Err(problem(&gap));
    }
    let found = known.get(&key.sibling(strategy)).and_then(Record::body).ok_or_else(|| {
        let next = match text::some_of(known.keys().map(|key| &key.name), 12) {
            none if none.is_empty() => format!("create a {} first", query.kind),
            names => format!("choose one of {names}"),
        };
        Problem::new(format!("there is no strategy {strategy}"), next)
    })?;
    Ok(Deserialize::deserialize(&found["spec"]["stages"]).unwrap_or_default())
}

/// Where the stages of a strategy put a placement's clusters.
pub struct ByStage {
    pub clusters: Vec<Vec<Name>>,
    pub in_none: Vec<Name>,
    pub in_several: Vec<Name>,
}

pub fn clusters_by_stage(family: &Family, strategy: &Name) -> Result<ByStage, Problem> {
    let stages = stages(family, strategy)?;
    let mut found = ByStage { clusters: vec![Vec::new(); stages.len()], in_none: Vec::new(), in_several: Vec::new() };
    let scheduled = family.bindings.iter().filter(|binding| binding.spec.state != BindingState::Unscheduled);
    for cluster in scheduled.filter_map(|binding| family.cluster(binding.cluster())) {
        let takes_it =
            |at: &usize| stages[*at].label_selector.as_ref().is_some_and(|one| one.matches(&cluster.meta.labels));
        let list = match (0..stages.len()).filter(takes_it).collect::<Vec<_>>()[..] {
            [] => &mut found.in_none,
            [only] => &mut found.clusters[only],
            _ => &mut found.in_several,
        };
        list.push(cluster.meta.name.clone());
    }
    Ok(found)
}

/// A run fails for good unless each scheduled cluster is in exactly one stage.
pub fn check_stages(family: &Family, strategy: &Name) -> Result<(), Problem> {
    let ByStage { in_none, in_several, .. } = clusters_by_stage(family, strategy)?;
    let (clusters, place) =
        if in_none.is_empty() { (in_several, "more than one stage") } else { (in_none, "no stage") };
    if clusters.is_empty() {
        return Ok(());
    }
    let verb = if clusters.len() == 1 { "is" } else { "are" };
    Err(Problem::new(
        format!("{} {verb} in {place} of the strategy {strategy}, so the run would fail", text::some_of(&clusters, 8)),
        next_step![
            "compare each stage's labelSelector with ",
            command!("kubectl get {} --show-labels", Kind::MemberCluster.qualified())
        ],
    ))
}

pub fn check_approvals(family: &Family, strategy: &Name) -> Result<(), Problem> {
    let stages = stages(family, strategy)?;
    let mut tasks = stages.iter().flat_map(|stage| stage.before_stage_tasks.iter().chain(&stage.after_stage_tasks));
    if tasks.any(|task| task["type"] == "Approval") {
        return Ok(());
    }
    Err(Problem::new(
        format!("the strategy {strategy} has no approval, so its run would not wait for a check"),
        "add an Approval task between its stages",
    ))
}

fn body(family: &Family, strategy: &Name) -> Value {
    json!({"spec": {"placementName": family.placement.meta.name, "stagedRolloutStrategyName": strategy}})
}

/// A run that is never started. The hub looks for edits when it prepares one.
pub fn snapshot_only(family: &Family, strategy: &Name, id: &Name, attempt: i64) -> Write {
    let placement = &family.placement.meta;
    let mut run = body(family, strategy);
    run["spec"]["state"] = "Initialize".into();
    run["metadata"] = json!({"labels": {SNAPSHOT_ONLY: id}});
    let key = placement.key().sibling(format!("{:.36}-snapshot-{id:.6}-{}", placement.name, attempt % 100_000));
    Write::create(run_kind(&key), key, run, "make the hub take a snapshot; this run is never started")
}

/// Refuses while another run moves clusters.
pub fn check_idle(family: &Family) -> Result<(), Problem> {
    let Some(moving) = family.run().filter(|run| !run.is_over() && run.state() == RunState::Run) else { return Ok(()) };
    let next = next_step!["stop it first with ", command!("rollscope pause {}", family.reference())];
    Err(Problem::new(format!("run {} is still moving clusters", moving.meta.name), next))
}

/// The question that is confirmed, with no writes yet. `what` is what the run ships, in words.
pub fn proposal(family: &Family, strategy: &Name, what: &str) -> Result<Proposal, Problem> {
    let placement = &family.placement;
    let summary = format!("Start a run of {} that ships {what}", family.reference());
    let mut proposal = Proposal::new(placement.kinds().placement, &placement.meta, summary);
    proposal.notes.push(format!(
        "The stages of {strategy} are {}. The first starts at once, unless it has a gate before it.",
        text::some_of(stages(family, strategy)?.iter().map(|stage| &stage.name), 12)
    ));
    Ok(proposal)
}

/// Without an index, the hub chooses the snapshot.
pub fn create(family: &Family, strategy: &Name, index: Option<u64>, request: &Request) -> Write {
    let placement = &family.placement.meta;
    let mut run = body(family, strategy);
    if let Some(index) = index {
        run["spec"]["resourceSnapshotIndex"] = index.to_string().into();
    }
    if can_prepare(family) {
        run["spec"]["state"] = "Run".into();
    }
    let what = index.map_or("what is on the hub now".to_owned(), |index| format!("snapshot {index}"));
    let key = placement.key().sibling(format!("{:.40}-run-{:.6}", placement.name, request.id));
    Write::create(run_kind(&key), key, run, format!("roll out {what} with the strategy {strategy}"))
}
