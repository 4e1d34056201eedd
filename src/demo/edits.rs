//! The changes that scenarios and demo keys make, as the writes that a person with kubectl would send.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::runs;
use crate::{
    api::{
        Cascade, Condition, Conditions, Guard, Key, Kind, Name, Operation, Query, Record, RolloutKind, RolloutRef,
        RolloutSearch, Time, Write, karmada,
        kubefleet::{Identity, Kinds, MEMBER_NAMESPACE_PREFIX, WhenToApply, Work, label},
        text,
    },
    cluster::embedded::Embedded,
    systems::kubefleet::decide::member::manifest::{WorkSpec, served_kind},
};

const CONTAINER_LISTS: [&str; 2] =
    ["/spec/template/spec/containers", "/spec/jobTemplate/spec/template/spec/containers"];

/// What was done, or why it could not be.
pub type Outcome = Result<String, String>;

struct LiveObject<'a> {
    server: &'a Embedded,
    kind: Kind,
    key: Key,
    object: Value,
    manager: &'static str,
}

impl<'a> LiveObject<'a> {
    fn on(server: &'a Embedded, identity: &Identity) -> Result<Self, String> {
        let kind = served_kind(identity, &server.discover_now())
            .ok_or_else(|| format!("{} is not served at that version", identity.kind))?;
        let object = server.get_now(kind, &identity.key()).ok_or_else(|| format!("there is no {identity}"))?;
        Ok(Self { server, kind, key: identity.key(), object, manager: "kubectl" })
    }

    fn write(&self, operation: impl FnOnce(Guard) -> Operation) -> Result<(), String> {
        let guard = Guard::Uid(self.object["metadata"]["uid"].as_str().unwrap_or_default().into());
        let write =
            Write { manager: self.manager, ..Write::new(self.kind, self.key.clone(), operation(guard), "demo") };
        self.server.write_now(&write).map(drop).map_err(|failure| failure.to_string())
    }

    fn patch(&self, patch: Value) -> Result<(), String> {
        self.write(|guard| Operation::Patch(guard, patch))
    }
}

pub fn patch(server: &Embedded, patch: &Value) -> Result<(), String> {
    patch_as("kubectl", server, patch)
}

pub fn patch_as(manager: &'static str, server: &Embedded, patch: &Value) -> Result<(), String> {
    let found = LiveObject { manager, ..LiveObject::on(server, &Identity::of(patch))? };
    found.patch(patch.clone())?;
    patch
        .get("status")
        .map_or(Ok(()), |status| found.write(|guard| Operation::PatchStatus(guard, json!({"status": status}))))
}

pub fn delete(server: &Embedded, object: &Value) -> Result<(), String> {
    LiveObject::on(server, &Identity::of(object))?.write(|guard| Operation::Delete(guard, Cascade::Background))
}

pub fn resolve(hub: &Embedded, typed: &str) -> Result<RolloutRef, String> {
    let of_kind = |kind: RolloutKind| {
        hub.list_now(&Query::all(kind.kind())).into_iter().map(move |record| RolloutRef { kind, key: record.key() })
    };
    let known: Vec<_> = RolloutKind::LISTED.into_iter().chain(RolloutKind::POLICIES).flat_map(of_kind).collect();
    RolloutSearch::parse(typed, None).and_then(|search| search.resolve(&known)).map_err(|problem| problem.cause)
}

fn template_of(binding: &Value) -> Identity {
    let resource = &binding["spec"]["resource"];
    Identity::of(&json!({"apiVersion": resource["apiVersion"], "kind": resource["kind"], "metadata": resource}))
}

/// The objects on the hub that a rollout rolls out.
fn subjects<'a>(hub: &'a Embedded, rollout: &RolloutRef) -> Vec<LiveObject<'a>> {
    let root = hub.get_now(rollout.kind.kind(), &rollout.key).unwrap_or_default();
    let identities = match rollout.kind {
        RolloutKind::KarmadaPolicy | RolloutKind::KarmadaClusterPolicy => {
            let bindings = karmada::BINDING_KINDS.into_iter().flat_map(|kind| hub.list_now(&Query::all(kind)));
            let own = bindings.filter(|binding| binding.parent().as_ref() == Some(&rollout.key));
            own.filter_map(|binding| hub.get_now(binding.kind, &binding.key())).map(|one| template_of(&one)).collect()
        }
        RolloutKind::CloneSet => vec![Identity::of(&root)],
        RolloutKind::ClusterPlacement | RolloutKind::Placement => {
            Vec::deserialize(&root["status"]["selectedResources"]).unwrap_or_else(|_| delivered(hub, rollout))
        }
        RolloutKind::KarmadaBinding | RolloutKind::KarmadaClusterBinding => vec![template_of(&root)],
    };
    identities.iter().filter_map(|identity| LiveObject::on(hub, identity).ok()).collect()
}

