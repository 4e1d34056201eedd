//! Whole numbers that a tool or a person has saved as `"3"` or `3.0`.

use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

pub fn of<T: TryFrom<i64>>(value: &Value) -> Option<T> {
    let parse = |text: &str| text.strip_suffix(".0").unwrap_or(text).parse().ok();
    let number = match value {
        Value::Number(number) => number.as_i64().or_else(|| parse(&number.to_string())),
        Value::String(text) => parse(text),
        _ => None,
    };
    number?.try_into().ok()
}

pub fn optional<'de, D: Deserializer<'de>, T: TryFrom<i64>>(deserializer: D) -> Result<Option<T>, D::Error> {
    let read = |value| of(&value).ok_or_else(|| D::Error::custom("a count or a generation is not a whole number"));
    Option::<Value>::deserialize(deserializer)?.map(read).transpose()
}

pub fn or_zero<'de, D: Deserializer<'de>, T: TryFrom<i64> + Default>(deserializer: D) -> Result<T, D::Error> {
    optional(deserializer).map(Option::unwrap_or_default)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_whole_number_that_fits_is_read() {
        for three in [json!(3), json!(3.0), json!("3"), json!("3.0")] {
            assert_eq!(of(&three), Some(3), "{three}");
        }
        for other in [json!(3.5), json!("three"), json!("30%"), json!(true), json!(null), json!(1_i64 << 40)] {
            assert_eq!(of::<i32>(&other), None, "{other}");
        }
    }
}
