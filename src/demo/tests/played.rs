//! A built-in scenario that a test plays in virtual time, as an operator would.

use futures::executor::block_on;

use super::*;
use crate::{
    api::{RolloutRef, kubefleet::Binding},
    cluster::Freshness,
    observe::{self, Selection, Sources},
    rollout::{Action, Moment, Report, Request, Summary},
    state::{Scope, State},
    systems,
};

pub struct Played {
    pub simulation: Simulation,
    panel: DemoPanel,
}

impl Played {
    pub fn open(scenario: &str, seed: u64) -> Self {
        let simulation = play(&Scenario::load(scenario).unwrap(), seed).unwrap();
        let settings = Settings { seed, speed: 1.0, opening: simulation.hub.clock.now() };
        Self { panel: DemoPanel::new(String::new(), settings, simulation.fleet.clone()), simulation }
    }

    /// Drops the scenario's coming events, so that only the test causes any.
    pub fn quiet(self) -> Self {
        self.simulation.fleet.lock().schedule.clear();
        self
    }

    pub fn wait(&self, seconds: u32) {
        (0..seconds).for_each(|_| self.simulation.advance(TimeDelta::seconds(1)));
    }

    pub fn rollout(&self, name: &str) -> RolloutRef {
        edits::resolve(&self.simulation.fleet.lock().hub, name).unwrap()
    }

    pub fn state(&self, rollout: &RolloutRef) -> State {
        let hub = &self.simulation.hub;
        block_on(observe::load(&*hub.reader, &Scope::One(rollout.clone()), Freshness::Cached, hub.clock.now()))
    }

    pub fn report(&self, name: &str) -> Report {
        let rollout = self.rollout(name);
        let now = self.simulation.hub.clock.now();
        let hub = &self.simulation.hub;
        let mut state = self.state(&rollout);
        let sources =
            Sources::hub_only(hub.reader.clone(), hub.clock.clone(), 300).with_members(self.simulation.members());
        self.simulation.runtime.block_on(observe::gather(&mut state, &sources, &Scope::One(rollout.clone()), now));
        systems::of(&rollout).report(Moment { state: &state, now, stuck_after: 300 }, &rollout)
    }

    pub fn summary(&self, name: &str) -> Summary {
        self.report(name).summary
    }

    /// How many clusters of a cluster-scoped placement have been given this snapshot.
    pub fn clusters_on(&self, snapshot: &str) -> usize {
        let bindings = self.simulation.fleet.lock().hub.list_now(&Query::all(Kind::ClusterBinding));
        bindings.iter().filter(|one| one.as_model::<Binding>().unwrap().spec.resource_snapshot_name == snapshot).count()
    }

    pub fn press(&self, key: char, name: &str) -> String {
        self.panel.press(key, &Selection { rollout: Some(self.rollout(name)), cluster: None }).text()
    }

    pub fn act(&self, action: Action, name: &str) {
        let rollout = self.rollout(name);
        let request = Request { action, by: "ana".into(), id: "1".into(), now: self.simulation.hub.clock.now() };
        for write in systems::of(&rollout).control().propose(&self.state(&rollout), &rollout, &request).unwrap().writes
        {
            self.simulation.fleet.lock().hub.write_now(&write).unwrap();
        }
        self.wait(1);
    }
}
