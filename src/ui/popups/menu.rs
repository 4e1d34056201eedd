//! What can be done to the marked rollouts or the selected row, and why the rest cannot.

use ratatui::layout::Rect;

use super::{Reply, window};
use crate::{
    api::{Name, RolloutRef, text},
    page::{Line, Tone},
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
    items: Vec<(Command, String, Offer)>,
    pub cursor: Cursor,
}

impl Menu {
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
        let items: Vec<_> =
            offers.into_iter().map(|(command, offer)| (command, cx.key(command).to_owned(), offer)).collect();
        let mut cursor = Cursor::default();
        cursor.replace(&mut Vec::new(), (0..items.len()).collect(), false, |_| true);
        cursor.select(items.iter().position(|(.., offer)| offer.is_ok()).unwrap_or(0));
        Self { title, items, cursor }
    }

    /// Enter chooses the selected item, and an item's own key chooses that.
    pub fn choose(&mut self, command: Command) -> Reply {
        let Some(at) = (command == Command::Open)
            .then_some(self.cursor.at)
            .or(self.items.iter().position(|(own, ..)| *own == command))
        else {
            return Reply::Stay;
        };
        self.cursor.select(at);
        match self.items.get(at) {
            Some((command, _, Ok(_))) => Reply::Run(*command),
            _ => Reply::Stay,
        }
    }

    pub fn draw(&mut self, canvas: &mut Canvas, body: Rect) {
        let heading = Heading {
            title: Line::of(Tone::Strong, &self.title),
            legend: window::keys(&[("enter", "choose"), ("esc", "close")]),
            ..Heading::default()
        };
        let inside = window::frame(canvas, body, window::width(96, body), self.items.len() as u16, &heading);
        let key_width = self.items.iter().map(|(_, key, _)| key.len()).max().unwrap_or(1);
        table::draw(
            canvas,
            inside,
            &mut self.cursor,
            &[Column::fixed("", key_width + 1), Column::fixed("", 20), Column::rest("")],
            "",
            |at| {
                let (command, key, offer) = &self.items[at];
                let (label, help) = (text::capitalized(binding(*command).label), binding(*command).help);
                TableRow::Cells(match offer {
                    Ok(note) => vec![
                        Line::of(Tone::Accent, key),
                        Line::of(Tone::Strong, label),
                        Line::plain(if note.is_empty() { help } else { note }),
                    ],
                    Err(why) => vec![Line::faint(key), Line::faint(format!("({label})")), Line::faint(why)],
                })
            },
        );
    }
}
