//! Whole rollouts through the controller.

use serde_json::{Value, json};

use crate::{
    api::{
        Discovery, Failure, Kind, Write,
        kruise::{Lifecycle, annotation, label},
        pause, time,
    },
    rollout::{Context, Controller},
    systems::kruise::decide::CloneSets,
    testing::kruise::{World, image, merged, rolling},
};

fn in_place(settings: Value) -> Value {
    rolling(merged(json!({"podUpdatePolicy": "InPlaceIfPossible", "maxUnavailable": 1}), settings))
}

fn with_claims(spec: Value) -> Value {
    merged(
        spec,
        json!({"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"]}}]}),
    )
}

fn status(world: &World) -> Value {
    world.get(Kind::CloneSet, "web")["status"].clone()
}

#[test]
fn an_update_in_place_keeps_pods_claims_and_unmodelled_fields() {
    let mut world =
        World::running(3, with_claims(in_place(json!({"inPlaceUpdateStrategy": {"gracePeriodSeconds": 10}}))));
    let pods = world.list(Kind::Pod);
    let claims = world.list(Kind::VolumeClaim);
    world.edit(merged(image("web:2"), json!({"template": {"metadata": {"labels": {"track": "new"}}}})));
    assert_eq!(world.settle().recheck, Some(time::after(world.now(), 10)));
    assert_eq!((world.names(|pod| !pod.serving).len(), world.running_image("web:2")), (1, 0));
    for done in 1..=3 {
        world.wait(10);
        world.finish();
        assert_eq!(world.running_image("web:2"), done);
    }
    assert_eq!((world.list(Kind::Pod), world.list(Kind::VolumeClaim)), (pods.clone(), claims));
    let pod = world.get(Kind::Pod, &pods[0]);
    let status = status(&world);
    assert_eq!(pod["spec"]["containers"][0]["env"][0]["value"], "hunter2");
    assert_eq!(pod["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"], format!("data-{}", pods[0]));
    assert_eq!(pod["metadata"]["labels"]["track"], "new");
    assert_eq!(
        format!("web-{}", pod["metadata"]["labels"][label::TEMPLATE_HASH].as_str().unwrap()),
        status["currentRevision"]
    );
    assert_eq!((&status["updatedAvailableReplicas"], &status["labelSelector"]), (&json!(3), &json!("app=web")));
}

#[test]
fn recreating_replaces_the_claims_too() {
    let mut world = World::running(2, with_claims(json!({})));
    let before = world.list(Kind::VolumeClaim);
    world.edit(image("web:2"));
    world.finish();
    let after = world.list(Kind::VolumeClaim);
    assert!(after.len() == 2 && after.iter().all(|claim| !before.contains(claim)));
}

#[test]
fn the_claims_of_a_pod_that_someone_deletes_are_kept_only_for_reuse() {
    for reuse in [true, false] {
        let mut world = World::running(1, with_claims(json!({"scaleStrategy": {"enablePVCReuse": reuse}})));
        let before = world.list(Kind::VolumeClaim);
        world.apply(&[Write::delete(Kind::Pod, &world.pods()[0].meta, "")]);
        world.finish();
        let after = world.list(Kind::VolumeClaim);
        assert_eq!((world.pods().len(), after.len(), after == before), (1, 1, reuse));
    }
}

#[test]
fn in_place_only_refuses_a_change_to_env_and_recovers_when_it_is_undone() {
    let mut world = World::running(2, in_place(json!({"podUpdatePolicy": "InPlaceOnly"})));
    let before = world.pods()[0].meta.clone();
    world.edit(json!({"template": {"spec": {"containers": [{"name": "main", "image": "web:2"}]}}}));
    assert!(world.settle().blocked.unwrap().contains("spec.containers[0].env changes"));
    assert_eq!((&status(&world)["conditions"][0]["type"], &world.pods()[0].meta), (&json!("FailedUpdate"), &before));
    world.edit(image("web:1"));
    assert_eq!((world.settle().blocked, &status(&world)["conditions"]), (None, &Value::Null));
    assert_eq!(world.family().revisions.iter().map(|revision| revision.number).collect::<Vec<_>>(), [2, 3]);
}

#[test]
fn going_back_from_a_bad_image_mends_the_pod_that_has_it() {
    let mut world = World::running(3, in_place(json!({})));
    world.edit(image("web:bad"));
    world.finish();
    assert_eq!(world.running_image("web:bad"), 1);
    world.edit(image("web:1"));
    world.finish();
    assert_eq!(status(&world)["updatedAvailableReplicas"], 3);
}

