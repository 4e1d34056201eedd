//! Following one rollout off one cluster, until its replacement is ready.

use std::{collections::BTreeSet, time::Duration};

use super::cordon::Member;
use crate::{
    actions::{
        Operator, Preview, Rehearser, dry_run::refused, propose::new_id, reading::read_evidence, send::SETTLE_SECONDS,
    },
    api::{Failure, Name, Problem, RolloutRef, Time, text},
    cluster::Freshness,
    observe::Sources,
    rollout::{
        ClusterHealth, Evacuation, EvictionStep, Moment, Replacement, Report, RolloutCount, TargetState, problem,
        rehearsal::{ChangeKind, Question, Rehearsal, RiskCode},
    },
    systems,
};

const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

/// The risks for which a rollout is left where it is, unless the drain is forced.
const NEED_FORCE: [RiskCode; 5] =
    [RiskCode::Unknown, RiskCode::Invalid, RiskCode::LastCopy, RiskCode::LosesCapacity, RiskCode::Downtime];

pub async fn rehearse(sources: &Sources, cluster: &Name, only: Option<&RolloutRef>) -> Result<Vec<Rehearsal>, Problem> {
    let mut rehearser = Rehearser::new(sources).await.map_err(Preview::unreachable)?;
    let premise = rehearser.premise(Question::Drain(cluster.clone(), only.cloned()), []);
    let rehearsals = rehearser.rehearse(&premise).await;
    // A list that is missing would read as an empty cluster.
    rehearser.first_gap().map_or(Ok(rehearsals), |gap| Err(problem(gap)))
}

/// Why this rollout is left where it is.
pub fn objection(rehearsal: &Rehearsal, force: bool) -> Option<String> {
    let stops = |code: RiskCode| code == RiskCode::CannotMove || (!force && NEED_FORCE.contains(&code));
    let risks = rehearsal.risks.iter().filter(|risk| stops(risk.code));
    risks.min_by_key(|risk| risk.code != RiskCode::CannotMove).map(|risk| risk.message.clone())
}

/// The clusters that are to take over.
struct Successors {
    expected: BTreeSet<Name>,
    /// Those that had the rollout when the eviction began.
    earlier: BTreeSet<Name>,
}

impl Successors {
    fn of(rehearsal: &Rehearsal, report: &Report) -> Self {
        let gaining = rehearsal.targets(|effect| effect.change != ChangeKind::Remove && !effect.is_held);
        let others = rehearsal.may_also_change.iter().filter(|_| !gaining.is_empty()).cloned();
        Self {
            expected: gaining.iter().cloned().chain(others).collect(),
            earlier: report.present().map(|target| target.name.clone()).collect(),
        }
    }

    /// What is not ready yet, as a clause.
    fn awaited(&self, report: &Report, drained: &Name) -> Option<String> {
        if self.expected.is_empty() {
            return None;
        }
        let others = || report.present().filter(|target| target.name != *drained);
        if self.expected.is_disjoint(&self.earlier) && others().all(|target| self.earlier.contains(&target.name)) {
            return Some("no other cluster has been given it".to_owned());
        }
        let mut successors =
            others().filter(|target| self.expected.contains(&target.name) || !self.earlier.contains(&target.name));
        let unready = successors.find(|target| target.state != TargetState::Ready && !target.lacks_only_health())?;
        Some(format!("{} is not ready: {}", unready.name, unready.detail))
    }
}

fn sentence(problem: Problem) -> String {
    format!("{}.", text::capitalized(&problem.cause))
}

