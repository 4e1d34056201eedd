//! `rollscope dump`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{globals::Globals, output, output::Format};
use crate::{
    api::{Failure, Problem, secrets, text, time},
    cluster::{
        Freshness, Saver,
        dump::{BEGINS_FIELD, KINDS_FIELD},
    },
};
use crate::{
    api::{Kind, Record, event::Event},
    state::Table,
    ui::Origin,
};

pub async fn run(globals: &Globals, only: Option<&str>) -> Result<(), Problem> {
    let loaded = globals.examine(only).await?;
    let as_yaml = globals.format() == Format::Yaml;
    let mut saver = Saver::new().map_err(|error| Problem::new(error.to_string(), "run it again"))?;
    let mut kinds = Vec::new();
    let mut first = true;
    // JSON that is cut short does not parse. YAML does, so it says first that an end is to come.
    if as_yaml {
        yaml_document(&json!({"apiVersion": "v1", "kind": "List", "items": [], BEGINS_FIELD: true}))?;
    } else {
        output::bytes(b"{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[")?;
    }
    let mut print = |object: &Value| {
        if as_yaml {
            return yaml_document(object);
        }
        let separator = if std::mem::take(&mut first) { "" } else { "," };
        output::bytes(format!("{separator}\n{}", text::escape_controls(object.to_string())).as_bytes())
    };
    // A webhook's refusal can quote a credential of any other object, so these are saved last.
    let mut refused = Vec::new();
    let mut save = |record: &Record| {
        let Some(object) = record.body() else {
            output::remark(&format!(
                "warning: {} {} is left out, as it is nested too deeply to be searched for Secret values",
                record.kind,
                record.key()
            ));
            return Ok(());
        };
        let object = saver.save(object);
        if secrets::is_admission_refusal(&object.to_string()) {
            refused.push(object);
            return Ok(());
        }
        print(&object)
    };
    let has_evidence: BTreeSet<_> = loaded.state.evidence.keys().map(|query| query.kind).collect();
    let mut saved = BTreeSet::new();
    let is_wanted = loaded.state.work_owners(&loaded.scope);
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
        saved.extend(
            records.iter().filter(|_| has_evidence.contains(&query.kind)).map(|record| (record.kind, record.key())),
        );
        // Without its id label, a binding's Works cannot be asked for alone. A policy's never can.
        let is_anothers = |record: &Record| record.kind == Kind::KarmadaWork && !is_wanted(record.parent());
        records.iter().filter(|record| !is_anothers(record)).try_for_each(&mut save)?;
    }
    // The evidence that the verdicts rest on, so that the dump gives the same ones.
    let answers = loaded.state.table(Kind::MemberReport).records().filter(|_| loaded.source.origin == Origin::Live);
    let evidence = loaded.state.evidence.values().flat_map(Table::records).chain(answers);
    let is_worth_keeping = |record: &&Record| match record.as_model::<Event>() {
        Some(event) => event.is_warning(),
        None => record.json.is_some() && record.kind != Kind::Secret && !saved.contains(&(record.kind, record.key())),
    };
    let evidence: BTreeMap<_, _> =
        evidence.filter(is_worth_keeping).map(|record| ((record.kind, record.key()), record)).collect();
    evidence.into_values().try_for_each(&mut save)?;
    refused.into_iter().try_for_each(|object| print(&saver.save(object)))?;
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
