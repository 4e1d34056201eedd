//! How the CPU time of `undo --dry-run` and `report` grows with ten times the work.
//!
//!     cargo bench --bench growth
//!
//! It needs GNU time on PATH.
#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, and fails by panicking")]

mod hub;
#[path = "../tests/support/mod.rs"]
mod support;

use std::{
    fs::File,
    io::BufWriter,
    path::Path,
    process::{Command, Stdio},
};

use hub::{
    Hub, Weather,
    stream::{Stream, write_list},
};
use serde_json::json;
use support::{BINARY, Rollscope};

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let [small, large] = [1200, 12_000].map(|manifests| undo(manifests, folder.path()));
    println!("undo --dry-run, 1,200 and 12,000 manifests: {small:.2} s and {large:.2} s, {:.0} times", large / small);
    let [small, large] = [50, 500].map(|clusters| report(clusters, folder.path()));
    println!("report, 50 and 500 clusters: {small:.2} s and {large:.2} s, {:.0} times", large / small);
}

/// In seconds, the least of three runs.
fn cpu_time(arguments: &[&str]) -> f64 {
    let run = |_| {
        let output = Command::new("time").args(["-f", "%U %S", BINARY]).args(arguments).stdout(Stdio::null()).output();
        let said = String::from_utf8(output.unwrap().stderr).unwrap();
        said.split_whitespace().map(|seconds| seconds.parse::<f64>().expect(&said)).sum::<f64>()
    };
    (0..3).map(run).fold(f64::MAX, f64::min)
}

/// Every manifest differs between the two releases.
fn undo(manifests: usize, folder: &Path) -> f64 {
    let hub = Hub { clusters: 4, picks: 4, placements: 1, weather: Weather::Mixed };
    let frame = hub.frame().map(|mut object| {
        let release = object["metadata"]["name"].clone();
        if let Some(selected) = object.pointer_mut("/spec/selectedResources").and_then(|all| all.as_array_mut()) {
            selected.extend((0..manifests).map(|number| {
                let metadata = json!({"name": format!("settings-{number}"), "namespace": "app-0000"});
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"release": release}})
            }));
        }
        object
    });
    let path = folder.join("hub.json");
    let objects = frame.chain((0..hub.bindings()).map(|index| hub.binding(index)));
    write_list(&mut BufWriter::new(File::create(&path).unwrap()), objects).unwrap();
    cpu_time(&["undo", "app-0000", "--dry-run", "--from", path.to_str().unwrap()])
}

/// A hundred events for each cluster, at 2,500 a second.
fn report(clusters: usize, folder: &Path) -> f64 {
    let hub = Hub { clusters, picks: clusters, placements: 1, weather: Weather::Mixed };
    let (stream, kubeconfig) = Stream::start(hub, folder);
    let file = folder.join(format!("{clusters}.rec")).display().to_string();
    let recorder = Rollscope::using(&kubeconfig).spawn(&format!("record {file}"));
    recorder.wait_for("Recording");
    stream.send_steadily(100 * clusters, 2500);
    stream.stop_recorder(recorder);
    cpu_time(&["report", &file])
}
