//! What a pause remembers of a placement, and whether the pause still holds.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::{
    IntOrPercent, Problem,
    kubefleet::{Budget, Placement, StrategyType},
    pause::Pause,
};

#[derive(Debug, Clone, PartialEq)]
pub enum PauseState {
    Running,
    /// `budget` is the saved one.
    Paused {
        pause: Pause,
        budget: Budget,
    },
    /// The annotation is there, but someone has changed the budget since.
    Overridden(Pause),
    /// The budget is 0/0 and no annotation says what it was.
    ByHand,
}

pub fn pause_state(placement: &Placement) -> Result<PauseState, Problem> {
    let live = placement.budget();
    Ok(match (Pause::read(placement.kinds().placement, &placement.meta)?, live.is_zero() && !placement.is_external()) {
        (None, false) => PauseState::Running,
        (None, true) => PauseState::ByHand,
        (Some(pause), false) => PauseState::Overridden(pause),
        (Some(pause), true) => {
            let saved = Saved::of(&pause, placement)?;
            let budget = saved.budget(placement);
            PauseState::Paused { pause, budget }
        }
    })
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Saved {
    max_unavailable: Option<IntOrPercent>,
    max_surge: Option<IntOrPercent>,
    /// The highest key that the pause had to create. The server fills defaults in below it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    absent: Option<Absent>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Absent {
    Strategy,
    RollingUpdate,
}

impl From<&Placement> for Saved {
    fn from(placement: &Placement) -> Self {
        let given = placement.rolling_update();
        Self {
            max_unavailable: given.and_then(|given| given.max_unavailable),
            max_surge: given.and_then(|given| given.max_surge),
            absent: given.is_none().then_some(if placement.spec.strategy.is_none() {
                Absent::Strategy
            } else {
                Absent::RollingUpdate
            }),
        }
    }
}

impl Saved {
    pub fn of(pause: &Pause, placement: &Placement) -> Result<Self, Problem> {
        pause.saved(placement.kinds().placement, &placement.meta)
    }

    /// The owner's budget after someone has overridden the pause: each field that is still at our 0 has its saved value.
    pub fn after_override(pause: &Pause, placement: &Placement) -> Self {
        let live = Self::from(placement);
        let Ok(saved) = Self::of(pause, placement) else { return live };
        let pick = |live, saved| if live == Some(IntOrPercent::Count(0)) { saved } else { live };
        Self {
            max_unavailable: pick(live.max_unavailable, saved.max_unavailable),
            max_surge: pick(live.max_surge, saved.max_surge),
            ..live
        }
    }

    pub fn budget(&self, placement: &Placement) -> Budget {
        Budget::of(self.max_unavailable, self.max_surge, placement.budget().unavailable_period)
    }

    /// A `spec` patch that undoes the pause, and keeps whatever else has been set since.
    pub fn restoring_patch(&self, placement: &Placement) -> Value {
        let limits_only = placement.budget().unavailable_period == Budget::DEFAULT.unavailable_period
            && placement.rolling_update().is_some_and(|given| given.rest.is_empty());
        let nothing_else = placement.spec.strategy.as_ref().is_some_and(|strategy| {
            strategy.method == StrategyType::RollingUpdate
                && strategy.apply_strategy.is_none()
                && strategy.rest.is_empty()
        });
        match self.absent {
            Some(Absent::Strategy) if limits_only && nothing_else => json!({ "strategy": null }),
            Some(_) if limits_only => json!({ "strategy": { "rollingUpdate": null } }),
            _ => {
                json!({ "strategy": { "rollingUpdate": { "maxUnavailable": self.max_unavailable, "maxSurge": self.max_surge } } })
            }
        }
    }
}
