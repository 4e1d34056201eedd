//! The pages that fill previews and other panes, each of which may appear on several screens.

pub mod activity;
pub mod advice;
pub mod answer;
pub mod cluster;
pub mod drift;
pub mod events;
pub mod log;
pub mod picks;
pub mod pods;
pub mod releases;
pub mod rollout;
pub mod target;
