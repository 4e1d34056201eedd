//! What people do in each story, and where the targets must be at its end.

use rollscope::demo::Delivery;

use super::{
    judge::Rule,
    people::{ON_CALL, PIPELINE, People, SETTLE_SECONDS},
    plot::{Flaw, Story},
    release::Release,
    verbs::Said,
    world::{CLUSTERS, wait},
};

impl People {
    /// `None` if a step on the way did not do its part, which has been noted as a broken rule.
    pub async fn play(&self) -> Option<()> {
        let world = &self.world;
        let first = Release::new("1.5", &world.plot.parts, world.plot.flaw);
        match world.plot.story {
            Story::ByHand => self.by_hand(first).await?,
            Story::ReleaseDuringStep => {
                // The connection ships the second release, as the cause of a conflict.
                self.hold_and_ship(first).await?;
                self.step(PIPELINE, true).await;
                wait(SETTLE_SECONDS).await;
            }
            Story::Promote => self.promotion(first, false).await?,
            Story::PromoteAndUndo => self.promotion(first, true).await?,
            Story::PromoteNothingNew => {
                self.hold().await?;
                self.promote(true).await;
                self.stays_back().await;
            }
            Story::PromoteUnderAnothersPause => self.under_pause(first, ON_CALL, "").await?,
            Story::PromoteUnderTaggedPause => self.under_pause(first, PIPELINE, "outage").await?,
            Story::SameBadReleaseTwice => {
                self.prepare(first.clone()).await?;
                self.promote(true).await;
                wait(SETTLE_SECONDS).await;
                self.hold_and_ship(first).await?;
                if self.is_staged() {
                    self.start(PIPELINE).await;
                }
                self.promote(true).await;
                self.stays_back().await;
            }
            Story::TwoBadReleases => {
                for release in [first, Release::new("1.6", &world.plot.second_parts, world.plot.flaw)] {
                    self.prepare(release).await?;
                    let said = self.promote(false).await;
                    self.require(said == Some(Said::Failed), "promote does not fail a bad release")?;
                }
                self.undo_for_good().await;
            }
            Story::UndoAtOnce => {
                self.hold_and_ship(first).await?;
                self.undo_for_good().await;
            }
            Story::UndoAtCanary | Story::UndoBesideSickCluster => {
                self.hold_and_ship(first).await?;
                self.first_wave(false).await?;
                if world.plot.story == Story::UndoBesideSickCluster {
                    world.rig.break_nodes(&CLUSTERS[world.plot.targets - 1].into()).unwrap();
                    wait(10).await;
                }
                self.undo_for_good().await;
            }
            Story::UndoEverywhere => {
                world.ship(first);
                world.judge().confirm_all();
                world.run_everywhere("everywhere").await;
                wait(SETTLE_SECONDS).await;
                assert_eq!(world.judge().updated().len(), world.plot.targets, "{:?}", world.plot);
                self.undo_for_good().await;
            }
        }
        Some(())
    }

    fn is_staged(&self) -> bool {
        self.world.plot.delivery == Delivery::Staged
    }

    fn require(&self, is_so: bool, otherwise: &str) -> Option<()> {
        if !is_so {
            self.world.judge().breaks(Rule::ActionsFinish, otherwise);
        }
        is_so.then_some(())
    }

    /// A staged placement needs no hold, since nothing moves until a run starts.
    async fn hold(&self) -> Option<()> {
        if !self.is_staged() {
            self.require(self.pause(PIPELINE, "").await, "the pause is refused")?;
            wait(1).await;
        }
        Some(())
    }

    async fn hold_and_ship(&self, release: Release) -> Option<()> {
        self.hold().await?;
        self.world.ship(release);
        wait(1).await;
        Some(())
    }

    async fn first_wave(&self, is_wave: bool) -> Option<()> {
        if self.is_staged() {
            self.start(PIPELINE).await;
        } else {
            self.step(PIPELINE, is_wave).await;
        }
        let has_arrived = self.world.within(60, |judge| !judge.updated().is_empty()).await;
        self.require(has_arrived, "the first wave never gets the release")?;
        wait(25).await;
        Some(())
    }

