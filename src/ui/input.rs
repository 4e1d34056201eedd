//! What keys and the mouse do.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseEventKind};

use super::{
    Exit,
    app::{App, Signal},
    keys::{Command, Needs, binding},
    overview::Sort,
    pager::Motion,
    prompt::Purpose,
    view::View,
};
use crate::{
    api::{Problem, RolloutRef, text},
    observe::Selection,
    page::{Line, Link, Part, Tone},
    rollout::{Action, StepSize, WhatIf, wording::clusters},
    systems,
};

impl App {
    pub fn handle(&mut self, event: Event) -> Option<Exit> {
        self.pressed = true;
        match event {
            Event::Key(key) if !key.is_release() => return self.press(key),
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollUp => self.shift(Motion::Lines(-3)),
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollDown => self.shift(Motion::Lines(3)),
            // Outside the prompt a paste is dropped, so that its letters never act as keys.
            Event::Paste(pasted) => self.paste(&pasted),
            _ => {}
        }
        None
    }

    fn press(&mut self, key: KeyEvent) -> Option<Exit> {
        let command = self.keymap.command(key);
        if command == Some(Command::Quit) && (self.prompt.is_none() || key.modifiers.contains(KeyModifiers::CONTROL)) {
            return Some(Exit::Quit);
        }
        self.status = Line::default();
        if self.prompt.is_some() {
            return self.type_in(key);
        }
        match (command, key.code) {
            (Some(command), _) if motion(command).is_some() => return self.run(command),
            _ if self.dialog.is_some() => self.answer(key.code, command),
            (Some(Command::Back), KeyCode::Char('q')) if self.stack.is_empty() && self.overview.filter.is_empty() => {
                return Some(Exit::Quit);
            }
            (Some(command), _) => return self.run(command),
            (None, KeyCode::Char(c)) if !key.modifiers.contains(KeyModifiers::CONTROL) => {
                if let Some(panel) = self.panels.iter().find(|panel| panel.keys().iter().any(|key| key.key == c)) {
                    self.status = panel.press(c, &Selection { rollout: self.rollout(), cluster: self.cluster() });
                    self.hold_selection();
                }
            }
            _ => {}
        }
        None
    }

    pub(super) fn hold_selection(&mut self) {
        if self.stack.is_empty() {
            self.overview.hold();
        }
    }

    fn shift(&mut self, motion: Motion) {
        match (&mut self.dialog, self.stack.last_mut()) {
            (Some(dialog), _) => dialog.pager.shift(motion),
            (None, Some((_, pager))) => pager.shift(motion),
            (None, None) => self.overview.shift(motion),
        }
    }

    pub(super) fn filter(&mut self) -> &mut String {
        (self.rows_outdated, self.page_outdated) = (true, true);
        self.stack.last_mut().map_or(&mut self.overview.filter, |(_, pager)| &mut pager.filter)
    }

    pub(super) fn show(&mut self, view: Option<View>) {
        self.stack.clear();
        self.refresh();
        if let Some(view) = view {
            self.open(view);
        }
    }

    pub(super) fn complain(&mut self, problem: &Problem) {
        self.status = Line::of(Tone::Bad, &problem.cause).and(Tone::Plain, format!(" → {}", problem.next));
    }

