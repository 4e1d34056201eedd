//! How a Job runs on a simulated member: once, from when it was created there.

use serde_json::{Value, json};

use super::containers;
use crate::api::{Time, time};

pub struct JobStatus {
    /// A merge patch, so a null stands for a field that goes away.
    pub status: Value,
    /// When it will end, if it has not.
    pub ends: Option<Time>,
}

pub fn status(job: &Value, seconds: i64, now: Time) -> JobStatus {
    let start = job["metadata"]["creationTimestamp"].as_str().and_then(time::parse).unwrap_or(now);
    let end = time::after(start, seconds);
    if now < end {
        return JobStatus { status: json!({"startTime": time::stamp(start), "active": 1}), ends: Some(end) };
    }
    let mut status = json!({"startTime": time::stamp(start), "active": null});
    let mut condition = json!({"status": "True", "lastTransitionTime": time::stamp(end)});
    if containers::any_never_starts(&job["spec"]["template"]) {
        status["failed"] = 1.into();
        condition["type"] = "Failed".into();
        condition["reason"] = "BackoffLimitExceeded".into();
    } else {
        status["succeeded"] = 1.into();
        status["completionTime"] = time::stamp(end).into();
        condition["type"] = "Complete".into();
        condition["reason"] = "CompletionsReached".into();
    }
    status["conditions"] = json!([condition]);
    JobStatus { status, ends: None }
}
