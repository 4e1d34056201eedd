//! Taking the terminal, and giving it back on every way out.

use std::{
    io::{self, BufWriter, Stdout, Write},
    sync::{
        Once,
        atomic::{AtomicBool, Ordering},
    },
};

use crossterm::{
    clipboard::CopyToClipboard,
    cursor,
    event::{DisableBracketedPaste, EnableBracketedPaste},
    execute,
    style::Print,
    terminal,
};
use ratatui::{Terminal, backend::CrosstermBackend};

use super::{App, signal::Signal};

/// Buttons and the wheel only. crossterm's own command also reports every movement of the mouse.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";

const SAVE_TITLE: &str = "\x1b[22;0t";
const RESTORE_TITLE: &str = "\x1b[23;0t";

static TAKEN: AtomicBool = AtomicBool::new(false);

/// ratatui's own drop prints if it cannot show the cursor, and on a closed terminal that panics. So it is never run.
pub struct Tty(std::mem::ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>);

impl Tty {
    pub fn enter() -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                restore();
                report(panic);
                // A dashboard that has lost a background task would go on showing old data as live.
                std::process::exit(101);
            }));
        });
        // The theme decides about colour. crossterm's handling of NO_COLOR would drop bold and reverse too.
        crossterm::style::force_color_output(true);
        let screen = Self(std::mem::ManuallyDrop::new(Terminal::new(CrosstermBackend::new(
            BufWriter::with_capacity(1 << 16, io::stdout()),
        ))?));
        TAKEN.store(true, Ordering::SeqCst);
        terminal::enable_raw_mode()?;
        execute!(
            io::stdout(),
            terminal::EnterAlternateScreen,
            terminal::Clear(terminal::ClearType::All),
            EnableBracketedPaste,
            Print(SAVE_TITLE),
            Print(MOUSE_ON)
        )?;
        Ok(screen)
    }

    pub fn draw(&mut self, app: &mut App) -> io::Result<()> {
        self.0.draw(|frame| app.draw(frame))?;
        for signal in app.take_signals() {
            match signal {
                Signal::Bell => execute!(io::stdout(), Print('\x07'))?,
                Signal::Notify(text) => execute!(io::stdout(), Print(format!("\x1b]9;{text}\x07")))?,
                Signal::Title(title) => execute!(io::stdout(), terminal::SetTitle(title))?,
                Signal::Mouse(taken) => execute!(io::stdout(), Print(if taken { MOUSE_ON } else { MOUSE_OFF }))?,
                Signal::Copy(text) => execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))?,
            }
        }
        Ok(())
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        restore();
    }
}

fn restore() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        let _ = execute!(
            io::stdout(),
            Print(MOUSE_OFF),
            Print(RESTORE_TITLE),
            DisableBracketedPaste,
            terminal::LeaveAlternateScreen,
            cursor::Show
        );
        let _ = terminal::disable_raw_mode();
        let _ = io::stdout().flush();
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{server::eventually, terminal::Terminal};

    /// Runs itself again on a pseudo-terminal, to panic there.
    #[test]
    fn a_panic_in_any_thread_restores_the_terminal_and_ends_the_program() {
        if std::env::var_os("PANIC_HERE").is_some() {
            let _screen = super::Tty::enter().unwrap();
            return drop(std::thread::spawn(|| panic!("on purpose")).join());
        }
        let arguments = ["--nocapture", "a_panic_in_any_thread"].map(String::from);
        let mut terminal = Terminal::start(
            &std::env::current_exe().unwrap(),
            &arguments,
            &[("PANIC_HERE".to_owned(), "1".to_owned())],
            80,
            24,
        );
        assert_eq!(terminal.wait_for("on purpose").exit_code(), 101);
        eventually("the terminal to be restored", || terminal.is_restored().then_some(()));
        assert!(terminal.raw().contains("\x1b[?1049h"));
    }
}
