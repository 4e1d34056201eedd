//! Carries out a command, whether a key, a click or the menu gave it.

use super::{
    App, Exit,
    app::Outdated,
    keys::{Command, Section, binding},
    offers,
    place::{LogOf, Place, Subject, Tab},
    popups::Popup,
    prompt::Purpose,
    screens::{Response, reconciler},
    signal::Signal,
    tour::Cue,
    widgets::{Motion, Sort},
};
use crate::{
    api::text,
    page::{Line, Tone},
    rollout::WhatIf,
};

impl App {
    pub(super) fn cue(&mut self, cue: Cue) {
        self.tour = self.tour.take().and_then(|tour| tour.after(cue));
    }

    /// The screen has the first say.
    pub(super) fn run(&mut self, command: Command) -> Option<Exit> {
        self.cue(Cue::Command(command));
        let (screen, cx) = self.screen();
        match screen.handle(command, &cx) {
            Some(Response::Done) => self.outdate(Outdated::Order),
            Some(Response::Moved) => self.outdate(Outdated::Previews),
            Some(Response::Replace(place)) => self.replace(place),
            Some(Response::Open(place)) => self.open(place),
            Some(Response::Copy(text)) => self.copy(text, "the whole text"),
            Some(Response::Say(message)) => self.say(message),
            Some(Response::Propose(action)) => self.propose(action),
            None if let Command::Own(index) = command => self.run_own(index),
            None if command == Command::Reconnect => return self.connect(self.dashboard.name.clone()),
            None if command == Command::Quit => return self.leave(Exit::Quit),
            None => match binding(command).section {
                Section::Moving => self.run_moving(command),
                Section::Fleet => self.run_fleet(command),
                Section::Lists => self.run_on_row(command),
                Section::Rollout => self.run_on_rollout(command),
                Section::Acting => self.act(command),
                Section::Upkeep => self.run_upkeep(command),
                Section::Reconciler => self.run_on_loops(command),
            },
        }
        None
    }

    fn run_moving(&mut self, command: Command) {
        self.outdate(Outdated::Previews);
        let panes = self.screen().0.panes();
        match command {
            Command::NextPane => panes.move_focus(1),
            Command::PreviousPane => panes.move_focus(-1),
            Command::Zoom => panes.zoomed ^= true,
            Command::NextMatch if !panes.next_match() => {
                self.say(Line::plain("There is no match and no drifted field here."))
            }
            Command::Filter => {
                let query = panes.query().clone();
                self.ask(Purpose::Filter, query);
            }
            Command::Open => self.subject().opens.into_iter().for_each(|place| match place {
                Place::Rollout(rollout, Tab::Targets) => self.open_tab(rollout, Tab::Targets),
                place => self.open(place),
            }),
            Command::Back => _ = self.go_back(),
            Command::Next | Command::Previous => self.show_neighbour(command),
            Command::Prompt => self.ask(Purpose::Command, String::new()),
            Command::Help => {
                let (screen, cx) = self.screen();
                self.popup = Some(Popup::help(&screen.hints(&cx), &cx));
            }
            Command::Menu => {
                self.screen().0.panes().cursor.held = true;
                let rollouts = self.acted_on();
                let subject = self.subject();
                let is_marked = self.shows_marks() && !self.marks.is_empty();
                self.popup = Some(Popup::menu(&rollouts, is_marked, &subject, &self.context()));
            }
            command => Motion::of(command).into_iter().for_each(|motion| panes.shift(motion)),
        }
    }

    fn run_fleet(&mut self, command: Command) {
        match command {
            Command::Clusters => self.switch_to(Place::Clusters),
            Command::Drift => self.switch_to(Place::Drift),
            Command::Causes => self.switch_to(Place::Causes),
            Command::Matrix => {
                let selected = self.subject().rollout;
                self.switch_to(Place::Matrix(self.marks.keys().cloned().collect()));
                let (matrix, cx) = self.screen();
                matrix.update(&cx);
                selected.and_then(|rollout| matrix.select(&rollout, 0));
            }
            Command::NextPanel => self.show_next_panel(),
            _ => self.switch_to(Place::Overview),
        }
    }

    fn copy(&mut self, text: String, called: &str) {
        self.say(Line::plain(format!("Sent to the clipboard: {called}")));
        self.signals.push(Signal::Copy(text));
    }

