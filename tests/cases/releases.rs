//! An override's edit and a change of selectors are releases, and an autoscaler's change of replicas is not.

use rollscope::{
    api::{Change, Detail, Kind, Record, Time, time},
    cluster::{dump::Dump, recording::Recorder},
};
use serde_json::{Value, json};

use super::{assert_says, path, policies::dashboard, run};
use crate::{
    screens::driver::{Driver, watching},
    support::Rollscope,
};

const FLEET: &str = "fleet-bad-override.json";
const FLEET_PAUSED: &str = "fleet-undo-after-bad-override.json";
const KARMADA: &str = "karmada-bad-configmap.json";

/// A dump that can be edited.
struct Hub(Value);

impl Hub {
    fn open(name: &str) -> Self {
        Self(serde_json::from_slice(&std::fs::read(path(name)).unwrap()).unwrap())
    }

    fn taken(&self) -> Time {
        time::parse(self.0["rollscopeTaken"].as_str().unwrap()).unwrap()
    }

    fn items(&mut self) -> &mut Vec<Value> {
        self.0["items"].as_array_mut().unwrap()
    }

    fn object(&mut self, kind: &str, name: &str) -> &mut Value {
        self.items().iter_mut().find(|item| item["kind"] == kind && item["metadata"]["name"] == name).unwrap()
    }

    fn work(&mut self, cluster: &str) -> &mut Value {
        let namespace = format!("karmada-es-{cluster}");
        self.items().iter_mut().find(|item| item["metadata"]["namespace"] == namespace.as_str()).unwrap()
    }

    fn run(&self, command: &str) -> String {
        Rollscope::offline().feed(&format!("{command} --from -"), self.0.to_string().as_bytes()).ok()
    }

    fn screen(&self, keys: &str) -> String {
        let file = tempfile::Builder::new().suffix(".json").tempfile().unwrap();
        std::fs::write(file.path(), self.0.to_string()).unwrap();
        let dump = Dump::open(file.path()).unwrap();
        Driver::start(async { watching(dump, &self.taken().to_rfc3339()) }).sized(200, 80).press(keys).text()
    }

    /// `rollscope report` on a recording of the hub, in which each of `edits` is written a second after the last.
    fn report(&mut self, edits: &[Value], arguments: &str) -> String {
        let record = |object: &Value| {
            let kind = Kind::of(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap()).unwrap();
            Record::decode(kind, &object.to_string(), Detail::Full)
        };
        let start = self.taken();
        let records: Vec<_> = self.items().iter().map(record).collect();
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut recorder = Recorder::new(file.reopen().unwrap()).unwrap();
        let listed = self.0["rollscopeKinds"].as_array().unwrap();
        for kind in Kind::KNOWN.iter().filter(|kind| listed.contains(&kind.qualified().into())) {
            let own = records.iter().filter(|record| record.kind == *kind).cloned().collect();
            recorder.record(*kind, &Change::Listed(own), start).unwrap();
        }
        recorder.keyframe(start).unwrap();
        for (edit, second) in edits.iter().map(record).zip(1..) {
            recorder.record(edit.kind, &Change::Upserted(edit), time::after(start, second)).unwrap();
        }
        recorder.tick(time::after(start, 20)).unwrap();
        Rollscope::offline().run(&format!("report {} {arguments}", file.path().display())).ok()
    }

    fn releases(&mut self, edits: &[Value], rollout: &str) -> Vec<Value> {
        let report: Value = serde_json::from_str(&self.report(edits, &format!("{rollout} -o json"))).unwrap();
        let versions = report["items"][0]["versions"].as_array().unwrap();
        versions.iter().filter(|version| !version["released"].is_null()).cloned().collect()
    }

    /// KubeFleet takes the `is-latest-snapshot` label from one snapshot, and then makes the next.
    fn succeed(&mut self, kind: &str, old: &str, new: &str, edit: impl Fn(&mut Value)) -> Vec<Value> {
        let mut earlier = self.object(kind, old).clone();
        let mut later = earlier.clone();
        earlier["metadata"]["labels"]["kubernetes-fleet.io/is-latest-snapshot"] = "false".into();
        later["metadata"]["name"] = new.into();
        for (label, index) in later["metadata"]["labels"].as_object_mut().unwrap() {
            if label.ends_with("-index") {
                *index = (index.as_str().unwrap().parse::<u64>().unwrap() + 1).to_string().into();
            }
        }
        edit(&mut later);
        vec![earlier, later]
    }

    fn next_snapshot(&mut self, edit: impl Fn(&mut Vec<Value>)) -> Vec<Value> {
        self.succeed("ClusterResourceSnapshot", "shop-6-snapshot", "shop-7-snapshot", |snapshot| {
            edit(snapshot["spec"]["selectedResources"].as_array_mut().unwrap())
        })
    }
}

fn scale(manifests: &mut [Value], name: &str) {
    let is_meant = |manifest: &&mut Value| manifest["kind"] == "Deployment" && manifest["metadata"]["name"] == name;
    manifests.iter_mut().find(is_meant).unwrap()["spec"]["replicas"] = 9.into();
}

