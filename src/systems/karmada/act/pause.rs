//! What a pause, a step or a resume will write, and what to know before confirming it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    governed::Governed,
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
    rollout::{Action, FieldChange, Proposal, Request, StepSize},
    systems::karmada::decide::{
        copies::{ClusterCopy, Stage},
        delivery::Latest,
    },
};

struct PolicyAction<'a> {
    governed: &'a Governed<'a>,
    policy: &'a Policy,
    paused: PauseState,
}

pub fn propose(governed: &Governed, request: &Request) -> Result<Proposal, Problem> {
    let subject = || {
        let policy = governed.require_policy()?;
        Ok::<_, Problem>(PolicyAction { governed, policy, paused: PauseState::read(policy)? })
    };
    match &request.action {
        Action::Pause(note) => Ok(subject()?.pause(note, request)),
        Action::Step(size) => subject()?.step(size, request.now),
        Action::Resume => Ok(subject()?.resume()),
        Action::Undo { .. } => Err(Action::needs_history()),
        Action::Start { .. } => Err(Action::needs_external_placement()),
        Action::Set(_) => Err(Action::needs_limits(&governed.rollout)),
        Action::Approve => Err(Problem::new(
            "Karmada has no approvals",
            next_step!["release a held cluster with ", command!("rollscope step")],
        )),
    }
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
        format!("{} of {}", text::count(self.governed.bindings.len(), "binding"), self.policy.title())
    }

    fn others(&self, verb: &str) -> Option<String> {
        let named = self.governed.named?.meta.key();
        let others = self.governed.bindings.iter().map(|binding| binding.meta.key());
        let others: Vec<_> = others.filter(|key| *key != named).map(rollout).collect();
        (!others.is_empty()).then(|| format!("This also {verb} {}.", text::some_of(others, 5)))
    }

    fn dependencies(&self) -> Option<String> {
        let all = self.governed.unheld_dependencies();
        (!all.is_empty()).then(|| format!("Not held, as propagateDeps brings it along: {}.", text::some_of(all, 5)))
    }

    fn pause(&self, note: &PauseNote, request: &Request) -> Proposal {
        let Self { governed, policy, .. } = self;
        let written = Suspension::everywhere();
        if policy.suspension().holds_all() && !matches!(self.paused, PauseState::Overridden(_)) {
            let writes = suspension::lazy_writes(governed, policy, &written);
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
        pause.restore = json!(Saved { suspension, written: written.clone() });
        let leaks = [
            "Deletions still go through, and so does the removal of a cluster from a binding.",
            "The scheduler can still give replicas to a held cluster, and Karmada's own descheduler can still lower its share.",
            "What has been dispatched keeps rolling out. A GitOps sync of the policy can undo the pause.",
        ];
        Proposal {
            writes: suspension::writes(
                governed,
                policy,
                Some(&written),
                Some(&pause),
                "suspend dispatching to every cluster",
            ),
            changes: self.change(Some(&written)),
            effect: format!("holds {}", text::count(governed.targets().len(), "cluster")),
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
        let rollout = &self.governed.rollout;
        let mut order = self.governed.targets();
        order.retain(|name| self.governed.holds(name) && !self.paused.found_held(name));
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
        let (StepSize::Only(names) | StepSize::Forced(names)) = size else { return Ok(vec![(*first).clone()]) };
        let Some(stranger) = names.iter().find(|name| !order.contains(name)) else { return Ok(names.clone()) };
        let why = if self.paused.found_held(stranger) {
            "was held by the policy before the pause"
        } else {
            "is not one of its held clusters"
        };
        Err(Problem::new(format!("{rollout}: {stranger} {why}"), format!("name one of {}", text::some_of(order, 8))))
    }

    fn step(&self, size: &StepSize, now: Time) -> Result<Proposal, Problem> {
        let Self { governed, policy, .. } = self;
        let moves = self.choose(size)?;
        let names = text::some_of(&moves, 5);
        let written = suspension::releasing(governed, policy.suspension(), &moves);
        let pause = match self.paused.clone() {
            PauseState::InForce(mut pause, saved) => {
                pause.restore = json!(Saved { written: written.clone(), ..saved });
                Some(pause)
            }
            _ => None,
        };
        let mut unsettled = BTreeSet::new();
        let mut updates = Vec::new();
        for binding in governed.judged() {
            let family = governed.family(binding);
            let latest = Latest::of(&family);
            let revision =
                |generation: Option<i64>| generation.map(|number| Name::from(number.to_string())).unwrap_or_default();
            for copy in ClusterCopy::all(&family, &latest, now) {
                if !governed.holds(copy.name) && !copy.is_done() {
                    unsettled.insert(copy.name);
                }
                // The generations of a policy's several templates are not one revision.
                if governed.named.is_some() && moves.contains(copy.name) && copy.stage == Stage::Behind {
                    let from = revision(copy.generation);
                    let to = revision(latest.generation);
                    updates.push(FieldChange::Revision { target: copy.name.clone(), from, to });
                }
            }
        }
        let notes = [
            (!unsettled.is_empty())
                .then(|| format!("Released earlier and not yet healthy: {}.", text::some_of(unsettled, 5))),
            self.others(&format!("releases {names} for")),
            Some("A released cluster takes later template changes too, until you pause again.".to_owned()),
            Some("A cluster that joins from now on is not held.".to_owned()),
        ];
        Ok(Proposal {
            changes: updates.into_iter().chain(self.change(Some(&written))).collect(),
            writes: suspension::writes(
                governed,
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
        let Self { governed, policy, .. } = self;
        let restored = match &self.paused {
            PauseState::InForce(_, saved) => saved.suspension.clone(),
            PauseState::No if policy.suspension().holds_any() => None,
            PauseState::No => return self.release_binding(),
            PauseState::Overridden(_) => {
                let patch = json!({"metadata": Pause::metadata_patch(None)});
                let forget = Write::patch(policy.kind(), &policy.meta, patch, "forget the pause");
                return Proposal {
                    writes: [suspension::lazy_writes(governed, policy, policy.suspension()), vec![forget]].concat(),
                    notes: vec![
                        "Someone has changed the policy's suspension since the pause. It is left as they set it."
                            .to_owned(),
                    ],
                    ..self.proposal(format!("Remove the record of the pause from {}", policy.title()))
                };
            }
        };
        let stays = |name: &Name| restored.as_ref().is_some_and(|restored| restored.holds(name));
        let (kept, moves): (Vec<_>, Vec<_>) =
            governed.targets().into_iter().filter(|name| policy.suspension().holds(name)).cloned().partition(stays);
        let notes = [
            self.others("releases"),
            (!moves.is_empty()).then(|| format!("Karmada dispatches to {} at once.", text::some_of(&moves, 5))),
            (!kept.is_empty()).then(|| format!("Held before the pause, and still held: {}.", text::some_of(&kept, 5))),
            (self.paused == PauseState::No)
                .then(|| "rollscope did not make this hold. Whatever manages the policy may put it back.".to_owned()),
        ];
        // The policy goes last. Until then it has the pause, so a resume that was cut short can be finished.
        let mut writes = suspension::writes(governed, policy, restored.as_ref(), None, "end the suspension");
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
        let rollout = &self.governed.rollout;
        let mut held = self.governed.judged().into_iter().filter(|binding| binding.spec.suspension.holds_any());
        let Some(binding) = self.governed.named.or_else(|| held.next()) else {
            return self.proposal(format!("Dispatching is not suspended for {rollout}"));
        };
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
