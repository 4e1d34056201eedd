//! The page that each screen shows.

use super::{
    App,
    keys::{BINDINGS, Needs},
    view::View,
};
use crate::{
    api::RolloutRef,
    page::{Line, Link, Page, Part, Tone, yaml},
    rollout::{
        Report, WhatIf, shared_causes, wording,
        wording::{clusters, drift::Drifts, look, why},
    },
    systems,
};

impl App {
    pub(super) fn report(&self, rollout: &RolloutRef) -> Report {
        systems::of(rollout).report(self.observer.moment(), rollout)
    }

    pub(super) fn crumb(&self, view: &View) -> String {
        let word = match view {
            View::Linked(Link::Rollout(rollout)) => return rollout.to_string(),
            View::Linked(Link::Within(_, Part::Target(name)) | Link::Cluster(name)) => name,
            View::Linked(Link::Within(_, Part::Work(_))) => "work",
            View::Linked(Link::Within(_, Part::Manifest(..))) => "manifest",
            View::Linked(Link::Within(_, Part::Changes(_))) => "changes",
            View::Linked(Link::Within(_, Part::History)) => "history",
            View::Run(_) => "run",
            View::Linked(Link::Yaml(..)) => "yaml",
            View::Why(_) => "why",
            View::Timeline(_) => "timeline",
            View::Forecast(..) => "forecast",
            View::Clusters => "clusters",
            View::Drift => "drift",
            View::Causes => "causes",
            View::Help => "help",
            View::Panel(index) => self.panels[*index].name(),
        };
        word.to_owned()
    }

    pub(super) fn page(&self, view: &View) -> Page {
        let (observer, moment) = (&self.observer, self.observer.moment());
        let now = moment.now;
        match view {
            View::Linked(Link::Rollout(rollout)) => wording::report::page(&self.report(rollout), now),
            View::Linked(Link::Within(rollout, part)) => {
                systems::of(rollout).page(moment, rollout, part, &observer.opened())
            }
            View::Linked(Link::Cluster(name)) => clusters::page(systems::ALL, moment, name),
            View::Linked(Link::Yaml(kind, key)) => {
                let mut page = Page::titled(Line::of(Tone::Strong, format!("{kind} {key}")));
                match observer.opened().first().map(|table| table.find(*kind, key)) {
                    Some(Ok(record)) => yaml::object(&mut page, record.body().unwrap_or_default()),
                    Some(Err(gap)) => wording::gap::add(&mut page, &gap),
                    None => {}
                }
                page
            }
            View::Run(rollout) => systems::of(rollout).run_page(moment, rollout),
            View::Why(rollout) => why::rollout(&self.report(rollout).summary, now),
            View::Timeline(rollout) => {
                observer.timeline(rollout).cloned().unwrap_or_default().page(&self.report(rollout), now)
            }
            View::Forecast(rollout, what_if) => {
                let system = systems::of(rollout);
                let tried = Some(*what_if)
                    .filter(|what_if| *what_if != WhatIf::default())
                    .and_then(|what_if| system.forecast(moment, rollout, what_if));
                let forecast = system.forecast(moment, rollout, WhatIf::default());
                wording::report::forecast(
                    &self.report(rollout),
                    system.settings(moment.state, rollout),
                    forecast.as_ref(),
                    tried.as_ref().map(|tried| (*what_if, tried)),
                    now,
                )
            }
            View::Clusters => clusters::list(systems::ALL, moment, observer.summaries().values()),
            View::Drift => Drifts::of(
                observer.summaries().keys().map(|rollout| (rollout, systems::of(rollout).drift(moment, rollout))),
            )
            .page(now),
            View::Causes => {
                why::fleet(&shared_causes(observer.summaries().values()), observer.summaries().values(), now)
            }
            View::Panel(index) => self.panels[*index].page(now),
            View::Help => self.help(),
        }
    }

    fn help(&self) -> Page {
        let mut page = Page::titled(Line::of(Tone::Strong, "Keys"));
        page.head.push(look::legend());
        page.columns(&[]);
        let control = if self.operator.is_some() {
            "Actions, each confirmed first"
        } else {
            "Actions, in `rollscope control` only"
        };
        for (needs, title) in [
            (Needs::Rollout, "On a rollout"),
            (Needs::Control, control),
            (Needs::Nothing, "Everywhere"),
            (Needs::Overview, "On the overview"),
        ] {
            page.heading(title);
            for binding in BINDINGS.iter().filter(|binding| binding.needs == needs) {
                page.cells(vec![
                    Line::of(Tone::Accent, self.keymap.keys(binding.command).collect::<Vec<_>>().join(" ")),
                    Line::plain(binding.help),
                ]);
            }
        }
        for panel in &self.panels {
            page.heading(format!("The {}", panel.name()));
            for key in panel.keys() {
                page.cells(vec![Line::of(Tone::Accent, super::chrome::key_label(key.key)), Line::plain(key.label)]);
            }
        }
        page
    }
}
