//! A pause or a suspension as a cause.

use super::{Analysis, parts::check_running};
use crate::{
    api::{Name, NextStep, Problem, RolloutRef, command, next_step, text, text::one_or_count},
    rollout::{Cause, Code, Severity},
    systems::karmada::{act::suspension::PauseState, explain::analysis::non_empty},
};

pub fn pause(analysis: &Analysis) -> Vec<Cause> {
    let rollout = analysis.advised;
    let mut causes = Vec::new();
    match &analysis.paused {
        Err(problem) => {
            causes.push(Cause::new(Code::PauseUnreadable, Severity::Warning, &problem.cause, &problem.next))
        }
        Ok(PauseState::Overridden(pause)) => {
            let title = format!("someone changed the policy's suspension after the pause {}", pause.signature());
            let next = next_step![
                "stop whatever syncs the policy and ",
                command!("rollscope pause {}", rollout),
                " again, or ",
                command!("rollscope resume {}", rollout)
            ];
            causes.push(Cause::new(Code::PauseOverridden, Severity::Warning, title, next));
        }
        Ok(_) => {}
    }
    if analysis.is_paused() {
        let held = analysis.names(|copy| copy.held);
        let is_ours = matches!(analysis.paused, Ok(PauseState::InForce(..)));
        causes.push(if analysis.binding.spec.suspension.scheduling && !is_ours {
            let next = "whatever set spec.suspension.scheduling on the binding, often a queue, must clear it";
            Cause::new(Code::Paused, Severity::Note, "scheduling is suspended", next).on(held)
        } else {
            let can_step = !analysis.step_order.is_empty();
            hold(rollout, &analysis.paused, Extent { held, clusters: analysis.copies.len(), can_step })
        });
    }
    causes
}

/// How much of a rollout is held.
pub struct Extent {
    pub held: Vec<Name>,
    pub clusters: usize,
    pub can_step: bool,
}

pub fn hold(rollout: &RolloutRef, paused: &Result<PauseState, Problem>, extent: Extent) -> Cause {
    let share = format!("{} of {} held", extent.held.len(), text::count(extent.clusters, "cluster"));
    let step = extent.can_step.then(|| next_step![command!("rollscope step {}", rollout), " releases one cluster; "]);
    let next = next_step![step, command!("rollscope resume {}", rollout), " ends the pause"];
    let (title, since) = match paused {
        Ok(PauseState::InForce(pause, _)) => (format!("paused {}; {share}", pause.signature()), Some(pause.at)),
        _ => (format!("dispatching is suspended; {share}"), None),
    };
    Cause::new(Code::Paused, Severity::Note, title, next).on(extent.held).since(since)
}

/// The ways in which a hold is less than it seems.
pub fn leaks(analysis: &Analysis) -> Vec<Cause> {
    let own = &analysis.binding.spec.suspension;
    let warn = |code, clusters: Vec<Name>, title: &str, next: NextStep| {
        let clusters = non_empty(clusters)?;
        Some(
            Cause::new(code, Severity::Warning, format!("{title} {}", one_or_count(&clusters, "cluster")), next)
                .on(clusters),
        )
    };
    let mut causes = vec![warn(
        Code::ReplicasOnHeldCluster,
        analysis.names(|copy| copy.held && copy.lacks_replicas()),
        "replicas wait for the hold to end on",
        next_step![
            "the scheduler ignores holds; release it with ",
            command!("rollscope step {} --cluster NAME", analysis.advised)
        ],
    )];
    let dependencies = text::some_of(
        analysis.binding.dependencies().iter().map(|one| one.identity().short().trim_end().to_owned()),
        3,
    );
    causes.push((!dependencies.is_empty() && analysis.copies.iter().any(|copy| copy.held)).then(|| {
        let next = "leave it unedited, or give it a policy of its own and pause that";
        Cause::new(Code::PauseLeaks, Severity::Warning, format!("{dependencies} is not held"), next)
            .saying("propagateDeps brings it along, and an edit to it reaches every cluster at once.")
    }));
    if let Some(policy) = analysis.family.policy {
        let wanted = policy.suspension();
        let again = next_step![command!("rollscope pause {}", analysis.advised)];
        causes.push(warn(
            Code::HoldNotInForce,
            analysis.names(|copy| wanted.holds(copy.name) && !own.holds(copy.name)),
            "the policy's hold has not reached the binding for",
            if policy.is_lazy() {
                next_step!["the policy is lazy: ", &again, " holds its bindings too"]
            } else {
                check_running("karmada-controller-manager")
            },
        ));
        causes.push(warn(
            Code::HoldOnBinding,
            analysis.names(|copy| own.holds(copy.name) && !wanted.holds(copy.name)),
            "only the binding, not its policy, holds",
            next_step!["the next template change lifts such a hold; ", again, " makes it last"],
        ));
    }
    causes.into_iter().flatten().collect()
}
