//! Pause, step and resume. They patch only `paused`, `partition` and the annotation that remembers both.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Figures, How, Preview, Situation};
use crate::{
    api::{
        Amount, Kind, Name, Problem,
        kruise::{CloneSet, Policy, Version},
        pause::Pause,
        text,
    },
    reconcile::action::{Action, Proposal, Reach, Request},
};

/// The settings as they were written before the pause. Null stands for absent.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Saved {
    paused: Value,
    partition: Value,
    /// The highest key that the pause had to create.
    #[serde(skip_serializing_if = "Option::is_none")]
    absent: Option<Block>,
    /// The partition that the last step wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    stepped_to: Option<i32>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Block {
    UpdateStrategy,
    RollingUpdate,
}

/// A pause that rollscope made.
#[derive(Debug, Clone)]
pub struct Hold {
    pub pause: Pause,
    saved: Saved,
}

impl Hold {
    pub fn read(set: &CloneSet) -> Result<Option<Self>, Problem> {
        Pause::read(&set.meta)?.map(|pause| Ok(Self { saved: pause.saved(&set.meta)?, pause })).transpose()
    }

    fn new(set: &CloneSet, request: &Request, reason: &str) -> Self {
        let written = set.version.settings_in(&set.strategy);
        let absent = if set.strategy.is_null() {
            Some(Block::UpdateStrategy)
        } else {
            written.is_null().then_some(Block::RollingUpdate)
        };
        let saved = Saved {
            paused: written["paused"].clone(),
            partition: written["partition"].clone(),
            absent,
            stepped_to: None,
        };
        Self { pause: Pause::new(Value::Null, &request.by, reason, request.now), saved }
    }

    /// The partition that `resume` puts back, and below which no step goes.
    fn floor(&self) -> Amount {
        Amount::deserialize(&self.saved.partition).unwrap_or(Amount::Count(0))
    }

    pub fn is_stepped(&self) -> bool {
        self.saved.stepped_to.is_some()
    }

    fn owns_partition(&self, set: &CloneSet) -> bool {
        set.settings.partition == self.saved.stepped_to.map_or(self.floor(), Amount::Count)
    }

    /// Whether the settings are still as rollscope left them.
    pub fn is_intact(&self, set: &CloneSet) -> bool {
        self.owns_partition(set) && (set.settings.paused || self.is_stepped())
    }

    fn patch(mut self, set: &CloneSet, settings: Value) -> Value {
        self.pause.restore = json!(self.saved);
        json!({"metadata": Pause::metadata_patch(Some(&self.pause)), "spec": set.writable_version.spec_with(settings)})
    }
}

/// The situation as it would be after `resume`.
pub fn resumed<'a>(situation: &Situation<'a>) -> Situation<'a> {
    let mut resumed = situation.clone();
    resumed.settings.paused = false;
    resumed.settings.partition = own_partition(situation.set);
    resumed
}

/// The partition that the set's owner chose, whatever a step has put in its place.
pub fn own_partition(set: &CloneSet) -> Amount {
    Hold::read(set)
        .ok()
        .flatten()
        .filter(|hold| hold.owns_partition(set))
        .map_or(set.settings.partition, |hold| hold.floor())
}

pub fn propose(situation: &Situation, request: &Request) -> Result<Proposal, Problem> {
    let set = situation.set;
    if set.meta.is_deleting() {
        return Err(Problem::new(format!("{} is being deleted", name(set)), "there is no update left to act on"));
    }
    let hold = Hold::read(set)?;
    let mut proposal = match &request.action {
        Action::Pause { reason } => pause(set, hold, request, reason),
        Action::Step(reach) => step(situation, hold, request, reach)?,
        Action::Resume => resume(set, hold),
        Action::Approve => {
            return Err(Problem::new(
                "a CloneSet has no approvals",
                format!("use `rollscope step {}`, or `resume`", name(set)),
            ));
        }
    };
    if set.is_propagated() && !proposal.writes.is_empty() {
        proposal.notes.insert(
            0,
            "Karmada manages this set and will overwrite the change: act on its template on the Karmada API server."
                .to_owned(),
        );
    }
    Ok(proposal)
}

fn name(set: &CloneSet) -> String {
    format!("cloneset/{}", set.meta.key())
}

