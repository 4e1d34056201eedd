//! Previews on dumps of the stock controllers' hubs.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{changed_lines, each, effects, risks};
use crate::support::{Outcome, Rollscope, samples, server::documents};

struct Dump(PathBuf);

impl Dump {
    fn named(name: &str) -> Self {
        Self(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/dumps").join(name))
    }

    fn objects(&self) -> Vec<Value> {
        documents(&std::fs::read_to_string(&self.0).unwrap())
    }

    /// One of its objects with a patch, as a file would have it. It can be inside a snapshot or a Work.
    fn edited(&self, kind: &str, name: &str, patch: Value) -> Value {
        let mut all = self.objects();
        all.retain(|object| object["metadata"]["labels"]["kubernetes-fleet.io/is-latest-snapshot"] != "false");
        let inside = |object: &Value| {
            ["/spec/selectedResources", "/spec/workload/manifests"]
                .map(|list| object.pointer(list).cloned().unwrap_or(json!([])))
        };
        let inner: Vec<_> = all.iter().flat_map(inside).flat_map(|list| list.as_array().unwrap().clone()).collect();
        let mut object = all
            .into_iter()
            .chain(inner)
            .find(|object| object["kind"] == kind && object["metadata"]["name"] == name)
            .unwrap();
        json_patch::merge(&mut object, &json!({"status": null, "metadata": {"managedFields": null}}));
        json_patch::merge(&mut object, &patch);
        object
    }

    fn feed(&self, arguments: &str, text: &str) -> Outcome {
        Rollscope::offline().feed(&format!("{arguments} --from {}", self.0.display()), text.as_bytes())
    }

    fn plan(&self, objects: &[Value]) -> Vec<Value> {
        let text = objects.iter().map(Value::to_string).collect::<Vec<_>>().join("\n");
        each(&self.feed("plan -f - -o json", &text).json()["items"]).cloned().collect()
    }

    #[track_caller]
    fn plan_of(&self, kind: &str, name: &str, patch: Value) -> Value {
        let [item] = &self.plan(&[self.edited(kind, name, patch)])[..] else {
            panic!("it concerns more or fewer than one rollout")
        };
        item.clone()
    }
}

fn fleet() -> Dump {
    Dump::named("fleet-app.json")
}

fn karmada() -> Dump {
    Dump::named("karmada-app.json")
}

fn in_region(region: &str) -> Value {
    let terms = json!({"clusterSelectorTerms": [{"labelSelector": {"matchLabels": {"region": region}}}]});
    json!({"spec": {"policy": {"affinity": {"clusterAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}}}})
}

fn with_image(mut workload: Value, image: &str) -> Value {
    workload["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
    workload
}

#[test]
fn a_narrower_placement_removes_and_one_that_matches_nothing_loses_the_last_copy() {
    let narrowed = fleet().plan_of("ClusterResourcePlacement", "api", in_region("eu"));
    assert_eq!(
        (narrowed["ref"].as_str(), effects(&narrowed), risks(&narrowed)),
        (Some("crp/api"), vec!["1 remove prod-us".to_owned()], vec!["removal prod-us".to_owned()])
    );
    let nowhere = risks(&fleet().plan_of("ClusterResourcePlacement", "api", in_region("mars")));
    assert!(
        nowhere.iter().any(|risk| risk.starts_with("last-copy")) && nowhere.contains(&"unschedulable".to_owned()),
        "{nowhere:?}"
    );
    let greedy =
        fleet().plan_of("ClusterResourcePlacement", "search", json!({"spec": {"policy": {"numberOfClusters": 5}}}));
    assert_eq!(
        (effects(&greedy), risks(&greedy)),
        (vec!["1 add prod-us".to_owned()], vec!["unschedulable".to_owned()])
    );
}

#[test]
fn an_image_goes_wave_by_wave_and_an_override_only_where_it_matches() {
    let [web] = &fleet().plan(&[with_image(fleet().edited("Deployment", "web", json!({})), "shop/web:9")])[..] else {
        panic!()
    };
    assert_eq!(
        (effects(web), risks(web)),
        (["1 update canary-eu", "2 update prod-eu", "3 update prod-us"].map(str::to_owned).to_vec(), vec![])
    );
    assert_eq!(changed_lines(web, "prod-us"), ["- image: reg.example/web:1.4", "+ image: shop/web:9"]);

    let with_patch = |field: &str, value: &str| {
        let mut edited = fleet().edited("ResourceOverride", "web-region", json!({}));
        edited["spec"]["policy"]["overrideRules"][1]["jsonPatchOverrides"][0][field] = value.into();
        fleet().plan(&[edited]).remove(0)
    };
    let other_value = with_patch("value", "usa");
    assert_eq!(effects(&other_value), ["1 update prod-us"]);
    assert_eq!(changed_lines(&other_value, "prod-us"), ["- value: us", "+ value: usa"]);
    assert_eq!(risks(&with_patch("path", "/spec/none/0")), ["invalid prod-us"]);
}

#[test]
fn a_job_runs_a_secret_is_masked_and_what_nothing_selects_has_no_effect() {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "migrate", "image": "migrate:2"}]});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "migrate-2", "namespace": "shop"}, "spec": {"template": {"spec": pod}}});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "new", "namespace": "shop"}, "stringData": {"key": "hunter2"}});
    let stray = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "lost", "namespace": "nowhere"}});
    let items = fleet().plan(&[job, secret.clone(), stray]);
    assert_eq!(items.iter().map(risks).collect::<Vec<_>>(), [["runs-job canary-eu prod-eu prod-us"], ["no-effect"]]);
    for format in ["table", "json", "yaml", "markdown"] {
        let shown = fleet().feed(&format!("plan -f - -o {format}"), &secret.to_string()).ok();
        assert!(shown.contains("Secret") && !shown.contains("hunter2") && !shown.contains("aHVudGVyMg"), "{shown}");
    }
}

