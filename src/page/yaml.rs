//! Objects as YAML, and the differences between two of them.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::{Line, Page, Row, Tone};
use crate::api::{secrets, text};

/// Puts text that holds a control character in double quotes, the only style that can escape one.
struct Quoted<'a>(&'a Value);

impl Serialize for Quoted<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) if text.chars().any(|c| c != '\n' && text::is_control(c)) => {
                serde_saphyr::DoubleQuoted(text).serialize(serializer)
            }
            Value::Array(items) => serializer.collect_seq(items.iter().map(Quoted)),
            Value::Object(fields) => {
                serializer.collect_map(fields.iter().map(|(key, value)| (QuotedKey(key), Quoted(value))))
            }
            other => other.serialize(serializer),
        }
    }
}

struct QuotedKey<'a>(&'a str);

impl Serialize for QuotedKey<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Quoted(&self.0.into()).serialize(serializer)
    }
}

/// Long strings stay on one line, so that a search or a diff finds them whole.
pub fn to_string(value: &Value) -> String {
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX / 2, min_fold_chars: usize::MAX / 2, compact_list_indent: true };
    match serde_saphyr::to_string_with_options(&Quoted(value), options) {
        Ok(yaml) => text::escape_controls(yaml),
        Err(error) => format!("# cannot be written as YAML: {error}\n"),
    }
}

/// Masks Secret values and drops `managedFields`, as kubectl does.
pub fn object(page: &mut Page, mut object: Value) {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
    }
    for line in to_string(&secrets::masked(object)).lines() {
        let key = line
            .find(": ")
            .or(line.strip_suffix(':').map(str::len))
            .filter(|end| !line[..*end].trim_start_matches([' ', '-']).contains(' '));
        let (key, rest) = line.split_at(key.unwrap_or(0));
        page.rows.push(Row::Text(Line::of(Tone::Accent, key).and(Tone::Plain, rest)));
    }
}

/// A unified diff of two objects as YAML. A Secret's values are masked, and a change to them is still told.
pub fn diff(page: &mut Page, old: Option<&Value>, new: Option<&Value>) {
    let text = |side: Option<&Value>| side.map(|value| to_string(&secrets::masked(value.clone()))).unwrap_or_default();
    let (before, after) = (text(old), text(new));
    let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(&before, &after);
    for (position, hunk) in diff.grouped_ops(3).iter().enumerate() {
        if position > 0 {
            page.text(Tone::Faint, "  …");
        }
        for change in hunk.iter().flat_map(|op| diff.iter_changes(op)) {
            let (tone, sign) = match change.tag() {
                ChangeTag::Delete => (Tone::Bad, '-'),
                ChangeTag::Insert => (Tone::Good, '+'),
                ChangeTag::Equal => (Tone::Faint, ' '),
            };
            page.text(tone, format!("{sign} {}", change.value().trim_end()));
        }
    }
    if let (Some(old), Some(new)) = (old, new) {
        let masked_new = secrets::masked(new.clone());
        for change in json_patch::diff(old, new).0 {
            let path = change.path().as_str();
            if masked_new.pointer(path).is_some_and(|value| value == secrets::MASK) {
                page.text(Tone::Warning, format!("~ {path} changes {}", secrets::MASK));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn control_characters_are_escaped_and_read_back() {
        for awkward in ["a\u{202e}b", "\u{1b}[2J\u{9b}", "one\n\ttwo\n", "one\ntwo\u{200f}\n", "\u{2028}", "\u{7f}"] {
            let value = json!({"list": [{"text": awkward, awkward: 1}]});
            let yaml = to_string(&value);
            assert!(yaml.starts_with("list:\n") && !yaml.chars().any(|c| c != '\n' && text::is_control(c)), "{yaml:?}");
            assert_eq!(serde_saphyr::from_str::<Value>(&yaml).unwrap(), value, "{yaml}");
        }
    }
}
