//! Server-side apply.

use super::*;

pub async fn check(api: &Api) {
    a_dropped_field_goes_unless_another_manager_has_it(api).await;
    a_changed_field_is_taken_only_by_force(api).await;
    containers_are_merged_by_name(api).await;
    a_patch_before_any_apply_keeps_its_own_manager(api).await;
    a_creators_fields_are_on_record(api).await;
    a_patch_can_rewrite_the_managers(api).await;
}

fn applying(manager: &'static str, kind: Kind, name: &str, object: Value, force: bool) -> Write {
    let operation = Operation::Apply { guard: None, object: named(kind, name, object), force };
    Write { manager, ..Write::new(kind, key(kind, name), operation, "") }
}

async fn a_dropped_field_goes_unless_another_manager_has_it(api: &Api) {
    let apply = async |manager, spec| {
        api.0.writer.write(&applying(manager, widget(), "shared", json!({ "spec": spec }), false)).await.unwrap()
    };
    let spec = json!({"mine": 1, "both": 1, "kept": [1, 2]});
    let first = apply("a", spec.clone()).await;
    assert_eq!(version(&apply("a", spec).await), version(&first), "a no-op");
    let object = apply("b", json!({"both": 1, "theirs": 1})).await;
    assert_eq!(object["metadata"]["generation"], 2);
    api.patch(widget(), &object, json!({"spec": {"patched": 1}})).await.unwrap();
    assert_eq!(
        apply("a", json!({"kept": [3]})).await["spec"],
        json!({"both": 1, "theirs": 1, "patched": 1, "kept": [3]})
    );
}

async fn a_changed_field_is_taken_only_by_force(api: &Api) {
    let kind = Kind::ConfigMap;
    let created = api.create(kind, "contested", json!({"data": {"a": "1", "same": "1"}})).await;
    let write = |data, force| applying("agent", kind, "contested", json!({ "data": data }), force);
    let send = async |write| api.0.writer.write(&write).await;
    let wanted = json!({"a": "2", "same": "1"});
    let is_contested =
        |reply| matches!(reply, Err(Failure::Server { code: 409, message, .. }) if message.ends_with(": .data.a"));
    assert!(is_contested(send(write(wanted.clone(), false)).await));
    assert_eq!(send(Write { dry_run: true, ..write(wanted.clone(), true) }).await.unwrap()["data"], wanted);
    assert_eq!(api.get(kind, "contested").await.as_ref(), Some(&created));
    let forced = send(write(wanted.clone(), true)).await.unwrap();
    api.patch(kind, &forced, json!({"data": {"a": "drifted"}})).await.unwrap();
    assert!(is_contested(send(write(wanted.clone(), false)).await));
    send(write(wanted.clone(), true)).await.unwrap();
    assert_eq!(send(write(json!({"b": "1"}), false)).await.unwrap()["data"], json!({"b": "1", "same": "1"}));
    let object = named(kind, "contested", json!({ "data": wanted }));
    let outdated = Operation::Apply { guard: Some(version(&forced)), object, force: true };
    assert_eq!(api.send(kind, "contested", outdated).await, Err(Failure::Conflict));
}

async fn containers_are_merged_by_name(api: &Api) {
    let apply = async |manager, containers| {
        let labels = json!({"app": "web"});
        let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}}});
        api.0.writer.write(&applying(manager, Kind::Deployment, "web", json!({ "spec": spec }), false)).await.unwrap()
    };
    apply("a", json!([{"name": "app", "image": "app:1", "env": [{"name": "A", "value": "1"}]}, {"name": "old", "image": "old:1"}])).await;
    apply("b", json!([{"name": "sidecar", "image": "sidecar:1"}])).await;
    let deployment = apply("a", json!([{"name": "app", "image": "app:2"}])).await;
    let containers = deployment["spec"]["template"]["spec"]["containers"].as_array().unwrap();
    let mut seen: Vec<_> =
        containers.iter().map(|container| (container["image"].as_str().unwrap(), container.get("env"))).collect();
    seen.sort_by_key(|(image, _)| *image);
    assert_eq!(seen, [("app:2", None), ("sidecar:1", None)]);
    assert_eq!((&deployment["spec"]["replicas"], &deployment["metadata"]["generation"]), (&json!(1), &json!(3)));
    let annotated =
        api.patch(Kind::Deployment, &deployment, json!({"metadata": {"annotations": {"a": "b"}}})).await.unwrap();
    assert_eq!(annotated["metadata"]["generation"], 4);
}

async fn a_patch_before_any_apply_keeps_its_own_manager(api: &Api) {
    let kind = Kind::ConfigMap;
    let created = api.create(kind, "edited", json!({"data": {"a": "1"}})).await;
    let patch = Operation::Patch(version(&created), json!({"data": {"b": "1"}}));
    let edited = api
        .0
        .writer
        .write(&Write { manager: "editor", ..Write::new(kind, key(kind, "edited"), patch, "") })
        .await
        .unwrap();
    let owner_of = |name: &str| {
        let mut managers = edited["metadata"]["managedFields"].as_array().unwrap().iter();
        managers.find(|entry| entry["fieldsV1"]["f:data"][name].is_object()).unwrap()["manager"].clone()
    };
    assert_eq!([owner_of("f:a"), owner_of("f:b")], ["rollscope", "editor"]);
    let contested = api.0.writer.write(&applying("agent", kind, "edited", json!({"data": {"b": "2"}}), false)).await;
    assert!(matches!(&contested, Err(Failure::Server { message, .. }) if message.contains("editor")), "{contested:?}");
}

async fn a_patch_can_rewrite_the_managers(api: &Api) {
    let kind = Kind::ConfigMap;
    let apply = async |value| {
        api.0
            .writer
            .write(&applying("pipeline", kind, "given-up", json!({"data": {"a": value, "b": "1"}}), false))
            .await
    };
    let set_managers = async |object: &Value, entries: Value| {
        api.patch(kind, object, json!({"metadata": {"managedFields": entries}})).await.unwrap()
    };
    let edited = api.patch(kind, &apply("1").await.unwrap(), json!({"data": {"a": "2"}})).await.unwrap();
    assert!(matches!(apply("3").await, Err(Failure::Server { code: 409, .. })));
    assert_eq!(set_managers(&edited, Value::Null).await, edited, "a null changes nothing");
    let entries = edited["metadata"]["managedFields"].as_array().unwrap();
    let others: Value = entries.iter().filter(|entry| entry["manager"] != "rollscope").cloned().collect();
    assert_eq!(set_managers(&edited, others.clone()).await["metadata"]["managedFields"], others);
    for nothing in [json!([]), json!([{}])] {
        let applied = apply("3").await.unwrap();
        assert_eq!(set_managers(&applied, nothing).await["metadata"].get("managedFields"), None);
    }
}

/// The agent reads them there, to adopt them before its first apply.
async fn a_creators_fields_are_on_record(api: &Api) {
    let create = Write::create(Kind::ConfigMap, key(Kind::ConfigMap, "placed"), json!({"data": {"a": "1"}}), "");
    let created = api.0.writer.write(&Write { manager: "agent", ..create }).await.unwrap();
    assert_eq!(created["metadata"]["managedFields"][0]["fieldsV1"]["f:data"]["f:a"], json!({}));
}
