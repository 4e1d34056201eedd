//! Pause, step and resume, with Kruise's controller doing the moving and its webhooks judging each write.

use serde_json::{Value, json};

use super::{
    manager::{self, ALPHA_SET, WEB, untie, until_agreed, with_image},
    past::Past,
};
use crate::{
    kruise::lab::{Lab, SET, template},
    support::eventually,
};

const REPLICAS: usize = 6;

#[test]
#[ignore = "needs Kruise's manager: see docs/compatibility.md"]
fn a_pause_holds_steps_move_the_pods_that_they_name_and_resume_restores_the_spec() {
    let lab = manager::lab();
    let _manager = manager::install(&lab);
    lab.create(REPLICAS, &template("web:1"));
    lab.run_until(REPLICAS, |_| {});

    // The webhook's defaults: ReCreate, and 20% of six is two.
    let past = step_through(&lab, SET, ["web:1", "web:2"], REPLICAS);
    assert_eq!((past.fewest_ready(), past.most_pods()), (REPLICAS - 2, REPLICAS));

    lab.edit(json!({}), json!({"podUpdatePolicy": "InPlaceIfPossible", "maxUnavailable": 2, "partition": "30%"}));
    let past = step_through(&lab, SET, ["web:2", "web:3"], 4);
    assert_eq!((past.fewest_ready(), past.most_pods()), (REPLICAS - 2, REPLICAS));
    assert_eq!(lab.viewer.run(&format!("wait {WEB}")).code, 5);
    lab.edit(json!({}), json!({"partition": 0}));
    lab.run_until(REPLICAS, |_| {});

    let surge = json!({"maxUnavailable": 0, "maxSurge": 2});
    let (code, refusal) =
        lab.server.call("PATCH", SET, Some(&json!({"spec": {"updateStrategy": {"rollingUpdate": surge}}})));
    assert!(code >= 400 && refusal.to_string().contains("should not both be less than 1"), "{refusal}");
    lab.server.patch(ALPHA_SET, &json!({"spec": {"updateStrategy": surge}}));
    let past = step_through(&lab, ALPHA_SET, ["web:3", "web:4"], REPLICAS);
    assert_eq!((past.fewest_ready(), past.most_pods()), (REPLICAS, REPLICAS + 2));
    lab.viewer.run(&format!("wait {WEB} --timeout 2m")).ok();

    a_pause_ends_a_surge_as_announced(&lab);
}

/// Pauses, ships a new image through `path`, steps by one pod and then by a wave of two, and resumes.
fn step_through<'a>(lab: &'a Lab, path: &str, [old, new]: [&str; 2], in_the_end: usize) -> Past<'a> {
    untie(lab);
    let mut spec = lab.server.get(SET)["spec"].take();
    lab.operator.run(&format!("pause {WEB} --reason canary")).ok();
    let held = Past::of(lab, || {
        lab.server.patch(path, &json!({"spec": {"template": with_image(lab, new)}}));
        lab.run_until(0, |_| {});
        // Only a later pass sees this edit, so the first has made all its writes by then.
        spec["revisionHistoryLimit"] = (spec["revisionHistoryLimit"].as_i64().unwrap() + 1).into();
        lab.server.patch(path, &json!({"spec": {"revisionHistoryLimit": spec["revisionHistoryLimit"]}}));
        spec["template"] = lab.server.get(SET)["spec"]["template"].take();
        until_agreed(lab);
    });
    assert!(held.moves().is_empty(), "{:?}", held.moves());
    assert_eq!(lab.viewer.run(&format!("wait {WEB}")).code, 5);
    Past::of(lab, || {
        for (flags, updated) in [("", 1), ("--wave", 3)] {
            let mut moved = lab.running(old);
            let named = lab.operator.item(&format!("step {WEB} {flags}"))["moves"].take();
            lab.run_until(updated, |_| {});
            until_agreed(lab);
            let left = lab.running(old);
            moved.retain(|pod| !left.contains(pod));
            assert_eq!((Value::from(moved), lab.running(new).len()), (named, updated));
        }
        lab.operator.run(&format!("resume {WEB}")).ok();
        let set = lab.server.get(SET);
        assert_eq!((&set["spec"], &set["metadata"]["annotations"]), (&spec, &Value::Null));
        lab.run_until(in_the_end, |_| {});
        until_agreed(lab);
    })
}

fn a_pause_ends_a_surge_as_announced(lab: &Lab) {
    lab.server.patch(ALPHA_SET, &json!({"spec": {"template": with_image(lab, "web:5")}}));
    // No kubelet runs here, so the surge waits for its pods.
    eventually("a surge", || (lab.running("web:5").len() == 2).then_some(()));
    let notes = lab.operator.item(&format!("pause {WEB}"))["notes"].to_string();
    assert!(notes.contains("deleting up to 2 pods, old ones first"), "{notes}");
    until_agreed(lab);
    lab.run_until(2, |_| {});
    assert_eq!(lab.running("web:4").len(), REPLICAS - 2);
}
