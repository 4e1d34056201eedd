//! An index of a dump's objects by kind and key. Each is held in memory or as an offset in a file.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
    sync::{Arc, LazyLock},
};

use memchr::memmem::Finder;
use rayon::prelude::*;
use serde_json::Value;

use super::head::Head;
use crate::{
    api::{Failure, Identity, Key, Kind, Labels, Meta, Query, Record, Time, health::CustomKind, time},
    cluster::items::Piece,
};

/// A field of the List from `rollscope dump`: the kinds that were read, to tell empty from not collected.
pub const KINDS_FIELD: &str = "rollscopeKinds";
/// A field of the first document of a YAML dump. The last one has `rollscopeTaken`.
pub const BEGINS_FIELD: &str = "rollscopeBegins";

/// Fewer objects are not worth handing to another thread.
const MIN_PER_THREAD: usize = 500;

#[derive(Default)]
pub struct Index {
    objects: BTreeMap<Kind, BTreeMap<Key, Entry>>,
    pub newest: Option<Time>,
    pub foreign_objects: usize,
    pub has_list: bool,
    /// It says when it was taken.
    pub is_dated: bool,
    /// One of our YAML dumps has begun, and not ended.
    pub is_unfinished: bool,
    /// Items with no kind of their own. Their list gives it, and may do so only after them.
    untyped: Vec<Found>,
}

struct Found {
    key: Key,
    newest: Option<Time>,
    entry: Entry,
}

struct Entry {
    labels: Labels,
    version: Option<u64>,
    body: Body,
}

enum Body {
    InMemory(Box<str>),
    OnDisk { file: Arc<Path>, offset: u64, length: usize },
}

/// Whether a kind says something of a rollout by itself. Any other is kept only in case it is a rollout's template,
/// a selected object or an Event.
pub fn is_own(kind: Kind) -> bool {
    !matches!(kind, Kind::Other(_) | Kind::ConfigMap | Kind::Namespace | Kind::Event | Kind::CustomKind)
}

impl Found {
    fn of(json: &str, meta: Meta, place: Option<(&Arc<Path>, u64)>) -> Self {
        let body = place.map_or_else(
            || Body::InMemory(json.into()),
            |(file, offset)| Body::OnDisk { file: file.clone(), offset, length: json.len() },
        );
        Self {
            key: meta.key(),
            newest: newest_in(json),
            entry: Entry { version: meta.resource_version.parse().ok(), labels: meta.labels, body },
        }
    }
}

impl Index {
    pub fn take(&mut self, piece: Piece, file: Option<&Arc<Path>>) {
        match piece {
            Piece::Item { json, offset, in_list } => self.add(json, in_list, file.map(|file| (file, offset))),
            Piece::Document { json, is_list: false } => self.add(json, false, None),
            Piece::Document { json, is_list: true } => self.end_list(&Head::of(json)),
        }
    }

    fn add(&mut self, json: &str, in_list: bool, place: Option<(&Arc<Path>, u64)>) {
        let head = Head::of_item(json);
        if head.kind.ends_with("List") && head.metadata.name.is_empty() {
            // `jq -s` over several lists nests them.
            let nested: Value = serde_json::from_str(json).unwrap_or_default();
            let outer = std::mem::take(&mut self.untyped);
            nested["items"].as_array().into_iter().flatten().for_each(|item| self.add(&item.to_string(), true, None));
            self.end_list(&head);
            self.untyped = outer;
        } else if head.kind.is_empty() {
            self.untyped.extend(in_list.then(|| Found::of(json, head.metadata, place)));
        } else {
            let identity = || Identity::new(&head.api_version, &head.kind, head.metadata.key());
            let kind = Kind::of(&head.api_version, &head.kind).unwrap_or_else(|| Kind::of_manifest(&identity()));
            self.foreign_objects += usize::from(!is_own(kind) || kind == Kind::Secret);
            if head.kind == "CustomResourceDefinition" {
                let kinds = CustomKind::objects_of(&serde_json::from_str(json).unwrap_or_default());
                kinds.iter().for_each(|kind| self.add(&kind.to_string(), false, None));
            }
            if kind != Kind::Secret {
                self.keep(kind, Found::of(json, head.metadata, place));
            }
        }
    }

