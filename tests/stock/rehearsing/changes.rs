//! Seeded changes of every sort to one application, each rehearsed and then applied with kubectl.

use std::{thread, time::Duration};

use fastrand::Rng;
use rollscope::demo::{Application, Delivery};
use serde_json::{Value, json};

use super::{
    CLUSTERS, as_list, kubectl_apply,
    outcome::{Contents, Tally, claims, contents, mistakes},
};
use crate::{stock::verdicts::systems::System, support::Rollscope};

struct Files {
    name: String,
    objects: Vec<Value>,
    random: Rng,
}

impl Files {
    fn object(&mut self, kind: &str, name: &str) -> &mut Value {
        let is_it = |object: &&mut Value| {
            object["kind"].as_str().unwrap().ends_with(kind) && (name.is_empty() || object["metadata"]["name"] == name)
        };
        self.objects.iter_mut().find(is_it).unwrap()
    }

    fn some_clusters(&mut self) -> Vec<&'static str> {
        let count = self.random.usize(1..=3);
        let mut clusters = self.random.choose_multiple(CLUSTERS, count);
        clusters.sort_unstable();
        clusters
    }

    /// The selector of a label that only this application's changes set.
    fn own_label(&self) -> Value {
        json!({"matchExpressions": [{"key": self.name, "operator": "NotIn", "values": ["out"]}]})
    }

    fn change_object(&mut self, number: usize) -> &'static str {
        let name = self.name.clone();
        let version = format!("v{number}");
        let metadata =
            |own: String| json!({"name": own, "namespace": name, "labels": {"app.kubernetes.io/part-of": name}});
        let sort = self.random.u8(..8);
        let replicas = self.random.u8(2..8);
        let pod = &mut self.object("Deployment", "web")["spec"]["template"]["spec"];
        match sort {
            0 => pod["containers"][0]["image"] = format!("shop/{name}:{version}").into(),
            1 if pod["containers"][0]["args"].is_null() => pod["containers"][0]["args"] = json!(["--quiet", version]),
            1 => json_patch::merge(&mut pod["containers"][0], &json!({"args": null})),
            2 => self.object("Deployment", "web")["spec"]["replicas"] = replicas.into(),
            3 => self.object("ConfigMap", "settings")["data"] = json!({"version": version, version: "new"}),
            4 => self.object("Secret", "")["data"] = json!({"password": format!("{number:04}").repeat(2)}),
            5 => self.object("Database", "")["spec"]["storage"] = format!("{number}Gi").into(),
            6 => self.objects.push(
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata(version), "data": {"on": "yes"}}),
            ),
            _ => {
                let pod =
                    json!({"restartPolicy": "Never", "containers": [{"name": "migrate", "image": "shop/migrate:1"}]});
                self.objects.push(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata(version), "spec": {"template": {"spec": pod}}}));
            }
        }
        "an object"
    }

    fn change_karmada_override(&mut self, number: usize) -> &'static str {
        let overriders = [
            json!({"imageOverrider": [{"component": "Registry", "operator": "replace", "value": format!("mirror{number}.example.com")}]}),
            json!({"imageOverrider": [{"component": "Tag", "operator": "add", "value": format!("-{number}")}]}),
            json!({"argsOverrider": [{"containerName": "web", "operator": "add", "value": [format!("--n={number}")]}]}),
            json!({"commandOverrider": [{"containerName": "web", "operator": "add", "value": ["serve"]}]}),
            json!({"labelsOverrider": [{"operator": "add", "value": {"example.com/n": number.to_string()}}]}),
            json!({"annotationsOverrider": [{"operator": "add", "value": {"n": number.to_string()}}]}),
            json!({"plaintext": [{"operator": "replace", "path": "/spec/template/spec/containers/0/env/1/value", "value": number.to_string()}]}),
        ];
        let rule = json!({"targetCluster": {"clusterNames": self.some_clusters()}, "overriders": self.random.choice(overriders)});
        let rules = self.object("OverridePolicy", "")["spec"]["overrideRules"].as_array_mut().unwrap();
        rules.truncate(2);
        rules.push(rule);
        "an override"
    }

    fn change_karmada_policy(&mut self) -> &'static str {
        let weights =
            CLUSTERS.map(|name| json!({"targetCluster": {"clusterNames": [name]}, "weight": self.random.u8(1..5)}));
        let divided = |preference: &str, weights: Value| json!({"replicaSchedulingType": "Divided", "replicaDivisionPreference": preference, "weightPreference": weights});
        let duplicated = || json!({"replicaSchedulingType": "Duplicated"});
        let scheduling = [
            duplicated(),
            duplicated(),
            divided("Weighted", json!({"staticWeightList": weights})),
            divided("Weighted", json!({"staticWeightList": weights[..2]})),
            divided("Weighted", json!({"dynamicWeight": "AvailableReplicas"})),
            divided("Aggregated", Value::Null),
        ];
        let groups = [
            json!({"affinityName": "own", "labelSelector": self.own_label(), "clusterNames": ["east"]}),
            json!({"affinityName": "rest", "clusterNames": ["west", "north"]}),
        ];
        let choices = [
            json!({"clusterAffinity": {"clusterNames": self.some_clusters()}}),
            json!({"clusterAffinity": {"labelSelector": self.own_label()}}),
            json!({"clusterAffinity": {"exclude": ["north"], "labelSelector": self.own_label()}}),
            json!({"clusterAffinities": groups}),
            json!({"spreadConstraints": [{"spreadByField": "cluster", "minGroups": 1, "maxGroups": 2}]}),
        ];
        let mut placement = self.random.choice(choices).unwrap();
        json_patch::merge(&mut placement, &json!({"replicaScheduling": self.random.choice(scheduling)}));
        self.object("PropagationPolicy", "")["spec"]["placement"] = placement;
        "the policy"
    }

    fn change_fleet_override(&mut self, number: usize) -> &'static str {
        let names = json!({"matchExpressions": [{"key": "kubernetes-fleet.io/member-name", "operator": "In", "values": self.some_clusters()}]});
        let patches = [
            json!({"op": "add", "path": "/spec/minReadySeconds", "value": number % 2}),
            json!({"op": "replace", "path": "/spec/template/spec/containers/0/env/1/value", "value": format!("${{MEMBER-CLUSTER-NAME}}-{number}")}),
        ];
        let rule = json!({"clusterSelector": {"clusterSelectorTerms": [{"labelSelector": names}]}, "jsonPatchOverrides": [self.random.choice(patches)]});
        let rules = self.object("ResourceOverride", "")["spec"]["policy"]["overrideRules"].as_array_mut().unwrap();
        rules.truncate(2);
        rules.push(rule);
        "an override"
    }

    /// A placement's type cannot be changed.
    fn change_fleet_policy(&mut self, seed: u64) -> &'static str {
        let names = json!({"matchExpressions": [{"key": "kubernetes-fleet.io/member-name", "operator": "In", "values": self.some_clusters()}]});
        let term = self.random.choice([names, self.own_label()]);
        let affinity = json!({"clusterAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"clusterSelectorTerms": [{"labelSelector": term}]}}});
        self.object("Placement", "")["spec"]["policy"] = match seed % 3 {
            0 => json!({"placementType": "PickAll", "affinity": affinity}),
            1 => json!({"placementType": "PickFixed", "clusterNames": self.some_clusters()}),
            _ => json!({"placementType": "PickN", "numberOfClusters": self.random.u8(1..=3)}),
        };
        "the policy"
    }

    fn relabelled_cluster(&mut self, is_karmada: bool) -> Value {
        let (api_version, kind) = if is_karmada {
            ("cluster.karmada.io/v1alpha1", "Cluster")
        } else {
            ("cluster.kubernetes-fleet.io/v1beta1", "MemberCluster")
        };
        let labels = json!({&self.name: self.random.choice(["in", "out"])});
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": self.random.choice(CLUSTERS), "labels": labels}})
    }
}

