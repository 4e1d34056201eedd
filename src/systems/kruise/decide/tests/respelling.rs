//! Edits made while Kruise's webhook is away. Kruise keeps the pods only if their revision holds the very template.

use serde_json::{Value, json};

use crate::{
    api::{Kind, kruise::revision_data},
    testing::kruise::{World, merged, rolling},
};

fn manifest(image: &str) -> Value {
    let containers = json!([{"name": "main", "image": image, "ports": [{"containerPort": 80}]}]);
    json!({"template": {"spec": {"containers": containers, "dnsPolicy": null, "securityContext": null}}})
}

/// The manifest with some of the defaults that the webhook fills in.
fn defaulted(image: &str) -> Value {
    let containers = json!([{"name": "main", "image": image, "imagePullPolicy": "Always", "resources": {},
        "ports": [{"containerPort": 80, "protocol": "TCP"}]}]);
    json!({"template": {"spec": {"containers": containers, "dnsPolicy": "ClusterFirst", "securityContext": {}}}})
}

fn pod_spec(world: &World) -> Value {
    world.get(Kind::CloneSet, "web")["spec"]["template"]["spec"].take()
}

/// Makes the edit, and checks that no pod moves now or would under Kruise.
#[track_caller]
fn edit_harmlessly(world: &mut World, spec: Value) {
    let pods = |world: &World| world.list(Kind::Pod).iter().map(|name| world.get(Kind::Pod, name)).collect::<Vec<_>>();
    let before = pods(world);
    world.edit(spec);
    world.finish();
    assert_eq!(pods(world), before);
    let name = before[0]["metadata"]["labels"]["controller-revision-hash"].as_str().unwrap();
    let template = &world.get(Kind::CloneSet, "web")["spec"]["template"];
    assert_eq!(world.get(Kind::ControllerRevision, name)["data"], revision_data(template));
}

#[test]
fn defaults_that_an_edit_strips_are_put_back() {
    let mut world = World::running(2, defaulted("web:1"));
    edit_harmlessly(&mut world, manifest("web:1"));
    assert_eq!(pod_spec(&world), defaulted("web:1")["template"]["spec"]);
}

#[test]
fn a_new_image_keeps_the_defaults_so_that_kruise_can_go_on_in_place() {
    let mut world = World::running(2, merged(defaulted("web:1"), rolling(json!({"podUpdatePolicy": "InPlaceOnly"}))));
    world.edit(manifest("web:2"));
    world.finish();
    assert_eq!(pod_spec(&world), defaulted("web:2")["template"]["spec"]);
    assert_eq!(world.running_image("web:2"), 2);
    assert_eq!(world.list(Kind::ControllerRevision).len(), 2);
}

#[test]
fn a_default_that_the_user_spells_out_stays() {
    let mut world = World::running(2, manifest("web:1"));
    edit_harmlessly(&mut world, json!({"template": {"spec": {"dnsPolicy": "ClusterFirst"}}}));
    assert_eq!(pod_spec(&world)["dnsPolicy"], "ClusterFirst");
}

#[test]
fn a_set_that_karmada_overwrites_is_not_fought_over() {
    let mut world = World::running(2, defaulted("web:1"));
    world.patch(Kind::CloneSet, "web", json!({"metadata": {"labels": {"karmada.io/managed": "true"}}}));
    edit_harmlessly(&mut world, manifest("web:1"));
    assert_eq!(pod_spec(&world), json!({"containers": manifest("web:1")["template"]["spec"]["containers"]}));
}
