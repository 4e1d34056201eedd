//! The one table that the footer, the help and key dispatch all come from.

use std::collections::BTreeMap;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::api::Problem;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Command {
    Open,
    Back,
    Quit,
    Help,
    Filter,
    Prompt,
    Up,
    Down,
    PageUp,
    PageDown,
    Top,
    Bottom,
    Rollouts,
    Clusters,
    Drift,
    Causes,
    NextPanel,
    Why,
    Yaml,
    Changes,
    History,
    Run,
    Timeline,
    Forecast,
    WhatIf,
    Copy,
    SortName,
    SortPhase,
    SortAge,
    SortProgress,
    Reconnect,
    Pause,
    Step,
    StepWave,
    StepHere,
    StepUntil,
    Resume,
    Approve,
}

/// Where a command works.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Needs {
    Nothing,
    Overview,
    Rollout,
    Control,
}

pub struct Binding {
    pub command: Command,
    pub name: &'static str,
    keys: &'static str,
    pub needs: Needs,
    pub help: &'static str,
}

const fn bind(command: Command, name: &'static str, keys: &'static str, needs: Needs, help: &'static str) -> Binding {
    Binding { command, name, keys, needs, help }
}

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = {
    use {Command::*, Needs::*};
    &[
        bind(Open,         "open",          "enter l right",  Nothing,  "drill into the selected row"),
        bind(Back,         "back",          "esc q h left",   Nothing,  "clear the filter, or go back; q on the first screen quits"),
        bind(Quit,         "quit",          "ctrl-c",         Nothing,  "quit"),
        bind(Help,         "help",          "?",              Nothing,  "this page"),
        bind(Filter,       "filter",        "/",              Nothing,  "filter rows: words, !inverse, -f fuzzy, -l labels"),
        bind(Prompt,       "command",       ":",              Nothing,  "a command: a screen, a rollout, ctx NAME, pause REASON, q"),
        bind(Up,           "up",            "k up",           Nothing,  "up"),
        bind(Down,         "down",          "j down",         Nothing,  "down"),
        bind(PageUp,       "page-up",       "ctrl-b pgup",    Nothing,  "a page up"),
        bind(PageDown,     "page-down",     "ctrl-f pgdn",    Nothing,  "a page down"),
        bind(Top,          "top",           "g home",         Nothing,  "to the top"),
        bind(Bottom,       "bottom",        "G end",          Nothing,  "to the bottom"),
        bind(Rollouts,     "rollouts",      "1",              Nothing,  "the overview"),
        bind(Clusters,     "clusters",      "2",              Nothing,  "clusters: health, heartbeat and what is placed"),
        bind(Drift,        "drift",         "3",              Nothing,  "drift across the fleet"),
        bind(Causes,       "causes",        "4",              Nothing,  "causes across the fleet"),
        bind(NextPanel,    "panels",        "5",              Nothing,  "the reconciler, demo or replay screen, in turn"),
        bind(Yaml,         "yaml",          "y",              Nothing,  "the object's YAML, with Secret values masked"),
        bind(Copy,         "copy",          "c",              Nothing,  "copy the selected name"),
        bind(Reconnect,    "reconnect",     "ctrl-r",         Nothing,  "log in again and reload"),
        bind(SortName,     "sort-name",     "N",              Overview, "sort by name; again to reverse"),
        bind(SortPhase,    "sort-phase",    "S",              Overview, "sort by phase, worst first"),
        bind(SortAge,      "sort-age",      "A",              Overview, "sort by how long the reason has held"),
        bind(SortProgress, "sort-progress", "P",              Overview, "sort by progress"),
        bind(Why,          "why",           "w d",            Rollout,  "causes, and what to do next"),
        bind(Changes,      "changes",       "D",              Rollout,  "what changes between the running revision and the latest"),
        bind(Forecast,     "forecast",      "f",              Rollout,  "the coming waves and the ETA"),
        bind(WhatIf,       "what-if",       "e",              Rollout,  "try other limits; nothing is written"),
        bind(Timeline,     "timeline",      "t",              Rollout,  "targets over time, and what changed when"),
        bind(History,      "history",       "H",              Rollout,  "earlier policies or revisions"),
        bind(Run,          "run",           "R",              Rollout,  "the staged update run: stages, waits and approvals"),
        bind(Pause,        "pause",         "p",              Control,  "pause; also stops a run to a breakpoint"),
        bind(Step,         "step",          "s",              Control,  "move the next target"),
        bind(Resume,       "resume",        "r",              Control,  "resume"),
        bind(StepWave,     "wave",          "W",              Control,  "move as many as the saved budget allows"),
        bind(StepHere,     "this",          "x",              Control,  "move the selected target"),
        bind(StepUntil,    "until",         "u",              Control,  "step wave by wave up to a label selector"),
        bind(Approve,      "approve",       "a",              Control,  "approve a staged run's pending gate"),
    ]
};

