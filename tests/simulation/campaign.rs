//! Many runs, and what they found.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use rayon::prelude::*;
use rollscope::demo::Delivery;

use super::{
    judge::Rule,
    people::People,
    plot::{DELIVERIES, Fault, Plot, Story, Trouble, Verb},
    world::World,
};

/// The stories in which actions are cut, each with those actions.
const CUTS: [(Story, &[Verb]); 6] = [
    (Story::ByHand, &[Verb::Pause, Verb::Step, Verb::Resume, Verb::Start, Verb::Approve]),
    (Story::ReleaseDuringStep, &[Verb::Step]),
    (Story::UndoAtCanary, &[Verb::Undo]),
    (Story::UndoEverywhere, &[Verb::Undo]),
    (Story::Promote, &[Verb::Promote]),
    (Story::PromoteAndUndo, &[Verb::Promote]),
];

struct Run {
    plot: Plot,
    broken: BTreeMap<Rule, Vec<String>>,
    seen: BTreeSet<String>,
    writes: BTreeMap<Verb, usize>,
}

fn run(plot: Plot) -> Run {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    fastrand::seed(plot.seed);
    runtime.block_on(async {
        let world = World::new(plot.clone());
        world.install().await;
        let people = People::new(world.clone());
        people.play().await;
        world.expect_neighbours();
        let judge = world.judge();
        Run { plot, broken: judge.broken.clone(), seen: judge.seen.clone(), writes: people.writes.take() }
    })
}

/// `ROLLSCOPE_TEST_PLOT` keeps only the plots whose description has that text, such as `delivery: Staged`.
fn is_wanted(plot: &Plot) -> bool {
    std::env::var("ROLLSCOPE_TEST_PLOT").ok().is_none_or(|text| format!("{plot:?}").contains(&text))
}

pub struct Findings(Vec<Run>);

pub fn seeds(seeds: std::ops::Range<u64>) -> Findings {
    Findings(seeds.into_par_iter().map(Plot::of_seed).filter(is_wanted).map(run).collect())
}

/// Cuts each action at each of its writes with each fault. With `most`, it takes only that many of the cuts.
pub fn cuts(most: Option<usize>) -> Findings {
    let mut uncut = Vec::new();
    for (story, verbs) in CUTS {
        let deliveries = DELIVERIES.into_iter().filter(|delivery| story.fits(*delivery));
        uncut.extend(deliveries.map(|delivery| (Plot::plain(delivery, story), verbs)));
    }
    uncut.retain(|(plot, _)| is_wanted(plot));
    let mut runs: Vec<_> = uncut.par_iter().map(|(plot, _)| run(plot.clone())).collect();
    // A sample takes one cut of each story before a second of any, since a promotion has most of the writes.
    let mut random = fastrand::Rng::with_seed(1);
    let mut ranked = Vec::new();
    for (run, (_, verbs)) in runs.iter().zip(&uncut) {
        let mut plots = cuts_of(run, verbs);
        random.shuffle(&mut plots);
        ranked.extend(plots.into_iter().enumerate());
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    let cut: Vec<_> = ranked.into_iter().map(|(_, plot)| plot).take(most.unwrap_or(usize::MAX)).collect();
    runs.par_extend(cut.into_par_iter().map(run));
    Findings(runs)
}

/// A cut run repeats the uncut one up to its fault, so that run says which writes there are.
fn cuts_of(uncut: &Run, verbs: &[Verb]) -> Vec<Plot> {
    let story = uncut.plot.story;
    let faults = if story == Story::ReleaseDuringStep { &[Fault::Conflict][..] } else { &Fault::ALL };
    let mut plots = Vec::new();
    for (verb, writes) in uncut.writes.iter().filter(|(verb, _)| verbs.contains(verb)) {
        for write in 0..*writes {
            let with = |fault: &Fault| Trouble::Cut { verb: *verb, write, fault: *fault };
            plots.extend(faults.iter().map(|fault| Plot { trouble: with(fault), ..uncut.plot.clone() }));
        }
    }
    plots
}

impl Findings {
    pub fn is_clean(&self) -> bool {
        self.0.iter().all(|run| run.broken.is_empty())
    }

    /// In how many runs each fault and each ending occurred.
    pub fn tally(&self) -> BTreeMap<&str, usize> {
        let mut tally = BTreeMap::new();
        self.0.iter().flat_map(|run| &run.seen).for_each(|seen| *tally.entry(seen.as_str()).or_default() += 1);
        tally
    }

    /// Each rule that was broken under each delivery, with the runs that broke it.
    fn breaches(&self) -> BTreeMap<(Rule, Delivery), Vec<&Run>> {
        let mut breaches: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for run in &self.0 {
            run.broken.keys().for_each(|rule| breaches.entry((*rule, run.plot.delivery)).or_default().push(run));
        }
        breaches
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let breaches = self.breaches();
        for ((rule, _), runs) in &breaches {
            writeln!(f, "{}\n{:?}", rule.words(), runs[0].plot)?;
            runs[0].broken[rule].iter().try_for_each(|line| writeln!(f, "{line}"))?;
            writeln!(f)?;
        }
        let broken = self.0.iter().filter(|run| !run.broken.is_empty()).count();
        writeln!(f, "{broken} of {} runs broke a rule.", self.0.len())?;
        for ((rule, delivery), runs) in &breaches {
            let all = self.0.iter().filter(|run| run.plot.delivery == *delivery).count();
            writeln!(f, "{:>6} of {all} {delivery:?} runs broke {}", runs.len(), rule.words())?;
        }
        let mut stories: BTreeMap<_, Vec<&Run>> = BTreeMap::new();
        self.0.iter().for_each(|run| stories.entry((run.plot.story, run.plot.delivery)).or_default().push(run));
        for ((story, delivery), runs) in stories {
            let seeds: Vec<_> = runs.iter().filter(|run| !run.broken.is_empty()).map(|run| run.plot.seed).collect();
            if let Some(first) = seeds.first() {
                let all = runs.len();
                writeln!(
                    f,
                    "{:>6} of {all} {delivery:?} runs of {story:?} broke a rule, first with seed {first}",
                    seeds.len()
                )?;
            }
        }
        self.tally().iter().try_for_each(|(seen, count)| writeln!(f, "{count:>6} runs had {seen}"))
    }
}
