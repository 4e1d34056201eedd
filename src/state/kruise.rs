//! One CloneSet with everything that its decisions read.

use super::{Scope, Touched};
use crate::api::{Query, Record};

pub(super) fn dependencies(_scope: &Scope) -> Vec<Query> {
    Vec::new()
}

pub(super) fn touched(_record: &Record) -> Touched {
    Touched::Everything
}
