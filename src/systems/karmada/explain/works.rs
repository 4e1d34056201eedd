//! One cluster's copy of the template: how far it has got, and the Work that carries it.

use serde_json::{Value, json};

use super::{analysis::Analysis, causes, shares};
use crate::{
    api::{
        Kind, Name, Query, Record, RolloutRef,
        health::{Standing, workload::WorkloadStatus},
        karmada::*,
        kubefleet::Identity,
        text, whole_number,
    },
    page::{Line, Page, Row, Tone, parts, yaml},
    rollout::{
        Cause, Check, FieldValues, Finding, Manifest, ManifestDrift, Outcome, Severity, TargetDetail, Trouble,
        WorkDetail,
        wording::{self, look::figure},
    },
    state::{Gap, State, Table},
    systems::karmada::decide::copies::{ClusterCopy, Stage},
};

pub fn needs(state: &State, rollout: &RolloutRef, cluster: &Name) -> Query {
    let works = Query::all(Kind::KarmadaWork).within(&execution_namespace(cluster)).full();
    let id = state.get::<Binding>(rollout.kind.kind(), &rollout.key).and_then(|binding| binding.id_label());
    id.into_iter().fold(works, |works, (label, id)| works.labelled(label, id))
}

fn health(health: Option<Health>, if_unhealthy: Outcome) -> Check {
    match health {
        Some(Health::Healthy) => Check::new("Healthy", Outcome::Passed),
        Some(Health::Unhealthy) => Check::new("Healthy", if_unhealthy),
        Some(Health::Unknown) => Check::new("Healthy", Outcome::Unknown).noting("not reported"),
        None => Check::new("Healthy", Outcome::NotReached),
    }
}

/// Karmada's word for the workload's health, unless its status shows otherwise.
fn judged(analysis: &Analysis, copy: &ClusterCopy) -> Check {
    match &copy.standing {
        Some(Standing::Failed(complaint)) => Check::new("Healthy", Outcome::Failed).noting(&complaint.reason),
        _ if matches!(copy.stage, Stage::Failed | Stage::Missing) => Check::new("Healthy", Outcome::Failed),
        Some(Standing::Held(_)) => Check::new("Healthy", Outcome::Held),
        Some(Standing::Unknown(_) | Standing::Unreported) => {
            Check::new("Healthy", Outcome::Unknown).noting("not checked")
        }
        None if copy.stage == Stage::BeingChecked => Check::new("Healthy", Outcome::Underway),
        Some(Standing::Underway(_) | Standing::Failing(_)) => {
            Check::new("Healthy", if analysis.has_stalled(copy) { Outcome::Failed } else { Outcome::Underway })
        }
        _ if copy.stage == Stage::Healthy => Check::new("Healthy", Outcome::Passed),
        _ => health(copy.report.filter(|report| report.applied).map(|report| report.health), if_unwell(analysis)),
    }
}

fn if_unwell(analysis: &Analysis) -> Outcome {
    if analysis.is_overdue(analysis.waiting_since()) { Outcome::Failed } else { Outcome::Underway }
}

pub fn checks(analysis: &Analysis, cluster: &Name) -> Option<Vec<Check>> {
    let copy = analysis.copies.iter().find(|copy| copy.name == cluster)?;
    let applied = match copy.stage {
        Stage::ApplyFailed | Stage::Missing => Outcome::Failed,
        Stage::Unreported | Stage::Behind if copy.held => Outcome::NotReached,
        Stage::Unreported | Stage::Behind => if_unwell(analysis),
        Stage::VersionUnknown => Outcome::Unknown,
        Stage::Unconfirmed => Outcome::Underway,
        _ => Outcome::Passed,
    };
    Some(vec![
        Check::of("Scheduled", analysis.binding.status.conditions.get("Scheduled"), Outcome::Failed),
        if copy.held {
            Check::new("Dispatch held", Outcome::Held).noting("suspended")
        } else {
            Check::new("Dispatching", Outcome::Passed)
        },
        Check::new("Applied", applied),
        judged(analysis, copy),
    ])
}

pub fn trouble(cause: Cause) -> Trouble {
    Trouble {
        outcome: if cause.severity == Severity::Blocking { Outcome::Failed } else { Outcome::Held },
        message: if cause.message == cause.title { String::new() } else { cause.message },
        title: cause.title,
    }
}

pub fn target(analysis: &Analysis, cluster: &Name) -> Option<TargetDetail> {
    let checks = checks(analysis, cluster)?;
    let troubles = causes::all(analysis).into_iter().filter(|cause| cause.clusters.contains(cluster)).map(trouble);
    Some(TargetDetail { checks, troubles: troubles.collect() })
}

pub fn detail(analysis: &Analysis, cluster: &Name, works: &Table) -> WorkDetail {
    let binding = analysis.binding;
    let now = analysis.moment.now;
    let mut detail = WorkDetail {
        noun: "Manifests",
        columns: ["APPLIED", "HEALTHY"],
        about: Page::titled(Line::plain("Work")),
        ..WorkDetail::default()
    };
    share(&mut detail.about, analysis, cluster);
    detail.gaps.extend(works.feed.gap(Kind::KarmadaWork));
    let is_own = |record: &&Record| {
        record.parent().as_ref() == Some(&analysis.rollout.key)
            || binding.id_label().is_some_and(|(label, id)| record.meta().labels.has(label, id))
    };
    for record in works.records().filter(is_own) {
        match Gap::read::<Work>(record) {
            Ok(work) => {
                let whole = record.body().unwrap_or_default();
                let list = |pointer| whole.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
                for (position, body) in list("/spec/workload/manifests").enumerate() {
                    let entry = list("/status/manifestStatuses")
                        .find(|entry| whole_number::of(&entry["identifier"]["ordinal"]).unwrap_or(0) == position);
                    let status = entry.map(|entry| &entry["status"]).filter(|status| !status.is_null());
                    detail.manifests.push(manifest(analysis, work, position, body.clone(), status));
                }
                detail.about.heading(&work.meta.name);
                detail.about.rows.push(Row::Text(dispatch(work)));
                // Karmada does not stamp a generation on a Work's conditions.
                parts::conditions(&mut detail.about, &work.status.conditions, None, &binding.spec.resource.kind, now);
            }
            Err(gap) => detail.gaps.push(gap),
        }
    }
    if detail.manifests.is_empty() && detail.gaps.is_empty() {
        detail.about.heading(format!("There is no Work in {}.", execution_namespace(cluster)));
    }
    member(&mut detail.about, analysis, cluster);
    detail
}

