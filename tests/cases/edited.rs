//! A dump that a test edits before it reads it.

use serde_json::{Value, json};

use super::{NOW, assert_says, path};
use crate::support::{Outcome, Rollscope, server::documents};

pub struct Hub(pub Vec<Value>);

impl Hub {
    pub fn of(name: &str) -> Self {
        Self(documents(&std::fs::read_to_string(path(name)).unwrap()))
    }

    pub fn edit(mut self, kind: &str, edit: impl Fn(&mut Value)) -> Self {
        self.0.iter_mut().filter(|object| object["kind"] == kind).for_each(edit);
        self
    }

    pub fn merge(self, kind: &str, patch: Value) -> Self {
        self.edit(kind, |object| json_patch::merge(object, &patch))
    }

    pub fn only(mut self, kind: &str) -> Self {
        self.0.retain(|object| object["kind"] == kind);
        self
    }

    pub fn without(mut self, kind: &str) -> Self {
        self.0.retain(|object| object["kind"] != kind);
        self
    }

    pub fn with(mut self, object: Value) -> Self {
        self.0.push(object);
        self
    }

    pub fn first(&self, kind: &str) -> Value {
        self.0.iter().find(|object| object["kind"] == kind).unwrap().clone()
    }

    pub fn run(&self, command: &str) -> Outcome {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": self.0});
        Rollscope::offline().feed(&format!("{command} --from - --now {NOW}"), list.to_string().as_bytes())
    }

    #[track_caller]
    pub fn says(&self, rollout: &str, words: &[&str]) -> String {
        let why = self.run(&format!("why {rollout}")).ok();
        assert_says(&why, words);
        why
    }
}
