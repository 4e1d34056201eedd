//! The Works of one binding, with each manifest's conditions and drift.

use serde_json::{Value, json};

use super::{evidence::Evidence, examiner::examined, health::Health};
use crate::{
    api::{
        Conditions, Key, Kind, Name, Query, Record, RolloutRef, Time,
        kubefleet::{condition::*, *},
        secrets, text,
    },
    page::{Line, Page, Row, Tone, parts},
    rollout::{Check, FieldValues, Finding, Manifest, ManifestDrift, Moment, Outcome, TargetState, WorkDetail},
    state::{Gap, State, SyncState, Table},
    systems::kubefleet::decide::readiness::Readiness,
};

fn binding<'a>(state: &'a State, rollout: &RolloutRef, name: &Name) -> Result<&'a Binding, Gap> {
    Ok(state.find::<Binding>(Kinds::of(&rollout.key).binding, &rollout.key.sibling(name))?)
}

pub fn needs(state: &State, rollout: &RolloutRef, name: &Name) -> Option<Query> {
    let namespace = member_namespace(binding(state, rollout, name).ok()?.cluster());
    Some(Query::all(Kind::Work).within(&namespace).labelled(label::PARENT_BINDING, name).full())
}

pub fn detail(moment: Moment, rollout: &RolloutRef, name: &Name, works: &Table) -> WorkDetail {
    let mut detail = WorkDetail { noun: "Manifests", columns: ["APPLIED", "AVAILABLE"], ..WorkDetail::default() };
    let binding = match binding(moment.state, rollout, name) {
        Ok(binding) => binding,
        Err(gap) => return WorkDetail { gaps: vec![gap], ..detail },
    };
    if binding.spec.apply_strategy.as_ref().is_some_and(|strategy| strategy.method == ApplyMethod::ReportDiff) {
        detail.columns = ["COMPARED", ""];
    }
    let health = examined(Health::of(binding, Readiness::of(binding, 0, moment.now), moment), rollout, binding, moment);
    let failed = health.state == TargetState::Failed;
    let reader = Reader { now: moment.now, if_unavailable: if failed { Outcome::Failed } else { Outcome::Underway } };
    detail.about = Page::titled(Line::plain("Work"));
    detail.gaps.extend(works.feed.gap(Kind::Work));
    for record in works.records() {
        match Gap::read::<Work>(record) {
            Ok(work) => {
                detail.manifests.extend(reader.manifests(work, record));
                describe(&mut detail.about, work, binding, moment.now);
            }
            Err(gap) => detail.gaps.push(gap),
        }
    }
    if works.records().next().is_none() && works.feed != SyncState::Loading {
        detail.manifests = reader.reported_by(binding);
        if works.feed.has_data() {
            detail.about.text(Tone::Warning, "The hub has not written a Work yet.");
        }
    }
    detail.manifests.iter_mut().for_each(|manifest| add_evidence(manifest, &health.evidence, moment.now));
    describe_binding(&mut detail.about, binding, moment.now);
    detail
}

/// KubeFleet's `Available` gives way to what is known of the object itself.
fn add_evidence(manifest: &mut Manifest, evidence: &Evidence, now: Time) {
    let identity = &manifest.identity;
    let diagnosis = evidence.diagnoses.iter().find(|(known, _)| known == identity);
    let held = evidence.held.iter().find(|(known, _)| known == identity);
    let unchecked = evidence.unchecked.iter().find(|one| one.manifest == *identity);
    let (outcome, note, tone, words) = match (diagnosis, held, unchecked) {
        (Some((_, found)), ..) if found.is_error(now) => (Outcome::Failed, "", Tone::Bad, found.words()),
        (Some((_, found)), ..) => {
            let outcome = Some(manifest.checks[1].outcome).filter(|outcome| *outcome == Outcome::Failed);
            (outcome.unwrap_or(Outcome::Underway), "", Tone::Plain, found.words())
        }
        (_, Some((_, words)), _) => (Outcome::Held, "held", Tone::Plain, words.clone()),
        (_, _, Some(one)) => (Outcome::Unknown, "not checked", Tone::Warning, format!("is not checked: {}", one.why)),
        (None, None, None) => return,
    };
    manifest.checks[1] = Check { outcome, ..manifest.checks[1].clone() }.noting(note);
    manifest.conditions.rows.insert(0, Row::Text(Line::of(tone, format!("It {words}."))));
}

struct Reader {
    now: Time,
    /// A manifest that is not available has failed only once its binding has.
    if_unavailable: Outcome,
}

