//! `rollscope dump`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{globals::Globals, output, output::Format};
use crate::{
    api::{Failure, Problem, secrets, text, time},
    cluster::{
        Freshness,
        dump::{BEGINS_FIELD, KINDS_FIELD},
    },
};
use crate::{
    api::{Kind, Record, event::Event},
    state::{Scope, Table},
};

pub async fn run(globals: &Globals, only: Option<&str>) -> Result<(), Problem> {
    let loaded = globals.examine(only).await?;
    let as_yaml = globals.format() == Format::Yaml;
    let mut kinds = Vec::new();
    let mut first = true;
    // JSON that is cut short does not parse. YAML does, so it says first that an end is to come.
    if as_yaml {
        yaml_document(&json!({"apiVersion": "v1", "kind": "List", "items": [], BEGINS_FIELD: true}))?;
    } else {
        output::bytes(b"{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[")?;
    }
    let mut print = |record: &Record| {
        let Some(mut object) = record.body().map(secrets::for_saving) else {
            output::remark(&format!(
                "warning: {} {} is left out, as it is nested too deeply to be searched for Secret values",
                record.kind,
                record.key()
            ));
            return Ok(());
        };
        if record.kind == Kind::Event {
            object["message"] = secrets::shown_message("", object["message"].as_str().unwrap_or_default()).into();
        }
        if as_yaml {
            return yaml_document(&object);
        }
        let separator = if std::mem::take(&mut first) { "" } else { "," };
        output::bytes(format!("{separator}\n{}", text::escape_controls(object.to_string())).as_bytes())
    };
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
        // Without its id label, a binding's Works cannot be asked for alone.
        let is_anothers = |record: &Record| matches!(&loaded.scope, Scope::One(only) if record.kind == Kind::KarmadaWork && record.parent().as_ref() != Some(&only.key));
        records.iter().filter(|record| !is_anothers(record)).try_for_each(&mut print)?;
    }
    let events = loaded.state.evidence.values().flat_map(Table::records);
    let warnings = events.filter(|record| record.as_model::<Event>().is_some_and(|event| event.is_warning()));
    let warnings: BTreeMap<_, _> = warnings.map(|record| (record.key(), record)).collect();
    warnings.into_values().try_for_each(&mut print)?;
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
