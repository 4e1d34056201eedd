use std::time::Duration;

use super::*;
use crate::{
    api::{Guard, Operation},
    cluster::{Clock, Cluster, embedded::Embedded},
    engine::{Engine, Loop},
    systems::karmada::decide::Descheduler,
    testing,
};

#[tokio::test(start_paused = true)]
async fn replicas_that_do_not_fit_move_and_a_held_cluster_keeps_its_template() {
    let clock = Clock::starting_at(testing::karmada::now(), 1.0);
    let hub = Embedded::new(clock.clone(), 1);
    hub.serve(Kind::Estimate);
    let load = |kind: Kind, metadata: Value, spec: Value| {
        hub.load(&json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": metadata, "spec": spec}))
            .unwrap()
    };
    load(Kind::KarmadaCluster, json!({"name": "a", "annotations": {"rollscope/demo-capacity": "1"}}), json!({}));
    load(Kind::KarmadaCluster, json!({"name": "b"}), json!({}));
    let web = json!({"namespace": "shop", "name": "web"});
    load(Kind::Deployment, web.clone(), json!({"replicas": 8}));
    let placement =
        json!({"replicaScheduling": {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Aggregated"}});
    load(
        Kind::KarmadaPolicy,
        web,
        json!({"resourceSelectors": [{"kind": "Deployment", "name": "web"}], "placement": placement}),
    );
    let loops = [Loop::new("karmada", StandIns), Loop::new("descheduler", Descheduler)];
    let _engine = Engine::spawn(&Cluster::new(hub.clone(), clock), &loops, 1);

    // Each cluster's share, ready replicas and template generation, after this many seconds.
    let after = async |seconds| {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        let binding: Binding =
            serde_json::from_value(hub.get_now(Kind::KarmadaBinding, &testing::karmada::key()).unwrap()).unwrap();
        let row = |share: &Share| {
            binding.figure(&share.name, |figures| Some((share.replicas, figures.ready?, figures.template_generation?)))
        };
        binding.spec.clusters.iter().filter_map(row).collect::<Vec<_>>()
    };
    let edit = |kind, spec: Value| {
        let key = Key::new("shop", "web");
        let guard = Guard::Uid(hub.get_now(kind, &key).unwrap()["metadata"]["uid"].as_str().unwrap().into());
        hub.write_now(&Write::new(kind, key, Operation::Patch(guard, json!({"spec": spec})), "")).unwrap();
    };
    assert_eq!(after(5).await, [(4, 1, 1), (4, 4, 1)]);
    assert_eq!(after(60).await, [(1, 1, 1), (7, 7, 1)]);
    edit(Kind::KarmadaPolicy, json!({"suspension": {"dispatchingOnClusters": {"clusterNames": ["a"]}}}));
    after(1).await;
    edit(Kind::Deployment, json!({"template": {"metadata": {"labels": {"version": "2"}}}}));
    assert_eq!(after(30).await, [(1, 1, 1), (7, 7, 2)]);
    edit(Kind::KarmadaPolicy, json!({"suspension": null}));
    assert_eq!(after(30).await, [(1, 1, 2), (7, 7, 2)]);
}
