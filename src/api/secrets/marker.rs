//! What stands in for a value that is hidden.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// Every mask starts with this. In a dump or a recording, `~` and a digest follow it.
pub const MASK: &str = "(masked)";
/// For the newer side of a comparison.
pub const CHANGED: &str = "(masked, changed)";

static ANY_MASK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\(masked\)(?:~[0-9a-f]{16})?"));

pub(super) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns are constants, and the tests use each of them")
}

pub fn mask_with_digest(digest: u64) -> String {
    format!("{MASK}~{digest:016x}")
}

/// Whether the text is one mask and nothing else.
pub fn is_mask(text: &str) -> bool {
    text == CHANGED || (text.starts_with(MASK) && ANY_MASK.find(text).is_some_and(|mask| mask.len() == text.len()))
}

/// Whether any part of the value is masked. Such a value must not be applied to a cluster.
pub fn is_masked(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(MASK) || text == CHANGED,
        Value::Array(items) => items.iter().any(is_masked),
        Value::Object(fields) => fields.values().any(is_masked),
        _ => false,
    }
}

pub(super) fn masks_in(text: &str) -> Vec<String> {
    ANY_MASK.find_iter(text).map(|mask| mask.as_str().to_owned()).collect()
}

/// A digest serves only to compare values, so a sentence is shown without it.
pub(super) fn without_digests(text: &str) -> String {
    if text.contains(MASK) { ANY_MASK.replace_all(text, MASK).into_owned() } else { text.to_owned() }
}

/// Replaces the ranges of `text`. Those that overlap or touch are replaced as one.
pub(super) fn replace_ranges(
    text: &str,
    mut ranges: Vec<std::ops::Range<usize>>,
    mut replace: impl FnMut(&str) -> String,
) -> String {
    ranges.sort_by_key(|range| range.start);
    let mut ranges = ranges.into_iter().peekable();
    let mut result = String::new();
    let mut copied = 0;
    while let Some(mut range) = ranges.next() {
        while let Some(next) = ranges.next_if(|next| next.start <= range.end) {
            range.end = range.end.max(next.end);
        }
        result += &text[copied..range.start];
        copied = range.end;
        result += &replace(&text[range]);
    }
    result + &text[copied..]
}
