//! The simulation of actions at full length: every cut, and then seeded runs. It fails if any breaks a rule.
//!
//!     cargo bench --bench promote -- [RUNS]
#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, and fails by panicking")]

#[path = "../tests/simulation/mod.rs"]
mod simulation;

use std::time::Instant;

use simulation::campaign;

fn main() {
    let runs = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(5000);
    let began = Instant::now();
    let cuts = campaign::cuts(None);
    println!("{cuts}The cuts took {:.0?}.\n", began.elapsed());
    let began = Instant::now();
    let seeds = campaign::seeds(0..runs);
    println!("{seeds}The seeded runs took {:.0?}.", began.elapsed());
    assert!(cuts.is_clean() && seeds.is_clean(), "a rule was broken");
}
