//! An error that is the user's to fix: what went wrong, and what to do next.

use super::NextStep;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Problem {
    pub cause: String,
    pub next: NextStep,
}

impl Problem {
    pub fn new(cause: impl Into<String>, next: impl Into<NextStep>) -> Self {
        Self { cause: cause.into(), next: next.into() }
    }
}