/// What a placement's Works hold. Its status lists no resources while a staged run is under way.
fn delivered(hub: &Embedded, rollout: &RolloutRef) -> Vec<Identity> {
    works_of(hub, rollout).iter().flat_map(|(_, work)| work.identities()).collect()
}

/// Raises the image tag of the rollout's workload, and starts a new run if staged runs drive it. `tag_suffix` is
/// appended to the tag.
pub fn ship(hub: &Embedded, rollout: &RolloutRef, tag_suffix: &str) -> Outcome {
    let next_run = runs::NextRun::of(hub, rollout);
    let shipped = raise_version(hub, rollout, tag_suffix)?;
    match next_run {
        Some(run) => Ok(format!("{shipped}, and started run {}", run.start(hub)?)),
        None => Ok(shipped),
    }
}

pub fn raise_version(hub: &Embedded, rollout: &RolloutRef, tag_suffix: &str) -> Outcome {
    let subjects = subjects(hub, rollout);
    // A Job's template cannot be edited.
    for subject in subjects.iter().filter(|subject| subject.kind != Kind::Job) {
        let mut object = json!({"spec": subject.object["spec"]});
        let pointer = CONTAINER_LISTS
            .iter()
            .map(|list| format!("{list}/0/image"))
            .find(|pointer| object.pointer(pointer).is_some());
        let Some(Value::String(image)) = pointer.and_then(|pointer| object.pointer_mut(&pointer)) else { continue };
        *image = next_image(image) + tag_suffix;
        let message = format!("Shipped {image} to {rollout}");
        return subject.patch(object).map(|()| message);
    }
    let settings = subjects
        .iter()
        .find(|subject| subject.kind == Kind::ConfigMap)
        .ok_or_else(|| format!("{rollout} has no workload or ConfigMap to change"))?;
    let version = next_version(settings.object["data"]["version"].as_str().unwrap_or_default());
    settings.patch(json!({"data": {"version": version}}))?;
    Ok(format!("Shipped version {version} of ConfigMap {} to {rollout}", settings.key.name))
}

fn next_image(image: &str) -> String {
    let (name, tag) = image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((image, ""));
    format!("{name}:{}", next_version(tag))
}

/// Raises the last number and drops whatever follows it, so that `1.4-typo` is followed by `1.5`.
fn next_version(version: &str) -> String {
    let numbered = version.trim_end_matches(|c: char| !c.is_ascii_digit());
    let stem = numbered.trim_end_matches(|c: char| c.is_ascii_digit());
    format!("{stem}{}", numbered[stem.len()..].parse::<u64>().unwrap_or(1).saturating_add(1))
}

/// Toggles a Karmada Cluster's Ready condition, which decides whether its simulated member is reachable.
pub fn break_or_heal_karmada(hub: &Embedded, name: &Name, now: Time) -> Outcome {
    let kind = Kind::KarmadaCluster;
    let cluster = LiveObject::on(hub, &Identity::new(&kind.api_version(), kind.name(), Key::global(name)))
        .map_err(|_| format!("{name} is not a cluster: `:clusters` lists them"))?;
    let mut conditions = Conditions::deserialize(&cluster.object["status"]["conditions"]).unwrap_or_default();
    let heal = conditions.get("Ready").is_some_and(Condition::is_false);
    let (reason, message) = if heal {
        ("ClusterReady", format!("Healed {name}"))
    } else {
        ("ClusterNotReachable", format!("Broke {name}: it is not reachable"))
    };
    conditions.set(Condition::new("Ready", heal, reason, "").observed(0, now));
    cluster.write(|guard| Operation::PatchStatus(guard, json!({"status": {"conditions": conditions}})))?;
    Ok(message)
}

/// The clusters that a KubeFleet placement or a Karmada binding is placed on.
pub fn clusters_of(hub: &Embedded, rollout: &RolloutRef) -> Vec<Name> {
    let root = hub.get_now(rollout.kind.kind(), &rollout.key).unwrap_or_default();
    let shares = root["spec"]["clusters"].as_array().into_iter().flatten();
    let karmada = shares.filter_map(|share| share["name"].as_str()).map(Name::from);
    works_of(hub, rollout).into_iter().map(|(name, _)| name).chain(karmada).collect()
}

pub fn is_unreachable_karmada(hub: &Embedded, name: &Name) -> bool {
    let found = hub.list_now(&Query::one(Kind::KarmadaCluster, &Key::global(name)));
    found.iter().filter_map(|record| record.as_model::<karmada::Cluster>()).any(|cluster| cluster.outage().is_some())
}

