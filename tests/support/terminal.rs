//! A program on a real pseudo-terminal, with its screen parsed.

use std::{
    io::{Read, Write},
    path::Path,
    sync::{Arc, Condvar, Mutex},
    time::Instant,
};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

use super::server::{PATIENCE, eventually};

pub const ENTER: &str = "\r";
/// Escape in the unambiguous encoding, which cannot merge with the next key into Alt.
pub const ESCAPE: &str = "\x1b[27u";

struct Output {
    parser: vt100::Parser,
    raw: Vec<u8>,
}

pub struct Terminal {
    output: Arc<(Mutex<Output>, Condvar)>,
    input: Arc<Mutex<Box<dyn Write + Send>>>,
    master: Box<dyn MasterPty + Send>,
    child: Box<dyn Child + Send + Sync>,
}

impl Terminal {
    pub fn start(program: &Path, arguments: &[String], env: &[(String, String)], columns: u16, rows: u16) -> Self {
        let pair =
            portable_pty::native_pty_system().openpty(PtySize { rows, cols: columns, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new(program);
        command.args(arguments);
        command.cwd(std::env::current_dir().unwrap());
        command.env_clear();
        command.env("TERM", "xterm-256color");
        command.env("LANG", "C.UTF-8");
        env.iter().for_each(|(name, value)| command.env(name, value));
        let child = pair.slave.spawn_command(command).unwrap();
        let output = Arc::new((
            Mutex::new(Output { parser: vt100::Parser::new(cells(rows), cells(columns), 0), raw: Vec::new() }),
            Condvar::new(),
        ));
        let mut reader = pair.master.try_clone_reader().unwrap();
        let shared = output.clone();
        let input = Arc::new(Mutex::new(pair.master.take_writer().unwrap()));
        let answers = Arc::downgrade(&input);
        std::thread::spawn(move || {
            let mut chunk = [0; 1 << 16];
            while let Ok(length @ 1..) = reader.read(&mut chunk) {
                let Ok(mut output) = shared.0.lock() else { return };
                output.parser.process(&chunk[..length]);
                output.raw.extend_from_slice(&chunk[..length]);
                shared.1.notify_all();
                // Other programs ask where the cursor is and what the terminal can do, and wait to be told.
                for (question, answer) in [("\x1b[6n", "\x1b[1;1R"), ("\x1b[c", "\x1b[?62c")] {
                    if memchr::memmem::find(&chunk[..length], question.as_bytes()).is_some()
                        && let Some(input) = answers.upgrade()
                    {
                        let _ = input.lock().unwrap().write_all(answer.as_bytes());
                    }
                }
            }
        });
        Self { output, input, master: pair.master, child }
    }

    pub fn screen(&self) -> vt100::Screen {
        self.output.0.lock().unwrap().parser.screen().clone()
    }

    pub fn text(&self) -> String {
        rows(&self.screen())
    }

    /// Every byte that the program has written.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.output.0.lock().unwrap().raw).into_owned()
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.input.lock().unwrap().write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Answers the question on screen, once a person could have read it.
    pub fn confirm(&mut self) -> &mut Self {
        std::thread::sleep(std::time::Duration::from_millis(700));
        self.press("y")
    }

    pub fn resize(&mut self, columns: u16, rows: u16) {
        self.output.0.lock().unwrap().parser.screen_mut().set_size(cells(rows), cells(columns));
        self.master.resize(PtySize { rows, cols: columns, ..PtySize::default() }).unwrap();
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, holds: impl Fn(&str) -> bool) -> &mut Self {
        let deadline = Instant::now() + PATIENCE;
        let mut output = self.output.0.lock().unwrap();
        loop {
            let text = rows(output.parser.screen());
            if holds(&text) {
                break;
            }
            if Instant::now() >= deadline {
                drop(output);
                panic!("the screen never showed {what}:\n{text}");
            }
            output = self.output.1.wait_timeout(output, deadline.saturating_duration_since(Instant::now())).unwrap().0;
        }
        drop(output);
        self
    }

    #[track_caller]
    pub fn wait_for(&mut self, words: &str) -> &mut Self {
        self.wait_until(words, |text| text.contains(words))
    }

    /// Waits for one line that holds all of `parts`.
    #[track_caller]
    pub fn wait_for_line(&mut self, parts: &[&str]) -> &mut Self {
        self.wait_until(&parts.join(" … "), |text| {
            text.lines().any(|line| parts.iter().all(|part| line.contains(part)))
        })
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        eventually("the program to exit", || self.child.try_wait().unwrap()).exit_code()
    }

    /// Whether the terminal is as a shell expects it: main screen, cursor, no mouse reports, line editing.
    pub fn is_restored(&self) -> bool {
        let screen = self.screen();
        let cooked =
            self.master.get_termios().is_some_and(|termios| format!("{:?}", termios.local_flags).contains("ICANON"));
        cooked
            && !screen.alternate_screen()
            && !screen.hide_cursor()
            && !screen.bracketed_paste()
            && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
    }
}

fn cells(count: u16) -> std::num::NonZeroU16 {
    count.try_into().unwrap()
}

fn rows(screen: &vt100::Screen) -> String {
    screen.rows(0, screen.size().1.get()).collect::<Vec<_>>().join("\n")
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
