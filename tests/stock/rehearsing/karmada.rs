//! An SRE takes a Karmada cluster out, and puts it back.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use serde_json::json;

use super::{as_list, kubectl_apply, left, ready_pods, resolve_drift, risks, ship, wait_for};
use crate::{
    stock::{rig::patiently, verdicts::systems::System},
    support::Rollscope,
};

pub fn upkeep(system: &dyn System, rollscope: &Rollscope) {
    let divided =
        json!({"replicaScheduling": {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Weighted"}});
    let placements = [
        ("divided", divided.clone()),
        ("everywhere", json!({})),
        ("pinned", json!({"clusterAffinity": {"clusterNames": ["east"]}})),
        ("paused", divided),
    ];
    placements.iter().for_each(|(name, placement)| ship(system, name, &json!({"placement": placement})));
    placements.iter().for_each(|(name, _)| wait_for(system, rollscope, name));
    rollscope.run("pause pp/paused/paused").ok();

    eprintln!("{}", rollscope.run("drain east --dry-run").ok());
    let preview = rollscope.run("drain east --dry-run -o json").json();
    assert!(risks(&preview, "pp/pinned/pinned").contains(&"last-copy".to_owned()));
    assert!(risks(&preview, "pp/paused/paused").contains(&"loses-capacity".to_owned()));

    // A replacement that crashes keeps the old copy, and an uncordon takes the eviction back.
    let crash = json!({"targetCluster": {"clusterNames": ["north"]}, "overriders": {"imageOverrider": [{"component": "Tag", "operator": "replace", "value": "crash"}]}});
    let fallback = json!({"clusterAffinities": [{"affinityName": "first", "clusterNames": ["west"]}, {"affinityName": "then", "clusterNames": ["north"]}]});
    ship(system, "fragile", &json!({"placement": fallback}));
    let selectors = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}]);
    let crashing = json!({"apiVersion": "policy.karmada.io/v1alpha1", "kind": "OverridePolicy", "metadata": {"name": "crash", "namespace": "fragile"},
        "spec": {"resourceSelectors": selectors, "overrideRules": [crash]}});
    kubectl_apply(system, &as_list(&[crashing])).ok();
    wait_for(system, rollscope, "fragile");
    let stalled = rollscope.run("drain west --stuck-after 5s -o json");
    eprintln!("{}", stalled.stderr);
    assert_eq!(
        (stalled.code, left(&stalled)),
        (3, ["pp/fragile/fragile", "pp/paused/paused"].map(str::to_owned).to_vec())
    );
    assert_eq!(ready_pods(system, "fragile"), [0, 0, 3]);
    eprintln!("{}", rollscope.run("uncordon west").ok());
    patiently("the fleet to be back", || (ready_pods(system, "everywhere") == [3, 3, 3]).then_some(()));
    assert_eq!([ready_pods(system, "fragile")[2], ready_pods(system, "divided")[2]], [3, 0]);
    let rebalanced = rollscope.run("rebalance --cluster west").ok();
    assert!(!rebalanced.contains("Job") && !rebalanced.contains("pp/paused"), "{rebalanced}");
    patiently("the replicas to return", || (ready_pods(system, "divided") == [1, 1, 1]).then_some(()));
    wait_for(system, rollscope, "divided");

    let is_over = AtomicBool::new(false);
    let (drained, fewest) = thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let counts = std::iter::from_fn(|| {
                (!is_over.load(Ordering::Relaxed)).then(|| ready_pods(system, "divided").iter().sum::<usize>())
            });
            counts.inspect(|_| thread::sleep(Duration::from_millis(200))).min()
        });
        let drained = rollscope.run("drain east -o json");
        is_over.store(true, Ordering::Relaxed);
        (drained, watcher.join().unwrap())
    });
    eprintln!("{}", drained.stderr);
    assert_eq!(
        (drained.code, left(&drained), fewest),
        (3, ["pp/paused/paused", "pp/pinned/pinned"].map(str::to_owned).to_vec(), Some(3))
    );
    let has_web = |name: &str| {
        system.members()[0].call("GET", &format!("/apis/apps/v1/namespaces/{name}/deployments/web"), None).0 == 200
    };
    assert_eq!(["divided", "everywhere", "pinned", "paused"].map(has_web), [false, false, true, true]);
    eprintln!("{}", rollscope.run("drain east --force").ok());
    assert_eq!(["pinned", "paused"].map(has_web), [false; 2]);
    assert!(rollscope.run("drain east").ok().contains("nothing on it"));
    rollscope.run("uncordon east").ok();
    patiently("the copies to return", || (ready_pods(system, "everywhere") == [3, 3, 3]).then_some(()));
    wait_for(system, rollscope, "everywhere");

    rollscope.run("pause pp/everywhere/everywhere").ok();
    resolve_drift(system, rollscope, "everywhere", 2);
}
