//! Going back. Pointing a binding at an old snapshot does not hold, so the hub's own objects get their old content.

use serde_json::{Value, json};

use super::new_run;
use crate::{
    api::{Detail, Identity, Kind, Problem, Provenance, Query, Record, Write, merge_patch, secrets, text},
    rollout::{
        Proposal, Request,
        history::{Difference, Undoing, gitops_note, gitops_tool},
        problem,
    },
    state::{NOTHING_YET, kubefleet::Family},
    systems::kubefleet::decide::hub::without_server_fields,
};

fn query(identity: &Identity) -> Query {
    Query::one(Kind::of_manifest(identity), &identity.key()).full()
}

pub fn needs(undoing: &Undoing) -> Vec<Query> {
    undoing.from.differences(undoing.to).iter().map(|difference| query(&difference.identity)).collect()
}

pub fn propose(family: &Family, undoing: &Undoing, request: &Request) -> Result<Proposal, Problem> {
    let (placement, to) = (&family.placement, undoing.to.revision);
    let summary = format!("Take {} back to snapshot {to}", family.reference());
    let mut proposal = Proposal::new(placement.kinds().placement, &placement.meta, summary);
    if placement.is_external() {
        start_run(family, undoing, request, &mut proposal)?;
    } else {
        restore_objects(family, undoing, &mut proposal)?;
    }
    let overrides = text::some_of(family.overrides().iter().map(|snapshot| snapshot.parent()), 4);
    proposal.notes.extend((!overrides.is_empty()).then(|| format!("Overrides do not go back: {overrides}.")));
    Ok(proposal)
}

fn start_run(family: &Family, undoing: &Undoing, request: &Request, proposal: &mut Proposal) -> Result<(), Problem> {
    let (rollout, to) = (family.reference(), undoing.to.revision);
    let last = family.run().ok_or_else(|| {
        Problem::new(
            format!("{rollout} has no run whose strategy an undo could use"),
            format!("create a run with resourceSnapshotIndex {to}"),
        )
    })?;
    let strategy = &last.spec.staged_rollout_strategy_name;
    proposal.writes.push(new_run::create(family, strategy, Some(to), "undo", request)?);
    proposal.differences = undoing.from.differences(undoing.to);
    proposal.notes.push(format!(
        "A new run has the stages and gates of {strategy}. The hub's own objects keep the newer content."
    ));
    Ok(())
}

fn restore_objects(family: &Family, undoing: &Undoing, proposal: &mut Proposal) -> Result<(), Problem> {
    let mut kept = Vec::new();
    for Difference { identity, from: snapshotted, to } in undoing.from.differences(undoing.to) {
        let (query, key) = (query(&identity), identity.key());
        let table = family.state.evidence.get(&query).unwrap_or(&NOTHING_YET);
        // A dump does not have the objects themselves, so its dry run goes by the current snapshot.
        let is_left_out = family.state.provenance != Provenance::Server && table.get(&key).is_none();
        let stand_in = snapshotted
            .filter(|_| is_left_out)
            .map(|manifest| Record::decode(query.kind, &manifest.to_string(), Detail::Full));
        if let Some(gap) = table.feed.gap(query.kind).filter(|_| !is_left_out) {
            return Err(problem(&gap));
        }
        if to.as_ref().is_some_and(|manifest| manifest.to_string().contains(secrets::MASK)) {
            return Err(Problem::new(
                format!("the values of {identity} are masked in this file"),
                "run it against the hub",
            ));
        }
        let record = table.get(&key).or(stand_in.as_ref());
        let live = record.and_then(Record::body);
        proposal.notes.extend(live.as_ref().and_then(gitops_tool).map(|tool| gitops_note(tool, &identity.short())));
        let from = live.clone().map(|live| without_server_fields(query.kind, live));
        let to = to.map(|wanted| keeping_autoscaled_replicas(wanted, from.as_ref(), undoing));
        let write = match (record.zip(live.as_ref()).zip(from.as_ref()), &to) {
            (Some(((record, live), from)), Some(to)) => {
                patch(from, to, live).map(|patch| Write::patch(query.kind, record.meta(), patch, "restore its content"))
            }
            (None, Some(to)) => Some(Write::create(query.kind, key, to.clone(), "bring it back")),
            (Some(((record, _), _)), None) if undoing.prune => {
                Some(Write::delete(query.kind, record.meta(), "the newer revision added it"))
            }
            (Some(_), None) => {
                kept.push(identity.short());
                None
            }
            (None, None) => None,
        };
        if let Some(write) = write {
            proposal.writes.push(Write { is_private: query.kind == Kind::Secret, ..write });
            proposal.differences.push(Difference { identity, from, to });
        }
    }
    // A namespace must exist before what is in it.
    proposal.writes.sort_by_key(|write| write.kind != Kind::Namespace || write.verb() != "create");
    proposal.notes.extend(
        (!kept.is_empty()).then(|| format!("Added since, and deleted only with --prune: {}.", text::some_of(kept, 8))),
    );
    Ok(())
}

fn keeping_autoscaled_replicas(mut wanted: Value, live: Option<&Value>, undoing: &Undoing) -> Value {
    let is_autoscaled = undoing.to.manifests.iter().flatten().any(|manifest| {
        let target = &manifest["spec"]["scaleTargetRef"];
        target["kind"] == wanted["kind"]
            && target["name"] == wanted["metadata"]["name"]
            && manifest["metadata"]["namespace"] == wanted["metadata"]["namespace"]
    });
    if let Some(replicas) = live.and_then(|live| live.pointer("/spec/replicas")).filter(|_| is_autoscaled) {
        json_patch::merge(&mut wanted, &json!({"spec": {"replicas": replicas}}));
    }
    wanted
}

/// `from` is the live object as a snapshot would hold it, so the patch leaves alone whatever a snapshot leaves out.
fn patch(from: &Value, to: &Value, live: &Value) -> Option<Value> {
    let mut to = to.clone();
    // Removing the whole map would take along the annotations that a snapshot leaves out.
    if from["metadata"]["annotations"].is_object() {
        json_patch::merge(&mut to, &json!({"metadata": {"annotations": {}}}));
    }
    let mut patch = merge_patch(from, &to)?;
    let has_node_ports = matches!(to["spec"]["type"].as_str(), Some("NodePort" | "LoadBalancer"));
    for port in
        patch.pointer_mut("/spec/ports").and_then(Value::as_array_mut).into_iter().flatten().filter(|_| has_node_ports)
    {
        let mut live_ports = live["spec"]["ports"].as_array().into_iter().flatten();
        if let Some(node_port) =
            live_ports.find(|live| live["port"] == port["port"]).and_then(|live| live.get("nodePort"))
        {
            json_patch::merge(port, &json!({"nodePort": node_port}));
        }
    }
    Some(patch)
}
