//! A rollout over hundreds of clusters.

use rollscope::cluster::dump::Dump;
use serde_json::{Value, json};

use super::driver::{Driver, watching};
use crate::support::samples::KUBEFLEET;

/// The sample, in which 250 more clusters are just like us-east-1.
fn driver() -> Driver {
    let mut hub: Value = serde_saphyr::from_str(&std::fs::read_to_string(KUBEFLEET.path()).unwrap()).unwrap();
    let items = hub["items"].as_array_mut().unwrap();
    let is_its =
        |item: &&Value| item["metadata"]["name"] == "us-east-1" || item["spec"]["targetCluster"] == "us-east-1";
    let original = json!(items.iter().filter(is_its).collect::<Vec<_>>()).to_string();
    for copy in 0..250 {
        items.extend(
            serde_json::from_str::<Vec<Value>>(&original.replace("us-east-1", &format!("twin-{copy:03}"))).unwrap(),
        );
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, hub.to_string()).unwrap();
    let mut driver = Driver::start(async { watching(Dump::open(file.path()).unwrap(), KUBEFLEET.now) });
    driver.sized(120, 35);
    driver
}

#[test]
fn clusters_that_are_alike_take_one_row_until_they_are_unfolded() {
    let mut driver = driver();
    let folded = driver.expect(":checkout\n", &[&["▸ 25", "clusters", "2.7.4"], &["us-east-2", "drift"]]).text();
    let rows = folded.lines().filter(|line| line.starts_with('┃') && line.contains("twin-"));
    assert_eq!(rows.count(), 1, "{folded}");
    driver.expect("/twin\nG\n", &[&["▾ 250 clusters"], &["twin-000", "2.7.4"], &["twin-009", "2.7.4"]]);
}

#[test]
fn its_targets_are_previewed_once_the_cursor_rests() {
    let mut driver = driver();
    driver
        .sized(200, 50)
        .expect("N", &[&["crp/audit"]])
        .press("g")
        .hold('j', 1)
        .expect("", &[&["›", "crp/checkout"], &["us-east-2", "2.7.4"]]);
}

#[test]
fn its_cell_in_the_matrix_is_previewed_once_the_cursor_rests() {
    let mut driver = driver();
    let moving = driver.press("6G").glimpse('g');
    assert!(!moving.contains("crp/checkout on "), "{moving}");
    driver.expect("", &[&["crp/checkout on "]]);
}
