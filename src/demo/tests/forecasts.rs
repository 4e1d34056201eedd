//! How far the forecast's ETA is from what then happens, on fleets with uneven timings.

use futures::executor::block_on;
use serde_json::json;

use crate::{
    api::{Key, RolloutRef, Time, time},
    cluster::Freshness,
    demo::*,
    observe,
    rollout::{Moment, Phase, WhatIf},
    state::Scope,
    systems,
};

const CLUSTERS: usize = 12;

/// Each cluster takes from 8 to 32 seconds to start a new version.
fn scenario(seed: u64, wave: usize) -> Scenario {
    let mut random = fastrand::Rng::with_seed(seed);
    let clusters: Vec<_> =
        (0..CLUSTERS).map(|n| json!({"name": format!("c{n:02}"), "startSeconds": random.u32(8..=32)})).collect();
    let labels = json!({"app": "web"});
    let objects = json!([
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "web"}},
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "web"}, "spec": {"replicas": 2, "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web:1.0"}]}}}},
        {"apiVersion": "placement.kubernetes-fleet.io/v1beta1", "kind": "ClusterResourcePlacement", "metadata": {"name": "web"}, "spec": {
            "resourceSelectors": [{"group": "", "version": "v1", "kind": "Namespace", "name": "web"}], "strategy": {"rollingUpdate": {"maxUnavailable": wave}}}},
    ]);
    let scenario = json!({"description": "uneven", "warmUp": 90, "clusters": clusters, "objects": objects, "events": [{"at": 0, "do": {"ship": "crp/web"}}]});
    Scenario::parse("uneven.yaml", &scenario.to_string()).unwrap()
}

/// The error of each forecast made once a wave was complete, as a percentage of the time that was really left.
fn errors(seed: u64, wave: usize) -> Vec<i64> {
    let opening = time::parse("2026-03-02T12:00:00Z").unwrap();
    let simulation = Simulation::warmed_up(&scenario(seed, wave), Settings { seed, speed: 1.0, opening }).unwrap();
    let rollout = RolloutRef::placement(Key::global("web"));
    let system = systems::of(&rollout);
    let mut forecasts = Vec::new();
    for _ in 0..600 {
        simulation.advance(TimeDelta::seconds(2));
        let now = simulation.hub.clock.now();
        let state =
            block_on(observe::load(&*simulation.hub.reader, &Scope::One(rollout.clone()), Freshness::Cached, now));
        let moment = Moment { state: &state, now, stuck_after: 300 };
        let summary = system.report(moment, &rollout).summary;
        match summary.phase {
            Phase::Complete if forecasts.is_empty() => {}
            Phase::Complete => {
                return forecasts
                    .iter()
                    .map(|(made, eta): &(Time, Time)| {
                        (*eta - now).num_seconds().abs() * 100 / (now - *made).num_seconds()
                    })
                    .collect();
            }
            _ if summary.counts.unwrap().done < wave || summary.unobserved.is_some() => {}
            _ => forecasts.push((now, system.forecast(moment, &rollout, WhatIf::default()).unwrap().eta.unwrap())),
        }
    }
    panic!("the rollout did not finish");
}

/// It runs in virtual time, so the result does not depend on the machine.
#[test]
fn the_median_error_is_under_a_fifth_once_a_wave_is_complete() {
    let mut errors: Vec<_> = (1..=9).flat_map(|seed| errors(seed, 2 + seed as usize % 3)).collect();
    errors.sort();
    let median = errors[errors.len() / 2];
    let ninetieth = errors[errors.len() * 9 / 10];
    eprintln!("{} forecasts: median error {median}%, 90th percentile {ninetieth}%", errors.len());
    assert!(median < 20);
}
