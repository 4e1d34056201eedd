//! Kinds, versions, generations, guards, status, dry runs and watches.

use futures::StreamExt;

use super::*;

pub async fn check(api: &Api) {
    a_definition_adds_a_kind(api).await;
    creates_are_checked(api).await;
    guards_refuse_what_is_outdated(api).await;
    only_the_spec_raises_the_generation(api).await;
    a_dry_run_stores_nothing(api).await;
    a_watch_follows_its_labels(api).await;
}

async fn a_definition_adds_a_kind(api: &Api) {
    let reader = &api.0.reader;
    let mut watch = reader.watch(Query::all(widget()));
    assert!(matches!(watch.next().await, Some(Change::Interrupted(Failure::NotServed))));
    let definitions =
        reader.discover().await.unwrap().find("apiextensions.k8s.io/v1", "CustomResourceDefinition").unwrap();
    let spec = json!({"group": "example.test", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]});
    api.create(definitions, "widgets.example.test", json!({ "spec": spec })).await;
    until("widgets", async || api.serves(widget()).await).await;
    until("discovery", async || reader.discover().await.unwrap().find("example.test/v1", "Widget") == Some(widget()))
        .await;
    while !matches!(watch.next().await.unwrap(), Change::Listed(_)) {}
}

async fn creates_are_checked(api: &Api) {
    let map = Kind::ConfigMap;
    let created = api.create(map, "once", json!({})).await;
    assert!(created["metadata"]["generation"].is_null());
    assert!(time::parse(field(&created, "creationTimestamp")).is_some());
    let attempt = async |key: Key, object: Value| api.0.writer.write(&Write::create(map, key, object, "")).await;
    assert_eq!(attempt(key(map, "once"), json!({})).await, Err(Failure::AlreadyExists));
    assert_eq!(attempt(Key::new("nowhere", "a"), json!({})).await, Err(Failure::NotFound));
    assert!(matches!(attempt(key(map, "Not_A_Name"), json!({})).await, Err(Failure::Invalid(_))));
    let long_label = json!({"metadata": {"labels": {"a": "x".repeat(64)}}});
    assert!(matches!(attempt(key(map, "long"), long_label).await, Err(Failure::Invalid(_))));
    let secret = api.create(Kind::Secret, "plain", json!({"stringData": {"a": "hi"}})).await;
    assert_eq!((&secret["data"], secret.get("stringData")), (&json!({"a": "aGk="}), None));
}

async fn guards_refuse_what_is_outdated(api: &Api) {
    for kind in [widget(), Kind::ConfigMap] {
        let first = api.create(kind, "guarded", json!({"data": {"a": "1", "b": "2"}})).await;
        let second = api.patch(kind, &first, json!({"data": {"a": null, "c": "3"}})).await.unwrap();
        assert_eq!(second["data"], json!({"b": "2", "c": "3"}));
        let number = |object| field(object, "resourceVersion").parse::<u64>().unwrap();
        assert!(number(&second) > number(&first));
        assert_eq!(api.patch(kind, &second, json!({"data": {"c": "3"}})).await.unwrap(), second, "a no-op");
        assert_eq!(api.patch(kind, &first, json!({"data": {"b": "9"}})).await, Err(Failure::Conflict));
        let delete = async |guard| api.send(kind, "guarded", Operation::Delete(guard, Cascade::Background)).await;
        assert_eq!(delete(version(&first)).await, Err(Failure::Conflict));
        assert_eq!(delete(uid(&first)).await.unwrap()["kind"], "Status");
        assert_eq!(delete(uid(&first)).await, Err(Failure::NotFound));
        assert_eq!(api.patch(kind, &second, json!({})).await, Err(Failure::NotFound));
        api.create(kind, "guarded", json!({})).await;
        assert_eq!(delete(uid(&first)).await, Err(Failure::Conflict));

        let patched = api.send(kind, "guarded", Operation::Patch(uid(&first), json!({"data": {"a": "1"}}))).await;
        assert_eq!(patched, Err(Failure::Conflict));
    }
}

