//! Reads YAML documents into the index, an object at a time.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

use super::Index;
use crate::{api::yaml_file, cluster::items::Piece};

const DEEPEST: usize = 100;

/// On failure, the line and what is wrong there.
pub fn read(index: &mut Index, text: &str) -> Result<(), (usize, String)> {
    // Aliases may not make a document much larger than it was written.
    let room = text.len().saturating_mul(2).saturating_add(1 << 20);
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        budget: serde_saphyr::budget! { max_documents: usize::MAX, max_events: room, max_nodes: room, max_total_scalar_bytes: room, max_total_comment_bytes: room, max_depth: DEEPEST },
    };
    let documents: Vec<Document> = serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let said = error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let what = if said.contains("budget") || said.contains("limit") {
            format!("it is nested over {DEEPEST} deep, or has aliases that expand too far")
        } else {
            format!("this is not valid YAML, or has a key twice; {}", yaml_file::LOOK_FOR)
        };
        (yaml_file::line_of(&error), what)
    })?;
    for Document { fields, items } in documents {
        let json = Value::Object(fields).to_string();
        for Compact(item) in items.iter().flatten() {
            index.take(Piece::Item { json: item, offset: 0, in_list: true }, None);
        }
        index.take(Piece::Document { json: &json, is_list: items.is_some() }, None);
    }
    Ok(())
}

/// An object turned into JSON text as soon as it is read: a tree of a whole hub would take gigabytes.
struct Compact(String);

impl<'de> Deserialize<'de> for Compact {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Value::deserialize(deserializer)?.to_string()))
    }
}

#[derive(Default)]
struct Document {
    fields: Map<String, Value>,
    items: Option<Vec<Compact>>,
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Document::default())
    }
}

impl<'de> Visitor<'de> for Document {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or a list of objects")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    /// Prose or a table, which holds no objects.
    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element()? {
            self.items.get_or_insert_default().push(item);
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if key == "items" {
                self.items = map.next_value()?;
            } else {
                self.fields.insert(key, map.next_value()?);
            }
        }
        Ok(self)
    }
}
