//! rollscope's verdicts beside the stock controllers, compared with what really runs on the members.

pub mod members;
mod systems;
mod trial;

use std::{
    env,
    ops::Range,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use systems::{Karmada, Kruise, KubeFleet, System};
use trial::{Trial, Workload};

const AT_ONCE: usize = 10;

fn compare(system: &dyn System, seeds: Range<u64>) {
    let most = env::var("ROLLSCOPE_TEST_SEEDS").map_or(usize::MAX, |count| count.parse().unwrap());
    let (seeds, is_over) = (Mutex::new(seeds.take(most)), AtomicBool::new(false));
    let next_seed = || seeds.lock().unwrap().next();
    let run = |seed| {
        let findings = Trial::seeded(seed, system).run(system);
        findings.wrong.iter().for_each(|wrong| eprintln!("{wrong}"));
        findings
    };
    let results = thread::scope(|scope| {
        for member in system.members() {
            scope.spawn(|| members::run_pods(member, &is_over));
        }
        let workers =
            [(); AT_ONCE].map(|()| scope.spawn(|| std::iter::from_fn(next_seed).map(run).collect::<Vec<_>>()));
        let results = workers.map(|worker| worker.join());
        is_over.store(true, Ordering::Relaxed);
        results
    });
    let findings: Vec<_> = results.into_iter().flat_map(Result::unwrap).collect();
    let verdicts: usize = findings.iter().map(|found| found.verdicts).sum();
    let wrong: usize = findings.iter().map(|found| found.wrong.len()).sum();
    let unknown = findings.iter().filter(|found| found.is_unknown).count();
    eprintln!("{} rollouts, of which {unknown} ended as unknown; {verdicts} verdicts, {wrong} wrong", findings.len());
    assert_eq!(wrong, 0);
}

#[test]
#[ignore = "needs Karmada's programs: see docs/compatibility.md"]
fn karmada() {
    compare(&Karmada::start(), 0..100);
}

#[test]
#[ignore = "needs KubeFleet's programs: see docs/compatibility.md"]
fn kubefleet() {
    compare(&KubeFleet::start(), 100..160);
}

#[test]
#[ignore = "needs Kruise's manager: see docs/compatibility.md"]
fn kruise() {
    compare(&Kruise::start(), 160..200);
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
    promote_and_undo(&KubeFleet::start(), &[Workload::Deployment]);
}

#[test]
#[ignore = "needs Kruise's manager: see docs/compatibility.md"]
fn promoting_on_kruise() {
    promote_and_undo(&Kruise::start(), &[Workload::CloneSet]);
}
