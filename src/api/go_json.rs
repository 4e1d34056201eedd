//! JSON exactly as Go's `encoding/json` writes it, because the stock controllers hash those bytes.

use std::io;

use serde::Serialize;
use serde_json::{
    Serializer, Value, json,
    ser::{CompactFormatter, Formatter},
};
use sha2::{Digest, Sha256};

/// Struct fields come in declaration order and the keys of a `Value` sorted, as in Go.
pub fn to_string(value: &impl Serialize) -> String {
    encode(value, CompactFormatter)
}

/// Like [`to_string`], and also writes floating-point numbers as Go does.
pub fn to_string_with_go_floats(value: &impl Serialize) -> String {
    encode(value, GoFloats)
}

fn encode(value: &impl Serialize, formatter: impl Formatter) -> String {
    let mut bytes = Vec::new();
    value.serialize(&mut Serializer::with_formatter(&mut bytes, formatter)).expect("every map has string keys");
    // None of these characters can occur outside a string, so plain replacement is safe.
    String::from_utf8(bytes)
        .expect("serde_json writes UTF-8")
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

/// Go's `omitempty` leaves an empty list out, and null removes the field in a merge patch.
pub fn list_or_null<T: Serialize>(items: &[T]) -> Value {
    if items.is_empty() { Value::Null } else { json!(items) }
}

/// Go turns to an exponent later than serde_json does, and never ends a number in `.0`.
struct GoFloats;

impl Formatter for GoFloats {
    fn write_f64<W: ?Sized + io::Write>(&mut self, writer: &mut W, value: f64) -> io::Result<()> {
        match value.abs() {
            1e21.. => write!(writer, "{}", format!("{value:e}").replace('e', "e+")),
            0.0 | 1e-6.. => write!(writer, "{value}"),
            _ => write!(writer, "{value:e}"),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_an_api_server_wrote_comes_back_byte_for_byte() {
        let served = r#"{"a":"\u003c","f":[0.5,0.00001,0.000001,1e-7,150000000000000000000,1e+21,3,-2.5e-9,123456789.12345679]}"#;
        assert_eq!(
            super::to_string_with_go_floats(&serde_json::from_str::<serde_json::Value>(served).unwrap()),
            served
        );
    }
}
