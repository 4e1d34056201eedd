//! Puts a placement's resource snapshots and override snapshots in one order, and finds the clusters that run each.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::overrides::{self, Overrides};
use crate::{
    api::{Key, Name, Problem, Record, Time, kubefleet::*, ledger::Ledger, time},
    rollout::{
        Report, Target,
        content::{Content, Scaled},
        history::History,
        problem,
        release::{Form, Number, Past, Release, Revision},
    },
    state::kubefleet::Family,
    systems::kubefleet::explain::{edits, revisions},
};

/// What the placement held from one change to the next.
struct Span<'a> {
    snapshot: &'a ResourceSnapshot,
    overrides: Vec<&'a OverrideSnapshot>,
    release: Release,
}

fn seconds_between(earlier: Option<Time>, later: Option<Time>) -> Option<i64> {
    Some((later? - earlier?).num_seconds())
}

/// Oldest first.
fn spans<'a>(family: &Family<'a>, overrides: &Overrides<'a>, records: &[&Record]) -> Vec<Span<'a>> {
    let mut masters: Vec<_> = family.resource_snapshots().filter(|snapshot| snapshot.is_master()).collect();
    masters.sort_by_key(|master| master.index());
    let changes = overrides.changes();
    let mut spans = Vec::new();
    for (position, master) in masters.iter().enumerate() {
        let name = &master.meta.name;
        let start = master.meta.creation_timestamp;
        let end = masters.get(position + 1).map(|next| next.meta.creation_timestamp);
        let objects =
            revisions::contents(records.iter().copied(), name).map(|all| Content::new(all, Scaled::ByAutoscaler));
        let edits = changes.iter().map(|at| Some(*at)).filter(|at| *at > start && end.is_none_or(|end| *at < end));
        for (since, edit) in [start].into_iter().chain(edits).zip(0..) {
            let in_force = overrides.in_force(since);
            let number = Number { revision: master.index().unwrap_or_default(), edit };
            let revision = Revision { number, id: snapshot_index(name), source: overrides::source(name, &in_force) };
            let manifests: Option<Vec<_>> = in_force.iter().map(|one| overrides.manifest_of(one)).collect();
            let mut release = match objects.as_ref().zip(manifests) {
                Some((objects, manifests)) => {
                    Release::new(revision, since, objects.with(&Content::new(manifests, Scaled::ByAutoscaler)))
                }
                None => Release::lost(revision, "a part of its snapshots is missing".to_owned()),
            };
            release.created = since;
            if let Some(key) = overrides.pruned(since) {
                release.gap = Some(format!("the hub no longer keeps the override {key} as it was then"));
            }
            spans.push(Span { snapshot: master, overrides: in_force, release });
        }
    }
    spans
}

/// One apply can edit objects and overrides, and the hub snapshots the overrides first.
fn is_partial(family: &Family, span: &Span, next: &Release) -> bool {
    let since = span.release.created;
    let lasted = seconds_between(since, next.created);
    let is_edit = span.release.number().edit > 0;
    if !is_edit || next.number().edit > 0 {
        return next.number().edit > 0 && lasted.is_some_and(|lasted| lasted <= 1);
    }
    if family.placement.is_external() {
        let index = snapshot_index(&span.snapshot.meta.name);
        let mut runs = family.runs().filter(|run| !run.is_snapshot_only());
        return !runs.any(|run| run.ships() == Some(&index) && run.meta.creation_timestamp >= since);
    }
    let after_mark = seconds_between(span.snapshot.change_detected(), since);
    lasted.is_some_and(|lasted| lasted <= 1) || after_mark.is_some_and(|after| (-3..=30).contains(&after))
}

fn override_names(binding: &Binding) -> BTreeSet<Key> {
    let global = binding.spec.cluster_resource_override_snapshots.iter().map(Key::global);
    global.chain(binding.spec.resource_override_snapshots.iter().cloned()).collect()
}

/// The spans that a binding runs. There are several where an override's edit does not concern its cluster.
fn run_by(family: &Family, spans: &[Span], binding: &Binding) -> Vec<usize> {
    let named = override_names(binding);
    let has_all_named = |position: &usize| {
        let span = &spans[*position];
        span.snapshot.meta.name == binding.spec.resource_snapshot_name
            && named.iter().all(|key| span.overrides.iter().any(|one| one.meta.key() == *key))
    };
    let possible: Vec<_> = (0..spans.len()).filter(has_all_named).collect();
    let labels = family.cluster(binding.cluster()).map(|cluster| &cluster.meta.labels);
    let lacks_none = |position: &usize| {
        let span = &spans[*position];
        let is_owed = |one: &&&OverrideSnapshot| {
            let is_for_cluster = labels.is_some_and(|labels| one.rules().iter().any(|rule| rule.matches(labels)));
            is_for_cluster && span.snapshot.contents.iter().any(|manifest| one.selects(manifest))
        };
        span.overrides.iter().filter(is_owed).all(|one| named.contains(&one.meta.key()))
    };
    let exact: Vec<_> = possible.iter().copied().filter(lacks_none).collect();
    if exact.is_empty() { possible.into_iter().take(1).collect() } else { exact }
}

