//! The results that Kruise's own update logic gives, on the same inputs.

use serde_json::{Value, json};

use crate::{
    api::{
        Key, Kind, Operation, Time,
        kruise::{
            Order, Pod,
            annotation::{GRACE, UPDATE_STATE},
            label,
        },
        time,
    },
    state::kruise::Family,
    systems::kruise::decide::{Bodies, Inputs, PodCounts, order, update, writes},
    testing::kruise::{World, merged, rolling, start, state_of},
};

const GRACE_TEXT: &str = r#"{"revision":"rev_new","containerImages":{"c1":"foo2"},"graceSeconds":3630}"#;

fn owned(kind: &str, name: &str, rest: Value) -> Value {
    let owner = json!([{"kind": "CloneSet", "name": "clone-test", "controller": true}]);
    merged(json!({"kind": kind, "metadata": {"name": name, "ownerReferences": owner}}), rest)
}

fn template(image: &str) -> Value {
    json!({"spec": {"containers": [{"name": "c1", "image": image}]}})
}

fn data(template: Value) -> Value {
    json!({"spec": {"template": merged(template, json!({"$patch": "replace"}))}})
}

fn set(spec: Value, update: &str, current: &str) -> Value {
    let status = json!({"updateRevision": update, "currentRevision": current});
    json!({"kind": "CloneSet", "metadata": {"name": "clone-test"}, "spec": merged(json!({"template": template("foo2")}), spec), "status": status})
}

fn gate(status: &str, rest: Value) -> Value {
    let conditions = [
        json!({"type": "Ready", "status": "True"}),
        merged(json!({"type": "InPlaceUpdateReady", "status": status}), rest),
    ];
    json!({"status": {"conditions": conditions}})
}

fn off() -> Value {
    gate("False", json!({"reason": "StartInPlaceUpdate", "lastTransitionTime": time::stamp(start())}))
}

fn state_text(seconds: i64) -> String {
    let at = time::stamp(time::after(start(), seconds));
    format!(
        r#"{{"revision":"rev_new","updateTimestamp":"{at}","lastContainerStatuses":{{"c1":{{"imageID":"image-id-xyz"}}}}}}"#
    )
}

fn pod(revision: &str) -> Value {
    let base = json!({
        "metadata": {"labels": {label::REVISION: revision, label::INSTANCE_ID: "id-0"}},
        "spec": {"readinessGates": [{"conditionType": "InPlaceUpdateReady"}], "containers": [{"name": "c1", "image": "foo1"}]},
        "status": {"phase": "Running", "containerStatuses": [{"name": "c1", "imageID": "image-id-xyz"}]},
    });
    owned("Pod", "pod-0", merged(base, gate("True", json!({}))))
}

/// One refresh and update with no scaling. Gives the pod afterwards, and the seconds until the next pass.
fn update_once(settings: Value, [old, new]: [Value; 2], pod: &Value, now: Time) -> (Value, Option<i64>) {
    let current = if old.is_null() { "rev_new" } else { "rev_old" };
    let mut objects = vec![set(rolling(settings), "rev_new", current), pod.clone()];
    for (name, number, data) in [("rev_old", 1, old), ("rev_new", 2, new)] {
        objects.push(owned("ControllerRevision", name, json!({"revision": number, "data": data})));
    }
    // These sets come from v1alpha1, where claims without a pod are kept.
    objects[0]["spec"]["scaleStrategy"] = json!({"enablePVCReuse": true});
    for (name, id) in [("pvc-0", "id-0"), ("pvc-1", "id-1"), ("pvc-2", "id-0")] {
        objects.push(owned("PersistentVolumeClaim", name, json!({"metadata": {"labels": {label::INSTANCE_ID: id}}})));
    }
    let state = state_of(&objects);
    let family = Family::of(&state, &Key::global("clone-test")).unwrap();
    let inputs = Inputs::of(&family, now);
    let mut decision = inputs.choose();
    inputs.refresh_and_update(&mut decision);
    let plan = writes(&family, &inputs, &decision, Bodies::Whole, 0);
    assert_eq!(plan.blocked, None);
    let mut after = pod.clone();
    for write in plan.writes.iter().filter(|write| !matches!(write.kind, Kind::CloneSet | Kind::Event)) {
        let (Kind::Pod, Operation::Patch(_, patch) | Operation::PatchStatus(_, patch)) = (write.kind, &write.operation)
        else {
            panic!("unexpected {}", write.title())
        };
        json_patch::merge(&mut after, patch);
    }
    if let Some(annotations) = after.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
        annotations.remove("lifecycle.apps.kruise.io/timestamp");
    }
    (after, plan.recheck.map(|at| time::seconds_until(at, now)))
}

fn in_place(grace: i64, pod: &Value, seconds: i64) -> (Value, Option<i64>) {
    let settings =
        json!({"podUpdatePolicy": "InPlaceIfPossible", "inPlaceUpdateStrategy": {"gracePeriodSeconds": grace}});
    update_once(settings, [data(template("foo1")), data(template("foo2"))], pod, time::after(start(), seconds))
}

