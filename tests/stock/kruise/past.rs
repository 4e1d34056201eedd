//! The set and its pods after each write of a stretch of time, which the API server keeps for some minutes.

use std::collections::BTreeMap;

use serde_json::Value;

use super::manager::WEB;
use crate::{
    kruise::{
        kubelet::{PODS, holds, name},
        lab::{Lab, REVISIONS},
    },
    support::Rollscope,
};

const SETS: &str = "/apis/apps.kruise.io/v1beta1/namespaces/shop/clonesets";

pub struct Past<'a> {
    lab: &'a Lab,
    /// The pods that are not being deleted, by revision of the server.
    pub pods: BTreeMap<u64, Vec<Value>>,
}

#[derive(Debug, PartialEq)]
pub enum Deed {
    InPlace,
    Recreate,
    Delete,
    /// With the hash of its revision.
    Create(String),
}

#[derive(Debug)]
pub struct Move {
    pub revision: u64,
    pub pod: String,
    pub deed: Deed,
}

fn label<'a>(pod: &'a Value, key: &str) -> &'a str {
    pod["metadata"]["labels"][key].as_str().unwrap_or_default()
}

fn list(lab: &Lab, path: &str, revision: u64) -> Value {
    lab.server.get(&format!("{path}?resourceVersion={revision}&resourceVersionMatch=Exact"))
}

impl<'a> Past<'a> {
    pub fn of(lab: &'a Lab, happening: impl FnOnce()) -> Self {
        let now = || lab.server.get(PODS)["metadata"]["resourceVersion"].as_str().unwrap().parse::<u64>().unwrap();
        let start = now();
        happening();
        let at = |revision| {
            let mut pods = list(lab, PODS, revision)["items"].as_array().unwrap().clone();
            pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
            (revision, pods)
        };
        Self { lab, pods: (start..=now()).map(at).collect() }
    }

    pub fn fewest_ready(&self) -> usize {
        let is_ready = |pod: &&Value| holds(pod, "Ready") && holds(pod, "InPlaceUpdateReady");
        self.pods.values().map(|pods| pods.iter().filter(is_ready).count()).min().unwrap()
    }

    pub fn most_pods(&self) -> usize {
        self.pods.values().map(Vec::len).max().unwrap()
    }

    pub fn moves(&self) -> Vec<Move> {
        let mut moves = Vec::new();
        for (before, (&revision, after)) in self.pods.values().zip(self.pods.iter().skip(1)) {
            let find = |pods: &'_ [Value], pod: &Value| pods.iter().position(|other| name(other) == name(pod));
            let mut note = |pod: &Value, deed| moves.push(Move { revision, pod: name(pod).to_owned(), deed });
            for old in before {
                let changed = |new: usize, key| label(old, key) != label(&after[new], key);
                match find(after, old) {
                    None => note(old, Deed::Delete),
                    Some(new) if changed(new, "controller-revision-hash") => note(old, Deed::InPlace),
                    Some(new) if changed(new, "apps.kruise.io/specified-delete") => note(old, Deed::Recreate),
                    Some(_) => {}
                }
            }
            for new in after.iter().filter(|new| find(before, new).is_none()) {
                note(new, Deed::Create(label(new, "pod-template-hash").to_owned()));
            }
        }
        moves
    }

    /// `plan`, on a dump of that revision.
    pub fn plan(&self, revision: u64) -> Value {
        // As the server wrote them, with the kind ahead of the items, which have none of their own.
        let text = |list: Value| {
            format!(r#"{{"apiVersion":{},"kind":{},"items":{}}}"#, list["apiVersion"], list["kind"], list["items"])
        };
        let dump = [SETS, PODS, REVISIONS].map(|path| text(list(self.lab, path, revision))).join("\n");
        Rollscope::offline().feed(&format!("plan {WEB} --from - -o json"), dump.as_bytes()).json()["items"][0].take()
    }
}
