//! Seeded runs of `promote` under faults. It stops at the first that breaks a rule.
//!
//!     cargo bench --bench promote -- [RUNS]
#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, and fails by panicking")]

#[path = "../tests/promote/simulation.rs"]
mod simulation;

fn main() {
    let (runs, began) =
        (std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(5000), std::time::Instant::now());
    let tally = simulation::simulate(0..runs);
    println!("{runs} runs in {:.0?}, and none broke a rule", began.elapsed());
    tally.iter().for_each(|(name, count)| println!("{count:>7}  {name}"));
}
