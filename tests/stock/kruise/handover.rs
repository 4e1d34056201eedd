//! A set changes hands in the middle of an update in place, in both directions and at both of its stages.

use serde_json::{Value, json};

use super::{
    manager::{self, ALPHA_SET, WEB, until_agreed, with_image},
    past::{Deed, Past},
};
use crate::{
    kruise::{
        kubelet::{PODS, image, name},
        lab::{CLAIMS, Lab, REVISIONS, SET, each, is_in_grace, template, time, update_state},
    },
    stock::programs::Stock,
    support::{Background, eventually, signal},
};

const REPLICAS: usize = 5;
const BUDGET: usize = 2;
/// Long enough for a Lease to lapse and the next controller to start.
const GRACE_SECONDS: i64 = 50;
const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/kruise-system/leases/kruise-manager";

#[test]
#[ignore = "needs Kruise's manager: see docs/compatibility.md"]
fn an_update_in_place_is_finished_by_the_other_controller() {
    let lab = manager::lab();
    let mut kruise = Some(manager::install(&lab));
    let mut ours = None;
    lab.create(REPLICAS, &template("web:1"));
    lab.run_until(REPLICAS, |_| {});
    lab.edit(json!({}), json!({"podUpdatePolicy": "InPlaceIfPossible", "maxUnavailable": BUDGET}));
    let mut refused = lab.reconcile("--take-over");
    assert!(refused.exit_code() == 1 && refused.log().contains("kruise-manager"));

    for (image, grace) in [("web:2", GRACE_SECONDS), ("web:3", GRACE_SECONDS), ("web:4", 0), ("web:5", 0)] {
        halfway(&lab, image, grace, || match (kruise.take(), ours.take()) {
            (Some(manager), _) => ours = Some(take_over(&lab, manager)),
            (_, running) => kruise = Some(hand_back(&lab, running.unwrap(), grace > 0)),
        });
    }

    // With no webhook, applying the manifest again strips the template of its defaults. We put them back.
    let ours = take_over(&lab, kruise.unwrap());
    let past = Past::of(&lab, || {
        lab.edit(template("web:5"), json!({}));
        until_agreed(&lab);
    });
    assert!(past.moves().is_empty(), "{:?}", past.moves());
    let before = lab.running("web:5");
    let _manager = hand_back(&lab, ours, true);
    lab.run_until(REPLICAS, |_| {});
    assert_eq!(lab.running("web:5"), before);
}

#[test]
#[ignore = "needs Kruise's manager: see docs/compatibility.md"]
fn a_set_that_kruise_has_never_seen_is_taken_as_it_is() {
    let lab = manager::lab();
    let ours = lab.reconcile("");
    lab.create(REPLICAS, &template("web:1"));
    lab.edit(json!({}), json!({"podUpdatePolicy": "InPlaceIfPossible", "maxUnavailable": BUDGET}));
    lab.run_until(REPLICAS, |_| {});
    let mut kruise = None;
    halfway(&lab, "web:2", 0, || kruise = Some(hand_back(&lab, ours, true)));

    // The webhook fills in the defaults at the next edit, and Kruise takes those for a change.
    let mut explicit = template("web:3");
    explicit["spec"]["containers"][0]["imagePullPolicy"] = "IfNotPresent".into();
    lab.operator.run(&format!("pause {WEB}")).ok();
    lab.edit(explicit, json!({}));
    lab.run_until(0, |_| {});
    let past = Past::of(&lab, || {
        lab.operator.run(&format!("step {WEB}")).ok();
        lab.run_until(1, |_| {});
    });
    let first = past.moves().remove(0);
    assert_eq!(
        (first.deed, &past.plan(first.revision - 1)["update"]["picked"][0]["how"]),
        (Deed::Recreate, &json!("recreate"))
    );
    a_set_written_as_v1alpha1_is_taken_over(&lab, kruise.unwrap());
}

/// The server needs conversion to keep such a set's `managedFields`, and conversion goes down with the manager.
fn a_set_written_as_v1alpha1_is_taken_over(lab: &Lab, manager: Stock) {
    lab.server.patch(ALPHA_SET, &json!({"spec": {"updateStrategy": {"maxUnavailable": 0, "maxSurge": 1}}}));
    remove(lab, manager);
    let _ours = lab.reconcile("--take-over");
    lab.edit(json!({}), json!({"partition": 0}));
    lab.run_until(REPLICAS, |_| {});
    let mut strategy = lab.server.get(SET)["spec"]["updateStrategy"].take();
    lab.operator.run(&format!("pause {WEB}")).ok();
    strategy["rollingUpdate"]["paused"] = true.into();
    let set = lab.server.get(SET);
    assert_eq!((&set["spec"]["updateStrategy"], &set["metadata"]["managedFields"]), (&strategy, &Value::Null));
}

