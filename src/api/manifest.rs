//! An object as its author wrote it, without what one API server added.

use serde_json::{Value, json};

use super::{Identity, Kind, Name};

pub fn remove_fields(object: &mut Value, pointer: &str, fields: &[&str]) {
    if let Some(Value::Object(map)) = object.pointer_mut(pointer) {
        map.retain(|name, _| !fields.contains(&name.as_str()));
    }
}

/// Removes the annotations that kubectl and the Deployment controller keep for their own cluster.
pub fn remove_local_annotations(object: &mut Value) {
    let local = ["kubectl.kubernetes.io/last-applied-configuration", "deployment.kubernetes.io/revision"];
    remove_fields(object, "/metadata/annotations", &local);
    if object["metadata"]["annotations"] == json!({}) {
        remove_fields(object, "/metadata", &["annotations"]);
    }
}

/// The object without the fields that the hub's API server set, which mean nothing on a member.
pub fn without_server_fields(kind: Kind, mut object: Value) -> Value {
    // The API server leaves `apiVersion` and `kind` out of the items in a list of built-in objects.
    object["apiVersion"] = kind.api_version().into();
    object["kind"] = kind.name().into();
    remove_fields(&mut object, "", &["status"]);
    remove_fields(&mut object, "/metadata", &["resourceVersion", "generation", "uid", "selfLink", "managedFields"]);
    remove_fields(&mut object, "/metadata", &["creationTimestamp", "deletionTimestamp", "ownerReferences"]);
    remove_local_annotations(&mut object);
    match (kind.resource().group, kind.name()) {
        ("", "Service") => remove_allocated_fields(&mut object),
        ("batch", "Job") if object["spec"]["manualSelector"] != true => {
            let generated = ["controller-uid", "batch.kubernetes.io/controller-uid"];
            remove_fields(&mut object, "/spec/selector/matchLabels", &generated);
            remove_fields(&mut object, "/spec/template/metadata/labels", &generated);
            remove_fields(&mut object, "/spec/template/metadata", &["creationTimestamp"]);
        }
        _ => {}
    }
    object
}

fn remove_allocated_fields(service: &mut Value) {
    if service["spec"]["clusterIP"].as_str().is_some_and(|address| address != "None") {
        remove_fields(service, "/spec", &["clusterIP", "clusterIPs"]);
    }
    remove_fields(service, "/spec", &["healthCheckNodePort"]);
    for port in service.pointer_mut("/spec/ports").and_then(Value::as_array_mut).into_iter().flatten() {
        remove_fields(port, "", &["nodePort"]);
    }
}

/// Whether it is a Job, which runs each time that it is created.
pub fn is_job(manifest: &Value) -> bool {
    manifest["kind"] == "Job" && manifest["apiVersion"].as_str().is_some_and(|version| version.starts_with("batch/"))
}

/// Whether it has containers anywhere, as every kind of workload does.
pub fn runs_pods(manifest: &Value) -> bool {
    let mut fields = manifest.as_object().into_iter().flatten();
    fields.any(|(name, inner)| name == "containers" || runs_pods(inner))
}

/// An object in a pod's namespace without which the pod does not start.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mount {
    pub kind: Kind,
    pub name: Name,
}

/// Calls `found` with each ConfigMap, Secret and claim that a part of a pod's spec names, and whether it is optional.
fn each_reference(value: &Value, found: &mut impl FnMut(Mount, bool)) {
    for (field, inner) in value.as_object().into_iter().flatten() {
        let kind = match field.as_str() {
            "configMap" | "configMapRef" | "configMapKeyRef" => Some(Kind::ConfigMap),
            "secret" | "secretRef" | "secretKeyRef" => Some(Kind::Secret),
            "persistentVolumeClaim" => Some(Kind::VolumeClaim),
            _ => None,
        };
        let name = ["name", "secretName", "claimName"].iter().find_map(|field| inner[field].as_str());
        match kind.zip(name) {
            Some((kind, name)) => found(Mount { kind, name: name.into() }, inner["optional"] == true),
            None => each_reference(inner, found),
        }
    }
    value.as_array().into_iter().flatten().for_each(|item| each_reference(item, found));
}

/// Every object in its namespace that a workload's pods name, whether or not they can start without it.
pub fn dependencies(workload: &Value) -> Vec<Identity> {
    let places = ["/spec/template/spec", "/spec/jobTemplate/spec/template/spec", "/spec"];
    let Some(pod) = places.iter().filter_map(|place| workload.pointer(place)).find(|pod| pod["containers"].is_array())
    else {
        return Vec::new();
    };
    let mut named = Vec::new();
    each_reference(pod, &mut |mount, _| named.push((mount.kind.name(), mount.name)));
    let pull_secrets =
        pod["imagePullSecrets"].as_array().into_iter().flatten().filter_map(|secret| secret["name"].as_str());
    named.extend(pull_secrets.map(|name| ("Secret", name.into())));
    named.extend(
        pod["serviceAccountName"]
            .as_str()
            .filter(|name| *name != "default")
            .map(|name| ("ServiceAccount", name.into())),
    );
    let home = Identity::of(workload).key();
    named.into_iter().map(|(kind, name)| Identity::new("v1", kind, home.sibling(name))).collect()
}

/// The ConfigMaps, Secrets and claims that a pod's spec requires, as volumes or in its environment.
pub fn mounts(pod_spec: &Value) -> Vec<Mount> {
    let mut found = Vec::new();
    each_reference(pod_spec, &mut |mount, is_optional| found.extend((!is_optional).then_some(mount)));
    found.sort();
    found.dedup();
    found
}
