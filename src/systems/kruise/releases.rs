//! A set's ControllerRevisions as its releases, and going back to one. Raising the partition undoes nothing.

use serde_json::{Value, json};

use super::{
    decide::{Revisions, json::difference},
    explain::{owners, pages::shown},
};
use crate::{
    api::{
        Identity, Kind, Name, Problem, Provenance, Query, Record, RolloutRef, Time, UNDO_MANAGER, Write,
        kruise::{Revision, hash_of},
        ledger::{Digest, Ledger},
        secrets,
    },
    rollout::{
        MemberAnswer, Moment, Releases, Report,
        content::Content,
        history::History,
        problem,
        release::{self, Form, Past, Release, Turn},
        restore::{Restoration, Undoing, gitops_note, gitops_tool},
    },
    state::{State, kruise::Family},
};

pub struct ControllerRevisions;

fn revisions_query(rollout: &RolloutRef) -> Query {
    Query::all(Kind::ControllerRevision).within(&rollout.key.namespace).full()
}

fn set_query(rollout: &RolloutRef) -> Query {
    Query::one(Kind::CloneSet, &rollout.key).full()
}

fn whole_set(state: &State, rollout: &RolloutRef) -> Option<Value> {
    state.answer(&set_query(rollout)).get(&rollout.key).and_then(Record::body)
}

fn template_of(family: &Family, revision: &Revision) -> Option<Value> {
    let body = family.state.answer(&revisions_query(&family.set.reference())).get(&revision.meta.key())?.body()?;
    let mut template = body.pointer("/data/spec/template")?.clone();
    template.as_object_mut()?.remove("$patch");
    Some(template)
}

impl Releases for ControllerRevisions {
    fn needs(&self, _: &State, rollout: &RolloutRef) -> Vec<Query> {
        vec![set_query(rollout), revisions_query(rollout)]
    }

    fn restore_needs(&self, _: &State, _: &RolloutRef) -> Vec<Query> {
        Vec::new()
    }

    /// Kruise's own hash stands for the content. The manifests are for showing: their env values are masked.
    fn history(&self, moment: Moment, report: &Report, _: &[MemberAnswer]) -> Result<History, Problem> {
        let rollout = &report.summary.rollout;
        let family = Family::of(moment.state, &rollout.key).map_err(|gap| problem(&gap))?;
        if let Some(gap) = moment.state.answer(&revisions_query(rollout)).feed.gap(Kind::ControllerRevision) {
            return Err(problem(&gap));
        }
        let revisions = Revisions::of(&family);
        let latest = whole_set(moment.state, rollout).unwrap_or_default()["spec"]["template"].take();
        let release = |hash: Name, number: u64, created, template: Option<Value>| {
            let revision = release::Revision { number: number.into(), source: hash.to_string(), id: hash.clone() };
            let Some(template) = template else {
                return Release::lost(revision, "its template cannot be read".to_owned());
            };
            let spec = json!({"template": shown(&template, &latest)});
            let manifest = json!({"apiVersion": Kind::CloneSet.api_version(), "kind": "CloneSet", "metadata": rollout.key, "spec": spec});
            let mut release = Release::new(revision, created, Content::outline(manifest, Digest::of([&*hash])));
            report.present().filter(|target| target.revision == hash).for_each(|target| release.add_target(target));
            if hash == hash_of(&revisions.current) {
                release.past = Past::Served;
            }
            release
        };
        let kept = |revision: &&Revision| {
            let meta = &revision.meta;
            release(
                revision.hash().into(),
                revision.number.unsigned_abs(),
                meta.creation_timestamp,
                template_of(&family, revision),
            )
        };
        let mut releases: Vec<_> = family.revisions.iter().rev().map(kept).collect();
        match releases.iter().position(|kept| kept.revision.id == revisions.update_hash) {
            Some(position) => releases[..=position].rotate_right(1),
            None => {
                let number = releases.first().map_or(1, |newest| newest.number().revision + 1);
                let pending = release(revisions.update_hash.clone(), number, Some(moment.now), Some(latest.clone()));
                releases.insert(0, Release { form: Form::Pending, ..pending });
            }
        }
        // Kruise gives a template that comes back its old ControllerRevision, under a new number.
        if let [current, earlier @ ..] = &mut releases[..] {
            for newer in earlier.iter_mut().filter(|other| other.created > current.created) {
                newer.turn = Turn::TakenBack;
                current.turn = Turn::Rollback;
            }
        }
        Ok(History::new(rollout, "revision", releases, Ledger::read(&family.set.meta)?))
    }

    fn dates(&self, state: &State, rollout: &RolloutRef) -> Vec<(Time, Name)> {
        let Ok(family) = Family::of(state, &rollout.key) else { return Vec::new() };
        let all = Revisions::of(&family).all.into_iter();
        all.filter_map(|one| Some((one.meta.creation_timestamp?, one.hash().into()))).collect()
    }

    fn latest_source(&self, state: &State, rollout: &RolloutRef) -> Option<String> {
        Some(Revisions::of(&Family::of(state, &rollout.key).ok()?).update_hash.to_string())
    }

    fn pending(&self, _: Moment, report: &Report) -> Option<String> {
        report.summary.unobserved.clone()
    }

    fn restore(&self, moment: Moment, rollout: &RolloutRef, undoing: Undoing) -> Result<Restoration, Problem> {
        let family = Family::of(moment.state, &rollout.key).map_err(|gap| problem(&gap))?;
        if let Some(owner) = owners::kruise_rollout(family.set) {
            return Err(Problem::new(format!("{rollout} cannot be undone here: {}", owner.title), owner.next));
        }
        let mut restoration = Restoration::default();
        if undoing.from.digest == undoing.to.digest {
            return Ok(restoration);
        }
        let revision = family.revisions.iter().find(|revision| undoing.to.revision.id == revision.hash());
        let old = revision.and_then(|revision| template_of(&family, revision));
        let can_be_sent = |old: &Value| moment.state.provenance != Provenance::Server || !secrets::is_masked(old);
        let Some((live, old)) = whole_set(moment.state, rollout).zip(old.filter(can_be_sent)) else {
            return Err(Problem::new(
                format!("the template of {} cannot be read", undoing.to.name),
                "apply it from your source control",
            ));
        };
        let patch = difference(&live["spec"]["template"], &old);
        if !patch.is_empty() {
            let write = family.set.patch(json!({"spec": {"template": patch}}), "restore its template");
            restoration.writes.push(Write { is_private: true, manager: UNDO_MANAGER, ..write });
            restoration.marks.push(undoing.from.digest.clone());
        }
        restoration.differences = undoing.from.content.differences(&undoing.to.content);
        restoration.notes.extend(gitops_tool(&live).map(|tool| gitops_note(tool, &Identity::of(&live).short())));
        Ok(restoration)
    }
}
