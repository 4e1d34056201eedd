//! The dashboard: draws reports, and turns keys into intents.

mod acting;
mod app;
mod chrome;
mod commands;
mod dashboard;
mod dialog;
mod filter;
mod input;
mod keys;
mod overview;
mod pager;
mod pages;
mod prompt;
mod replay;
mod terminal;
mod theme;
mod view;

use std::time::Duration;

pub use app::App;
use crossterm::event::{Event, EventStream};
pub use dashboard::{Dashboard, Exit, Origin};
use futures::{StreamExt, future::select_all};
pub use keys::Keymap;
pub use replay::Replay;
use terminal::Screen;
pub use theme::Theme;
use tokio::{
    signal::unix::SignalKind,
    sync::watch,
    time::{Instant, sleep_until},
};

use crate::api::{Problem, command, next_step};

/// Under a storm of events, frames are at least this far apart. Keys never wait for it.
const FRAME: Duration = Duration::from_millis(30);
/// Planning done between two looks at the keyboard.
const SLICE: Duration = Duration::from_millis(2);

/// Ends on any signal that closes the dashboard.
pub fn stop_signal() -> Result<impl Future<Output = ()>, Problem> {
    crate::observe::stop_signal(&[SignalKind::hangup(), SignalKind::quit()])
}

pub async fn run(dashboard: Dashboard) -> Result<Exit, Problem> {
    event_loop(App::new(dashboard), stop_signal()?).await.map_err(|error| {
        Problem::new(
            format!("the terminal failed: {error}"),
            next_step!["use ", command!("rollscope get"), ", which needs none"],
        )
    })
}

async fn event_loop(mut app: App, stop: impl Future<Output = ()>) -> std::io::Result<Exit> {
    let mut stop = std::pin::pin!(stop);
    let mut panels: Vec<_> = app.panels.iter().map(|panel| panel.changes()).collect();
    let mut screen = Screen::enter()?;
    // A dropped stream leaves a wake-up behind, and crossterm overlooks a key that it finds together with one.
    crossterm::event::poll(Duration::ZERO)?;
    let mut keys = EventStream::new();
    let (mut next_frame, mut next_slice) = (Instant::now(), Instant::now());
    loop {
        // A key is answered on the page as it stands. What the hub has said since waits for the next frame.
        if std::mem::take(&mut app.pressed) {
            screen.draw(&mut app)?;
        } else if app.is_outdated() && Instant::now() >= next_frame {
            let started = Instant::now();
            app.refresh();
            screen.draw(&mut app)?;
            // A heavy page is drawn less often, so that it never takes most of the time.
            next_frame = Instant::now() + FRAME.max(started.elapsed() * 3);
        }
        let (clock, tick, outdated) = (app.observer.clock.clone(), app.next_tick(), app.is_outdated());
        tokio::select! {
            biased;
            () = &mut stop => return Ok(Exit::Quit),
            event = keys.next() => match event {
                Some(Ok(Event::Key(key))) if keys::is_suspend(key) => {
                    drop(screen);
                    signal_hook::low_level::raise(signal_hook::consts::SIGTSTP)?;
                    (screen, app.pressed) = (Screen::enter()?, true);
                }
                Some(Ok(event)) => if let Some(exit) = app.handle(event) { return Ok(exit) },
                // The terminal has gone away.
                Some(Err(_)) | None => return Ok(Exit::Quit),
            },
            Some(news) = app.news.recv() => app.hear(news),
            () = sleep_until(next_frame), if outdated => {}
            () = clock.sleep_until(tick), if !outdated => app.refresh(),
            () = any_change(&mut panels), if !outdated => app.catch_up(SLICE),
            () = not_before(next_slice, app.observer.wait()) => {
                let started = Instant::now();
                app.catch_up(SLICE);
                // In a storm there is always more to plan. Resting as long again leaves a core for the keyboard.
                next_slice = Instant::now() + started.elapsed();
            }
        }
    }
}

async fn not_before(moment: Instant, wait: impl Future<Output = ()>) {
    // A timer would round even a moment that has passed up to the next millisecond.
    if Instant::now() < moment {
        sleep_until(moment).await;
    }
    wait.await;
}

async fn any_change(panels: &mut [watch::Receiver<()>]) {
    if panels.is_empty() || select_all(panels.iter_mut().map(|panel| Box::pin(panel.changed()))).await.0.is_err() {
        std::future::pending().await
    }
}

#[cfg(test)]
mod tests;
