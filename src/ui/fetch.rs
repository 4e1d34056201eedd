//! Pages that are read in the background for as long as their screen is open.

use std::sync::Arc;

use futures::{Stream, StreamExt};
use tokio::{sync::watch, task::AbortHandle};

use crate::page::Page;

#[derive(Default)]
pub struct Fetches {
    changed: watch::Sender<()>,
    /// Each fetch holds a copy until it has its first page.
    awaited: Arc<()>,
}

pub struct Fetch {
    page: watch::Receiver<Page>,
    task: AbortHandle,
}

impl Fetches {
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    pub fn is_awaited(&self) -> bool {
        Arc::strong_count(&self.awaited) > 1
    }

    /// Each page of the stream replaces the one before.
    pub fn start(&self, pages: impl Stream<Item = Page> + Send + 'static) -> Fetch {
        let ((sender, page), changed, mut awaited) =
            (watch::channel(Page::default()), self.changed.clone(), Some(self.awaited.clone()));
        let task = tokio::spawn(pages.for_each(move |page| {
            sender.send_replace(page);
            changed.send_replace(());
            awaited.take();
            async {}
        }));
        Fetch { page, task: task.abort_handle() }
    }
}

impl Fetch {
    /// The newest page, once.
    pub fn take(&mut self) -> Option<Page> {
        let page = self.page.borrow_and_update();
        page.has_changed().then(|| page.clone())
    }
}

impl Drop for Fetch {
    fn drop(&mut self) {
        self.task.abort();
    }
}