    fn end_list(&mut self, head: &Head) {
        let declared = Kind::KNOWN.iter().copied().filter(|kind| head.rollscope_kinds.contains(&kind.qualified()));
        for kind in declared.chain(head.listed_kind()) {
            self.objects.entry(kind).or_default();
        }
        self.newest = self.newest.max(head.rollscope_taken);
        self.is_dated |= head.rollscope_taken.is_some();
        self.is_unfinished = head.rollscope_begins || self.is_unfinished && head.rollscope_taken.is_none();
        self.has_list |= head.kind.ends_with("List") && self.untyped.is_empty();
        let untyped = std::mem::take(&mut self.untyped);
        if let Some(kind) = head.listed_kind() {
            untyped.into_iter().for_each(|found| self.keep(kind, found));
        }
    }

    fn keep(&mut self, kind: Kind, found: Found) {
        self.newest = self.newest.max(found.newest.filter(|_| is_own(kind)));
        self.insert(kind, found.key, found.entry);
    }

    /// Of two copies of an object, the newer one counts.
    fn insert(&mut self, kind: Kind, key: Key, entry: Entry) {
        let objects = self.objects.entry(kind).or_default();
        if objects.get(&key).is_none_or(|earlier| earlier.version <= entry.version) {
            objects.insert(key, entry);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.newest = self.newest.max(other.newest);
        self.foreign_objects += other.foreign_objects;
        self.has_list |= other.has_list;
        self.is_dated |= other.is_dated;
        for (kind, objects) in other.objects {
            if self.objects.entry(kind).or_default().is_empty() {
                self.objects.insert(kind, objects);
            } else {
                objects.into_iter().for_each(|(key, entry)| self.insert(kind, key, entry));
            }
        }
    }

    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        self.objects.keys().copied()
    }

    pub fn select(&self, query: &Query) -> Result<Vec<Record>, Failure> {
        // Ignore "label exists" selectors. They only save a server work, and a trimmed dump may lack the label.
        let query = &Query {
            labels: query.labels.iter().filter(|(_, value)| value.is_some()).cloned().collect(),
            ..query.clone()
        };
        let objects = self.objects.get(&query.kind).ok_or(Failure::NotInDump)?;
        let selected: Vec<_> = objects.iter().filter(|(key, entry)| query.selects(key, &entry.labels)).collect();
        selected
            .into_par_iter()
            .with_min_len(MIN_PER_THREAD)
            .map_init(Disk::default, |disk, (key, entry)| {
                let json = match &entry.body {
                    Body::InMemory(json) => Ok(&**json),
                    Body::OnDisk { file, offset, length } => disk.read(file, *offset, *length),
                };
                let record = json
                    .ok()
                    .map(|json| Record::decode(query.kind, json, query.detail))
                    .filter(|record| record.meta().name == key.name);
                record
                    .ok_or_else(|| Failure::Unreachable("the dump has changed on disk since it was opened".to_owned()))
            })
            .collect()
    }
}

#[derive(Default)]
struct Disk {
    open: Option<(Arc<Path>, File)>,
    buffer: Vec<u8>,
}

impl Disk {
    fn read(&mut self, path: &Arc<Path>, offset: u64, length: usize) -> io::Result<&str> {
        let (_, file) = match self.open.take().filter(|(open, _)| open == path) {
            Some(open) => self.open.insert(open),
            None => self.open.insert((path.clone(), File::open(path)?)),
        };
        self.buffer.resize(length, 0);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut self.buffer)?;
        str::from_utf8(&self.buffer).map_err(io::Error::other)
    }
}

/// Only fields that record something that has happened count; a deletion timestamp can lie ahead.
fn newest_in(json: &str) -> Option<Time> {
    static FIELDS: LazyLock<[Finder; 4]> = LazyLock::new(|| {
        ["\"lastTransitionTime\"", "\"observationTime\"", "\"lastReceivedHeartbeat\"", "\"creationTimestamp\""]
            .map(Finder::new)
    });
    let values = FIELDS.iter().flat_map(|field| field.find_iter(json.as_bytes()).map(|at| at + field.needle().len()));
    let stamps = values.filter_map(|at| json[at..].trim_start_matches([':', ' ']).strip_prefix('"')?.split('"').next());
    // Kubernetes writes UTC in one format, which sorts as text.
    stamps.filter(|stamp| stamp.starts_with(|c: char| c.is_ascii_digit())).max().and_then(time::parse)
}
