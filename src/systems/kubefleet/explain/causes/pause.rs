//! A pause, and the ways in which it has not held.

use super::Analysis;
use crate::{
    api::{Key, Meta, command, next_step, pause::MAX_HELD, text},
    rollout::{Cause, Code, Severity::*},
    systems::kubefleet::{act::pause::PauseState, decide::rolling_update::Category},
};

pub fn of(analysis: &Analysis) -> Vec<Cause> {
    let rollout = &analysis.rollout;
    let pause = match &analysis.pause {
        Err(problem) => return vec![Cause::new(Code::PauseUnreadable, Warning, &problem.cause, &problem.next)],
        Ok(PauseState::Running) => return Vec::new(),
        Ok(PauseState::ByHand) => {
            return vec![Cause::new(
                Code::Paused,
                Note,
                "its budget is 0/0, and rollscope did not set that",
                "give it a maxUnavailable or a maxSurge to let it go on",
            )];
        }
        Ok(PauseState::Overridden(pause)) => {
            let title = format!("the pause {} has been overridden", pause.signature());
            let next = next_step![
                "if GitOps owns the budget, pause it there; ",
                command!("rollscope resume {}", rollout),
                " clears the note, and restores a field that is still 0"
            ];
            return vec![
                Cause::new(Code::PauseOverridden, Warning, title, next)
                    .saying(format!("The budget is now {}.", analysis.decision.budget)),
            ];
        }
        Ok(PauseState::Paused { pause, .. }) => pause,
    };
    let mut causes = vec![
        Cause::new(
            Code::Paused,
            Note,
            format!("paused {}", pause.signature()),
            next_step![command!("rollscope step {}", rollout), " or ", command!("rollscope resume {}", rollout)],
        )
        .since(Some(pause.at)),
    ];
    let leaking: Vec<_> = analysis.leaking().iter().map(|slot| slot.cluster().clone()).collect();
    if !leaking.is_empty() {
        causes.push(
            Cause::new(
                Code::PauseLeaks,
                Warning,
                format!("the stock controller will move {} despite the pause", text::one_or_count(&leaking, "cluster")),
                "0/0 holds only healthy bindings; to hold everything, go back to the previous revision",
            )
            .on(leaking),
        );
    }
    let was_stepped = |name| pause.stepped.contains(name) || pause.claims.iter().any(|claim| claim.target == *name);
    let is_newer = |meta: &Meta| meta.creation_timestamp > Some(pause.at) && pause.stepped.len() < MAX_HELD;
    let shipped_since = analysis.family.latest.is_some_and(|latest| is_newer(&latest.meta));
    let overridden_since: Vec<_> = analysis
        .family
        .overrides()
        .into_iter()
        .filter(|snapshot| is_newer(&snapshot.meta))
        .map(|snapshot| snapshot.meta.key())
        .collect();
    let moved = analysis.decision.members(Category::UpToDate).filter(|slot| {
        let spec = &slot.binding.spec;
        let has = |key: &Key| {
            spec.resource_override_snapshots.contains(key)
                || spec.cluster_resource_override_snapshots.contains(&key.name)
        };
        (pause.held.contains(slot.name()) || shipped_since || overridden_since.iter().any(has))
            && !was_stepped(slot.name())
    });
    let moved: Vec<_> = moved.map(|slot| slot.cluster().clone()).collect();
    if !moved.is_empty() {
        causes.push(
            Cause::new(
                Code::PauseLeaked,
                Warning,
                format!("{} moved during the pause, and not by a step", text::one_or_count(&moved, "cluster")),
                "the stock controller updates a binding that turns unhealthy, whatever the budget",
            )
            .on(moved),
        );
    }
    causes
}
