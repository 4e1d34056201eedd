//! One hub's life under `--headless`: refusal, take-over, settling, fail-over and yielding.

use std::net::TcpListener;

use super::*;
use crate::support::{Background, server_with, signal};

const RUN: &str = "control --reconcile kubefleet --headless --listen 127.0.0.1:0";

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn one_reconciler_at_a_time_runs_a_hub() {
    let server = server_with(&["kubernetes-fleet.io"]);
    let rollscope = Rollscope::using(&server.kubeconfig());
    place(&server, "shop");
    add_cluster(&server, "edge", &json!([]));

    refusals_and_previews_write_nothing(&server, &rollscope);
    let leader = rollscope.spawn(&format!("{RUN} --take-over"));
    leader.wait_for("taking over from KubeFleet's hub agent");
    a_fleet_settles_and_stays_settled(&server, &rollscope, &leader);
    logs_and_metrics_tell_of_the_writes(&leader);
    let successor = a_standby_replaces_a_killed_leader(&server, &rollscope, leader);
    sigterm_releases_the_lease(&server, successor);
    a_stock_agent_that_comes_alive_ends_it(&server, &rollscope);
}

fn refusals_and_previews_write_nothing(server: &Server, rollscope: &Rollscope) {
    renew_stock_lease(server, 0);
    rollscope.run(&format!("{RUN} --take-over")).refused("hub-agent-0 holds the Lease");
    renew_stock_lease(server, 2);
    rollscope.run(RUN).refused("--take-over");
    rollscope.run("control --reconcile kubefleet --take-over").refused("--headless");
    rollscope.run(&RUN.replace("kubefleet", "kubefleet,cloneset --take-over")).refused("does not serve clonesets");
    let viewer = Rollscope::using(&server.kubeconfig_of("viewer"));
    viewer.run(RUN).refused("cannot tell whether KubeFleet's hub agent is running");
    viewer.run("plan --reconcile kubefleet").refused("forbidden");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    rollscope.run(&RUN.replace("127.0.0.1:0", &taken.local_addr().unwrap().to_string())).refused("cannot listen");

    let everything = rollscope.run("plan --reconcile kubefleet -o json").json();
    let subjects =
        everything["items"].as_array().unwrap().iter().map(|item| json!([item["ref"], item["writes"][0]["name"]]));
    assert_eq!(subjects.collect::<Value>(), json!([[null, "edge"], ["crp/shop", "shop"]]));
    let one = rollscope.run("plan shop --reconcile kubefleet").ok();
    assert!(one.contains("patch ClusterResourcePlacement shop") && !one.contains("edge"), "{one}");
    assert_eq!(server.call("GET", OWN_LEASE, None).0, 404);
    assert!(server.get(&format!("{PLACEMENTS}/clusterresourceplacements/shop"))["metadata"]["finalizers"].is_null());
}

fn a_fleet_settles_and_stays_settled(server: &Server, rollscope: &Rollscope, leader: &Background) {
    join(server, "edge");
    report_available(server, &eventually("a Work", || parts_of(server, "shop", "works").pop()));
    eventually("the placement to be available", || {
        let placement = server.get(&format!("{PLACEMENTS}/clusterresourceplacements/shop"));
        holds(&placement, "ClusterResourcePlacementAvailable").then_some(())
    });
    await_rest(rollscope);

    // The last write can be stored a moment before it is logged, so let one renewal pass first.
    await_renewal(server);
    let written = writes(leader).len();
    (0..2).for_each(|_| await_renewal(server));
    assert_eq!(writes(leader).len(), written);
}

fn logs_and_metrics_tell_of_the_writes(leader: &Background) {
    let writes = writes(leader);
    let work = writes
        .iter()
        .find(|line| line["message"].as_str().unwrap().starts_with("create Work fleet-member-edge/"))
        .unwrap();
    assert_eq!(
        json!([work["level"], work["loop"], work["stage"], work["result"]]),
        json!(["INFO", "kubefleet", "work", "ok"])
    );
    assert!(!leader.log().contains("hunter2") && !leader.log().contains("aHVudGVyMg"));

    assert_eq!(fetch(leader, "healthz"), (200, "kubefleet: running\n".to_owned()));
    let metrics = fetch(leader, "metrics").1;
    let creates = writes
        .iter()
        .filter(|line| line["result"] == "ok" && line["message"].as_str().unwrap().starts_with("create"))
        .count();
    for sample in [
        &format!("rollscope_api_writes_total{{loop=\"kubefleet\",verb=\"create\",result=\"ok\"}} {creates}\n"),
        "rollscope_leader{loop=\"kubefleet\"} 1\n",
        "rollscope_plan_duration_seconds_bucket{le=\"+Inf\",loop=\"kubefleet\"} ",
    ] {
        assert!(metrics.contains(sample), "{sample} is not in {metrics}");
    }
}

fn a_standby_replaces_a_killed_leader(server: &Server, rollscope: &Rollscope, leader: Background) -> Background {
    failover::prepare(server, rollscope);
    let first = holder(server);
    assert!(first.starts_with("rollscope/"), "{first}");
    let standby = rollscope.spawn(&format!("{RUN} --take-over"));
    standby.wait_for("standing by");
    assert_eq!(fetch(&standby, "healthz"), (200, format!("kubefleet: standing by for {first}\n")));
    assert!(fetch(&standby, "metrics").1.contains("rollscope_leader{loop=\"kubefleet\"} 0\n"));
    failover::kill_in_mid_rollout(server, rollscope, leader, &standby);
    let log = standby.log();
    assert!(!log[..log.find("took the Lease").unwrap()].contains("\"result\""), "it wrote without the Lease");
    assert!(
        writes(&standby).iter().all(|line| !line["key"].as_str().unwrap().starts_with("shop")),
        "it redid settled work"
    );
    standby
}

fn sigterm_releases_the_lease(server: &Server, mut leader: Background) {
    signal(leader.child.id(), "TERM");
    assert_eq!(leader.exit_code(), 0);
    assert_eq!(holder(server), "");
}

fn a_stock_agent_that_comes_alive_ends_it(server: &Server, rollscope: &Rollscope) {
    let mut leader = rollscope.spawn(&format!("{RUN} --take-over"));
    leader.wait_for("took the Lease");
    renew_stock_lease(server, 0);
    assert_eq!(leader.exit_code(), 1);
    assert!(leader.log().contains("error: KubeFleet's hub agent has come alive"));
}

fn await_renewal(server: &Server) {
    let last = server.get(OWN_LEASE);
    eventually("a renewal", || (server.get(OWN_LEASE) != last).then_some(()));
}

/// Every finished line of the log, each of which must be JSON.
fn lines(program: &Background) -> Vec<Value> {
    let log = program.log();
    log.split_inclusive('\n')
        .filter(|line| line.ends_with('\n'))
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn writes(program: &Background) -> Vec<Value> {
    lines(program).into_iter().filter(|line| line["result"].is_string()).collect()
}

fn fetch(program: &Background, path: &str) -> (u16, String) {
    let address = eventually("the address", || {
        lines(program).iter().find_map(|line| line["address"].as_str().map(str::to_owned))
    });
    let http: ureq::Agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
    let mut reply = http.get(format!("http://{address}/{path}")).call().unwrap();
    (reply.status().as_u16(), reply.body_mut().read_to_string().unwrap())
}
