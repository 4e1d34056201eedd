//! What is asked of a member cluster about one rollout, and what it has answered.

pub mod edits;
pub mod pod_fault;
mod report;
pub mod resolution;
mod visit;

pub use report::{Answer, LiveObject, MemberReport, PodProblem, PodTally, PodTrouble, Reply, Sighting};
pub use visit::{Comparison, Imprint, Route, Urgency, Visit};
