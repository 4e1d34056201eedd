//! One Karmada binding with everything that its decisions read.

use super::{Scope, State, Touched};
use crate::api::{Query, Record, RolloutKind};

pub(super) fn dependencies(_scope: &Scope, _kind: RolloutKind) -> Vec<Query> {
    Vec::new()
}

pub(super) fn touched(_state: &State, _record: &Record) -> Touched {
    Touched::Everything
}
