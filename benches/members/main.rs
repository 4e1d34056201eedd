//! What reading the members costs, and how soon a crash on one is seen.
//!
//!     cargo bench --bench members -- [CLUSTERS PLACEMENTS]
//!
//! Linux only, as it reads /proc.
#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, and fails by panicking")]

mod crash;
#[path = "../hub/mod.rs"]
mod hub;
#[path = "../keys/mod.rs"]
mod keys;
mod many;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::{
    env,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use hub::{Hub, Weather, cpu_time, memory, percentile, stream::Stream};
use many::Members;
use support::{Rollscope, Server, terminal::Terminal};

const QUIET: Duration = Duration::from_secs(30);

fn main() {
    let server = support::server_with(&["kubernetes-fleet.io"]);
    crash::measure(&server);
    let hub = Hub::from_arguments(1000, 10);
    settled(Hub { weather: Weather::Settled, ..hub }, &server);
    outage(Hub { weather: Weather::Outage, ..hub }, &server);
}

fn watch(hub: Hub, hub_config: &Path, members: &Members, flags: &str) -> Terminal {
    let joined = env::join_paths([hub_config, &members.kubeconfig]).unwrap();
    let mut terminal = Rollscope::using(Path::new(&joined)).in_terminal(flags, 200, 50);
    terminal.wait_until("everything", |screen| hub.is_shown(screen));
    terminal
}

fn settled(hub: Hub, server: &Server) {
    let members = Members::start(hub.clusters, server);
    let (_, hub_config) = Stream::start(hub, server.dir());
    let _terminal = watch(hub, &hub_config, &members, "");
    thread::sleep(QUIET);
    println!("{} settled clusters: {} requests to members in {QUIET:?}", hub.clusters, members.tally().requests);
}

fn outage(hub: Hub, server: &Server) {
    let members = Members::start(hub.clusters, server);
    let (_, hub_config) = Stream::start(hub, server.dir());
    println!("{} clusters that fail at once", hub.clusters);
    for flags in ["--no-members", ""] {
        let began = Instant::now();
        let mut terminal = watch(hub, &hub_config, &members, flags);
        if flags.is_empty() {
            terminal.wait_for("keeps crashing");
            println!("  from the start to the crash on the overview: {:.2?}", began.elapsed());
        }
        let label = if flags.is_empty() { "reading the members" } else { flags };
        let rows = ["j", "k"];
        // Clusters that fail alike are one row of the rollout, so the cursor has nowhere to go there.
        let prompt = [":", "\r"];
        for (screen, way, keys) in [("overview", "1g", rows), ("matrix", "6g", rows), ("rollout", "1g\r", prompt)] {
            terminal.press(way);
            thread::sleep(Duration::from_millis(500));
            let delays = keys::time_to_frame(&mut terminal, keys, || ());
            let [median, worst] = [50, 99].map(|percent| percentile(delays.clone(), percent));
            println!("  {label}, key to frame on the {screen}: median {median:.1?}, 99th percentile {worst:.1?}");
        }
        while flags.is_empty() && members.tally().visited.len() < hub.clusters {
            thread::sleep(Duration::from_millis(100));
        }
        let load = cpu_time(terminal.pid()).as_secs_f64() / began.elapsed().as_secs_f64();
        println!("  {label}: peak {:.1} MiB, {:.0}% of a core", memory(terminal.pid(), "VmHWM"), load * 100.0);
    }
    let tally = members.tally();
    println!("  at most {} members were read at a time, and all of them in {:.1?}", tally.most_at_once, tally.round);
}
