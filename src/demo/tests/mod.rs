mod forecasts;
mod opening;
mod played;
mod promoting;
mod staged;
mod stepping;

use chrono::TimeDelta;

use super::*;
use crate::api::{Change, Kind, Query, time};

fn play(scenario: &Scenario, seed: u64) -> Result<Simulation, Problem> {
    Simulation::warmed_up(
        scenario,
        Settings { seed, speed: 1.0, opening: time::parse("2026-03-02T12:00:00Z").unwrap() },
    )
}

#[test]
fn a_seed_repeats_a_run() {
    let run = |seed| {
        let simulation = play(&Scenario::load("default").unwrap(), seed).unwrap();
        let mut log = simulation.fleet.lock().hub.log();
        (0..120).for_each(|_| simulation.advance(TICK));
        let written = log
            .drain()
            .into_iter()
            .filter_map(|change| if let Change::Upserted(record) = change { record.json } else { None });
        written.collect::<Vec<_>>()
    };
    let first = run(7);
    assert!(first.len() > 20);
    assert!(first == run(7) && first != run(8));
}

#[test]
fn the_default_scenario_is_still_busy_after_a_whole_cycle() {
    let simulation = play(&Scenario::load("default").unwrap(), 1).unwrap();
    let wait = |seconds: i64| (0..seconds / 5).for_each(|_| simulation.advance(TimeDelta::seconds(5)));
    wait(1200);
    let mut works = simulation.fleet.lock().hub.watch_now(Query::all(Kind::Work));
    wait(120);
    assert!(works.drain().len() > 10);
    assert_eq!(simulation.fleet.lock().first_failure, None);
    for rollout in ["crp/audit", "crp/reports", "karmada/media/uploads-deployment"] {
        let hub = &simulation.fleet.lock().hub;
        assert!(edits::ship(hub, &edits::resolve(hub, rollout).unwrap(), "").unwrap().starts_with("Shipped"));
    }
}

#[test]
fn a_mistake_in_a_scenario_is_named() {
    let cases = [
        ("colour: red", "unknown field `colour`"),
        ("events: [{at: 0, do: heal, when: 3}]", "unknown field `when`"),
        ("events: [{at: 0, do: explode}]", "unknown variant `explode`"),
        ("events: [{at: 0, do: heal}]", "needs a cluster"),
        ("events: [{at: 0, cluster: mars, do: heal}]", "mars is not among its clusters"),
        ("events: [{at: -1, do: {ship: crp/a}}]", "before the warm-up"),
        ("events: [{at: 0, every: 0, do: {ship: crp/a}}]", "nonzero"),
        ("events: [{at: 0, do: {ship: crp/a}}]", "there is no rollout crp/a"),
        ("objects: [7]", "needs an apiVersion"),
        ("objects: [{apiVersion: x/v1, kind: Gadget, metadata: {name: g}}]", "cannot create Gadget g"),
        ("clusters: [{name: a, startSeconds: 1}, {name: a, startSeconds: 1}]", "cluster a: already exists"),
        ("include: [nothing]", "there is no scenario nothing"),
        ("warmUp: 4000000000", "warmUp is more than"),
    ];
    for (text, expected) in cases {
        let problem = Scenario::parse("mine.yaml", &format!("description: mine\n{text}"))
            .and_then(|scenario| play(&scenario, 1))
            .err()
            .unwrap();
        assert!(problem.cause.contains(expected), "{text}: {problem}");
    }
}
