//! How a running machine, such as the reconciler or the demo, shows itself in the dashboard.

use tokio::sync::watch;

use crate::{
    api::{Name, RolloutRef, Time},
    page::{Line, Page},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PanelKey {
    pub key: char,
    pub label: &'static str,
}

/// What the cursor is on when a panel's key is pressed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Selection {
    pub rollout: Option<RolloutRef>,
    pub cluster: Option<Name>,
}

pub trait Panel: Send + Sync {
    /// Its screen's name, in the breadcrumb and after `:`.
    fn name(&self) -> &'static str;

    fn page(&self, now: Time) -> Page;

    /// A few words for the header, on every screen.
    fn status(&self) -> Line;

    /// They work on every screen, so they must not clash with the dashboard's own.
    fn keys(&self) -> &'static [PanelKey];

    /// Must not block. Returns a line for the status bar.
    fn press(&self, key: char, selection: &Selection) -> Line;

    /// Takes a `:` command that the dashboard does not know, or leaves it with `None`.
    fn command(&self, _name: &str, _argument: &str) -> Option<Line> {
        None
    }

    /// Fires when the page or the status has changed.
    fn changes(&self) -> watch::Receiver<()>;
}
