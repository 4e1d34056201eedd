//! What can be done to the marked rollouts or the selected row, and why the rest cannot.

use ratatui::layout::Rect;

use super::{Reply, window};
use crate::{
    api::{Name, RolloutRef, text},
    page::{Line, Tone},
    rollout::Action,
    ui::{
        context::Context,
        keys::{Command, binding},
        offers::{self, Offer},
        place::Subject,
        widgets::{
            Canvas, Cursor, Heading,
            table::{self, Column, TableRow},
        },
    },
};

pub struct Menu {
    title: String,
    items: Vec<Item>,
    pub cursor: Cursor,
}

struct Item {
    choice: Choice,
    key: String,
    label: String,
    /// What it does, or why it cannot be chosen.
    offer: Offer,
}

#[derive(PartialEq)]
enum Choice {
    Command(Command),
    Action(Action),
}

impl Menu {
    fn of(title: String, items: Vec<Item>) -> Self {
        let mut cursor = Cursor::default();
        cursor.replace(&mut Vec::new(), (0..items.len()).collect(), false, |_| true);
        cursor.select(items.iter().position(|item| item.offer.is_ok()).unwrap_or(0));
        Self { title, items, cursor }
    }

    /// Without a release, the run ships what is on the hub now.
    pub fn strategies(strategies: Vec<(Name, String)>, release: Option<String>) -> Self {
        let item = |(strategy, stages): (Name, String)| Item {
            key: String::new(),
            label: strategy.to_string(),
            offer: Ok(stages),
            choice: Choice::Action(Action::Start { strategy, revision: release.clone() }),
        };
        Self::of("Start a run with which strategy?".to_owned(), strategies.into_iter().map(item).collect())
    }

    pub fn new(rollouts: &[RolloutRef], is_marked: bool, subject: &Subject, cx: &Context) -> Self {
        use Command::*;
        let actions = offers::ACTIONS.into_iter().filter(|command| {
            !rollouts.is_empty()
                && (!is_marked || !matches!(command, StepWave | StepHere | StepUntil | Promote | Start))
        });
        let mut offers: Vec<_> =
            actions.map(|command| (command, offers::action(command, rollouts, subject, cx))).collect();
        let only_if = |holds: bool, otherwise: &str| if holds { Ok(String::new()) } else { Err(otherwise.to_owned()) };
        if is_marked {
            offers.extend([(Matrix, Ok("of these rollouts".to_owned())), (Copy, Ok("copy their names".to_owned()))]);
        } else {
            let tabs = [Targets, Why, Changes, Forecast, WhatIf, Timeline, History, Logs, Picks, Report]
                .into_iter()
                .chain(cx.dashboard.reconciler.iter().map(|_| Breakpoint));
            offers.extend(tabs.filter(|_| !rollouts.is_empty()).map(|command| (command, Ok(String::new()))));
            offers.extend(offers::upkeep(subject, cx));
            offers.extend(
                [Yaml, Events].map(|command| (command, only_if(subject.object.is_some(), "no object is selected"))),
            );
            offers.push((Copy, only_if(subject.name.is_some() || !rollouts.is_empty(), "nothing is selected")));
            offers
                .push((CopyAdvice, offers::suggested_command(subject, cx).ok_or("no command is suggested".to_owned())));
        }
        let title = match rollouts {
            _ if is_marked => text::count(rollouts.len(), "marked rollout"),
            [rollout] => rollout.to_string(),
            _ => subject.name.as_ref().map_or("Menu".to_owned(), Name::to_string),
        };
        let item = |command, label: &str, offer| Item {
            choice: Choice::Command(command),
            key: cx.key(command).to_owned(),
            label: label.to_owned(),
            offer,
        };
        let built_in = offers.into_iter().map(|(command, offer): (_, Offer)| {
            let described = offer.map(|note| if note.is_empty() { binding(command).help.to_owned() } else { note });
            item(command, &text::capitalized(binding(command).label), described)
        });
        let own = cx.dashboard.keymap.own.iter().enumerate().filter(|_| !is_marked);
        let own = own.map(|(at, command)| {
            item(Own(at), &command.name, cx.launch(command, subject).map(|_| command.run.clone()))
        });
        Self::of(title, built_in.chain(own).collect())
    }

    /// Enter chooses the selected item, and an item's own key chooses that. Any other key closes the menu.
    pub fn choose(&mut self, command: Command) -> Reply {
        let by_key = self.items.iter().position(|item| item.choice == Choice::Command(command));
        let Some(at) = (command == Command::Open).then_some(self.cursor.at).or(by_key) else { return Reply::Close };
        self.cursor.select(at);
        match self.items.get(at).filter(|item| item.offer.is_ok()).map(|item| &item.choice) {
            Some(Choice::Command(command)) => Reply::Run(*command),
            Some(Choice::Action(action)) => Reply::Propose(action.clone()),
            None => Reply::Stay,
        }
    }

    pub fn draw(&mut self, canvas: &mut Canvas, body: Rect) {
        let heading = Heading {
            title: Line::of(Tone::Strong, &self.title),
            legend: window::keys(&[("enter", "choose"), ("esc", "close")]),
            ..Heading::default()
        };
        let inside = window::frame(canvas, body, window::width(104, body), self.items.len() as u16, &heading);
        table::draw(
            canvas,
            inside,
            &mut self.cursor,
            &[Column::new(""), Column::new(""), Column::words("", 10)],
            "",
            |at| {
                let Item { key, label, offer, .. } = &self.items[at];
                TableRow::Cells(match offer {
                    Ok(words) => vec![Line::of(Tone::Accent, key), Line::of(Tone::Strong, label), Line::plain(words)],
                    Err(why) => vec![Line::faint(key), Line::faint(format!("({label})")), Line::faint(why)],
                })
            },
        );
    }
}
