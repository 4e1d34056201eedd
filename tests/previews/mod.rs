//! `plan -f`, the upkeep of clusters, and the consequences that confirmations show.

mod dashboard;
mod dumps;
mod live;
mod upkeep;

use serde_json::Value;

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

/// `1 remove prod-us`, with `~` after an estimate and `held` for the wave of what waits for a person.
fn effects(item: &Value) -> Vec<String> {
    let words = |effect: &Value| {
        let wave = if effect["held"] == true { "held".to_owned() } else { effect["wave"].to_string() };
        let sign = if effect["estimate"] == true { "~" } else { "" };
        format!("{wave} {} {}{sign}", effect["change"].as_str().unwrap(), effect["target"].as_str().unwrap())
    };
    each(&item["effects"]).map(words).collect()
}

/// `removal prod-us`.
fn risks(item: &Value) -> Vec<String> {
    let words = |risk: &Value| {
        let parts = [&risk["code"]].into_iter().chain(each(&risk["clusters"]));
        parts.map(|part| part.as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    each(&item["risks"]).map(words).collect()
}

/// The added and the removed lines of every diff on one target.
fn changed_lines(item: &Value, target: &str) -> Vec<String> {
    let manifests = each(&item["effects"])
        .filter(|effect| effect["target"] == target)
        .flat_map(|effect| each(&effect["manifests"]));
    let lines = manifests.flat_map(|manifest| manifest["diff"].as_str().unwrap().lines());
    lines
        .filter(|line| line.starts_with(['+', '-']))
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect()
}
