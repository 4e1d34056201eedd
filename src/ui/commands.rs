//! What is done with the text that was typed at the prompt.

use crossterm::event::{Event, KeyCode, KeyEvent};
use tui_input::{Input, InputRequest, backend::crossterm::EventHandler};

use super::{
    App, Exit,
    keys::Command,
    prompt::{Prompt, Purpose},
    view::View,
};
use crate::{
    api::{Problem, RolloutRef, RolloutSearch, text},
    page::Link,
    rollout::{Action, WhatIf},
    systems,
};

impl App {
    fn follow_filter(&mut self) {
        if let Some(Prompt { purpose: Purpose::Filter, input }) = &self.prompt {
            *self.filter() = input.value().to_owned();
        }
    }

    pub(super) fn ask(&mut self, purpose: Purpose, text: String) {
        self.prompt = Some(Prompt { purpose, input: Input::new(text) });
    }

    pub(super) fn type_in(&mut self, key: KeyEvent) -> Option<Exit> {
        if !matches!(key.code, KeyCode::Enter | KeyCode::Esc) {
            self.prompt.as_mut()?.input.handle_event(&Event::Key(key));
            self.follow_filter();
            return None;
        }
        let Prompt { purpose, input } = self.prompt.take()?;
        let typed = input.value().trim();
        match (purpose, key.code) {
            (Purpose::Filter, KeyCode::Esc) => self.filter().clear(),
            (Purpose::Filter, _) | (_, KeyCode::Esc) => {}
            (Purpose::Command, _) => return self.execute(typed),
            (Purpose::Until(rollout), _) => self.propose_breakpoint(rollout, typed),
            (Purpose::WhatIf(rollout), _) => self.try_settings(rollout, typed),
        }
        None
    }

    fn try_settings(&mut self, rollout: RolloutRef, typed: &str) {
        let own = systems::of(&rollout).settings(self.observer.state(), &rollout);
        match typed.parse::<WhatIf>().and_then(|tried| {
            tried.foreign_to(own).map_or(Ok(tried), |setting| Err(format!("{rollout} has no {setting}")))
        }) {
            Ok(tried) => {
                self.stack.pop_if(|(view, _)| matches!(view, View::Forecast(..)));
                self.open(View::Forecast(rollout, tried));
            }
            Err(cause) => self.complain(&Problem::new(cause, format!("write it like {own}"))),
        }
    }

    pub(super) fn connect(&mut self, context: String) -> Option<Exit> {
        if self.contexts.contains(&context) {
            return Some(Exit::Connect {
                open: self.view().and_then(View::rollout).filter(|_| context == self.name).cloned(),
                context,
            });
        }
        self.complain(&match self.contexts[..] {
            [] => Problem::new("this dashboard cannot switch or reconnect", "quit, and start it with --context"),
            _ => Problem::new(
                if context.is_empty() { "which context?".to_owned() } else { format!("there is no context {context}") },
                format!(":ctx with one of {}", text::some_of(&self.contexts, 12)),
            ),
        });
        None
    }

    fn execute(&mut self, typed: &str) -> Option<Exit> {
        let (name, argument) = typed.split_once(' ').map_or((typed, ""), |(name, argument)| (name, argument.trim()));
        if let Some(index) = self.panels.iter().position(|panel| panel.name() == name) {
            self.show(Some(View::Panel(index)));
            return None;
        }
        if let Some(answer) = self.panels.iter().find_map(|panel| panel.command(name, argument)) {
            self.status = answer;
            return None;
        }
        match name {
            "" => {}
            "q" | "q!" | "quit" | "exit" => return Some(Exit::Quit),
            "ctx" | "context" => return self.connect(argument.to_owned()),
            "pause" => {
                self.hold_selection();
                self.propose(self.rollout()?, Action::Pause { reason: argument.to_owned() });
            }
            _ => {
                let known: Vec<_> = self.observer.summaries().keys().cloned().collect();
                let command = super::keys::BINDINGS.iter().find(|binding| binding.name == name);
                match (command, RolloutSearch::parse(name, None).and_then(|search| search.resolve(&known))) {
                    (Some(binding), _) if binding.command != Command::Quit => return self.run(binding.command),
                    (_, Ok(rollout)) => {
                        self.overview.select(&rollout);
                        self.rows_outdated = true;
                        self.show(Some(View::Linked(Link::Rollout(rollout))));
                    }
                    (_, Err(problem)) => self.complain(&problem),
                }
            }
        }
        None
    }

    pub(super) fn paste(&mut self, pasted: &str) {
        let Some(prompt) = &mut self.prompt else { return };
        for c in pasted.chars().filter(|c| !text::is_control(*c)) {
            prompt.input.handle(InputRequest::InsertChar(c));
        }
        self.follow_filter();
    }
}
