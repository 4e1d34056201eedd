//! People who use rollscope's verbs, run them again when they are cut off, and hold them to what they say.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    fmt::Debug,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use rollscope::{
    api::{Name, promotion::CheckResult},
    cluster::Cluster,
    demo::Delivery,
};

use super::{
    connection::Connection,
    judge::{Judge, Rule},
    plot::{Flaw, Story, Trouble, Verb},
    verbs::{Answer, BAKE, Said, User},
    world::{CLUSTERS, World, wait},
};

pub const PIPELINE: &str = "pipeline";
pub const ON_CALL: &str = "on-call";
/// Random faults spare the last two, so that an action can be expected to finish.
const ATTEMPTS: usize = 5;
/// Longer than any claim of a process that has died.
const RETRY_SECONDS: u64 = 35;
/// Long enough for a snapshot, and for every target to take it in turn.
pub const SETTLE_SECONDS: u64 = 100;

pub struct People {
    pub world: Arc<World>,
    /// How many writes the first use of each verb made.
    pub writes: RefCell<BTreeMap<Verb, usize>>,
    /// No write meets a fault any more.
    pub is_calm: Cell<bool>,
    /// The second operator has stepped in, so the pipeline does not try again.
    pub has_interfered: Cell<bool>,
    promoter: RefCell<Option<Arc<Connection>>>,
}

struct Attempt<T> {
    answer: Answer<T>,
    met_fault: bool,
}

impl People {
    pub fn new(world: Arc<World>) -> Self {
        Self {
            world,
            writes: RefCell::default(),
            is_calm: Cell::new(false),
            has_interfered: Cell::new(false),
            promoter: RefCell::default(),
        }
    }

    async fn attempt<T: Debug>(
        &self,
        name: &str,
        verb: Verb,
        number: usize,
        action: impl AsyncFnOnce(&User) -> Answer<T>,
    ) -> Attempt<T> {
        let world = &self.world;
        let is_first_use = !self.writes.borrow().contains_key(&verb);
        let trouble = match world.plot.trouble {
            _ if self.is_calm.get() || number + 2 >= ATTEMPTS => Trouble::None,
            Trouble::Cut { verb: cut, .. } if cut != verb || !is_first_use => Trouble::None,
            trouble => trouble,
        };
        let connection = Connection::new(world.clone(), trouble);
        if verb == Verb::Promote {
            self.promoter.replace(Some(connection.clone()));
        }
        let hub = Cluster { writer: connection.clone(), ..world.rig.hub.clone() };
        let user = User::new(name, hub, world.rig.members(), &world.application);
        world.judge().note(format!("{name} runs {verb:?}"));
        let answer = tokio::select! {
            biased;
            () = connection.killed.notified() => Err("killed".to_owned()),
            answer = action(&user) => answer,
            () = wait(1200) => {
                world.judge().breaks(Rule::ActionsFinish, format!("{verb:?} never returns"));
                Err("given up".to_owned())
            }
        };
        world.judge().note(format!("{verb:?} ends with {answer:?}"));
        self.writes.borrow_mut().entry(verb).or_insert(connection.writes.load(Relaxed));
        Attempt { answer, met_fault: connection.has_met_fault.load(Relaxed) }
    }

    /// Runs an action again for as long as faults stop it. `is_done` is what the person looks at before that.
    async fn persist(
        &self,
        name: &str,
        verb: Verb,
        is_done: impl Fn(&Judge) -> bool,
        action: impl AsyncFn(&User) -> Answer,
    ) -> bool {
        for number in 0..ATTEMPTS {
            let attempt = self.attempt(name, verb, number, &action).await;
            if attempt.answer.is_ok() || !attempt.met_fault {
                return attempt.answer.is_ok();
            }
            wait(RETRY_SECONDS).await;
            if is_done(&self.world.judge()) {
                return true;
            }
        }
        false
    }

    pub async fn pause(&self, name: &str, tag: &str) -> bool {
        self.persist(name, Verb::Pause, |_| false, async |user| user.pause(tag).await).await
    }

    pub async fn resume(&self, name: &str) -> bool {
        if self.world.plot.delivery != Delivery::Staged {
            self.world.judge().confirm_all();
        }
        self.persist(name, Verb::Resume, |_| false, async |user| user.resume().await).await
    }

    pub async fn step(&self, name: &str, is_wave: bool) -> bool {
        let shown = RefCell::new(Vec::new());
        let confirm = |targets: &[Name]| {
            self.world.judge().confirm(targets);
            shown.replace(targets.to_vec());
        };
        let is_done = |judge: &Judge| shown.borrow().iter().any(|target| judge.updated().contains(target));
        self.persist(name, Verb::Step, is_done, async |user| user.step(is_wave, &confirm).await).await
    }

    pub async fn start(&self, name: &str) -> bool {
        if self.world.plot.waits_out_delay {
            self.world.wait_out_snapshot_delay().await;
        }
        self.world.judge().confirm(&[CLUSTERS[0].into()]);
        let is_done = |judge: &Judge| !judge.updated().is_empty();
        self.persist(name, Verb::Start, is_done, async |user| user.start(&self.world.application.name).await).await
    }