/// A placement's Works, each with the name of its cluster.
fn works_of(hub: &Embedded, rollout: &RolloutRef) -> Vec<(Name, WorkSpec)> {
    if rollout.kind.kind() != Kinds::of(&rollout.key).placement {
        return Vec::new();
    }
    let works = hub.list_now(&Query::all(Kind::Work).labelled(label::PARENT, &rollout.key.name).full());
    works
        .iter()
        .filter(|work| Work::binding_of(work.meta()).is_some_and(|binding| binding.namespace == rollout.key.namespace))
        .filter_map(|work| {
            Some((
                work.meta().namespace.strip_prefix(MEMBER_NAMESPACE_PREFIX)?.into(),
                WorkSpec::deserialize(&work.body()?["spec"]).ok()?,
            ))
        })
        .collect()
}

/// Edits a placed object on a member, as someone with kubectl there would.
pub fn cause_drift<'a>(
    hub: &Embedded,
    member: impl Fn(&Name) -> Option<&'a Embedded>,
    rollout: &RolloutRef,
    cluster: Option<&Name>,
) -> Outcome {
    let works = works_of(hub, rollout);
    if works.is_empty() {
        return Err(format!("{rollout} has no Works: ship it first"));
    }
    for (name, spec) in works.iter().filter(|(name, _)| cluster.is_none_or(|cluster| cluster == name)) {
        let Some(server) = member(name) else { continue };
        let placed = spec.identities().filter_map(|identity| LiveObject::on(server, &identity).ok());
        let Some(target) =
            placed.max_by_key(|found| (found.object["spec"]["replicas"].is_i64(), found.kind != Kind::Namespace))
        else {
            continue;
        };
        let (patch, what) = match target.object["spec"]["replicas"].as_i64().map(|replicas| replicas.saturating_add(2))
        {
            Some(replicas) => (
                json!({"spec": {"replicas": replicas}}),
                format!("Scaled {} {} to {replicas}", target.kind, target.key.name),
            ),
            None => edit(&target),
        };
        target.patch(patch)?;
        let undone = !spec.reports_diff() && spec.apply_strategy.when_to_apply == WhenToApply::Always;
        return Ok(format!(
            "{what} on {name}{}",
            if undone { "; its agent will undo that, as whenToApply is Always" } else { "" }
        ));
    }
    Err(format!(
        "{rollout} has placed nothing on {}",
        cluster.map_or_else(|| text::some_of(works.iter().map(|(name, _)| name), 3), Name::to_string)
    ))
}

/// Sets another image on a Karmada member. It lasts only while the cluster is held.
pub fn set_image_by_hand(
    hub: &Embedded,
    member: impl Fn(&Name) -> Arc<Embedded>,
    rollout: &RolloutRef,
    cluster: Option<&Name>,
) -> Outcome {
    let subjects = subjects(hub, rollout);
    let template = subjects.iter().find(|subject| subject.kind == Kind::Deployment);
    let identity = Identity::of(&template.ok_or_else(|| format!("{rollout} has no Deployment to edit"))?.object);
    let works = hub.list_now(&Query::all(Kind::KarmadaWork).full());
    let is_own = |work: &&Record| {
        work.body().is_some_and(|work| Identity::of(&work["spec"]["workload"]["manifests"][0]) == identity)
    };
    let mut works = works.iter().filter(is_own).filter_map(Record::as_model::<karmada::Work>);
    let is_wanted = |name: &str| cluster.is_none_or(|cluster| cluster == name);
    let held = works.find(|work| work.spec.suspend_dispatching == Some(true) && is_wanted(work.cluster()));
    let name =
        held.ok_or_else(|| format!("Karmada would put a hand edit back at once: pause {rollout} first"))?.cluster();
    let server = member(&name.into());
    let target = LiveObject { manager: "kubectl-set", ..LiveObject::on(&server, &identity)? };
    let mut containers = target.object["spec"]["template"]["spec"]["containers"].clone();
    let image = format!("{}-hotfix", containers[0]["image"].as_str().unwrap_or_default());
    containers[0]["image"] = image.as_str().into();
    target.patch(json!({"spec": {"template": {"spec": {"containers": containers}}}}))?;
    Ok(format!("Set the image of Deployment {} to {image} on {name}", identity.name))
}

/// Changes a field that the manifest sets, since a partial comparison overlooks any other.
fn edit(target: &LiveObject) -> (Value, String) {
    let setting = target.object["data"]
        .as_object()
        .filter(|_| target.kind == Kind::ConfigMap)
        .and_then(|data| data.iter().next());
    let patch = match setting {
        Some((key, value)) => json!({"data": {key: next_version(value.as_str().unwrap_or_default())}}),
        None if target.kind.name() == "CronJob" => json!({"spec": {"schedule": "* * * * *"}}),
        None => json!({"metadata": {"labels": {"edited-by-hand": "true"}}}),
    };
    (patch, format!("Edited {} {}", target.kind, target.key.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_version_drops_the_flaw() {
        let next = ["shop/web:1.9", "shop/web:v4-typo", "host:5000/web", "web:latest"].map(next_image);
        assert_eq!(next, ["shop/web:1.10", "shop/web:v5", "host:5000/web:2", "web:2"]);
    }
}
