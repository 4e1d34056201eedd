//! What applying some files would do.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use serde_json::Value;

use super::Rehearser;
use crate::{
    api::{
        Detail, Failure, Guard, Identity, Key, Kind, Operation, Problem, Record, RolloutKind, RolloutRef, Write,
        apply::apply, command, health::is_built_in, merge_patch, next_step, salvage_meta, text,
    },
    cluster::{Writer, manifests::Manifest},
    observe::Sources,
    rollout::{
        problem,
        rehearsal::{Edit, Question, Rehearsal, Rehearsed, RiskCode},
    },
};

const DRY_RUNS_AT_ONCE: usize = 8;

/// What some files would do to the fleet.
pub struct Preview {
    /// How many objects the files have, and how many of those differ from the hub's.
    pub objects: usize,
    pub changed: usize,
    /// Whole sentences about all of it.
    pub remarks: Vec<String>,
    pub rehearsals: Vec<Rehearsal>,
}

/// What the server makes of one object.
enum Trial {
    /// With its defaults and its webhooks' changes.
    Accepted(Value),
    Refused(String),
    /// The user may not try it, or it needs something that is itself among the files.
    NotTried,
}

/// Nothing can be tried in a namespace that is yet to be made. A built-in kind has the same defaults in any other.
async fn try_elsewhere(server: &dyn Writer, kind: Kind, applied: &Value) -> Trial {
    let home = Identity::of(applied);
    let write = Write::create(kind, Key::new("default", &home.name), applied.clone(), "rehearse");
    match server.write(&Write { dry_run: true, is_strict: true, ..write }).await {
        Ok(mut object) => {
            object["metadata"]["namespace"] = home.namespace.as_str().into();
            Trial::Accepted(object)
        }
        Err(failure @ (Failure::Invalid(_) | Failure::Server { code: 400, .. })) if !failure.is_from_admission() => {
            Trial::Refused(failure.to_string())
        }
        Err(_) => Trial::NotTried,
    }
}

async fn try_on(
    server: &dyn Writer,
    kind: Kind,
    stored: Option<&Value>,
    applied: &Value,
    new_namespaces: &BTreeSet<&str>,
) -> Trial {
    let identity = Identity::of(applied);
    if new_namespaces.contains(&*identity.namespace) && is_built_in(&identity.group) {
        return try_elsewhere(server, kind, applied).await;
    }
    let write = match stored {
        None => Write::create(kind, identity.key(), applied.clone(), "rehearse"),
        Some(stored) => {
            let Some(patch) = merge_patch(stored, applied) else { return Trial::Accepted(applied.clone()) };
            let json = stored.to_string();
            let uid = Guard::Uid(salvage_meta(&stored.to_string()).uid);
            Write::new(kind, identity.key(), Operation::Patch(uid, patch), "rehearse").over(&Record::decode(
                kind,
                &json,
                Detail::Full,
            ))
        }
    };
    match server
        .write(&Write { dry_run: true, is_strict: true, version: Some(kind.preferred_version()), ..write })
        .await
    {
        Ok(object) => Trial::Accepted(object),
        Err(failure) if failure.to_string().contains("does not support dry run") => Trial::NotTried,
        Err(Failure::NotFound)
            if stored.is_none() && kind.is_namespaced() && !new_namespaces.contains(&*identity.namespace) =>
        {
            Trial::Refused(format!("there is no namespace {}", identity.namespace))
        }
        Err(Failure::Invalid(message) | Failure::Server { code: 400 | 413, message, .. }) => Trial::Refused(message),
        Err(failure) if failure.is_from_admission() => Trial::Refused(failure.to_string()),
        Err(_) => Trial::NotTried,
    }
}

fn subject_of(edit: &Edit) -> Rehearsed {
    let kinds = RolloutKind::LISTED.into_iter().chain(RolloutKind::POLICIES);
    match kinds.into_iter().find(|kind| kind.kind() == edit.kind) {
        Some(kind) => Rehearsed::Rollout(RolloutRef { kind, key: edit.identity.key() }),
        None => Rehearsed::Object(edit.identity.clone()),
    }
}

fn entry(rehearsals: &mut Vec<Rehearsal>, subject: Rehearsed) -> &mut Rehearsal {
    let at = rehearsals.iter().position(|known| known.subject == subject).unwrap_or(rehearsals.len());
    if at == rehearsals.len() {
        rehearsals.push(Rehearsal::about(subject));
    }
    &mut rehearsals[at]
}

