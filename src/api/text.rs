//! Wording helpers, and the rule that text from a cluster stays text.

use std::{
    borrow::Cow,
    fmt::{Display, Write},
};

/// Whether a terminal would act on the character, or reorder the line for it.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line that is safe to print: line breaks become spaces and other controls become escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_control) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' => safe.push(' '),
            c if is_control(c) => {
                let _ = write!(safe, "\\u{:04x}", c as u32);
            }
            c => safe.push(c),
        }
    }
    safe.into()
}

pub fn shorten(text: &str, most_chars: usize) -> String {
    match text.char_indices().nth(most_chars.saturating_sub(1)) {
        Some((end, _)) if text.chars().count() > most_chars => format!("{}…", &text[..end]),
        _ => text.to_owned(),
    }
}

pub fn capitalized(words: &str) -> String {
    let mut rest = words.chars();
    rest.next().into_iter().flat_map(char::to_uppercase).chain(rest).collect()
}

/// `1 cluster`, `3 clusters`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b, c and 4 more`.
pub fn some_of<T: Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(most).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// The name when there is one, and the count when there are several.
pub fn one_or_count<T: Display>(items: &[T], noun: &str) -> String {
    match items {
        [only] => only.to_string(),
        _ => count(items.len(), noun),
    }
}

/// For JSON, or YAML in double quotes. Their writers leave C1 and bidirectional controls as they are, and a terminal acts on those too.
pub fn escape_controls(json: String) -> String {
    if json.is_ascii() && !json.contains('\x7f') {
        return json;
    }
    json.chars()
        .map(|c| if c != '\n' && is_control(c) { format!("\\u{:04x}", c as u32) } else { c.to_string() })
        .collect()
}

/// `1st`, `2nd`, `11th`.
pub fn ordinal(number: usize) -> String {
    let ending = match (number % 100, number % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    format!("{number}{ending}")
}
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_sequences_become_visible_text() {
        assert_eq!(printable("a\x1b[2J\u{9b}1m\u{202e}b\nc"), "a\\u001b[2J\\u009b1m\\u202eb c");
    }

    #[test]
    fn lists_are_cut_with_a_count() {
        assert_eq!(some_of(["a", "b", "c"], 2), "a, b and 1 more");
        assert_eq!(shorten("abcdef", 4), "abc…");
        assert_eq!(shorten("abcd", 4), "abcd");
    }
}
