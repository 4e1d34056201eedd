//! rollscope's verdicts beside the stock controllers, compared with what really runs on the members.

mod application;
mod findings;
pub mod members;
pub mod systems;
pub mod trial;

use std::{
    env,
    ops::Range,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use findings::Findings;
use systems::{Karmada, Kruise, KubeFleet, System};
use trial::{Trial, Workload};

const AT_ONCE: usize = 10;
const SHORT_DELAYS: &str = "--resource-changes-collection-duration=3s --resource-snapshot-creation-minimum-interval=3s";

fn compare(system: &dyn System, seeds: Range<u64>, run: impl Fn(u64) -> Findings + Sync) {
    let most = env::var("ROLLSCOPE_TEST_SEEDS").map_or(usize::MAX, |count| count.parse().unwrap());
    let seeds = Mutex::new(seeds.take(most));
    let is_over = AtomicBool::new(false);
    let next_seed = || seeds.lock().unwrap().next();
    let results = thread::scope(|scope| {
        for member in system.members() {
            scope.spawn(|| members::run_pods(member, &is_over));
        }
        let workers =
            [(); AT_ONCE].map(|()| scope.spawn(|| std::iter::from_fn(next_seed).map(&run).collect::<Vec<_>>()));
        let results = workers.map(|worker| worker.join());
        is_over.store(true, Ordering::Relaxed);
        results
    });
    let Findings { rollouts, verdicts, unknown, wrong } =
        results.into_iter().flat_map(Result::unwrap).fold(Findings::default(), Findings::add);
    eprintln!("{rollouts} rollouts, of which {unknown} ended as unknown; {verdicts} verdicts, {} wrong", wrong.len());
    assert_eq!(wrong.len(), 0);
}

/// One workload in each rollout, judged from the hub alone.
fn compare_workloads(system: &dyn System, seeds: Range<u64>) {
    compare(system, seeds, |seed| Trial::seeded(seed, system).run(system));
}

fn compare_applications(system: &dyn System, seeds: Range<u64>, releases: usize) {
    system.prepare_for_applications();
    compare(system, seeds, |seed| application::run(system, seed, releases));
}

#[test]
#[ignore = "needs Karmada's programs: see docs/compatibility.md"]
fn workloads_on_karmada() {
    compare_workloads(&Karmada::start(), 0..100);
}

#[test]
#[ignore = "needs KubeFleet's programs: see docs/compatibility.md"]
fn workloads_on_kubefleet() {
    compare_workloads(&KubeFleet::start(SHORT_DELAYS), 100..160);
}

#[test]
#[ignore = "needs Kruise's manager: see docs/compatibility.md"]
fn workloads_on_kruise() {
    compare_workloads(&Kruise::start(), 160..200);
}

#[test]
#[ignore = "needs Karmada's programs: see docs/compatibility.md"]
fn applications_on_karmada() {
    compare_applications(&Karmada::start(), 0..5, 16);
}

#[test]
#[ignore = "needs KubeFleet's programs: see docs/compatibility.md"]
fn applications_on_kubefleet() {
    let system = KubeFleet::start("");
    system.prepare_for_applications();
    // The hub looks for new kinds every 30 s, and until then leaves their objects out with no sign.
    thread::sleep(std::time::Duration::from_secs(35));
    compare(&system, 10..20, |seed| application::run(&system, seed, 8));
}

#[test]
#[ignore = "needs Kruise's manager: see docs/compatibility.md"]
fn applications_on_kruise() {
    compare_applications(&Kruise::start(), 20..30, 4);
}

fn promote_and_undo(system: &dyn System, workloads: &[Workload]) {
    let is_over = AtomicBool::new(false);
    let ended = thread::scope(|scope| {
        for member in system.members() {
            scope.spawn(|| members::run_pods(member, &is_over));
        }
        let ended =
            scope.spawn(|| workloads.iter().for_each(|workload| Trial::promote_and_undo(system, *workload))).join();
        is_over.store(true, Ordering::Relaxed);
        ended
    });
    assert!(ended.is_ok());
}

#[test]
#[ignore = "needs Karmada's programs: see docs/compatibility.md"]
fn promoting_on_karmada() {
    promote_and_undo(&Karmada::start(), &[Workload::Deployment, Workload::StatefulSet]);
}

#[test]
#[ignore = "needs KubeFleet's programs: see docs/compatibility.md"]
fn promoting_on_kubefleet() {
    promote_and_undo(&KubeFleet::start(SHORT_DELAYS), &[Workload::Deployment]);
}

#[test]
#[ignore = "needs Kruise's manager: see docs/compatibility.md"]
fn promoting_on_kruise() {
    promote_and_undo(&Kruise::start(), &[Workload::CloneSet]);
}
