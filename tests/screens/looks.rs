//! Colour, ASCII, small terminals, and what must never be on screen.

use ratatui::style::{Color, Modifier};
use rollscope::{cluster::dump::Dump, ui::Theme};
use serde_json::{Value, json};

use super::{
    driver::{Driver, watching},
    snapshots::routes,
};
use crate::support::samples::{self, KUBEFLEET};

#[test]
fn only_the_terminals_own_colours_are_used_and_none_under_no_color() {
    for colour in [true, false] {
        let cells = Driver::themed(&KUBEFLEET, Theme { colour, ..Theme::default() }).press("\n").draw().content;
        let tinted: Vec<_> = cells.chunks(80).filter(|row| row.iter().any(|cell| cell.bg != Color::Reset)).collect();
        assert_eq!(tinted.len(), usize::from(colour), "only the cursor's row has a background");
        assert!(tinted.iter().all(|row| row.iter().any(|cell| cell.fg == Color::Cyan)), "the row keeps its colours");
        let is_fixed =
            |ink| matches!(ink, Color::White | Color::Black | Color::Gray | Color::DarkGray | Color::Rgb(..));
        assert!(!cells.iter().any(|cell| is_fixed(cell.fg)));
        assert_eq!(cells.iter().any(|cell| cell.fg != Color::Reset), colour);
        assert_eq!(cells.iter().any(|cell| cell.modifier.contains(Modifier::REVERSED)), !colour);
    }
}

#[test]
fn every_screen_has_an_ascii_form() {
    for sample in &samples::ALL {
        let mut driver = Driver::themed(sample, Theme { ascii: true, ..Theme::default() });
        for (name, keys) in routes(sample) {
            let screen = driver.sized(160, 40).press(&keys).text();
            assert!(screen.is_ascii(), "{name}\n{screen}");
            driver.press("~1");
        }
    }
    insta::assert_snapshot!(
        "ascii",
        Driver::themed(&KUBEFLEET, Theme { ascii: true, ..Theme::default() }).sized(120, 35).press("\n").text()
    );
}

#[test]
fn every_screen_draws_at_every_small_size() {
    for (name, keys) in routes(&KUBEFLEET) {
        let mut driver = Driver::on(&KUBEFLEET);
        driver.press(&keys);
        for size in [1, 2, 39, 40, 41, 69, 100, 160]
            .into_iter()
            .flat_map(|width| [1, 7, 8, 9, 14].map(|height| (width, height)))
        {
            driver.size = size;
            assert!(driver.draw().content.iter().any(|cell| cell.symbol() != " "), "{name} at {size:?}");
        }
    }
}

/// Turns the sample's Deployment into a Secret, wherever it is held or reported on.
fn make_secret(value: &mut Value) {
    if value.get("kind").is_some_and(|kind| kind == "Deployment") {
        value["kind"] = "Secret".into();
        value.as_object_mut().unwrap().remove("group");
        if let Some(spec) = value.as_object_mut().unwrap().remove("spec") {
            value["apiVersion"] = "v1".into();
            value["data"] =
                json!({"password": format!("hunter{}", spec["template"]["spec"]["containers"][0]["image"])});
        }
    }
    if let Some(drifts) = value.get_mut("observedDrifts") {
        *drifts = json!([{"path": "/data/password", "valueInHub": "hunter2", "valueInMember": "hunter3"}, {"path": "/type", "valueInMember": "\u{1b}[2J\u{9b}"}]);
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_secret),
        Value::Object(fields) => fields.values_mut().for_each(make_secret),
        _ => {}
    }
}

#[test]
fn no_screen_shows_a_secret_or_a_control_character() {
    let mut hub: Value = serde_saphyr::from_str(&std::fs::read_to_string(KUBEFLEET.path()).unwrap()).unwrap();
    make_secret(&mut hub);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, hub.to_string()).unwrap();
    let drifted = ":checkout\n/us-east-2\n";
    let masked = [
        "3j".to_owned(),
        format!("{drifted}D"),
        format!("{drifted}\n"),
        format!("{drifted}\n\n"),
        format!("{drifted}\ny"),
    ];
    for keys in routes(&KUBEFLEET).into_iter().map(|(_, keys)| keys).chain(masked.clone()) {
        let mut driver = Driver::start(async { watching(Dump::open(file.path()).unwrap(), KUBEFLEET.now) });
        let screen = driver.press(&keys).sized(200, 250).text();
        assert!(screen.contains("(masked)") || !masked.contains(&keys), "{keys:?}\n{screen}");
        assert!(!screen.contains("hunter") && !screen.contains(['\u{1b}', '\u{9b}']), "{keys:?}\n{screen}");
    }
}
