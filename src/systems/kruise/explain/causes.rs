//! What holds a set back, apart from its pods' own troubles. `docs/clonesets.md` lists the codes.

use serde_json::json;

use super::{pod_causes, reading::Reading, summary};
use crate::{
    api::{
        Truth,
        kruise::{Policy, Revision, Slot},
        secrets, text,
    },
    rollout::{Cause, Severity},
    systems::kruise::{act::pause, decide::How},
};

pub const PAUSED: &str = "paused";
pub const AT_PARTITION: &str = "at-partition";

/// Most important first.
pub fn of(reading: &Reading) -> Vec<Cause> {
    let mut causes: Vec<_> = [deleting, idle, in_place_refused].into_iter().filter_map(|rule| rule(reading)).collect();
    causes.extend(pod_causes::of(reading));
    causes.extend([on_delete, budget, overridden, held, propagated].into_iter().filter_map(|rule| rule(reading)));
    causes.extend(reported(reading));
    causes.sort_by_key(|cause| cause.severity);
    causes
}

fn deleting(reading: &Reading) -> Option<Cause> {
    let meta = &reading.set.meta;
    let since = Some(meta.deletion_timestamp?);
    let severity = if reading.is_overdue(since) { Severity::Blocking } else { Severity::Note };
    let next = format!("if it stays, see who holds its finalizers: {}", text::some_of(&meta.finalizers, 4));
    Some(Cause::new("deleting", severity, "the set is being deleted", next).since(since))
}

fn idle(reading: &Reading) -> Option<Cause> {
    let set = reading.set;
    let next = "check Kruise's controller with `kubectl get pods -n kruise-system` and the set's events; where none runs, `rollscope control --reconcile cloneset` does its job";
    let Some(since) = reading.idle_since() else {
        let since = set.meta.edited.filter(|_| !set.is_observed() && reading.is_overdue(set.meta.edited))?;
        return Some(
            Cause::new("controller-idle", Severity::Warning, "no controller has seen the latest change", next)
                .since(Some(since)),
        );
    };
    let (counted, seen) = (set.status.counters.replicas, reading.decision.figures.active);
    let figures = if counted == seen {
        String::new()
    } else {
        format!("the status counts {counted} pods, and {seen} were found")
    };
    let title = format!("no controller has acted, although it is time to {}", summary::due(reading));
    Some(Cause::new("controller-idle", Severity::Blocking, title, next).saying(figures).since(Some(since)))
}

fn in_place_refused(reading: &Reading) -> Option<Cause> {
    let pick = reading.decision.picks.last()?;
    let How::Refused(obstacle) = &pick.how else { return None };
    let back =
        reading.previous_revision().map(|revision| format!(", or go back with `{}`", undo_command(reading, revision)));
    let next = format!("set the policy to InPlaceIfPossible so that pods are recreated{}", back.unwrap_or_default());
    let title = format!("the policy is InPlaceOnly, and {obstacle}");
    Some(Cause::new("in-place-impossible", Severity::Blocking, title, next).on(vec![pick.pod.meta.name.clone()]))
}

fn on_delete(reading: &Reading) -> Option<Cause> {
    let decision = &reading.decision;
    let first = decision
        .waiting
        .first()
        .filter(|_| reading.set.policy == Policy::OnDelete && decision.figures.to_update() > 0)?;
    let title =
        format!("the strategy is OnDelete: {} to be deleted by hand", text::count(decision.waiting.len(), "old pod"));
    let next =
        format!("delete them one at a time, starting with `{}`", reading.kubectl("delete pod", &first.meta.name));
    Some(Cause::new("on-delete", Severity::Blocking, title, next))
}

fn budget(reading: &Reading) -> Option<Cause> {
    let (figures, settings) = (reading.decision.figures, reading.situation.settings);
    let wanted = figures.to_update() > 0 && !settings.paused && reading.set.policy != Policy::OnDelete;
    if !wanted || !reading.decision.picks.is_empty() || reading.has_moves() {
        return None;
    }
    if figures.max_unavailable + figures.max_surge == 0 {
        let next = "raise maxUnavailable or maxSurge in the set's updateStrategy";
        return Some(Cause::new(
            "budget-zero",
            Severity::Blocking,
            "maxUnavailable and maxSurge are both 0, so no pod may go",
            next,
        ));
    }
    let recovering = reading.down.iter().any(|down| {
        down.progress.timer().is_some() || (down.progress.is_in_flight() && !reading.is_overdue(down.since))
    });
    (!recovering).then(|| {
        let title =
            format!("the budget is used up: {} unavailable of {} allowed", figures.down, figures.budget().max(0));
        let next = format!(
            "mend those pods, or try a larger budget with `{} --max-unavailable {}`",
            reading.rollscope("plan"),
            figures.down + 1
        );
        Cause::new("budget-exhausted", Severity::Warning, title, next).on(reading
            .down
            .iter()
            .map(|down| down.pod.meta.name.clone())
            .collect())
    })
}

