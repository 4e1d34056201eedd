//! The one table that the footer, the help and key dispatch all come from.

use std::collections::BTreeMap;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::own_commands::OwnCommand;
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
    Wide,
    Save,
    /// Sideways, in the matrix.
    Left,
    Right,
    /// These three are for a log, where they have the keys that k9s gives them.
    OtherRun,
    Autoscroll,
    Wrap,
    /// One of the user's own, by its place in `Keymap::own`.
    Own(usize),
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
}

const fn bind(
    command: Command,
    name: &'static str,
    keys: &'static str,
    section: Section,
    label: &'static str,
    help: &'static str,
) -> Binding {
    Binding { command, name, keys, section, label, help }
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
        bind(NextPane,     "next-pane",     "tab",           Moving,     "pane",              "focus the next pane"),
        bind(PreviousPane, "previous-pane", "shift-tab",     Moving,     "previous pane",     "focus the previous pane"),
        bind(Zoom,         "zoom",          "z",             Moving,     "zoom",              "fill the screen with this pane, and let the mouse select text"),
        bind(Next,         "next",          "]",             Moving,     "next",              "the same screen for the next rollout or cluster"),
        bind(Previous,     "previous",      "[",             Moving,     "previous",          "the same screen for the previous rollout or cluster"),
        bind(Filter,       "filter",        "/",             Moving,     "filter",            "filter a list (regular expressions, !inverse, -f fuzzy, -l labels), or search YAML"),
        bind(NextMatch,    "next-match",    "n",             Moving,     "next match",        "the next match, or the next drifted field"),
        bind(Prompt,       "command",       ":",             Moving,     "command",           "go to a screen, a kind, a rollout or a cluster; also ns NAME, ctx NAME, plan FILE, pause REASON, resume TAG"),
        bind(Menu,         "menu",          "m",             Moving,     "menu",              "list what can be done here"),
        bind(Help,         "help",          "?",             Moving,     "help",              "this list"),
        bind(Reconnect,    "reconnect",     "ctrl-r",        Moving,     "reconnect",         "log in again and reload"),
        bind(Quit,         "quit",          "ctrl-c",        Moving,     "quit",              "quit"),
        bind(Rollouts,     "rollouts",      "1",             Fleet,      "rollouts",          "every rollout"),
        bind(Clusters,     "clusters",      "2",             Fleet,      "clusters",          "every cluster: its health, its heartbeat and what is placed on it"),
        bind(Drift,        "drift",         "3",             Fleet,      "drift",             "drift across the fleet"),
        bind(Causes,       "causes",        "4",             Fleet,      "causes",            "causes across the fleet"),
        bind(NextPanel,    "panels",        "5",             Fleet,      "panels",            "the reconciler, the demo or the replay, in turn"),
        bind(Matrix,       "matrix",        "6",             Fleet,      "matrix",            "rollouts by cluster"),
        bind(Mark,         "mark",          "space",         Lists,      "mark",              "mark a rollout, to pause or resume several at once"),
        bind(MarkAll,      "mark-all",      "*",             Lists,      "mark all",          "mark every rollout that the filter shows"),
        bind(Problems,     "problems",      "!",             Lists,      "narrow",            "show what is failing, then what needs attention, then all"),
        bind(Group,        "group",         "o",             Lists,      "group by",          "group the rows another way, unfold a policy, or change the timeline's window"),
        bind(SortName,     "sort-name",     "N",             Lists,      "sort by name",      "sort by name; again to reverse"),
        bind(SortPhase,    "sort-phase",    "S",             Lists,      "sort by phase",     "sort by phase, worst first"),
        bind(SortAge,      "sort-age",      "A",             Lists,      "sort by age",       "sort by age"),
        bind(SortProgress, "sort-progress", "P",             Lists,      "sort by progress",  "sort by progress"),
        bind(Wide,         "wide",          "ctrl-w",        Lists,      "wide",              "show more columns"),
        bind(Save,         "save",          "ctrl-s",        Lists,      "save",              "save the screen, the log or the report in a file"),
        bind(Yaml,         "yaml",          "y",             Lists,      "yaml",              "the object's YAML, with Secret values masked"),
        bind(Events,       "events",        "E",             Lists,      "events",            "the object's Kubernetes Events"),
        bind(Copy,         "copy",          "c",             Lists,      "copy name",         "copy the selected name"),
        bind(CopyAdvice,   "copy-command",  "C",             Lists,      "copy command",      "copy the suggested command"),
        bind(Targets,      "targets",       "T",             Rollout,    "targets",           "its clusters or pods, with their conditions and waves"),
        bind(Why,          "why",           "w d",           Rollout,    "why",               "its causes, and what to do next"),
        bind(Changes,      "changes",       "D",             Rollout,    "changes",           "what changes between the running version and the latest"),
        bind(Forecast,     "forecast",      "f",             Rollout,    "forecast",          "the coming waves, and when it will be done"),
        bind(WhatIf,       "what-if",       "e",             Rollout,    "what if",           "try other limits; nothing is written"),
        bind(Timeline,     "timeline",      "t",             Rollout,    "timeline",          "its targets over time"),
        bind(History,      "history",       "H",             Rollout,    "history",           "its releases, to compare or to go back to"),
        bind(Run,          "run",           "R",             Rollout,    "run",               "its staged update run: stages, waits and approvals"),
        bind(Logs,         "logs",          "L",             Rollout,    "log",               "the log of its failing container"),
        bind(Picks,        "picks",         "K",             Rollout,    "why picked",        "why each cluster is picked, or is not"),
        bind(Report,       "report",        "i",             Rollout,    "report",            "a write-up of what has happened since the dashboard opened"),
        bind(Pause,        "pause",         "p",             Acting,     "pause",             "pause; it also ends a step until… or a promotion"),
        bind(Resume,       "resume",        "r",             Acting,     "resume",            "resume"),
        bind(Step,         "step",          "s",             Acting,     "step",              "update the next cluster or pod"),
        bind(StepWave,     "wave",          "W",             Acting,     "step a wave",       "update as many as the saved budget allows"),
        bind(StepHere,     "this",          "x",             Acting,     "step this cluster", "update the selected cluster or pod"),
        bind(StepUntil,    "until",         "u",             Acting,     "step until…",       "step wave by wave, and stop before the targets of a label selector"),
        bind(Approve,      "approve",       "a",             Acting,     "approve",           "approve a staged run's pending stage"),
        bind(Undo,         "undo",          "Z",             Acting,     "undo",              "go back to the last release that worked, or to the selected one"),
        bind(Promote,      "promote",       "O",             Acting,     "promote…",          "go wave by wave, with a bake and checks after each"),
        bind(Start,        "start",         "I",             Acting,     "start a run…",      "start a staged update run"),
        bind(Cordon,       "cordon",        "#",             Upkeep,     "cordon",            "close the selected cluster to new placements"),
        bind(Uncordon,     "uncordon",      "$",             Upkeep,     "uncordon",          "open it again, and take back its unfinished evictions"),
        bind(Drain,        "drain",         "J",             Upkeep,     "drain",             "move every rollout off it; when only watching, show what that would do"),
        bind(Rebalance,    "rebalance",     "=",             Upkeep,     "rebalance",         "have Karmada divide replicas afresh, for a rollout or a cluster"),
        bind(Revert,       "revert",        "Y",             Upkeep,     "revert",            "put the hub's value of the selected drift back on its cluster"),
        bind(Keep,         "keep",          "@",             Upkeep,     "keep",              "show the override that keeps the member's value on that cluster alone"),
        bind(Freeze,       "freeze",        "F",             Reconciler, "freeze loops",      "freeze the loops, so that their writes wait"),
        bind(SendNext,     "send-next",     "X",             Reconciler, "send next",         "send the next pending write"),
        bind(Unfreeze,     "unfreeze",      "U",             Reconciler, "unfreeze",          "let the loops run again"),
        bind(Breakpoint,   "breakpoint",    "b",             Reconciler, "breakpoint",        "freeze the loops before they change what this rollout runs"),
        bind(Raw,          "raw",           "v",             Reconciler, "raw patch",         "show a write as it is sent, or a Work's whole manifest"),
    ]
};

