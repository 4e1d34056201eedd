//! An object as its author wrote it, without what one API server added.

use serde_json::{Value, json};

use super::{Kind, Name};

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

/// The ConfigMaps, Secrets and claims that a pod's spec requires, as volumes or in its environment.
pub fn mounts(pod_spec: &Value) -> Vec<Mount> {
    fn collect(value: &Value, found: &mut Vec<Mount>) {
        for (field, inner) in value.as_object().into_iter().flatten() {
            let kind = match field.as_str() {
                "configMap" | "configMapRef" | "configMapKeyRef" => Some(Kind::ConfigMap),
                "secret" | "secretRef" | "secretKeyRef" => Some(Kind::Secret),
                "persistentVolumeClaim" => Some(Kind::VolumeClaim),
                _ => None,
            };
            let name = ["name", "secretName", "claimName"].iter().find_map(|field| inner[field].as_str());
            match kind.zip(name) {
                Some((kind, name)) if inner["optional"] != true => found.push(Mount { kind, name: name.into() }),
                _ => collect(inner, found),
            }
        }
        value.as_array().into_iter().flatten().for_each(|item| collect(item, found));
    }
    let mut found = Vec::new();
    collect(pod_spec, &mut found);
    found.sort();
    found.dedup();
    found
}
