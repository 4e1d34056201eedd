//! What holds a set back, apart from its pods' own troubles.

use super::{analysis::Analysis, pod_causes, undo::undo_command};
use crate::{
    api::{ConditionStatus, command, kruise::Policy, next_step, secrets, text},
    rollout::{Cause, Code, Severity},
    systems::kruise::{
        act,
        decide::{How, Step},
    },
};

/// Most important first.
pub fn of(analysis: &Analysis) -> Vec<Cause> {
    let mut causes: Vec<_> = [deleting, idle, in_place_refused].into_iter().filter_map(|rule| rule(analysis)).collect();
    causes.extend(pod_causes::of(analysis));
    causes.extend([on_delete, budget, overridden, held, propagated].into_iter().filter_map(|rule| rule(analysis)));
    causes.extend(reported(analysis));
    causes.sort_by_key(|cause| cause.severity);
    causes
}

fn deleting(analysis: &Analysis) -> Option<Cause> {
    let meta = &analysis.set.meta;
    let since = Some(meta.deletion_timestamp?);
    let severity = if analysis.is_overdue(since) { Severity::Blocking } else { Severity::Note };
    let next = format!("if it stays, see who holds its finalizers: {}", text::some_of(&meta.finalizers, 4));
    Some(Cause::new(Code::Deleting, severity, "the set is being deleted", next).since(since))
}

fn idle(analysis: &Analysis) -> Option<Cause> {
    let set = analysis.set;
    let next = next_step![
        "check Kruise's controller with ",
        command!("kubectl get pods -n kruise-system"),
        " and the set's events; where none runs, ",
        command!("rollscope control --reconcile cloneset"),
        " does its job"
    ];
    let Some(since) = analysis.idle_since() else {
        let since =
            set.meta.managers.edited.filter(|_| !set.is_observed() && analysis.is_overdue(set.meta.managers.edited))?;
        return Some(
            Cause::new(Code::ControllerIdle, Severity::Warning, "no controller has seen the latest change", next)
                .since(Some(since)),
        );
    };
    let (counted, seen) = (set.status.counters.replicas, analysis.decision.figures.active);
    let figures = if counted == seen {
        String::new()
    } else {
        format!("the status counts {counted} pods, and {seen} were found")
    };
    let title = format!("no controller has acted, although it is time to {}", due(analysis));
    Some(Cause::new(Code::ControllerIdle, Severity::Blocking, title, next).saying(figures).since(Some(since)))
}

fn in_place_refused(analysis: &Analysis) -> Option<Cause> {
    let pick = analysis.decision.picks.last()?;
    let How::Refused(in_place_blocker) = &pick.how else { return None };
    let back =
        analysis.previous_revision().map(|revision| next_step![", or go back with ", undo_command(analysis, revision)]);
    let next = next_step!["set the policy to InPlaceIfPossible so that pods are recreated", back];
    let title = format!("the policy is InPlaceOnly, and {in_place_blocker}");
    Some(Cause::new(Code::InPlaceImpossible, Severity::Blocking, title, next).on(vec![pick.pod.meta.name.clone()]))
}

fn on_delete(analysis: &Analysis) -> Option<Cause> {
    let decision = &analysis.decision;
    let first = decision
        .waiting
        .first()
        .filter(|_| analysis.set.policy == Policy::OnDelete && decision.figures.to_update() > 0)?;
    let title =
        format!("the strategy is OnDelete: {} to be deleted by hand", text::count(decision.waiting.len(), "old pod"));
    let next = next_step![
        "delete them one at a time, starting with ",
        analysis.kubectl(command!("delete pod"), &first.meta.name)
    ];
    Some(Cause::new(Code::OnDelete, Severity::Blocking, title, next))
}

fn budget(analysis: &Analysis) -> Option<Cause> {
    let (figures, settings) = (analysis.decision.figures, analysis.inputs.settings);
    let wanted = figures.to_update() > 0 && !settings.paused && analysis.set.policy != Policy::OnDelete;
    if !wanted || !analysis.decision.picks.is_empty() || analysis.has_moves() {
        return None;
    }
    if figures.max_unavailable + figures.max_surge == 0 {
        let next = "raise maxUnavailable or maxSurge in the set's updateStrategy";
        return Some(Cause::new(
            Code::BudgetZero,
            Severity::Blocking,
            "maxUnavailable and maxSurge are both 0, so no pod may go",
            next,
        ));
    }
    let recovering = analysis.down.iter().any(|down| {
        down.progress.timer().is_some() || (down.progress.is_in_flight() && !analysis.is_overdue(down.since))
    });
    (!recovering).then(|| {
        let title =
            format!("the budget is used up: {} unavailable of {} allowed", figures.down, figures.budget().max(0));
        let next = next_step![
            "mend those pods, or try a larger budget with ",
            analysis.rollscope("plan").and(command!("--max-unavailable {}", figures.down + 1))
        ];
        Cause::new(Code::BudgetExhausted, Severity::Warning, title, next).on(analysis
            .down
            .iter()
            .map(|down| down.pod.meta.name.clone())
            .collect())
    })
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
    let title = format!("the pause {} no longer holds: someone has changed the settings", record.pause.attribution());
    let next = next_step![
        "stop whatever syncs the set, then ",
        analysis.rollscope("pause"),
        "; or drop the record with ",
        analysis.rollscope("resume")
    ];
    Some(Cause::new(Code::PauseOverridden, Severity::Warning, title, next))
}