    pub async fn approve(&self, name: &str) -> bool {
        self.world.judge().confirm_all();
        let is_done = |judge: &Judge| judge.updated().len() > 1;
        self.persist(name, Verb::Approve, is_done, async |user| user.approve().await).await
    }

    fn reject_latest(&self) {
        let mut judge = self.world.judge();
        let Some(release) = judge.releases.last_mut() else { return };
        release.is_rejected = true;
        // What the second operator let through may still be on its way.
        if !self.has_interfered.get() {
            release.confirmed.clear();
        }
    }

    pub async fn undo(&self, name: &str) {
        let prunes = self.world.plot.prunes;
        self.reject_latest();
        self.world.judge().is_pruned = prunes;
        let are_back = Cell::new(false);
        let undo = async |user: &User| user.undo(prunes).await.map(|said| are_back.set(said));
        if self.persist(name, Verb::Undo, |_| false, undo).await && are_back.get() {
            self.world.judge().expect_back(Rule::ActionsFinish, "undo says that it is done");
        }
    }

    /// `None` if it was refused, stopped, or could not tell.
    pub async fn promote(&self, undoes: bool) -> Option<Said> {
        for number in 0..ATTEMPTS {
            if self.has_interfered.get() {
                break;
            }
            if let Some(release) = self.world.judge().releases.last_mut() {
                release.is_promoted = true;
            }
            let world = self.world.clone();
            let probe = Arc::new(move |wave: &[Name], baked| check(&world, wave, baked));
            let action = async |user: &User| user.promote(probe, undoes).await;
            let Attempt { answer, met_fault } = self.attempt(PIPELINE, Verb::Promote, number, action).await;
            // A promotion that died may not have recorded its failed check, so the next one cannot know of it.
            self.world.judge().knows_of_failure = false;
            if let Ok(said) = answer {
                self.hold_to(said);
            }
            let is_unfinished = answer.is_err() || (undoes && answer == Ok(Said::Failed));
            if !is_unfinished || !met_fault {
                return answer.ok();
            }
            wait(RETRY_SECONDS).await;
        }
        None
    }

    fn hold_to(&self, said: Said) {
        let mut judge = self.world.judge();
        judge.seen.insert(format!("ending: {said:?}"));
        let Some(release) = judge.releases.last().cloned() else { return };
        match said {
            // After an undo that was cut off at its very end, the next promotion has nothing new to ship.
            Said::Promoted if release.has_failed() && judge.leftover().is_none() => {}
            Said::Promoted => {
                judge.expect_everywhere("promote says that it is promoted");
                if release.passed.len() < self.world.plot.targets && !self.has_interfered.get() {
                    let how = format!("promote says that it is promoted, and it passed only on {:?}", release.passed);
                    judge.breaks(Rule::ActionsFinish, how);
                }
            }
            Said::Failed | Said::Undone => {
                if !release.has_failed() {
                    judge.breaks(Rule::UndoGoesToLastGood, "promote rejects a release that has not failed");
                }
                if said == Said::Undone {
                    judge.expect_back(Rule::ActionsFinish, "promote says that it is undone");
                }
                drop(judge);
                self.reject_latest();
            }
        }
    }

    /// A second operator pauses, steps or resumes at some moment of a promotion.
    pub async fn interfere(&self) {
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..70_000))).await;
        self.has_interfered.set(true);
        self.world.judge().seen.insert("a second operator".to_owned());
        let is_promoting = self.promoter.borrow().as_ref().is_some_and(|promoter| promoter.has_written.load(Relaxed));
        match fastrand::u8(..4) {
            0 if self.world.plot.delivery == Delivery::Staged => drop(self.approve(ON_CALL).await),
            0 => drop(self.step(ON_CALL, true).await),
            1 => drop(self.resume(ON_CALL).await),
            _ => {
                // A pause that comes before the promotion's first write finds the pipeline's own, and adds nothing.
                if self.pause(ON_CALL, "").await && is_promoting {
                    self.world.judge().paused = Some(self.world.rig.hub.clock.now());
                }
            }
        }
    }
}

/// The pipeline's check, which looks at what the wave really runs.
fn check(world: &World, wave: &[Name], baked: Duration) -> CheckResult {
    let judge = &mut *world.judge();
    let Some(release) = judge.releases.last_mut() else {
        // In this story, something else than a release is making the application fail.
        assert_eq!(world.plot.story, Story::PromoteNothingNew);
        return CheckResult::Failed;
    };
    let wave = || judge.targets.iter().filter(|(name, _)| wave.contains(name));
    let serves_errors = release.flaw == Flaw::ServesErrors && wave().any(|(_, target)| release.has_reached(target));
    if serves_errors || fastrand::f64() < world.plot.flapping {
        release.has_failed_a_check = true;
        judge.knows_of_failure = true;
        judge.note("a check fails");
        return CheckResult::Failed;
    }
    if fastrand::f64() < world.plot.flapping {
        judge.seen.insert("a check with no answer".to_owned());
        judge.note("a check gives no answer");
        return CheckResult::Unknown;
    }
    if baked >= BAKE {
        let passed: Vec<_> =
            wave().filter(|(_, target)| release.is_whole_on(target)).map(|(name, _)| name.clone()).collect();
        release.passed.extend(passed.iter().cloned());
        judge.note(format!("a bake passes, with the whole release on {passed:?}"));
    }
    CheckResult::Passed
}
