//! The whole dashboard, with keys in and text out.

use std::sync::Arc;

use crossterm::event::{Event, KeyCode, KeyModifiers, MouseEvent, MouseEventKind};
use ratatui::{Terminal, backend::TestBackend, buffer::Buffer};
use rollscope::{
    cluster::{Clock, dump::Dump},
    observe::{Observer, Sources},
    state::Scope,
    ui::{App, Dashboard, Origin, Theme},
};

use crate::support::samples::Sample;

pub struct Driver {
    app: App,
    runtime: tokio::runtime::Runtime,
    pub size: (u16, u16),
}

impl Driver {
    pub fn on(sample: &Sample) -> Self {
        Self::themed(sample, Theme::default())
    }

    pub fn themed(sample: &Sample, theme: Theme) -> Self {
        Self::start(async { Dashboard { theme, ..watching(Dump::open(&sample.path()).unwrap(), sample.now) } })
    }

    /// The runtime's time is paused, so no test waits for the cursor to rest.
    pub fn start(dashboard: impl Future<Output = Dashboard>) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
        let app = runtime.block_on(async { App::new(dashboard.await) });
        let mut driver = Self { app, runtime, size: (80, 24) };
        driver.draw();
        driver
    }

    /// Waits for whatever the screen has asked of the hub.
    pub fn draw(&mut self) -> Buffer {
        let mut terminal = Terminal::new(TestBackend::new(self.size.0, self.size.1)).unwrap();
        self.runtime.block_on(async {
            loop {
                let screen = terminal.draw(|frame| self.app.draw(frame)).unwrap().buffer.clone();
                if self.app.is_settled() {
                    return screen;
                }
                while !self.app.is_frame_due() && !self.app.is_settled() {
                    self.app.work().await;
                }
                self.app.refresh();
            }
        })
    }

    fn send(&mut self, event: Event) {
        self.runtime.block_on(async { self.app.handle(event) });
        self.draw();
    }

    /// A line feed is Enter and `~` is Escape.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            let code = match key {
                '\n' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '~' => KeyCode::Esc,
                key => KeyCode::Char(key),
            };
            // A person reads a question before answering it, and does not type the keys of the loops as a word.
            if "y!AXUbxu".contains(key) {
                self.rest();
            }
            self.send(Event::Key(code.into()));
        }
        self
    }

    /// For long enough that the next key starts a new word.
    pub fn rest(&mut self) -> &mut Self {
        self.runtime.block_on(tokio::time::advance(std::time::Duration::from_millis(600)));
        self
    }

    /// With this many milliseconds between two keys, in which the dashboard works and draws.
    pub fn type_at_speed(&mut self, text: &str, mut gap: impl FnMut() -> u64) -> &mut Self {
        let mut terminal = Terminal::new(TestBackend::new(self.size.0, self.size.1)).unwrap();
        self.runtime.block_on(async {
            for key in text.chars() {
                self.app.handle(Event::Key(KeyCode::Char(key).into()));
                terminal.draw(|frame| self.app.draw(frame)).unwrap();
                let next = tokio::time::Instant::now() + std::time::Duration::from_millis(gap());
                while tokio::time::timeout_at(next, self.app.work()).await.is_ok() {
                    if self.app.is_frame_due() {
                        self.app.refresh();
                        terminal.draw(|frame| self.app.draw(frame)).unwrap();
                    }
                }
            }
        });
        self.draw();
        self
    }

    /// Repeats a key 30 times a second, with a frame for each, as a keyboard does.
    pub fn hold(&mut self, key: char, times: usize) -> &mut Self {
        let mut terminal = Terminal::new(TestBackend::new(self.size.0, self.size.1)).unwrap();
        self.runtime.block_on(async {
            for _ in 0..times {
                self.app.handle(Event::Key(KeyCode::Char(key).into()));
                terminal.draw(|frame| self.app.draw(frame)).unwrap();
                let next = tokio::time::Instant::now() + std::time::Duration::from_millis(33);
                while tokio::time::timeout_at(next, self.app.work()).await.is_ok() && !self.app.is_frame_due() {}
                tokio::time::sleep_until(next).await;
            }
        });
        self
    }

    /// On the first place where the screen shows `words`.
    pub fn point(&mut self, kind: MouseEventKind, words: &str) -> &mut Self {
        let text = self.text();
        let found =
            text.lines().zip(0..).find_map(|(line, row)| Some((line[..line.find(words)?].chars().count() as u16, row)));
        let (column, row) = found.unwrap_or_else(|| panic!("no {words} in\n{text}"));
        self.send(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }));
        self
    }

    pub fn sized(&mut self, width: u16, height: u16) -> &mut Self {
        self.size = (width, height);
        self.draw();
        self
    }

    pub fn text(&mut self) -> String {
        let screen = self.draw();
        let rows = screen.content.chunks(self.size.0.into());
        rows.map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>().trim_end().to_owned() + "\n").collect()
    }

    /// The frame that answers a key, before anything that it asks for has come.
    pub fn glimpse(&mut self, key: char) -> String {
        let mut terminal = Terminal::new(TestBackend::new(self.size.0, self.size.1)).unwrap();
        self.runtime.block_on(async {
            self.app.handle(Event::Key(KeyCode::Char(key).into()));
            terminal.draw(|frame| self.app.draw(frame)).unwrap();
        });
        terminal.backend().to_string()
    }

    /// After the keys, each of `lines` has all its parts on one line of the screen.
    #[track_caller]
    pub fn expect(&mut self, keys: &str, lines: &[&[&str]]) -> &mut Self {
        let screen = self.press(keys).text();
        for parts in lines {
            assert!(
                screen.lines().any(|line| parts.iter().all(|part| line.contains(part))),
                "no line with {parts:?} in\n{screen}"
            );
        }
        self
    }
}

pub fn watching(dump: Dump, now: &str) -> Dashboard {
    let observer = Observer::start(
        Sources::hub_only(Arc::new(dump.dated()), Clock::stopped_at(now.parse().unwrap()), 300),
        Scope::Everything,
    );
    Dashboard::new(observer, "hub".to_owned(), Origin::Dump)
}
