//! Watches for tests that run without an async runtime.

use tokio::sync::mpsc::UnboundedReceiver;

use super::Embedded;
use crate::api::{Change, Query};

/// The queued events of one watch. Dropping it ends the watch.
pub struct WatchQueue(UnboundedReceiver<Change>);

impl WatchQueue {
    pub fn pop(&mut self) -> Option<Change> {
        self.0.try_recv().ok()
    }

    pub fn drain(&mut self) -> Vec<Change> {
        std::iter::from_fn(|| self.pop()).collect()
    }
}

impl Embedded {
    /// What `watch` gives: a `Listed`, then every change.
    pub fn watch_now(&self, query: Query) -> WatchQueue {
        WatchQueue(self.store().subscribe(Some(query)))
    }

    /// Every change to every kind from now on, as full records.
    pub fn log(&self) -> WatchQueue {
        WatchQueue(self.store().subscribe(None))
    }
}
