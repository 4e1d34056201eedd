//! Finalizers, pods, owners and namespaces.

use super::*;

const MAP: Kind = Kind::ConfigMap;

pub async fn check(api: &Api) {
    a_finalizer_holds_an_object(api).await;
    a_bound_pod_waits_for_its_kubelet(api).await;
    dependents_follow_their_last_owner(api).await;
    a_foreground_owner_waits_for_its_dependents(api).await;
    a_namespace_waits_for_its_contents(api).await;
}

fn held() -> Value {
    json!({"metadata": {"finalizers": ["example.test/hold"]}})
}

fn owned_by(owners: &[&Value], mut object: Value) -> Value {
    let reference = |owner: &&Value| json!({"apiVersion": "v1", "kind": "ConfigMap", "name": field(owner, "name"), "uid": field(owner, "uid"), "blockOwnerDeletion": true});
    object["metadata"]["ownerReferences"] = owners.iter().map(reference).collect();
    object
}

fn is_deleting(object: Option<&Value>) -> bool {
    object.is_some_and(|object| object["metadata"]["deletionTimestamp"].is_string())
}

async fn let_go(api: &Api, kind: Kind, object: &Value) -> Value {
    api.send(kind, field(object, "name"), Operation::Patch(uid(object), json!({"metadata": {"finalizers": null}})))
        .await
        .unwrap()
}

async fn a_finalizer_holds_an_object(api: &Api) {
    let kind = widget();
    let object = api.create(kind, "held", held()).await;
    let marked = api.delete(kind, &object, Cascade::Background).await;
    assert!(is_deleting(Some(&marked)));
    assert_eq!(marked["metadata"]["generation"], 2);
    assert_eq!(api.delete(kind, &object, Cascade::Background).await, marked);
    let more = json!({"metadata": {"finalizers": ["example.test/hold", "example.test/more"]}});
    assert!(matches!(api.patch(kind, &marked, more).await, Err(Failure::Invalid(_))));
    let last = let_go(api, kind, &object).await;
    assert!(is_deleting(Some(&last)) && last["metadata"]["finalizers"].is_null(), "{last}");
    assert_eq!(api.get(kind, "held").await, None);
}

async fn a_bound_pod_waits_for_its_kubelet(api: &Api) {
    let kind = Kind::Pod;
    let manifest = json!({"spec": {"containers": [{"name": "app", "image": "app:1"}]}});
    let unbound = api.create(kind, "pod", manifest.clone()).await;
    assert_eq!(unbound["status"]["phase"], "Pending");
    let last = api.delete(kind, &unbound, Cascade::Background).await;
    assert_eq!((&last["kind"], &last["metadata"]["deletionGracePeriodSeconds"]), (&json!("Pod"), &json!(0)));
    assert_eq!(api.get(kind, "pod").await, None);

    let pod = api.create(kind, "pod", manifest).await;
    let binding = json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": "pod"}, "target": {"kind": "Node", "name": "node-1"}});
    assert_eq!(api.send(kind, "pod", Operation::Post("binding", binding.clone())).await.unwrap()["kind"], "Status");
    assert_eq!(api.send(kind, "pod", Operation::Post("binding", binding)).await, Err(Failure::Conflict));
    let marked = api.delete(kind, &pod, Cascade::Background).await;
    assert_eq!(
        (&marked["spec"]["nodeName"], &marked["status"]["conditions"][0]["type"]),
        (&json!("node-1"), &json!("PodScheduled"))
    );
    assert_eq!(marked["metadata"]["deletionGracePeriodSeconds"], 30);
    assert!(is_deleting(api.get(kind, "pod").await.as_ref()));
    assert_eq!(api.delete(kind, &pod, Cascade::Immediate).await["metadata"]["deletionGracePeriodSeconds"], 0);
    assert_eq!(api.get(kind, "pod").await, None);
}

async fn dependents_follow_their_last_owner(api: &Api) {
    let first = api.create(MAP, "first", json!({})).await;
    let second = api.create(MAP, "second", json!({})).await;
    let child = api.create(MAP, "child", owned_by(&[&first, &second], json!({}))).await;
    api.create(MAP, "grandchild", owned_by(&[&child], json!({}))).await;
    api.delete(MAP, &first, Cascade::Background).await;
    let left = owned_by(&[&second], json!({}))["metadata"]["ownerReferences"].take();
    api.await_object(MAP, "child", |child| child.unwrap()["metadata"]["ownerReferences"] == left).await;
    api.delete(MAP, &second, Cascade::Background).await;
    api.await_gone(MAP, "grandchild").await;
    api.create(MAP, "orphan", owned_by(&[&first], json!({}))).await;
    api.await_gone(MAP, "orphan").await;
}

async fn a_foreground_owner_waits_for_its_dependents(api: &Api) {
    let owner = api.create(MAP, "owner", json!({})).await;
    let middle = api.create(MAP, "middle", owned_by(&[&owner], json!({}))).await;
    let slow = api.create(MAP, "slow", owned_by(&[&middle], held())).await;
    let marked = api.delete(MAP, &owner, Cascade::Foreground).await;
    assert_eq!(marked["metadata"]["finalizers"], json!(["foregroundDeletion"]));
    api.await_object(MAP, "slow", is_deleting).await;
    assert!(is_deleting(api.get(MAP, "owner").await.as_ref()));
    let_go(api, MAP, &slow).await;
    api.await_gone(MAP, "owner").await;
    assert_eq!(api.get(MAP, "middle").await, None);
}

async fn a_namespace_waits_for_its_contents(api: &Api) {
    let last = api.create(MAP, "last", held()).await;
    let namespace = api.get(Kind::Namespace, NAMESPACE).await.unwrap();
    assert_eq!(namespace["metadata"]["labels"]["kubernetes.io/metadata.name"], NAMESPACE);
    assert_eq!(api.delete(Kind::Namespace, &namespace, Cascade::Background).await["status"]["phase"], "Terminating");
    api.await_object(MAP, "last", is_deleting).await;
    api.await_gone(MAP, "once").await;
    let late = api.send(MAP, "late", Operation::Create(named(MAP, "late", json!({})))).await;
    assert!(matches!(late, Err(Failure::Forbidden(_))), "{late:?}");
    assert!(is_deleting(api.get(Kind::Namespace, NAMESPACE).await.as_ref()));
    let_go(api, MAP, &last).await;
    api.await_gone(Kind::Namespace, NAMESPACE).await;
}
