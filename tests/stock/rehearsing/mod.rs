//! Rehearsals and the upkeep of clusters beside the stock controllers, on three members.

mod changes;
mod karmada;
mod kubefleet;
mod outcome;

use std::{
    env,
    io::Write,
    process::{Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use serde_json::{Value, json};

use super::verdicts::{
    members,
    systems::{Karmada, KubeFleet, System},
};
use crate::support::{Outcome, Rollscope, Server, server::program};

const CLUSTERS: [&str; 3] = ["east", "north", "west"];

pub fn as_list(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

pub fn kubectl_apply(system: &dyn System, text: &str) -> Outcome {
    let mut kubectl = Command::new(program("kubectl"));
    kubectl.args(["apply", "-f", "-", "--kubeconfig"]).arg(system.hub().kubeconfig()).env("HOME", system.hub().dir());
    let mut child = kubectl.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    child.wait_with_output().unwrap().into()
}

/// Runs the test while the members run pods, and once the hub has had time to find the application's custom kind.
fn on_fleet<T: Send>(system: &dyn System, test: impl FnOnce(&Rollscope) -> T + Send) -> T {
    system.prepare_for_applications();
    for member in system.members() {
        let room = json!({"cpu": "64", "memory": "256Gi", "pods": "500"});
        member.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-0"},
            "status": {"allocatable": room, "capacity": room, "conditions": [{"type": "Ready", "status": "True"}]}}));
    }
    thread::sleep(std::time::Duration::from_secs(35));
    let rollscope = Rollscope::using(&system.kubeconfig());
    let is_over = AtomicBool::new(false);
    let ended = thread::scope(|scope| {
        for member in system.members() {
            scope.spawn(|| members::run_pods(member, &is_over));
        }
        let ended = scope.spawn(|| test(&rollscope)).join();
        if let Ok(seconds) = env::var("ROLLSCOPE_TEST_KEEP") {
            eprintln!("The fleet stays up for {seconds}s: KUBECONFIG={}", system.kubeconfig().display());
            thread::sleep(std::time::Duration::from_secs(seconds.parse().unwrap()));
        }
        is_over.store(true, Ordering::Relaxed);
        ended
    });
    ended.unwrap()
}

/// Five applications side by side, each with twenty changes.
fn compare_changes(system: &dyn System, first_seed: u64) {
    let each = env::var("ROLLSCOPE_TEST_SEEDS").map_or(20, |count| count.parse().unwrap());
    let tallies = on_fleet(system, |rollscope| {
        thread::scope(|scope| {
            let lanes = [0, 1, 2, 3, 4]
                .map(|lane| scope.spawn(move || changes::run(system, rollscope, first_seed + lane, each)));
            lanes.map(|lane| lane.join().unwrap())
        })
    });
    let tally = tallies.into_iter().fold(outcome::Tally::default(), outcome::Tally::add);
    eprintln!("{tally:?}");
    assert_eq!(tally.wrong, 0);
}

#[test]
#[ignore = "needs Karmada's programs: see docs/compatibility.md"]
fn changes_on_karmada() {
    compare_changes(&Karmada::of(&CLUSTERS), 0);
}

#[test]
#[ignore = "needs KubeFleet's programs: see docs/compatibility.md"]
fn changes_on_kubefleet() {
    compare_changes(&KubeFleet::of(&CLUSTERS, ""), 10);
}

#[test]
#[ignore = "needs Karmada's programs: see docs/compatibility.md"]
fn upkeep_on_karmada() {
    let system = Karmada::of(&CLUSTERS);
    on_fleet(&system, |rollscope| karmada::upkeep(&system, rollscope));
}

#[test]
#[ignore = "needs KubeFleet's programs: see docs/compatibility.md"]
fn upkeep_on_kubefleet() {
    let system = KubeFleet::of(&CLUSTERS, "");
    on_fleet(&system, |rollscope| kubefleet::upkeep(&system, rollscope));
}

/// How many pods of an application's `web` are ready on each member.
fn ready_pods(system: &dyn System, name: &str) -> Vec<usize> {
    let ready = |member| {
        let pods = super::rig::items(member, &format!("/api/v1/namespaces/{name}/pods?labelSelector=app=web"));
        pods.iter()
            .filter(|pod| pod["metadata"]["deletionTimestamp"].is_null() && crate::kruise::kubelet::holds(pod, "Ready"))
            .count()
    };
    system.members().iter().map(ready).collect()
}

/// Ships the whole application, with this change to its placement or policy.
fn ship(system: &dyn System, name: &str, spec: &Value) {
    let mut objects = system.objects_of(&rollscope::demo::Application::new(name, system.delivery(), "1.0"));
    json_patch::merge(&mut objects.last_mut().unwrap()["spec"], spec);
    // KubeFleet takes the labels that a member gives a Job for drift.
    objects.retain(|object| object["kind"] != "Job" || spec["strategy"].is_null());
    kubectl_apply(system, &as_list(&objects)).ok();
}

fn wait_for(system: &dyn System, rollscope: &Rollscope, name: &str) {
    rollscope.run(&format!("wait {} --timeout 4m", system.reference_to_application(name))).ok();
}

/// The codes of each rollout's risks in a dry run.
fn risks(document: &Value, rollout: &str) -> Vec<String> {
    let item = document["items"].as_array().unwrap().iter().find(|item| item["ref"] == rollout).expect(rollout);
    item["risks"].as_array().unwrap().iter().map(|risk| risk["code"].as_str().unwrap().to_owned()).collect()
}

fn left(drained: &Outcome) -> Vec<String> {
    let document: Value = serde_json::from_str(&drained.stdout).unwrap();
    document["left"].as_array().unwrap().iter().map(|one| one["ref"].as_str().unwrap().to_owned()).collect()
}

/// A hand edit of `web` on the first member is reverted, made again, and kept with the override that is printed.
fn resolve_drift(system: &dyn System, rollscope: &Rollscope, name: &str, cluster: usize) {
    let rollout = system.reference_to_application(name);
    let member = &system.members()[cluster];
    let web = format!("/apis/apps/v1/namespaces/{name}/deployments/web");
    let image = |member: &Server| member.get(&web)["spec"]["template"]["spec"]["containers"][0]["image"].take();
    let edit = || {
        let mut pod = member.get(&web)["spec"]["template"]["spec"].take();
        pod["containers"][0]["image"] = "shop/web:hotfix".into();
        member.patch(&format!("{web}?fieldManager=kubectl-set"), &json!({"spec": {"template": {"spec": pod}}}));
        super::rig::patiently("the drift", || {
            rollscope.run(&format!("drift {rollout}")).stdout.contains("hotfix").then_some(())
        });
    };
    let before = image(member);
    let on = format!("drift {rollout} --cluster {}", CLUSTERS[cluster]);
    edit();
    eprintln!("{}", rollscope.run(&format!("{on} --revert")).ok());
    assert_eq!(image(member), before);
    assert!(!member.get(&web)["metadata"]["managedFields"].to_string().contains("rollscope"));
    edit();
    let keeping = rollscope.run(&format!("{on} --keep")).ok();
    eprintln!("{keeping}{}", rollscope.feed("plan -f -", keeping.as_bytes()).ok());
    kubectl_apply(system, &keeping).ok();
    thread::sleep(std::time::Duration::from_secs(3));
    rollscope.run(&format!("resume {rollout}")).ok();
    wait_for(system, rollscope, name);
    for (at, member) in system.members().iter().enumerate() {
        assert_eq!(image(member), if at == cluster { json!("shop/web:hotfix") } else { before.clone() });
    }
}