    /// What a pipeline does before `promote`.
    async fn prepare(&self, release: Release) -> Option<()> {
        self.hold_and_ship(release).await?;
        if self.is_staged() {
            self.start(PIPELINE).await;
        }
        Some(())
    }

    async fn by_hand(&self, release: Release) -> Option<()> {
        self.hold_and_ship(release).await?;
        self.first_wave(true).await?;
        if self.is_staged() {
            self.require(self.pause(PIPELINE, "").await, "the pause is refused")?;
            wait(5).await;
        }
        self.resume(PIPELINE).await;
        if self.is_staged() {
            wait(5).await;
            self.approve(PIPELINE).await;
        }
        wait(SETTLE_SECONDS).await;
        self.world.judge().expect_everywhere("it has been let through");
        self.expect_budget();
        Some(())
    }

    fn expect_budget(&self) {
        if let Some(live) = self.world.live_budget().filter(|live| *live != self.world.plot.budget as u64) {
            self.world.judge().breaks(Rule::Budget, format!("it is resumed with a budget of {live}"));
        }
    }

    async fn promotion(&self, release: Release, undoes: bool) -> Option<()> {
        let plot = &self.world.plot;
        self.prepare(release).await?;
        let second_operator = async {
            if plot.has_second_operator {
                self.interfere().await;
            }
        };
        let (said, ()) = tokio::join!(biased; self.promote(undoes), second_operator);
        wait(SETTLE_SECONDS).await;
        let had_no_answer = self.world.judge().seen.contains("a check with no answer");
        if self.has_interfered.get() || (had_no_answer && said.is_none()) {
            return Some(());
        }
        let has_failed = self.world.judge().latest().has_failed();
        // A check that only flapped can be forgotten, if the promotion died before it could record that.
        let got_through = plot.flaw == Flaw::None && self.world.judge().updated().len() == plot.targets;
        // A promotion that died after its last write leaves the next one nothing to do, and that one may say so.
        let is_checked = self.world.judge().latest().passed.len() == plot.targets;
        if got_through && (said == Some(Said::Promoted) || (is_checked && !has_failed)) {
            self.expect_budget();
        } else if !has_failed {
            self.require(false, "promote does not finish, although no check has failed")?;
        } else if undoes {
            self.stays_back().await;
        } else {
            self.require(said == Some(Said::Failed), "promote does not say that the release failed")?;
            self.go_on().await;
        }
        Some(())
    }

    async fn under_pause(&self, release: Release, name: &str, tag: &str) -> Option<()> {
        if self.is_staged() {
            self.world.ship(release.clone());
            self.first_wave(false).await?;
        }
        self.require(self.pause(name, tag).await, "the pause is refused")?;
        self.world.judge().paused = Some(self.world.rig.hub.clock.now());
        wait(10).await;
        if !self.is_staged() {
            self.hold_and_ship(release).await?;
        }
        self.promote(true).await;
        wait(SETTLE_SECONDS).await;
        Some(())
    }

    async fn undo_for_good(&self) {
        self.undo(ON_CALL).await;
        wait(SETTLE_SECONDS).await;
        self.is_calm.set(true);
        // Once it has finished, another undo must change nothing.
        self.undo(ON_CALL).await;
        self.stays_back().await;
    }

    /// Lets the rollout go on with whatever is on the hub. The verbs may refuse.
    async fn go_on(&self) {
        self.is_calm.set(true);
        if self.is_staged() {
            self.start(PIPELINE).await;
            wait(20).await;
            self.resume(PIPELINE).await;
            wait(5).await;
            self.approve(PIPELINE).await;
        } else {
            self.resume(PIPELINE).await;
        }
        wait(SETTLE_SECONDS).await;
    }

    /// The targets are back, and stay there when the rollout goes on.
    async fn stays_back(&self) {
        wait(SETTLE_SECONDS).await;
        let was_cut = self.world.judge().seen.iter().any(|seen| seen.starts_with("fault"));
        let rule = if was_cut { Rule::ActionsFinish } else { Rule::UndoGoesToLastGood };
        self.world.judge().expect_back(rule, "the fleet has settled");
        self.go_on().await;
        self.world.judge().expect_back(rule, "the rollout has been let go on");
    }
}