/// The Works once they agree with the rehearsal and have been still for a while, or when patience ends.
fn settled(system: &dyn System, name: &str, still_seconds: usize, is_right: impl Fn(&Contents) -> bool) -> Contents {
    let mut last = contents(system, name);
    let mut still = 0;
    for _ in 0..150 {
        thread::sleep(Duration::from_secs(1));
        let now = contents(system, name);
        still = if now == last { still + 1 } else { 0 };
        last = now;
        if (still >= still_seconds && is_right(&last)) || still >= 60 {
            break;
        }
    }
    last
}

pub fn run(system: &dyn System, rollscope: &Rollscope, seed: u64, count: usize) -> Tally {
    let name = format!("app-{seed}");
    let is_karmada = system.delivery() == Delivery::Karmada;
    let objects = system.objects_of(&Application::new(&name, system.delivery(), "1.0"));
    let mut files = Files { name: name.clone(), objects, random: Rng::with_seed(seed) };
    let mut tally = Tally::default();
    let rollout = system.reference_to_application(&name);
    if !is_karmada {
        files.change_fleet_policy(seed);
    }
    // A file that has the budget sets it again, and so ends a pause.
    if !is_karmada && seed != 10 {
        files.object("Placement", "")["spec"]["strategy"]["rollingUpdate"] = json!({"unavailablePeriodSeconds": 1});
    }
    for number in 1..=count {
        let mut cluster = None;
        let what = match (files.random.u8(..8), is_karmada) {
            _ if number == 1 => "everything",
            (0..3, _) => files.change_object(number),
            (3 | 4, true) => files.change_karmada_policy(),
            (3 | 4, false) => files.change_fleet_policy(seed),
            (5 | 6, true) => files.change_karmada_override(number),
            (5 | 6, false) => files.change_fleet_override(number),
            _ => {
                cluster = Some(files.relabelled_cluster(is_karmada));
                "a cluster's label"
            }
        };
        // A held Karmada Work has the new manifest like any other, so only KubeFleet's Works show a pause.
        let is_paused = !is_karmada && number > 1 && cluster.is_none() && files.random.u8(..6) == 0;
        is_paused.then(|| rollscope.run(&format!("pause {rollout}")).ok());
        let text = cluster.as_ref().map_or_else(|| as_list(&files.objects), Value::to_string);
        let before = contents(system, &name);
        let mut shown =
            rollscope.feed("plan -f - -o json", text.as_bytes()).json()["items"].as_array().unwrap().clone();
        shown.retain(|item| item["ref"] == rollout);
        match &cluster {
            // The applications share the clusters, and one's apply would take the others' labels away.
            Some(cluster) => drop(system.hub().patch(&system.hub().path_of(cluster), cluster)),
            None => drop(kubectl_apply(system, &text).ok()),
        }
        let mut check = |with_held: bool| {
            if !is_paused || with_held {
                rollscope.run(&format!("wait {rollout} --timeout 3m --stuck-after 60s"));
            }
            let still_seconds = if is_paused && !with_held { 40 } else { 3 };
            let after =
                settled(system, &name, still_seconds, |after| mistakes(&shown, with_held, &before, after).is_empty());
            let found = mistakes(&shown, with_held, &before, &after);
            if let Some(first) = found.first() {
                let spec = &files
                    .objects
                    .iter()
                    .rfind(|object| object["spec"]["resourceSelectors"].is_array())
                    .unwrap()["spec"];
                let said: Vec<_> = shown.iter().map(|item| json!([item["risks"], item["notes"]])).collect();
                eprintln!(
                    "WRONG {name}, change {number}, of {what}, paused: {is_paused}, {} mistakes: {first}\n{} {}\n{said:?}",
                    found.len(),
                    spec["policy"],
                    spec["placement"]
                );
                tally.wrong += 1;
            }
        };
        check(false);
        if is_paused {
            rollscope.run(&format!("resume {rollout}")).ok();
            check(shown.iter().all(|item| !item["risks"].to_string().contains("invalid")));
        }
        let estimates = claims(&shown, true).values().filter(|(_, is_estimate)| *is_estimate).count();
        tally = tally.add(Tally { changes: 1, facts: claims(&shown, true).len() - estimates, estimates, wrong: 0 });
    }
    tally
}
