//! What a pause, a step or a resume will write, and what to know before confirming it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    suspension,
    suspension::{PauseState, Saved},
};
use crate::{
    api::{
        Name, Problem, Time, Write, command,
        karmada::*,
        next_step,
        pause::{Pause, PauseNote},
        text,
    },
    rollout::{Action, FieldChange, Proposal, Request, StepSize, problem},
    state::karmada::Family,
    systems::karmada::decide::{
        copies::{ClusterCopy, Stage},
        delivery::Latest,
    },
};

struct PolicyAction<'a> {
    family: &'a Family<'a>,
    policy: &'a Policy,
    paused: PauseState,
}

pub fn propose(family: &Family, request: &Request) -> Result<Proposal, Problem> {
    let subject = || {
        let policy = family.policy.ok_or_else(|| no_policy(family))?;
        Ok::<_, Problem>(PolicyAction { family, policy, paused: PauseState::read(policy)? })
    };
    match &request.action {
        Action::Pause(note) => Ok(subject()?.pause(note, request)),
        Action::Step(size) => subject()?.step(size, request.now),
        Action::Resume => Ok(subject()?.resume()),
        Action::Undo { .. } => Err(Action::needs_history()),
        Action::Start { .. } => Err(Action::needs_external_placement()),
        Action::Approve => Err(Problem::new(
            "Karmada has no approvals",
            next_step!["release a held cluster with ", command!("rollscope step")],
        )),
    }
}

fn no_policy(family: &Family) -> Problem {
    family.policy_gap().as_ref().map(problem).unwrap_or_else(|| {
        Problem::new(
            format!("{} names no policy, and only a policy can hold dispatch", rollout(family.binding.meta.key())),
            "if it was propagated as a dependency, act on the workload that needs it",
        )
    })
}

