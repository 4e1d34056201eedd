//! The part of a system that says what a change will do.

use std::collections::BTreeMap;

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

    /// The copies that it keeps of the user's objects, for where those cannot be read, by their identity in any version.
    fn copies_of(&self, _state: &State, _objects: &[&Identity]) -> BTreeMap<Identity, Value> {
        BTreeMap::new()
    }

    /// One for each of its rollouts that the change concerns.
    fn rehearse(&self, moment: Moment, premise: &Premise, members: &[MemberAnswer]) -> Vec<Rehearsal>;
}
