//! The whole dashboard, with keys in and text out.

use std::{sync::Arc, time::Duration};

use crossterm::event::{Event, KeyCode};
use ratatui::{Terminal, backend::TestBackend, buffer::Buffer};
use rollscope::{
    cluster::{Clock, dump::Dump},
    observe::{Health, Observer},
    state::Scope,
    ui::{App, Dashboard, Keymap, Origin, Theme},
};

use crate::support::samples::Sample;

pub struct Driver {
    app: App,
    runtime: tokio::runtime::Runtime,
}

impl Driver {
    pub fn on(sample: &Sample) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (dump, clock) = (Dump::open(&sample.path()).unwrap(), Clock::stopped_at(sample.now.parse().unwrap()));
        let observer = runtime.block_on(async { Observer::start(Arc::new(dump), clock, Scope::Everything, 300) });
        let app = App::new(Dashboard {
            observer,
            name: "hub".to_owned(),
            origin: Origin::Dump,
            operator: None,
            panels: Vec::new(),
            contexts: Vec::new(),
            open: None,
            notice: None,
            theme: Theme::default(),
            keymap: Keymap::default(),
        });
        let mut driver = Self { app, runtime };
        driver.draw(80, 24);
        driver
    }

    /// Waits for whatever the screen has asked of the hub.
    pub fn draw(&mut self, width: u16, height: u16) -> Buffer {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        self.runtime.block_on(async {
            terminal.draw(|frame| self.app.draw(frame)).unwrap();
            while self.app.observer.health() == Health::Loading || self.app.observer.is_behind() {
                self.app.observer.wait().await;
                self.app.catch_up(Duration::from_secs(9));
                self.app.refresh();
            }
            terminal.draw(|frame| self.app.draw(frame)).unwrap().buffer.clone()
        })
    }

    /// A line feed is Enter and `~` is Escape.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            let code = match key {
                '\n' => KeyCode::Enter,
                '~' => KeyCode::Esc,
                key => KeyCode::Char(key),
            };
            self.app.handle(Event::Key(code.into()));
            self.draw(80, 24);
        }
        self
    }

    pub fn text(&mut self, width: u16, height: u16) -> String {
        let screen = self.draw(width, height);
        let rows = screen.content.chunks(width.into());
        rows.map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>().trim_end().to_owned() + "\n").collect()
    }
}
