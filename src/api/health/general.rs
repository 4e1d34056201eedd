//! The one rule for kinds that have none of their own. It passes a status only on a sign of health with no sign against.

use serde_json::{Map, Value};

use super::{
    standing::{Complaint, Standing},
    words::{self, Meaning},
};
use crate::api::{text, time, whole_number};

/// The last words of the fields that sum an object up, such as `phase` or `clusterState`.
const SUMMARY_FIELDS: [&str; 5] = ["health", "phase", "result", "state", "status"];
const ERROR_FIELDS: [&str; 5] = ["error", "errorMessage", "errors", "failureMessage", "failureReason"];
/// The conditions that speak for the whole object, and so for the conditions that we do not know.
const OVERALL_CONDITIONS: [&str; 4] = ["Ready", "Available", "Healthy", "Succeeded"];
/// How far into a status the state of its parts is looked for.
const DEEPEST: usize = 6;

/// What one part of a status says. The strongest sign is the verdict.
#[derive(Debug)]
enum Sign {
    Error(Complaint),
    Held(String),
    Busy(String),
    /// It casts doubt on any proof.
    Doubt(String),
    /// It proves health, whatever else is not understood.
    Overall,
    Unclear(String),
    Good,
    /// The controller has taken the spec in, which says nothing of how it runs.
    Accepted,
}

impl Sign {
    fn rank(&self) -> u8 {
        match self {
            Self::Error(_) => 0,
            Self::Held(_) => 1,
            Self::Busy(_) => 2,
            Self::Doubt(_) => 3,
            Self::Overall => 4,
            Self::Unclear(_) => 5,
            Self::Good => 6,
            Self::Accepted => 7,
        }
    }
}