/// Keys that the reconciler, the demo and the replay use.
const RESERVED: &str = "F X U V B M + - space , . < > ctrl-z";

#[derive(Debug, Clone)]
pub struct Keymap(Vec<(String, Command)>);

impl Default for Keymap {
    fn default() -> Self {
        Self(
            BINDINGS
                .iter()
                .flat_map(|binding| binding.keys.split(' ').map(|key| (key.to_owned(), binding.command)))
                .collect(),
        )
    }
}

impl Keymap {
    /// `changes` gives commands, by name, other keys in place of their own.
    pub fn with(changes: &BTreeMap<String, String>) -> Result<Self, Problem> {
        let mut keymap = Self::default();
        for (name, keys) in changes {
            let names = || BINDINGS.iter().map(|binding| binding.name).collect::<Vec<_>>().join(", ");
            let binding = BINDINGS.iter().find(|binding| binding.name == name).ok_or_else(|| {
                Problem::new(format!("there is no command {name} to bind"), format!("choose from {}", names()))
            })?;
            keymap.0.retain(|(_, command)| *command != binding.command);
            keymap.0.extend(keys.split_whitespace().map(|key| (key.to_owned(), binding.command)));
        }
        for (position, (key, _)) in keymap.0.iter().enumerate() {
            if key.trim_start_matches("ctrl-").chars().count() != 1 && !NAMED.iter().any(|(_, name)| name == key) {
                return Err(Problem::new(
                    format!("{key} is not a key"),
                    "write one character, ctrl- and a letter, or a name such as enter, esc, tab or pgdn",
                ));
            }
            if keymap.0[..position].iter().any(|(earlier, _)| earlier == key)
                || RESERVED.split(' ').any(|reserved| reserved == key)
            {
                return Err(Problem::new(
                    format!("the key {key} is bound twice"),
                    "give one of its commands another key; `?` in the dashboard lists them",
                ));
            }
        }
        Ok(keymap)
    }

    pub fn command(&self, key: KeyEvent) -> Option<Command> {
        let name = key_name(key)?;
        self.0.iter().find(|(bound, _)| *bound == name).map(|(_, command)| *command)
    }

    pub fn keys(&self, command: Command) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(_, bound)| *bound == command).map(|(key, _)| key.as_str())
    }
}

pub fn binding(command: Command) -> &'static Binding {
    BINDINGS.iter().find(|binding| binding.command == command).unwrap_or(&BINDINGS[0])
}

const NAMED: [(KeyCode, &str); 12] = [
    (KeyCode::Enter, "enter"),
    (KeyCode::Esc, "esc"),
    (KeyCode::Tab, "tab"),
    (KeyCode::Up, "up"),
    (KeyCode::Down, "down"),
    (KeyCode::Left, "left"),
    (KeyCode::Right, "right"),
    (KeyCode::PageUp, "pgup"),
    (KeyCode::PageDown, "pgdn"),
    (KeyCode::Home, "home"),
    (KeyCode::End, "end"),
    (KeyCode::Char(' '), "space"),
];

fn key_name(key: KeyEvent) -> Option<String> {
    match (NAMED.iter().find(|(code, _)| *code == key.code), key.code) {
        (Some((_, name)), _) => Some((*name).to_owned()),
        (None, KeyCode::Char(c)) if key.modifiers.contains(KeyModifiers::CONTROL) => Some(format!("ctrl-{c}")),
        (None, KeyCode::Char(c)) => Some(c.to_string()),
        _ => None,
    }
}

pub fn is_suspend(key: KeyEvent) -> bool {
    key.is_press() && key_name(key).as_deref() == Some("ctrl-z")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_can_be_moved_but_not_shared() {
        let with = |name: &str, keys: &str| Keymap::with(&BTreeMap::from([(name.to_owned(), keys.to_owned())]));
        assert_eq!(with("pause", "ctrl-p").unwrap().command(KeyCode::Char('p').into()), None);
        assert_eq!(with("pause", "z").unwrap().command(KeyCode::Char('z').into()), Some(Command::Pause));
        for (name, keys) in [("pause", "y"), ("pause", "F"), ("pause", "shift"), ("paws", "z")] {
            assert!(with(name, keys).is_err(), "{name} {keys}");
        }
    }

    #[test]
    fn the_manual_lists_every_command() {
        let manual = include_str!("../../docs/dashboard.md");
        for binding in BINDINGS {
            assert!(manual.contains(&format!("`{}`", binding.name)), "{}", binding.name);
        }
    }
}
