//! Taking every rollout off a cluster, a few at a time.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};

use super::{
    cordon::{self, Door, Member},
    evacuation,
    outlook::{Done, Outlook},
};
use crate::{
    actions::{Operator, event},
    api::{Failure, Name, Problem, RolloutRef, health::workload::Workload, manifest::runs_pods, text},
    cluster::Freshness,
    observe::Sources,
    rollout::{
        problem,
        rehearsal::{ChangeKind, ManifestEffect, Rehearsal, RiskCode},
    },
    state::Gap,
};

#[derive(Debug, Clone, PartialEq)]
pub struct Drain {
    pub cluster: Name,
    pub force: bool,
    /// How many rollouts move at a time.
    pub at_once: usize,
}

fn removed(rehearsal: &Rehearsal) -> impl Iterator<Item = &ManifestEffect> {
    rehearsal
        .effects
        .iter()
        .flat_map(|effect| effect.manifests.iter())
        .filter(|manifest| manifest.change == ChangeKind::Remove)
}

/// One whose objects are not known is taken to run pods.
fn has_pods(rehearsal: &Rehearsal) -> bool {
    let is_workload = |one: &ManifestEffect| {
        one.from.as_ref().is_some_and(runs_pods) || Workload::of(&one.identity.group, &one.identity.kind).is_some()
    };
    removed(rehearsal).next().is_none() || removed(rehearsal).any(is_workload)
}

/// The namespaces that it has objects in. An empty name stands for a cluster-scoped object, which any pod may need.
fn namespaces(rehearsal: &Rehearsal) -> BTreeSet<&Name> {
    removed(rehearsal)
        .map(|one| if one.identity.is_namespace() { &one.identity.name } else { &one.identity.namespace })
        .collect()
}

/// The workloads that stay on the cluster, by the namespaces that they are in.
#[derive(Default)]
struct Staying<'a>(BTreeMap<&'a Name, &'a RolloutRef>);

impl<'a> Staying<'a> {
    fn of(rehearsals: &'a [Rehearsal], left: &BTreeMap<RolloutRef, String>) -> Self {
        let staying = rehearsals
            .iter()
            .filter_map(|one| Some((one, one.rollout().filter(|rollout| left.contains_key(*rollout))?)));
        Self(
            staying
                .filter(|(one, _)| has_pods(one))
                .flat_map(|(one, rollout)| namespaces(one).into_iter().map(move |name| (name, rollout)))
                .collect(),
        )
    }

    /// Why a rollout that runs no pods must stay too.
    fn holds(&self, rehearsal: &Rehearsal) -> Option<String> {
        let user = namespaces(rehearsal)
            .into_iter()
            .find_map(|name| if name.is_empty() { self.0.values().next() } else { self.0.get(name) });
        user.map(|user| format!("{user} stays on the cluster, and may need it."))
    }
}

impl Drain {
    pub const USUAL_AT_ONCE: usize = 3;

    pub fn of(cluster: Name) -> Self {
        Self { cluster, force: false, at_once: Self::USUAL_AT_ONCE }
    }

    /// The rollouts that the hub has taken off the cluster, and whose objects the member still has.
    async fn undeleted(&self, sources: &Sources, member: &Member) -> Result<BTreeMap<RolloutRef, String>, Problem> {
        let maintenance = member.system.maintenance();
        let query = member.system.maintenance().works_on(&self.cluster);
        let works = match sources.reader.list(&query, Freshness::Consistent).await {
            Err(Failure::NotInDump) => Vec::new(),
            listed => listed.map_err(|failure| problem(&Gap::Unavailable(query.kind, failure)))?,
        };
        let rollouts =
            works.iter().filter(|work| work.meta().is_deleting()).filter_map(|work| maintenance.rollout_of(work));
        Ok(rollouts
            .map(|rollout| (rollout, format!("It has been evicted, and {} has not deleted it yet.", self.cluster)))
            .collect())
    }

