//! The writes that give the hub's own objects the content of an earlier release.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    Objection,
    content::{Content, Difference},
    release::Release,
};
use crate::api::{
    Identity, Kind, Problem, Record, UNDO_MANAGER, Write,
    ledger::Digest,
    manifest::{is_job, runs_pods},
    merge_patch, secrets, text,
};

/// What an undo has settled on.
#[derive(Clone, Copy)]
pub struct Undoing<'a> {
    pub from: &'a Release,
    pub to: &'a Release,
    /// Delete the objects that the later releases created.
    pub prune: bool,
}

#[derive(Debug, Default)]
pub struct Restoration {
    pub writes: Vec<Write>,
    /// As in `ledger::Undo::marks`.
    pub marks: Vec<Digest>,
    pub differences: Vec<Difference>,
    pub notes: Vec<String>,
    pub objections: Vec<Objection>,
    /// The workloads that were added since, and that stay.
    pub added_workloads: Vec<Identity>,
}

/// What a system knows of the hub's objects.
pub trait HubObjects {
    /// Whether they are a server's, and not a file's.
    fn is_live(&self) -> bool;

    /// `None` if the hub does not have it.
    fn live(&self, identity: &Identity) -> Result<Option<Record>, Problem>;

    /// The object as a release holds it.
    fn manifest(&self, record: &Record) -> Value;

    fn is_override(&self, identity: &Identity) -> bool;

    /// Whether the selectors that the undo leaves still select it.
    fn stays_selected(&self, manifest: &Value) -> bool;

    /// Another rollout that places this object, or that this override also changes.
    fn shared_with(&self, identity: &Identity) -> Option<String>;

    /// Whether an undo leaves its replicas as they are.
    fn is_scaled(&self, identity: &Identity) -> bool;
}

/// Writes go in this order. A Job goes first, so that no mix of two releases can start it. An object that holds a
/// credential is next, since the hub may not keep its earlier content if the undo is cut off.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Order {
    Job,
    Namespace,
    Credential,
    Object,
    Override,
    Prune,
}

struct Planned {
    order: Order,
    write: Write,
    mark: Digest,
}

struct Restorer<'a> {
    undoing: Undoing<'a>,
    hub: &'a dyn HubObjects,
    planned: Vec<Planned>,
    outcome: Restoration,
    deleted_jobs: Vec<String>,
    skipped_jobs: Vec<String>,
    pruned: Vec<String>,
    prunable: Vec<String>,
}

pub fn restore(undoing: Undoing, hub: &dyn HubObjects) -> Result<Restoration, Problem> {
    let mut restorer = Restorer {
        undoing,
        hub,
        planned: Vec::new(),
        outcome: Restoration::default(),
        deleted_jobs: Vec::new(),
        skipped_jobs: Vec::new(),
        pruned: Vec::new(),
        prunable: Vec::new(),
    };
    for identity in undoing.from.content.changed(&undoing.to.content) {
        let live = hub.live(identity)?.filter(|record| !record.meta().is_deleting());
        match (live, undoing.to.content.get(identity)) {
            (None, None) => {}
            (None, Some(wanted)) => restorer.bring_back(identity, wanted),
            (Some(live), None) => restorer.take_away(identity, &live),
            (Some(live), Some(wanted)) if undoing.from.content.get(identity).is_none() => {
                restorer.select_again(identity, &live, wanted);
            }
            (Some(live), Some(wanted)) => restorer.revert(identity, &live, wanted),
        }
    }
    let restoration = restorer.finish();
    // A hub that was loaded from a dump has masks in its snapshots, and a mask must never become a value.
    let masked =
        restoration.differences.iter().find(|difference| difference.to.as_ref().is_some_and(secrets::is_masked));
    if hub.is_live()
        && let Some(Difference { identity, .. }) = masked
    {
        return Err(Problem::new(
            format!("the earlier values of {identity} are masked on this hub"),
            "apply that object from your source control, and run the undo again",
        ));
    }
    Ok(restoration)
}

