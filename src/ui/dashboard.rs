//! What a dashboard is opened with, and how it ends.

use std::sync::Arc;

use super::{Keymap, Theme, launch::Shell};
use crate::{
    actions::{Operator, promote::Check},
    api::RolloutRef,
    cluster::live::Warnings,
    observe::{Observer, Panel, reconciler::Reconciler},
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
    /// Part of every promotion that is started here.
    pub checks: Vec<Arc<dyn Check>>,
    pub panels: Vec<Arc<dyn Panel>>,
    /// The loops that this process runs.
    pub reconciler: Option<Arc<dyn Reconciler>>,
    /// Those that `:ctx` can switch to.
    pub contexts: Vec<String>,
    pub open: Option<RolloutRef>,
    /// Shown in the status bar at the start.
    pub notice: Option<String>,
    pub warnings: Warnings,
    pub theme: Theme,
    pub keymap: Keymap,
    pub notify: Notify,
    pub shell: Shell,
    /// The folder for saved screens.
    pub saves: Option<std::path::PathBuf>,
    /// Whether it opens with the demo's tour.
    pub tour: bool,
}

impl Dashboard {
    /// One that only watches, with the default look and keys.
    pub fn new(observer: Observer, name: String, origin: Origin) -> Self {
        Self {
            observer,
            name,
            origin,
            operator: None,
            checks: Vec::new(),
            panels: Vec::new(),
            reconciler: None,
            contexts: Vec::new(),
            open: None,
            notice: None,
            warnings: Warnings::default(),
            theme: Theme::default(),
            keymap: Keymap::default(),
            notify: Notify::default(),
            shell: Default::default(),
            saves: None,
            tour: false,
        }
    }
}

/// How the user is told, besides a line on screen, that a rollout has completed, is stuck or needs them.
#[derive(Debug, Clone, Copy, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    pub bell: bool,
    /// Through the terminal, with OSC 9.
    pub desktop: bool,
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
