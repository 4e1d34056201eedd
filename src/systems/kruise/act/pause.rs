//! Pause, step and resume. They patch only `paused`, `partition` and the annotation that remembers both.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::step;
use crate::{
    api::{
        Amount, Command, Kind, Problem, command,
        kruise::{CloneSet, Version},
        next_step,
        pause::Pause,
        text,
    },
    rollout::{Action, Proposal, Request},
    systems::kruise::decide::{Figures, Situation},
};

/// The settings as they were written before the pause. Null stands for absent.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Saved {
    paused: Value,
    partition: Value,
    /// The highest key that the pause had to create.
    #[serde(skip_serializing_if = "Option::is_none")]
    absent: Option<Block>,
    /// The partition that the last step wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) stepped_to: Option<i32>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Block {
    UpdateStrategy,
    RollingUpdate,
}

/// A pause that rollscope made.
#[derive(Debug, Clone)]
pub struct PauseRecord {
    pub pause: Pause,
    pub(super) saved: Saved,
}

impl PauseRecord {
    pub fn read(set: &CloneSet) -> Result<Option<Self>, Problem> {
        Pause::read(&set.meta)?.map(|pause| Ok(Self { saved: pause.saved(&set.meta)?, pause })).transpose()
    }

    pub(super) fn new(set: &CloneSet, request: &Request, reason: &str) -> Self {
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

    pub(super) fn patch(mut self, set: &CloneSet, settings: Value) -> Value {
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
    PauseRecord::read(set)
        .ok()
        .flatten()
        .filter(|record| record.owns_partition(set))
        .map_or(set.settings.partition, |record| record.floor())
}

pub fn propose(situation: &Situation, request: &Request) -> Result<Proposal, Problem> {
    let set = situation.set;
    if set.meta.is_deleting() {
        return Err(Problem::new(format!("{} is being deleted", name(set)), "there is no update left to act on"));
    }
    let record = PauseRecord::read(set)?;
    let mut proposal = match &request.action {
        Action::Pause { reason } => pause(set, record, request, reason),
        Action::Step(size) => step::propose(situation, record, request, size)?,
        Action::Resume => resume(set, record),
        Action::Approve => {
            return Err(Problem::new(
                "a CloneSet has no approvals",
                next_step!["use ", command!("rollscope step {}", name(set)), ", or `resume`"],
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

pub(super) fn name(set: &CloneSet) -> String {
    format!("cloneset/{}", set.meta.key())
}

fn pause(set: &CloneSet, record: Option<PauseRecord>, request: &Request, reason: &str) -> Proposal {
    let mut record = match record.filter(|record| record.is_intact(set)) {
        Some(record) if set.settings.paused => {
            return Proposal::new(
                Kind::CloneSet,
                &set.meta,
                format!("{} is already paused {}", name(set), record.pause.attribution()),
            );
        }
        Some(stepped) => stepped,
        None => PauseRecord::new(set, request, reason),
    };
    if !reason.is_empty() {
        (record.pause.by, record.pause.reason) = (request.by.clone(), reason.to_owned());
    }
    let mut proposal = Proposal::new(Kind::CloneSet, &set.meta, format!("Pause {}", name(set)));
    proposal.writes.push(set.patch(record.patch(set, json!({"paused": true})), "stop picking pods to update"));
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

pub fn partition_command(set: &CloneSet, partition: i64) -> Command {
    let (version, meta) = (set.writable_version, &set.meta);
    let patch = json!({"spec": version.spec_with(json!({"partition": partition}))});
    command!(
        "kubectl patch clonesets.{}.apps.kruise.io {} -n {} --type merge -p {}",
        version.word(),
        meta.name,
        meta.namespace,
        patch
    )
}

fn resume(set: &CloneSet, record: Option<PauseRecord>) -> Proposal {
    let mut proposal = Proposal::new(Kind::CloneSet, &set.meta, format!("Resume {}", name(set)));
    let (mut patch, mut settings) = (json!({}), json!({}));
    let mut partition = set.settings.partition;
    if set.settings.paused {
        settings["paused"] = false.into();
    }
    match &record {
        None if !set.settings.paused && partition.rounded_up(100) > 0 => {
            let release = partition_command(set, 0);
            proposal.summary = format!("{} has no pause to lift, only its own partition: `{release}`", name(set));
        }
        None if !set.settings.paused => proposal.summary = format!("{} is not paused", name(set)),
        None => {}
        Some(record) if record.is_intact(set) => {
            settings["paused"] = record.saved.paused.as_bool().map(|_| false).into();
            if record.is_stepped() {
                (settings["partition"], partition) = (record.saved.partition.clone(), record.floor());
            }
        }
        Some(_) => {
            proposal.notes.push("Someone has changed the settings since the pause, so their values stay.".to_owned())
        }
    }
    if settings != json!({}) {
        let created = record.as_ref().filter(|record| record.is_intact(set)).and_then(|record| record.saved.absent);
        patch["spec"] = match created.filter(|_| is_only_ours(&set.strategy)) {
            Some(Block::UpdateStrategy) => json!({"updateStrategy": null}),
            Some(Block::RollingUpdate) => Version::Beta.spec_with(Value::Null),
            None => set.writable_version.spec_with(settings),
        };
    }
    if record.is_some() {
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