fn karmada_override_edit(hub: &mut Hub, value: &str) -> Value {
    let edited = time::after(hub.taken(), -30);
    let mut policy = hub.object("OverridePolicy", "catalog").clone();
    policy["metadata"]["generation"] = 2.into();
    policy["metadata"]["managedFields"][0]["time"] = json!(edited);
    policy["spec"]["overrideRules"][0]["overriders"]["plaintext"][0]["value"] = value.into();
    policy
}

#[test]
fn why_names_the_override_that_changed() {
    for name in [FLEET, FLEET_PAUSED] {
        let why = run("why shop --stuck-after 5s", name).ok();
        assert_says(
            &why,
            &["ResourceOverride shop/web-region is what changed last on prod-us", "rollscope undo crp/shop"],
        );
        assert!(!why.contains("ready nowhere"), "{why}");
    }
    // The edit changed nothing for this cluster.
    let mut hub = Hub::open(FLEET);
    hub.object("MemberCluster", "prod-us")["metadata"]["labels"]["region"] = "eu".into();
    assert!(!hub.run("why shop --stuck-after 5s").contains("changed last"));

    let mut hub = Hub::open(KARMADA);
    assert!(!hub.run("why catalog --stuck-after 5s").contains("OverridePolicy catalog"));
    let edited = time::after(hub.taken(), -30);
    hub.object("OverridePolicy", "catalog")["metadata"]["managedFields"][0]["time"] = json!(edited);
    for rollout in ["web-deployment", "pp/catalog/catalog"] {
        let why = hub.run(&format!("why {rollout} --stuck-after 5s"));
        assert_says(&why, &["OverridePolicy catalog/catalog is what changed last on us"]);
    }
}

#[test]
fn a_cluster_that_no_override_is_for_any_more_is_done() {
    // Karmada never removes a Work's record of its overrides.
    let item =
        run("get -o json --now 2026-03-02T10:00:00Z", "karmada-override-narrowed.json").json()["items"][0].take();
    assert_eq!((&item["phase"], &item["done"]), (&json!("complete"), &json!(2)));
}

#[test]
fn a_version_is_named_by_the_tag_that_a_cluster_gets() {
    let version_on = |plan: &str, cluster: &str| {
        let row = plan.lines().find(|row| row.starts_with(&format!("  {cluster} "))).expect(plan);
        row.split_whitespace().nth(1).unwrap().to_owned()
    };
    let plan = run("plan shop", FLEET_PAUSED).ok();
    assert_eq!([version_on(&plan, "prod-us"), version_on(&plan, "prod-eu")], ["1.4-bad", "1.4"]);
    assert_eq!(run("get shop -o json", FLEET_PAUSED).json()["items"][0]["clusters"][0]["revision"], "7");

    let mut hub = Hub::open(KARMADA);
    let image = "/spec/template/spec/containers/0/image";
    *hub.object("Deployment", "web").pointer_mut(image).unwrap() = "example.com/web:2".into();
    for (cluster, sent) in [("us", "us.example.com/web:2-fips"), ("eu", "eu.example.com/web:2")] {
        *hub.work(cluster)["spec"]["workload"]["manifests"][0].pointer_mut(image).unwrap() = sent.into();
    }
    let plan = hub.run("plan web-deployment");
    assert_eq!([version_on(&plan, "us"), version_on(&plan, "eu")], ["2-fips", "2"]);
}

#[test]
fn the_changes_tab_shows_an_overrides_own_diff() {
    let added: &[&str] = &["+ ", "us-mirror.example/web:1.1-bad"];
    dashboard(FLEET).expect(":shop\nD", &[&["changed only overrides"], &["ResourceOverride shop/web-region"], added]);
    dashboard(FLEET_PAUSED).expect(":shop\nD", &[&["From the overrides that canary-eu has"], &["+ ", "web:1.4-bad"]]);

    let mut hub = Hub::open(KARMADA);
    let policy = karmada_override_edit(&mut hub, "us-east");
    *hub.object("OverridePolicy", "catalog") = policy;
    for keys in [":web-deployment\nD", ":pp/catalog/catalog\nD"] {
        let screen = hub.screen(keys);
        let has = |sign: &str, end: &str| {
            screen
                .lines()
                .map(|line| line.trim_matches(['│', '┃', ' ']))
                .any(|line| line.starts_with(sign) && line.ends_with(end))
        };
        assert!(has("-", "value: us") && has("+", "value: us-east"), "{screen}");
    }
}