impl Preview {
    /// With `server`, each object is tried there as a dry run, which stores nothing.
    pub async fn of(
        sources: &Sources,
        files: &[Manifest],
        namespace: Option<&str>,
        server: Option<&dyn Writer>,
    ) -> Result<Self, Problem> {
        let mut rehearser = Rehearser::new(sources).await.map_err(Self::unreachable)?;
        let objects = rehearser.resolve(files, namespace)?;
        let stored = rehearser.stored(&objects).await;
        let mut remarks = Vec::new();
        let unread = objects
            .iter()
            .zip(&stored)
            .filter(|(_, stored)| stored.is_err())
            .map(|((_, identity, _), _)| identity.short());
        let mut remark =
            |names: String, words: &str| remarks.extend((!names.is_empty()).then(|| words.replace("{}", &names)));
        remark(text::some_of(unread, 4), "The hub's {} cannot be read, and is taken to be new.");
        let stored: Vec<_> = stored.into_iter().map(Result::unwrap_or_default).collect();
        let applied: Vec<_> =
            objects.iter().zip(&stored).map(|((_, _, file), stored)| apply(stored.as_ref(), file)).collect();
        let is_new =
            |(kind, ..): &&(Kind, Identity, Value)| matches!(kind.name(), "Namespace" | "CustomResourceDefinition");
        let definitions: Vec<_> = objects
            .iter()
            .zip(&stored)
            .filter(|(object, stored)| is_new(object) && stored.is_none())
            .map(|(object, _)| object)
            .collect();
        let new_namespaces: BTreeSet<_> = definitions.iter().map(|(_, identity, _)| &*identity.name).collect();
        let trial = async |at: usize| {
            let kind = objects[at].0;
            let is_served = rehearser.discovery.served.iter().any(|served| served.kind == kind);
            match server.filter(|_| is_served) {
                Some(server) => try_on(server, kind, stored[at].as_ref(), &applied[at].object, &new_namespaces).await,
                None => Trial::NotTried,
            }
        };
        let trials: Vec<_> = (0..objects.len()).map(trial).collect();
        let trials: Vec<_> = stream::iter(trials).buffered(DRY_RUNS_AT_ONCE).collect().await;

        let mut edits = Vec::new();
        let mut refused = Vec::new();
        let mut untried = Vec::new();
        let mut assumed = Vec::new();
        for ((((kind, identity, _), stored), applied), trial) in objects.iter().zip(stored).zip(applied).zip(trials) {
            let edit = |after| Edit::new(*kind, identity.clone(), stored.clone(), Some(after));
            match trial {
                Trial::Accepted(object) => edits.push(edit(object)),
                Trial::Refused(why) => refused.push((edit(applied.object), why)),
                Trial::NotTried => {
                    let edit = edit(applied.object);
                    let [_, record] = edit.records();
                    match record.as_ref().and_then(Record::error) {
                        Some(error) => refused.push((edit, error.to_owned())),
                        None => {
                            untried.extend(edit.is_change.then(|| identity.short()));
                            assumed.extend((edit.is_change && applied.is_assumed).then(|| identity.short()));
                            edits.push(edit);
                        }
                    }
                }
            }
        }
        remark(
            text::some_of(untried, 4),
            "The server has not tried {}, so its defaults and its refusals are not in this.",
        );
        remark(
            text::some_of(assumed, 4),
            "What was last applied to {} is not known, so a field that the file lacks is taken to be removed.",
        );
        let changed = edits.iter().filter(|edit| edit.is_change).count() + refused.len();
        let rehearsals = rehearser.rehearse_edits(edits, refused).await;
        remarks
            .extend(rehearser.gaps.iter().map(|gap| format!("Some rollouts may be missing: {}.", problem(gap).cause)));
        remarks.dedup();
        Ok(Self { objects: objects.len(), changed, remarks, rehearsals })
    }

    pub(in crate::actions) fn unreachable(failure: Failure) -> Problem {
        Problem::new(
            failure.to_string(),
            next_step!["check the login, the network and the context with ", command!("kubectl cluster-info")],
        )
    }

    /// `3 of 9 objects change`.
    pub fn summary(&self) -> String {
        match self.changed {
            0 => format!(
                "The hub has {} as written already",
                if self.objects == 1 { "the object".to_owned() } else { format!("all {} objects", self.objects) }
            ),
            1 if self.objects == 1 => "1 object changes".to_owned(),
            1 => format!("1 of {} changes", text::count(self.objects, "object")),
            changed => format!("{changed} of {} change", text::count(self.objects, "object")),
        }
    }
}

impl Rehearser<'_> {
    /// kubectl goes on past an object that is refused, so the rest are rehearsed without it.
    async fn rehearse_edits(&mut self, edits: Vec<Edit>, refused: Vec<(Edit, String)>) -> Vec<Rehearsal> {
        let premise = self.premise(Question::Apply, edits);
        let mut rehearsals = self.rehearse(&premise).await;
        let is_covered = |rehearsals: &[Rehearsal], edit: &Edit| {
            rehearsals.iter().any(|one| one.covers.contains(&edit.identity.in_any_version()))
        };
        let is_cluster = |edit: &Edit| matches!(edit.kind, Kind::MemberCluster | Kind::KarmadaCluster);
        let strays: Vec<_> =
            premise.changes().filter(|edit| !is_cluster(edit) && !is_covered(&rehearsals, edit)).collect();
        for edit in strays {
            let rehearsal = entry(&mut rehearsals, subject_of(edit));
            match self.gaps.first() {
                Some(gap) => rehearsal.lacks(gap),
                None => rehearsal.warn(
                    RiskCode::NoEffect,
                    Vec::new(),
                    format!("{} reaches no rollout, so no cluster gets it.", edit.identity),
                ),
            }
        }
        if !refused.is_empty() {
            let owners =
                self.rehearse(&self.premise(Question::Apply, refused.iter().map(|(edit, _)| edit.clone()))).await;
            for (edit, why) in &refused {
                let owner = owners.iter().find(|one| one.covers.contains(&edit.identity.in_any_version()));
                let subject = owner.map_or_else(|| subject_of(edit), |owner| owner.subject.clone());
                let message = format!("The server refuses {}: {}.", edit.identity, why.trim_end_matches('.'));
                entry(&mut rehearsals, subject).warn(RiskCode::Invalid, Vec::new(), message);
            }
        }
        // An edit of a cluster or an override is tried on many rollouts that it turns out to leave alone.
        let edited: BTreeSet<_> = premise.changes().map(|edit| edit.identity.in_any_version()).collect();
        rehearsals.retain(|rehearsal| !rehearsal.is_empty() || !rehearsal.covers.is_disjoint(&edited));
        rehearsals.sort_by(|one, other| one.subject.cmp(&other.subject));
        rehearsals.into_iter().map(Rehearsal::sorted).collect()
    }
}
