//! Times the descheduler's planning after one change among many bindings, on a real API server.
//!
//! `cargo bench --bench karmada -- [BINDINGS]`
//!
//! Each change leaves one binding short of ready replicas. It is planned at once, again when the
//! estimator answers, and again after the write: the figure is the sum of those, from `/metrics`.
#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints its results and fails by panicking")]
#![expect(dead_code, reason = "it uses a part of the tests' fixtures")]

#[path = "../tests/karmada/estimator.rs"]
mod estimator;
#[path = "../tests/karmada/objects.rs"]
mod objects;
#[path = "../tests/support/mod.rs"]
mod support;

use std::{
    env,
    net::{SocketAddr, TcpListener},
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use support::{Rollscope, Server, eventually};

const CHANGES: usize = 20;
const WRITERS: usize = 8;

fn binding(number: usize, ready_on_a: i32) -> Value {
    objects::binding(&format!("app-{number}"), "shop", &[("a", 7, ready_on_a), ("b", 3, 3), ("c", 5, 5)])
}

fn populate(size: usize) -> Server {
    let server = support::server_with(&["work.karmada.io", "policy.karmada.io"]);
    server.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "karmada-system"}}));
    server.create(&objects::policy("shop"));
    thread::scope(|scope| {
        for first in 0..WRITERS {
            let server = &server;
            scope.spawn(move || {
                (first..size).step_by(WRITERS).for_each(|number| drop(server.create(&binding(number, 7))))
            });
        }
    });
    server
}

/// How many plans have been made, and the seconds that they took together.
fn planned(metrics: SocketAddr) -> Option<(f64, f64)> {
    let http: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let text = http.get(format!("http://{metrics}/metrics")).call().ok()?.body_mut().read_to_string().ok()?;
    let read = |part: &str| {
        let name = format!("rollscope_plan_duration_seconds_{part}{{loop=\"descheduler\"}} ");
        text.lines().find_map(|line| line.strip_prefix(&name)?.parse().ok())
    };
    read("count").zip(read("sum"))
}

/// The same, once there have been `least` plans and no more are coming.
fn settled(metrics: SocketAddr, least: f64) -> (f64, f64) {
    eventually("planning to settle", || {
        let before = planned(metrics).filter(|(count, _)| *count >= least)?;
        thread::sleep(Duration::from_millis(300));
        planned(metrics).filter(|after| *after == before)
    })
}

fn main() -> ExitCode {
    let size =
        env::args().skip(1).find(|argument| argument != "--bench").map_or(Ok(10_000), |argument| argument.parse());
    let Ok(size @ 1..) = size else {
        eprintln!("usage: cargo bench --bench karmada -- [BINDINGS], 1 or more");
        return ExitCode::from(2);
    };
    let server = populate(size);
    let estimator = estimator::Estimator::start(3, None);
    let metrics = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let started = Instant::now();
    let _descheduler = Rollscope::using(&server.kubeconfig()).spawn(&format!(
        "control --reconcile descheduler --headless --listen {metrics} --estimator a=127.0.0.1:{}",
        estimator.port
    ));
    eventually("the first pass", || planned(metrics).filter(|(count, _)| *count >= size as f64));
    let first_pass = started.elapsed();
    let start = settled(metrics, size as f64);

    let mut before = start;
    let mut milliseconds = Vec::new();
    for number in 0..size.min(CHANGES) {
        let short = binding(number, 4);
        let path = server.path_of(&short);
        server.patch(&format!("{path}/status"), &json!({"status": short["status"]}));
        eventually("the share to fall", || (server.get(&path)["spec"]["clusters"][0]["replicas"] == 4).then_some(()));
        let after = settled(metrics, before.0 + 1.0);
        milliseconds.push(1000.0 * (after.1 - before.1));
        before = after;
    }
    milliseconds.sort_by(f64::total_cmp);
    println!(
        "| Bindings | Start to first full pass | Plans a change | Planning a change, median | Worst |\n|---|---|---|---|---|"
    );
    println!(
        "| {size} | {:.1} s | {:.1} | {:.3} ms | {:.3} ms |",
        first_pass.as_secs_f64(),
        (before.0 - start.0) / milliseconds.len() as f64,
        milliseconds[milliseconds.len() / 2],
        milliseconds[milliseconds.len() - 1],
    );
    ExitCode::SUCCESS
}
