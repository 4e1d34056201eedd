//! From a pod entering CrashLoopBackOff on a real member, to the overview.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::{
    hub::{self, Hub, Weather, percentile},
    support::{self, Rollscope, Server},
};

const CRASHES: usize = 15;
const APP: &str = "app-0000";
const MEMBER: &str = "member-0000";

pub fn measure(member: &Server) {
    let hub = support::server_with(&["kubernetes-fleet.io"]);
    let fleet = Hub { clusters: 1, placements: 1, picks: 1, weather: Weather::Outage };
    fleet.frame().chain([fleet.binding(0), fleet.work(0)]).for_each(|object| drop(hub.create(&object)));

    let name = format!("{APP}-work");
    let applied = member.create(&json!({"apiVersion": "placement.kubernetes-fleet.io/v1beta1", "kind": "AppliedWork",
        "metadata": {"name": name}, "spec": {"workName": name, "workNamespace": format!("fleet-member-{MEMBER}")}}));
    let mut deployment = hub::manifests(APP, 1).pop().unwrap();
    deployment["metadata"]["ownerReferences"] = json!([{"apiVersion": applied["apiVersion"], "kind": "AppliedWork", "name": name, "uid": applied["metadata"]["uid"]}]);
    deployment["status"] = json!({"observedGeneration": 1, "replicas": 3, "updatedReplicas": 3});
    member.create(&deployment);
    let mut pod = deployment["spec"]["template"].take();
    json_patch::merge(
        &mut pod,
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "new", "namespace": APP}}),
    );
    member.create(&pod);
    let set_state = |state| {
        let status = json!({"phase": "Running", "containerStatuses": [{"name": APP, "ready": false, "state": state}]});
        member.patch(&format!("{}/status", member.path_of(&pod)), &json!({"status": status}));
    };

    let way = |name, server: &Server| {
        let address = format!("https://127.0.0.1:{}", server.port());
        json!({"name": name, "cluster": {"server": address, "certificate-authority": server.dir().join("certs/apiserver.crt")}})
    };
    let servers = [("hub", &hub), (MEMBER, member)];
    let config = json!({"current-context": "hub", "clusters": servers.map(|(name, server)| way(name, server)),
        "contexts": servers.map(|(name, _)| json!({"name": name, "context": {"cluster": name, "user": name}})),
        "users": servers.map(|(name, server)| json!({"name": name, "user": {"token": server.admin_token()}}))});
    let path = hub.dir().join("with-member");
    fs::write(&path, config.to_string()).unwrap();
    let mut terminal = Rollscope::using(&path).in_terminal("", 200, 50);
    terminal.wait_for(APP);

    // The list of recent changes keeps earlier crashes, so only the rollout's own row counts.
    let shows_crash = |screen: &str| screen.lines().any(|line| line.starts_with("│›") && line.contains("crashing"));
    let crash = |_| {
        set_state(json!({"running": {}}));
        terminal.wait_until("the crash to clear", |screen| !shows_crash(screen));
        // Out of step with the visits.
        thread::sleep(Duration::from_millis(fastrand::u64(0..4000)));
        let began = Instant::now();
        set_state(json!({"waiting": {"reason": "CrashLoopBackOff"}}));
        terminal.wait_until("the crash", shows_crash);
        began.elapsed()
    };
    let delays: Vec<_> = (0..CRASHES).map(crash).collect();
    let [median, worst] = [50, 100].map(|percent| percentile(delays.clone(), percent));
    println!("from CrashLoopBackOff to the overview: median {median:.2?}, slowest of {CRASHES} {worst:.2?}");
}
