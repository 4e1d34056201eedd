//! What holds a set back, apart from its pods' own troubles.

use super::{analysis::Analysis, claims, disruption, holds, pod_causes, progress::Progress, undo::undo_command};
use crate::{
    api::{ConditionStatus, command, kruise::Policy, next_step, secrets, text},
    rollout::{Cause, Code, Severity},
    systems::kruise::decide::{How, Step},
};

/// Most important first.
pub fn of(analysis: &Analysis) -> Vec<Cause> {
    let mut failures: Vec<_> = reported(analysis).collect();
    let standstill = idle(analysis).filter(|_| !only_newer_releases_move(analysis)).map(|idle| {
        let explained = disruption::blocking(analysis, &idle).or_else(|| refusal(analysis, &idle, &mut failures));
        explained.unwrap_or(idle)
    });
    let limit = scale_limit(analysis);
    let budget = if limit.is_none() { budget(analysis) } else { None };
    let mut causes: Vec<_> =
        [deleting(analysis), standstill, in_place_refused(analysis), limit].into_iter().flatten().collect();
    causes.extend(pod_causes::of(analysis));
    causes.extend([on_delete(analysis), budget].into_iter().flatten());
    causes.extend(holds::of(analysis));
    causes.extend(propagated(analysis));
    causes.extend(claims::too_small(analysis));
    causes.extend(failures);
    causes.sort_by_key(|cause| cause.severity);
    causes
}

/// Older releases of Kruise leave a pod in `PreparingUpdate` after a rollback, and keep the surge of a paused set.
fn only_newer_releases_move(analysis: &Analysis) -> bool {
    let steps = &analysis.decision.steps;
    let is_optional = |step: &Step| match step {
        Step::Enter(pod, _) => matches!(analysis.progress(pod), Progress::NothingToUpdate),
        Step::Delete(..) => holds::surged(analysis).is_some(),
        _ => false,
    };
    !steps.is_empty() && steps.iter().all(is_optional)
}

/// A controller that tries and is refused is not idle. Takes the failure that says so out of `failures`.
fn refusal(analysis: &Analysis, idle: &Cause, failures: &mut Vec<Cause>) -> Option<Cause> {
    let named_in = |cause: &Cause| analysis.family.inactive.iter().find(|pod| cause.message.contains(&*pod.meta.name));
    let at = failures.iter().position(|cause| {
        cause.code != Code::DeadlineExceeded && (cause.since >= idle.since || named_in(cause).is_some())
    })?;
    let failure = Cause { severity: Severity::Blocking, ..failures.remove(at) };
    let Some(pod) = named_in(&failure).filter(|pod| pod.meta.is_deleting()) else {
        return Some(Cause {
            title: format!("{}: {}", failure.title, text::shorten(&failure.message, 100)),
            ..failure
        });
    };
    let name = &pod.meta.name;
    let title = format!("the controller is refused a new pod, as {name} is still terminating and has its name");
    let next = next_step![
        "see what holds that pod, such as a finalizer or a lost node: ",
        analysis.kubectl(command!("describe pod"), name)
    ];
    Some(Cause { title, next, ..failure.on(vec![name.clone()]) })
}

fn scale_limit(analysis: &Analysis) -> Option<Cause> {
    let figures = analysis.decision.figures;
    let limit = analysis.set.scale_max_unavailable?;
    let is_held =
        figures.active < figures.replicas + figures.surge() && figures.lost >= limit.rounded_up(figures.replicas);
    let pods: Vec<_> = analysis.down.iter().map(|down| down.pod.meta.name.clone()).collect();
    let title = format!(
        "scaleStrategy.maxUnavailable is {limit} and {} is unavailable, which keeps it at {} of {} pods",
        if pods.is_empty() { "no pod".to_owned() } else { text::one_or_count(&pods, "pod") },
        figures.active,
        figures.replicas
    );
    let next = "fix what is unavailable, or raise spec.scaleStrategy.maxUnavailable";
    (is_held && !analysis.has_moves() && !is_recovering(analysis))
        .then(|| Cause::new(Code::ScaleLimit, Severity::Blocking, title, next).on(pods))
}

fn is_recovering(analysis: &Analysis) -> bool {
    analysis.down.iter().any(|down| {
        down.progress.timer().is_some() || (down.progress.is_in_flight() && !analysis.is_overdue(down.since))
    })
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
        if set.is_observed() || !analysis.is_overdue(set.meta.managers.edited) {
            return None;
        }
        let since = set.meta.managers.edited?;
        return Some(
            Cause::new(Code::ControllerIdle, Severity::Warning, "no controller has seen the latest change", next)
                .since(Some(since)),
        );
    };
    let counted = set.status.counters.replicas;
    let seen = analysis.decision.figures.active;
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
    if analysis.set.policy != Policy::OnDelete || decision.figures.to_update() <= 0 {
        return None;
    }
    let first = decision.waiting.first()?;
    let title =
        format!("the strategy is OnDelete: {} to be deleted by hand", text::count(decision.waiting.len(), "old pod"));
    let next = next_step![
        "delete them one at a time, starting with ",
        analysis.kubectl(command!("delete pod"), &first.meta.name)
    ];
    Some(Cause::new(Code::OnDelete, Severity::Blocking, title, next))
}

fn budget(analysis: &Analysis) -> Option<Cause> {
    let figures = analysis.decision.figures;
    let settings = analysis.inputs.settings;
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
    (!is_recovering(analysis)).then(|| {
        let title =
            format!("the budget is used up: {} unavailable of {} allowed", figures.down, figures.budget().max(0));
        let next = next_step![
            "fix those pods, or try a larger budget with ",
            analysis.rollscope("plan").and(command!("--max-unavailable {}", figures.down + 1))
        ];
        Cause::new(Code::BudgetExhausted, Severity::Warning, title, next).on(analysis
            .down
            .iter()
            .map(|down| down.pod.meta.name.clone())
            .collect())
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
