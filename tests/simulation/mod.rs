//! Every action on a whole application, under faults and in virtual time.
//!
//! The hub's loops and the member agents are the real ones, with the stock snapshot delays. A failure prints the
//! run's plot, which has its seed or its cut, with the rule and what led up to it. `ROLLSCOPE_TEST_SEED` repeats
//! one seed.

pub mod campaign;
mod connection;
mod judge;
mod people;
mod pipeline;
mod plot;
mod release;
mod stories;
mod targets;
mod verbs;
mod world;

#[test]
fn no_rule_is_broken_in_seeded_runs() {
    let setting = |name| std::env::var(name).ok().map(|number| number.parse::<u64>().unwrap());
    let seeds = match setting("ROLLSCOPE_TEST_SEED") {
        Some(only) => only..only + 1,
        None => 0..setting("ROLLSCOPE_TEST_SEEDS").unwrap_or(24),
    };
    let findings = campaign::seeds(seeds.clone());
    assert!(findings.is_clean(), "\n{findings}");
    if seeds.count() >= 24 {
        let tally = findings.tally();
        let expected = ["fault: Conflict", "fault: Kill", "fault: LostReply", "fault: ServerError", "ending: Undone"];
        assert!(expected.iter().all(|seen| tally.contains_key(seen)), "{tally:#?}");
    }
}

/// In 161 a staged promotion is killed in its last stage, and the run ends before the next one begins. In 502 and 650 a
/// second bad release puts a Karmada override back as it was. In 1381 the write that stops a failed run gets a 500.
/// In 442 a promotion holds at a crashing canary, and someone resumes it.
#[test]
fn no_rule_is_broken_in_the_rare_runs() {
    for seed in [161, 442, 502, 650, 1381] {
        let findings = campaign::seeds(seed..seed + 1);
        assert!(findings.is_clean(), "\n{findings}");
    }
}

/// With `ROLLSCOPE_TEST_SEEDS` it makes that many cuts, so a large number makes them all.
#[test]
fn no_rule_is_broken_when_an_action_is_cut_at_a_write() {
    let most = std::env::var("ROLLSCOPE_TEST_SEEDS").map_or(24, |most| most.parse().unwrap());
    let findings = campaign::cuts(Some(most));
    assert!(findings.is_clean(), "\n{findings}");
}
