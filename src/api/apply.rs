//! What `kubectl apply` makes of a file and the object that is stored, before the server adds its defaults.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value, json};

use super::{Identity, health::is_built_in, pause, secrets};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The fields that a server or a controller fills in, and that a file therefore need not have had.
const DEFAULTED: &str = "apiVersion applyStrategy backoffLimit clusterIP clusterIPs comparisonOption completionMode \
    completions concurrencyPolicy conflictResolution creationTimestamp defaultMode dnsPolicy externalTrafficPolicy \
    failedJobsHistoryLimit failureThreshold finalizers imagePullPolicy internalTrafficPolicy ipFamilies ipFamilyPolicy \
    manualSelector maxSurge maxUnavailable nodePort parallelism partition periodSeconds podManagementPolicy \
    podReplacementPolicy persistentVolumeClaimRetentionPolicy placementType preemption priority progressDeadlineSeconds \
    protocol replicas resources restartPolicy revisionHistoryLimit rollingUpdate scaleStrategy schedulerName scheme \
    securityContext selector sessionAffinity statusReportingScope strategy successThreshold successfulJobsHistoryLimit \
    suspend targetPort terminationGracePeriodSeconds terminationMessagePath terminationMessagePolicy timeoutSeconds type \
    unavailablePeriodSeconds updateStrategy volumeMode whenToApply whenToTakeOver";

