//! What a person has asked for and confirmed. Every retry, and every later part of the action, is checked against it.

use std::mem::discriminant;

use crate::{
    api::{Name, Problem, RolloutRef, command, ledger::Digest, next_step, text},
    rollout::{Action, Destination, Proposal, StepSize},
};

enum Consent {
    /// Nothing has been shown. Anything goes that has no objection.
    Asked,
    Confirmed(Box<Proposal>),
    /// A part of this has been written, so what follows may only finish it.
    Begun(Box<Proposal>),
}

pub struct Intent {
    pub action: Action,
    /// The same for every attempt.
    pub id: Name,
    consent: Consent,
    /// The release of the first plan.
    ships: Option<Digest>,
    pub moved: Vec<Name>,
}

impl Intent {
    pub fn new(action: Action, id: Name, confirmed: Option<Proposal>) -> Self {
        let ships = confirmed.as_ref().and_then(|confirmed| confirmed.ships.clone());
        let consent = confirmed.map_or(Consent::Asked, |confirmed| Consent::Confirmed(Box::new(confirmed)));
        Self { action, id, consent, ships, moved: Vec::new() }
    }

    /// The first proposal of which something was written.
    pub fn begun(&self) -> Option<&Proposal> {
        match &self.consent {
            Consent::Begun(first) => Some(first),
            Consent::Asked | Consent::Confirmed(_) => None,
        }
    }

    pub fn allows(&mut self, proposal: &Proposal) -> bool {
        if self.ships.is_some() && proposal.ships.is_some() && self.ships != proposal.ships {
            return false;
        }
        self.ships = self.ships.take().or(proposal.ships.clone());
        match &self.consent {
            Consent::Asked => proposal.objections.is_empty(),
            Consent::Confirmed(confirmed) => confirmed.covers(proposal),
            Consent::Begun(first) => {
                let agreed: Vec<_> = first.objections.iter().map(discriminant).collect();
                proposal.objections.iter().all(|objection| agreed.contains(&discriminant(objection)))
            }
        }
    }

    /// Some of the proposal's writes have landed, and with them its first `moved` moves.
    pub fn wrote(&mut self, proposal: &Proposal, moved: usize) {
        let (done, left) = proposal.moves.split_at(moved.min(proposal.moves.len()));
        self.moved.extend_from_slice(done);
        match &mut self.action {
            Action::Step(size) => {
                let is_forced = matches!(size, StepSize::Forced(_));
                *size = if is_forced { StepSize::Forced(left.to_vec()) } else { StepSize::Only(left.to_vec()) };
            }
            Action::Undo { to: to @ (Destination::LastGood | Destination::Named(_)), .. } if proposal.continues => {
                *to = Destination::Recorded;
            }
            _ => {}
        }
        if self.begun().is_none() {
            self.consent = Consent::Begun(Box::new(proposal.clone()));
        }
    }

    /// The problem, with what had been done by then.
    pub fn partly(&self, rollout: &RolloutRef, problem: Problem) -> Problem {
        let mut cause = problem.cause;
        if !self.moved.is_empty() {
            cause += &format!("; {} had been moved by then", text::some_of(&self.moved, 8));
        }
        if self.begun().is_some() && matches!(self.action, Action::Undo { .. }) {
            let next = next_step![problem.next, "; ", command!("rollscope undo {}", rollout), " goes on from here"];
            return Problem::new(format!("the undo has not finished: {cause}"), next);
        }
        Problem::new(cause, problem.next)
    }
}