/// What a binding runs, where the hub no longer keeps that.
fn lost(spans: &[Span], binding: &Binding) -> Release {
    let name = &binding.spec.resource_snapshot_name;
    let id = snapshot_index(name);
    let same_snapshot = spans.iter().filter(|span| span.snapshot.meta.name == *name).count();
    let number = Number { revision: id.parse().unwrap_or_default(), edit: same_snapshot as u64 };
    let why = if same_snapshot == 0 {
        "the hub no longer keeps its snapshot"
    } else {
        "one of its overrides has been deleted, and the hub keeps no copy"
    };
    Release::lost(Revision { number, id, source: String::new() }, why.to_owned())
}

/// Where every cluster that the newest span changed has been failing since before it, so were the spans in between.
fn mark_failures(family: &Family, spans: &mut [Span]) {
    let [.., before, newest] = &*spans else { return };
    let is_changed = |binding: &&Arc<Binding>| {
        newest.release.targets.contains(binding.cluster()) && !before.release.targets.contains(binding.cluster())
    };
    let failing_since = |binding: &Arc<Binding>| {
        binding.status.failed_placements.iter().filter_map(|failed| failed.condition.last_transition_time).min()
    };
    let times: Option<Vec<_>> = family.bindings.iter().filter(is_changed).map(failing_since).collect();
    let Some(since) = times.and_then(|times| times.into_iter().max()) else { return };
    for position in 1..spans.len() {
        // A cluster's clock can be a little behind the hub's.
        if spans[position].release.created > Some(time::after(since, 10)) {
            spans[position - 1].release.past = Past::Failed;
        }
    }
}

/// An edit that no snapshot holds yet.
fn pending(
    family: &Family,
    overrides: &Overrides,
    records: &[&Record],
    newest: &Release,
    now: Time,
) -> Option<Release> {
    let snapshot = revisions::contents(records.iter().copied(), &family.latest?.meta.name)?;
    let manifests = [edits::on_hub(family, snapshot), overrides.on_hub()].concat();
    let revision = Revision { number: (newest.number().revision + 1).into(), ..Revision::default() };
    let release = Release::new(revision, Some(now), Content::new(manifests, Scaled::ByAutoscaler));
    (newest.gap.is_none() && release.digest != newest.digest).then_some(Release { form: Form::Pending, ..release })
}

/// The span that the run under way was started for.
fn in_run<'a>(family: &Family, spans: &'a [Span]) -> Option<&'a Span<'a>> {
    let run = family.run().filter(|run| family.placement.is_external() && !run.is_over())?;
    let mut of_snapshot = spans.iter().filter(|span| Some(&span.release.revision.id) == run.ships());
    let started = run.meta.creation_timestamp.map(|created| time::after(created, 1));
    of_snapshot.clone().rfind(|span| span.release.created <= started).or(of_snapshot.next())
}

pub fn of(family: &Family, report: &Report, now: Time) -> Result<History, Problem> {
    let rollout = &report.summary.rollout;
    let query = revisions::snapshots(rollout);
    let table = family.state.answer(&query);
    if family.latest.is_some()
        && let Some(gap) = table.feed.gap(query.kind)
    {
        return Err(problem(&gap));
    }
    let records: Vec<_> = table.records().collect();
    let overrides = Overrides::of(family);
    let mut spans = spans(family, &overrides, &records);
    let pending = spans.last().and_then(|newest| pending(family, &overrides, &records, &newest.release, now));
    for position in 0..spans.len() {
        let next = spans.get(position + 1).map(|next| &next.release).or(pending.as_ref());
        if next.is_some_and(|next| is_partial(family, &spans[position], next)) {
            spans[position].release.form = Form::Partial;
        }
    }

    let targets: BTreeMap<&Name, &Target> = report.present().map(|target| (&target.id, target)).collect();
    let mut gone = BTreeMap::<Number, Release>::new();
    for binding in family.bindings.iter().filter(|binding| !binding.spec.resource_snapshot_name.is_empty()) {
        let Some(target) = targets.get(&binding.meta.name) else { continue };
        let mut running = run_by(family, &spans, binding);
        if running.iter().any(|position| spans[*position].release.form == Form::Whole) {
            running.retain(|position| spans[*position].release.form == Form::Whole);
        }
        if running.is_empty() {
            let release = lost(&spans, binding);
            gone.entry(release.number()).or_insert(release).add_target(target);
        }
        running.into_iter().for_each(|position| spans[position].release.add_target(target));
    }
    let in_run = in_run(family, &spans).map(|span| span.release.digest.clone());
    spans.retain(|span| {
        span.release.form == Form::Whole
            || !span.release.targets.is_empty()
            || Some(&span.release.digest) == in_run.as_ref()
    });
    mark_failures(family, &mut spans);

    let mut releases: Vec<_> = spans.into_iter().map(|span| span.release).collect();
    for same_snapshot in releases.chunk_by_mut(|one, other| one.revision.id == other.revision.id) {
        same_snapshot[0].revision.number.edit = 0;
    }
    for release in gone.into_values() {
        let position = releases.partition_point(|kept| kept.number().revision < release.number().revision);
        releases.insert(position, release);
    }
    releases.extend(pending);
    releases.reverse();
    Ok(History { in_run, ..History::new(rollout, "snapshot", releases, Ledger::read(&family.placement.meta)?) })
}
