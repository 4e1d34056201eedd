//! Times `plan -f` beside `kubectl diff` on a real API server, and `drain --dry-run` beside `get` on dumps.
//!
//!     cargo bench --bench previews -- [live] [dumps]
//!
//! It needs a gigabyte of temporary disk.
#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, and fails by panicking")]

mod hub;
#[path = "../tests/support/mod.rs"]
mod support;

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use hub::{Hub, Weather, percentile, stream::write_list};
use serde_json::json;
use support::{Rollscope, server::program};

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let named = |part: &str| std::env::args().any(|argument| argument == part);
    if named("live") || !named("dumps") {
        live(folder.path());
    }
    if named("dumps") || !named("live") {
        dumps(folder.path());
    }
}

/// The median of five runs, which must each exit with `code`.
fn time(mut command: Command, code: i32) -> Duration {
    let run = |_| {
        let began = Instant::now();
        assert_eq!(command.stdout(Stdio::null()).status().unwrap().code(), Some(code), "{command:?}");
        began.elapsed()
    };
    percentile((0..5).map(run).collect(), 50)
}

fn live(folder: &Path) {
    let hub = Hub { clusters: 100, placements: 100, picks: 100, weather: Weather::Mixed };
    let server = support::server_with(&["kubernetes-fleet.io"]);
    hub.load_into(&server);
    hub::manifests("app-0001", 1).iter().skip(1).for_each(|object| drop(server.create(object)));
    let file = folder.join("app.json");
    fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": hub::manifests("app-0001", 2)}).to_string())
        .unwrap();
    let rollscope = Rollscope::using(&server.kubeconfig());
    let plan = format!("plan -f {}", file.display());
    assert_eq!(rollscope.item(&plan)["effects"].as_array().unwrap().len(), hub.picks);
    let mut diff = Command::new(program("kubectl"));
    diff.args(["diff", "-f"]).arg(&file).env("KUBECONFIG", server.kubeconfig()).env("HOME", folder);
    let ours = time(rollscope.command(&plan), 0);
    let theirs = time(diff, 1);
    println!("one application on a hub of {} bindings: plan -f {ours:.2?}, kubectl diff {theirs:.2?}", hub.bindings());
}

fn dumps(folder: &Path) {
    let path = folder.join("hub.json").display().to_string();
    for placements in [100, 1000] {
        let hub = Hub { clusters: 100, placements, picks: 100, weather: Weather::Mixed };
        let mut file = BufWriter::new(File::create(&path).unwrap());
        let objects = hub.frame().chain((0..hub.bindings()).flat_map(|index| [hub.binding(index), hub.work(index)]));
        write_list(&mut file, objects).and_then(|()| file.flush()).unwrap();
        file.get_ref().sync_all().unwrap();
        let command = |words: &str| Rollscope::offline().command(&format!("{words} --from {path}"));
        let drain = time(command("drain member-0001 --dry-run -o json"), 0);
        let get = time(command("get"), 0);
        println!(
            "a cluster of {placements} rollouts, in a dump of {} bindings: drain --dry-run {drain:.2?}, get {get:.2?}",
            hub.bindings()
        );
    }
}