fn pause(set: &CloneSet, hold: Option<Hold>, request: &Request, reason: &str) -> Proposal {
    let mut hold = match hold.filter(|hold| hold.is_intact(set)) {
        Some(hold) if set.settings.paused => {
            return Proposal::new(
                Kind::CloneSet,
                &set.meta,
                format!("{} is already paused {}", name(set), hold.pause.attribution()),
            );
        }
        Some(stepped) => stepped,
        None => Hold::new(set, request, reason),
    };
    if !reason.is_empty() {
        (hold.pause.by, hold.pause.reason) = (request.by.clone(), reason.to_owned());
    }
    let mut proposal = Proposal::new(Kind::CloneSet, &set.meta, format!("Pause {}", name(set)));
    proposal.writes.push(set.patch(hold.patch(set, json!({"paused": true})), "stop picking pods to update"));
    let finishing = if set.is_run_by_rollscope {
        "Updates in place that have begun"
    } else {
        "The updates of pods that have already been picked"
    };
    proposal.notes.push(format!("{finishing} still finish."));
    proposal
        .notes
        .push("Scaling goes on, and pods that it creates get the new revision once the partition is met.".to_owned());
    if !set.settings.max_surge.is_zero() && !set.is_run_by_rollscope {
        let surge = text::count(set.settings.max_surge.rounded_up(set.replicas).try_into().unwrap_or(0), "pod");
        proposal
            .notes
            .push(format!("Kruise's controller ends a surge on a pause, by deleting up to {surge}, old ones first."));
    }
    proposal
}

/// How many more pods the budget lets go at once, or why none can.
pub fn room(resumed: &Situation) -> Result<usize, Problem> {
    let (set, decision) = (resumed.set, resumed.choose());
    let (figures, why) = (decision.figures, format!("see why with `rollscope why {}`", name(set)));
    if figures.to_update() == 0 && figures.old > 0 && figures.partition > 0 {
        let cause = format!(
            "{} has reached its own partition of {}, and a step never goes below that",
            name(set),
            resumed.settings.partition
        );
        return Err(Problem::new(cause, format!("lower it with `{}`", partition_command(set, figures.partition - 1))));
    }
    if figures.to_update() == 0 {
        return Err(Problem::new(
            format!("{} has no pod left to update", name(set)),
            format!("end the pause with `rollscope resume {}`", name(set)),
        ));
    }
    if set.policy == Policy::OnDelete {
        return Err(Problem::new(format!("{} updates a pod only when someone deletes it", name(set)), why));
    }
    if let Some(How::Refused(obstacle)) = decision.picks.last().map(|pick| &pick.how) {
        return Err(Problem::new(format!("the policy is InPlaceOnly, and {obstacle}"), why));
    }
    let unused_surge = (figures.surge() - (figures.active - figures.replicas).max(0)).max(0);
    match (decision.picks.len() as i64 + unused_surge).min(figures.to_update()).try_into() {
        Ok(room @ 1..) => Ok(room),
        _ => Err(Problem::new(
            format!(
                "the budget of {} lets no pod go now: {} unavailable of {} allowed",
                name(set),
                figures.down,
                figures.budget().max(0)
            ),
            why,
        )),
    }
}

pub fn partition_command(set: &CloneSet, partition: i64) -> String {
    let (version, meta) = (set.writable_version, &set.meta);
    let patch = json!({"spec": version.spec_with(json!({"partition": partition}))});
    format!(
        "kubectl patch clonesets.{}.apps.kruise.io {} -n {} --type merge -p '{patch}'",
        version.word(),
        meta.name,
        meta.namespace
    )
}