#[test]
fn fail_on_sets_the_exit_code_and_markdown_keeps_text_as_text() {
    let narrowed = fleet().edited("ClusterResourcePlacement", "api", in_region("eu")).to_string();
    let codes = ["removal", "last-copy,removal", "last-copy", "typo"]
        .map(|codes| fleet().feed(&format!("plan -f - --fail-on {codes}"), &narrowed).code);
    assert_eq!(codes, [3, 3, 0, 2]);
    let awkward = fleet().edited("ConfigMap", "settings", json!({"data": {"note": "```\n@team <img src=x>"}}));
    let comment = fleet().feed("plan -f - -o markdown", &awkward.to_string()).ok();
    assert!(comment.contains("| 1 | update | canary-eu |") && comment.contains("````diff"), "{comment}");
}

#[test]
fn a_file_that_cannot_be_applied_is_named_with_its_place() {
    let good = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: shop}\n";
    for (text, words) in [
        (format!("{good}---\nreplicas: 3\n"), "standard input, line 5: this is not a Kubernetes manifest"),
        (
            format!("{good}---\napiVersion: apps/v1\nkind: Deploymnet\nmetadata: {{name: a}}\n"),
            "line 5: the hub serves no Deploymnet in apps/v1",
        ),
        (format!("{good}data: [\n"), "not valid YAML"),
        (String::new(), "holds no manifests"),
    ] {
        fleet().feed("plan -f -", &text).refused(words);
    }
    fleet().feed("plan -f - -n other", good).refused("its namespace is shop, and -n names other");
    fleet().feed("plan -f /nonexistent.yaml", "").refused("cannot read /nonexistent.yaml");
}

#[test]
fn a_paused_placement_holds_all_but_its_drifted_clusters() {
    let dump = Dump::named("fleet-pause-with-drifted-clusters.json");
    let snapshot = dump.objects().into_iter().find(|object| object["kind"] == "ClusterResourceSnapshot").unwrap();
    let workload =
        each(&snapshot["spec"]["selectedResources"]).find(|manifest| manifest["kind"] == "Deployment").unwrap();
    let name = snapshot["metadata"]["labels"]["kubernetes-fleet.io/parent-CRP"].as_str().unwrap();
    let paused = dump.edited(
        "ClusterResourcePlacement",
        name,
        json!({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 0}}}}),
    );
    let item = dump.plan(&[paused, with_image(workload.clone(), "next:2")]).remove(0);
    let codes: Vec<_> = each(&item["risks"]).map(|risk| risk["code"].as_str().unwrap()).collect();
    assert!(codes.contains(&"escapes-pause") && codes.contains(&"overwrites-drift"), "{item:#}");
}

#[test]
fn karmadas_weights_and_affinity_are_worked_out_and_a_tie_is_an_estimate() {
    let placed =
        |placement: Value| karmada().plan_of("PropagationPolicy", "search", json!({"spec": {"placement": placement}}));
    let only_eu = placed(json!({"clusterAffinity": {"clusterNames": ["eu", "mars"]}}));
    assert_eq!(effects(&only_eu), ["1 remove ap", "1 update eu", "1 remove us"]);
    assert_eq!(risks(&only_eu), ["removal ap us", "no-effect mars"]);
    assert!(changed_lines(&only_eu, "eu").contains(&"+ replicas: 3".to_owned()));
    let two = placed(json!({"clusterAffinity": {"clusterNames": ["eu", "ap"]}}));
    assert_eq!(
        (effects(&two), &two["mayAlsoChange"]),
        (vec!["1 update ap~".to_owned(), "1 remove us".to_owned()], &json!(["eu"]))
    );
    let by_capacity = placed(
        json!({"replicaScheduling": {"weightPreference": {"dynamicWeight": "AvailableReplicas", "staticWeightList": null}}}),
    );
    assert_eq!(effects(&by_capacity), [""; 0], "replicas that are all placed stay where they are");
    let nowhere = risks(&placed(
        json!({"clusterAffinity": {"clusterNames": null, "labelSelector": {"matchLabels": {"env": "none"}}}}),
    ));
    assert!(nowhere[0].starts_with("last-copy") && nowhere.contains(&"unschedulable".to_owned()), "{nowhere:?}");
}

