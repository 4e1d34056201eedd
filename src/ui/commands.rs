//! What is done with the text that was typed at the prompt.

use crossterm::event::{Event, KeyCode, KeyEvent};
use tui_input::{Input, InputRequest, backend::crossterm::EventHandler};

use super::{
    App, Exit, Origin,
    keys::BINDINGS,
    place::{Place, Tab},
    prompt::{Prompt, Purpose},
    tour::{Cue, Tour},
};
use crate::{
    api::{Problem, RolloutKind, RolloutRef, RolloutSearch, text},
    page::Line,
    rollout::{Action, WhatIf},
    systems,
};

impl App {
    pub(super) fn ask(&mut self, purpose: Purpose, text: String) {
        self.prompt = Some(Prompt { purpose, input: Input::new(text), completing: None });
    }

    fn edit(&mut self, change: impl FnOnce(&mut Input)) {
        let Some(prompt) = &mut self.prompt else { return };
        change(&mut prompt.input);
        prompt.completing = None;
        if let (Purpose::Filter, query) = (&prompt.purpose, prompt.input.value().to_owned()) {
            self.set_query(query);
        }
    }

    pub(super) fn paste(&mut self, pasted: &str) {
        self.edit(|input| {
            pasted.chars().filter(|c| !text::is_control(*c)).for_each(|c| _ = input.handle(InputRequest::InsertChar(c)))
        });
    }

    pub(super) fn type_in(&mut self, key: KeyEvent) -> Option<Exit> {
        if !matches!(key.code, KeyCode::Enter | KeyCode::Esc | KeyCode::Tab) {
            self.edit(|input| _ = input.handle_event(&Event::Key(key)));
            return None;
        }
        let mut prompt = self.prompt.take()?;
        let typed = prompt.input.value().trim().to_owned();
        match (&prompt.purpose, key.code) {
            (_, KeyCode::Tab) => {
                prompt.complete(&self.context());
                self.prompt = Some(prompt);
            }
            (Purpose::Filter, KeyCode::Esc) => self.set_query(String::new()),
            (Purpose::Filter, _) | (_, KeyCode::Esc) => {}
            (Purpose::Command, _) => return self.execute(&typed),
            (Purpose::Until(rollout), _) => self.propose_step_until(rollout.clone(), &typed),
            (Purpose::WhatIf(rollout), _) => self.try_settings(rollout.clone(), &typed),
            (Purpose::Promote(rollout), _) => self.propose_promotion(rollout.clone(), &typed),
            (Purpose::Reason, _) => self.change_note(|note| note.reason = typed),
            (Purpose::Tag, _) => self.change_note(|note| note.tag = typed),
        }
        None
    }

    pub(super) fn ask_what_if(&mut self, rollout: RolloutRef) {
        let own = systems::of(&rollout).settings(self.dashboard.observer.state(), &rollout);
        let tried = match self.place() {
            Place::Rollout(_, Tab::Forecast(tried)) => tried.over(own),
            _ => own,
        };
        if own == WhatIf::default() {
            self.say(Line::plain(format!("{rollout} has no limits to try.")))
        } else {
            self.ask(Purpose::WhatIf(rollout), tried.to_string())
        }
    }

    fn try_settings(&mut self, rollout: RolloutRef, typed: &str) {
        let own = systems::of(&rollout).settings(self.dashboard.observer.state(), &rollout);
        match typed.parse::<WhatIf>().and_then(|tried| {
            tried.foreign_to(own).map_or(Ok(tried), |setting| Err(format!("{rollout} has no {setting}")))
        }) {
            Ok(tried) => self.open_tab(rollout, Tab::Forecast(tried)),
            Err(cause) => self.complain(&Problem::new(cause, format!("write it like {own}"))),
        }
    }

