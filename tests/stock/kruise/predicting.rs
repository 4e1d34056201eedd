//! `plan` against Kruise's controller: each move of theirs was planned, and each planned move is made.

use serde_json::{Value, json};

use super::{
    manager::{self, ALPHA_SET, untie, until_agreed, with_image},
    past::{Deed, Move, Past},
};
use crate::kruise::{
    kubelet::{PODS, image, name},
    lab::{Lab, SET, template},
};

const REPLICAS: usize = 8;
/// One pass updates several pods, and the kubelet writes in between.
const MOST_WRITES_DURING_A_PASS: usize = 25;

#[test]
#[ignore = "needs Kruise's manager: see docs/compatibility.md"]
fn plan_predicts_each_pod_that_the_manager_moves() {
    let lab = manager::lab();
    let _manager = manager::install(&lab);
    lab.create(REPLICAS, &template("web:1"));
    lab.run_until(REPLICAS, |_| {});
    in_place(&lab);
    a_bad_release(&lab);
    recreating(&lab);
    surging(&lab);
}

fn in_place(lab: &Lab) {
    let ship = |title, image, settings| {
        round(lab, title, REPLICAS, || {
            lab.edit(with_image(lab, image), settings);
            lab.run_until(REPLICAS, |_| {});
        });
    };
    ship("the base order", "web:2", json!({"podUpdatePolicy": "InPlaceIfPossible", "maxUnavailable": "30%"}));
    for (index, pod) in lab.list(PODS).iter().enumerate() {
        let labels = json!({"zone": format!("zone-{}", index % 3), "leader": (index < 3).to_string()});
        lab.server.patch(&format!("{PODS}/{}", name(pod)), &json!({"metadata": {"labels": labels}}));
    }
    let weights = json!([{"weight": 50, "matchSelector": {"matchLabels": {"zone": "zone-1"}}}, {"weight": 20, "matchSelector": {"matchLabels": {"leader": "false"}}}]);
    ship("weights", "web:3", json!({"maxUnavailable": 1, "priorityStrategy": {"weightPriority": weights}}));
    ship(
        "an ordered key",
        "web:4",
        json!({"priorityStrategy": {"weightPriority": null, "orderPriority": [{"orderedKey": "zone"}]}}),
    );
    ship(
        "scattering",
        "web:5",
        json!({"priorityStrategy": null, "scatterStrategy": [{"key": "leader", "value": "true"}]}),
    );
}

fn a_bad_release(lab: &Lab) {
    round(lab, "a bad image halts", 2, || {
        lab.edit(with_image(lab, "web:bad"), json!({"scatterStrategy": null, "maxUnavailable": 2}));
        lab.until("two pods to fail", |_, pods| pods.iter().filter(|pod| image(pod) == "web:bad").count() == 2);
    });
    round(lab, "going back", 2, || {
        lab.edit(with_image(lab, "web:5"), json!({}));
        lab.run_until(REPLICAS, |_| {});
    });
}

fn recreating(lab: &Lab) {
    round(lab, "a change to env, down to a percentage", 3 * 5, || {
        let mut template = with_image(lab, "web:6");
        template["spec"]["containers"][0]["env"] = json!([{"name": "MODE", "value": "fast"}]);
        lab.edit(template, json!({"partition": "30%"}));
        lab.run_until(5, |_| {});
    });
    for (title, replicas, updated, moves) in [("scaling out", 11, 7, 3), ("scaling in", 6, 4, 5)] {
        round(lab, title, moves, || {
            lab.server.patch(SET, &json!({"spec": {"replicas": replicas}}));
            lab.run_until(updated, |_| {});
        });
    }
}

fn surging(lab: &Lab) {
    let edit = |spec: Value| lab.server.patch(ALPHA_SET, &json!({"spec": spec}));
    round(lab, "an old pod is replaced at the partition", 2, || {
        let old = lab.running("web:5").remove(0);
        edit(
            json!({"updateStrategy": {"type": "ReCreate", "maxUnavailable": 0, "maxSurge": 2}, "scaleStrategy": {"podsToDelete": [old]}}),
        );
        lab.until("it to go", |_, _| !lab.running("web:5").contains(&old));
        lab.run_until(4, |_| {});
        // The manager tries to do this too, and its own webhook refuses it for `maxUnavailable: 0`.
        edit(json!({"scaleStrategy": {"podsToDelete": null}}));
    });
    // One at a time: when all the old pods that are left are surplus, Kruise deletes them in no order.
    round(lab, "a surge", 5, || {
        edit(json!({"updateStrategy": {"partition": 0, "maxSurge": 1}}));
        lab.run_until(6, |_| {});
    });
}

/// Runs `change`, waits until `plan` has nothing left to write, and checks every move made meanwhile.
fn round(lab: &Lab, title: &str, expected_moves: usize, change: impl FnOnce()) {
    untie(lab);
    let past = Past::of(lab, || {
        change();
        until_agreed(lab);
    });
    let moves = past.moves();
    let lags: Vec<_> = moves.iter().map(|moved| lag(&past, moved)).collect();
    eprintln!("{title}: moves planned this many writes earlier: {lags:?}");
    assert_eq!(moves.len(), expected_moves, "{title}: {moves:#?}");
}

/// How many writes before a move `plan` last called for it: 0 for the state that the move replaced.
fn lag(past: &Past, moved: &Move) -> usize {
    let planned = |plan: Value| {
        let any = |list: &Value, fits: &dyn Fn(&Value) -> bool| list.as_array().unwrap().iter().any(fits);
        let picked = |how: &str| any(&plan["update"]["picked"], &|pick| pick["pod"] == moved.pod && pick["how"] == how);
        match &moved.deed {
            Deed::InPlace => picked("in-place"),
            Deed::Recreate => picked("recreate"),
            Deed::Delete => any(&plan["writes"], &|write| write["verb"] == "delete" && write["name"] == moved.pod),
            Deed::Create(hash) => any(&plan["writes"], &|write| {
                write["verb"] == "create" && write["kind"] == "Pod" && write["reason"].as_str().unwrap().ends_with(hash)
            }),
        }
    };
    (past.pods.range(..moved.revision).rev().take(MOST_WRITES_DURING_A_PASS))
        .position(|(revision, _)| planned(past.plan(*revision)))
        .unwrap_or_else(|| panic!("{moved:?} was not planned: {}", past.plan(moved.revision - 1)))
}
