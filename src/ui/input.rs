//! Turns keys and the mouse into commands.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};

use super::{
    App, Exit,
    app::Outdated,
    keys::{Command, LOG_KEYS},
    place::{Place, Subject},
    popups::{Pending, Popup, Reply},
    prompt::Purpose,
    typing::Meant,
    widgets::{Hit, MAIN, Motion},
};
use crate::{
    api::RolloutRef,
    observe::Selection,
    page::{Line, Tone},
};

impl App {
    pub fn handle(&mut self, event: Event) -> Option<Exit> {
        match event {
            Event::Key(key) if !key.is_release() => return self.press(key),
            Event::Mouse(mouse) => return self.point(mouse),
            // Outside the prompt a paste is dropped, so that its letters never act as keys.
            Event::Paste(pasted) => self.paste(&pasted),
            _ => {}
        }
        None
    }

    fn press(&mut self, key: KeyEvent) -> Option<Exit> {
        let command = self.dashboard.keymap.command(key);
        let has_control = key.modifiers.contains(KeyModifiers::CONTROL);
        if command == Some(Command::Quit) && (self.prompt.is_none() || has_control) {
            // Pressed again, it answers its own question.
            let is_asked = matches!(self.popup, Some(Popup::Ask(Pending::Leave(_), _)));
            return if is_asked { Some(Exit::Quit) } else { self.leave(Exit::Quit) };
        }
        let is_free = self.prompt.is_none() && !matches!(&self.popup, Some(popup) if popup.is_question());
        let write = command.filter(|command| is_free && self.writes_unasked(*command));
        let meant = self.typing.press(key, write);
        self.message = None;
        self.alerts.clear_those_read();
        self.pacing.note_key();
        match (write, meant) {
            (None, _) => {}
            (Some(command), Meant::Times(times)) => return (0..times).find_map(|_| self.run(command)),
            (Some(_), Meant::NotYet) => {
                self.meant_write = self.shown_next_write.clone();
                self.popup = None;
                return None;
            }
            (Some(_), Meant::Letter) => {
                self.say(Line::plain(
                    "That looked like a part of a word, so nothing was written. Press the key by itself.",
                ));
                return None;
            }
        }
        if self.prompt.is_some() {
            return self.type_in(key);
        }
        if let Some(popup) = &mut self.popup {
            match popup.press(key, command) {
                Reply::Stay => {}
                Reply::Close => self.popup = None,
                Reply::Cancel => {
                    self.popup = None;
                    self.say(Line::plain("Cancelled, as the question does not know that key. Nothing was written."));
                }
                Reply::TooSoon => {
                    self.say(Line::of(Tone::Warning, "That came before the question could be read. Press it again."))
                }
                Reply::Propose(action) => self.propose(action),
                Reply::Run(command) => {
                    self.popup = None;
                    return self.run(command);
                }
                Reply::EditReason(reason) => self.ask(Purpose::Reason, reason),
                Reply::EditTag(tag) => self.ask(Purpose::Tag, tag),
                Reply::TogglePruning => self.toggle_pruning(),
                Reply::Force => self.force_upkeep(),
                Reply::Confirm => {
                    self.typing.end_word();
                    return self.confirm();
                }
            }
            return None;
        }
        let is_chosen = self.dashboard.keymap.is_chosen(key);
        if let KeyCode::Char(key) = key.code
            && !has_control
            && !is_chosen
        {
            let of_log = LOG_KEYS.iter().find(|(own, ..)| *own == key && matches!(self.place(), Place::Log(..)));
            if let Some((_, command, _)) = of_log {
                return self.run(*command);
            }
            if self.press_on_panel(key) {
                return None;
            }
        }
        let in_matrix = matches!(self.place(), Place::Matrix(_)) && self.screen().0.panes().focus == MAIN;
        match (command?, key.code) {
            (Command::Back, KeyCode::Char('h') | KeyCode::Left) if in_matrix => self.run(Command::Left),
            (Command::Open, KeyCode::Char('l') | KeyCode::Right) if in_matrix => self.run(Command::Right),
            (Command::Open, KeyCode::Char('l')) if matches!(self.subject().opens, Some(Place::Pods(..))) => {
                self.run(Command::Logs)
            }
            (Command::Back, KeyCode::Char('q')) => (!self.go_back()).then(|| self.leave(Exit::Quit))?,
            (command, _) => self.run(command),
        }
    }