impl Restorer<'_> {
    fn add(&mut self, order: Order, write: Write, live: Option<&Record>, difference: Difference) {
        let write = match live {
            Some(live) => write.over(live),
            None => write,
        };
        let identity = &difference.identity;
        let tool = live.and_then(Record::body).as_ref().and_then(gitops_tool);
        self.outcome.notes.extend(tool.map(|tool| gitops_note(tool, &identity.short())));
        if self.hub.is_override(identity)
            && let Some(other) = self.hub.shared_with(identity)
        {
            self.outcome.objections.push(Objection::Shared(format!("{} also applies to {other}.", identity.short())));
        }
        let mark = mark(identity, live, &self.undoing.from.content);
        let write = Write { manager: UNDO_MANAGER, is_private: write.kind == Kind::Secret, ..write };
        self.planned.push(Planned { order, write, mark });
        self.outcome.differences.push(difference);
    }

    fn order_of(&self, identity: &Identity, wanted: &Value) -> Order {
        if self.hub.is_override(identity) {
            Order::Override
        } else if holds_credential(wanted) {
            Order::Credential
        } else {
            Order::Object
        }
    }

    fn bring_back(&mut self, identity: &Identity, wanted: &Value) {
        if is_job(wanted) {
            self.skipped_jobs.push(identity.name.to_string());
            return;
        }
        let wanted = self.without_enclosed_jobs(identity, wanted, &Value::Null);
        let order = if identity.is_namespace() { Order::Namespace } else { self.order_of(identity, &wanted) };
        let write = Write::create(Kind::of_manifest(identity), identity.key(), wanted.clone(), "bring it back");
        self.add(order, write, None, Difference { identity: identity.clone(), from: None, to: Some(wanted) });
    }

    fn revert(&mut self, identity: &Identity, live: &Record, wanted: &Value) {
        let present = self.hub.manifest(live);
        if is_job(wanted) {
            // A Job's pods cannot be edited, and making the Job again would run it.
            if present["spec"] != wanted["spec"] {
                self.delete_job(identity, live);
            }
            return;
        }
        let mut wanted = self.without_enclosed_jobs(identity, wanted, &present);
        if self.hub.is_scaled(identity)
            && let Some(replicas) = present.pointer("/spec/replicas")
        {
            json_patch::merge(&mut wanted, &json!({"spec": {"replicas": replicas}}));
        }
        let Some(patch) = patch(&present, &wanted, &live.body().unwrap_or_default()) else { return };
        let write = Write::patch(live.kind, live.meta(), patch, "restore its content");
        let order = self.order_of(identity, &wanted);
        self.add(
            order,
            write,
            Some(live),
            Difference { identity: identity.clone(), from: Some(present), to: Some(wanted) },
        );
    }

    /// For an object that is still on the hub, and that the release stopped selecting.
    fn select_again(&mut self, identity: &Identity, live: &Record, wanted: &Value) {
        let is_selected = self.hub.stays_selected(&self.hub.manifest(live));
        match (is_job(wanted), is_selected) {
            (true, true) => self.delete_job(identity, live),
            // The release changed its labels.
            (false, false) => self.revert(identity, live, wanted),
            _ => {}
        }
    }

    /// An envelope's Job stays only if the envelope has that very Job now.
    fn without_enclosed_jobs(&mut self, identity: &Identity, wanted: &Value, present: &Value) -> Value {
        let mut wanted = wanted.clone();
        if identity.is_envelope()
            && let Some(entries) = wanted.get_mut("data").and_then(Value::as_object_mut)
        {
            entries.retain(|key, entry| {
                let would_start = is_job(entry) && present["data"][key] != *entry;
                if would_start {
                    self.skipped_jobs.push(Identity::of(entry).name.to_string());
                }
                !would_start
            });
        }
        wanted
    }

    fn delete(&mut self, order: Order, identity: &Identity, live: &Record, reason: &str) {
        let difference = Difference { identity: identity.clone(), from: Some(self.hub.manifest(live)), to: None };
        self.add(order, Write::delete(live.kind, live.meta(), reason), Some(live), difference);
    }

    fn delete_job(&mut self, identity: &Identity, live: &Record) {
        self.deleted_jobs.push(identity.name.to_string());
        self.delete(Order::Job, identity, live, "keep it from running on more clusters");
    }

    /// For an object that the earlier release does not have.
    fn take_away(&mut self, identity: &Identity, live: &Record) {
        let manifest = self.hub.manifest(live);
        let created = live.meta().creation_timestamp;
        // A dump holds no such object, and so no time.
        let was_there_before = created.is_some() && created < self.undoing.to.created;
        // Deleting one of these deletes everything in it, whoever owns that.
        let holds_others = identity.is_namespace() || identity.kind == "CustomResourceDefinition";
        if self.hub.is_override(identity) && !was_there_before {
            return self.delete(Order::Override, identity, live, "the release added it");
        }
        if !self.hub.is_override(identity) && !self.hub.stays_selected(&manifest) {
            return;
        }
        if is_job(&manifest) && !was_there_before {
            return self.delete_job(identity, live);
        }
        let kept_because = match self.hub.shared_with(identity) {
            _ if was_there_before => Some("it was on the hub before the release".to_owned()),
            _ if holds_others => Some("deleting it would delete everything in it".to_owned()),
            other => other.map(|other| format!("{other} places it too")),
        };
        match kept_because {
            None if self.undoing.prune => {
                self.pruned.push(identity.short());
                return self.delete(Order::Prune, identity, live, "the release created it");
            }
            None => self.prunable.push(identity.short()),
            Some(why) => self.outcome.notes.push(format!("{} was added since, and stays: {why}.", identity.short())),
        }
        if runs_pods(&manifest) {
            self.outcome.added_workloads.push(identity.clone());
        }
    }

    fn finish(mut self) -> Restoration {
        let sentences = [
            (&self.deleted_jobs, "Jobs that are deleted from the hub, so that they start nowhere else"),
            (&self.skipped_jobs, "Jobs that are not made again, as they would run again"),
            (&self.prunable, "Added since, and deleted only with --prune"),
        ];
        for (names, what) in sentences.into_iter().filter(|(names, _)| !names.is_empty()) {
            self.outcome.notes.push(format!("{what}: {}.", text::some_of(names, 8)));
        }
        if !self.pruned.is_empty() {
            let names = text::some_of(&self.pruned, 8);
            self.outcome
                .objections
                .push(Objection::Prune(format!("This deletes {names} from the hub and every cluster.")));
        }
        self.planned.sort_by(|one, other| one.order.cmp(&other.order));
        for Planned { write, mark, .. } in self.planned {
            self.outcome.writes.push(write);
            self.outcome.marks.push(mark);
        }
        self.outcome
    }
}

