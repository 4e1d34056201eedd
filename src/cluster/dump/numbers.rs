//! Mends an object in which a whole number was saved as `"3"` or `3.0`.

use crate::api::{Detail, Kind, Record, whole_number};

/// More than any real object has, and a bound on the work.
const MAX_MENDED: usize = 2000;

/// Only a value at which decoding stops is changed, so text that is meant as text stays as it is.
pub fn decode(kind: Kind, json: &str, detail: Detail) -> Record {
    let record = Record::decode(kind, json, detail);
    if !record.is_unreadable() {
        return record;
    }
    let mut json = json.replace(['\n', '\r'], " ");
    for _ in 0..MAX_MENDED {
        let Some((place, number)) = Record::stops_at(kind, &json).and_then(|end| last_number(json.get(..end)?)) else {
            break;
        };
        json.replace_range(place, &number.to_string());
    }
    Record::decode(kind, &json, detail)
}

/// The value at the end of `json`, if it is a whole number in another form.
fn last_number(json: &str) -> Option<(std::ops::Range<usize>, i64)> {
    let value = json.rsplit([':', ',', '[']).next()?;
    let number: i64 = whole_number::of(&serde_json::from_str(value).ok()?)?;
    (value.trim() != number.to_string()).then_some((json.len() - value.len()..json.len(), number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_in_each_form_and_a_label_stays_text() {
        for number in ["3", "\"3\"", "3.0"] {
            let json = format!("{{\"metadata\": {{\"labels\": {{\"index\": \"7\"}},\n \"generation\": {number}}}}}");
            let record = decode(Kind::ConfigMap, &json, Detail::Summary);
            assert!(
                !record.is_unreadable() && record.meta().generation == 3 && record.meta().labels.has("index", "7"),
                "{number}"
            );
        }
        assert!(decode(Kind::ConfigMap, r#"{"metadata": {"generation": "three"}}"#, Detail::Summary).is_unreadable());
    }
}