#[test]
fn an_override_of_a_secret_is_masked_in_the_changes_tab() {
    let mut hub = Hub::open(FLEET);
    for name in ["web-region-0", "web-region-1"] {
        let spec = &mut hub.object("ResourceOverrideSnapshot", name)["spec"]["overrideSpec"];
        spec["resourceSelectors"] = json!([{"group": "", "version": "v1", "kind": "Secret", "name": "creds"}]);
        for patch in spec["policy"]["overrideRules"][1]["jsonPatchOverrides"].as_array_mut().unwrap() {
            patch["path"] = "/data/password".into();
        }
    }
    let screen = hub.screen(":shop\nD");
    assert!(screen.contains("(masked") && !screen.contains("us-mirror"), "{screen}");

    let mut hub = Hub::open(KARMADA);
    let mut policy = karmada_override_edit(&mut hub, "hunter2");
    policy["spec"]["resourceSelectors"] = Value::Null;
    policy["spec"]["overrideRules"][0]["overriders"]["plaintext"][0]["path"] = "/data/password".into();
    *hub.object("OverridePolicy", "catalog") = policy;
    for keys in [":web-deployment\nD", ":creds-secret\nD"] {
        let screen = hub.screen(keys);
        assert!(screen.contains("(masked") && !screen.contains("hunter2"), "{screen}");
    }
}

#[test]
fn the_changes_tab_shows_what_selectors_add_and_drop() {
    let mut hub = Hub::open(FLEET);
    let [earlier, later] = hub
        .next_snapshot(|manifests| {
            manifests.retain(|manifest| manifest["kind"] != "Ingress");
            manifests.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "blog"}}));
        })
        .try_into()
        .unwrap();
    *hub.object("ClusterResourceSnapshot", "shop-6-snapshot") = earlier;
    hub.items().push(later);
    assert_says(&hub.screen(":shop\nD"), &["Namespace blog (added)", "Ingress shop/web (removed)"]);

    // A binding that loses its policy keeps its Works, and a new one has no report from its clusters.
    let mut hub = Hub::open(KARMADA);
    hub.object("ResourceBinding", "web-deployment")["metadata"]["annotations"] = Value::Null;
    hub.object("ResourceBinding", "web-ingress")["status"]["aggregatedStatus"] = Value::Null;
    let screen = hub.screen(":pp/catalog/catalog\nD");
    assert_says(screen.lines().find(|line| line.contains("Ingress catalog/web")).expect(&screen), &["added", "ap"]);
    assert_says(screen.split_once("No longer selected").expect(&screen).1, &["Deployment catalog/web"]);
}

#[test]
fn a_report_has_one_release_for_an_overrides_edit() {
    let mut hub = Hub::open(FLEET);
    let value = "/policy/overrideRules/0/jsonPatchOverrides/0/value";
    let mut edited = hub.object("ResourceOverride", "web-region").clone();
    *edited["spec"].pointer_mut(value).unwrap() = "eu-west".into();
    let snapshots = hub.succeed("ResourceOverrideSnapshot", "web-region-1", "web-region-2", |snapshot| {
        snapshot["spec"]["overrideSpec"] = edited["spec"].clone()
    });
    let edits = [vec![edited], snapshots].concat();
    let [release] = &hub.releases(&edits, "shop")[..] else { panic!("{}", hub.report(&edits, "shop")) };
    assert_eq!(
        (&release["revision"], &release["changed"]),
        (&json!("6"), &json!(["ResourceOverride shop/web-region"]))
    );
    let report = hub.report(&edits, "shop");
    assert_says(&report, &["in ResourceOverride shop/web-region:", "value: eu-west"]);
    assert!(!report.contains("| undo |"), "{report}");

    let mut hub = Hub::open(KARMADA);
    let edits = [karmada_override_edit(&mut hub, "us-east")];
    for rollout in ["web-deployment", "pp/catalog/catalog"] {
        let [release] = &hub.releases(&edits, rollout)[..] else { panic!("{}", hub.report(&edits, rollout)) };
        assert_eq!(release["changed"], json!(["OverridePolicy catalog/catalog"]));
        assert_says(release["diff"].as_str().unwrap(), &["value: us-east"]);
    }
    assert_eq!(hub.releases(&edits, "worker-deployment").len(), 0);
}

#[test]
fn an_autoscalers_change_of_replicas_is_no_release() {
    // The HorizontalPodAutoscaler targets web, and not worker.
    let mut hub = Hub::open(FLEET);
    for (scaled, releases) in [("web", 0), ("worker", 1)] {
        let edits = hub.next_snapshot(|manifests| scale(manifests, scaled));
        assert_eq!(hub.releases(&edits, "shop").len(), releases, "{scaled}");
    }
    let edits = hub.next_snapshot(|manifests| {
        scale(manifests, "web");
        manifests.retain(|manifest| manifest["kind"] != "Ingress");
    });
    assert_eq!(hub.releases(&edits, "shop").len(), 1);

    let mut hub = Hub::open(KARMADA);
    for (manager, image, releases) in [
        ("karmada-controller-manager", None, 0),
        ("kubectl", None, 1),
        ("karmada-controller-manager", Some("web:9"), 1),
    ] {
        let mut web = hub.object("Deployment", "web").clone();
        web["metadata"]["generation"] = 4.into();
        web["metadata"]["managedFields"]
            .as_array_mut()
            .unwrap()
            .push(json!({"manager": manager, "subresource": "scale"}));
        web["spec"]["replicas"] = 9.into();
        if let Some(image) = image {
            web["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
        }
        for rollout in ["web-deployment", "pp/catalog/catalog"] {
            assert_eq!(hub.releases(std::slice::from_ref(&web), rollout).len(), releases, "{manager} {rollout}");
        }
    }
}