    pub(super) async fn preview(&self, sources: &Sources) -> Result<Outlook, Problem> {
        let cluster = &self.cluster;
        let member = Member::find(sources, &self.cluster).await?;
        let rehearsals = evacuation::rehearse(sources, cluster, None).await?;
        let own = || rehearsals.iter().filter_map(|rehearsal| Some((rehearsal.rollout()?, rehearsal)));
        let mut left: BTreeMap<_, _> = own()
            .filter_map(|(rollout, one)| Some((rollout.clone(), evacuation::objection(one, self.force)?)))
            .collect();
        let can_be_forced =
            own().any(|(rollout, one)| left.contains_key(rollout) && !one.has_risk(&[RiskCode::CannotMove]));
        let (workloads, others): (Vec<_>, Vec<_>) =
            own().filter(|(rollout, _)| !left.contains_key(*rollout)).partition(|(_, one)| has_pods(one));
        let staying = Staying::of(&rehearsals, &left);
        left.extend(others.iter().filter_map(|(rollout, one)| Some(((*rollout).clone(), staying.holds(one)?))));
        let moves: Vec<_> = workloads
            .iter()
            .chain(&others)
            .map(|(rollout, _)| (*rollout).clone())
            .filter(|one| !left.contains_key(one))
            .collect();
        let undeleted =
            self.undeleted(sources, &member).await?.into_iter().filter(|(rollout, _)| !moves.contains(rollout));
        for (rollout, why) in undeleted {
            left.entry(rollout).or_insert(why);
        }
        let notes = Vec::from_iter((!moves.is_empty()).then(|| {
            format!(
                "It cordons {cluster}, and evicts up to {} at a time. Each waits until its replacement is ready.",
                text::count(self.at_once, "rollout")
            )
        }));
        let summary = match (moves.len(), left.len()) {
            (0, 0) => format!("Drain {cluster}, which has nothing on it"),
            (moving, 0) => format!("Drain {cluster} of {}", text::count(moving, "rollout")),
            (moving, staying) => {
                format!("Drain {cluster} of {moving} of its {}", text::count(moving + staying, "rollout"))
            }
        };
        let writes = Vec::from_iter(member.set(Door::Closed));
        Ok(Outlook { summary, writes, rehearsals, notes, moves, left, can_be_forced })
    }

    pub(super) async fn run(&self, operator: &Operator, outlook: &Outlook) -> Result<Done, Problem> {
        let cluster = &self.cluster;
        let sources = operator.sources();
        cordon::set(operator, cluster, Door::Closed).await?;
        let member = Member::find(&sources, cluster).await?;
        if !outlook.moves.is_empty() {
            event::record(
                &operator.cluster,
                &operator.user,
                &member.subject(),
                ["drain", "DrainStarted"],
                &outlook.summary,
            )
            .await
            .into_iter()
            .for_each(&*operator.progress);
        }
        let shown: BTreeMap<_, _> = outlook.rehearsals.iter().filter_map(|one| Some((one.rollout()?, one))).collect();
        let moving = outlook.moves.iter().filter_map(|rollout| Some((rollout, *shown.get(rollout)?)));
        let (workloads, others): (Vec<_>, Vec<_>) = moving.partition(|(_, one)| has_pods(one));
        let mut done = Done { left: outlook.left.clone(), ..Done::default() };
        // What was only waiting to be deleted is looked at again at the end.
        done.left.retain(|rollout, _| shown.contains_key(rollout));
        // What runs no pods goes last, and only once nothing that stays may need it.
        for (is_last, batch) in [(false, workloads), (true, others)] {
            let staying = if is_last { Staying::of(&outlook.rehearsals, &done.left) } else { Staying::default() };
            let member = &member;
            let staying = &staying;
            let evacuations: Vec<_> = batch
                .into_iter()
                .map(|(rollout, rehearsal)| async move {
                    let ended = match staying.holds(rehearsal) {
                        Some(why) => Err(why),
                        None => evacuation::run(operator, member, rollout, rehearsal).await,
                    };
                    (rollout, ended)
                })
                .collect();
            let mut evacuations = stream::iter(evacuations).buffer_unordered(self.at_once.max(1));
            while let Some((rollout, ended)) = evacuations.next().await {
                let words = match ended {
                    Ok(()) => {
                        done.moved.push(rollout.clone());
                        format!("{rollout} has left {cluster} ({} of {}).", done.moved.len(), outlook.moves.len())
                    }
                    Err(why) => {
                        done.left.insert(rollout.clone(), why.clone());
                        format!("{rollout} has not been moved. {why}")
                    }
                };
                (operator.progress)(words);
            }
        }
        for rollout in evacuation::rehearse(&sources, cluster, None).await?.iter().filter_map(Rehearsal::rollout) {
            done.moved.retain(|moved| moved != rollout);
            done.left.entry(rollout.clone()).or_insert_with(|| "It was placed there during the drain.".to_owned());
        }
        for (rollout, why) in self.undeleted(&sources, &member).await? {
            done.left.entry(rollout).or_insert(why);
        }
        done.summary = match done.left.len() {
            0 => format!("{cluster} is empty, and stays cordoned."),
            left => format!("{cluster} is not drained: {} left. It stays cordoned.", text::count(left, "rollout")),
        };
        Ok(done)
    }
}
