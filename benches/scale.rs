//! Hubs too large for a real server on a small machine: dumps, and a generated event stream on loopback.
//!
//!     cargo bench --bench scale -- [dumps] [keys] [hours] [CLUSTERS PLACEMENTS]
//!
//! `ROLLSCOPE_EARLIER` can name another build of rollscope, which then reads the same dumps.
//! It needs a gigabyte of temporary disk, and jq and GNU time on PATH. Linux only, as it reads /proc.
#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, and fails by panicking")]

mod hub;
mod keys;
#[path = "../tests/support/mod.rs"]
mod support;

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
    process::{Command, Stdio},
    sync::atomic::Ordering::Relaxed,
    thread,
    time::{Duration, Instant},
};

use hub::{
    Hub, memory, percentile,
    stream::{Stream, write_list},
};
use support::{BINARY, Rollscope, terminal::Terminal};

/// A hundred events a second.
const BUSY_HOUR: usize = 360_000;

fn main() {
    let large = Hub::from_arguments(1000, 100);
    let small = Hub { clusters: large.clusters / 10, picks: large.clusters / 10, ..large };
    let folder = tempfile::tempdir().unwrap();
    let named = |part: &str| std::env::args().any(|argument| argument == part);
    let wanted = |part: &str| named(part) || !["dumps", "keys", "hours"].into_iter().any(named);
    if wanted("dumps") {
        dumps(small, large, folder.path());
    }
    if wanted("keys") {
        keys_in_a_storm(large, folder.path());
        keys_in_a_storm(Hub { placements: large.placements * 10, picks: small.picks, ..large }, folder.path());
    }
    if wanted("hours") {
        memory_in_churn(small, folder.path());
        an_hour_recorded(small, folder.path());
    }
}

/// Of three runs, the middle one by time.
fn cost(program: &str, arguments: &[&str]) -> String {
    let mut runs = [(); 3].map(|()| {
        let began = Instant::now();
        let output =
            Command::new("time").args(["-f", "%M", program]).args(arguments).stdout(Stdio::null()).output().unwrap();
        (began.elapsed(), String::from_utf8_lossy(&output.stderr).trim().parse::<u64>().unwrap())
    });
    runs.sort();
    format!("{:.2?}, {} MiB", runs[1].0, runs[1].1 / 1024)
}

fn dumps(small: Hub, large: Hub, folder: &Path) {
    let path = folder.join("hub.json").display().to_string();
    for hub in [small, large] {
        let mut file = BufWriter::new(File::create(&path).unwrap());
        let objects = hub.frame().chain((0..hub.bindings()).flat_map(|index| [hub.binding(index), hub.work(index)]));
        write_list(&mut file, objects).and_then(|()| file.flush()).unwrap();
        // Otherwise the kernel writes it out during the first run, on one of the cores.
        file.get_ref().sync_all().unwrap();
        let size = fs::metadata(&path).unwrap().len() >> 20;
        println!(
            "plan on a dump of {} bindings ({size} MiB): {}",
            hub.bindings(),
            cost(BINARY, &["plan", "-o", "json", "--from", &path])
        );
        if let Ok(earlier) = std::env::var("ROLLSCOPE_EARLIER") {
            println!("  the earlier build: {}", cost(&earlier, &["plan", "-o", "json", "--from", &path]));
        }
        if hub.clusters == small.clusters {
            println!("  jq length on it: {}", cost("jq", &["length", &path]));
        }
    }
    let began = Instant::now();
    let mut terminal = Rollscope::offline().in_terminal(&format!("--from {path}"), 200, 50);
    terminal.wait_until("everything", |screen| large.is_shown(screen));
    println!("  the dashboard on it: {:.2?}, {:.0} MiB", began.elapsed(), memory(terminal.pid(), "VmHWM"));
}

fn watch(hub: Hub, kubeconfig: &Path) -> Terminal {
    let mut terminal = Rollscope::using(kubeconfig).in_terminal("", 200, 50);
    terminal.wait_until("everything", |screen| hub.is_shown(screen));
    terminal
}

fn keys_in_a_storm(hub: Hub, folder: &Path) {
    let (stream, kubeconfig) = Stream::start(hub, folder);
    let mut terminal = watch(hub, &kubeconfig);
    let began = Instant::now();
    println!("{} rollouts, each on {} of {} clusters", hub.placements, hub.picks, hub.clusters);
    let rows = ["j", "k"];
    let prompt = [":", "\r"];
    for (screen, way, keys) in [
        ("overview", "1g", rows),
        ("matrix", "6g", rows),
        ("list of clusters", "2g", rows),
        ("drift", "3", prompt),
        ("causes", "4", prompt),
        ("rollout", "1\rg", rows),
        ("Work", "j\r", prompt),
        ("timeline", "tg", rows),
        ("forecast", "f", prompt),
    ] {
        terminal.press(way);
        thread::sleep(Duration::from_millis(500));
        let delays = keys::time_to_frame(&mut terminal, keys, || {
            stream.due.store(began.elapsed().as_millis() as usize, Relaxed)
        });
        println!(
            "key to frame on the {screen}, {} bindings, 1,000 events a second: median {:.1?}, 99th percentile {:.1?}",
            hub.bindings(),
            percentile(delays.clone(), 50),
            percentile(delays, 99)
        );
    }
    println!("  {} events, peak {:.0} MiB", stream.sent.load(Relaxed), memory(terminal.pid(), "VmHWM"));
}

fn memory_in_churn(hub: Hub, folder: &Path) {
    let (stream, kubeconfig) = Stream::start(hub, folder);
    let terminal = watch(hub, &kubeconfig);
    let quarters = [0, 1, 1, 1, 1, 4, 8].map(|quarters| {
        stream.send(quarters * BUSY_HOUR / 4);
        format!("{:.1}", memory(terminal.pid(), "VmRSS"))
    });
    println!(
        "MiB after 0, 1/4, 1/2, 3/4, 1, 2 and 4 times {BUSY_HOUR} events on {} bindings: {}",
        hub.bindings(),
        quarters.join(", ")
    );
}

fn an_hour_recorded(hub: Hub, folder: &Path) {
    let (stream, kubeconfig) = Stream::start(hub, folder);
    let file = folder.join("hour.rec").display().to_string();
    let recorder = Rollscope::using(&kubeconfig).spawn(&format!("record {file}"));
    recorder.wait_for("Recording");
    let began = chrono::Utc::now();
    stream.send_steadily(BUSY_HOUR, 2500);
    let length = chrono::Utc::now() - began;
    stream.stop_recorder(recorder);
    // A cold start, a seek and every report: more than a seek in an open replay has to do.
    let seeks: Vec<_> = (1..=9)
        .map(|tenths| {
            let asked = Instant::now();
            Rollscope::offline()
                .run(&format!("get --from {file} --now {}", (began + length * tenths / 10).to_rfc3339()))
                .ok();
            asked.elapsed()
        })
        .collect();
    println!(
        "a recording of {BUSY_HOUR} events: {} MiB; `get` at a moment of it takes {:.2?}, at worst {:.2?}",
        fs::metadata(&file).unwrap().len() >> 20,
        percentile(seeks.clone(), 50),
        percentile(seeks, 100)
    );
}
