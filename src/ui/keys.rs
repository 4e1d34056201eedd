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
    Undo,
    Promote,
    Start,
    Cordon,
    Uncordon,
    Drain,
    Rebalance,
    Revert,
    Keep,
    Logs,
    Picks,
    Report,
    MarkAll,
    NextPane,
    PreviousPane,
    Zoom,
    Next,
    Previous,
    Mark,
    Menu,
    Matrix,
    Group,
    Problems,
    CopyAdvice,
    NextMatch,
    Events,
    Targets,
    Raw,
    Breakpoint,
    Freeze,
    SendNext,
    Unfreeze,
    /// Sideways, in the matrix.
    Left,
    Right,
}

/// Where the help lists a command.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Section {
    Moving,
    Fleet,
    Lists,
    Rollout,
    Acting,
    Upkeep,
    Reconciler,
}

pub struct Binding {
    pub command: Command,
    /// In the config file, and after `:`.
    pub name: &'static str,
    keys: &'static str,
    pub section: Section,
    /// In the footer.
    pub label: &'static str,
    pub help: &'static str,
    /// Its keys and its name were free in an earlier release, so a user's own use of them comes first.
    pub yields: bool,
}

const fn bind(
    command: Command,
    name: &'static str,
    keys: &'static str,
    section: Section,
    label: &'static str,
    help: &'static str,
) -> Binding {
    Binding { command, name, keys, section, label, help, yields: false }
}

