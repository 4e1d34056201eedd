//! A Kubernetes Event: as evidence, and as rollscope and its loops write them.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Kind, Meta, Name, Time, null_as_default, time};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Event {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    involved_object: Subject,
    #[serde(rename = "type")]
    event_type: Name,
    pub reason: Name,
    pub message: Name,
    first_timestamp: Option<Time>,
    last_timestamp: Option<Time>,
    #[serde(deserialize_with = "null_as_default")]
    series: Series,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Subject {
    api_version: Name,
    kind: Name,
    name: Name,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Series {
    last_observed_time: Option<Time>,
}

impl Event {
    pub fn is_about(&self, kind: Kind, name: &Name) -> bool {
        let subject = &self.involved_object;
        subject.name == *name && Kind::of(&subject.api_version, &subject.kind) == Some(kind)
    }

    pub fn subject(&self) -> &Name {
        &self.involved_object.name
    }

    /// A write that lost a race is tried again at once, so it does not count.
    pub fn is_warning(&self) -> bool {
        self.event_type == "Warning" && !self.message.contains("the object has been modified")
    }

    pub fn first_seen(&self) -> Option<Time> {
        self.first_timestamp.or(self.meta.creation_timestamp)
    }

    pub fn last_seen(&self) -> Option<Time> {
        self.last_timestamp.max(self.series.last_observed_time).or(self.first_seen())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
pub enum EventType {
    Normal,
    Warning,
}

/// `subject` is the reference to the object that the Event is about.
pub fn body(subject: Value, component: &str, event_type: EventType, reason: &str, message: &str, now: Time) -> Value {
    json!({
        "involvedObject": subject, "type": event_type, "reason": reason, "message": message,
        "source": {"component": component}, "firstTimestamp": time::stamp(now), "lastTimestamp": time::stamp(now), "count": 1,
    })
}