fn overridden(reading: &Reading) -> Option<Cause> {
    let hold = match &reading.hold {
        Err(problem) => return Some(Cause::new("pause-unreadable", Severity::Warning, &problem.cause, &problem.next)),
        Ok(hold) => hold.as_ref().filter(|hold| !hold.is_intact(reading.set) && !reading.set.settings.paused)?,
    };
    let title = format!("the pause {} no longer holds: someone has changed the settings", hold.pause.attribution());
    let next = format!(
        "stop whatever syncs the set, then `{}`; or drop the record with `{}`",
        reading.rollscope("pause"),
        reading.rollscope("resume")
    );
    Some(Cause::new("pause-overridden", Severity::Warning, title, next))
}

fn held(reading: &Reading) -> Option<Cause> {
    let (set, figures) = (reading.set, reading.decision.figures);
    if reading.is_paused() {
        let hold = reading.intact_hold();
        let title = hold.map_or_else(
            || "paused in its updateStrategy".to_owned(),
            |hold| format!("paused {}", hold.pause.attribution()),
        );
        let next = format!(
            "`{}` updates one more pod, and `{}` the rest",
            reading.rollscope("step"),
            reading.rollscope("resume")
        );
        let next =
            if figures.old == 0 { format!("no old pod is left: `{}`", reading.rollscope("resume")) } else { next };
        let leak = if set.settings.paused {
            String::new()
        } else {
            format!(
                "after a step only the partition of {} holds it, so a new template would roll out",
                figures.partition
            )
        };
        return Some(
            Cause::new(PAUSED, Severity::Note, title, next).saying(leak).since(hold.map(|hold| hold.pause.at)),
        );
    }
    reading.is_at_partition().then(|| {
        let title = format!("held at its partition of {}", set.settings.partition);
        let next = format!("to update the rest, `{}`", pause::partition_command(set, 0));
        Cause::new(AT_PARTITION, Severity::Note, title, next)
            .saying(format!("the partition keeps {} of {} pods on an old revision", figures.old, figures.replicas))
    })
}

fn propagated(reading: &Reading) -> Option<Cause> {
    (reading.set.is_propagated() && reading.decision.figures.old > 0).then(|| {
        let next = "pause or change its template on the Karmada API server, where a partition applies to each cluster";
        Cause::new(
            "karmada-managed",
            Severity::Note,
            "Karmada manages this set, and overwrites changes made here",
            next,
        )
    })
}

/// Kruise never clears its failure conditions, so each counts only while its symptom lasts.
fn reported(reading: &Reading) -> impl Iterator<Item = Cause> {
    let figures = reading.decision.figures;
    let stalled = reading.has_moves();
    let suspects = [
        (
            "FailedScale",
            Truth::True,
            stalled && figures.active != figures.replicas + figures.surge(),
            "scale-failed",
            "the controller failed to create or delete a pod",
        ),
        (
            "FailedUpdate",
            Truth::True,
            stalled && figures.to_update() > 0,
            "update-failed",
            "the controller failed to update a pod",
        ),
        (
            "Progressing",
            Truth::False,
            figures.old + figures.down > 0,
            "deadline-exceeded",
            "the update has passed its progressDeadlineSeconds",
        ),
    ];
    suspects.into_iter().filter_map(|(name, status, lasts, code, title)| {
        let condition = reading.set.status.condition(name).filter(|condition| lasts && condition.status == status)?;
        // A write that lost a race is tried again at once, and is no failure.
        if condition.message.contains("the object has been modified") {
            return None;
        }
        let next = format!("read its events with `{}`", reading.kubectl("describe cloneset", &reading.set.meta.name));
        Some(
            Cause::new(code, Severity::Warning, title, next)
                .saying(secrets::shown_message("", &condition.message))
                .since(condition.last_transition_time),
        )
    })
}

/// Plain kubectl will do where only images differ. Anything else takes Kruise's plugin.
pub fn undo_command(reading: &Reading, revision: &Revision) -> String {
    let (set, now) = (reading.set, &reading.set.template);
    let is_safe_in_a_shell = |image: &str| image.chars().all(|c| c.is_ascii_alphanumeric() || "._-:/@".contains(c));
    let images_only = revision.template.as_ref().filter(|old| {
        now.obstacle(old).is_none()
            && now.has_metadata_of(old)
            && old.containers.iter().all(|slot| is_safe_in_a_shell(&slot.image))
    });
    let Some(old) = images_only else {
        return format!(
            "{} --to-revision={}",
            reading.kubectl("kruise rollout undo cloneset", &set.meta.name),
            revision.number
        );
    };
    let replace = |(index, _, old): (usize, _, &Slot)| json!({"op": "replace", "path": format!("/spec/template/spec/containers/{index}/image"), "value": old.image});
    let patch: Vec<_> = now.image_changes(old).map(replace).collect();
    format!(
        "{} --type json -p '{}'",
        reading.kubectl(&format!("patch clonesets.{}.apps.kruise.io", set.writable_version.word()), &set.meta.name),
        json!(patch)
    )
}
