//! The screens: the fleet, one rollout and one Work, and the tabs of each.

mod causes;
mod clusters;
mod documents;
mod drift;
mod fetched;
mod lanes;
mod matrix;
mod overview;
pub mod reconciler;
mod rehearsed;
mod rollout_head;
mod screen;
mod targets;
mod timeline;
mod work;

pub use screen::{Response, Screen};

use super::place::{Place, Tab};

pub fn open(place: &Place) -> Box<dyn Screen> {
    match place.clone() {
        Place::Overview | Place::Policies => Box::new(overview::Overview::new()),
        Place::Clusters => Box::new(clusters::Clusters::new()),
        Place::Drift => Box::new(drift::Drift::new()),
        Place::Causes => Box::new(causes::Causes::new()),
        Place::Reconciler => Box::new(reconciler::Stepper::new()),
        Place::Matrix(rollouts) => Box::new(matrix::Matrix::new(rollouts)),
        Place::Rollout(rollout, Tab::Targets) => Box::new(targets::Targets::new(rollout)),
        Place::Rollout(rollout, Tab::Timeline) => Box::new(timeline::TimelineScreen::new(rollout)),
        Place::Work(rollout, target, manifest) => Box::new(work::Work::new(rollout, target, manifest)),
        Place::Pods(rollout, _) | Place::Log(rollout, _) | Place::Report(rollout) | Place::Revisions(rollout) => {
            Box::new(fetched::Fetched::new(rollout, place.clone()))
        }
        Place::Plan(_) | Place::Draining(_) | Place::Keeping(_) => Box::new(rehearsed::Rehearsed::new(place.clone())),
        place => Box::new(documents::DocumentScreen::new(place)),
    }
}