    pub(super) fn run(&mut self, command: Command) -> Option<Exit> {
        match command {
            Command::Open => {
                self.hold_selection();
                let link = if self.stack.is_empty() {
                    self.overview.selected().cloned().map(Link::Rollout)
                } else {
                    self.selected_link().cloned()
                };
                self.open(View::Linked(link?));
            }
            Command::Back => {
                if std::mem::take(self.filter()).is_empty() {
                    self.stack.pop();
                }
            }
            Command::Help if self.view() == Some(&View::Help) => return self.run(Command::Back),
            Command::Help => self.open(View::Help),
            Command::Filter => {
                let text = self.filter().clone();
                self.ask(Purpose::Filter, text);
            }
            Command::Prompt => self.ask(Purpose::Command, String::new()),
            Command::Rollouts => self.show(None),
            Command::Clusters => self.show(Some(View::Clusters)),
            Command::Drift => self.show(Some(View::Drift)),
            Command::Causes => self.show(Some(View::Causes)),
            Command::NextPanel => {
                let next = match self.view() {
                    Some(View::Panel(index)) => index + 1,
                    _ => 0,
                };
                self.show(Some(View::Panel(next.checked_rem(self.panels.len())?)));
            }
            Command::Yaml => {
                let (kind, key) = self.object()?;
                self.hold_selection();
                self.open(View::Linked(Link::Yaml(kind, key)));
            }
            Command::Copy => {
                let name = self
                    .cluster()
                    .map(|name| name.to_string())
                    .or(self.rollout().map(|rollout| rollout.to_string()))?;
                self.status = Line::plain(format!("Sent {name} to the clipboard"));
                self.signals.push(Signal::Copy(text::printable(&name).into_owned()));
            }
            Command::Reconnect => return self.connect(self.name.clone()),
            Command::SortName | Command::SortPhase | Command::SortAge | Command::SortProgress => {
                self.overview.sort_by(match command {
                    Command::SortName => Sort::Name,
                    Command::SortAge => Sort::Age,
                    Command::SortProgress => Sort::Progress,
                    _ => Sort::Phase,
                });
                (self.rows_outdated, self.page_outdated) = (true, true);
            }
            _ => match motion(command) {
                Some(motion) => self.shift(motion),
                None => {
                    self.hold_selection();
                    self.run_on(self.rollout()?, command);
                }
            },
        }
        None
    }

    fn object(&self) -> Option<(crate::api::Kind, crate::api::Key)> {
        let Some((view, pager)) = self.stack.last() else {
            return self.rollout().map(|rollout| (rollout.kind.kind(), rollout.key));
        };
        match (view, pager.selected()) {
            (View::Clusters, Some(Link::Cluster(name))) => {
                clusters::find(systems::ALL, self.observer.state(), name).map(|(_, record)| (record.kind, record.key()))
            }
            _ => pager.object.clone().or_else(|| self.target().map(|target| target.object)),
        }
    }

    fn run_on(&mut self, rollout: RolloutRef, command: Command) {
        if binding(command).needs == Needs::Control
            && let Err(problem) = self.writable()
        {
            return self.complain(&problem);
        }
        let within = |part| View::Linked(Link::Within(rollout.clone(), part));
        match command {
            Command::Why => self.open(View::Why(rollout)),
            Command::Timeline => self.open(View::Timeline(rollout)),
            Command::Forecast => self.open(View::Forecast(rollout, WhatIf::default())),
            Command::History => self.open(within(Part::History)),
            Command::Run => self.open(View::Run(rollout)),
            Command::Changes => {
                self.open(within(Part::Changes(self.target().filter(|target| !target.updated).map(|target| target.id))))
            }
            Command::WhatIf => {
                let own = systems::of(&rollout).settings(self.observer.state(), &rollout);
                let tried = match self.view() {
                    Some(View::Forecast(_, tried)) => tried.over(own),
                    _ => own,
                };
                if own == WhatIf::default() {
                    self.status = Line::plain(format!("{rollout} has no limits to try"))
                } else {
                    self.ask(Purpose::WhatIf(rollout), tried.to_string())
                }
            }
            Command::Pause => self.propose(rollout, Action::Pause { reason: String::new() }),
            Command::Resume => self.propose(rollout, Action::Resume),
            Command::Approve => self.propose(rollout, Action::Approve),
            Command::Step => self.propose(rollout, Action::Step(StepSize::One)),
            Command::StepWave => self.propose(rollout, Action::Step(StepSize::Wave)),
            Command::StepUntil => self.ask(Purpose::Until(rollout), String::new()),
            Command::StepHere => match self.target() {
                Some(target) => self.propose(rollout, Action::Step(StepSize::Only(vec![target.name]))),
                None => self.complain(&Problem::new("no target is selected", "open the rollout and move to one")),
            },
            _ => {}
        }
    }
}

fn motion(command: Command) -> Option<Motion> {
    Some(match command {
        Command::Up => Motion::Lines(-1),
        Command::Down => Motion::Lines(1),
        Command::PageUp => Motion::Pages(-1),
        Command::PageDown => Motion::Pages(1),
        Command::Top => Motion::Top,
        Command::Bottom => Motion::Bottom,
        _ => return None,
    })
}
