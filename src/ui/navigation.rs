//! Opening and leaving screens.

use super::{
    App,
    app::{Opened, Outdated},
    keys::Command,
    place::{Place, Tab},
};
use crate::{api::RolloutRef, page::Line, rollout::WhatIf};

impl App {
    pub(super) fn open(&mut self, place: Place) {
        self.screen().0.panes().cursor.held = true;
        if *self.place() != place {
            self.stack.push(Opened::new(place));
        }
        self.pacing.read_at_once();
        self.outdate(Outdated::Order);
    }

    /// Puts another screen in the place of the top one, arranged as that was.
    pub(super) fn replace(&mut self, place: Place) {
        let mut opened = Opened::new(place);
        if let Some(mut old) = self.stack.pop() {
            opened.screen.panes().arrange_like(old.screen.panes());
        }
        self.stack.push(opened);
        self.outdate(Outdated::Order);
    }

    pub(super) fn close(&mut self) {
        if let Some(Opened { place: Place::Rollout(rollout, _), .. }) = self.stack.pop()
            && self.stack.is_empty()
        {
            self.select_in_overview(&rollout, 0);
        }
        self.pacing.read_at_once();
        self.outdate(Outdated::Rows);
    }

    /// One of the header's tabs.
    pub(super) fn switch_to(&mut self, place: Place) {
        self.stack.clear();
        self.outdate(Outdated::Order);
        if place != Place::Overview {
            self.stack.push(Opened::new(place));
            self.pacing.read_at_once();
        }
        if *self.place() == Place::Reconciler {
            self.screen().0.panes().filter = self.queue_filter.clone();
        }
    }

    /// Esc from a tab leads back to the targets if they were open, and not through the other tabs.
    pub(super) fn open_tab(&mut self, rollout: RolloutRef, tab: Tab) {
        let is_left = |opened: &mut Opened| matches!(&opened.place, Place::Rollout(of, open) if *of == rollout && *open != Tab::Targets && *open != tab);
        self.stack.pop_if(is_left);
        self.open(Place::Rollout(rollout, tab));
    }

    fn lists_policies(&self) -> bool {
        self.stack.first().is_some_and(|opened| opened.place == Place::Policies)
    }

    /// Policies are summarised only once a screen shows them. One that was opened stays so, for its timeline.
    pub(super) fn ask_for_policies(&mut self) {
        let lists_policies = self.lists_policies();
        let opened = self.place().rollout().filter(|rollout| rollout.kind.is_policy()).cloned();
        self.dashboard.observer.list_policies(lists_policies);
        if let Some(policy) = opened {
            self.dashboard.observer.follow_policy(&policy);
        }
    }

    pub(super) fn select_in_overview(&mut self, rollout: &RolloutRef, step: isize) -> Option<RolloutRef> {
        let depth = usize::from(rollout.kind.is_policy() && self.lists_policies());
        let (overview, cx) = self.screen_at(depth);
        overview.update(&cx);
        overview.select(rollout, step)
    }

    /// The same tab for the rollout that is next to this one in the overview.
    pub(super) fn show_neighbour(&mut self, command: Command) {
        let Place::Rollout(rollout, tab) = self.place().clone() else { return };
        let Some(next) = self.select_in_overview(&rollout, if command == Command::Next { 1 } else { -1 }) else {
            return self.say(Line::plain("The overview's filter hides this rollout, so it has no neighbour."));
        };
        let tab = match tab {
            Tab::Changes(_) => Tab::Changes(None),
            Tab::Forecast(_) => Tab::Forecast(WhatIf::default()),
            tab => tab,
        };
        self.replace(Place::Rollout(next.clone(), tab));
        if let [.., below, _] = &mut self.stack[..]
            && below.place == Place::Rollout(rollout, Tab::Targets)
        {
            *below = Opened::new(Place::Rollout(next, Tab::Targets));
        }
    }

    /// The screens behind the header's fifth tab.
    pub(super) fn panel_places(&self) -> Vec<Place> {
        self.dashboard
            .reconciler
            .iter()
            .map(|_| Place::Reconciler)
            .chain((0..self.dashboard.panels.len()).map(Place::Panel))
            .collect()
    }

    pub(super) fn show_next_panel(&mut self) {
        let places = self.panel_places();
        match places.iter().skip_while(|place| *place != self.place()).nth(1).or(places.first()) {
            Some(place) => self.switch_to(place.clone()),
            None => self.say(Line::plain("This screen is for `rollscope control --reconcile`, the demo and replays.")),
        }
    }
}