    /// The keys of the loops write with no question, so a letter of a word must not be taken for one.
    fn writes_unasked(&self, command: Command) -> bool {
        let is_of_stepper =
            *self.place() == Place::Reconciler && matches!(command, Command::StepHere | Command::StepUntil);
        self.dashboard.reconciler.is_some()
            && (is_of_stepper || matches!(command, Command::SendNext | Command::Unfreeze | Command::Breakpoint))
    }

    /// No letter has followed the key, so it was meant.
    pub(super) fn run_held(&mut self) {
        self.pacing.behind = true;
        self.pacing.next_frame = tokio::time::Instant::now();
        self.shown_next_write = self.meant_write.take();
        self.typing.take_held().and_then(|command| self.run(command));
    }

    fn press_on_panel(&mut self, key: char) -> bool {
        let Some(panel) =
            self.dashboard.panels.iter().find(|panel| panel.keys().iter().any(|own| own.key == key)).cloned()
        else {
            return false;
        };
        let Subject { rollout, name, .. } = self.subject();
        let cluster = name.filter(|_| rollout.as_ref().is_none_or(|rollout| rollout.kind.targets_clusters()));
        self.screen().0.panes().cursor.held = true;
        self.say(panel.press(key, &Selection { rollout, cluster }));
        true
    }

    /// A click selects. It never opens a row, and never confirms.
    fn point(&mut self, mouse: MouseEvent) -> Option<Exit> {
        let hit =
            self.hits.iter().rfind(|(area, _)| area.contains((mouse.column, mouse.row).into())).map(|(_, hit)| *hit);
        let lines = match mouse.kind {
            MouseEventKind::ScrollUp => -3,
            MouseEventKind::ScrollDown => 3,
            MouseEventKind::Down(MouseButton::Left) if self.prompt.is_none() => 0,
            _ => return None,
        };
        self.pacing.note_key();
        self.outdate(Outdated::Previews);
        if let Some(popup) = &mut self.popup {
            popup.shift(Motion::Lines(lines));
            return None;
        }
        let panes = self.screen().0.panes();
        match hit {
            Some(Hit::Pane(pane) | Hit::Row(pane, _)) if lines != 0 => panes.shift_pane(pane, Motion::Lines(lines)),
            _ if lines != 0 => panes.shift(Motion::Lines(lines)),
            Some(Hit::Tab(command)) => return self.run(command),
            Some(Hit::Pane(pane)) => panes.focus_on(pane),
            Some(Hit::Row(pane, row)) => panes.click(pane, row),
            None => {}
        }
        None
    }

    /// Undoes one thing. Returns whether there was anything left to undo.
    pub(super) fn go_back(&mut self) -> bool {
        self.outdate(Outdated::Order);
        let shows_marks = self.shows_marks() && !self.marks.is_empty();
        let panes = self.screen().0.panes();
        if panes.zoomed {
            panes.zoomed = false;
        } else if shows_marks {
            self.marks.clear();
        } else if !panes.query().is_empty() {
            self.set_query(String::new());
        } else if self.stack.is_empty() {
            return false;
        } else {
            self.close();
        }
        true
    }

    pub(super) fn shows_marks(&self) -> bool {
        matches!(self.place(), Place::Overview | Place::Matrix(_))
    }

    /// The marked rollouts where marks are shown, or else the selected one.
    pub(super) fn acted_on(&mut self) -> Vec<RolloutRef> {
        if self.shows_marks() && !self.marks.is_empty() {
            self.marks.keys().cloned().collect()
        } else {
            self.subject().rollout.into_iter().collect()
        }
    }

    pub(super) fn set_query(&mut self, query: String) {
        if *self.place() == Place::Reconciler && self.screen().0.panes().focus == MAIN {
            self.queue_filter.clone_from(&query);
        }
        *self.screen().0.panes().query() = query;
        self.outdate(Outdated::Order);
    }
}