/// The error says, in whole sentences, why it has not moved. `shown` is the rehearsal that was confirmed.
pub async fn run(operator: &Operator, member: &Member, rollout: &RolloutRef, shown: &Rehearsal) -> Result<(), String> {
    let sources = operator.sources();
    let clock = &operator.cluster.clock;
    let cluster = &member.record.meta().name;
    let system = systems::of(rollout);
    let maintenance = member.system.maintenance();
    let id = new_id();
    // Its turn can come long after it was shown, and its other copies may have failed meanwhile.
    let Some(rehearsal) = rehearse(&sources, cluster, Some(rollout)).await.map_err(sentence)?.pop() else {
        return Ok(());
    };
    let mut unseen = rehearsal.clone();
    unseen.risks.retain(|risk| risk.code == RiskCode::CannotMove || !shown.has_risk(&[risk.code]));
    if let Some(objection) = objection(&unseen, false) {
        return Err(format!("Things have changed. {objection}"));
    }
    let is_waived = rehearsal.has_risk(&[RiskCode::LastCopy, RiskCode::LosesCapacity, RiskCode::Invalid]);
    let health = member.system.status(&member.record, &[], clock.now()).health;
    let can_answer = matches!(health, ClusterHealth::Healthy | ClusterHealth::Ready | ClusterHealth::Unknown);
    let mut successors = None;
    let mut wait: Option<(String, i64, Time)> = None;
    loop {
        let mut state = sources.state(rollout, Freshness::Consistent).await.map_err(sentence)?;
        let now = clock.now();
        let glance = Moment { state: &state, now, stuck_after: sources.stuck_after };
        let mut needs = system.evidence(glance, &system.report(glance, rollout).summary, RolloutCount::Many);
        needs.extend(maintenance.eviction_needs().into_iter().filter(|query| query.is_hub_wide()));
        needs.push(maintenance.works_on(cluster));
        read_evidence(&mut state, &*sources.reader, needs, now).await;
        let moment = Moment { state: &state, now, stuck_after: sources.stuck_after };
        let report = system.report(moment, rollout);
        let awaited = if is_waived {
            None
        } else {
            successors.get_or_insert_with(|| Successors::of(&rehearsal, &report)).awaited(&report, cluster)
        };
        let replacement = match awaited {
            _ if is_waived => Replacement::Waived,
            Some(_) => Replacement::Awaited,
            None => Replacement::Ready,
        };
        let patient = sources.stuck_after + SETTLE_SECONDS;
        let (what, patience) =
            match (maintenance.evict(moment, &Evacuation { rollout, cluster, id: &id, replacement }), awaited) {
                (EvictionStep::Refused(why), _) => {
                    return Err(format!("{}.", text::capitalized(why.trim_end_matches('.'))));
                }
                (EvictionStep::Send(writes), _) => {
                    for write in &writes {
                        match operator.cluster.writer.write(write).await {
                            Ok(_) | Err(Failure::Conflict | Failure::AlreadyExists) => {}
                            Err(failure) => return Err(sentence(refused(write, &failure))),
                        }
                    }
                    (format!("it is being evicted from {cluster}"), SETTLE_SECONDS)
                }
                (EvictionStep::AwaitController(what), _) => (what, SETTLE_SECONDS),
                (EvictionStep::AwaitReplacement, awaited) => (
                    format!(
                        "{}, so the copy on {cluster} is kept",
                        awaited.unwrap_or_else(|| "its replicas are not all ready elsewhere".to_owned())
                    ),
                    patient,
                ),
                (EvictionStep::AwaitMember | EvictionStep::Gone, Some(awaited)) => (awaited, patient),
                (EvictionStep::AwaitMember, None) if can_answer => {
                    (format!("{cluster} has not deleted its objects"), patient)
                }
                (EvictionStep::AwaitMember, None) => {
                    return Err(format!("The hub has evicted it, and {cluster} deletes it once it answers again."));
                }
                (EvictionStep::Gone, None) => return Ok(()),
            };
        // A replacement that goes from one error to the next gets no more time for that.
        match &wait {
            Some((known, known_patience, since)) if *known_patience == patience => {
                if (now - *since).num_seconds() >= patience {
                    return Err(format!("After {patience}s, {what}."));
                }
                if *known != what {
                    (operator.progress)(format!("{rollout}: {what}."));
                    wait = Some((what, patience, *since));
                }
            }
            _ => {
                (operator.progress)(format!("{rollout}: {what}."));
                wait = Some((what, patience, now));
            }
        }
        clock.sleep(BETWEEN_LOOKS).await;
    }
}