fn step(situation: &Situation, hold: Option<Hold>, request: &Request, reach: &Reach) -> Result<Proposal, Problem> {
    let (set, figures) = (situation.set, Figures::of(situation));
    let hold = hold.filter(|hold| hold.is_intact(set));
    let mut after = resumed(situation);
    let room = room(&after);
    if hold.is_none() && !set.settings.paused && figures.to_update() > 0 {
        return Err(Problem::new(
            format!("{} is not paused", name(set)),
            format!("pause it first with `rollscope pause {}`", name(set)),
        ));
    }
    if !set.is_observed() {
        let cause =
            format!("the controller has not yet seen the latest change to {}, so pods may still be moving", name(set));
        return Err(Problem::new(
            cause,
            "try again in a moment; if this lasts, check that a CloneSet controller is running",
        ));
    }
    let room = room?;
    if !set.settings.paused && figures.to_update() > 0 {
        return Err(Problem::new(
            "the last step is still under way",
            format!("follow it with `rollscope {}`", name(set)),
        ));
    }
    let wanted = match reach {
        Reach::One => 1,
        Reach::Wave => room,
        Reach::Only(pods) => pods.len().clamp(1, room),
    };
    let partition = i32::try_from(figures.replicas - figures.new - wanted as i64).unwrap_or(0);
    after.settings.partition = Amount::Count(partition);
    let moves: Vec<Name> = Preview::of(&after, 1, |_| false).moves.into_iter().map(|(_, pod)| pod).collect();
    if matches!(reach, Reach::Only(pods) if pods.len() != moves.len() || !pods.iter().all(|pod| moves.contains(pod))) {
        let cause =
            format!("a CloneSet picks its own pods within its budget, and next is {}", text::some_of(&moves, 5));
        return Err(Problem::new(cause, "step without naming pods, or change the set's priorityStrategy"));
    }
    let mut hold = hold.unwrap_or_else(|| Hold::new(set, request, ""));
    hold.saved.stepped_to = Some(partition);
    let pods = if moves.is_empty() { text::count(wanted, "pod") } else { text::some_of(&moves, 3) };
    let mut proposal = Proposal::new(
        Kind::CloneSet,
        &set.meta,
        format!("Update {pods} to revision {}", situation.revisions.update_hash),
    );
    let patch = hold.patch(set, json!({"paused": false, "partition": partition}));
    proposal.writes.push(set.patch(patch, format!("unpause, with a partition of {partition}")));
    proposal.moves = moves;
    proposal.notes.push(format!(
        "Only the partition holds the set after this: a new template would roll out to {}, and pods added by scaling get the new revision.",
        text::count((figures.replicas - i64::from(partition)).try_into().unwrap_or(0), "pod")
    ));
    Ok(proposal)
}

fn resume(set: &CloneSet, hold: Option<Hold>) -> Proposal {
    let mut proposal = Proposal::new(Kind::CloneSet, &set.meta, format!("Resume {}", name(set)));
    let (mut patch, mut settings) = (json!({}), json!({}));
    let mut partition = set.settings.partition;
    if set.settings.paused {
        settings["paused"] = false.into();
    }
    match &hold {
        None if !set.settings.paused => proposal.summary = format!("{} is not paused", name(set)),
        None => {}
        Some(hold) if hold.is_intact(set) => {
            settings["paused"] = hold.saved.paused.as_bool().map(|_| false).into();
            if hold.is_stepped() {
                (settings["partition"], partition) = (hold.saved.partition.clone(), hold.floor());
            }
        }
        Some(_) => {
            proposal.notes.push("Someone has changed the settings since the pause, so their values stay.".to_owned())
        }
    }
    if settings != json!({}) {
        let created = hold.as_ref().filter(|hold| hold.is_intact(set)).and_then(|hold| hold.saved.absent);
        patch["spec"] = match created.filter(|_| is_only_ours(&set.strategy)) {
            Some(Block::UpdateStrategy) => json!({"updateStrategy": null}),
            Some(Block::RollingUpdate) => Version::Beta.spec_with(Value::Null),
            None => set.writable_version.spec_with(settings),
        };
    }
    if hold.is_some() {
        patch["metadata"] = Pause::metadata_patch(None);
    }
    if patch != json!({}) {
        proposal.writes.push(set.patch(patch, "let the update go on"));
    }
    let kept = Figures::kept_by(partition, set.replicas);
    if kept > 0 {
        proposal.notes.push(format!(
            "Its own partition of {partition} stays, and keeps {kept} of {} pods from updating.",
            set.replicas
        ));
    }
    proposal
}

/// Whether a strategy holds nothing but what a pause wrote, and what the CRD defaulted as it did.
fn is_only_ours(strategy: &Value) -> bool {
    strategy.as_object().into_iter().flatten().all(|(key, value)| match key.as_str() {
        "paused" | "partition" => true,
        "rollingUpdate" => is_only_ours(value),
        "type" | "podUpdatePolicy" => value == "RollingUpdate" || value == "ReCreate",
        _ => false,
    })
}