/// What was applied the last time. A field that it had, and that the file lacks, is removed.
#[derive(Clone, Copy)]
enum Earlier<'a> {
    /// From the last-applied annotation.
    Object(&'a Value),
    /// The `fieldsV1` of a server-side apply.
    Fields(&'a Value),
    /// There was an apply, and its record cannot be read. It is taken to have had all but the defaults.
    Unrecorded {
        is_paused: bool,
    },
    Nothing,
}

impl<'a> Earlier<'a> {
    fn field(self, name: &str) -> Self {
        match self {
            Self::Object(object) => object.get(name).map_or(Self::Nothing, Self::Object),
            Self::Fields(fields) if fields == &json!({}) => self,
            Self::Fields(fields) => fields.get(format!("f:{name}")).map_or(Self::Nothing, Self::Fields),
            Self::Unrecorded { .. } | Self::Nothing => self,
        }
    }

    fn had(self, name: &str) -> bool {
        match self {
            Self::Unrecorded { is_paused } => {
                let is_mark = ["kubernetes.io/", "karmada.io/", "rollscope/"].iter().any(|owner| name.contains(owner));
                let is_of_job = ["controller-uid", "job-name"].contains(&name);
                let is_of_pause = is_paused && ["suspension", "paused"].contains(&name);
                !(is_mark || is_of_job || is_of_pause || DEFAULTED.split_whitespace().any(|known| known == name))
            }
            _ => !matches!(self.field(name), Self::Nothing),
        }
    }

    fn item(self, key: &str, item: &Value) -> Self {
        let is_it = |other: &Value| other[key] == item[key];
        match self {
            Self::Object(list) => {
                list.as_array().into_iter().flatten().find(|other| is_it(other)).map_or(Self::Nothing, Self::Object)
            }
            Self::Fields(fields) => {
                let names_it = |name: &str| {
                    name.strip_prefix("k:").and_then(|id| serde_json::from_str(id).ok()).is_some_and(|id| is_it(&id))
                };
                let found = fields.as_object().into_iter().flatten().find(|(name, _)| names_it(name));
                found.map_or(Self::Nothing, |(_, inner)| Self::Fields(inner))
            }
            Self::Unrecorded { .. } | Self::Nothing => self,
        }
    }
}

pub struct Applied {
    pub object: Value,
    /// The record of the last apply could not be read, so what the file removes is partly assumed.
    pub is_assumed: bool,
}

pub fn apply(stored: Option<&Value>, file: &Value) -> Applied {
    let file = with_string_data_encoded(file.clone());
    let Some(stored) = stored else {
        return Applied { object: merge(&Value::Null, &file, Earlier::Nothing, "", false), is_assumed: false };
    };
    let annotation = stored["metadata"]["annotations"][LAST_APPLIED].as_str();
    let last_applied =
        annotation.filter(|text| !secrets::is_mask(text)).and_then(|text| serde_json::from_str(text).ok());
    let last_applied = last_applied.map(with_string_data_encoded);
    let earlier = match (&last_applied, applied_fields(stored)) {
        (Some(object), _) => Earlier::Object(object),
        (None, Some(fields)) => Earlier::Fields(fields),
        // A cluster is registered by its agent, and a file for it has only a part.
        _ if ["MemberCluster", "Cluster"].iter().any(|kind| file["kind"] == *kind) => Earlier::Nothing,
        _ if annotation.is_none() && stored["metadata"]["managedFields"].is_array() => Earlier::Nothing,
        _ => Earlier::Unrecorded { is_paused: stored["metadata"]["annotations"][pause::ANNOTATION].is_string() },
    };
    let object = merged(stored, &file, earlier);
    let is_assumed = matches!(earlier, Earlier::Unrecorded { .. }) && object != merged(stored, &file, Earlier::Nothing);
    Applied { object, is_assumed }
}

fn merged(stored: &Value, file: &Value, earlier: Earlier) -> Value {
    let merges_lists = is_built_in(&Identity::of(file).group);
    let mut object = stored.clone();
    let fields = file.as_object().into_iter().flatten();
    let parts = stored.as_object().into_iter().flatten();
    for (name, _) in fields.chain(parts).filter(|(name, _)| !["metadata", "status"].contains(&name.as_str())) {
        merge_field(&mut object, stored, file, earlier, name, merges_lists);
    }
    for name in ["labels", "annotations"] {
        let earlier = earlier.field("metadata");
        merge_field(&mut object["metadata"], &stored["metadata"], &file["metadata"], earlier, name, merges_lists);
    }
    object
}

/// Of the manager that has applied most of it, apart from rollscope.
fn applied_fields(stored: &Value) -> Option<&Value> {
    let entries = stored["metadata"]["managedFields"].as_array()?.iter();
    let is_ours = |entry: &Value| entry["manager"].as_str().is_some_and(|manager| manager.starts_with("rollscope"));
    let applies =
        entries.filter(|entry| entry["operation"] == "Apply" && entry["subresource"].is_null() && !is_ours(entry));
    applies.map(|entry| &entry["fieldsV1"]).max_by_key(|fields| fields.to_string().len())
}

fn with_string_data_encoded(mut manifest: Value) -> Value {
    if manifest["kind"] != "Secret" {
        return manifest;
    }
    let plain = manifest.as_object_mut().and_then(|fields| fields.remove("stringData")).unwrap_or_default();
    for (name, text) in plain.as_object().into_iter().flatten() {
        let encoded = text.as_str().map_or_else(|| text.clone(), |text| BASE64_STANDARD.encode(text).into());
        json_patch::merge(&mut manifest, &json!({"data": {name: encoded}}));
    }
    manifest
}

fn merge_field(result: &mut Value, stored: &Value, file: &Value, earlier: Earlier, name: &str, merges_lists: bool) {
    let Some(result) = result.as_object_mut() else { return };
    let has_other_writers = ["labels", "annotations"].contains(&name);
    let merged = match file.get(name) {
        Some(Value::Null) if name == "creationTimestamp" => return,
        Some(Value::Null) => None,
        Some(value) => Some(merge(&stored[name], value, earlier.field(name), name, merges_lists)),
        None if has_other_writers && stored[name].is_object() => {
            Some(merge(&stored[name], &json!({}), earlier.field(name), name, merges_lists))
                .filter(|left| *left != json!({}))
        }
        None if earlier.had(name) => None,
        None => return,
    };
    match merged {
        Some(value) => result.insert(name.to_owned(), value),
        None => result.remove(name),
    };
}

/// `name` is that of the field whose value this is.
fn merge(stored: &Value, file: &Value, earlier: Earlier, name: &str, merges_lists: bool) -> Value {
    match (stored, file) {
        // A Deployment's settings for one type of strategy are refused with the other.
        (_, Value::Object(_)) if name == "strategy" && file["type"] == "Recreate" => file.clone(),
        (_, Value::Object(fields)) => {
            let kept = stored.as_object().cloned().unwrap_or_else(Map::new);
            let names: Vec<_> =
                fields.keys().chain(kept.keys().filter(|one| !fields.contains_key(*one))).cloned().collect();
            let mut result = Value::Object(kept);
            // In these, a key that happens to be spelt like a defaulted field is the user's all the same.
            let is_free_form = ["data", "binaryData"].contains(&name) && matches!(earlier, Earlier::Unrecorded { .. });
            let earlier = if is_free_form { Earlier::Object(stored) } else { earlier };
            names.iter().for_each(|name| merge_field(&mut result, stored, file, earlier, name, merges_lists));
            result
        }
        (Value::Array(stored_items), Value::Array(items))
            if merges_lists && let Some(key) = merge_key(name, stored_items.iter().chain(items)) =>
        {
            let twin = |list: &[Value], item: &Value| list.iter().position(|other| other[key] == item[key]);
            let merged = items.iter().map(|item| {
                let stored = twin(stored_items, item).map_or(&Value::Null, |at| &stored_items[at]);
                merge(stored, item, earlier.item(key, item), "", merges_lists)
            });
            let is_anothers =
                |item: &&Value| twin(items, item).is_none() && matches!(earlier.item(key, item), Earlier::Nothing);
            merged.chain(stored_items.iter().filter(is_anothers).cloned()).collect()
        }
        _ => file.clone(),
    }
}

/// The field by which the items of a built-in list are matched. A list without one is replaced whole.
fn merge_key<'a>(list: &str, items: impl Iterator<Item = &'a Value> + Clone) -> Option<&'static str> {
    let keys: &[_] = match list {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" | "webhooks" => &["name"],
        "volumeMounts" => &["mountPath"],
        "ports" => &["containerPort", "port"],
        _ => &[],
    };
    keys.iter().copied().find(|key| items.clone().all(|item| item.get(key).is_some()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deployment(metadata: Value, container: Value) -> Value {
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"template": {"spec": {"containers": [container]}}}})
    }

    fn container_after(metadata: Value) -> Value {
        let stored = json!({"name": "web", "image": "web:1", "imagePullPolicy": "IfNotPresent", "args": ["-v"],
            "env": [{"name": "OLD", "value": "1"}, {"name": "INJECTED", "value": "2"}]});
        let file =
            deployment(json!({}), json!({"name": "web", "image": "web:2", "env": [{"name": "NEW", "value": "3"}]}));
        apply(Some(&deployment(metadata, stored)), &file).object["spec"]["template"]["spec"]["containers"][0].take()
    }

    #[test]
    fn only_what_was_applied_before_is_removed() {
        let wanted = json!({"name": "web", "image": "web:2", "imagePullPolicy": "IfNotPresent",
            "env": [{"name": "NEW", "value": "3"}, {"name": "INJECTED", "value": "2"}]});
        let last =
            deployment(json!({}), json!({"name": "web", "image": "web:1", "args": ["-v"], "env": [{"name": "OLD"}]}));
        assert_eq!(container_after(json!({"annotations": {LAST_APPLIED: last.to_string()}})), wanted);

        let owned = json!({"f:image": {}, "f:args": {}, "f:env": {r#"k:{"name":"OLD"}"#: {"f:value": {}}}});
        let fields = json!({"f:spec": {"f:template": {"f:spec": {"f:containers": {r#"k:{"name":"web"}"#: owned}}}}});
        assert_eq!(container_after(json!({"managedFields": [{"operation": "Apply", "fieldsV1": fields}]})), wanted);
    }

    #[test]
    fn an_object_that_was_never_applied_loses_nothing() {
        let container = container_after(json!({"managedFields": [{"operation": "Update"}]}));
        assert_eq!((container["args"].clone(), container["env"].as_array().unwrap().len()), (json!(["-v"]), 3));
    }

    #[test]
    fn with_no_record_the_file_is_taken_for_all_but_the_defaults() {
        let wanted = json!({"name": "web", "image": "web:2", "imagePullPolicy": "IfNotPresent", "env": [{"name": "NEW", "value": "3"}]});
        assert_eq!(container_after(json!({})), wanted);
    }

    #[test]
    fn string_data_becomes_data() {
        let file = json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"password": "abc"}});
        assert_eq!(
            apply(None, &file).object,
            json!({"apiVersion": "v1", "kind": "Secret", "data": {"password": "YWJj"}})
        );
    }
}
