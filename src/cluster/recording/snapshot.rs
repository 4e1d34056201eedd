//! Every object at one moment, as text, and the lines that change it.

use std::{collections::BTreeMap, fmt::Write, sync::Arc};

use crate::{
    api::{Change, Failure, Key, Kind, Query, Record, salvage_meta, secrets, text},
    cluster::Saver,
};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Table {
    /// `None` until the kind has been listed.
    pub objects: Option<BTreeMap<Key, Arc<str>>>,
    pub failure: Option<Failure>,
}

#[derive(Debug, Clone, Default)]
pub struct Snapshot(pub BTreeMap<Kind, Table>);

fn put_line(lines: &mut String, kind: &str, key: &Key, json: &str) {
    let _ = writeln!(lines, "put\t{kind}\t{}\t{}\t{json}", text::printable(&key.namespace), text::printable(&key.name));
}

fn failure_line(kind: &str, failure: &Failure) -> String {
    match failure {
        Failure::NotServed | Failure::NotInDump => format!("absent\t{kind}\n"),
        Failure::Forbidden(message) => format!("forbidden\t{kind}\t{}\n", text::printable(message)),
        // The message is not recorded, because a credential plugin's output may contain secrets.
        Failure::Unauthorized(_) => format!("lost\t{kind}\tnot logged in\n"),
        other => format!("lost\t{kind}\t{}\n", text::printable(&other.to_string())),
    }
}

/// The lines of one event. Secret values are masked here, before anything is kept.
pub fn lines(kind: Kind, change: &Change, saver: &mut Saver) -> String {
    let kind = kind.qualified();
    let mut put = |mut lines: String, record: &Record| {
        if let Some(body) = record.body() {
            put_line(&mut lines, &kind, &record.key(), &saver.save(body).to_string());
        }
        lines
    };
    match change {
        Change::Listed(records) => records.iter().fold(format!("list\t{kind}\n"), put),
        Change::Upserted(record) => put(String::new(), record),
        Change::Deleted(record) => format!(
            "delete\t{kind}\t{}\t{}\n",
            text::printable(&record.meta().namespace),
            text::printable(&record.meta().name)
        ),
        Change::Interrupted(failure) => failure_line(&kind, failure),
        Change::Resumed => format!("resumed\t{kind}\n"),
    }
}

/// What a line did, for telling subscribers.
pub enum Effect {
    Object(Kind, Key),
    Whole(Kind),
}

impl Snapshot {
    /// A line or a kind that a later release added is passed over.
    pub fn apply(&mut self, line: &str) -> Option<Effect> {
        let mut fields = line.splitn(5, '\t');
        let verb = fields.next()?;
        let kind = fields.next()?;
        let (plural, group) = kind.split_once('.').unwrap_or((kind, ""));
        let kind =
            *Kind::KNOWN.iter().find(|known| known.resource().plural == plural && known.resource().group == group)?;
        let table = self.0.entry(kind).or_default();
        match verb {
            "put" | "delete" => {
                let key = Key::new(fields.next()?, fields.next()?);
                let objects = table.objects.as_mut()?;
                if verb == "put" {
                    objects.insert(key.clone(), fields.next()?.into())
                } else {
                    objects.remove(&key)
                };
                return Some(Effect::Object(kind, key));
            }
            "list" => *table = Table { objects: Some(BTreeMap::new()), failure: None },
            "absent" => *table = Table { objects: None, failure: Some(Failure::NotServed) },
            "forbidden" => table.failure = Some(Failure::Forbidden(fields.next()?.to_owned())),
            "lost" if table.failure != Some(Failure::NotServed) => {
                table.failure = Some(Failure::Unreachable(fields.next()?.to_owned()))
            }
            "resumed" => table.failure = None,
            _ => return None,
        }
        Some(Effect::Whole(kind))
    }

    /// A refusal that was listed early can quote a credential of an object that was listed after it.
    pub fn mask_refusals_again(&mut self, saver: &mut Saver) {
        let objects = self.0.values_mut().filter_map(|table| table.objects.as_mut()).flat_map(BTreeMap::values_mut);
        for json in objects.filter(|json| secrets::is_admission_refusal(json)) {
            if let Ok(object) = serde_json::from_str(json) {
                *json = saver.save(object).to_string().into();
            }
        }
    }

    /// The lines that rebuild this snapshot from an empty one.
    pub fn keyframe(&self) -> String {
        let mut lines = String::new();
        for (kind, table) in &self.0 {
            let kind = kind.qualified();
            if table.objects.is_some() {
                let _ = writeln!(lines, "list\t{kind}");
            }
            table.objects.iter().flatten().for_each(|(key, json)| put_line(&mut lines, &kind, key, json));
            lines.extend(table.failure.iter().map(|failure| failure_line(&kind, failure)));
        }
        lines
    }

    pub fn object(&self, kind: Kind, key: &Key) -> Option<&Arc<str>> {
        self.0.get(&kind)?.objects.as_ref()?.get(key)
    }

    pub fn select(&self, query: &Query) -> Result<Vec<Record>, Failure> {
        let table = self.0.get(&query.kind).ok_or(Failure::NotInDump)?;
        let objects = table.objects.as_ref().ok_or_else(|| table.failure.clone().unwrap_or(Failure::NotInDump))?;
        Ok(objects.iter().filter_map(|(key, json)| matching(query, key, json)).collect())
    }
}

pub fn matching(query: &Query, key: &Key, json: &str) -> Option<Record> {
    let placed = Query { labels: Vec::new(), ..query.clone() }.selects(key, &Default::default());
    (placed && (query.labels.is_empty() || query.matches(&salvage_meta(json))))
        .then(|| Record::decode(query.kind, json, query.detail))
}
