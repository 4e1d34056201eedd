//! The question that comes before a cordon, a drain, a rebalancing or the reverting of drift.

use crossterm::event::KeyEvent;
use ratatui::layout::Rect;

use super::{
    confirm::question,
    window::{self, Reply, Window},
};
use crate::{
    actions::upkeep::{Drain, Outlook, Rebalance, Upkeep},
    page::{Line, Page, Tone, parts},
    rollout::wording::rehearsal::{self, Detail},
    ui::{context::Context, widgets::Canvas},
};

pub struct UpkeepQuestion {
    /// Tells its answer from that for a question that was cancelled.
    pub number: u64,
    pub upkeep: Upkeep,
    /// `None` while it is being worked out.
    pub outlook: Option<Outlook>,
    pub window: Window,
}

impl UpkeepQuestion {
    pub fn new(number: u64, upkeep: Upkeep) -> Self {
        Self { number, upkeep, outlook: None, window: Window::default() }
    }

    /// What a habit of pressing `y` must not do.
    fn is_forced(&self) -> bool {
        matches!(
            self.upkeep,
            Upkeep::Drain(Drain { force: true, .. }) | Upkeep::Rebalance(Rebalance { force: true, .. })
        )
    }

    pub fn press(&self, key: KeyEvent) -> Reply {
        let agrees = window::is_key(key, if self.is_forced() { '!' } else { 'y' });
        match &self.outlook {
            None if agrees => Reply::TooSoon,
            Some(outlook) if agrees && outlook.has_work() => self.window.agree(),
            Some(outlook) if outlook.can_be_forced && window::is_key(key, 'f') => Reply::Force,
            _ => Reply::Cancel,
        }
    }

    pub fn draw(&mut self, canvas: &mut Canvas, body: Rect, cx: &Context) {
        let Some(outlook) = &self.outlook else {
            let mut page = Page::titled(Line::of(Tone::Strong, "One moment"));
            page.text(Tone::Plain, "Working out what it would do…");
            // The question itself has not been seen yet, so this is drawn in a window of its own.
            return Window::of(page, window::keys(&[("esc", "cancel")])).draw(canvas, body, 90);
        };
        if self.window.document.page.head.is_empty() {
            let detail = if matches!(self.upkeep, Upkeep::Revert(_)) { Detail::WithDiffs } else { Detail::Brief };
            let mut page = Page {
                head: vec![question(&outlook.summary, cx)],
                ..rehearsal::page("", &outlook.notes, &outlook.rehearsals, detail)
            };
            rehearsal::add_left(&mut page, "It leaves", &outlook.left);
            if !outlook.writes.is_empty() {
                page.heading("Writes");
                parts::writes(&mut page, &outlook.writes, false);
            }
            let agree = if self.is_forced() { ("!", "do it all the same") } else { ("y", self.upkeep.verb()) };
            let force = outlook.can_be_forced.then_some(("f", "see it forced"));
            let keys: Vec<_> =
                outlook.has_work().then_some(agree).into_iter().chain(force).chain([("n", "cancel")]).collect();
            self.window = Window::of(page, window::keys(&keys));
        }
        self.window.draw(canvas, body, 110);
    }
}