    fn run_on_row(&mut self, command: Command) {
        let subject = self.subject();
        let is_stepper = *self.place() == Place::Reconciler;
        match (command, subject.object.clone()) {
            // The order of the pending writes is the order in which they are sent.
            _ if let Some(by) = Sort::of(command).filter(|_| !is_stepper) => {
                let panes = self.screen().0.panes();
                match panes.focused() {
                    Some(document) => document.sorting.choose(by),
                    None => panes.sorting.choose(by),
                }
                self.outdate(Outdated::Order);
            }
            (Command::Problems, _) if self.screen().0.can_narrow() => {
                let panes = self.screen().0.panes();
                panes.showing = panes.showing.next();
                self.outdate(Outdated::Order);
            }
            (Command::Wide, _) => self.is_wide ^= true,
            (Command::Save, _) => self.saves_frame = true,
            (Command::Yaml, Some((kind, key))) => {
                match subject.rollout.filter(|rollout| (rollout.kind.kind(), &rollout.key) == (kind, &key)) {
                    Some(rollout) => self.open_tab(rollout, Tab::Yaml),
                    None => self.open(Place::Yaml(kind, key)),
                }
            }
            (Command::Events, Some((kind, key))) => self.open(Place::Events(kind, key)),
            (Command::Copy, _) => {
                let names: Vec<_> = match subject.name.filter(|_| self.marks.is_empty() || !self.shows_marks()) {
                    Some(name) => vec![name.to_string()],
                    None => self.acted_on().iter().map(ToString::to_string).collect(),
                };
                if !names.is_empty() {
                    self.copy(text::printable(&names.join(" ")).into_owned(), &text::some_of(&names, 3));
                }
            }
            (Command::CopyAdvice, _) => match offers::suggested_command(&subject, &self.context()) {
                Some(command) => self.copy(command.clone(), &command),
                None => self.say(Line::plain("No command is suggested here.")),
            },
            (Command::MarkAll, _) if *self.place() == Place::Overview => {
                let shown = self.screen().0.rollouts();
                self.marks.extend(shown.into_iter().map(|rollout| (rollout, None)));
                self.outdate(Outdated::Rows);
            }
            (Command::Mark, _) if self.shows_marks() => {
                let parts = subject.rollout.map(|rollout| self.screen().0.parts_of(&rollout)).unwrap_or_default();
                if self.marks.extract_if(.., |marked, _| parts.contains(marked)).count() == 0 {
                    self.marks.extend(parts.into_iter().map(|rollout| (rollout, None)));
                }
                self.screen().0.panes().cursor.held = true;
                self.outdate(Outdated::Rows);
            }
            _ => self.say(Line::plain(format!("\"{}\" does nothing on this screen.", binding(command).label))),
        }
    }

    fn run_on_rollout(&mut self, command: Command) {
        let Subject { rollout: Some(rollout), target, name, .. } = self.subject() else {
            return self.say(Line::plain("Select a rollout first."));
        };
        let tab = match command {
            Command::Why => Tab::Why,
            Command::Timeline => Tab::Timeline,
            Command::Forecast => Tab::Forecast(WhatIf::default()),
            Command::History => Tab::History,
            Command::Run if self.context().report(&rollout).stages.is_empty() => {
                return self.say(Line::plain("No staged update run drives it."));
            }
            Command::Run => Tab::Run,
            Command::Changes => Tab::Changes(
                target.filter(|id| self.context().report(&rollout).target(id).is_some_and(|target| !target.updated)),
            ),
            Command::Logs => return self.open(Place::Log(rollout, LogOf::Target(name))),
            Command::Picks => return self.open(Place::Picks(rollout)),
            Command::Report => return self.open(Place::Report(rollout)),
            Command::WhatIf => return self.ask_what_if(rollout),
            _ => Tab::Targets,
        };
        self.open_tab(rollout, tab);
    }

    fn run_on_loops(&mut self, command: Command) {
        let Some(loops) = self.dashboard.reconciler.clone().filter(|_| command != Command::Raw) else {
            return self
                .say(Line::plain("That key is for the loops of `rollscope control --reconcile`, on their screen."));
        };
        let rollout = self.subject().rollout;
        let cx = self.context();
        let message = match (command, rollout) {
            (Command::Freeze, _) if loops.status().frozen_since.is_some() => {
                Line::plain("The loops are frozen already.")
            }
            (Command::Freeze, _) => return self.popup = Some(Popup::freeze(&cx)),
            (Command::Unfreeze, _) => {
                loops.set_frozen(false);
                let stops = text::some_of(loops.status().breakpoints, 3);
                let until = if stops.is_empty() {
                    stops
                } else {
                    format!(" They freeze again before they change what {stops} runs.")
                };
                Line::of(Tone::Good, "Loops unfrozen.").and(Tone::Warning, until)
            }
            (Command::SendNext, _) => reconciler::send(&*loops, self.shown_next_write.as_ref()),
            (_, Some(rollout)) if loops.toggle_breakpoint(&rollout) => {
                Line::of(Tone::Accent, format!("The loops will freeze before they change what {rollout} runs."))
            }
            (_, Some(rollout)) => Line::plain(format!("Removed the breakpoint on {rollout}.")),
            (_, None) => Line::plain("Select a rollout first, here or in the overview."),
        };
        self.say(message);
    }
}
