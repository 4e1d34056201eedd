//! The HTTP form of each read and write.

use http::Method;
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::api::{Cascade, Failure, Guard, Key, Kind, Operation, Query, Write};

const JSON: &str = "application/json";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[derive(Debug, PartialEq)]
pub struct Request {
    method: Method,
    path: String,
    body: Option<(&'static str, Value)>,
}

impl Request {
    pub fn to_http(&self) -> Result<http::Request<Body>, Failure> {
        let request = http::Request::builder()
            .method(&self.method)
            .uri(&self.path)
            .header("Accept", JSON)
            .header("User-Agent", concat!("rollscope/", env!("CARGO_PKG_VERSION")));
        match &self.body {
            // Some fields are stored as raw bytes, which the stock controllers compare with Go's.
            Some((content_type, body)) => request
                .header("Content-Type", *content_type)
                .body(crate::api::go_json::to_string(body).into_bytes().into()),
            None => request.body(Vec::new().into()),
        }
        .map_err(|error| Failure::Invalid(error.to_string()))
    }
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

pub fn group_path(group: &str, version: &str) -> String {
    if group.is_empty() {
        format!("/api/{}", escape(version))
    } else {
        format!("/apis/{}/{}", escape(group), escape(version))
    }
}

fn collection_path(kind: Kind, version: &str, namespace: &str) -> String {
    let resource = kind.resource();
    let scope = if resource.namespaced && !namespace.is_empty() {
        format!("/namespaces/{}", escape(namespace))
    } else {
        String::new()
    };
    format!("{}{scope}/{}", group_path(resource.group, version), escape(resource.plural))
}

pub fn object_path(kind: Kind, version: &str, key: &Key) -> String {
    format!("{}/{}", collection_path(kind, version, &key.namespace), escape(&key.name))
}

pub fn get(path: String) -> Request {
    Request { method: Method::GET, path, body: None }
}

fn select(query: &Query, version: &str, mut parameters: Vec<String>) -> Request {
    if !query.labels.is_empty() {
        let terms: Vec<_> = query
            .labels
            .iter()
            .map(|(key, value)| value.as_ref().map_or(key.to_string(), |value| format!("{key}={value}")))
            .collect();
        parameters.push(format!("labelSelector={}", escape(&terms.join(","))));
    }
    parameters
        .extend(query.name.iter().map(|name| format!("fieldSelector={}", escape(&format!("metadata.name={name}")))));
    get(format!(
        "{}?{}",
        collection_path(query.kind, version, query.namespace.as_deref().unwrap_or_default()),
        parameters.join("&")
    ))
}

pub fn list(query: &Query, version: &str, not_before: Option<&str>) -> Request {
    select(
        query,
        version,
        not_before
            .iter()
            .map(|since| format!("resourceVersion={}&resourceVersionMatch=NotOlderThan", escape(since)))
            .collect(),
    )
}

pub fn watch(query: &Query, version: &str, since: &str, seconds: u64) -> Request {
    select(
        query,
        version,
        vec![format!("watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={}", escape(since))],
    )
}

/// Asks who we are. It is a POST, and stores nothing.
pub fn self_review() -> Request {
    let review = json!({ "apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview" });
    Request {
        method: Method::POST,
        path: "/apis/authentication.k8s.io/v1/selfsubjectreviews".to_owned(),
        body: Some((JSON, review)),
    }
}

/// An empty `resourceVersion` would make the server write unconditionally.
fn precondition(guard: &Guard) -> Result<(&'static str, &str), Failure> {
    match guard {
        Guard::Version(version) if !version.is_empty() => Ok(("resourceVersion", version)),
        Guard::Uid(uid) if !uid.is_empty() => Ok(("uid", uid)),
        _ => Err(Failure::Invalid("a write with no guard against conflicts is never sent".to_owned())),
    }
}

fn guarded(body: &Value, guard: Option<&Guard>) -> Result<Value, Failure> {
    let mut body = body.clone();
    if let Some((field, value)) = guard.map(precondition).transpose()? {
        json_patch::merge(&mut body, &json!({ "metadata": { field: value } }));
    }
    Ok(body)
}

pub fn write(write: &Write, version: &str) -> Result<Request, Failure> {
    const MERGE: &str = "application/merge-patch+json";
    let object = object_path(write.kind, version, &write.key);
    let mut parameters =
        format!("fieldManager={}{}", escape(write.manager), if write.dry_run { "&dryRun=All" } else { "" });
    let (method, path, content_type, body) = match &write.operation {
        Operation::Create(body) => {
            let mut body = body.clone();
            json_patch::merge(
                &mut body,
                &json!({ "apiVersion": crate::api::join_api_version(write.kind.resource().group, version) }),
            );
            (Method::POST, collection_path(write.kind, version, &write.key.namespace), JSON, body)
        }
        Operation::Post(subresource, body) => (Method::POST, format!("{object}/{subresource}"), JSON, body.clone()),
        Operation::Patch(guard, patch) => (Method::PATCH, object, MERGE, guarded(patch, Some(guard))?),
        Operation::PatchStatus(guard, patch) => {
            (Method::PATCH, format!("{object}/status"), MERGE, guarded(patch, Some(guard))?)
        }
        Operation::Apply { guard, object: body, force } => {
            parameters.push_str(&format!("&force={force}"));
            (Method::PATCH, object, "application/apply-patch+yaml", guarded(body, guard.as_ref())?)
        }
        Operation::Delete(guard, cascade) => {
            let (field, value) = precondition(guard)?;
            let policy = if *cascade == Cascade::Foreground { "Foreground" } else { "Background" };
            let mut options = json!({ "preconditions": { field: value }, "propagationPolicy": policy });
            if *cascade == Cascade::Immediate {
                options["gracePeriodSeconds"] = 0.into();
            }
            // With a body, the server ignores a delete's query parameters.
            if write.dry_run {
                options["dryRun"] = json!(["All"]);
            }
            (Method::DELETE, object, JSON, options)
        }
    };
    Ok(Request { method, path: format!("{path}?{parameters}"), body: Some((content_type, body)) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Meta;

    #[test]
    fn a_patch_goes_through_v1beta1_with_its_guard() {
        let meta =
            Meta { name: "web".into(), namespace: "shop".into(), resource_version: "7".into(), ..Meta::default() };
        let sent = write(
            &Write::patch(Kind::Placement, &meta, json!({"spec": {"a": 1}}), ""),
            Kind::Placement.preferred_version(),
        )
        .unwrap();
        assert_eq!(
            sent.path,
            "/apis/placement.kubernetes-fleet.io/v1beta1/namespaces/shop/resourceplacements/web?fieldManager=rollscope"
        );
        assert_eq!(sent.body.unwrap().1, json!({"metadata": {"resourceVersion": "7"}, "spec": {"a": 1}}));
    }

    #[test]
    fn an_unguarded_write_is_refused() {
        let meta = Meta { name: "web".into(), ..Meta::default() };
        assert!(write(&Write::delete(Kind::ClusterBinding, &meta, ""), "v1beta1").is_err());
        assert!(write(&Write::patch(Kind::ClusterBinding, &meta, json!({}), "").after_previous(), "v1beta1").is_err());
    }

    #[test]
    fn a_name_cannot_change_the_path() {
        assert!(object_path(Kind::Work, "v1beta1", &Key::new("a/b", "c?d")).ends_with("/namespaces/a%2Fb/works/c%3Fd"));
    }
}
