//! The pages below a placement: binding, Work and manifest.

use serde_json::Value;

use super::{revisions, targets};
use crate::{
    api::{Key, Kind, Name, Query, Record, RolloutRef, Time, kubefleet::*, secrets, text, time},
    page::{Line, Link, Page, Part, Tone, parts, yaml},
    rollout::{Moment, wording, wording::report},
    state::{Gap, State, SyncState, Table},
};

pub fn needs(state: &State, rollout: &RolloutRef, part: &Part) -> Vec<Query> {
    match part {
        Part::Target(name) => {
            let binding = state.get::<Binding>(Kinds::of(&rollout.key).binding, &rollout.key.sibling(name));
            binding
                .map(|binding| {
                    Query::all(Kind::Work)
                        .within(&member_namespace(binding.cluster()))
                        .labelled(label::PARENT_BINDING, name)
                })
                .into_iter()
                .collect()
        }
        Part::Work(key) | Part::Manifest(key, _) => vec![Query::one(Kind::Work, key).full()],
        Part::Changes(_) | Part::History => Vec::new(),
    }
}

pub fn binding(moment: Moment, rollout: &RolloutRef, name: &Name, works: &Table) -> Result<Page, Gap> {
    let (kind, key, now) = (Kinds::of(&rollout.key).binding, rollout.key.sibling(name), moment.now);
    let mut page = Page { object: Some((kind, key.clone())), ..Page::default() };
    let binding = match Gap::read::<Binding>(moment.state.table(kind).find(kind, &key)?) {
        Ok(binding) => binding,
        Err(gap) => {
            wording::gap::add(&mut page, &gap);
            return Ok(page);
        }
    };
    let (spec, report) = (&binding.spec, targets::report(moment, rollout));
    let target = report.targets().find(|target| target.id == *name);
    let runs = if spec.resource_snapshot_name.is_empty() {
        String::new()
    } else {
        format!("  snapshot {}", revisions::index(&spec.resource_snapshot_name))
    };
    page.head.push(
        Line::of(Tone::Strong, binding.cluster()).and(Tone::Faint, format!("  {:?}{runs}  {kind} {name}", spec.state)),
    );
    page.head.extend(target.map(|target| report::target_state(target, now)));
    page.heading("Works");
    page.columns(&[]);
    works.feed.gap(Kind::Work).iter().for_each(|gap| wording::gap::add(&mut page, gap));
    if works.feed.has_data() && works.keys().next().is_none() {
        page.text(Tone::Warning, "  none yet: the hub has not written one");
    }
    for record in works.records() {
        let state = record
            .as_model::<Work>()
            .map_or(Line::of(Tone::Warning, "? unreadable"), |work| work_state(work, &spec.resource_snapshot_name));
        page.link(
            Link::Within(rollout.clone(), Part::Work(record.key())),
            vec![Line::plain(&record.meta().name), state],
        );
    }
    // Not before the Works are there, or the cursor would settle on this row.
    if works.feed != SyncState::Loading
        && target.is_some_and(|target| !target.updated)
        && spec.state == BindingState::Bound
    {
        page.link(
            Link::Within(rollout.clone(), Part::Changes(Some(name.clone()))),
            vec![Line::plain("changes"), Line::faint("between what it runs and the latest")],
        );
    }
    for failed in &binding.status.failed_placements {
        page.heading(format!("{}: {} is {}", failed.identity, failed.condition.name, failed.condition.status));
        page.text(
            Tone::Warning,
            format!(
                "  {}: {}",
                failed.condition.reason,
                secrets::shown_message(&failed.identity.kind, &failed.condition.message)
            ),
        );
    }
    for (finding, found) in binding.findings() {
        differences(&mut page, finding, &found.identity, &found.findings, now);
    }
    parts::conditions(&mut page, &binding.status.conditions, Some(binding.meta.generation), "", now);
    let overrides = text::some_of(
        spec.cluster_resource_override_snapshots
            .iter()
            .map(ToString::to_string)
            .chain(spec.resource_override_snapshots.iter().map(ToString::to_string)),
        20,
    );
    for (title, words) in [("Overrides", overrides.as_str()), ("Why the scheduler chose it", &spec.decision.reason)] {
        if !words.is_empty() {
            page.heading(title);
            page.text(Tone::Plain, format!("  {words}"));
        }
    }
    Ok(page)
}

