//! Trying writes on the server, which stores nothing, and saying what to do about a refusal.

use crate::{
    api::{Failure, NextStep, Problem, Write, command, next_step},
    cluster::Writer,
};

fn ask_admission() -> NextStep {
    next_step![
        "admission control stopped it, and not a lack of rights; find the rule's owner with ",
        command!("kubectl get validatingwebhookconfigurations,validatingadmissionpolicies")
    ]
}

fn check_rights(write: &Write) -> NextStep {
    let can_i =
        command!("kubectl auth can-i {} {}", write.verb(), write.kind.qualified()).in_namespace(&write.key.namespace);
    next_step![
        "check with ",
        can_i,
        "; assets/deploy/operator.yaml has the rights needed, apart from those on your own objects"
    ]
}

/// One object that the server refuses must not leave half a release, so each write is tried first.
pub async fn try_all(writer: &dyn Writer, writes: &[Write]) -> Result<(), Problem> {
    // The second write to an object is guarded by the result of the first, which a dry run does not store.
    for write in writes.iter().filter(|write| !write.follows_another()) {
        let failure = match writer.write(&Write { dry_run: true, ..write.clone() }).await {
            // A conflict is met again by the real write, which plans afresh. A namespace may be made by an earlier write.
            Ok(_) | Err(Failure::Conflict | Failure::NotFound) => continue,
            Err(failure) => failure,
        };
        let next = match failure {
            _ if failure.is_from_admission() => ask_admission(),
            Failure::Forbidden(_) => check_rights(write),
            Failure::Unreachable(_) | Failure::Server { .. } => "try again".into(),
            _ => "change that object by hand, and try again".into(),
        };
        let cause = format!("nothing was written, as the server would refuse to {}: {failure}", write.title());
        return Err(Problem::new(cause, next));
    }
    Ok(())
}

/// For a real write that failed.
pub fn refused(write: &Write, failure: &Failure) -> Problem {
    let next = match failure {
        _ if failure.is_from_admission() => ask_admission(),
        Failure::Forbidden(_) => check_rights(write),
        Failure::Unreachable(_) | Failure::Server { code: 500.., .. } => {
            next_step![
                "it may have gone through all the same: look with ",
                command!("rollscope plan"),
                " before trying again"
            ]
        }
        _ => next_step!["look at the present state with ", command!("rollscope plan")],
    };
    Problem::new(format!("could not {}: {failure}", write.title()), next)
}
