//! The screens: the fleet, one rollout and one Work, and the tabs of each.

mod causes;
mod clusters;
mod documents;
mod drift;
mod fetched;
mod history;
mod lanes;
mod matrix;
mod overview;
pub mod reconciler;
mod rehearsed;
mod resting;
mod rollout_head;
mod screen;
mod targets;
mod timeline;
mod work;

pub use screen::{Response, Screen};

use super::place::{Place, Tab};
use crate::rollout::WhatIf;

pub fn open(place: &Place) -> Box<dyn Screen> {
    match place.clone() {
        Place::Overview | Place::Policies => Box::new(overview::Overview::new()),
        Place::Clusters => Box::new(clusters::Clusters::new()),
        Place::Drift => Box::new(drift::Drift::new()),
        Place::Causes => Box::new(causes::Causes::new()),
        Place::Reconciler => Box::new(reconciler::Stepper::new()),
        Place::Matrix(rollouts) => Box::new(matrix::Matrix::new(rollouts)),
        Place::Rollout(_, Tab::Forecast(tried)) if tried != WhatIf::default() => {
            Box::new(documents::DocumentScreen::new(place.clone()))
        }
        Place::Rollout(rollout, tab @ (Tab::Targets | Tab::Run | Tab::Forecast(_))) => {
            Box::new(targets::Targets::new(rollout, &tab))
        }
        Place::Rollout(rollout, Tab::History) => Box::new(history::HistoryScreen::new(rollout)),
        Place::Rollout(rollout, Tab::Timeline) => Box::new(timeline::TimelineScreen::new(rollout)),
        Place::Work(rollout, target, manifest) => Box::new(work::Work::new(rollout, target, manifest)),
        Place::Pods(rollout, _) | Place::Log(rollout, _) | Place::Report(rollout) => {
            Box::new(fetched::Fetched::new(rollout, place.clone()))
        }
        Place::Plan(_) | Place::Draining(_) | Place::Keeping(_) => Box::new(rehearsed::Rehearsed::new(place.clone())),
        place => Box::new(documents::DocumentScreen::new(place)),
    }
}