/// `generation` is the object's own, where that is known.
pub fn judge(kind: &str, status: &Value, generation: Option<i64>) -> Standing {
    let Some(fields) = status.as_object().filter(|fields| !fields.is_empty()) else { return Standing::Unreported };
    if is_outdated(status, generation) {
        return Standing::Underway("its controller has not seen the latest spec".to_owned());
    }
    let mut signs: Vec<_> = conditions(status).filter_map(of_condition).collect();
    signs.extend(fields.iter().filter_map(|(name, value)| of_field(kind, status, name, value)));
    signs.extend(of_counts(status));
    signs.extend(unreached_goal(fields).map(Sign::Doubt));
    for (name, part) in fields.iter().filter(|(name, _)| *name != "conditions") {
        of_parts(name, part, DEEPEST, &mut signs);
    }
    match signs.into_iter().min_by_key(Sign::rank) {
        Some(Sign::Error(complaint)) => Standing::Failing(complaint),
        Some(Sign::Held(words)) => Standing::Held(format!("is on hold: {words}")),
        Some(Sign::Busy(words)) => Standing::Underway(words),
        Some(Sign::Doubt(words) | Sign::Unclear(words)) => Standing::Unknown(format!("its status says that {words}")),
        Some(Sign::Overall | Sign::Good) => Standing::Done,
        Some(Sign::Accepted) => Standing::Unknown("its status says only that its spec was accepted".to_owned()),
        None => Standing::Unknown("its status has no condition or phase that rollscope knows".to_owned()),
    }
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn conditions(holder: &Value) -> impl Iterator<Item = &Value> {
    holder["conditions"].as_array().into_iter().flatten()
}

/// Whether the status, or its overall condition, is for an earlier spec.
pub fn is_outdated(status: &Value, generation: Option<i64>) -> bool {
    let observed = |holder: &Value| whole_number::of::<i64>(&holder["observedGeneration"]);
    let overall = conditions(status).filter(|condition| OVERALL_CONDITIONS.contains(&text_of(&condition["type"])));
    let of_overall = overall.filter_map(observed).max();
    // A controller need not rewrite a condition that has not changed.
    observed(status).max(of_overall).zip(generation).is_some_and(|(seen, latest)| seen < latest)
}

fn of_condition(condition: &Value) -> Option<Sign> {
    let [name, reason, message] = ["type", "reason", "message"].map(|field| text_of(&condition[field]));
    let holds = match &condition["status"] {
        Value::Bool(holds) => Some(*holds),
        status => text_of(status).to_lowercase().parse().ok(),
    };
    let said = || {
        let status = holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let why = if message.is_empty() { reason } else { message };
        format!("{name} is {status}{}{}", if why.is_empty() { "" } else { ": " }, text::shorten(why, 200))
    };
    let error = || {
        let reason = if reason.is_empty() { String::new() } else { format!(" ({reason})") };
        let status = if holds == Some(true) { "True" } else { "False" };
        let since = time::parse(text_of(&condition["lastTransitionTime"]));
        Sign::Error(Complaint { reason: format!("{name} is {status}{reason}"), message: message.to_owned(), since })
    };
    let why = words::meaning(reason);
    Some(match (words::meaning(name), holds) {
        // An autoscaler that is not active is only idle.
        _ if name == "Active" && why != Some(Meaning::Error) => return None,
        (Some(Meaning::Error), Some(true)) => error(),
        (Some(Meaning::Held), Some(true)) => Sign::Held(said()),
        (Some(Meaning::Error | Meaning::Held), _) => return None,
        // As on a Deployment, `Progressing` stays true once it is done, and turns false when it gives up.
        (Some(Meaning::Busy), Some(true)) if matches!(why, Some(Meaning::Good | Meaning::Running)) => return None,
        (Some(Meaning::Busy), Some(true)) => Sign::Busy(said()),
        (Some(Meaning::Good), Some(true)) if OVERALL_CONDITIONS.contains(&name) => Sign::Overall,
        // A route has no other proof than that its gateway has accepted it and found its backends.
        (_, Some(true)) if name == "ResolvedRefs" => Sign::Good,
        (Some(Meaning::Good), Some(true)) if words::is_only_acceptance(name) => Sign::Accepted,
        (Some(Meaning::Good), Some(true)) => Sign::Good,
        (None, Some(true)) if words::is_negated(name) && !name.contains("Error") => Sign::Doubt(said()),
        (_, Some(true)) => return None,
        (_, Some(false)) if why == Some(Meaning::Error) => error(),
        _ if why == Some(Meaning::Held) => Sign::Held(said()),
        (Some(Meaning::Busy), _) => return None,
        _ if OVERALL_CONDITIONS.contains(&name) || why == Some(Meaning::Busy) && holds.is_some() => Sign::Busy(said()),
        (Some(Meaning::Good), Some(false)) => Sign::Doubt(said()),
        _ => Sign::Unclear(said()),
    })
}

fn is_summary_field(name: &str) -> bool {
    words::split(name).last().is_some_and(|word| SUMMARY_FIELDS.contains(&word.as_str()))
}

fn of_field(kind: &str, status: &Value, name: &str, value: &Value) -> Option<Sign> {
    match value {
        Value::String(phase) if is_summary_field(name) && !phase.is_empty() => {
            Some(of_phase(kind, status, name, phase))
        }
        Value::Bool(is_ready) if ["ready", "readyToUse", "available", "healthy"].contains(&name) => {
            Some(if *is_ready { Sign::Good } else { Sign::Busy(format!("{name} is false")) })
        }
        _ => has_error(name, value).then(|| Sign::Doubt(format!("it has an error: {}", error_text(value)))),
    }
}

fn of_phase(kind: &str, status: &Value, name: &str, phase: &str) -> Sign {
    let said = format!("{name} is {}", text::shorten(phase, 100));
    // A field such as `backupStatus` is about one part, so it can object but cannot vouch for the whole.
    let is_overall = SUMMARY_FIELDS.contains(&name) || name.to_lowercase().contains(&kind.to_lowercase());
    let has_started = ["startedAt", "startTime"].iter().any(|field| status[field].is_string());
    match words::meaning(phase) {
        Some(Meaning::Error) => {
            let fields = ["message", "reason"].into_iter().chain(ERROR_FIELDS);
            let message = fields.map(|field| error_text(&status[field])).find(|message| !message.is_empty());
            Sign::Error(Complaint { reason: said, message: message.unwrap_or_default(), since: None })
        }
        Some(Meaning::Held) => Sign::Held(said),
        Some(Meaning::Busy) => Sign::Busy(said),
        Some(Meaning::Running) if words::is_task(kind) => Sign::Busy(said),
        Some(Meaning::Running) if has_started => Sign::Unclear(said),
        Some(Meaning::Good | Meaning::Running) if is_overall => Sign::Good,
        Some(Meaning::Good | Meaning::Running) | None => Sign::Unclear(said),
    }
}

fn has_error(name: &str, value: &Value) -> bool {
    ERROR_FIELDS.contains(&name) && !error_text(value).is_empty()
}

fn error_text(value: &Value) -> String {
    match value {
        Value::Array(errors) => errors.first().map(error_text).unwrap_or_default(),
        Value::Object(error) => error.get("message").map(error_text).unwrap_or_default(),
        value => text::shorten(text_of(value), 300),
    }
}

fn of_counts(status: &Value) -> Option<Sign> {
    let count = |field: &str| whole_number::of::<i64>(&status[field]);
    let replicas = count("replicas").filter(|replicas| *replicas > 0)?;
    let counts = ["updated", "ready", "available"].map(|state| (state, count(&format!("{state}Replicas"))));
    match counts.iter().find(|(_, count)| count.is_some_and(|count| count < replicas)) {
        Some((state, count)) => Some(Sign::Busy(format!("{} of {replicas} replicas are {state}", (*count)?))),
        None => counts[1..].iter().any(|(_, count)| count.is_some()).then_some(Sign::Good),
    }
}

/// A part that is unwell may be old news or may not matter, so it only keeps the whole from passing.
fn of_parts(name: &str, part: &Value, depth: usize, signs: &mut Vec<Sign>) {
    match part {
        _ if depth == 0 || name.to_lowercase().contains("history") => {}
        Value::Array(items) => items.iter().for_each(|item| of_parts(name, item, depth - 1, signs)),
        Value::Object(fields) => {
            signs.extend(conditions(part).filter_map(of_condition).map(|sign| match sign {
                Sign::Error(Complaint { reason, .. }) => Sign::Doubt(format!("in {name}, {reason}")),
                Sign::Held(words) | Sign::Busy(words) | Sign::Doubt(words) => {
                    Sign::Doubt(format!("in {name}, {words}"))
                }
                Sign::Overall => Sign::Good,
                sign => sign,
            }));
            let unwell = unwell_field(fields).or_else(|| unreached_goal(fields));
            signs.extend(unwell.map(|words| Sign::Doubt(format!("in {name}, {words}"))));
            for (name, inner) in fields.iter().filter(|(name, _)| *name != "conditions") {
                of_parts(name, inner, depth - 1, signs);
            }
        }
        _ => {}
    }
}

/// Two fields that differ, such as `currentVersion` and `desiredVersion`.
fn unreached_goal(fields: &Map<String, Value>) -> Option<String> {
    fields.iter().find_map(|(name, present)| {
        let rest = ["current", "active", "actual"].iter().find_map(|prefix| name.strip_prefix(prefix))?;
        let goals = ["desired", "target", "update", "proposed"].map(|prefix| format!("{prefix}{rest}"));
        let goal = goals.into_iter().find(|goal| fields.get(goal).is_some_and(|wanted| wanted != present))?;
        Some(format!("{name} differs from {goal}"))
    })
}

fn unwell_field(fields: &Map<String, Value>) -> Option<String> {
    fields.iter().find_map(|(name, value)| {
        let is_unwell = is_summary_field(name) && words::meaning(text_of(value)).is_some_and(|it| it < Meaning::Good);
        (is_unwell || has_error(name, value)).then(|| format!("{name} is {}", error_text(value)))
    })
}
