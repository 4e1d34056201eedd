//! Dumps that a tool has saved with every number as text, or with a decimal point.

use serde_json::Value;

use crate::support::Rollscope;

/// In quotes these mean something else to the controllers too.
const COUNTS_OR_PERCENTAGES: [&str; 3] = ["partition", "maxUnavailable", "maxSurge"];

fn rewrite(value: &mut Value, key: &str, form: fn(&str, i64) -> Value) {
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| rewrite(field, key, form)),
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite(item, key, form)),
        Value::Number(number) => *value = form(key, number.as_i64().unwrap()),
        _ => {}
    }
}

#[test]
fn the_form_of_the_numbers_does_not_change_the_answer() {
    let forms: [fn(&str, i64) -> Value; 2] = [
        |_, number| (number as f64).into(),
        |key, number| if COUNTS_OR_PERCENTAGES.contains(&key) { number.into() } else { number.to_string().into() },
    ];
    let rollscope = Rollscope::offline();
    // Karmada's `plan` is left out, since to the descheduler a ready count in quotes is unknown.
    for (file, command) in [
        ("assets/sample-hub.yaml", "why"),
        ("assets/sample-hub.yaml", "plan"),
        ("tests/samples/cloneset.yaml", "why"),
        ("tests/samples/cloneset.yaml", "plan"),
        ("tests/samples/karmada-paused.json", "why"),
    ] {
        let answer = |dump: &Value| {
            let arguments = format!("{command} --from - --now 2027-01-01T00:00:00Z");
            let outcome = rollscope.feed(&arguments, dump.to_string().as_bytes());
            (outcome.stderr.clone(), outcome.ok())
        };
        let clean = rollscope.run(&format!("dump --from {file} -o json")).json();
        for form in forms {
            let mut saved = clean.clone();
            rewrite(&mut saved["items"], "", form);
            assert_eq!(answer(&saved), answer(&clean), "{command} on {file}");
        }
    }
}
