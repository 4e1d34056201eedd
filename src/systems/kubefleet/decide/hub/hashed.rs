//! The bytes that the stock hub hashes, for content that can hold fractions.

use std::io;

use serde::Serialize;
use serde_json::{Serializer, ser::Formatter, value::RawValue};

use crate::api::go_json;

pub fn text(value: &impl Serialize) -> String {
    let mut bytes = Vec::new();
    let written = value.serialize(&mut Serializer::with_formatter(&mut bytes, GoFloats));
    let raw = written.and_then(|()| serde_json::from_slice::<&RawValue>(&bytes));
    raw.map(|raw| go_json::to_string(&raw)).unwrap_or_default()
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
        assert_eq!(super::text(&serde_json::from_str::<serde_json::Value>(served).unwrap()), served);
    }
}
