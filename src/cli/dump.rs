//! `rollscope dump`.

use serde_json::{Value, json};

use super::{globals::Globals, output, output::Format};
use crate::{
    api::{Failure, Problem, secrets, text, time},
    cluster::{Freshness, dump::KINDS_FIELD},
};

pub async fn run(globals: &Globals, only: Option<&str>) -> Result<(), Problem> {
    let loaded = globals.read(only).await?;
    let as_yaml = globals.format() == Format::Yaml;
    let mut kinds = Vec::new();
    let mut first = true;
    if !as_yaml {
        output::bytes(b"{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[")?;
    }
    for query in loaded.scope.everything(&loaded.state) {
        let records = match loaded.source.reader.list(&query, Freshness::Cached).await {
            Ok(records) => records,
            Err(Failure::NotServed | Failure::NotInDump) => continue,
            Err(failure @ Failure::Forbidden(_)) => {
                output::remark(&format!("warning: {} are left out: {failure}", query.kind.qualified()));
                continue;
            }
            Err(failure) => {
                return Err(Problem::new(
                    format!("the dump is incomplete: cannot read {}: {failure}", query.kind.qualified()),
                    "run it again",
                ));
            }
        };
        kinds.push(query.kind.qualified());
        for object in records.iter().filter_map(|record| record.body()).map(secrets::for_saving) {
            if as_yaml {
                yaml_document(&object)?;
                continue;
            }
            let separator = if std::mem::take(&mut first) { "" } else { "," };
            output::bytes(format!("{separator}\n{}", text::escape_controls(object.to_string())).as_bytes())?;
        }
    }
    let taken = time::stamp(loaded.source.clock.now());
    match as_yaml {
        true => yaml_document(
            &json!({ "apiVersion": "v1", "kind": "List", "items": [], KINDS_FIELD: kinds, "rollscopeTaken": taken }),
        ),
        false => output::bytes(
            format!("\n],\"{KINDS_FIELD}\":{},\"rollscopeTaken\":\"{taken}\"}}\n", json!(kinds)).as_bytes(),
        ),
    }
}

fn yaml_document(object: &Value) -> Result<(), Problem> {
    output::bytes(b"---\n")?;
    output::document(Format::Yaml, object)
}
