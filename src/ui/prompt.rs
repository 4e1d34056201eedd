//! The line that filters, commands, selectors, reasons and what-if settings are typed on.

use tui_input::Input;

use super::{
    context::Context,
    keys::{BINDINGS, Section},
};
use crate::{
    api::RolloutRef,
    page::{Line, Tone},
};
use std::collections::BTreeSet;

pub enum Purpose {
    Filter,
    Command,
    WhatIf(RolloutRef),
    Until(RolloutRef),
    Promote(RolloutRef),
    /// These two are for the pause that is being confirmed.
    Reason,
    Tag,
}

pub struct Prompt {
    pub purpose: Purpose,
    pub input: Input,
    /// While Tab goes through the matches: what had been typed.
    pub completing: Option<String>,
}

/// What can follow `:`, those that start with what was typed first.
fn completions(typed: &str, cx: &Context) -> Vec<String> {
    let dashboard = cx.dashboard;
    let commands = |wanted: fn(Section) -> bool| {
        BINDINGS.iter().filter(move |binding| wanted(binding.section)).map(|binding| binding.name)
    };
    let panels =
        dashboard.reconciler.iter().map(|_| "reconciler").chain(dashboard.panels.iter().map(|panel| panel.name()));
    let screens =
        commands(|section| section == Section::Fleet).filter(|name| *name != "panels").chain(panels).map(str::to_owned);
    let others = commands(|section| matches!(section, Section::Rollout | Section::Acting | Section::Upkeep))
        .chain(["plan", "help", "quit"])
        .chain(cx.is_demo().then_some("tour"));
    let contexts = dashboard.contexts.iter().map(|context| format!("ctx {context}"));
    let policies = cx.policies();
    let rollouts = || cx.observer().summaries().keys();
    let kinds: BTreeSet<_> = rollouts().map(|rollout| rollout.kind.prefix()).collect();
    let namespaces: BTreeSet<_> =
        rollouts().map(|rollout| &*rollout.key.namespace).filter(|name| !name.is_empty()).collect();
    let all = screens
        .chain((!policies.is_empty()).then(|| "pp".to_owned()))
        .chain(cx.observer().summaries().keys().chain(&policies).map(ToString::to_string))
        .chain(kinds.into_iter().map(str::to_owned))
        .chain(cx.cluster_names().into_iter().map(|name| name.to_string()))
        .chain(namespaces.into_iter().chain(["all"]).map(|name| format!("ns {name}")))
        .chain(contexts)
        .chain(dashboard.keymap.own.iter().map(|own| own.name.clone()))
        .chain(others.map(str::to_owned));
    let mut found: Vec<_> = all.filter(|name| name.contains(typed)).collect();
    found.sort_by_key(|name| !name.split(['/', ' ']).chain([name.as_str()]).any(|part| part.starts_with(typed)));
    found
}

impl Prompt {
    fn label(&self) -> &'static str {
        match self.purpose {
            Purpose::Filter => "/",
            Purpose::Command => ":",
            Purpose::WhatIf(_) => "what if ",
            Purpose::Until(_) => "step until ",
            Purpose::Promote(_) => "promote ",
            Purpose::Reason => "reason: ",
            Purpose::Tag => "tag: ",
        }
    }

    fn matches(&self, cx: &Context) -> Vec<String> {
        completions(self.completing.as_deref().unwrap_or(self.input.value()).trim_start(), cx)
    }

    /// Fills in the first match, and then each of the others in turn.
    pub fn complete(&mut self, cx: &Context) {
        let matches = self.matches(cx);
        let after = matches.iter().skip_while(|name| self.completing.is_none() || *name != self.input.value()).nth(1);
        if let (Purpose::Command, Some(next)) = (&self.purpose, after.or(matches.first())) {
            self.completing.get_or_insert(self.input.value().to_owned());
            self.input = Input::new(next.clone());
        }
    }

    pub fn hint(&self, cx: &Context, width: usize) -> Line {
        Line::faint(match self.purpose {
            Purpose::Filter => "regular expressions, !inverse, -f fuzzy, -l env=prod · enter keeps · esc clears",
            Purpose::WhatIf(_) => "edit the values · enter shows the waves · nothing is written",
            Purpose::Until(_) => "a label selector for the targets to stop before, such as env=prod",
            Purpose::Reason => "It is kept on the rollout, for whoever finds it paused.",
            Purpose::Tag => "A name for these pauses, such as INC-1234. `:resume TAG` lifts them together.",
            Purpose::Promote(_) => "also --first env=canary, --check COMMAND, --checks FILE · enter shows the plan",
            Purpose::Command => match &self.matches(cx)[..] {
                [] => {
                    "a screen, a kind, a rollout or a cluster · ns NAME · ctx NAME · plan FILE · pause REASON · resume TAG · q"
                }
                matches => {
                    let chosen = if self.completing.is_some() {
                        matches.iter().position(|name| name == self.input.value())
                    } else {
                        None
                    };
                    let shown = matches.iter().enumerate().skip(chosen.unwrap_or(0).saturating_sub(1)).take(width / 4);
                    let shown = shown.map(|(at, name)| {
                        if chosen == Some(at) { Line::of(Tone::Strong, format!("[{name}]")) } else { Line::plain(name) }
                    });
                    return Line::of(Tone::Accent, "tab  ").then(Line::join(shown, "  "));
                }
            },
        })
    }

    fn scroll(&self, width: usize) -> usize {
        self.input.visual_scroll(width.saturating_sub(self.label().len() + 1))
    }

    pub fn line(&self, width: usize) -> Line {
        Line::of(Tone::Accent, self.label())
            .and(Tone::Plain, self.input.value().chars().skip(self.scroll(width)).collect::<String>())
    }

    pub fn cursor(&self, width: u16) -> u16 {
        (self.label().len() + self.input.visual_cursor().saturating_sub(self.scroll(width.into()))).min(width.into())
            as u16
    }
}