fn marked() -> (Value, Option<i64>) {
    (merged(pod("rev_old"), json!({"metadata": {"labels": {label::DELETE: "true"}}})), None)
}

fn begun() -> Value {
    let metadata = json!({"labels": {label::LIFECYCLE: "Updating"}, "annotations": {UPDATE_STATE: state_text(0)}});
    merged(merged(pod("rev_new"), off()), json!({"metadata": metadata}))
}

fn in_grace_since(seconds: i64) -> Value {
    merged(
        merged(pod("rev_new"), off()),
        json!({"metadata": {"annotations": {UPDATE_STATE: state_text(seconds), GRACE: GRACE_TEXT}}}),
    )
}

#[test]
fn an_updated_pod_is_left_alone() {
    assert_eq!(update_once(json!({}), Default::default(), &pod("rev_new"), start()), (pod("rev_new"), None));
}

#[test]
fn a_missing_gate_condition_is_appended() {
    let before = merged(pod("rev_new"), json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}));
    let after = merged(pod("rev_new"), gate("True", json!({"lastTransitionTime": time::stamp(start())})));
    assert_eq!(update_once(json!({}), Default::default(), &before, start()), (after, None));
}

#[test]
fn recreating_only_labels_the_pod() {
    assert_eq!(
        update_once(json!({"podUpdatePolicy": "ReCreate"}), Default::default(), &pod("rev_old"), start()),
        marked()
    );
}

#[test]
fn a_change_to_env_is_recreated_whether_or_not_it_parses() {
    let with_env =
        json!({"spec": {"containers": [{"name": "c1", "image": "foo2", "env": [{"name": "k", "value": "v"}]}]}});
    for new in [data(with_env), json!(r#"{"spec":{"template":{"spec":{"containers":[{"env":["name":"k"]}]}}}}"#)] {
        let settings = json!({"podUpdatePolicy": "InPlaceIfPossible"});
        assert_eq!(update_once(settings, [data(template("foo1")), new], &pod("rev_old"), start()), marked());
    }
}

#[test]
fn with_no_grace_period_the_image_changes_at_once() {
    assert_eq!(in_place(0, &pod("rev_old"), 0), (merged(begun(), template("foo2")), None));
}

#[test]
fn a_grace_period_holds_the_image_back() {
    let after = merged(begun(), json!({"metadata": {"annotations": {GRACE: GRACE_TEXT}}}));
    assert_eq!(in_place(3630, &pod("rev_old"), 0), (after, Some(3630)));
}

#[test]
fn nothing_changes_during_a_grace_period() {
    assert_eq!(in_place(3630, &in_grace_since(-10), 3600), (in_grace_since(-10), Some(20)));
}

#[test]
fn the_image_changes_when_the_grace_period_is_over() {
    let after =
        merged(merged(in_grace_since(-60), template("foo2")), json!({"metadata": {"annotations": {GRACE: null}}}));
    assert_eq!(in_place(3630, &in_grace_since(-60), 3600), (after, None));
}

fn parsed(name: impl ToString, rest: Value) -> Pod {
    serde_json::from_str(&owned("Pod", &name.to_string(), rest).to_string()).unwrap()
}

fn ordered(waiting: &[&Pod], order: &Order, active: &[Pod]) -> String {
    let active: Vec<_> = active.iter().collect();
    let names = |pods: &[&Pod]| pods.iter().map(|pod| pod.meta.name.as_str()).collect::<String>();
    let sorted = order::for_update(waiting.to_vec(), order, &active);
    for count in 0..=sorted.len() {
        assert_eq!(names(&order::first_for_update(waiting.to_vec(), order, &active, count)), names(&sorted[..count]));
    }
    names(&sorted)
}

#[test]
fn pending_and_unready_pods_go_first() {
    let statuses = [("Pending", "True"), ("Pending", ""), ("Pending", ""), ("Running", "True"), ("Running", "")];
    let pods: Vec<_> = statuses
        .iter()
        .enumerate()
        .map(|(name, (phase, ready))| {
            parsed(name, json!({"status": {"phase": phase, "conditions": [{"type": "Ready", "status": ready}]}}))
        })
        .collect();
    assert_eq!(ordered(&[0, 1, 3, 4].map(|index| &pods[index]), &Order::default(), &pods), "1043");
}

#[test]
fn scatter_spreads_matching_pods_and_allows_for_updated_ones() {
    let order = Order { scatter: vec![("hot".into(), "true".into())], ..Order::default() };
    for (all, updated, expected) in [("ABCuvwxyz", 0, "AuvwBxyzC"), ("DEBCuvwxyz", 2, "uvwxByzC")] {
        let pods: Vec<_> = all
            .chars()
            .map(|name| parsed(name, json!({"metadata": {"labels": {"hot": name.is_uppercase().to_string()}}})))
            .collect();
        assert_eq!(ordered(&pods.iter().skip(updated).collect::<Vec<_>>(), &order, &pods), expected);
    }
}

#[test]
fn a_scatter_term_with_an_empty_value_matches_pods_without_the_label() {
    let labels = |name: char| if name.is_uppercase() { json!({}) } else { json!({"hot": "no"}) };
    let pods: Vec<_> =
        "ABCuvwxyz".chars().map(|name| parsed(name, json!({"metadata": {"labels": labels(name)}}))).collect();
    let by = |scatter| ordered(&pods.iter().collect::<Vec<_>>(), &Order { scatter, ..Order::default() }, &pods);
    let empty = |key: &str| (key.into(), "".into());
    assert_eq!(by(vec![empty("hot")]), "AuvwBxyzC");
    // Of several terms, Kruise keeps only those whose label some pod has.
    assert_eq!(by(vec![empty("hot"), empty("other")]), "ABCuvwxyz");
}

#[test]
fn priorities_outrank_the_base_order() {
    let labels = [json!({"zone": "z-2"}), json!({"zone": "z-10", "tier": "gold"}), json!({}), json!({"rack": "r-1"})];
    let pods: Vec<_> =
        labels.iter().enumerate().map(|(name, labels)| parsed(name, json!({"metadata": {"labels": labels}}))).collect();
    let by = |order| ordered(&pods.iter().collect::<Vec<_>>(), &order, &pods);
    assert_eq!(by(Order { ordered_keys: vec!["rack".into(), "zone".into()], ..Order::default() }), "2310");
    let weight = |weight, labels| (weight, serde_json::from_value(json!({"matchLabels": labels})).unwrap());
    assert_eq!(
        by(Order {
            weights: vec![weight(10, &labels[3]), weight(6, &labels[1]), weight(6, &json!({"tier": "gold"}))],
            ..Order::default()
        }),
        "1302"
    );
}

/// `O` is old and available, `o` old with no status, and `N` and `n` the same at the update revision.
fn count(replicas: i64, settings: Value, letters: &str) -> (PodCounts, usize) {
    let mut objects = vec![set(merged(json!({"replicas": replicas}), rolling(settings)), "updated", "current")];
    for (index, letter) in letters.chars().enumerate() {
        let labels = letter.eq_ignore_ascii_case(&'n').then(|| json!({label::REVISION: "updated"}));
        let status = letter
            .is_uppercase()
            .then(|| json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}));
        objects.push(owned("Pod", &format!("pod-{index}"), json!({"metadata": {"labels": labels}, "status": status})));
    }
    let state = state_of(&objects);
    let inputs = Inputs::of(&Family::of(&state, &Key::global("clone-test")).unwrap(), start());
    let unsorted: Vec<_> = inputs.pods.iter().copied().filter(|pod| !inputs.is_updated(pod)).collect();
    let figures = PodCounts::of(&inputs);
    (figures, update::picks(&inputs, &figures, &unsorted).len())
}

