//! Objects as YAML, and the differences between two of them.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::{Line, Page, Tone};
use crate::api::{secrets, text};

/// Puts text that holds a control character in double quotes, the only style that can escape one.
struct Quoted<'a>(&'a Value);

impl Serialize for Quoted<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) if text.chars().any(|c| c != '\n' && text::is_control(c)) => {
                serde_saphyr::DoubleQuoted(text).serialize(serializer)
            }
            // The writer escapes other controls in a key, but leaves those that reorder a line.
            Value::Object(fields)
                if let Some(key) =
                    fields.keys().find(|key| key.chars().any(|c| text::is_control(c) && !c.is_control())) =>
            {
                Err(serde::ser::Error::custom(format!("the key {key} holds a control character")))
            }
            Value::Array(items) => serializer.collect_seq(items.iter().map(Quoted)),
            Value::Object(fields) => serializer.collect_map(fields.iter().map(|(key, value)| (key, Quoted(value)))),
            other => other.serialize(serializer),
        }
    }
}

/// Long strings stay on one line, so that a search or a diff finds them whole.
fn write(value: &impl Serialize) -> Result<String, String> {
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX / 2, min_fold_chars: usize::MAX / 2, compact_list_indent: true };
    serde_saphyr::to_string_with_options(value, options)
        .map_err(|error| format!("this cannot be written as YAML: {error}"))
}

/// For standard output, which may be a terminal or another program.
pub fn escaped(value: &Value) -> Result<String, String> {
    write(&Quoted(value)).map(text::escape_controls)
}

/// For a page, whose lines escape control characters themselves.
pub fn to_string(value: &Value) -> String {
    write(value).unwrap_or_else(|error| format!("# {error}\n"))
}

/// Masks Secret values and drops `managedFields`, as kubectl does.
pub fn object(page: &mut Page, mut object: Value) {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
    }
    to_string(&secrets::masked(object)).lines().for_each(|line| page.line(highlighted(line)));
}

/// One line of YAML, with its key and any number or constant set apart.
pub fn highlighted(line: &str) -> Line {
    let key = line
        .find(": ")
        .or(line.strip_suffix(':').map(str::len))
        .filter(|end| !line[..*end].trim_start_matches([' ', '-']).contains(' '));
    let Some((key, value)) = key.and_then(|end| line.split_at_checked(end + 1)) else { return Line::plain(line) };
    let is_constant = value.trim().parse::<f64>().is_ok() || matches!(value.trim(), "true" | "false" | "null");
    Line::of(Tone::Busy, key).and(if is_constant { Tone::Accent } else { Tone::Plain }, value)
}

/// A unified diff of two objects as YAML. Secret values are masked, and a change to them is still told.
pub fn diff(page: &mut Page, old: Option<&Value>, new: Option<&Value>) {
    let text = |side: Option<&Value>| side.map(|value| to_string(&secrets::masked(value.clone()))).unwrap_or_default();
    let before = text(old);
    let after = text(new);
    let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(&before, &after);
    for (position, hunk) in diff.grouped_ops(3).iter().enumerate() {
        if position > 0 {
            page.text(Tone::Faint, "  ⋯");
        }
        for change in hunk.iter().flat_map(|op| diff.iter_changes(op)) {
            let (tone, sign) = match change.tag() {
                ChangeTag::Delete => (Tone::Warning, '-'),
                ChangeTag::Insert => (Tone::Good, '+'),
                ChangeTag::Equal => (Tone::Plain, ' '),
            };
            page.text(tone, format!("{sign} {}", change.value().trim_end()));
        }
    }
    if let (Some(old), Some(new)) = (old, new) {
        for path in secrets::masked_changes(old, new) {
            page.text(Tone::Warning, format!("~ {path} changes {}", secrets::MASK));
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
            let value = json!({"list": [{"text": awkward, "a\u{1b}b": 1}]});
            let yaml = escaped(&value).unwrap();
            assert!(yaml.starts_with("list:\n") && !yaml.chars().any(|c| c != '\n' && text::is_control(c)), "{yaml:?}");
            assert_eq!(serde_saphyr::from_str::<Value>(&yaml).unwrap(), value, "{yaml}");
        }
        assert!(escaped(&json!({"a\u{202e}b": 1})).unwrap_err().contains("holds a control character"));
    }
}
