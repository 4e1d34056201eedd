//! Pause and resume. They patch only `paused`, `partition` and the annotation that remembers both.

use serde_json::{Value, json};

use super::{PauseRecord, record::Block};
use crate::{
    api::{
        Command, Kind, command,
        kruise::{CloneSet, Version},
        pause::{Pause, PauseNote},
        text,
    },
    rollout::{FieldChange, Proposal, Request},
    systems::kruise::decide::PodCounts,
};

pub fn pause(set: &CloneSet, record: Option<PauseRecord>, request: &Request, note: &PauseNote) -> Proposal {
    let record = match record.filter(|record| record.is_intact(set)) {
        Some(record) if set.settings.paused => {
            return Proposal::new(
                Kind::CloneSet,
                &set.meta,
                format!("{} is already paused {}", set.reference(), record.pause.signature()),
            );
        }
        Some(stepped) => stepped,
        // Lifting the tag would lift the owner's own pause.
        None if set.settings.paused && !note.tag.is_empty() => {
            return Proposal::new(
                Kind::CloneSet,
                &set.meta,
                format!("{} is already paused, and not by rollscope", set.reference()),
            );
        }
        None => PauseRecord::new(set, request, note),
    };
    let mut proposal = Proposal::new(Kind::CloneSet, &set.meta, format!("Pause {}", set.reference()));
    proposal.writes.push(set.patch(record.patch(set, json!({"paused": true})), "stop picking pods to update"));
    proposal.changes.push(FieldChange::setting("paused", false, true));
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
    let version = set.writable_version;
    let meta = &set.meta;
    let patch = json!({"spec": version.spec_with(json!({"partition": partition}))});
    command!(
        "kubectl patch clonesets.{}.apps.kruise.io {} -n {} --type merge -p {}",
        version.word(),
        meta.name,
        meta.namespace,
        patch
    )
}

pub fn resume(set: &CloneSet, record: Option<PauseRecord>) -> Proposal {
    let mut proposal = Proposal::new(Kind::CloneSet, &set.meta, format!("Resume {}", set.reference()));
    let mut patch = json!({});
    let mut settings = json!({});
    let mut partition = set.settings.partition;
    if set.settings.paused {
        settings["paused"] = false.into();
    }
    match &record {
        None if !set.settings.paused && partition.rounded_up(100) > 0 => {
            let release = partition_command(set, 0);
            proposal.summary = format!("{} has no pause to lift, only its own partition: `{release}`", set.reference());
        }
        None if !set.settings.paused => proposal.summary = format!("{} is not paused", set.reference()),
        None => {}
        Some(record) if record.is_intact(set) => {
            settings["paused"] = record.saved.paused.as_bool().map(|_| false).into();
            if record.is_stepped() {
                settings["partition"] = record.saved.partition.clone();
                partition = record.floor();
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
    proposal.changes.extend(set.settings.paused.then(|| FieldChange::setting("paused", true, false)));
    proposal.changes.extend(
        (partition != set.settings.partition)
            .then(|| FieldChange::setting("partition", set.settings.partition, partition)),
    );
    let kept = PodCounts::kept_by(partition, set.replicas);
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
