//! Exit codes.

/// How a command ends. Bad usage, which is 2, is clap's to report.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ExitStatus {
    Done = 0,
    Failed = 1,
    Stuck = 3,
    TimedOut = 4,
    NeedsPerson = 5,
}
