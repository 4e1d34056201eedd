//! Keys in and frames out, until the user quits or a signal comes.

use std::time::Duration;

use crossterm::event::{Event, EventStream};
use futures::{
    FutureExt, StreamExt,
    future::{BoxFuture, Shared},
};
use tokio::signal::unix::SignalKind;

use super::{App, Dashboard, Exit, keys, terminal::Tty};
use crate::api::{Problem, command, next_step};

pub type StopSignal = Shared<BoxFuture<'static, ()>>;

/// Ends on any signal that closes the dashboard. From this call on, such a signal no longer ends the process by itself.
pub fn stop_signal() -> Result<StopSignal, Problem> {
    Ok(crate::observe::stop_signal(&[SignalKind::hangup(), SignalKind::quit()])?.boxed().shared())
}

pub async fn run(dashboard: Dashboard) -> Result<Exit, Problem> {
    run_until(dashboard, stop_signal()?).await
}

pub async fn run_until(dashboard: Dashboard, stop: StopSignal) -> Result<Exit, Problem> {
    event_loop(App::new(dashboard), stop).await.map_err(|error| {
        Problem::new(
            format!("the terminal failed: {error}"),
            next_step!["use ", command!("rollscope get"), ", which needs none"],
        )
    })
}

async fn event_loop(mut app: App, mut stop: StopSignal) -> std::io::Result<Exit> {
    let mut tty = Tty::enter()?;
    // A dropped stream leaves a wake-up behind, and crossterm overlooks a key that it finds together with one.
    crossterm::event::poll(Duration::ZERO)?;
    let mut keys = EventStream::new();
    tty.draw(&mut app)?;
    loop {
        tokio::select! {
            biased;
            () = &mut stop => return Ok(Exit::Quit),
            event = keys.next() => {
                match event {
                    Some(Ok(Event::Key(key))) if keys::is_suspend(key) => {
                        drop(tty);
                        signal_hook::low_level::raise(signal_hook::consts::SIGTSTP)?;
                        tty = Tty::enter()?;
                        app.forget_terminal();
                    }
                    Some(Ok(event)) => if let Some(exit) = app.handle(event) { return Ok(exit) },
                    // The terminal has gone away.
                    Some(Err(_)) | None => return Ok(Exit::Quit),
                }
                // A key is answered on the screen as it stands. What the hub has said since waits for the next frame.
                tty.draw(&mut app)?;
                app.work_if_starved();
            }
            () = app.work() => {}
        }
        if app.is_frame_due() {
            app.refresh();
            tty.draw(&mut app)?;
        }
    }
}
