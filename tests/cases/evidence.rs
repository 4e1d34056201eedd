//! A verdict needs proof, and a cause needs evidence.

use serde_json::{Value, json};

use super::{NOW, assert_says, edited::Hub, path};
use crate::{
    screens::driver::{Driver, watching},
    support::{Outcome, Rollscope},
};

const WEB: &str = "karmada/shop/web-deployment";
/// These come from a running hub, and say when they were taken.
const DATED: [&str; 5] = ["policy-narrowed", "new-run-one-second", "failover-override", "last-copy", "bad-configmap"];

/// The dump, the rollout, `wait`'s exit code, the phase, the code of a cause, and words that the reason must have.
type Case<'a> = (&'a str, &'a str, i32, &'a str, &'a str, &'a [&'a str]);

#[rustfmt::skip]
const CASES: &[Case] = &[
    ("karmada-argo-rollout-degraded.json", "karmada/shop/db-rollout", 3, "stuck", "resource-failing", &["ProgressDeadlineExceeded"]),
    ("karmada-custom-resource-not-ready.yaml", "karmada/shop/orders-topic", 3, "stuck", "resource-failing", &["west", "Ready is False"]),
    ("fleet-cloneset-untracked.json", "rp/shop/web", 5, "unknown", "health-unknown", &["2/2 applied; CloneSet web not checked"]),
    ("karmada-statefulset-partition-unobserved.json", "karmada/shop/db-statefulset", 3, "stuck", "workload-unhealthy", &["StatefulSet db"]),
    ("karmada-dependency-refused.yaml", WEB, 3, "stuck", "dependency-failed", &["ConfigMap web-settings", "west"]),
    ("karmada-components-not-rescheduled.yaml", "karmada/shop/stream-flinkdeployment", 3, "stuck", "no-clusters", &["runs nowhere"]),
    ("fleet-selects-nothing.yaml", "crp/web", 3, "stuck", "selects-nothing", &["nothing was placed", "shopp"]),
    ("karmada-policy-narrowed.json", "karmada/loyalty/web-service", 5, "waiting", "no-policy", &["no policy claims Service web"]),
    ("karmada-higher-priority-policy-ignored.yaml", WEB, 0, "complete", "policy-ignored", &["web-wide"]),
    ("karmada-not-moved-back.yaml", WEB, 0, "complete", "not-moved-back", &["east"]),
    ("cloneset-claim-size-not-applied.yaml", "cloneset/shop/web", 0, "complete", "claims-not-resized", &["50Gi", "will not resize"]),
    ("fleet-drain-blocked-by-budget.yaml", "crp/web", 0, "complete", "eviction-refused", &["drain-web-west", "disruption budget"]),
    ("karmada-deployment-paused.json", "karmada/shop/db-deployment", 5, "paused", "workload-paused", &["its own spec"]),
    ("fleet-new-run-one-second.json", "crp/billing", 4, "progressing", "", &[]),
    ("cloneset-old-pods-crash-too.yaml", "cloneset/shop/web", 3, "stuck", "failed-before", &["old pods fail in the same way"]),
    ("karmada-member-token-expired.yaml", WEB, 3, "stuck", "cluster-credentials", &["west", "Unauthorized"]),
    ("karmada-policy-deleted-edit-ignored.yaml", WEB, 3, "stuck", "no-policy", &["no policy claims"]),
    ("cloneset-pub-blocks-in-place.yaml", "cloneset/shop/web", 3, "stuck", "disruption-budget", &["PodUnavailableBudget web-floor"]),
    ("fleet-loadbalancer-pending.yaml", "crp/web", 3, "stuck", "manifest-unavailable", &["Service web has no address"]),
    ("karmada-configmap-left-behind.yaml", WEB, 3, "stuck", "missing-dependency", &["web-settings, which has no binding"]),
    ("karmada-policy-in-other-namespace.yaml", WEB, 3, "stuck", "no-policy", &["default/web"]),
    ("fleet-run-cluster-in-no-stage.yaml", "crp/web", 3, "stuck", "run-init-failed", &["west has no label ring"]),
    ("fleet-deselected-not-cleaned.yaml", "crp/web", 3, "stuck", "cluster-silent", &["no longer wanted on west"]),
];

fn is_dated(name: &str) -> bool {
    DATED.iter().any(|part| name.contains(part))
}

fn run(command: &str, name: &str) -> Outcome {
    let now = if is_dated(name) { String::new() } else { format!("--now {NOW}") };
    Rollscope::offline().run(&format!("{command} --from {} {now}", path(name).display()))
}

#[test]
fn the_commands_give_each_its_answer() {
    for &(name, rollout, exit, phase, code, words) in CASES {
        let table = run("get", name).ok();
        let row = table.lines().find(|row| row.starts_with(&format!("{rollout} "))).expect(name);
        assert_says(row, &[&[phase], words].concat());
        let why = run(&format!("why {rollout}"), name).ok();
        assert_says(&why, &[&[code], words].concat());
        assert!(!why.contains("controller-idle"), "{why}");
        assert_eq!(run(&format!("wait {rollout} --timeout 0s"), name).code, exit, "{name}");
    }
}

#[test]
fn the_dashboard_gives_each_its_answer() {
    for &(name, rollout, _, phase, _, words) in CASES {
        let dump = rollscope::cluster::dump::Dump::open(&path(name)).unwrap();
        let now = if is_dated(name) { dump.taken().unwrap().to_rfc3339() } else { NOW.to_owned() };
        let mut driver = Driver::start(async { watching(dump, &now) });
        assert_says(&driver.sized(400, 40).expect(&format!(":{rollout}\n"), &[&[rollout, phase]]).text(), words);
    }
}

#[test]
fn the_right_thing_is_blamed() {
    for (name, rollout, wrong, right) in [
        ("karmada-failover-override.json", "karmada/ads/web-deployment", "OverridePolicy", "us, which is not ready"),
        ("karmada-bad-configmap.json", "karmada/catalog/web-deployment", "rollscope undo karmada", "ConfigMap config"),
        ("cloneset-old-pods-crash-too.yaml", "web", "bad-release", "going back will not help"),
        ("karmada-member-token-expired.yaml", WEB, "correct the template", "renew the credentials"),
        ("fleet-loadbalancer-pending.yaml", "web", "pods", "describe services web"),
        ("karmada-deployment-paused.json", "db-deployment", "undo", "lift that hold"),
        ("fleet-pickn-label-missing.yaml", "web", "controller-idle", "west lacks the label tier=live"),
        ("karmada-not-moved-back.yaml", WEB, "stuck", "rebalance"),
    ] {
        let why = run(&format!("why {rollout}"), name).ok();
        assert!(!why.contains(wrong) && why.contains(right), "{name}: {why}");
    }
}

#[test]
fn a_paste_gives_what_it_has_and_then_what_it_lacks() {
    let why = run("why", "fleet-paste-placement-blocked.yaml").stdout;
    let [own, lacking] = ["placement-status", "missing-data"].map(|code| why.find(code).expect(code));
    assert!(own < lacking && why.contains("blocked by the rollout strategy"), "{why}");
    let refusal = run("why", "fleet-paste-describe-excerpt.yaml").refused("line 11: this is not valid YAML");
    assert!(refusal.contains("-o yaml") && !refusal.contains("Policy"), "{refusal}");
}

#[test]
fn one_bad_old_pod_does_not_clear_the_release() {
    let healed = |pod: &mut Value| {
        if pod["metadata"]["name"] == "web-bcdfh" {
            pod["status"]["conditions"][2]["status"] = "True".into();
            pod["status"]["containerStatuses"][0]["state"] = json!({"running": {}});
        }
    };
    let why = Hub::of("cloneset-old-pods-crash-too.yaml").edit("Pod", healed).says("web", &["bad-release"]);
    assert!(!why.contains("going back will not help"), "{why}");
}

#[test]
fn a_budget_with_room_and_a_claim_that_is_large_enough_are_not_blamed() {
    let roomy = json!({"status": {"unavailableAllowed": 1}});
    Hub::of("cloneset-pub-blocks-in-place.yaml").merge("PodUnavailableBudget", roomy).says("web", &["controller-idle"]);
    let same = json!({"spec": {"resources": {"requests": {"storage": "51200Mi"}}}});
    let hub = Hub::of("cloneset-claim-size-not-applied.yaml").merge("PersistentVolumeClaim", same);
    assert_eq!(hub.says("web", &[]).trim(), "cloneset/shop/web is complete.");
}

#[test]
fn each_cluster_that_a_policy_names_must_exist_and_have_a_copy() {
    let naming = |names: Value| {
        let placement = json!({"clusterAffinity": {"clusterNames": names}, "replicaScheduling": {"replicaSchedulingType": "Duplicated"}});
        let applied = json!({"policy.karmada.io/applied-placement": placement.to_string()});
        let patch = json!({"metadata": {"annotations": applied}, "spec": {"placement": placement}});
        let hub = Hub::of("karmada-override-narrowed.json");
        hub.merge("PropagationPolicy", patch.clone()).merge("ResourceBinding", patch)
    };
    naming(json!(["east", "west", "wset"])).says("db-deployment", &["is stuck", "no-such-cluster", "wset"]);
    let hub = naming(json!(["east", "west", "north"]));
    let mut north = hub.first("Cluster");
    north["metadata"]["name"] = "north".into();
    hub.with(north).says("db-deployment", &["is stuck", "cluster-left-out", "north"]);
}

#[test]
fn a_failure_just_after_a_cluster_was_relabelled_names_the_cluster() {
    let edited = |time: &str| json!({"metadata": {"managedFields": [{"manager": "kubectl", "operation": "Update", "time": time}]}});
    let policy = json!({"apiVersion": "policy.karmada.io/v1alpha1", "kind": "OverridePolicy",
        "metadata": {"namespace": "shop", "name": "by-tier", "creationTimestamp": "2026-03-01T10:00:00Z"},
        "spec": {"resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment"}], "overrideRules": [
            {"targetCluster": {"labelSelector": {"matchLabels": {"tier": "gold"}}}, "overriders": {}}]}});
    let hub = || Hub::of("karmada-configmap-left-behind.yaml").with(policy.clone());
    assert!(!hub().says(WEB, &[]).contains("cluster-relabelled"));
    let relabelled =
        hub().merge("Cluster", edited("2026-03-02T09:40:00Z")).merge("Work", edited("2026-03-02T09:40:01Z"));
    let relabelled = relabelled.edit("Deployment", |template| template["spec"]["template"]["spec"] = json!({}));
    relabelled.says(WEB, &["cluster-relabelled", "last change: the Cluster of"]);
}

#[test]
fn a_rule_of_the_user_s_overrules_the_general_one() {
    let with_rule = |rule: &str| {
        let config = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&config, format!("[[health]]\napiVersion = 'queue.example.com/v1'\nkind = 'Topic'\n{rule}"))
            .unwrap();
        let dump = path("karmada-custom-resource-not-ready.yaml");
        let rollscope = Rollscope::offline().with("ROLLSCOPE_CONFIG", config.path().display());
        rollscope.run(&format!("wait orders-topic --timeout 0s --now {NOW} --from {}", dump.display()))
    };
    assert_eq!(with_rule("noHealth = true").code, 0);
    assert_eq!(with_rule("current = \"status.conditions.exists(c, c.type == 'Ready')\"").code, 0);
    assert_eq!(with_rule("failed = 'true'\ncurrent = 'true'").code, 3);
    assert_eq!(with_rule("current = 'status.missing == 1'").code, 5);
    with_rule("current = 'status.('").refused("`current` is not valid CEL");
}
