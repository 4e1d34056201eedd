//! A Kubernetes Event, as rollscope and its loops write them.

use serde_json::{Value, json};

use super::{Time, time};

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