fn work_state(work: &Work, snapshot: &Name) -> Line {
    let rows = &work.status.manifest_conditions;
    let troubled = rows.iter().filter(|row| row.conditions.iter().any(|condition| !condition.is_true())).count();
    let differing = rows.iter().filter(|row| row.findings().is_some()).count();
    let behind = work
        .meta
        .labels
        .get(label::PARENT_SNAPSHOT_INDEX)
        .filter(|index| !snapshot.is_empty() && **index != revisions::index(snapshot));
    let state = match (behind, troubled) {
        (Some(index), _) => Line::of(Tone::Warning, format!("? still holds snapshot {index}")),
        _ if !work.is_status_current() => {
            Line::of(Tone::Warning, format!("? no status for generation {}", work.meta.generation))
        }
        (_, 0) => Line::of(Tone::Good, format!("✓ {}", text::count(rows.len(), "manifest"))),
        _ => Line::of(Tone::Warning, format!("! {troubled} of {} not ready", text::count(rows.len(), "manifest"))),
    };
    if differing > 0 { state.and(Tone::Warning, format!("  ≠ {differing} with differences")) } else { state }
}

/// A Work's manifests, each with its status. A status from before a spec change can be in another order.
fn manifests<'a>(work: &'a Work, record: &Record) -> Vec<(Value, Option<&'a ManifestStatus>)> {
    let bodies = record
        .body()
        .and_then(|mut body| {
            serde_json::from_value::<Vec<Value>>(body.pointer_mut("/spec/workload/manifests")?.take()).ok()
        })
        .unwrap_or_default();
    let rows = &work.status.manifest_conditions;
    bodies
        .into_iter()
        .enumerate()
        .map(|(position, body)| {
            let identity = Identity::of(&body);
            let in_place = rows.iter().find(|row| {
                row.identifier.ordinal == position
                    && (row.identifier.identity == identity || row.identifier.identity.kind.is_empty())
            });
            (body, in_place.or_else(|| rows.iter().find(|row| row.identifier.identity == identity)))
        })
        .collect()
}

fn manifest_state(status: Option<&ManifestStatus>, is_current: bool) -> Line {
    let Some(status) = status.filter(|status| status.conditions.iter().next().is_some()) else {
        return Line::of(Tone::Warning, "? no status");
    };
    let mut line = match status.conditions.iter().find(|condition| !condition.is_true()) {
        Some(pending) if pending.name == condition::AVAILABLE || pending.reason == "PreparingToProcess" => {
            Line::of(Tone::Warning, format!("▶ {}", pending.reason))
        }
        Some(failed) => Line::of(Tone::Bad, format!("✗ {}", failed.reason)),
        None => Line::of(
            if is_current { Tone::Good } else { Tone::Faint },
            format!("✓ {}", status.conditions.iter().last().map_or("", |last| &last.reason)),
        ),
    };
    if !is_current {
        line.push(Tone::Warning, "  (old generation)");
    }
    if let Some((finding, found)) = status.findings() {
        line.push(
            Tone::Warning,
            format!("  ≠ {finding} {}", text::some_of(found.differences.iter().map(|field| &field.path), 1)),
        );
    }
    line
}