impl Reader {
    /// A status from before a change to the spec can list the manifests in another order.
    fn manifests(&self, work: &Work, record: &Record) -> Vec<Manifest> {
        let bodies = record.body().and_then(|mut body| body.pointer_mut("/spec/workload/manifests").map(Value::take));
        let Some(Value::Array(bodies)) = bodies else { return Vec::new() };
        let rows = &work.status.manifest_conditions;
        let manifest = |(position, body): (usize, Value)| {
            let identity = Identity::of(&body);
            let in_place = rows.iter().find(|row| {
                row.identifier.ordinal == position
                    && (row.identifier.identity == identity || row.identifier.identity.kind.is_empty())
            });
            let status = in_place.or_else(|| rows.iter().find(|row| row.identifier.identity == identity));
            let conditions = status.map(|status| status.conditions.clone()).unwrap_or_default();
            let mut manifest = Manifest {
                body,
                ..self.manifest(
                    (Kind::Work, work.meta.key()),
                    identity,
                    &conditions,
                    status.and_then(ManifestStatus::findings),
                )
            };
            if status.is_none() || !work.is_status_current() {
                manifest.checks =
                    manifest.checks.map(|check| Check::new(check.name, Outcome::Unknown).noting("no status"));
                let outdated =
                    format!("? The agent has not reported on generation {} of the Work.", work.meta.generation);
                manifest.conditions.rows.insert(0, Row::Text(Line::of(Tone::Warning, outdated)));
            }
            manifest
        };
        bodies.into_iter().enumerate().map(manifest).collect()
    }

    /// Without the Works, the binding still names the manifests that have failed or differ.
    fn reported_by(&self, binding: &Binding) -> Vec<Manifest> {
        let failed = &binding.status.failed_placements;
        let mut identities: Vec<_> = failed
            .iter()
            .map(|failed| &failed.identity)
            .chain(binding.findings().map(|(_, found)| &found.identity))
            .collect();
        identities.sort();
        identities.dedup();
        let manifest = |identity: &Identity| {
            let conditions = failed
                .iter()
                .filter(|failed| failed.identity == *identity)
                .map(|failed| failed.condition.clone())
                .collect();
            let found = binding.findings().find(|(_, found)| found.identity == *identity);
            self.manifest(
                (binding.kind(), binding.meta.key()),
                identity.clone(),
                &conditions,
                found.map(|(finding, found)| (finding, &found.findings)),
            )
        };
        identities.into_iter().map(manifest).collect()
    }

    fn manifest(
        &self,
        holder: (Kind, Key),
        identity: Identity,
        conditions: &Conditions,
        found: Option<(FindingType, &Findings)>,
    ) -> Manifest {
        let first = conditions.get(APPLIED).or(conditions.get(DIFF_REPORTED));
        let if_false = if first.is_some_and(|first| first.reason == "PreparingToProcess") {
            Outcome::Underway
        } else {
            Outcome::Failed
        };
        let checks = [
            Check::of("Applied", first, if_false),
            Check::of("Available", conditions.get(AVAILABLE), self.if_unavailable),
        ];
        let mut page = Page::default();
        // These carry the member object's generation, which cannot be compared with the Work's.
        parts::conditions(&mut page, conditions, None, &identity.kind, self.now);
        let drift = found.map(|(finding, found)| {
            let field = |field: &Difference| {
                let shown = |value| secrets::shown_value(&identity.kind, &field.path, value);
                FieldValues {
                    path: field.path.clone(),
                    hub: shown(&field.value_in_hub),
                    member: shown(&field.value_in_member),
                }
            };
            let finding = if finding == FindingType::Drift { Finding::Drift } else { Finding::Diff };
            ManifestDrift {
                finding,
                first_seen: found.first_seen,
                checked: found.observed,
                fields: found.differences.iter().map(field).collect(),
            }
        });
        Manifest { holder, identity, checks, conditions: page, body: Value::Null, drift }
    }
}

fn describe(page: &mut Page, work: &Work, binding: &Binding, now: Time) {
    page.heading(&work.meta.name);
    let wanted = snapshot_index(&binding.spec.resource_snapshot_name);
    if let Some(held) =
        work.meta.labels.get(label::PARENT_SNAPSHOT_INDEX).filter(|held| !wanted.is_empty() && **held != wanted)
    {
        page.text(Tone::Warning, format!("? It still holds snapshot {held}."));
    }
    parts::conditions(page, &work.status.conditions, Some(work.meta.generation), "", now);
}

fn describe_binding(page: &mut Page, binding: &Binding, now: Time) {
    let spec = &binding.spec;
    let strategy = binding.spec.apply_strategy.unwrap_or_default();
    let overrides = spec
        .cluster_resource_override_snapshots
        .iter()
        .map(ToString::to_string)
        .chain(spec.resource_override_snapshots.iter().map(ToString::to_string));
    page.heading(format!("Binding {}", binding.meta.name));
    page.facts([
        ("Apply", format!("{}, {}", json!(strategy.method), json!(strategy.when_to_apply)).replace('"', "")),
        ("Compare", json!(strategy.comparison_option).as_str().unwrap_or_default().to_owned()),
        ("Overrides", text::some_of(overrides, 20)),
        ("Chosen", spec.decision.reason.to_string()),
    ]);
    page.rows.push(Row::Blank);
    parts::conditions(page, &binding.status.conditions, Some(binding.meta.generation), "", now);
}