impl Restoration {
    /// Puts the write that restores a placement's or a policy's selectors before the others.
    pub fn restore_selectors(&mut self, holder: &Record, present: &[Value], wanted: &[Value]) {
        if present == wanted {
            return;
        }
        let spec = |selectors: &[Value]| json!({"spec": {"resourceSelectors": selectors}});
        let write = Write::patch(holder.kind, holder.meta(), spec(wanted), "restore its selectors");
        self.writes.insert(0, Write { manager: UNDO_MANAGER, ..write });
        self.marks.insert(0, Digest::of([&*holder.meta().uid, &spec(present).to_string()]));
        let identity = Identity::new(&holder.kind.api_version(), holder.kind.name(), holder.key());
        self.differences.insert(0, Difference { identity, from: Some(spec(present)), to: Some(spec(wanted)) });
    }

    /// Whether it only finishes the undo that left these marks.
    pub fn is_rest_of(&self, marks: &[Digest]) -> bool {
        let known: BTreeSet<_> = marks.iter().collect();
        marks.iter().any(Digest::is_masked) || self.marks.iter().all(|mark| known.contains(mark))
    }
}

/// Stands for one object with one content. The UID keeps anyone who cannot read a Secret from testing guesses at it.
pub fn mark(identity: &Identity, live: Option<&Record>, content: &Content) -> Digest {
    let uid = live.map_or("", |live| &live.meta().uid);
    Digest::of([&*identity.to_string(), uid, content.digest_at(identity).map_or("", Digest::as_str)])
}

pub fn holds_credential(manifest: &Value) -> bool {
    secrets::masked(manifest.clone()) != *manifest
}

/// `from` is the live object as a release holds it, so the patch leaves alone whatever a release leaves out.
fn patch(from: &Value, to: &Value, live: &Value) -> Option<Value> {
    let mut to = to.clone();
    // Removing a whole map would take along the entries that a release leaves out.
    for map in ["annotations", "labels"] {
        if from["metadata"][map].is_object() {
            json_patch::merge(&mut to, &json!({"metadata": {map: {}}}));
        }
    }
    let mut patch = merge_patch(from, &to)?;
    if !matches!(to["spec"]["type"].as_str(), Some("NodePort" | "LoadBalancer")) {
        return Some(patch);
    }
    for port in patch.pointer_mut("/spec/ports").and_then(Value::as_array_mut).into_iter().flatten() {
        let mut live_ports = live["spec"]["ports"].as_array().into_iter().flatten();
        let same = live_ports.find(|live| live["port"] == port["port"]);
        if let Some(node_port) = same.and_then(|live| live.get("nodePort")) {
            json_patch::merge(port, &json!({"nodePort": node_port}));
        }
    }
    Some(patch)
}

/// The tool that will put an object back as its source has it.
pub fn gitops_tool(object: &Value) -> Option<&'static str> {
    let metadata = &object["metadata"];
    let keys =
        ["labels", "annotations"].into_iter().filter_map(|map| metadata[map].as_object()).flat_map(|map| map.keys());
    let managers =
        metadata["managedFields"].as_array().into_iter().flatten().filter_map(|entry| entry["manager"].as_str());
    let marks: Vec<_> = keys.map(String::as_str).chain(managers).collect();
    [("toolkit.fluxcd.io", "Flux"), ("argocd", "Argo CD"), ("meta.helm.sh", "Helm")]
        .into_iter()
        .find_map(|(mark, tool)| marks.iter().any(|found| found.contains(mark)).then_some(tool))
}

pub fn gitops_note(tool: &str, what: &str) -> String {
    format!("{tool} manages {what}, so its next sync brings the bad release back. Revert it at its source too.")
}
