//! Which part of an API server's refusal can repeat the object that it refuses.

use std::sync::LazyLock;

use regex::Regex;

use super::marker::{MASK, pattern};

/// After one of these, a server quotes a value or a patch.
const OPENINGS: [&str; 6] = ["{", "map[", "value: ", "value \"", "[]byte", "got "];

/// The server's own words end with one of these. A webhook or an admission policy wrote the rest.
static LEAD_IN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"denied (?:the )?request: ?|AdmissionPolicy '[^']*' with binding '[^']*': |calling webhook \\*"[^"]*": "#)
});

/// Whether the text quotes a webhook or an admission policy.
pub fn is_admission_refusal(text: &str) -> bool {
    LEAD_IN.is_match(text)
}

/// Where the words of a webhook or an admission policy start.
pub(super) fn free_text_start(message: &str) -> Option<usize> {
    LEAD_IN.find(message).map(|lead_in| lead_in.end())
}

/// Cuts a message about a Secret where a value could start. `is_about_secret` is false if the subject is not known.
pub(super) fn without_secret_data(is_about_secret: bool, message: &str) -> String {
    let free_text = free_text_start(message);
    // A server's own words name the subject, as in `secret "login"` or Karmada's `login-secret`.
    let names_secret = free_text.is_some_and(|start| has_word(&message[..start], &["secret"]));
    if !is_about_secret && !names_secret && !has_word(message, &["Secret", "secrets"]) {
        return message.to_owned();
    }
    let cut = OPENINGS.iter().filter_map(|opening| message.find(opening)).chain(free_text).min();
    cut.map_or_else(|| message.to_owned(), |end| format!("{}{MASK}", &message[..end]))
}

fn has_word(text: &str, words: &[&str]) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| words.contains(&word))
}
