//! What a promotion checks and notes before its first write.

use std::collections::BTreeSet;

use super::{Machine, Pace, Stage, present, seconds};
use crate::{
    actions::{mandate, waves},
    api::{Name, Problem, RolloutRef, command, next_step, promotion::Promotion, time},
    rollout::{Action, Moment},
    systems,
};

impl Machine {
    /// Refuses what can be seen to be wrong before the first write.
    pub fn new(moment: Moment, rollout: &RolloutRef, pace: Pace, by: &str, id: Name) -> Result<Self, Problem> {
        let (system, now) = (systems::of(rollout), moment.now);
        let (report, earlier) = (system.assess(moment, rollout), mandate::promotion_in(moment.state, rollout));
        if let Some(other) = earlier.as_ref().filter(|other| other.is_live(now)) {
            let lapse = time::seconds_until(other.until.unwrap_or(now), now);
            return Err(Problem::new(
                format!("{} is already promoting {}", other.by, other.rollout),
                next_step![
                    "stop that with ",
                    command!("rollscope pause {}", rollout),
                    format!("; if it has died, its claim lapses in {lapse}s")
                ],
            ));
        }
        waves::propose(moment, rollout, Action::pause(""))?;
        let why = next_step!["see ", command!("rollscope why {}", rollout)];
        if report.summary.counts.is_none_or(|counts| counts.total == 0) {
            return Err(Problem::new(format!("no target of {rollout} is known: {}", report.summary.reason), why));
        }
        let is_staged = system.takes_runs(moment.state, rollout);
        let mut gates = report.stages.iter().flat_map(|stage| stage.before.iter().chain(&stage.after));
        if !report.stages.is_empty() && gates.all(|gate| gate.wait_seconds.is_some()) {
            return Err(Problem::new(
                format!("the run of {rollout} has no approval, so it would not wait for a check"),
                "add an Approval task between the stages of its strategy",
            ));
        }
        if let Some(first) = &pace.first {
            if is_staged || !rollout.kind.targets_clusters() {
                return Err(Problem::new(
                    format!("the controller chooses the order of {rollout}"),
                    "leave --first out",
                ));
            }
            if present(&report).all(|target| !first.matches(&target.labels)) {
                return Err(Problem::new(
                    format!("--first matches no cluster of {rollout}"),
                    waves::choose_a_label(&report),
                ));
            }
        }
        let pause = system.pause(moment.state, rollout).map(|pause| pause.signature());
        Ok(Self {
            stage: Stage::Holding(earlier.as_ref().map(|earlier| earlier.id.clone()), pause),
            record: Promotion {
                id,
                by: by.to_owned(),
                rollout: rollout.to_string(),
                status: "starting".to_owned(),
                ..Promotion::default()
            },
            written: Promotion::default(),
            deadline: time::after(now, seconds(pace.timeout)),
            rollout: rollout.clone(),
            pace,
            earlier,
            is_staged,
            has_run: false,
            release: Name::default(),
            clusters: BTreeSet::new(),
            stepped: BTreeSet::new(),
            bake: None,
            is_checking: false,
            verdict: None,
            blocked: None,
        })
    }
}
