//! The pages that fill previews and other panes, each of which may appear on several screens.

pub mod advice;
pub mod cluster;
pub mod drift;
pub mod events;
pub mod happenings;
pub mod picks;
pub mod pods;
pub mod rollout;
pub mod target;