impl Binding {
    const fn yielding(self) -> Self {
        Self { yields: true, ..self }
    }
}

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = {
    use {Command::*, Section::*};
    &[
        bind(Open,         "open",          "enter l right", Moving,     "open",              "open the selected row"),
        bind(Back,         "back",          "esc q h left",  Moving,     "back",              "clear the marks or the filter, or go back; q on the first screen quits"),
        bind(Up,           "up",            "k up",          Moving,     "up",                "up"),
        bind(Down,         "down",          "j down",        Moving,     "down",              "down"),
        bind(PageUp,       "page-up",       "ctrl-b pgup",   Moving,     "page up",           "a page up"),
        bind(PageDown,     "page-down",     "ctrl-f pgdn",   Moving,     "page down",         "a page down"),
        bind(Top,          "top",           "g home",        Moving,     "top",               "to the top"),
        bind(Bottom,       "bottom",        "G end",         Moving,     "bottom",            "to the bottom"),
        bind(NextPane,     "next-pane",     "tab",           Moving,     "pane",              "focus the next pane").yielding(),
        bind(PreviousPane, "previous-pane", "shift-tab",     Moving,     "previous pane",     "focus the previous pane").yielding(),
        bind(Zoom,         "zoom",          "z",             Moving,     "zoom",              "fill the screen with this pane, and let the mouse select text").yielding(),
        bind(Next,         "next",          "]",             Moving,     "next",              "the same screen for the next rollout or cluster").yielding(),
        bind(Previous,     "previous",      "[",             Moving,     "previous",          "the same screen for the previous rollout or cluster").yielding(),
        bind(Filter,       "filter",        "/",             Moving,     "filter",            "filter a list (words, !inverse, -f fuzzy, -l labels), or search YAML"),
        bind(NextMatch,    "next-match",    "n",             Moving,     "next match",        "the next match, or the next drifted field").yielding(),
        bind(Prompt,       "command",       ":",             Moving,     "command",           "go to a screen or a rollout by name; also ctx NAME, plan FILE, pause REASON, resume TAG"),
        bind(Menu,         "menu",          "m",             Moving,     "menu",              "list what can be done here").yielding(),
        bind(Help,         "help",          "?",             Moving,     "help",              "this list"),
        bind(Reconnect,    "reconnect",     "ctrl-r",        Moving,     "reconnect",         "log in again and reload"),
        bind(Quit,         "quit",          "ctrl-c",        Moving,     "quit",              "quit"),
        bind(Rollouts,     "rollouts",      "1",             Fleet,      "rollouts",          "every rollout"),
        bind(Clusters,     "clusters",      "2",             Fleet,      "clusters",          "every cluster: its health, its heartbeat and what is placed on it"),
        bind(Drift,        "drift",         "3",             Fleet,      "drift",             "drift across the fleet"),
        bind(Causes,       "causes",        "4",             Fleet,      "causes",            "causes across the fleet"),
        bind(NextPanel,    "panels",        "5",             Fleet,      "panels",            "the reconciler, the demo or the replay, in turn"),
        bind(Matrix,       "matrix",        "6",             Fleet,      "matrix",            "rollouts by cluster").yielding(),
        bind(Mark,         "mark",          "space",         Lists,      "mark",              "mark a rollout, to pause or resume several at once").yielding(),
        bind(MarkAll,      "mark-all",      "*",             Lists,      "mark all",          "mark every rollout that the filter shows").yielding(),
        bind(Problems,     "problems",      "!",             Lists,      "problems only",     "hide what is healthy and complete").yielding(),
        bind(Group,        "group",         "o",             Lists,      "group by",          "group the rows another way, or change the timeline's window").yielding(),
        bind(SortName,     "sort-name",     "N",             Lists,      "sort by name",      "sort rollouts by name; again to reverse"),
        bind(SortPhase,    "sort-phase",    "S",             Lists,      "sort by phase",     "sort rollouts by phase, worst first"),
        bind(SortAge,      "sort-age",      "A",             Lists,      "sort by age",       "sort rollouts by how long the reason has held"),
        bind(SortProgress, "sort-progress", "P",             Lists,      "sort by progress",  "sort rollouts by progress"),
        bind(Yaml,         "yaml",          "y",             Lists,      "yaml",              "the object's YAML, with Secret values masked"),
        bind(Events,       "events",        "E",             Lists,      "events",            "the object's Kubernetes Events").yielding(),
        bind(Copy,         "copy",          "c",             Lists,      "copy name",         "copy the selected name"),
        bind(CopyAdvice,   "copy-command",  "C",             Lists,      "copy command",      "copy the suggested command").yielding(),
        bind(Targets,      "targets",       "T",             Rollout,    "targets",           "its clusters or pods, with its budget, waves and versions").yielding(),
        bind(Why,          "why",           "w d",           Rollout,    "why",               "its causes, and what to do next"),
        bind(Changes,      "changes",       "D",             Rollout,    "changes",           "what changes between the running version and the latest"),
        bind(Forecast,     "forecast",      "f",             Rollout,    "forecast",          "the coming waves, and when it will be done"),
        bind(WhatIf,       "what-if",       "e",             Rollout,    "what if",           "try other limits; nothing is written"),
        bind(Timeline,     "timeline",      "t",             Rollout,    "timeline",          "its targets over time"),
        bind(History,      "history",       "H",             Rollout,    "history",           "its earlier policies or revisions"),
        bind(Run,          "run",           "R",             Rollout,    "run",               "its staged update run: stages, waits and approvals"),
        bind(Logs,         "logs",          "L",             Rollout,    "log",               "the log of its failing container").yielding(),
        bind(Picks,        "picks",         "K",             Rollout,    "why picked",        "why each cluster is picked, or is not").yielding(),
        bind(Report,       "report",        "i",             Rollout,    "report",            "a write-up of what has happened since the dashboard opened").yielding(),
        bind(Pause,        "pause",         "p",             Acting,     "pause",             "pause; it also ends a step until… or a promotion"),
        bind(Resume,       "resume",        "r",             Acting,     "resume",            "resume"),
        bind(Step,         "step",          "s",             Acting,     "step",              "update the next cluster or pod"),
        bind(StepWave,     "wave",          "W",             Acting,     "step a wave",       "update as many as the saved budget allows"),
        bind(StepHere,     "this",          "x",             Acting,     "step this cluster", "update the selected cluster or pod"),
        bind(StepUntil,    "until",         "u",             Acting,     "step until…",       "step wave by wave, and stop before the targets of a label selector"),
        bind(Approve,      "approve",       "a",             Acting,     "approve",           "approve a staged run's pending stage"),
        bind(Undo,         "undo",          "Z",             Acting,     "undo",              "go back to the last revision that worked").yielding(),
        bind(Promote,      "promote",       "O",             Acting,     "promote…",          "go wave by wave, with a bake and checks after each").yielding(),
        bind(Start,        "start",         "I",             Acting,     "start a run…",      "start a staged update run").yielding(),
        bind(Cordon,       "cordon",        "#",             Upkeep,     "cordon",            "close the selected cluster to new placements").yielding(),
        bind(Uncordon,     "uncordon",      "$",             Upkeep,     "uncordon",          "open it again, and take back its unfinished evictions").yielding(),
        bind(Drain,        "drain",         "J",             Upkeep,     "drain",             "move every rollout off it; when only watching, show what that would do").yielding(),
        bind(Rebalance,    "rebalance",     "=",             Upkeep,     "rebalance",         "have Karmada divide replicas afresh, for a rollout or a cluster").yielding(),
        bind(Revert,       "revert",        "Y",             Upkeep,     "revert",            "put the hub's value of the selected drift back on its cluster").yielding(),
        bind(Keep,         "keep",          "@",             Upkeep,     "keep",              "show the override that keeps the member's value on that cluster alone").yielding(),
        bind(Freeze,       "freeze",        "F",             Reconciler, "freeze loops",      "freeze the loops, so that their writes wait"),
        bind(SendNext,     "send-next",     "X",             Reconciler, "send next",         "send the next pending write"),
        bind(Unfreeze,     "unfreeze",      "U",             Reconciler, "unfreeze",          "let the loops run again"),
        bind(Breakpoint,   "breakpoint",    "b",             Reconciler, "breakpoint",        "freeze the loops before they change what this rollout runs").yielding(),
        bind(Raw,          "raw",           "v",             Reconciler, "raw patch",         "show a write as it is sent, or a Work's whole manifest").yielding(),
    ]
};

/// Keys that the demo and the replay use.
const RESERVED: &str = "V B M + - , . < > ctrl-z";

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
            let is_taken = |key: &str, from: &Binding| {
                from.yields && !changes.contains_key(from.name) && keys.split_whitespace().any(|own| own == key)
            };
            keymap.0.retain(|(key, command)| *command != binding.command && !is_taken(key, self::binding(*command)));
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

const NAMED: [(KeyCode, &str); 13] = [
    (KeyCode::Enter, "enter"),
    (KeyCode::Esc, "esc"),
    (KeyCode::Tab, "tab"),
    (KeyCode::BackTab, "shift-tab"),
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
        assert_eq!(with("pause", "z").unwrap().keys(Command::Zoom).count(), 0);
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
