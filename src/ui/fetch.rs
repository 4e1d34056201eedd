//! What is read in the background for as long as its screen is open.

use std::sync::{Arc, Mutex};

use futures::{Stream, StreamExt};
use tokio::{sync::watch, task::AbortHandle};

use crate::page::Page;

#[derive(Default)]
pub struct Fetches {
    changed: watch::Sender<()>,
    /// Each fetch holds a copy until it has its first answer.
    awaited: Arc<()>,
}

pub struct Fetch<T = Page> {
    newest: Arc<Mutex<Option<T>>>,
    task: AbortHandle,
}

impl Fetches {
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    pub fn is_awaited(&self) -> bool {
        Arc::strong_count(&self.awaited) > 1
    }

    /// Each answer of the stream replaces the one before.
    pub fn start<T: Send + 'static>(&self, answers: impl Stream<Item = T> + Send + 'static) -> Fetch<T> {
        let newest = Arc::new(Mutex::new(None));
        let slot = newest.clone();
        let changed = self.changed.clone();
        let mut awaited = Some(self.awaited.clone());
        let task = tokio::spawn(answers.for_each(move |answer| {
            if let Ok(mut slot) = slot.lock() {
                *slot = Some(answer);
            }
            changed.send_replace(());
            awaited.take();
            async {}
        }));
        Fetch { newest, task: task.abort_handle() }
    }
}

impl<T> Fetch<T> {
    /// The newest answer, once.
    pub fn take(&mut self) -> Option<T> {
        self.newest.lock().ok()?.take()
    }
}

impl<T> Drop for Fetch<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}
