//! What the words that controllers use in a status mean, whichever controller wrote them.

use heck::ToSnakeCase;

/// Worst first, so that a phrase means what its worst word does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Meaning {
    Error,
    Held,
    Busy,
    Good,
    /// `Running` is the goal of a server, and only the middle of a backup.
    Running,
}

/// A word matches if it begins with one of these.
const ERROR_STEMS: [&str; 24] = [
    "abort",
    "backoff",
    "broken",
    "cannot",
    "conflict",
    "crash",
    "degrad",
    "denied",
    "error",
    "exceeded",
    "expired",
    "fail",
    "fatal",
    "forbid",
    "invalid",
    "mismatch",
    "refus",
    "reject",
    "stall",
    "timeout",
    "unable",
    "unauthoriz",
    "unhealthy",
    "unreachable",
];
const ERROR_WORDS: [&str; 7] = ["err", "fallback", "lost", "missing", "orphan", "red", "unsupported"];
const HELD_STEMS: [&str; 4] = ["hibernat", "pause", "stopped", "suspend"];
const BUSY_WORDS: [&str; 32] = [
    "applying",
    "bootstrapping",
    "building",
    "creating",
    "deleting",
    "deploying",
    "disrupting",
    "draining",
    "initializing",
    "installing",
    "issuing",
    "migrating",
    "pending",
    "preparing",
    "processing",
    "progress",
    "progressing",
    "provisioning",
    "queued",
    "reconciling",
    "restarting",
    "restoring",
    "rolling",
    "scaling",
    "starting",
    "stopping",
    "terminating",
    "unavailable",
    "updating",
    "upgrading",
    "waiting",
    "yellow",
];
const GOOD_WORDS: [&str; 22] = [
    "accepted",
    "active",
    "available",
    "bound",
    "complete",
    "completed",
    "deployed",
    "established",
    "green",
    "healthy",
    "installed",
    "ok",
    "online",
    "programmed",
    "provisioned",
    "ready",
    "reconciled",
    "succeeded",
    "success",
    "successful",
    "synced",
    "synchronized",
];
const NEGATIONS: [&str; 3] = ["no", "non", "not"];

pub fn split(phrase: &str) -> Vec<String> {
    phrase.to_snake_case().split('_').map(str::to_owned).collect()
}

fn meaning_of_word(word: &str) -> Option<Meaning> {
    let has_stem = |stems: &[&str]| stems.iter().any(|stem| word.starts_with(stem));
    if (has_stem(&ERROR_STEMS) && word != "failover") || ERROR_WORDS.contains(&word) {
        Some(Meaning::Error)
    } else if has_stem(&HELD_STEMS) {
        Some(Meaning::Held)
    } else if BUSY_WORDS.contains(&word) {
        Some(Meaning::Busy)
    } else if GOOD_WORDS.contains(&word) {
        Some(Meaning::Good)
    } else {
        (word == "running").then_some(Meaning::Running)
    }
}

/// Of a phase, a reason or the type of a condition. `None` if none of its words is known.
pub fn meaning(phrase: &str) -> Option<Meaning> {
    let worst = split(phrase).iter().filter_map(|word| meaning_of_word(word)).min()?;
    if !is_negated(phrase) {
        return Some(worst);
    }
    // `NotReady` is not there yet, and `NoErrors` proves nothing.
    matches!(worst, Meaning::Good | Meaning::Running).then_some(Meaning::Busy)
}

pub fn is_negated(phrase: &str) -> bool {
    split(phrase).iter().any(|word| NEGATIONS.contains(&word.as_str()))
}

/// Whether a condition of this type is true before the object runs.
pub fn is_only_acceptance(condition: &str) -> bool {
    matches!(condition, "Accepted" | "NamesAccepted" | "Installed" | "Reconciled" | "Synced")
}

/// Whether objects of this kind do one piece of work and end.
pub fn is_task(kind: &str) -> bool {
    const TASKS: [&str; 14] = [
        "analysis",
        "backup",
        "build",
        "execution",
        "experiment",
        "job",
        "migration",
        "operation",
        "request",
        "restore",
        "run",
        "snapshot",
        "task",
        "workflow",
    ];
    split(kind).last().is_some_and(|word| TASKS.contains(&word.as_str()))
}

#[cfg(test)]
mod tests {
    use super::{Meaning::*, *};

    #[test]
    fn a_phrase_means_what_its_worst_word_does_unless_it_is_negated() {
        for (phrase, expected) in [
            ("Cluster in healthy state", Some(Good)),
            ("UPDATE_FAILED", Some(Error)),
            ("Waiting for pods to be ready", Some(Busy)),
            ("NotReady", Some(Busy)),
            ("NoErrors", None),
            ("FailoverCompleted", Some(Good)),
            ("Exists", None),
        ] {
            assert_eq!(meaning(phrase), expected, "{phrase}");
        }
    }
}
