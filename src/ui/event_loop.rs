//! Keys in and frames out, until the user quits or a signal comes.

use std::{
    io::{self, IsTerminal, Write},
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use crossterm::event::Event;
use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use tokio::{
    signal::unix::{SignalKind, signal},
    time::MissedTickBehavior,
};

use super::{App, Dashboard, Exit, keyboard::Keyboard, keys, launch::Launch, terminal::Tty};
use crate::{
    api::{Problem, command, next_step, text},
    page::{Line, Tone},
};

/// A command that ends sooner has probably printed something, which the dashboard would cover at once.
const TIME_TO_BE_SEEN: Duration = Duration::from_secs(2);

/// A terminal can be closed with no SIGHUP, and crossterm does not tell of the end of its input.
const BETWEEN_LOOKS: Duration = Duration::from_secs(5);

/// One of the user's commands has the terminal, so Ctrl-C is meant for it.
static IS_LENT: AtomicBool = AtomicBool::new(false);

pub type StopSignal = Shared<BoxFuture<'static, ()>>;

/// Ends on any signal that closes the dashboard. From this call on, such a signal no longer ends the process by itself.
pub fn stop_signal() -> Result<StopSignal, Problem> {
    let kinds = [SignalKind::terminate(), SignalKind::hangup(), SignalKind::interrupt(), SignalKind::quit()];
    let listen = |kind| {
        signal(kind).map_err(|error| {
            Problem::new(
                format!("cannot listen for signals: {error}"),
                "check the limit on open files with `ulimit -n`",
            )
        })
    };
    let [terminate, hangup, interrupt, quit] = kinds.map(listen);
    let mut terminate = terminate?;
    let mut hangup = hangup?;
    let mut interrupt = interrupt?;
    let mut quit = quit?;
    let stop = async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => return,
                _ = hangup.recv() => return,
                _ = interrupt.recv() => {}
                _ = quit.recv() => {}
            }
            if !IS_LENT.load(Ordering::SeqCst) {
                return;
            }
        }
    };
    Ok(stop.boxed().shared())
}

pub async fn run(dashboard: Dashboard) -> Result<Exit, Problem> {
    run_until(dashboard, stop_signal()?).await.map(|(exit, _)| exit)
}

/// Also returns how to go on with what it has ended, which it has printed too.
pub async fn run_until(dashboard: Dashboard, stop: StopSignal) -> Result<(Exit, Vec<String>), Problem> {
    let mut app = App::new(dashboard);
    let ended = event_loop(&mut app, stop).await;
    let say = |words: &str| drop(writeln!(io::stderr(), "{}", text::printable(words)));
    if app.acting.running().next().is_some() {
        say("Waiting for the writes that are on their way…");
    }
    let ways_on = app.acting.close().await;
    ways_on.iter().for_each(|words| say(words));
    match ended {
        Ok(exit) => Ok((exit, ways_on)),
        // The terminal has been closed.
        Err(_) if !io::stdout().is_terminal() => Ok((Exit::Quit, ways_on)),
        Err(error) => Err(Problem::new(
            format!("the terminal failed: {error}"),
            next_step!["use ", command!("rollscope get"), ", which needs none"],
        )),
    }
}

/// Returns whether a signal has come meanwhile.
async fn lend_terminal(app: &mut App, launch: Launch, stop: &mut StopSignal) -> io::Result<bool> {
    IS_LENT.store(true, Ordering::SeqCst);
    let began = Instant::now();
    let mut running = std::pin::pin!(launch.run());
    let ended = loop {
        tokio::select! {
            biased;
            () = &mut *stop => return Ok(true),
            ended = &mut running => break ended,
            () = app.work() => if app.is_frame_due() { app.refresh() },
        }
    };
    let failure = match ended {
        Ok(status) => (!status.success()).then(|| format!("{} has ended with {status}.", launch.name)),
        Err(error) => Some(format!("{} cannot be run: {error}.", launch.name)),
    };
    if failure.is_some() || (launch.input.is_none() && began.elapsed() < TIME_TO_BE_SEEN) {
        crossterm::terminal::enable_raw_mode()?;
        let mut keys = Keyboard::open()?;
        write!(io::stdout(), "\r\nPress any key to go back to rollscope.\r\n")?;
        let is_stopped = tokio::select! {
            biased;
            () = &mut *stop => true,
            () = keys.any_key() => false,
        };
        crossterm::terminal::disable_raw_mode()?;
        if is_stopped {
            return Ok(true);
        }
    }
    IS_LENT.store(false, Ordering::SeqCst);
    failure.into_iter().for_each(|words| app.tell(Line::of(Tone::Bad, words)));
    Ok(false)
}

async fn event_loop(app: &mut App, mut stop: StopSignal) -> io::Result<Exit> {
    let mut tty = Tty::enter()?;
    let mut keys = Keyboard::open()?;
    let mut look_at_terminal = tokio::time::interval(BETWEEN_LOOKS);
    look_at_terminal.set_missed_tick_behavior(MissedTickBehavior::Delay);
    tty.draw(app)?;
    loop {
        tokio::select! {
            biased;
            () = &mut stop => return Ok(Exit::Quit),
            event = keys.next() => {
                match event {
                    Some(Event::Key(key)) if keys::is_suspend(key) => {
                        drop(tty);
                        signal_hook::low_level::raise(signal_hook::consts::SIGTSTP)?;
                        tty = Tty::enter()?;
                        app.forget_terminal();
                    }
                    Some(event) => if let Some(exit) = app.handle(event) { return Ok(exit) },
                    None => return Ok(Exit::Quit),
                }
                // A key is answered on the screen as it stands. What the hub has said since waits for the next frame.
                tty.draw(app)?;
                app.work_if_starved();
            }
            _ = look_at_terminal.tick() => if !io::stdout().is_terminal() { return Ok(Exit::Quit) },
            () = app.work() => {}
        }
        if let Some(launch) = app.launch.take() {
            drop((keys, tty));
            if lend_terminal(app, launch, &mut stop).await? {
                return Ok(Exit::Quit);
            }
            tty = Tty::enter()?;
            keys = Keyboard::open()?;
            app.forget_terminal();
            tty.draw(app)?;
        }
        if app.is_frame_due() {
            app.refresh();
            tty.draw(app)?;
        }
    }
}
