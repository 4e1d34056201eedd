//! What watching a large hub costs, beside k9s and sofka on the same real API server.
//!
//!     cargo bench --bench watch -- [CLUSTERS PLACEMENTS]
//!
//! A peer that is not on PATH is left out. Linux only, as it reads /proc.
#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, and fails by panicking")]

mod far;
#[path = "../hub/mod.rs"]
mod hub;
#[path = "../keys/mod.rs"]
mod keys;
mod stepper;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::{
    fs,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use hub::{Hub, cpu_time, memory, percentile};
use serde_json::json;
use support::{Rollscope, Server, sample::API, terminal::Terminal};

const IDLE: Duration = Duration::from_secs(15);
const LEFT_OPEN: Duration = Duration::from_secs(60);
/// Until an age is this old, it changes every second.
const AGES_COUNT_SECONDS: Duration = Duration::from_secs(600);
const POKES: usize = 7;
const STARTS: usize = 7;

fn main() {
    let hub = Hub::from_arguments(100, 100);
    let server = support::server_with(&["kubernetes-fleet.io"]);
    hub.load_into(&server);
    let loaded = Instant::now();
    let downloads = (0..STARTS)
        .map(|_| server.time_download(&format!("{API}/clusterresourcebindings?resourceVersion=0")))
        .collect();
    println!("bare download of the bindings from the watch cache: {:.2?}", percentile(downloads, 50));
    println!(
        "{:<10} {:>10} {:>10} {:>10} {:>9} {:>9}",
        "", "first row", "complete", "a change", "idle CPU", "peak MiB"
    );

    let home = server.dir().join("home");
    for (file, text) in
        [("k9s/config.yaml", "k9s:\n  skipLatestRevCheck: true\n"), ("sofka/config.toml", "update_check = false\n")]
    {
        let path = home.join(".config").join(file);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }
    let env = Rollscope::using(&server.kubeconfig()).with("HOME", home.display()).with("USER", "bench").env;
    let bindings = "clusterresourcebindings.placement.kubernetes-fleet.io";
    let mut programs = vec![("rollscope", PathBuf::from(support::BINARY), &[][..])];
    let peers =
        [("sofka", &[bindings, "--readonly"][..]), ("k9s", &["--readonly", "--splashless", "--command", bindings])];
    for (peer, arguments) in peers {
        match std::env::split_paths(&std::env::var_os("PATH").unwrap())
            .map(|folder| folder.join(peer))
            .find(|path| path.is_file())
        {
            Some(program) => programs.push((peer, program, arguments)),
            None => println!("{peer:<10} not on PATH"),
        }
    }
    let start = |program: &Path, arguments: &[&str]| {
        let arguments: Vec<_> = arguments.iter().map(|argument| (*argument).to_owned()).collect();
        Terminal::start(program, &arguments, &env, 200, 50)
    };
    for (name, program, arguments) in &programs {
        measure(name, &server, hub, || start(program, arguments));
    }
    thread::sleep(AGES_COUNT_SECONDS.saturating_sub(loaded.elapsed()));
    for (name, program, arguments) in &programs {
        let mut terminal = start(program, arguments);
        wait_for_everything(name, hub, &mut terminal);
        println!("idle CPU of {name} once ages count minutes: {:.2}%", idle_percent(&terminal, LEFT_OPEN));
    }
    far::measure(&server);
    stepper::measure(&server);
}

fn wait_for_everything(name: &str, hub: Hub, terminal: &mut Terminal) {
    terminal.wait_until("everything", |screen| match name {
        "rollscope" => hub.is_shown(screen),
        _ => screen.replace(',', "").contains(&format!("[{}]", hub.bindings())),
    });
}

fn idle_percent(terminal: &Terminal, length: Duration) -> f64 {
    thread::sleep(Duration::from_secs(5));
    let before = cpu_time(terminal.pid());
    thread::sleep(length);
    100.0 * cpu_time(terminal.pid()).saturating_sub(before).as_secs_f64() / length.as_secs_f64()
}

/// The peers show the bindings as rows. The change is a new binding, which sorts first for them and
/// raises a placement's total for rollscope.
fn measure(name: &str, server: &Server, hub: Hub, start: impl Fn() -> Terminal) {
    let ours = name == "rollscope";
    let open = || {
        let began = Instant::now();
        let mut terminal = start();
        terminal.wait_for("app-00");
        let first_row = began.elapsed();
        wait_for_everything(name, hub, &mut terminal);
        ((first_row, began.elapsed()), terminal)
    };
    // The server's garbage collector can double any one download.
    let (first_rows, completes) = (0..STARTS).map(|_| open().0).unzip();
    let first_row = percentile(first_rows, 50);
    let complete = percentile(completes, 50);
    let mut terminal = open().1;

    let idle = idle_percent(&terminal, IDLE);

    let pokes: Vec<_> = (0..POKES).map(|poke| {
        let mut binding = hub.binding(0);
        json_patch::merge(&mut binding, &json!({"metadata": {"name": format!("a-poke-{poke}")}, "spec": {"targetCluster": format!("poke-{poke}")}, "status": null}));
        // Out of step with any refresh timer.
        thread::sleep(Duration::from_millis(fastrand::u64(200..2200)));
        let sent = Instant::now();
        server.create(&binding);
        terminal.wait_for(&if ours { format!("/{}", hub.clusters + poke + 1) } else { format!("a-poke-{poke}") });
        sent.elapsed()
    }).collect();
    println!(
        "{name:<10} {first_row:>10.2?} {complete:>10.2?} {:>10.1?} {:>8.2}% {:>9.0}",
        percentile(pokes, 50),
        idle,
        memory(terminal.pid(), "VmHWM")
    );
    drop(terminal);
    for poke in 0..POKES {
        server.expect("DELETE", &format!("{API}/clusterresourcebindings/a-poke-{poke}"), None);
    }
}