/// The keys that a log has, whatever they are bound to elsewhere.
pub const LOG_KEYS: [(char, Command, &str); 3] =
    [('p', Command::OtherRun, "previous run"), ('s', Command::Autoscroll, "autoscroll"), ('w', Command::Wrap, "wrap")];

/// The keys and the words of a command that one screen alone has.
pub fn fixed(command: Command) -> Option<(String, &'static str)> {
    let of_log = LOG_KEYS.iter().find(|(_, own, _)| *own == command).map(|(key, _, words)| (key.to_string(), *words));
    of_log.or((command == Command::Left).then(|| ("h j k l".to_owned(), "move")))
}

#[derive(Debug, Clone)]
pub struct Keymap {
    keys: Vec<(String, Command)>,
    /// How many of `keys`, from the first, the user has chosen.
    chosen: usize,
    pub own: Vec<OwnCommand>,
}

impl Default for Keymap {
    fn default() -> Self {
        Self::over_defaults(Vec::new(), &[], OwnCommand::shipped().into())
    }
}

fn check(key: &str, earlier: &[(String, Command)], table: &str) -> Result<(), Problem> {
    if key == "ctrl-z"
        || (key.trim_start_matches("ctrl-").chars().count() != 1 && !NAMED.iter().any(|(_, name)| *name == key))
    {
        return Err(Problem::new(
            format!("{table}: {key} is not a key that can be bound"),
            "write one character, ctrl- and a letter but z, or a name such as enter, esc, tab or pgdn",
        ));
    }
    if earlier.iter().any(|(other, _)| other == key) {
        return Err(Problem::new(
            format!("{table}: the key {key} is bound twice"),
            "give one of its commands another key",
        ));
    }
    Ok(())
}

