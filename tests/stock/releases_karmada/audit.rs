//! What an API server was asked to write, from its own audit log. A poll could miss a release that came and went.

use std::{fs, path::Path};

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use crate::support::Server;

pub struct Written {
    pub at: DateTime<Utc>,
    pub verb: String,
    pub resource: String,
    pub name: String,
    /// As it was stored.
    pub object: Value,
}

/// The flags that make kube-apiserver log the writes which `rule` selects. Its policy is kept in `file`.
pub fn flags(file: &Path, mut rule: Value) -> String {
    json_patch::merge(
        &mut rule,
        &json!({"level": "RequestResponse", "verbs": ["create", "update", "patch", "delete"]}),
    );
    let policy =
        json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": [rule]});
    fs::write(file, policy.to_string()).unwrap();
    format!("--audit-policy-file={} --audit-log-path=audit.log", file.display())
}

/// The writes that took effect in a namespace, oldest first.
pub fn writes(server: &Server, namespace: &str) -> Vec<Written> {
    let log = fs::read_to_string(server.dir().join("audit.log")).unwrap();
    let quoted = json!(namespace).to_string();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    // The last line may be only half written.
    let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n') && line.contains(&quoted));
    lines
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|event| event["objectRef"]["namespace"] == namespace)
        .filter(|event| {
            event["responseStatus"]["code"].as_u64() < Some(300) && !text(&event["requestURI"]).contains("dryRun")
        })
        .map(|mut event| Written {
            at: text(&event["stageTimestamp"]).parse().unwrap(),
            verb: text(&event["verb"]),
            resource: text(&event["objectRef"]["resource"]),
            name: text(&event["objectRef"]["name"]),
            object: event["responseObject"].take(),
        })
        .collect()
}
