//! Every screen that can be opened, as data, and what a screen's cursor is on.

use super::keys::Command;
use crate::{
    actions::upkeep::HandEdits,
    api::{Identity, Key, Kind, LogQuery, Name, NextStep, RolloutRef},
    observe::pods::PodSource,
    page::Link,
    rollout::{Target, WhatIf},
};

#[derive(Debug, Clone, PartialEq)]
pub enum Place {
    Overview,
    /// The overview of Karmada's policies.
    Policies,
    Clusters,
    Drift,
    Causes,
    Reconciler,
    /// The demo's or the replay's own screen.
    Panel(usize),
    /// Of these rollouts, or with none of all.
    Matrix(Vec<RolloutRef>),
    Cluster(Name),
    Rollout(RolloutRef, Tab),
    /// A target by its id, and the manifest to start on.
    Work(RolloutRef, Name, Option<String>),
    /// The whole of one manifest.
    Manifest(RolloutRef, Name, String),
    Pods(RolloutRef, PodSource),
    Log(RolloutRef, LogOf),
    /// Why each cluster is picked for it, or is not.
    Picks(RolloutRef),
    Report(RolloutRef),
    /// What applying this file or folder would do.
    Plan(std::path::PathBuf),
    /// What a drain of this cluster would do.
    Draining(Name),
    /// The override that keeps some hand edits.
    Keeping(HandEdits),
    Yaml(Kind, Key),
    Events(Kind, Key),
}

/// Whose log is shown.
#[derive(Debug, Clone, PartialEq)]
pub enum LogOf {
    /// The worst container of this target, or with none of the worst target.
    Target(Option<Name>),
    Worst(PodSource),
    /// On this cluster, or with none on the rollout's own.
    Container(Option<Name>, LogQuery),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Tab {
    Targets,
    Why,
    /// From this target or revision.
    Changes(Option<Name>),
    Forecast(WhatIf),
    Timeline,
    History,
    Run,
    Yaml,
}

impl Place {
    pub fn rollout(&self) -> Option<&RolloutRef> {
        match self {
            Self::Rollout(rollout, _)
            | Self::Work(rollout, ..)
            | Self::Manifest(rollout, ..)
            | Self::Pods(rollout, _)
            | Self::Log(rollout, _)
            | Self::Picks(rollout)
            | Self::Report(rollout) => Some(rollout),
            _ => None,
        }
    }

    pub fn is_about_policies(&self) -> bool {
        *self == Self::Policies || self.rollout().is_some_and(|rollout| rollout.kind.is_policy())
    }
}

impl From<Link> for Place {
    fn from(link: Link) -> Self {
        match link {
            Link::Rollout(rollout) => Self::Rollout(rollout, Tab::Targets),
            Link::Target(rollout, id) | Link::Placed(rollout, id) => Self::Work(rollout, id, None),
            Link::Yaml(kind, key) => Self::Yaml(kind, key),
            Link::Log(rollout, cluster, log) => Self::Log(rollout, LogOf::Container(cluster, log)),
            Link::Cluster(name) => Self::Cluster(name),
        }
    }
}

impl Tab {
    pub fn command(&self) -> Command {
        match self {
            Self::Targets => Command::Targets,
            Self::Why => Command::Why,
            Self::Changes(_) => Command::Changes,
            Self::Forecast(_) => Command::WhatIf,
            Self::Timeline => Command::Timeline,
            Self::History => Command::History,
            Self::Run => Command::Run,
            Self::Yaml => Command::Yaml,
        }
    }
}

/// What the keys act on.
#[derive(Debug, Clone, Default)]
pub struct Subject {
    pub rollout: Option<RolloutRef>,
    /// By `Target::id`.
    pub target: Option<Name>,
    /// The cluster or the pod.
    pub name: Option<Name>,
    /// The object whose YAML and Events can be shown.
    pub object: Option<(Kind, Key)>,
    /// The manifest and the field of a drift.
    pub drift: Option<(String, Name)>,
    /// The manifest that is selected in a Work.
    pub manifest: Option<Identity>,
    /// The id of the earlier release that is selected.
    pub release: Option<String>,
    /// Where Enter leads.
    pub opens: Option<Place>,
    /// Advice that is not the rollout's own, for copying its command.
    pub advice: Option<NextStep>,
}

impl Subject {
    pub fn rollout(rollout: &RolloutRef) -> Self {
        let opens = Some(Place::Rollout(rollout.clone(), Tab::Targets));
        Self {
            rollout: Some(rollout.clone()),
            object: Some((rollout.kind.kind(), rollout.key.clone())),
            opens,
            ..Self::default()
        }
    }

    /// One target, which Enter opens. YAML and Events stay the rollout's own.
    pub fn target(rollout: &RolloutRef, target: &Target) -> Self {
        let opens = Some(Place::Work(rollout.clone(), target.id.clone(), None));
        Self { target: Some(target.id.clone()), name: Some(target.name.clone()), opens, ..Self::rollout(rollout) }
    }
}
