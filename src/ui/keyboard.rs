//! Keys, the mouse and resizes, read on a thread of their own.
//!
//! crossterm goes on reading a terminal that has been closed, for ever. The thread that must end the program therefore
//! never reads.

use std::{io, sync::mpsc, thread, time::Duration};

use crossterm::event::{self, Event};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

/// The thread can be waiting for the rest of an escape sequence, which may never come.
const TIME_TO_STOP: Duration = Duration::from_secs(2);

/// Dropping it leaves the keys to whichever program has the terminal next.
pub struct Keyboard {
    events: UnboundedReceiver<Event>,
    stopped: mpsc::Receiver<()>,
}

impl Keyboard {
    pub fn open() -> io::Result<Self> {
        // This reads nothing. It makes crossterm listen for the signal that `drop` sends.
        event::poll(Duration::ZERO)?;
        let (sender, events) = unbounded_channel();
        let (has_stopped, stopped) = mpsc::channel();
        thread::Builder::new().name("keyboard".to_owned()).spawn(move || {
            while event::read().is_ok_and(|event| sender.send(event).is_ok()) {}
            let _ = has_stopped.send(());
        })?;
        Ok(Self { events, stopped })
    }

    /// `None` once the terminal has gone away. Safe to cancel.
    pub async fn next(&mut self) -> Option<Event> {
        self.events.recv().await
    }

    pub async fn any_key(&mut self) {
        while self.next().await.is_some_and(|event| !event.is_key()) {}
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        self.events.close();
        // Only an event ends a read, and a resize is the one that we can cause.
        let _ = signal_hook::low_level::raise(signal_hook::consts::SIGWINCH);
        // Until it has stopped, the thread could take a key that is meant for the next reader.
        let _ = self.stopped.recv_timeout(TIME_TO_STOP);
    }
}
