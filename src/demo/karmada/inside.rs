//! The Deployments and ReplicaSets that a simulated Karmada member would have.

use serde_json::{Value, json};

use super::member::SENT;
use crate::{
    api::{
        Kind, Name, Query, Record,
        karmada::{annotation, execution_namespace},
    },
    cluster::embedded::Embedded,
};

pub fn replica_set_kind() -> Kind {
    Kind::discovered("apps", "v1", "ReplicaSet", "replicasets", true)
}

pub fn inside(hub: &Embedded, cluster: &Name) -> Vec<Value> {
    let works = hub.list_now(&Query::all(Kind::KarmadaWork).within(&execution_namespace(cluster)).full());
    works.iter().filter_map(objects_of).flatten().collect()
}

fn objects_of(work: &Record) -> Option<Vec<Value>> {
    let sent: Vec<(i64, Value)> = serde_json::from_str(work.meta().annotations.get(SENT)?).ok()?;
    let mut deployment = work.body()?.pointer("/spec/workload/manifests/0")?.clone();
    deployment["spec"]["template"] = sent.last()?.1.clone();
    let (namespace, name) =
        (deployment["metadata"]["namespace"].clone(), deployment["metadata"]["name"].as_str()?.to_owned());
    // A template that comes back takes over its old ReplicaSet.
    let kept = sent.iter().enumerate().filter(|(at, (_, pods))| sent[at + 1..].iter().all(|(_, later)| later != pods));
    let sets = kept.map(|(at, (generation, pods))| {
        let mut annotations = json!({"deployment.kubernetes.io/revision": generation.to_string(), annotation::TEMPLATE_GENERATION: generation.to_string()});
        if let Some((earlier, _)) = sent[..at].iter().find(|(_, earlier)| earlier == pods) {
            annotations["deployment.kubernetes.io/revision-history"] = earlier.to_string().into();
        }
        let metadata = json!({"namespace": namespace, "name": format!("{name}-{generation}"), "annotations": annotations});
        json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": {"template": pods}})
    });
    Some([deployment].into_iter().chain(sets).collect())
}