#[test]
fn scaling_in_levels_the_nodes_rather_than_emptying_the_fullest() {
    let world = World::running(0, json!({}));
    // Newest first.
    let pods: Vec<_> = (0..)
        .zip([("a", "one"), ("b", "two"), ("c", "two"), ("d", "three"), ("e", "three"), ("f", "three")])
        .map(|(age, (name, node))| {
            parsed(
                name,
                json!({"metadata": {"creationTimestamp": time::after(start(), -age)}, "spec": {"nodeName": node}}),
            )
        })
        .collect();
    let sorted = order::for_scale_in(pods.iter().collect(), &Inputs::of(&world.family(), start()));
    assert_eq!(sorted.iter().map(|pod| pod.meta.name.as_str()).collect::<String>(), "dbeacf");
}

#[test]
fn the_budget_limits_how_many_pods_go() {
    let surge = json!({"maxUnavailable": 0, "maxSurge": 2});
    let cases = [
        (3, json!({}), "OOO", (3, 1, 1)),
        (3, json!({}), "OoO", (3, 1, 0)),
        (3, json!({}), "oOO", (3, 1, 1)),
        (10, json!({}), "oOOOOOOOoN", (9, 2, 1)),
        (3, json!({"partition": 2, "maxUnavailable": 3}), "oON", (0, 3, 0)),
        (8, json!({"partition": 2, "maxUnavailable": "50%"}), "oOoOOOOn", (5, 4, 3)),
        (4, surge.clone(), "OONNN", (1, 1, 1)),
        (4, surge, "OOOONN", (2, 2, 2)),
    ];
    for (replicas, settings, pods, expected) in cases {
        let (figures, picked) = count(replicas, settings, pods);
        assert_eq!((figures.to_update(), figures.budget(), picked), expected, "{pods}");
    }
}

#[test]
fn new_pods_that_are_down_hold_back_even_old_ones_that_are_down() {
    assert_eq!(["oooooo", "oooonn", "ooooNn"].map(|pods| count(6, json!({"maxUnavailable": 2}), pods).1), [2, 0, 1]);
}

#[test]
fn only_a_partition_of_100_percent_keeps_every_pod() {
    let partitions = [json!("99%"), json!("100%"), json!("25%"), json!(40), json!(-1), json!("many")];
    assert_eq!(
        partitions.map(|partition| count(10, json!({"partition": partition}), "").0.partition),
        [9, 10, 3, 10, 0, 0]
    );
}