/// Lets the present controller begin its first wave, runs `swap`, and checks how the update ends.
fn halfway(lab: &Lab, new: &str, grace: i64, swap: impl FnOnce()) {
    let identities = || [PODS, CLAIMS, REVISIONS].map(|path| each(&lab.list(path), "/metadata/uid"));
    let set_grace =
        |template, seconds: i64| lab.edit(template, json!({"inPlaceUpdateStrategy": {"gracePeriodSeconds": seconds}}));
    let (mut before, mut wave) = Default::default();
    let past = Past::of(lab, || {
        set_grace(with_image(lab, new), grace);
        // No kubelet runs until after the swap, so the wave stays where it is.
        wave = eventually("the first wave", || {
            let mut pods = lab.list(PODS);
            pods.retain(|pod| if grace > 0 { is_in_grace(pod) } else { image(pod) == new });
            (pods.len() == BUDGET).then_some(pods)
        });
        // Later waves need not wait.
        set_grace(json!({}), 0);
        before = identities();
        swap();
        assert_eq!(lab.running(new).len(), if grace > 0 { 0 } else { BUDGET }, "the swap came too late");
        lab.run_until(REPLICAS, |_| {});
        until_agreed(lab);
    });
    assert_eq!((identities(), lab.running(new).len()), (before, REPLICAS));
    assert_eq!(past.fewest_ready(), REPLICAS - BUDGET);
    assert_eq!(past.moves().iter().map(|moved| &moved.deed).collect::<Vec<_>>(), [&Deed::InPlace; REPLICAS]);
    for begun in &wave {
        let patched = past.pods.values().flatten().find(|pod| name(pod) == name(begun) && image(pod) == new).unwrap();
        let writes = patched["metadata"]["managedFields"].as_array().unwrap().iter();
        let at = writes.map(|entry| time(&entry["time"])).max().unwrap();
        assert!((at - time(&update_state(begun)["updateTimestamp"])).num_seconds() >= grace);
    }
}

/// Waits until the controller that last wrote the set's status is, or is not, ours.
fn until_in_charge(lab: &Lab, ours: bool) {
    let limit = lab.server.get(SET)["spec"]["revisionHistoryLimit"].as_i64().unwrap_or(10) + 1;
    let generation =
        lab.server.patch(SET, &json!({"spec": {"revisionHistoryLimit": limit}}))["metadata"]["generation"].take();
    eventually("the next controller", || {
        (lab.server.get(SET)["status"]["observedGeneration"] == generation).then_some(())
    });
    let notes = lab.viewer.item(&format!("pause {WEB} --dry-run"))["notes"].take();
    assert_eq!(
        notes[0].as_str().unwrap().starts_with("Updates in place"),
        ours,
        "it should know whose controller runs"
    );
}

fn remove(lab: &Lab, manager: Stock) {
    drop(manager);
    let touch = json!({"metadata": {"labels": {"touched": "yes"}}});
    let (_, refusal) =
        lab.server.call("PATCH", &format!("{PODS}/{}?dryRun=All", name(&lab.list(PODS)[0])), Some(&touch));
    assert!(refusal.to_string().contains("failed calling webhook"), "{refusal}");
    manager::remove_admission(lab);
    eventually("Kruise's Lease to lapse", || {
        let lease: Value = lab.server.get(LEASE)["spec"].take();
        ((chrono::Utc::now() - time(&lease["renewTime"])).num_seconds()
            > lease["leaseDurationSeconds"].as_i64().unwrap())
        .then_some(())
    });
}

fn take_over(lab: &Lab, manager: Stock) -> Background {
    remove(lab, manager);
    let ours = lab.reconcile("--take-over");
    until_in_charge(lab, true);
    ours
}

/// Ours is stopped first, or else left to find that Kruise is back.
fn hand_back(lab: &Lab, mut ours: Background, stop_first: bool) -> Stock {
    if stop_first {
        signal(ours.child.id(), "TERM");
        assert_eq!(ours.exit_code(), 0);
    }
    let manager = manager::install(lab);
    assert_eq!(ours.exit_code(), i32::from(!stop_first));
    until_in_charge(lab, false);
    manager
}