fn held(analysis: &Analysis) -> Option<Cause> {
    let (set, figures) = (analysis.set, analysis.decision.figures);
    if analysis.is_paused() {
        let record = analysis.intact_pause();
        let title = record.map_or_else(
            || "paused in its updateStrategy".to_owned(),
            |record| format!("paused {}", record.pause.attribution()),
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
        let next = next_step!["to update the rest, ", act::partition_command(set, 0)];
        Cause::new(Code::AtPartition, Severity::Note, title, next)
            .saying(format!("the partition keeps {} of {} pods on an old revision", figures.old, figures.replicas))
    })
}

fn propagated(analysis: &Analysis) -> Option<Cause> {
    (analysis.set.is_propagated() && analysis.decision.figures.old > 0).then(|| {
        let next = "pause or change its template on the Karmada API server, where a partition applies to each cluster";
        Cause::new(
            Code::KarmadaManaged,
            Severity::Note,
            "Karmada manages this set, and overwrites changes made here",
            next,
        )
    })
}

/// Kruise never clears its failure conditions, so each counts only while its symptom lasts.
fn reported(analysis: &Analysis) -> impl Iterator<Item = Cause> {
    let figures = analysis.decision.figures;
    let stalled = analysis.has_moves();
    let suspects = [
        (
            "FailedScale",
            ConditionStatus::True,
            stalled && figures.active != figures.replicas + figures.surge(),
            Code::ScaleFailed,
            "the controller failed to create or delete a pod",
        ),
        (
            "FailedUpdate",
            ConditionStatus::True,
            stalled && figures.to_update() > 0,
            Code::UpdateFailed,
            "the controller failed to update a pod",
        ),
        (
            "Progressing",
            ConditionStatus::False,
            figures.old + figures.down > 0,
            Code::DeadlineExceeded,
            "the update has passed its progressDeadlineSeconds",
        ),
    ];
    suspects.into_iter().filter_map(|(name, status, lasts, code, title)| {
        let condition = analysis.set.status.condition(name).filter(|condition| lasts && condition.status == status)?;
        // A write that lost a race is tried again at once, and is no failure.
        if condition.message.contains("the object has been modified") {
            return None;
        }
        let next = next_step![
            "read its events with ",
            analysis.kubectl(command!("describe cloneset"), &analysis.set.meta.name)
        ];
        Some(
            Cause::new(code, Severity::Warning, title, next)
                .saying(secrets::shown_message("", &condition.message))
                .since(condition.last_transition_time),
        )
    })
}

/// What the plan calls for, worded to follow "about to" or "it is time to".
pub fn due(analysis: &Analysis) -> String {
    let steps = &analysis.decision.steps;
    let is_update = |step: &&Step| matches!(step, Step::UpdateInPlace(_) | Step::Recreate(..));
    let Some(first) = steps.iter().find(is_update).or(steps.first()) else {
        return "record the new revision".to_owned();
    };
    let alike = steps.iter().filter(|step| std::mem::discriminant(*step) == std::mem::discriminant(first)).count();
    let pods =
        first.pod().filter(|_| alike == 1).map_or_else(|| text::count(alike, "pod"), |pod| pod.meta.name.to_string());
    match first {
        Step::Create { .. } => format!("create {pods}"),
        Step::Delete(..) => format!("delete {pods}"),
        Step::Enter(_, state) => format!("move {pods} to {}", state.word()),
        Step::OpenGate(..) => format!("open the readiness gate of {pods}"),
        Step::DropGrace(_) | Step::EndGrace(_) => format!("end the grace period of {pods}"),
        Step::Recreate(..) => format!("recreate {pods}"),
        Step::NextBatch(_) | Step::UpdateInPlace(_) => format!("update {pods} in place"),
    }
}