fn dispatch(work: &Work) -> Line {
    match (work.spec.suspend_dispatching == Some(true), work.is_held()) {
        (true, true) => Line::of(Tone::Warning, "It is held, so its status is of the last dispatch."),
        (true, false) => Line::of(Tone::Warning, "It is to be held, which is not in force yet."),
        (false, true) => Line::of(Tone::Busy, "It is released, and about to be dispatched."),
        (false, false) => Line::plain("It is being dispatched."),
    }
}

fn manifest(analysis: &Analysis, work: &Work, position: usize, body: Value, status: Option<&Value>) -> Manifest {
    let held = body["metadata"]["annotations"][annotation::TEMPLATE_GENERATION]
        .as_str()
        .and_then(|text| text.parse::<i64>().ok());
    let runs = status.and_then(|status| WorkloadStatus::from(status).template_generation);
    let mut applied = Check::of("Applied", work.status.conditions.get("Applied"), Outcome::Failed);
    let mut conditions = Page::default();
    match (runs, held) {
        (Some(runs), Some(held)) if runs < held => {
            applied = Check::new("Applied", if work.is_held() { Outcome::Held } else { if_unwell(analysis) })
                .noting("not yet");
            conditions.text(
                Tone::Warning,
                format!("The cluster runs generation {runs} of the template, and {held} is waiting."),
            );
        }
        (Some(runs), _) => conditions.text(Tone::Plain, format!("The cluster runs generation {runs} of the template.")),
        (None, _) => {
            conditions.text(Tone::Faint, "The cluster does not report which generation of the template it runs.")
        }
    }
    match status {
        Some(status) => yaml::object(&mut conditions, json!({"status": status})),
        None => conditions.text(Tone::Faint, "It has reported no status."),
    }
    let copy = analysis.copies.iter().find(|copy| copy.name == work.cluster());
    let edits = copy.map(ClusterCopy::edits).filter(|edits| !edits.is_empty());
    let drift = edits.map(|edits| ManifestDrift {
        finding: Finding::Drift,
        first_seen: edits.iter().filter_map(|edit| edit.editor.as_ref()?.at).min(),
        checked: None,
        fields: edits
            .iter()
            .map(|edit| FieldValues { path: edit.path.clone(), hub: edit.hub.clone(), member: edit.member.clone() })
            .collect(),
    });
    let healthy = match copy {
        Some(copy) => judged(analysis, copy),
        None => health(work.manifest_status(position).map(|status| status.health), if_unwell(analysis)),
    };
    let checks = [applied, healthy];
    Manifest {
        holder: (Kind::KarmadaWork, work.meta.key()),
        identity: Identity::of(&body),
        checks,
        conditions,
        body,
        drift,
    }
}

fn share(page: &mut Page, analysis: &Analysis, cluster: &Name) {
    let Some(copy) = analysis.copies.iter().find(|copy| copy.name == cluster) else {
        return page.text(Tone::Warning, "The binding does not schedule this cluster.");
    };
    if analysis.binding.spec.replicas > 0 {
        let replicas = format!(
            "{} desired, {} ready, {} unschedulable",
            copy.share,
            figure(copy.ready),
            figure(analysis.unschedulable(cluster))
        );
        page.facts([
            ("Replicas", replicas),
            ("Deschedule", wording::budget::descheduling(&shares::descheduling(analysis)).text()),
        ]);
    }
    for answer in analysis.decision.findings.iter().flat_map(|findings| &findings.answers) {
        let Some(count) = answer.counts.iter().find(|count| count.cluster == *cluster) else { continue };
        let said = match answer.error.as_ref().or(count.error.as_ref()) {
            Some(error) => Line::of(Tone::Warning, error),
            None if count.unschedulable == CANNOT_TELL => Line::faint("cannot tell"),
            None => Line::plain(format!("{} unschedulable", count.unschedulable)),
        };
        page.cells(vec![Line::faint("Estimator"), Line::plain(format!("{}: ", answer.estimator)).then(said)]);
    }
}

fn member(page: &mut Page, analysis: &Analysis, name: &Name) {
    let Some(Cluster { spec, status, .. }) = analysis.family.cluster(name) else { return };
    let nodes = status.node_summary.as_ref().map(|nodes| format!("{} of {} ready", nodes.ready_num, nodes.total_num));
    let ready = status.conditions.get("Ready").map(|ready| format!("{}: {}", ready.status, ready.explanation()));
    page.heading(format!("Cluster {name}"));
    page.facts([
        ("Ready", ready.unwrap_or_else(|| "not reported".to_owned())),
        ("Sync mode", spec.sync_mode.to_string()),
        ("Version", status.kubernetes_version.to_string()),
        ("Nodes", nodes.unwrap_or_default()),
        ("Taints", text::some_of(spec.taints.iter().map(|taint| format!("{}:{}", taint.key, taint.effect)), 6)),
    ]);
}
