//! Stand-ins for the member agents. They report on their Works, and place nothing.

use serde_json::{Value, json};

use crate::{
    api::{Condition, Kind, Query, Record, Time, Write, kubefleet::*, time},
    cluster::embedded::Embedded,
};

/// A Work with this version in it never becomes available.
pub const BROKEN: &str = "broken";
const BEAT_SECONDS: i64 = 60;

/// What an agent would do next about one object of the hub.
pub fn reaction(record: &Record, now: Time) -> Option<Write> {
    match record.kind {
        Kind::Work => on_work(record, now),
        Kind::InternalMemberCluster => heartbeat(record, now),
        _ => None,
    }
}

pub fn heartbeats(server: &Embedded, now: Time) -> Vec<Write> {
    let internals = server.list_now(&Query::all(Kind::InternalMemberCluster).full());
    internals.iter().filter_map(|internal| heartbeat(internal, now)).collect()
}

fn on_work(record: &Record, now: Time) -> Option<Write> {
    let work = record.as_model::<Work>()?;
    let meta = record.meta();
    let held = meta.has_finalizer(finalizer::WORKS);
    if held == meta.is_deleting() {
        let finalizers = if held { Value::Null } else { json!([finalizer::WORKS]) };
        return Some(Write::patch(Kind::Work, meta, json!({"metadata": {"finalizers": finalizers}}), "agent"));
    }
    if work.is_status_current() || meta.is_deleting() {
        return None;
    }
    let json = record.json.as_deref()?;
    let say = |name, holds: bool, reason| Condition::new(name, holds, reason, "").observed(meta.generation, now);
    let conditions = match json.contains("ReportDiff") {
        true => vec![say(condition::DIFF_REPORTED, true, "AllManifestsDiffReported")],
        false => {
            let reason = if json.contains("untrackable") { "WorkNotTrackable" } else { "Reported" };
            vec![
                say(condition::APPLIED, true, "AllManifestsApplied"),
                say(condition::AVAILABLE, !json.contains(BROKEN), reason),
            ]
        }
    };
    Some(Write::patch_status(Kind::Work, meta, json!({"conditions": conditions}), "agent"))
}

fn heartbeat(record: &Record, now: Time) -> Option<Write> {
    let internal = record.body()?;
    let agent = &internal["status"]["agentStatus"][0];
    let joined = internal["spec"]["state"] == "Join";
    let last = agent["lastReceivedHeartbeat"].as_str().and_then(time::parse);
    let said = (agent["conditions"][0]["status"] == "True") == joined;
    if said && last.is_some_and(|last| now < time::after(last, BEAT_SECONDS)) {
        return None;
    }
    let say = |name, holds: bool| Condition::new(name, holds, "Reported", "").observed(1, Time::default());
    let agent = json!({"type": "MemberAgent", "lastReceivedHeartbeat": time::stamp(now), "conditions": [say("Joined", joined), say("Healthy", true)]});
    Some(Write::patch_status(record.kind, record.meta(), json!({"agentStatus": [agent]}), "agent"))
}