impl PolicyAction<'_> {
    fn change(&self, to: Option<&Suspension>) -> Vec<FieldChange> {
        let words = |suspension: Option<&Suspension>| match suspension.filter(|suspension| suspension.holds_any()) {
            None => "no cluster".to_owned(),
            Some(all) if all.holds_all() => "every cluster".to_owned(),
            Some(some) => text::some_of(some.listed(), 4),
        };
        vec![FieldChange::setting("suspended for", words(Some(self.policy.suspension())), words(to))]
    }

    fn proposal(&self, summary: String) -> Proposal {
        Proposal::new(self.policy.kind(), &self.policy.meta, summary)
    }

    /// `3 bindings of PropagationPolicy shop/web`.
    fn extent(&self) -> String {
        format!("{} of {}", text::count(self.family.siblings().len(), "binding"), self.policy.title())
    }

    fn others(&self, verb: &str) -> Option<String> {
        let others = self.family.siblings().into_iter().map(|binding| binding.meta.key());
        let others: Vec<_> = others.filter(|key| *key != self.family.binding.meta.key()).map(rollout).collect();
        (!others.is_empty()).then(|| format!("This also {verb} {}.", text::some_of(others, 5)))
    }

    fn dependencies(&self) -> Option<String> {
        let all: BTreeSet<_> = self.family.siblings().into_iter().flat_map(Binding::dependencies).collect();
        (!all.is_empty()).then(|| format!("Not held, as propagateDeps brings it along: {}.", text::some_of(all, 5)))
    }

    fn pause(&self, note: &PauseNote, request: &Request) -> Proposal {
        let Self { family, policy, .. } = self;
        let written = Suspension::everywhere();
        if policy.suspension().holds_all() && !matches!(self.paused, PauseState::Overridden(_)) {
            let writes = suspension::lazy_writes(family, policy, &written);
            let summary = if writes.is_empty() {
                format!("Dispatching is already suspended for {}", self.extent())
            } else {
                format!("Hold {}", self.extent())
            };
            return Proposal { writes, ..self.proposal(summary) };
        }
        // Pausing again after a step keeps the settings from before the first pause.
        let (mut pause, suspension) = match &self.paused {
            PauseState::InForce(pause, saved) => (pause.clone(), saved.suspension.clone()),
            _ => (Pause::new(Value::Null, &request.by, note, request.now), policy.spec.suspension.clone()),
        };
        pause.renew(&request.by, note);
        pause.restore = json!(Saved { suspension, written: written.clone() });
        let leaks = [
            "Deletions still go through, and so does the removal of a cluster from a binding.",
            "The scheduler can still give replicas to a held cluster, and Karmada's own descheduler can still lower its share.",
            "What has been dispatched keeps rolling out. A GitOps sync of the policy can undo the pause.",
        ];
        Proposal {
            writes: suspension::writes(
                family,
                policy,
                Some(&written),
                Some(&pause),
                "suspend dispatching to every cluster",
            ),
            changes: self.change(Some(&written)),
            effect: format!("holds {}", text::count(family.binding.targets().len(), "cluster")),
            notes: self
                .others("holds")
                .into_iter()
                .chain(self.dependencies())
                .chain(leaks.map(str::to_owned))
                .collect(),
            ..self.proposal(format!("Hold {}", self.extent()))
        }
    }

    fn choose(&self, size: &StepSize) -> Result<Vec<Name>, Problem> {
        let rollout = rollout(self.family.binding.meta.key());
        let order = suspension::step_order(self.family, &self.paused);
        if !self.policy.suspension().holds_any() && !matches!(self.paused, PauseState::InForce(..)) {
            return Err(Problem::new(
                format!("{rollout} is not paused"),
                next_step!["run ", command!("rollscope pause {}", rollout), " first"],
            ));
        }
        let Some(first) = order.first() else {
            return Err(Problem::new(
                format!("{rollout} has no cluster left to release"),
                next_step!["finish with ", command!("rollscope resume {}", rollout)],
            ));
        };
        let StepSize::Only(names) = size else { return Ok(vec![(*first).clone()]) };
        let Some(stranger) = names.iter().find(|name| !order.contains(name)) else { return Ok(names.clone()) };
        let why = if self.paused.found_held(stranger) {
            "was held by the policy before the pause"
        } else {
            "is not one of its held clusters"
        };
        Err(Problem::new(format!("{rollout}: {stranger} {why}"), format!("name one of {}", text::some_of(order, 8))))
    }

    fn step(&self, size: &StepSize, now: Time) -> Result<Proposal, Problem> {
        let Self { family, policy, .. } = self;
        let moves = self.choose(size)?;
        let names = text::some_of(&moves, 5);
        let written = suspension::releasing(family, policy.suspension(), &moves);
        let pause = match self.paused.clone() {
            PauseState::InForce(mut pause, saved) => {
                pause.restore = json!(Saved { written: written.clone(), ..saved });
                Some(pause)
            }
            _ => None,
        };
        let latest = Latest::of(family);
        let copies = ClusterCopy::all(family, &latest, now);
        let unsettled = copies.iter().filter(|copy| !policy.suspension().holds(copy.name) && !copy.is_done());
        let unsettled: Vec<_> = unsettled.map(|copy| copy.name).collect();
        let notes = [
            (!unsettled.is_empty())
                .then(|| format!("Released earlier and not yet healthy: {}.", text::some_of(unsettled, 5))),
            self.others(&format!("releases {names} for")),
            Some("A released cluster takes later template changes too, until you pause again.".to_owned()),
            Some("A cluster that joins from now on is not held.".to_owned()),
        ];
        let revision = |generation: Option<i64>| {
            generation.map(|generation| Name::from(generation.to_string())).unwrap_or_default()
        };
        let behind = copies.iter().filter(|copy| moves.contains(copy.name) && copy.stage == Stage::Behind);
        let updates = behind.map(|copy| FieldChange::Revision {
            target: copy.name.clone(),
            from: revision(copy.generation),
            to: revision(latest.generation),
        });
        Ok(Proposal {
            changes: updates.chain(self.change(Some(&written))).collect(),
            writes: suspension::writes(
                family,
                policy,
                Some(&written).filter(|written| written.holds_any()),
                pause.as_ref(),
                &format!("release {names}"),
            ),
            notes: notes.into_iter().flatten().collect(),
            moves,
            ..self.proposal(format!("Release {names} for {}", self.extent()))
        })
    }

    fn resume(&self) -> Proposal {
        let Self { family, policy, .. } = self;
        let restored = match &self.paused {
            PauseState::InForce(_, saved) => saved.suspension.clone(),
            PauseState::No if policy.suspension().holds_any() => None,
            PauseState::No => return self.release_binding(),
            PauseState::Overridden(_) => {
                let patch = json!({"metadata": Pause::metadata_patch(None)});
                let forget = Write::patch(policy.kind(), &policy.meta, patch, "forget the pause");
                return Proposal {
                    writes: [suspension::lazy_writes(family, policy, policy.suspension()), vec![forget]].concat(),
                    notes: vec![
                        "Someone has changed the policy's suspension since the pause. It is left as they set it."
                            .to_owned(),
                    ],
                    ..self.proposal(format!("Remove the record of the pause from {}", policy.title()))
                };
            }
        };
        let stays = |name: &Name| restored.as_ref().is_some_and(|restored| restored.holds(name));
        let (kept, moves): (Vec<_>, Vec<_>) = family
            .binding
            .targets()
            .into_iter()
            .filter(|name| policy.suspension().holds(name))
            .cloned()
            .partition(stays);
        let notes = [
            self.others("releases"),
            (!moves.is_empty()).then(|| format!("Karmada dispatches to {} at once.", text::some_of(&moves, 5))),
            (!kept.is_empty()).then(|| format!("Held before the pause, and still held: {}.", text::some_of(&kept, 5))),
            (self.paused == PauseState::No)
                .then(|| "rollscope did not make this hold. Whatever manages the policy may put it back.".to_owned()),
        ];
        // The policy goes last. Until then it has the pause, so a resume that was cut short can be finished.
        let mut writes = suspension::writes(family, policy, restored.as_ref(), None, "end the suspension");
        writes.rotate_left(1);
        Proposal {
            writes,
            changes: self.change(restored.as_ref()),
            notes: notes.into_iter().flatten().collect(),
            moves,
            ..self.proposal(format!("Resume dispatching for {}", self.extent()))
        }
    }

    /// The policy holds nothing, but the binding may have been edited by hand.
    fn release_binding(&self) -> Proposal {
        let binding = self.family.binding;
        let rollout = rollout(binding.meta.key());
        match suspension::binding_write(binding, &Suspension::default(), "lift a hold that the policy does not have") {
            None => self.proposal(format!("Dispatching is not suspended for {rollout}")),
            Some(write) => Proposal {
                writes: vec![write],
                moves: binding
                    .targets()
                    .into_iter()
                    .filter(|name| binding.spec.suspension.holds(name))
                    .cloned()
                    .collect(),
                ..Proposal::new(binding.kind(), &binding.meta, format!("Resume dispatching for {rollout}"))
            },
        }
    }
}