fn head(moment: Moment, key: &Key, title: String) -> Page {
    let cluster = key.namespace.strip_prefix(MEMBER_NAMESPACE_PREFIX).unwrap_or(&key.namespace);
    let mut page = Page::titled(Line::of(Tone::Strong, title).and(Tone::Faint, format!("  on {cluster}")));
    if let Some(Heartbeat::Stale(at)) = moment
        .state
        .get::<MemberCluster>(Kind::MemberCluster, &Key::global(cluster))
        .map(|member| member.heartbeat(moment.now))
    {
        page.head.push(Line::of(
            Tone::Warning,
            format!("? last known status: the last heartbeat was {} ago", time::age(at, moment.now)),
        ));
    }
    page.object = Some((Kind::Work, key.clone()));
    page
}

pub fn work(moment: Moment, rollout: &RolloutRef, key: &Key, table: &Table) -> Result<Page, Gap> {
    let record = table.find(Kind::Work, key)?;
    let work = Gap::read::<Work>(record)?;
    let mut page = head(moment, key, format!("Work {}", key.name));
    page.heading("Manifests, those with something to see first");
    page.columns(&[]);
    let mut rows: Vec<_> = manifests(work, record).into_iter().enumerate().collect();
    rows.sort_by_key(|(_, (_, status))| {
        status.is_some_and(|status| {
            status.findings().is_none() && status.conditions.iter().all(|condition| condition.is_true())
        })
    });
    for (position, (body, status)) in rows {
        page.link(
            Link::Within(rollout.clone(), Part::Manifest(key.clone(), position)),
            vec![Line::plain(Identity::of(&body).to_string()), manifest_state(status, work.is_status_current())],
        );
    }
    parts::conditions(&mut page, &work.status.conditions, Some(work.meta.generation), "", moment.now);
    Ok(page)
}

pub fn manifest(moment: Moment, key: &Key, position: usize, table: &Table) -> Result<Page, Gap> {
    let record = table.find(Kind::Work, key)?;
    let work = Gap::read::<Work>(record)?;
    let Some((body, status)) = manifests(work, record).into_iter().nth(position) else {
        return Ok(Page::titled(Line::faint("This manifest is no longer in the Work.")));
    };
    let identity = Identity::of(&body);
    let mut page = head(moment, key, identity.to_string());
    page.head.push(manifest_state(status, work.is_status_current()));
    if let Some(status) = status {
        status
            .findings()
            .into_iter()
            .for_each(|(finding, found)| differences(&mut page, finding, &identity, found, moment.now));
        // These carry the member object's generation, which cannot be compared with the Work's.
        parts::conditions(&mut page, &status.conditions, None, &identity.kind, moment.now);
    }
    page.heading("Manifest");
    yaml::object(&mut page, body);
    Ok(page)
}

fn differences(page: &mut Page, finding: FindingType, manifest: &Identity, found: &Findings, now: Time) {
    page.heading(format!("{} on {manifest}", if finding == FindingType::Drift { "Drift" } else { "Diff" }));
    let first = found
        .first_seen
        .map_or("at an unknown time".to_owned(), |at| format!("{} ({} ago)", time::stamp(at), time::age(at, now)));
    let checked = found.observed.map(|at| format!(", last checked {} ago", time::age(at, now))).unwrap_or_default();
    page.text(Tone::Faint, format!("  first seen {first}{checked}"));
    page.columns(&["PATH", "HUB", "MEMBER"]);
    for field in &found.differences {
        let shown = |value, tone| wording::drift::value(secrets::shown_value(&manifest.kind, &field.path, value), tone);
        let (hub, member) = (shown(&field.value_in_hub, Tone::Plain), shown(&field.value_in_member, Tone::Warning));
        // Only a table's last column wraps, so long values get lines of their own.
        if field.path.len() + hub.width() <= 48 {
            page.cells(vec![Line::plain(&field.path), hub, member]);
            continue;
        }
        page.text(Tone::Plain, format!("  {}", field.path));
        for (side, value) in [("    hub    ", hub), ("    member ", member)] {
            page.rows.push(crate::page::Row::Text(Line::faint(side).then(value)));
        }
    }
}
