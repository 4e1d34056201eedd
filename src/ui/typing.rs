//! Tells a key that is meant from a letter of a word, for the few keys that write with no question.

use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent};
use tokio::time::Instant;

use super::keys::Command;

/// Letters that follow each other faster than this are a word.
const BETWEEN_LETTERS: Duration = Duration::from_millis(350);

#[derive(Default)]
pub struct Typing {
    last_key: Option<Instant>,
    is_in_word: bool,
    /// It counts unless another letter follows it by then.
    held: Option<(Command, Instant)>,
    /// It has just counted, and no other key has come since.
    repeats: Option<Command>,
}

pub enum Meant {
    /// The key is meant now. For a repeated key, so was the one before it.
    Times(usize),
    NotYet,
    Letter,
}

impl Typing {
    /// For every key. `write` is the command that it stands for, if that writes with no question.
    pub fn press(&mut self, key: KeyEvent, write: Option<Command>) -> Meant {
        let now = Instant::now();
        let is_quick = self.last_key.replace(now).is_some_and(|last| now - last < BETWEEN_LETTERS);
        let held = self.held.take().map(|(command, _)| command);
        self.is_in_word &= is_quick && key.code != KeyCode::Enter;
        match write {
            Some(_) if held == write || self.repeats == write => {
                self.repeats = write;
                Meant::Times(1 + usize::from(held.is_some()))
            }
            Some(command) if !self.is_in_word && held.is_none() => {
                self.held = Some((command, now + BETWEEN_LETTERS));
                self.repeats = None;
                Meant::NotYet
            }
            _ => {
                let is_letter = matches!(key.code, KeyCode::Char(c) if c.is_alphabetic() && !"jk".contains(c));
                self.is_in_word |= is_letter || held.is_some();
                self.repeats = None;
                if write.is_some() { Meant::Letter } else { Meant::Times(1) }
            }
        }
    }

    /// An answer to a question is no part of a word.
    pub fn end_word(&mut self) {
        self.is_in_word = false;
    }

    pub fn due(&self) -> Option<Instant> {
        self.held.map(|(_, due)| due)
    }

    pub fn take_held(&mut self) -> Option<Command> {
        self.repeats = self.held.take().map(|(command, _)| command);
        self.repeats
    }
}
