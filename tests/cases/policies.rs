//! A Karmada policy as one rollout.

use futures::FutureExt;
use rollscope::{
    api::{Key, RolloutRef},
    cluster::dump::Dump,
    observe::pods::PodSource,
};
use serde_json::json;

use super::{assert_says, path, run};
use crate::{
    screens::driver::{Driver, watching},
    support::Rollscope,
};

const PAUSED: &str = "karmada-app-after-undo.json";
const CRASHING: &str = "karmada-bad-configmap.json";

pub fn dashboard(name: &str) -> Driver {
    let dump = Dump::open(&path(name)).unwrap();
    let now = dump.taken().unwrap().to_rfc3339();
    let mut driver = Driver::start(async { watching(dump, &now) });
    driver.sized(200, 60);
    driver
}

#[test]
fn policies_are_listed_only_when_they_are_asked_for() {
    assert_eq!(run("get pp -o name", PAUSED).ok(), "pp/billing/billing\n");
    assert_eq!(run("get cpp -o name", PAUSED).ok(), "");
    let all = run("get -o name", PAUSED).ok();
    assert!(all.lines().count() == 8 && all.lines().all(|row| row.starts_with("karmada/billing/")), "{all}");
    let paused = run("pause --all --dry-run", CRASHING).ok();
    assert!(paused.contains("karmada/catalog/web-deployment") && !paused.contains("pp/"), "{paused}");
    assert_eq!(run("get pp -o name -l app.kubernetes.io/part-of=billing", PAUSED).ok(), "pp/billing/billing\n");
    assert_eq!(run("get pp -o name -l app.kubernetes.io/part-of=search", PAUSED).ok(), "");
}

#[test]
fn the_commands_judge_all_of_a_policys_bindings() {
    let waited = run("wait pp/catalog/catalog --timeout 0s --stuck-after 5s", CRASHING);
    assert_eq!(waited.code, 3, "{waited:?}");
    assert_says(&waited.stderr, &["web-deployment: Deployment web is not done on 3 clusters"]);
    assert_eq!(run("wait karmada/catalog/worker-deployment --timeout 0s --stuck-after 5s", CRASHING).code, 0);
    assert_says(&run("why billing", PAUSED).ok(), &["3 of 3 clusters held", "rollscope resume pp/billing/billing"]);
    let plan = run("plan pp/billing/billing -o json", PAUSED).json();
    assert_eq!(plan["items"][0]["bindings"].as_array().unwrap().len(), 8);

    let dump = run("dump pp/billing/billing", PAUSED).ok();
    let again = Rollscope::offline().feed("get pp -o json --from -", dump.as_bytes()).json();
    assert_eq!(again["items"], run("get pp -o json", PAUSED).json()["items"]);
}

#[test]
fn a_cluster_wide_policy_is_unknown_without_the_bindings_that_it_can_have() {
    let phase = |kind: &str, api_version: &str| {
        let dump = json!({"apiVersion": "v1", "kind": "List", "items": [
            {
                "apiVersion": "policy.karmada.io/v1alpha1", "kind": "ClusterPropagationPolicy", "metadata": {"name": "wide"},
                "spec": {"resourceSelectors": [{"apiVersion": api_version, "kind": kind}]},
            },
            {
                "apiVersion": "work.karmada.io/v1alpha2", "kind": "ResourceBinding",
                "metadata": {"namespace": "shop", "name": "conf-configmap", "annotations": {"clusterpropagationpolicy.karmada.io/name": "wide"}},
                "spec": {"resource": {"apiVersion": "v1", "kind": "ConfigMap", "namespace": "shop", "name": "conf"}, "clusters": [{"name": "a"}]},
                "status": {"aggregatedStatus": [{"clusterName": "a", "applied": true, "health": "Healthy"}]},
            },
        ]});
        Rollscope::offline().feed("get cpp/wide -o json --from -", dump.to_string().as_bytes()).json()["items"][0]["phase"].take()
    };
    assert_eq!(phase("ConfigMap", "v1"), "complete");
    assert_eq!(phase("ClusterRole", "rbac.authorization.k8s.io/v1"), "unknown");
}

#[test]
fn logs_look_at_the_workload_on_a_failing_cluster() {
    let dump = Dump::open(&path(CRASHING)).unwrap();
    let policy = RolloutRef::karmada_policy(Key::new("catalog", "catalog"));
    let source = PodSource::find(&dump, &policy, None, dump.taken().unwrap(), 5).now_or_never().unwrap().unwrap();
    assert_eq!(source.cluster.as_deref(), Some("ap"));
    assert_eq!(source.owners.iter().map(ToString::to_string).collect::<Vec<_>>(), ["Deployment catalog/web"]);
}

#[test]
fn the_dashboard_leads_to_a_policy_and_keeps_its_overview() {
    let mut driver = dashboard(PAUSED);
    driver.expect(":pp\n", &[&["Policies (1)"], &["pp/billing/billing", "paused", "0/3"]]);
    driver.expect("\n", &[&["pp/billing/billing", "0/3 done"], &["Bindings done on every cluster: 0 of 8"]]);
    let overview = driver.expect("1", &[&["Rollouts (1)"], &["▸ pp/billing/billing (8)"]]).text();
    assert!(!overview.contains("karmada/billing"), "{overview}");
    driver.expect("o", &[&["▾ pp/billing/billing (8)"], &["karmada/billing/config-configmap"]]);

    let mut driver = dashboard(PAUSED);
    driver.expect(":web-deployment\nH\t\t", &[&["PropagationPolicy billing/billing", "governs 8 bindings"]]);
    driver.expect("j\n", &[&["pp/billing/billing", "0/3 done"]]);
    driver.expect("H\t\t", &[&["karmada/billing/config-configmap", "paused"]]);
}