#[test]
fn a_second_karmada_policy_does_not_take_a_claim_and_a_taint_moves_nothing() {
    let selectors = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}]);
    let rival = json!({"apiVersion": "policy.karmada.io/v1alpha1", "kind": "PropagationPolicy", "metadata": {"name": "rival", "namespace": "search"},
        "spec": {"priority": 9, "resourceSelectors": selectors, "placement": {"clusterAffinity": {"clusterNames": ["eu"]}}}});
    let items = karmada().plan(&[rival]);
    assert_eq!(
        items.iter().map(|item| (item["ref"].as_str().unwrap(), effects(item).len(), risks(item))).collect::<Vec<_>>(),
        [("pp/search/rival", 0, vec!["no-effect".to_owned()])]
    );
    let tainted =
        karmada().edited("Cluster", "us", json!({"spec": {"taints": [{"key": "old", "effect": "NoExecute"}]}}));
    assert_eq!(karmada().plan(&[tainted]), [Value::Null; 0]);
}

#[test]
fn a_clone_sets_pods_are_named_and_it_is_said_whether_they_are_replaced() {
    let dump = Dump(samples::CLONESET.path());
    let set = dump.objects().into_iter().find(|object| object["kind"] == "CloneSet").unwrap();
    let set = dump.edited("CloneSet", set["metadata"]["name"].as_str().unwrap(), json!({}));
    let details = |item: &Value| {
        each(&item["effects"]).map(|effect| effect["detail"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let in_place = dump.plan(&[with_image(set.clone(), "web:next")]).remove(0);
    assert_eq!(
        (details(&in_place), risks(&in_place)),
        (vec!["in place".to_owned(); set["spec"]["replicas"].as_u64().unwrap() as usize], vec![])
    );
    let mut with_setting = set;
    with_setting["spec"]["template"]["spec"]["containers"][0]["args"] = json!(["--new"]);
    let replaced = dump.plan(&[with_setting]).remove(0);
    assert!(
        risks(&replaced)[0].starts_with("recreates-pods")
            && details(&replaced).iter().all(|detail| detail.starts_with("recreated")),
        "{replaced:#}"
    );
}

#[test]
fn a_drain_is_previewed_on_a_dump_and_is_not_run_on_one() {
    let document = fleet().feed("drain canary-eu --dry-run -o json", "").json();
    let search = each(&document["items"]).find(|item| item["ref"] == "crp/search").unwrap();
    assert_eq!(effects(search), ["1 remove canary-eu", "2 add prod-us"]);
    assert_eq!(
        document["writes"][0]["body"]["spec"]["taints"],
        json!([{"key": "cordon-key", "value": "cordon-value", "effect": "NoSchedule"}])
    );
    let guarded = Dump::named("fleet-drain-blocked-by-budget.yaml").feed("drain west --dry-run -o json", "").json();
    assert!(guarded["left"][0]["why"].as_str().unwrap().contains("DisruptionBudget web"), "{guarded:#}");
    fleet().feed("drain canary-eu", "").refused("needs a cluster");
    fleet().feed("drain canary --dry-run", "").refused("choose from canary-eu");
    fleet().feed("rebalance crp/api --dry-run", "").refused("KubeFleet cannot rebalance");
}

#[test]
fn every_dry_run_of_an_action_has_its_effects() {
    let undo =
        Dump::named("fleet-undo-with-migration.json").feed("undo shop --dry-run -o json", "").json()["items"][0].take();
    assert!(!effects(&undo).is_empty() && risks(&undo).iter().all(|risk| !risk.starts_with("runs-job")), "{undo:#}");
    let sample = Dump(crate::support::asset("sample-hub.yaml"));
    let pause = sample.feed("pause checkout --dry-run -o json", "").json()["items"][0].take();
    assert!(effects(&pause).iter().any(|effect| effect.starts_with("held update")), "{pause:#}");
    let approve = fleet().feed("approve billing --dry-run -o json", "").json()["items"][0].take();
    assert_eq!(effects(&approve), ["1 update prod-eu", "1 update prod-us"]);
}
