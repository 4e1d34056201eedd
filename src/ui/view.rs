//! The screens below the overview: what each needs, and the page that it shows.

use crate::{
    api::{Query, RolloutRef},
    page::Link,
    rollout::WhatIf,
    state::State,
    systems,
};

#[derive(Debug, Clone, PartialEq)]
pub enum View {
    Linked(Link),
    Why(RolloutRef),
    Run(RolloutRef),
    Timeline(RolloutRef),
    Forecast(RolloutRef, WhatIf),
    Clusters,
    Drift,
    Causes,
    Panel(usize),
    Help,
}

impl View {
    pub fn rollout(&self) -> Option<&RolloutRef> {
        match self {
            Self::Linked(link) => rollout_of(link),
            Self::Why(rollout) | Self::Run(rollout) | Self::Timeline(rollout) | Self::Forecast(rollout, _) => {
                Some(rollout)
            }
            _ => None,
        }
    }

    pub fn needs(&self, state: &State) -> Vec<Query> {
        match self {
            Self::Linked(Link::Within(rollout, part)) => systems::of(rollout).needs(state, rollout, part),
            Self::Linked(Link::Yaml(kind, key)) => vec![Query::one(*kind, key).full()],
            _ => Vec::new(),
        }
    }
}

pub fn rollout_of(link: &Link) -> Option<&RolloutRef> {
    match link {
        Link::Rollout(rollout) | Link::Within(rollout, _) => Some(rollout),
        Link::Yaml(..) | Link::Cluster(_) => None,
    }
}
