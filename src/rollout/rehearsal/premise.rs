//! The change that is rehearsed.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    api::{
        Change, Detail, Discovery, Identity, Kind, Name, Record, RolloutRef, Time, join_api_version,
        manifest::without_server_fields,
    },
    state::State,
};

/// One object as it is stored, and as it will be.
#[derive(Debug, Clone, PartialEq)]
pub struct Edit {
    pub kind: Kind,
    pub identity: Identity,
    pub before: Option<Value>,
    /// `None` if it is deleted.
    pub after: Option<Value>,
    pub is_change: bool,
}

impl Edit {
    pub fn new(kind: Kind, identity: Identity, before: Option<Value>, mut after: Option<Value>) -> Self {
        let content = |object: &Option<Value>| object.clone().map(|object| without_server_fields(kind, object));
        // The content leaves out a Service's node ports, which Karmada sends.
        let ports = |object: &Option<Value>| object.as_ref().map(|object| object["spec"]["ports"].clone());
        let is_change = content(&before) != content(&after) || ports(&before) != ports(&after);
        if let Some(metadata) =
            after.as_mut().and_then(|after| after.get_mut("metadata")).and_then(Value::as_object_mut)
        {
            let generation = before.as_ref().and_then(|before| before["metadata"]["generation"].as_i64());
            metadata.insert("generation".to_owned(), (generation.unwrap_or(0) + i64::from(is_change)).into());
        }
        // A file may be in another API version than the one that the state is read in.
        let kind = Kind::of(&kind.api_version(), kind.name()).unwrap_or(kind);
        Self { kind, identity, before, after, is_change }
    }

    /// The object before and after, as the state would hold it.
    pub fn records(&self) -> [Option<Record>; 2] {
        [&self.before, &self.after]
            .map(|object| Some(Record::decode(self.kind, &object.as_ref()?.to_string(), Detail::Full)))
    }
}

/// A staged run that has not been started.
#[derive(Debug, Clone, PartialEq)]
pub struct Run {
    pub strategy: Name,
    /// Without one, it ships what is on the hub.
    pub snapshot: Option<u64>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Question {
    /// What the edits do to every rollout that they touch.
    Apply,
    /// All that one rollout has yet to do, once the edits are made.
    Rollout(RolloutRef, Option<Run>),
    /// What leaving a cluster does to one rollout, or to all.
    Drain(Name, Option<RolloutRef>),
    /// What scheduling afresh does to one rollout, or to all.
    Rebalance(Option<RolloutRef>),
}

impl Question {
    /// The one rollout that it is about.
    pub fn rollout(&self) -> Option<&RolloutRef> {
        match self {
            Self::Apply => None,
            Self::Rollout(rollout, _) => Some(rollout),
            Self::Drain(_, rollout) | Self::Rebalance(rollout) => rollout.as_ref(),
        }
    }

    pub fn drained(&self) -> Option<&Name> {
        if let Self::Drain(cluster, _) = self { Some(cluster) } else { None }
    }

    /// Whether it changes where things run, and not what.
    pub fn only_moves(&self) -> bool {
        matches!(self, Self::Drain(..) | Self::Rebalance(_))
    }
}

#[derive(Debug, Clone)]
pub struct Premise {
    pub question: Question,
    /// By their identity in any version.
    edits: BTreeMap<Identity, Edit>,
    /// Empty where the hub has not been asked.
    pub discovery: Discovery,
}

impl Premise {
    pub fn new(question: Question, edits: impl IntoIterator<Item = Edit>) -> Self {
        let edits = edits.into_iter().map(|edit| (edit.identity.in_any_version(), edit)).collect();
        Self { question, edits, discovery: Discovery::default() }
    }

    /// Those that change nothing are among them.
    pub fn edits(&self) -> impl Iterator<Item = &Edit> {
        self.edits.values()
    }

    pub fn changes(&self) -> impl Iterator<Item = &Edit> {
        self.edits().filter(|edit| edit.is_change)
    }

    pub fn changes_of<'a>(&'a self, kinds: &'a [Kind]) -> impl Iterator<Item = &'a Edit> {
        self.changes().filter(|edit| kinds.contains(&edit.kind))
    }

    pub fn edit_of(&self, object: &Identity) -> Option<&Edit> {
        self.edits.get(&object.in_any_version())
    }

    /// The kind of a manifest as the hub serves it, or else as its name suggests.
    pub fn kind_of(&self, manifest: &Identity) -> Kind {
        let api_version = join_api_version(&manifest.group, &manifest.version);
        self.discovery.find(&api_version, &manifest.kind).unwrap_or_else(|| Kind::of_manifest(manifest))
    }

    /// A copy of the state in which the edits have been made, and no controller has acted.
    pub fn applied_to(&self, state: &State, now: Time) -> State {
        let mut after = state.clone();
        for edit in self.changes() {
            let (change, record) = match edit.records() {
                [_, Some(record)] => (Change::Upserted(record.clone()), record),
                [Some(record), None] => (Change::Deleted(record.clone()), record),
                [None, None] => continue,
            };
            let answers =
                after.evidence.iter_mut().filter(|(query, _)| query.kind == edit.kind && query.matches(record.meta()));
            answers.for_each(|(_, table)| table.apply(change.clone(), now));
            after.apply(edit.kind, change, now);
        }
        after
    }
}
