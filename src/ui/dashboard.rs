//! What a dashboard is opened with, and how it ends.

use std::sync::Arc;

use super::{Keymap, Theme};
use crate::{
    actions::Operator,
    api::RolloutRef,
    observe::{Observer, Panel},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Origin {
    Live,
    Dump,
    Recording,
    Demo,
}

pub struct Dashboard {
    pub observer: Observer,
    /// The context or the file, as the header and confirmations name it.
    pub name: String,
    pub origin: Origin,
    /// Without one, nothing in the dashboard can write.
    pub operator: Option<Operator>,
    pub panels: Vec<Arc<dyn Panel>>,
    /// Those that `:ctx` can switch to.
    pub contexts: Vec<String>,
    pub open: Option<RolloutRef>,
    /// Shown in the status bar at the start.
    pub notice: Option<String>,
    pub theme: Theme,
    pub keymap: Keymap,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Exit {
    Quit,
    /// Log in to this context on the plain terminal, and come back.
    Connect {
        context: String,
        open: Option<RolloutRef>,
    },
}
