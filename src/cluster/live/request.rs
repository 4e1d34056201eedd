//! The HTTP form of each read and write.

use form_urlencoded::{Serializer, byte_serialize};
use http::Method;
use kube::client::Body;
use serde_json::{Value, json};

use crate::api::{
    Cascade, Failure, Guard, Key, Kind, LogQuery, Operation, Query, Write, go_json, join_api_version,
    secrets::SentSecrets,
};

const JSON: &str = "application/json";

#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    method: Method,
    path: String,
    body: Option<(&'static str, Value)>,
    pub secrets: SentSecrets,
}

impl Request {
    pub fn under(&self, prefix: &str) -> Self {
        Self { path: format!("{prefix}{}", self.path), ..self.clone() }
    }

    pub fn only_reads(&self) -> bool {
        self.method == Method::GET
    }

    pub fn to_http(&self) -> Result<http::Request<Body>, Failure> {
        let request = http::Request::builder()
            .method(&self.method)
            .uri(&self.path)
            .header("Accept", JSON)
            .header("User-Agent", concat!("rollscope/", env!("CARGO_PKG_VERSION")));
        match &self.body {
            // Some fields are stored as raw bytes, which the stock controllers compare with Go's.
            Some((content_type, body)) => {
                request.header("Content-Type", *content_type).body(go_json::to_string(body).into_bytes().into())
            }
            None => request.body(Vec::new().into()),
        }
        .map_err(|error| Failure::Invalid(error.to_string()))
    }
}

/// Escapes each segment, so that a name cannot change the path. A space is `+` only in a query string.
fn path(segments: &[&str]) -> String {
    let escaped = segments.iter().flat_map(|segment| ["/"].into_iter().chain(byte_serialize(segment.as_bytes())));
    escaped.collect::<String>().replace('+', "%20")
}

pub fn group_path(group: &str, version: &str) -> String {
    if group.is_empty() { path(&["api", version]) } else { path(&["apis", group, version]) }
}

fn collection_path(kind: Kind, version: &str, namespace: &str) -> String {
    let resource = kind.resource();
    let scope = if resource.namespaced && !namespace.is_empty() { &["namespaces", namespace][..] } else { &[] };
    group_path(resource.group, version) + &path(scope) + &path(&[resource.plural])
}

pub fn object_path(kind: Kind, version: &str, key: &Key) -> String {
    collection_path(kind, version, &key.namespace) + &path(&[&key.name])
}

pub fn get(path: String) -> Request {
    Request { method: Method::GET, path, body: None, secrets: SentSecrets::default() }
}

fn select(query: &Query, version: &str, options: &[(&str, &str)]) -> Request {
    let labels = Some(query.label_selector()).filter(|selector| !selector.is_empty());
    let parameters = Serializer::new(String::new())
        .extend_pairs(options)
        .extend_pairs(labels.map(|selector| ("labelSelector", selector)))
        .extend_pairs(query.name.iter().map(|name| ("fieldSelector", format!("metadata.name={name}"))))
        .extend_pairs(query.about.iter().map(|name| ("fieldSelector", format!("involvedObject.name={name}"))))
        .finish();
    let collection = collection_path(query.kind, version, query.namespace.as_deref().unwrap_or_default());
    get(format!("{collection}?{parameters}"))
}

pub fn list(query: &Query, version: &str, not_before: Option<&str>) -> Request {
    let options = not_before.map(|since| [("resourceVersion", since), ("resourceVersionMatch", "NotOlderThan")]);
    select(query, version, options.as_slice().as_flattened())
}

pub fn watch(query: &Query, version: &str, since: &str, seconds: u64) -> Request {
    let timeout = ("timeoutSeconds", &*seconds.to_string());
    select(query, version, &[("watch", "true"), ("allowWatchBookmarks", "true"), timeout, ("resourceVersion", since)])
}

pub fn log(query: &LogQuery) -> Request {
    let parameters = Serializer::new(String::new())
        .append_pair("container", &query.container)
        .append_pair("tailLines", &query.lines.to_string())
        .extend_pairs(query.previous.then_some(("previous", "true")))
        .extend_pairs(query.follow.then_some(("follow", "true")))
        .finish();
    get(format!("{}/log?{parameters}", object_path(Kind::Pod, "v1", &query.pod)))
}

/// Asks who we are. It is a POST, and stores nothing.
pub fn self_review() -> Request {
    let review = json!({ "apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview" });
    Request {
        method: Method::POST,
        path: "/apis/authentication.k8s.io/v1/selfsubjectreviews".to_owned(),
        body: Some((JSON, review)),
        secrets: SentSecrets::default(),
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
    let mut parameters = Serializer::new(String::new());
    parameters.append_pair("fieldManager", write.manager).extend_pairs(write.dry_run.then_some(("dryRun", "All")));
    parameters.extend_pairs(write.is_strict.then_some(("fieldValidation", "Strict")));
    let (method, path, content_type, body) = match &write.operation {
        Operation::Create(body) => {
            let mut body = body.clone();
            let api_version = join_api_version(write.kind.resource().group, version);
            json_patch::merge(&mut body, &json!({ "apiVersion": api_version }));
            (Method::POST, collection_path(write.kind, version, &write.key.namespace), JSON, body)
        }
        Operation::Post(subresource, body) => (Method::POST, format!("{object}/{subresource}"), JSON, body.clone()),
        Operation::Patch(guard, patch) => (Method::PATCH, object, MERGE, guarded(patch, Some(guard))?),
        Operation::PatchStatus(guard, patch) => {
            (Method::PATCH, format!("{object}/status"), MERGE, guarded(patch, Some(guard))?)
        }
        Operation::Apply { guard, object: body, force } => {
            parameters.append_pair("force", &force.to_string());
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
    let path = format!("{path}?{}", parameters.finish());
    Ok(Request { method, path, body: Some((content_type, body)), secrets: write.secrets() })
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
        assert!(object_path(Kind::Work, "v1beta1", &Key::new("a", "b c+d#e")).ends_with("/works/b%20c%2Bd%23e"));
    }

    #[test]
    fn selectors_and_options_are_escaped() {
        let query = Query::one(Kind::Pod, &Key::new("shop", "a&b")).labelled("x/app", "web");
        let selectors = "labelSelector=x%2Fapp%3Dweb&fieldSelector=metadata.name%3Da%26b";
        let url = |options: &str| format!("/api/v1/namespaces/shop/pods?{options}{selectors}");
        assert_eq!(list(&query, "v1", None).path, url(""));
        assert_eq!(list(&query, "v1", Some("0")).path, url("resourceVersion=0&resourceVersionMatch=NotOlderThan&"));
        let options = "watch=true&allowWatchBookmarks=true&timeoutSeconds=20&resourceVersion=7&";
        assert_eq!(watch(&query, "v1", "7", 20).path, url(options));
    }
}
