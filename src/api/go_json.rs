//! JSON exactly as Go's `encoding/json` writes it, because the stock controllers hash those bytes.

use serde::Serialize;
use sha2::{Digest, Sha256};

/// Struct fields come in declaration order and the keys of a `Value` sorted, as in Go.
pub fn to_string(value: &impl Serialize) -> String {
    // None of these characters can occur outside a string, so plain replacement is safe.
    serde_json::to_string(value)
        .unwrap_or_default()
        .replace('<', "\\u003c")
        .replace('>', "\\u003e")
        .replace('&', "\\u0026")
        .replace('\u{2028}', "\\u2028")
        .replace('\u{2029}', "\\u2029")
}

pub fn sha256_hex(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))
}

pub fn hash(value: &impl Serialize) -> String {
    sha256_hex(&to_string(value))
}
