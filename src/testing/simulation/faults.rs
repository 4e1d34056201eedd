//! Random edits under random faults. `ROLLSCOPE_SEED=7` runs one seed alone.

use std::{collections::BTreeSet, ops::Range};

use serde_json::{Value, json};

use super::{members::BROKEN, objects::*, world::World};
use crate::api::{Key, Kind, kubefleet::Kinds, pause};

const CLUSTERS: [&str; 3] = ["a", "b", "c"];

/// A user who makes random edits, and tracks what the fleet should end up running.
struct RandomUser {
    world: World,
    key: Key,
    method: &'static str,
    wanted: Vec<&'static str>,
    version: String,
    site: String,
    edits: usize,
}

impl RandomUser {
    fn begin(seed: u64) -> Self {
        let mut world = World::with(seed, &CLUSTERS.map(|name| (name, json!({}))));
        world.fault_rate = 0.12;
        let key = Key::new(if world.random.bool() { "shop" } else { "" }, "web");
        let method = world.random.choice(["PickAll", "PickN", "PickFixed"]).unwrap();
        let mut user = Self { world, key, method, wanted: Vec::new(), version: "1".into(), site: "0".into(), edits: 0 };
        user.world.create(&override_with(setting_site("0")));
        // The hub cannot know of an override that its watch has yet to show.
        user.world.settle();
        user.world.invariants.always_placed = vec![r#""name":"app""#, r#""site":"#];
        let mut placement = placement(user.key.is_namespaced(), user.policy());
        placement["spec"]["revisionHistoryLimit"] = user.world.random.u8(1..4).into();
        user.world.create(&placement);
        user
    }

    fn policy(&mut self) -> Value {
        self.wanted = self.world.random.choose_multiple(CLUSTERS, 2 + usize::from(self.edits.is_multiple_of(2)));
        self.wanted.sort();
        let names = json!({"key": "kubernetes-fleet.io/member-name", "operator": "In", "values": self.wanted});
        let affinity = requiring(json!({"labelSelector": {"matchExpressions": [names]}}));
        match self.method {
            "PickFixed" => json!({"placementType": self.method, "clusterNames": self.wanted}),
            "PickN" => {
                json!({"placementType": self.method, "numberOfClusters": self.wanted.len(), "affinity": affinity})
            }
            _ => json!({"placementType": self.method, "affinity": affinity}),
        }
    }

    fn change_placement(&mut self, patch: Value) {
        self.world.patch(Kinds::of(&self.key).placement, &self.key, patch);
    }

    fn ship(&mut self, version: String) {
        self.world.patch(Kind::ConfigMap, &Key::new("shop", "app"), json!({"data": {"version": version}}));
        self.version = version;
    }

    fn edit(&mut self) {
        self.edits += 1;
        match self.world.random.u8(..8) {
            0 | 1 => self.ship(format!("v{}", self.edits)),
            2 => self.ship(BROKEN.to_owned()),
            3 | 4 => {
                self.site = self.edits.to_string();
                let rules = json!({"spec": {"policy": {"overrideRules": setting_site(&self.site)}}});
                self.world.patch(Kind::Override, &Key::new("shop", "tweak"), rules);
            }
            5 | 6 => {
                let policy = self.policy();
                self.change_placement(json!({"spec": {"policy": policy}}));
            }
            _ => self.change_placement(json!({"metadata": {"annotations": {pause::ANNOTATION: "{}"}}})),
        }
    }

    /// Sometimes to the end, and sometimes so briefly that the next edit lands in mid-rollout.
    fn run_a_while(&mut self) {
        if self.world.random.bool() {
            return self.world.settle();
        }
        for _ in 0..self.world.random.usize(..300) {
            if !self.world.turn() {
                self.world.wait(1);
            }
        }
    }

    fn converge(&mut self) {
        self.change_placement(json!({"metadata": {"annotations": {pause::ANNOTATION: null}}}));
        if self.version == BROKEN {
            self.ship("fixed".to_owned());
        }
        self.world.settle();
        let data = json!({"version": self.version, "site": self.site});
        assert_eq!(self.world.placed(), self.wanted.iter().map(|name| (name.to_string(), data.clone())).collect());
        let available = self.world.condition(Kinds::of(&self.key).placement, &self.key, "Available");
        assert!(available.starts_with("True"), "{available}");
    }

    fn stay_quiet(&mut self) {
        let before = self.world.writes.len();
        self.world.restart();
        self.world.wait(61);
        self.world.settle();
        let noise: Vec<_> =
            self.world.writes[before..].iter().filter(|write| write.kind != Kind::MemberCluster).collect();
        assert!(noise.is_empty(), "{noise:#?}");
    }

    fn delete(&mut self) {
        let kinds = Kinds::of(&self.key);
        self.world.delete(kinds.placement, &self.key);
        self.world.settle();
        for kind in [kinds.placement, kinds.policy_snapshot, kinds.resource_snapshot, kinds.binding, Kind::Work] {
            assert_eq!(self.world.names(kind), [""; 0], "{kind}");
        }
    }
}

fn simulate(seeds: Range<u64>) {
    let only = std::env::var("ROLLSCOPE_SEED").ok().and_then(|seed| seed.parse::<u64>().ok());
    let mut faults = BTreeSet::new();
    for seed in seeds.filter(|seed| only.is_none_or(|only| only == *seed)) {
        eprintln!("seed {seed}");
        let mut user = RandomUser::begin(seed);
        for _ in 0..3 {
            user.run_a_while();
            user.edit();
        }
        // One run in five ends with a deletion in mid-rollout.
        if seed.is_multiple_of(5) {
            user.run_a_while();
        } else {
            user.converge();
            user.stay_quiet();
        }
        user.delete();
        faults.extend(user.world.faults);
    }
    assert!(only.is_some() || faults.len() == 5, "only {faults:?} were injected");
}

#[test]
fn the_fleet_converges_safely_from_the_first_hundred_seeds() {
    simulate(0..100);
}

#[test]
fn the_fleet_converges_safely_from_the_second_hundred_seeds() {
    simulate(100..200);
}