    pub(super) fn connect(&mut self, context: String) -> Option<Exit> {
        let contexts = &self.dashboard.contexts;
        if contexts.contains(&context) {
            return self.leave(Exit::Connect {
                open: self.place().rollout().filter(|_| context == self.dashboard.name).cloned(),
                context,
            });
        }
        self.complain(&match contexts[..] {
            [] => Problem::new("this dashboard cannot switch or reconnect", "quit, and start it with --context"),
            _ => Problem::new(
                if context.is_empty() { "which context?".to_owned() } else { format!("there is no context {context}") },
                format!(":ctx with one of {}", text::some_of(contexts, 12)),
            ),
        });
        None
    }

    fn execute(&mut self, typed: &str) -> Option<Exit> {
        let (name, argument) = typed.split_once(' ').map_or((typed, ""), |(name, argument)| (name, argument.trim()));
        if let Some(index) = self.dashboard.panels.iter().position(|panel| panel.name() == name) {
            self.switch_to(Place::Panel(index));
            return None;
        }
        if let Some(answer) = self.dashboard.panels.iter().find_map(|panel| panel.command(name, argument)) {
            self.say(answer);
            return None;
        }
        match name {
            "" => {}
            "q" | "q!" | "quit" | "exit" => return self.leave(Exit::Quit),
            "ns" | "namespace" => self.choose_namespace(argument),
            "start" if !argument.is_empty() => self.propose_run(argument),
            "ctx" | "context" => return self.connect(argument.to_owned()),
            "reconciler" if self.dashboard.reconciler.is_some() => self.switch_to(Place::Reconciler),
            "tour" if self.dashboard.origin == Origin::Demo => self.tour = self.tour.is_none().then(Tour::default),
            "plan" if argument.is_empty() || argument == "-" => {
                self.complain(&Problem::new("which file?", ":plan with the path of a file or a folder"))
            }
            "plan" => self.open(Place::Plan(argument.trim_start_matches("-f ").into())),
            "pause" => self.propose(Action::pause(argument)),
            "resume" if !argument.is_empty() => self.resume_tagged(argument),
            _ => return self.go_to(name),
        }
        None
    }

    fn choose_namespace(&mut self, typed: &str) {
        match typed {
            "" | "all" | "-A" => self.switch_namespace(None),
            name if name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-') => {
                self.switch_namespace(Some(name))
            }
            name => self.complain(&Problem::new(
                format!("{name} is not the name of a namespace"),
                "write :ns NAME, or :ns all",
            )),
        }
    }

    /// A rollout, a kind, a command or a cluster, in that order.
    fn go_to(&mut self, name: &str) -> Option<Exit> {
        let mut known: Vec<_> = self.dashboard.observer.summaries().keys().cloned().collect();
        let is_rollout = known.iter().any(|rollout| rollout.key.name == name);
        let kind = RolloutKind::spelled(name).into_iter().next();
        let own = self.dashboard.keymap.own.iter().position(|own| own.name == name).map(super::keys::Command::Own);
        let command = BINDINGS.iter().find(|binding| binding.name == name).map(|binding| binding.command).or(own);
        let cluster = self.context().cluster_names().into_iter().find(|cluster| cluster == name);
        match (kind, command, cluster) {
            _ if is_rollout => {}
            (Some(kind), ..) if kind.is_policy() => {
                self.switch_to(Place::Policies);
                return None;
            }
            (Some(kind), ..) => {
                self.switch_to(Place::Overview);
                self.screen().0.panes().focus_on(super::widgets::MAIN);
                self.set_query(format!("^{}/", kind.prefix()));
                return None;
            }
            (_, Some(command), _) => return self.run(command),
            (.., Some(cluster)) => {
                self.switch_to(Place::Clusters);
                self.open(Place::Cluster(cluster));
                return None;
            }
            _ => {}
        }
        known.extend(self.context().policies());
        match RolloutSearch::parse(name, None).and_then(|search| search.resolve(&known)) {
            Ok(rollout) => {
                self.cue(Cue::Opened(&rollout.key.name));
                self.switch_to(Place::Overview);
                self.select_in_overview(&rollout, 0);
                self.open(Place::Rollout(rollout, Tab::Targets));
            }
            Err(problem) => self.complain(&problem),
        }
        None
    }
}
