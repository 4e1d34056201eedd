//! Releases of the whole application, promoted and undone beside a whole Karmada with its default settings.
//!
//! Every story has a namespace and a policy of its own, and is judged by what the members were sent.

mod audit;
mod fleet;
mod team;

use std::{
    env, iter,
    panic::{self, AssertUnwindSafe},
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use fleet::{Fleet, PULLING, PUSHED};
use rollscope::demo::{Application, Part};
use team::{CRASHING, FIRST, FIXED, GOOD, Team, WRONG};

use super::verdicts::members::run_pods;
use crate::support::eventually;

const WHOLE: [Part; 4] = [Part::Image, Part::ConfigMap, Part::Override, Part::Job];

/// A name, the canary, and what happens after the first release.
type Story = (&'static str, &'static str, fn(Team));

/// The longest come first.
const STORIES: [Story; 15] = [
    ("faulty-whole", PUSHED, |team| undone_and_fixed(&pruning(team), &WHOLE, WRONG)),
    ("faulty-image", PULLING, |team| undone_and_fixed(&team, &[Part::Image], CRASHING)),
    ("faulty-job", PUSHED, |team| undone_and_fixed(&team, &[Part::Job], CRASHING)),
    ("faulty-override", PULLING, |team| undone_and_fixed(&team, &[Part::Override], WRONG)),
    ("faulty-config", PULLING, |team| undone_and_fixed(&team, &[Part::ConfigMap], WRONG)),
    ("sound-job", PULLING, |team| promoted_and_undone(&pruning(team), &[Part::Image, Part::Job])),
    ("sound-override", PUSHED, |team| promoted_and_undone(&team, &[Part::Override])),
    ("sound-image", PUSHED, |team| promoted_and_undone(&team, &[Part::Image])),
    ("faulty-sibling", PUSHED, |team| a_crashing_sibling_fails_the_promotion(&team)),
    ("masked-override", PUSHED, an_override_that_the_pause_cannot_keep_is_undone),
    ("faulty-secret", PUSHED, |team| fail_and_undo(&team, &team.release(&[Part::Secret], WRONG), WRONG)),
    ("sound-config", PUSHED, |team| promoted_for_good(&team, &[Part::ConfigMap], "ConfigMap settings")),
    ("sound-secret", PULLING, |team| promoted_for_good(&team, &[Part::Image, Part::Secret], "Secret credentials")),
    ("one-binding", PUSHED, |team| one_binding_is_not_promoted_past_a_sibling(&team)),
    ("stepped-config", PULLING, |team| a_config_goes_back_from_a_held_member(&team)),
];
/// Every story that runs makes each reading of the others dearer, so more at once gains nothing on two cores.
const AT_ONCE: usize = 3;

fn pruning(mut team: Team) -> Team {
    team.prunes = true;
    team
}

/// The versions of the Jobs that releases of these parts bring.
fn jobs<'a>(parts: &[Part], versions: &'a [&'a str]) -> &'a [&'a str] {
    if parts.contains(&Part::Job) { versions } else { &[] }
}

/// Long enough for Karmada to dispatch anything that it has been left free to.
fn let_karmada_settle() {
    thread::sleep(Duration::from_secs(12));
}

#[track_caller]
fn promote(team: &Team, release: &Application, version: &str) {
    team.promote(release).ok();
    team.assert_all_run(release);
    team.assert_went_in_waves(version);
}

#[track_caller]
fn fail_and_undo(team: &Team, release: &Application, version: &str) {
    let outcome = team.promote(release);
    team.assert_all_run(&team.first);
    assert!(outcome.code == 3 && outcome.stdout.to_lowercase().contains("undone to"), "{outcome:#?}");
    let_karmada_settle();
    team.assert_only_canary_got(version);
}

fn promoted_and_undone(team: &Team, parts: &[Part]) {
    promote(team, &team.release(parts, GOOD), GOOD);
    team.run(&format!("undo {} --wait", team.policy())).ok();
    team.assert_all_run(&team.first);
    let_karmada_settle();
    team.assert_jobs(jobs(parts, &[GOOD]), jobs(parts, &[GOOD]));

    let fix = team.release(parts, FIXED);
    team.apply(&fix);
    team.until_all_run(&fix);
}

fn undone_and_fixed(team: &Team, parts: &[Part], version: &str) {
    fail_and_undo(team, &team.release(parts, version), version);
    team.assert_jobs(jobs(parts, &[version]), &[]);

    promote(team, &team.release(parts, FIXED), FIXED);
    team.assert_only_canary_got(version);
    team.assert_jobs(jobs(parts, &[version, FIXED]), jobs(parts, &[FIXED]));
}

fn a_crashing_sibling_fails_the_promotion(team: &Team) {
    fail_and_undo(team, &team.release(&[Part::Image], GOOD).with(Part::Worker, CRASHING), CRASHING);
    team.assert_only_canary_got(GOOD);
    team.assert_jobs(&[], &[]);
}

fn one_binding_is_not_promoted_past_a_sibling(team: &Team) {
    let binding = format!("karmada/{}/web-deployment", team.name());
    team.run(&format!("pause {binding}")).ok();
    for sibling in [Part::ConfigMap, Part::Worker] {
        team.apply(&team.release(&[Part::Image], GOOD).with(sibling, WRONG));
        let before = team.own_writes();
        team.run(&format!("promote {binding} {}", team.promote_flags())).refused(&team.policy());
        assert_eq!(team.own_writes(), before);
    }
    let_karmada_settle();
    for member in team.production().chain([team.canary]) {
        let got = [FIRST, GOOD, WRONG].map(|version| team.arrival(member, version).is_some());
        assert_eq!(got, [true, false, false], "on {}", member.name);
    }
}

/// The pause keeps no variable that might be a credential, as any word that is set by its position might.
fn an_override_that_the_pause_cannot_keep_is_undone(mut team: Team) {
    team.first = team.release(&[Part::Override], GOOD);
    team.apply(&team.first);
    team.until_all_run(&team.first);
    let_karmada_settle();
    fail_and_undo(&team, &team.release(&[Part::Override], WRONG), WRONG);
}

/// Once every member has the release, none keeps the earlier content. Taking back the rest would leave a mix.
fn promoted_for_good(team: &Team, parts: &[Part], lost: &str) {
    let release = team.release(parts, GOOD);
    promote(team, &release, GOOD);
    let before = team.own_writes();
    team.run(&format!("undo {}", team.policy())).refused(&format!("still has the earlier {lost}"));
    assert_eq!(team.own_writes(), before);
    team.assert_all_run(&release);
}

fn a_config_goes_back_from_a_held_member(team: &Team) {
    let policy = team.policy();
    team.run(&format!("pause {policy}")).ok();
    team.apply(&team.release(&[Part::ConfigMap, Part::Job], WRONG));
    team.run(&format!("step {policy} --cluster {}", team.canary.name)).ok();
    eventually("the canary to start the Job", || team.jobs_started(team.canary).pop());
    team.run(&format!("undo {policy}")).ok();
    team.run(&format!("resume {policy}")).ok();
    team.run(&format!("wait {policy} --timeout 3m")).ok();
    team.assert_all_run(&team.first);
    let_karmada_settle();
    team.assert_only_canary_got(WRONG);
    team.assert_jobs(&[WRONG], &[]);
}

/// `ROLLSCOPE_TEST_STORIES` names the stories to run, with commas between them.
#[test]
#[ignore = "needs Karmada's programs: see docs/compatibility.md"]
fn releases_of_every_part_are_promoted_and_undone() {
    let chosen = env::var("ROLLSCOPE_TEST_STORIES").ok();
    let is_chosen = |name: &str| chosen.as_ref().is_none_or(|names| names.split(',').any(|one| one == name));
    let stories: Vec<_> = STORIES.into_iter().filter(|(name, ..)| is_chosen(name)).collect();
    assert!(!stories.is_empty(), "no story is named {chosen:?}");
    let fleet = &Fleet::start();
    let is_over = &AtomicBool::new(false);
    let queue = &Mutex::new(stories.into_iter());
    let failed: Vec<_> = thread::scope(|scope| {
        for member in &fleet.members {
            scope.spawn(|| run_pods(&member.server, is_over));
        }
        let fails = |(name, canary, story): &Story| {
            panic::catch_unwind(AssertUnwindSafe(|| story(Team::start(fleet, name, canary)))).is_err()
        };
        let work = move || iter::from_fn(|| queue.lock().unwrap().next()).filter(fails).collect::<Vec<_>>();
        let workers = [(); AT_ONCE].map(|()| scope.spawn(work));
        let failed = workers.into_iter().flat_map(|worker| worker.join().unwrap()).map(|(name, ..)| name).collect();
        is_over.store(true, Ordering::Relaxed);
        failed
    });
    assert!(failed.is_empty(), "these stories failed: {failed:?}");
}