async fn only_the_spec_raises_the_generation(api: &Api) {
    let kind = widget();
    let seen = |object: &Value| {
        (object["metadata"]["generation"].clone(), object["spec"]["n"].clone(), object["status"].clone())
    };
    let object = api.create(kind, "counted", json!({"spec": {"n": 1}, "status": {"n": 1}})).await;
    assert_eq!(seen(&object), (json!(1), json!(1), Value::Null));
    let object =
        api.patch(kind, &object, json!({"metadata": {"labels": {"a": "b"}}, "status": {"n": 2}})).await.unwrap();
    assert_eq!(seen(&object), (json!(1), json!(1), Value::Null));
    let both = json!({"spec": {"n": 3}, "status": {"list": [1, 2]}});
    let object = api.send(kind, "counted", Operation::PatchStatus(version(&object), both)).await.unwrap();
    assert_eq!(seen(&object), (json!(1), json!(1), json!({"list": [1, 2]})));
    let object = api.patch(kind, &object, json!({"spec": {"n": 4}})).await.unwrap();
    assert_eq!(seen(&object), (json!(2), json!(4), json!({"list": [1, 2]})));
    let managers = object["metadata"]["managedFields"].as_array().unwrap();
    let of_status: Vec<_> =
        managers.iter().filter(|entry| entry["subresource"] == "status").map(|entry| &entry["manager"]).collect();
    assert_eq!((of_status, managers.len()), (vec![&json!("rollscope")], 2));
    let map = api.get(Kind::ConfigMap, "once").await.unwrap();
    assert_eq!(
        api.send(Kind::ConfigMap, "once", Operation::PatchStatus(version(&map), json!({"status": {}}))).await,
        Err(Failure::NotFound)
    );
}

async fn a_dry_run_stores_nothing(api: &Api) {
    let kind = widget();
    let rehearse = async |name, operation| {
        api.0.writer.write(&Write { dry_run: true, ..Write::new(kind, key(kind, name), operation, "") }).await.unwrap()
    };
    let created = rehearse("rehearsed", Operation::Create(named(kind, "rehearsed", json!({})))).await;
    assert_eq!(created["metadata"]["generation"], 1);
    assert_eq!(api.get(kind, "rehearsed").await, None);
    let before = api.get(kind, "counted").await.unwrap();
    let patched = rehearse("counted", Operation::Patch(version(&before), json!({"spec": {"n": 5}}))).await;
    assert_eq!((&patched["spec"]["n"], version(&patched)), (&json!(5), version(&before)));
    rehearse("counted", Operation::Delete(version(&before), Cascade::Background)).await;
    assert_eq!(api.get(kind, "counted").await, Some(before));
}

async fn a_watch_follows_its_labels(api: &Api) {
    let kind = widget();
    let team = |name: &str| json!({"metadata": {"labels": {"team": name}}});
    let mut watch = api.0.reader.watch(Query::all(kind).within(NAMESPACE).labelled("team", "a"));
    assert!(matches!(watch.next().await, Some(Change::Listed(records)) if records.is_empty()));
    let outsider = api.create(kind, "outsider", team("b")).await;
    let insider = api.create(kind, "insider", team("a")).await;
    api.patch(kind, &insider, team("a")).await.unwrap();
    let joined = api.patch(kind, &outsider, team("a")).await.unwrap();
    let left = api.patch(kind, &insider, team("b")).await.unwrap();
    api.delete(kind, &joined, Cascade::Background).await;
    let describe = |change| match change {
        Change::Upserted(record) => (format!("+{}", record.meta().name), Guard::from(record.meta())),
        Change::Deleted(record) => (format!("-{}", record.meta().name), Guard::from(record.meta())),
        other => panic!("{other:?}"),
    };
    let (events, versions): (Vec<_>, Vec<_>) = watch.take(4).map(describe).unzip().await;
    assert_eq!(events, ["+insider", "+outsider", "-insider", "-outsider"]);
    assert_eq!(versions[..3], [version(&insider), version(&joined), version(&left)]);
    assert_ne!(versions[3], version(&joined), "a deletion has a version of its own");
    let listed = api.0.reader.list(&Query::all(kind).with_label("team").full(), Freshness::Consistent).await.unwrap();
    assert_eq!(listed.iter().map(|record| record.body().unwrap()).collect::<Vec<_>>(), [left]);
}
