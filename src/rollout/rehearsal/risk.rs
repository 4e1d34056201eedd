//! The consequences that a person should know of before a change is made.

use serde::Serialize;

use crate::api::Name;

/// The gravest first. Their names are a contract.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum RiskCode {
    /// Something that the rehearsal needs cannot be read
    Unknown,
    /// The server refuses it, an override cannot be applied, a cluster is in no stage, or the budget can never move
    Invalid,
    /// It would run nowhere
    LastCopy,
    /// A drain would take a copy away while its replacement is held
    LosesCapacity,
    /// A drain cannot take it off the cluster
    CannotMove,
    /// It runs nowhere until its replacement is ready
    Downtime,
    /// It would have fewer clusters or replicas than it wants
    Unschedulable,
    /// A cluster loses it
    Removal,
    /// A target gets it despite a pause
    EscapesPause,
    /// A hand edit on a member is lost
    OverwritesDrift,
    /// A Job starts
    RunsJob,
    /// Pods that could be updated in place are replaced
    RecreatesPods,
    /// A selector, a name or an override reaches nothing, or another policy keeps its claim
    NoEffect,
}

impl RiskCode {
    pub fn name(self) -> String {
        heck::AsKebabCase(format!("{self:?}")).to_string()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Risk {
    pub code: RiskCode,
    /// For a CloneSet, its pods.
    pub clusters: Vec<Name>,
    /// Whole sentences.
    pub message: String,
}

impl Risk {
    pub fn new(code: RiskCode, message: impl Into<String>) -> Self {
        Self { code, clusters: Vec::new(), message: message.into() }
    }

    pub fn on(self, clusters: Vec<Name>) -> Self {
        Self { clusters, ..self }
    }
}
