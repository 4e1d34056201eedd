//! Having the scheduler place rollouts afresh, and checking that replicas have moved.

use std::{collections::BTreeMap, time::Duration};

use super::{
    cordon::Member,
    outlook::{Done, Outlook},
    writing::write_afresh,
};
use crate::{
    actions::{Operator, Preview, Rehearser, send::SETTLE_SECONDS},
    api::{Name, Problem, RolloutRef, text},
    cluster::Freshness,
    observe::Sources,
    rollout::{
        Maintenance, problem,
        rehearsal::{Question, Rehearsal, RiskCode},
    },
    systems,
};

const NEED_FORCE: [RiskCode; 4] = [RiskCode::Unknown, RiskCode::Invalid, RiskCode::LastCopy, RiskCode::LosesCapacity];

/// With both, the rollout is placed afresh if that concerns the cluster.
#[derive(Debug, Clone, PartialEq)]
pub struct Rebalance {
    pub rollout: Option<RolloutRef>,
    /// Every rollout whose share of this cluster would change.
    pub cluster: Option<Name>,
    pub force: bool,
}

fn maintenance(rollout: &RolloutRef) -> Result<&'static dyn Maintenance, Problem> {
    let clusters = systems::of(rollout).clusters();
    let refusal = || Problem::new(format!("{rollout} is not placed on clusters"), "name a Karmada policy or binding");
    clusters.map(|clusters| clusters.maintenance()).ok_or_else(refusal)
}

impl Rebalance {
    /// One that could only change by how a tie falls is in balance already.
    fn concerns(&self, rehearsal: &Rehearsal) -> bool {
        let mut changing = rehearsal.effects.iter().map(|effect| &effect.target).chain(&rehearsal.may_also_change);
        let is_meant = changing.any(|name| self.cluster.as_ref().is_none_or(|cluster| cluster == name));
        (is_meant && !rehearsal.effects.is_empty()) || rehearsal.has_risk(&[RiskCode::Unknown])
    }

    pub(super) async fn preview(&self, sources: &Sources) -> Result<Outlook, Problem> {
        if let Some(cluster) = &self.cluster {
            Member::find(sources, cluster).await?.system.maintenance().can_reschedule()?;
        }
        self.rollout.iter().try_for_each(|rollout| maintenance(rollout)?.can_reschedule())?;
        let mut rehearser = Rehearser::new(sources).await.map_err(Preview::unreachable)?;
        let mut rehearsals =
            rehearser.rehearse(&rehearser.premise(Question::Rebalance(self.rollout.clone()), [])).await;
        if let Some(gap) = rehearser.first_gap() {
            return Err(problem(gap));
        }
        rehearsals.retain(|rehearsal| self.concerns(rehearsal));
        let mut outlook = Outlook::default();
        for (rollout, rehearsal) in rehearsals.iter().filter_map(|one| Some((one.rollout()?, one))) {
            match rehearsal.risks.iter().find(|risk| !self.force && NEED_FORCE.contains(&risk.code)) {
                Some(risk) => drop(outlook.left.insert(rollout.clone(), risk.message.clone())),
                None => {
                    outlook.writes.extend(maintenance(rollout)?.reschedule(&rehearser.state, rollout));
                    outlook.moves.push(rollout.clone());
                }
            }
        }
        outlook.can_be_forced = !outlook.left.is_empty();
        outlook.summary = match &outlook.moves[..] {
            [] if outlook.left.is_empty() => "Scheduling afresh would move no replicas".to_owned(),
            moves => format!("Rebalance {}", text::one_or_count(moves, "rollout")),
        };
        let note = "Karmada scales the old clusters down at once. It does not wait for the new replicas.";
        outlook.notes.extend((!outlook.moves.is_empty()).then(|| note.to_owned()));
        Ok(Outlook { rehearsals, ..outlook })
    }

    pub(super) async fn run(&self, operator: &Operator, outlook: &Outlook) -> Result<Done, Problem> {
        let mut done = Done { left: outlook.left.clone(), ..Done::default() };
        for rollout in &outlook.moves {
            match reschedule(operator, rollout).await? {
                Ok(changes) => {
                    (operator.progress)(format!("{rollout}: {changes}."));
                    done.moved.push(rollout.clone());
                }
                Err(why) => drop(done.left.insert(rollout.clone(), why)),
            }
        }
        done.summary = match (done.moved.len(), done.left.len()) {
            (0, _) => "No replicas have moved.".to_owned(),
            (moved, 0) => format!("The scheduler has moved the replicas of {}.", text::count(moved, "rollout")),
            (moved, left) => {
                format!("The scheduler has moved the replicas of {moved} of {}.", text::count(moved + left, "rollout"))
            }
        };
        Ok(done)
    }
}

/// What has moved, or a sentence on why nothing has.
async fn reschedule(operator: &Operator, rollout: &RolloutRef) -> Result<Result<String, String>, Problem> {
    let sources = &operator.sources();
    let maintenance = maintenance(rollout)?;
    let before = maintenance.shares(&sources.state(rollout, Freshness::Consistent).await?, rollout);
    let plan =
        || async move { Ok(maintenance.reschedule(&sources.state(rollout, Freshness::Consistent).await?, rollout)) };
    write_afresh(operator, plan).await?;
    for _ in 0..SETTLE_SECONDS {
        let after = maintenance.shares(&sources.state(rollout, Freshness::Consistent).await?, rollout);
        if after.is_awaited {
            sources.clock.sleep(Duration::from_secs(1)).await;
            continue;
        }
        let mut changes = BTreeMap::<_, [i32; 2]>::new();
        for (side, shares) in [&before, &after].into_iter().enumerate() {
            shares.replicas.iter().for_each(|(place, replicas)| changes.entry(place).or_default()[side] = *replicas);
        }
        changes.retain(|_, [from, to]| from != to);
        let changes = changes
            .iter()
            .map(|((template, cluster), [from, to])| format!("{template} goes from {from} to {to} on {cluster}"));
        let changes = text::some_of(changes, 6);
        return Ok(if changes.is_empty() {
            Err("The scheduler has placed it as it was.".to_owned())
        } else {
            Ok(changes)
        });
    }
    Ok(Err(format!("After {SETTLE_SECONDS}s the scheduler has not placed it afresh.")))
}
