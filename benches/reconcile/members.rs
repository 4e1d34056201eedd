//! A stand-in for every member agent, which reports each Work available at once.

use std::time::Duration;

use chrono::{SecondsFormat, Utc};
use futures::{AsyncBufReadExt, Stream, StreamExt};
use kube::Client;
use serde_json::{Value, json};

use super::{CLUSTER, PLACEMENT};

pub async fn stand_in_for_members(client: Client) {
    let client = &client;
    let members = format!("/apis/{CLUSTER}/internalmemberclusters");
    let beats = async {
        loop {
            tokio::time::sleep(Duration::from_secs(60)).await;
            let joined: Value = client.request(http::Request::get(&members).body(Vec::new()).unwrap()).await.unwrap();
            for member in list(&joined["items"]) {
                report(client, "internalmemberclusters", member, heartbeat(member)).await;
            }
        }
    };
    let joins = watch(client.clone(), members.clone()).for_each(|member| async move {
        if member["status"]["agentStatus"].is_null() {
            report(client, "internalmemberclusters", &member, heartbeat(&member)).await;
        }
    });
    let works = watch(client.clone(), format!("/apis/{PLACEMENT}/works")).for_each_concurrent(20, |work| async move {
        if !holds(&work, "Available") {
            report(client, "works", &work, work_status(&work)).await;
        }
    });
    tokio::join!(beats, joins, works);
}

fn heartbeat(member: &Value) -> Value {
    json!({"agentStatus": [{"type": "MemberAgent", "lastReceivedHeartbeat": now(), "conditions": conditions(member, ["Joined", "Healthy"])}]})
}

fn work_status(work: &Value) -> Value {
    let conditions = conditions(work, ["Applied", "Available"]);
    let manifests = list(&work["spec"]["workload"]["manifests"]).iter().enumerate().map(|(ordinal, manifest)| {
        let metadata = &manifest["metadata"];
        let identifier = json!({"ordinal": ordinal, "kind": manifest["kind"], "name": metadata["name"], "namespace": metadata["namespace"].as_str().unwrap_or_default()});
        json!({"identifier": identifier, "conditions": conditions})
    });
    json!({"manifestConditions": manifests.collect::<Vec<_>>(), "conditions": conditions})
}

fn conditions(object: &Value, names: [&str; 2]) -> [Value; 2] {
    names.map(|name| {
        json!({"type": name, "status": "True", "reason": name, "message": "Reported by a stand-in",
        "observedGeneration": object["metadata"]["generation"], "lastTransitionTime": now()})
    })
}

pub fn holds(object: &Value, name: &str) -> bool {
    let generation = &object["metadata"]["generation"];
    list(&object["status"]["conditions"])
        .iter()
        .any(|one| one["type"] == name && one["status"] == "True" && one["observedGeneration"] == *generation)
}

async fn report(client: &Client, plural: &str, object: &Value, status: Value) {
    let [api_version, namespace, name] = ["/apiVersion", "/metadata/namespace", "/metadata/name"]
        .map(|path| object.pointer(path).unwrap().as_str().unwrap());
    let request = http::Request::patch(format!("/apis/{api_version}/namespaces/{namespace}/{plural}/{name}/status"))
        .header("Content-Type", "application/merge-patch+json")
        .body(json!({ "status": status }).to_string().into_bytes());
    client.request_text(request.unwrap()).await.unwrap();
}

/// Every object of a collection, and then each new version, starting over if the server ends the watch.
pub fn watch(client: Client, collection: String) -> impl Stream<Item = Value> {
    async_stream::stream! {
        loop {
            let request = http::Request::get(format!("{collection}?watch=1&resourceVersion=0")).body(Vec::new()).unwrap();
            let mut lines = Box::pin(client.request_stream(request).await.unwrap().lines());
            while let Some(Ok(line)) = lines.next().await {
                let mut event: Value = serde_json::from_str(&line).unwrap();
                if event["type"] == "ADDED" || event["type"] == "MODIFIED" {
                    yield event["object"].take();
                }
            }
        }
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn now() -> String {
    Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true)
}
