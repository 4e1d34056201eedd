//! A pause or a partition, and the ways in which it does not hold.

use super::{analysis::Analysis, owners, undo::undo_command};
use crate::{
    api::{next_step, text},
    rollout::{Cause, Code, Severity},
    systems::kruise::act,
};

pub fn of(analysis: &Analysis) -> Vec<Cause> {
    let owner = owners::kruise_rollout(analysis.set);
    let raised = if owner.is_none() { raised(analysis) } else { None };
    // Our usual advice would skip the Rollout's steps, or spread what someone is trying to take back.
    let held = held(analysis).map(|held| match (&owner, &raised) {
        (Some(owner), _) => {
            Cause { title: format!("{}; {}", held.title, owner.title), next: owner.next.clone(), ..held }
        }
        (_, Some(_)) if held.code == Code::AtPartition => {
            Cause { next: "do not lower it while the template is the one to take back".into(), ..held }
        }
        _ => held,
    });
    [overridden(analysis), surged(analysis), raised, held, owner].into_iter().flatten().collect()
}

/// `paused` stops updates and deletions, but the surge pods that were made keep running.
pub fn surged(analysis: &Analysis) -> Option<Cause> {
    let figures = analysis.decision.figures;
    let surge = (figures.active - figures.replicas).min(figures.new);
    let pods = analysis.inputs.pods.iter().filter(|pod| analysis.inputs.is_updated(pod));
    (analysis.set.settings.paused && figures.old > 0 && surge > 0).then(|| {
        let count = text::count(surge.try_into().unwrap_or(0), "surge pod");
        let back = analysis
            .previous_revision()
            .map(|revision| next_step!["; to take them out, go back with ", undo_command(analysis, revision)]);
        let next = next_step!["they take traffic once they are ready", back];
        Cause::new(
            Code::PauseLeaked,
            Severity::Warning,
            format!("the new revision runs on {count} despite the pause"),
            next,
        )
        .on(pods.map(|pod| pod.meta.name.clone()).collect())
    })
}

fn raised(analysis: &Analysis) -> Option<Cause> {
    let set = analysis.set;
    let figures = analysis.decision.figures;
    let is_unfinished = set.status.current_revision != set.status.update_revision;
    let is_raised = figures.new > figures.replicas - figures.partition && figures.active <= figures.replicas;
    if !is_unfinished || !is_raised || figures.partition <= 0 {
        return None;
    }
    let previous = analysis.previous_revision()?;
    let count = text::count(figures.new.try_into().unwrap_or(0), "updated pod");
    let verb = if figures.new == 1 { "stays" } else { "stay" };
    let title = format!("{count} {verb} updated");
    let next = next_step![
        "to go back, restore the old template with ",
        undo_command(analysis, previous),
        ", and only then ",
        act::partition_command(set, 0)
    ];
    Some(
        Cause::new(Code::PartitionRaised, Severity::Warning, title, next)
            .saying("Raising the partition rolls no pod back."),
    )
}

fn overridden(analysis: &Analysis) -> Option<Cause> {
    let record = match &analysis.record {
        Err(problem) => {
            return Some(Cause::new(Code::PauseUnreadable, Severity::Warning, &problem.cause, &problem.next));
        }
        Ok(record) => {
            record.as_ref().filter(|record| !record.is_intact(analysis.set) && !analysis.set.settings.paused)?
        }
    };
    let title = format!("the pause {} no longer holds: someone has changed the settings", record.pause.signature());
    let next = next_step![
        "stop whatever syncs the set, then ",
        analysis.rollscope("pause"),
        "; or drop the record with ",
        analysis.rollscope("resume")
    ];
    Some(Cause::new(Code::PauseOverridden, Severity::Warning, title, next))
}

fn held(analysis: &Analysis) -> Option<Cause> {
    let set = analysis.set;
    let figures = analysis.decision.figures;
    if analysis.is_paused() {
        let record = analysis.intact_pause();
        let title = record.map_or_else(
            || "paused in its updateStrategy".to_owned(),
            |record| format!("paused {}", record.pause.signature()),
        );
        let next = next_step![
            analysis.rollscope("step"),
            " updates one more pod, and ",
            analysis.rollscope("resume"),
            " the rest"
        ];
        let next =
            if figures.old == 0 { next_step!["no old pod is left: ", analysis.rollscope("resume")] } else { next };
        let leak = if set.settings.paused {
            String::new()
        } else {
            format!(
                "after a step only the partition of {} holds it, so a new template would roll out",
                figures.partition
            )
        };
        return Some(
            Cause::new(Code::Paused, Severity::Note, title, next)
                .saying(leak)
                .since(record.map(|record| record.pause.at)),
        );
    }
    analysis.is_at_partition().then(|| {
        let title = format!("held at its partition of {}", set.settings.partition);
        let next = next_step![
            "a partition is often someone's canary; once it has passed, update the rest with ",
            act::partition_command(set, 0)
        ];
        Cause::new(Code::AtPartition, Severity::Note, title, next)
            .saying(format!("the partition keeps {} of {} pods on an old revision", figures.old, figures.replicas))
    })
}