#[test]
fn an_update_hook_holds_the_pod_before_and_after() {
    let hook = json!({"lifecycle": {"inPlaceUpdate": {"labelsHandler": {"lb": "on"}, "markPodNotReady": true}}, "template": {"metadata": {"labels": {"lb": "on"}}}});
    let mut world = World::running(1, merged(in_place(json!({})), hook));
    world.edit(image("web:2"));
    let expected = [
        (json!("on"), Lifecycle::PreparingUpdate, "web:1", false),
        (Value::Null, Lifecycle::Updated, "web:2", true),
        (json!("on"), Lifecycle::Normal, "web:2", true),
    ];
    for (mark, state, image, serving) in expected {
        world.patch(Kind::Pod, &world.pods()[0].meta.name, json!({"metadata": {"labels": {"lb": mark}}}));
        world.finish();
        let pod = &world.pods()[0];
        assert_eq!((pod.lifecycle, pod.containers[0].image.as_str(), pod.serving), (Some(state), image, serving));
    }
}

#[test]
fn a_delete_hook_holds_the_pod_and_scaling_out_takes_it_back() {
    let mut world = World::running(
        2,
        json!({"lifecycle": {"preDelete": {"finalizersHandler": ["a.io/drain"]}}, "template": {"metadata": {"finalizers": ["a.io/drain"]}}}),
    );
    let pods = world.list(Kind::Pod);
    let mut leaving = Vec::new();
    for (replicas, expected) in [(1, 1), (2, 0), (1, 1)] {
        world.edit(json!({"replicas": replicas}));
        world.finish();
        leaving = world.names(|pod| pod.is_in(Lifecycle::PreparingDelete));
        assert_eq!((leaving.len(), &world.list(Kind::Pod)), (expected, &pods));
    }
    world.patch(Kind::Pod, &leaving[0], json!({"metadata": {"finalizers": null}}));
    world.finish();
    assert_eq!(world.list(Kind::Pod).len(), 1);
}

#[test]
fn a_listed_pod_is_replaced_and_dropped_from_the_list() {
    let mut world = World::running(3, json!({}));
    let doomed = world.list(Kind::Pod).remove(1);
    world.edit(json!({"scaleStrategy": {"podsToDelete": [doomed]}}));
    world.finish();
    assert!(
        world.pods().len() == 3
            && !world.list(Kind::Pod).contains(&doomed)
            && world.family().set.pods_to_delete.is_empty()
    );
}

#[test]
fn a_surge_replaces_a_listed_pod_at_its_own_revision_while_the_partition_holds() {
    let mut world = World::running(3, rolling(json!({"partition": 2, "maxUnavailable": 0, "maxSurge": 1})));
    world.edit(image("web:2"));
    world.finish();
    for release in ["web:1", "web:2"] {
        let doomed = world.names(|pod| pod.containers[0].image == release).remove(0);
        world.edit(json!({"scaleStrategy": {"podsToDelete": [doomed]}}));
        world.finish();
        assert!(!world.list(Kind::Pod).contains(&doomed));
        assert_eq!((world.running_image("web:1"), world.running_image("web:2")), (2, 1));
    }
}

#[test]
fn scaling_out_fills_the_partition_first_and_scaling_in_spares_it() {
    let mut world = World::running(2, rolling(json!({"partition": 3})));
    for (replicas, expected) in [(5, (3, 2)), (4, (3, 1))] {
        world.edit(merged(image("web:2"), json!({"replicas": replicas})));
        world.finish();
        assert_eq!((world.running_image("web:1"), world.running_image("web:2")), expected);
    }
}

#[test]
fn only_a_pause_by_rollscope_keeps_a_surge() {
    for (annotation, expected) in [(json!("{}"), 4), (Value::Null, 2)] {
        let mut world = World::running(4, rolling(json!({"maxUnavailable": 0, "maxSurge": 2})));
        world.edit(image("web:2"));
        world.settle();
        world.patch(Kind::CloneSet, "web", json!({"metadata": {"annotations": {pause::ANNOTATION: annotation}}, "spec": rolling(json!({"paused": true}))}));
        world.finish();
        assert_eq!((world.running_image("web:1"), world.running_image("web:2")), (expected, 2));
    }
}