impl Keymap {
    /// A default is left out where the user has taken its key, or has given its command other keys.
    fn over_defaults(mut keys: Vec<(String, Command)>, changed: &[Command], own: Vec<OwnCommand>) -> Self {
        let chosen = keys.len();
        let shipped = own.iter().enumerate().map(|(at, command)| (Command::Own(at), &*command.key));
        for (command, defaults) in BINDINGS.iter().map(|binding| (binding.command, binding.keys)).chain(shipped) {
            let free = defaults
                .split_whitespace()
                .filter(|key| !changed.contains(&command) && keys.iter().all(|(own, _)| own != key));
            let free: Vec<_> = free.map(|key| (key.to_owned(), command)).collect();
            keys.extend(free);
        }
        Self { keys, chosen, own }
    }

    /// `changes` gives commands, by name, other keys in place of their own. One of `commands` that has the name of a
    /// shipped one takes its place.
    pub fn with(changes: &BTreeMap<String, String>, commands: &[OwnCommand]) -> Result<Self, Problem> {
        let shipped = OwnCommand::shipped().into_iter().filter(|one| commands.iter().all(|own| own.name != one.name));
        let own: Vec<_> = commands.iter().cloned().chain(shipped).collect();
        let mut wanted = Vec::new();
        for (at, command) in commands.iter().enumerate() {
            let is_taken = BINDINGS.iter().any(|binding| binding.name == command.name)
                || commands[..at].iter().any(|other| other.name == command.name);
            if is_taken || command.name.trim().is_empty() || command.run.trim().is_empty() {
                let cause = format!(
                    "[[commands]]: the command \"{}\" needs a name of its own and something to run",
                    command.name
                );
                return Err(Problem::new(cause, "fix it; docs/configuration.md has an example"));
            }
            wanted.extend((!changes.contains_key(&command.name)).then_some((
                Command::Own(at),
                &command.key,
                "[[commands]]",
            )));
        }
        for (name, keys) in changes {
            let built_in = BINDINGS.iter().find(|binding| binding.name == name).map(|binding| binding.command);
            let command =
                built_in.or(own.iter().position(|own| own.name == *name).map(Command::Own)).ok_or_else(|| {
                    let names = BINDINGS.iter().map(|binding| binding.name).collect::<Vec<_>>().join(", ");
                    Problem::new(format!("[keys]: there is no command {name} to bind"), format!("choose from {names}"))
                })?;
            wanted.push((command, keys, "[keys]"));
        }
        let mut chosen = Vec::new();
        for (command, keys, table) in &wanted {
            for key in keys.split_whitespace() {
                check(key, &chosen, table)?;
                chosen.push((key.to_owned(), *command));
            }
        }
        Ok(Self::over_defaults(chosen, &Vec::from_iter(wanted.iter().map(|(command, ..)| *command)), own))
    }

    /// Whether the user has bound it, so that it comes before the keys of the demo, a replay or a log.
    pub fn is_chosen(&self, key: KeyEvent) -> bool {
        key_name(key).is_some_and(|name| self.keys[..self.chosen].iter().any(|(bound, _)| *bound == name))
    }

    pub fn command(&self, key: KeyEvent) -> Option<Command> {
        let name = key_name(key)?;
        self.keys.iter().find(|(bound, _)| *bound == name).map(|(_, command)| *command)
    }

    pub fn keys(&self, command: Command) -> impl Iterator<Item = &str> {
        self.keys.iter().filter(move |(_, bound)| *bound == command).map(|(key, _)| key.as_str())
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
    fn a_users_key_wins_over_any_default_and_is_bound_once() {
        let with = |changes: &[(&str, &str)]| {
            Keymap::with(&changes.iter().map(|(name, keys)| ((*name).into(), (*keys).into())).collect(), &[])
        };
        assert_eq!(with(&[("pause", "ctrl-p")]).unwrap().command(KeyCode::Char('p').into()), None);
        for (key, default) in
            [('z', Command::Zoom), ('y', Command::Yaml), ('F', Command::Freeze), ('9', Command::Own(0))]
        {
            let keymap = with(&[("pause", &key.to_string())]).unwrap();
            assert_eq!(
                (keymap.command(KeyCode::Char(key).into()), keymap.keys(default).count()),
                (Some(Command::Pause), 0)
            );
        }
        for changes in
            [&[("pause", "shift")][..], &[("paws", "z")], &[("pause", "ctrl-z")], &[("pause", "z"), ("undo", "z")]]
        {
            assert!(with(changes).is_err(), "{changes:?}");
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
