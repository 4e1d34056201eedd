//! Secret values that we have seen or sent, so that an echo of one is found whatever words surround it.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    ops::Range,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::{
    admission,
    marker::{self, MASK},
};

/// This many bytes in a row count as an echo, since a server may shorten or split what it quotes.
const FRAGMENT: usize = 8;
/// A shorter value counts only as a whole word.
const SHORTEST_INSIDE_A_WORD: usize = 4;

#[derive(Clone, Default, PartialEq)]
pub struct KnownSecrets(BTreeSet<String>);

impl fmt::Debug for KnownSecrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

impl KnownSecrets {
    /// Adds the value in each spelling that a server may use: plain, base64, quoted, and as in a URL.
    pub fn add(&mut self, value: &str) {
        let decoded = BASE64_STANDARD.decode(value).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        for plain in decoded.as_deref().into_iter().chain([value]) {
            let quoted = Value::from(plain).to_string();
            let spellings = [
                plain.trim().to_owned(),
                BASE64_STANDARD.encode(plain),
                quoted[1..quoted.len() - 1].to_owned(),
                form_urlencoded::byte_serialize(plain.as_bytes()).collect(),
            ];
            self.0.extend(spellings.into_iter().filter(|spelling| !spelling.is_empty()));
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Masks each value, and each long piece of one.
    pub fn remove_from(&self, message: &str) -> String {
        let mut found = self.whole_values(message);
        found.extend(self.fragments(message));
        marker::replace_ranges(message, found, |_| MASK.to_owned())
    }

    /// Masks each whole value in what a webhook or an admission policy said, in every message of an object.
    pub fn remove_from_refusals(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.remove_from_refusals(item)),
            Value::Object(fields) => {
                for (name, field) in fields {
                    match (name.as_str(), field) {
                        ("message" | "appliedMessage", Value::String(message)) => self.remove_from_refusal(message),
                        (_, field) => self.remove_from_refusals(field),
                    }
                }
            }
            _ => {}
        }
    }

    fn remove_from_refusal(&self, message: &mut String) {
        let Some(start) = admission::free_text_start(message) else { return };
        let free_text = message.split_off(start);
        *message += &marker::replace_ranges(&free_text, self.whole_values(&free_text), |_| MASK.to_owned());
    }

    fn whole_values(&self, message: &str) -> Vec<Range<usize>> {
        let is_word = |range: &Range<usize>| {
            !message[..range.start].ends_with(char::is_alphanumeric)
                && !message[range.end..].starts_with(char::is_alphanumeric)
        };
        let found = self.0.iter().flat_map(|secret| message.match_indices(secret.as_str()));
        let ranges = found.map(|(start, echo)| start..start + echo.len());
        ranges.filter(|range| range.len() >= SHORTEST_INSIDE_A_WORD || is_word(range)).collect()
    }

    fn fragments(&self, message: &str) -> Vec<Range<usize>> {
        let mut starts = HashMap::<&[u8], Vec<usize>>::new();
        for (start, fragment) in message.as_bytes().windows(FRAGMENT).enumerate() {
            starts.entry(fragment).or_default().push(start);
        }
        let fragments = self.0.iter().flat_map(|secret| secret.as_bytes().windows(FRAGMENT));
        let echoes = fragments.filter_map(|fragment| starts.remove(fragment)).flatten();
        echoes.map(|start| message.floor_char_boundary(start)..message.ceil_char_boundary(start + FRAGMENT)).collect()
    }
}