#[test]
fn containers_restart_in_order_of_launch_priority() {
    let template = |tag: &str| {
        let container = |name: &str, priority: i32| {
            json!({"name": name, "image": format!("{name}:{tag}"),
            "env": [{"name": "KRUISE_CONTAINER_BARRIER", "valueFrom": {"configMapKeyRef": {"key": format!("p_{priority}")}}}]})
        };
        json!({"template": {"spec": {"containers": [container("app", 0), container("proxy", 1)]}}})
    };
    let mut world = World::running(1, merged(in_place(json!({})), template("1")));
    world.edit(template("2"));
    for expected in [["app:1", "proxy:2"], ["app:2", "proxy:2"]] {
        world.settle();
        let pod = &world.pods()[0];
        assert!(pod.containers.iter().map(|container| container.image.as_str()).eq(expected) && pod.is_mid_update());
        world.run_kubelet();
    }
    world.finish();
    assert_eq!(status(&world)["updatedAvailableReplicas"], 1);
}

#[test]
fn an_update_that_kruise_began_is_finished_with_its_keys_kept() {
    let mut world = World::running(1, in_place(json!({"inPlaceUpdateStrategy": {"gracePeriodSeconds": 10}})));
    world.edit(image("web:2"));
    world.settle();
    let name = world.list(Kind::Pod).remove(0);
    let revision = &status(&world)["updateRevision"];
    let at = time::stamp(world.now());
    let text = |recorded| {
        format!(
            r#"{{"revision":{revision},"updateTimestamp":"{at}","lastContainerStatuses":{recorded},"updateImages":true,"later":1}}"#
        )
    };
    world.patch(Kind::Pod, &name, json!({"metadata": {"annotations": {annotation::UPDATE_STATE: text("null")}}}));
    world.wait(10);
    world.settle();
    assert_eq!(
        world.get(Kind::Pod, &name)["metadata"]["annotations"][annotation::UPDATE_STATE],
        text(r#"{"main":{"imageID":"id-web:1"}}"#)
    );
}

#[test]
fn unused_revisions_beyond_the_limit_are_pruned_oldest_first() {
    let mut world = World::running(1, json!({"revisionHistoryLimit": 1}));
    for tag in 2..=4 {
        world.edit(image(&format!("web:{tag}")));
        world.finish();
    }
    assert_eq!(world.family().revisions.iter().map(|revision| revision.number).collect::<Vec<_>>(), [3, 4]);
}

#[test]
fn an_update_that_gets_no_further_passes_its_deadline() {
    let mut world = World::running(2, json!({"progressDeadlineSeconds": 60}));
    let reason = |world: &World| status(world)["conditions"][0]["reason"].clone();
    assert_eq!(reason(&world), "CloneSetAvailable");
    world.edit(image("web:bad"));
    world.finish();
    assert_eq!(
        (reason(&world), world.settle().recheck),
        (json!("CloneSetUpdated"), Some(time::after(world.now(), 60)))
    );
    world.wait(60);
    world.settle();
    assert_eq!(reason(&world), "ProgressDeadlineExceeded");
}

#[test]
fn a_template_that_the_selector_misses_creates_nothing() {
    let mut world = World::running(1, json!({}));
    world.edit(json!({"template": {"metadata": {"labels": {"app": "other"}}}}));
    let plan = world.pass();
    assert!(plan.writes.is_empty() && plan.blocked.unwrap().contains("selector"));
}

#[test]
fn a_refused_pod_shows_on_the_set_until_scaling_works_again() {
    let mut world = World::running(1, json!({}));
    world.edit(json!({"replicas": 2}));
    let task = CloneSets.tasks(&world.state).remove(0);
    let context = Context { now: world.now(), discovery: &Discovery::default(), seed: 99 };
    let create = CloneSets.plan(&world.state, &task, context).writes.pop().unwrap();
    let after = |world: &World, failure| CloneSets.on_failure(&world.state, &task, &create, &failure, context);
    assert!(after(&world, Failure::Conflict).is_empty());
    assert!(!json!(after(&world, Failure::Invalid("value: hunter2".into()))).to_string().contains("hunter2"));
    world.apply(&after(&world, Failure::Forbidden("exceeded quota".into())));
    assert!(status(&world)["conditions"][0]["message"].as_str().unwrap().contains("exceeded quota"));
    assert_eq!(world.get(Kind::Event, &world.list(Kind::Event)[0])["reason"], "FailedCreate");
    world.finish();
    assert_eq!(status(&world)["conditions"], Value::Null);
}
