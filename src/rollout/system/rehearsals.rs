//! The part of a system that says what a change will do.

use serde_json::Value;

use super::releases::{MemberAnswer, MemberQuestion};
use crate::{
    api::{Identity, Query},
    rollout::{
        Moment,
        rehearsal::{Premise, Rehearsal},
    },
    state::State,
};

pub trait Rehearsals: Sync {
    /// What to read, given what has been read so far. It is asked again until it wants nothing new. Each answer is
    /// in `State::evidence`, and is also added to the table of its kind.
    fn needs(&self, moment: Moment, premise: &Premise) -> Vec<Query>;

    /// What only members know of what they run.
    fn member_needs(&self, _moment: Moment, _premise: &Premise) -> Vec<MemberQuestion> {
        Vec::new()
    }

    /// The copy that it keeps of one of the user's objects, for where the object itself cannot be read.
    fn copy_of(&self, _state: &State, _object: &Identity) -> Option<Value> {
        None
    }

    /// One for each of its rollouts that the change concerns.
    fn rehearse(&self, moment: Moment, premise: &Premise, members: &[MemberAnswer]) -> Vec<Rehearsal>;
}
