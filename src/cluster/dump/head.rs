//! The fields of an object or a list that say what it is.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::Value;

use crate::api::{Kind, Meta, Name, Time, salvage_meta};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Head {
    pub api_version: Name,
    pub kind: Name,
    pub metadata: Meta,
    pub rollscope_kinds: Vec<String>,
    pub rollscope_taken: Option<Time>,
    pub rollscope_begins: bool,
}

impl Head {
    pub fn of(json: &str) -> Self {
        serde_json::from_str(json).unwrap_or_else(|_| {
            let object: Value = serde_json::from_str(json).unwrap_or_default();
            let text = |field: &str| object[field].as_str().unwrap_or_default().into();
            Self {
                api_version: text("apiVersion"),
                kind: text("kind"),
                metadata: salvage_meta(json),
                ..Self::default()
            }
        })
    }

    /// As `of`, without reading on through the spec and the status.
    pub fn of_item(json: &str) -> Self {
        let mut head = None;
        // Stopping early is an error to serde_json.
        let _ = serde_json::Deserializer::from_str(json).deserialize_map(FirstFields(&mut head));
        head.filter(|head| !head.kind.ends_with("List")).unwrap_or_else(|| Self::of(json))
    }

    /// The kind that a typed list such as `WorkList` holds.
    pub fn listed_kind(&self) -> Option<Kind> {
        Kind::of(&self.api_version, self.kind.strip_suffix("List")?).filter(|kind| *kind != Kind::Secret)
    }
}

struct FirstFields<'a>(&'a mut Option<Head>);

impl<'de> Visitor<'de> for FirstFields<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut head = Head::default();
        while head.api_version.is_empty() || head.kind.is_empty() || head.metadata.name.is_empty() {
            match map.next_key()? {
                Some("apiVersion") => head.api_version = map.next_value()?,
                Some("kind") => head.kind = map.next_value()?,
                Some("metadata") => head.metadata = map.next_value()?,
                Some(_) => drop(map.next_value::<IgnoredAny>()?),
                None => break,
            }
        }
        *self.0 = Some(head);
        Ok(())
    }
}
