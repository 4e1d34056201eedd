//! Status messages, errors and warnings, fit to be shown.

use serde_json::Value;

use super::{
    admission,
    known::KnownSecrets,
    marker::{self, MASK},
    objects::{self, Found, Masker},
};

/// `kind` is the subject of the message, where that is known.
pub fn shown_message(kind: &str, message: &str) -> String {
    let mut shown = admission::without_secret_data(kind == "Secret", message);
    Masker::new(&mut objects::plain_mask).credentials_in(&mut shown);
    marker::without_digests(&shown)
}

/// The secrets in one request, which the server's reply must not repeat. The default is for a request with none.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SentSecrets {
    values: KnownSecrets,
    /// A webhook also sees the values that are stored, and we do not know those.
    touches_secret: bool,
}

impl SentSecrets {
    /// `body` is an object of this kind, or a patch of one. `is_private` says that any of it may be secret.
    pub fn of(kind: &str, body: Option<&Value>, is_private: bool) -> Self {
        let mut values = KnownSecrets::default();
        let mut touches_secret = is_private || matches!(kind, "Secret" | "ResourceEnvelope");
        let mut note = |found: Found, value: &str| {
            touches_secret |= found == Found::SecretData;
            if matches!(found, Found::SecretData | Found::Credential) {
                values.add(value);
            }
            Some(MASK.to_owned())
        };
        if let Some(body) = body {
            Masker::new(&mut note).patch(kind, &mut body.clone());
        }
        Self { values, touches_secret }
    }

    pub fn and(mut self, other: &Self) -> Self {
        self.values.add_all(&other.values);
        self.touches_secret |= other.touches_secret;
        self
    }

    pub fn shown_refusal(&self, message: &str) -> String {
        let shown = shown_message(if self.touches_secret { "Secret" } else { "" }, message);
        if self.values.is_empty() { shown } else { self.values.remove_from(&shown) }
    }

    /// A webhook's warning comes with none of the server's own words, so no part of it is known to be safe.
    pub fn shown_warning(&self, warning: &str) -> String {
        if self.touches_secret && !admission::is_admission_refusal(warning) {
            return format!("{MASK}, as the warning is about a write that involves a Secret");
        }
        self.shown_refusal(warning)
    }
}

/// serde quotes the string that it could not use, which may be a Secret's value.
pub fn describe_json_error(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let text = text.rsplit_once(" at line ").map_or(&*text, |(what, _)| what);
    match (text.find('"'), text.rfind('"')) {
        (Some(start), Some(end)) if start < end => format!("{}{}", text[..start].trim_end(), &text[end + 1..]),
        _ => text.to_owned(),
    }
}
