//! The files that `kubectl apply -f` takes, read as kubectl reads them.

use std::{
    fmt,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::api::{Problem, command, next_step, yaml_file};

const MAX_BYTES: u64 = 64 << 20;
const DEEPEST: usize = 100;

/// Where a manifest begins.
#[derive(Debug, Clone, PartialEq)]
pub struct Location {
    file: String,
    line: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}", self.file, self.line)
    }
}

/// It has an `apiVersion`, a `kind` and a name.
#[derive(Debug, Clone, PartialEq)]
pub struct Manifest {
    pub object: Value,
    pub location: Location,
}

/// Each path is a file, a folder, or `-` for standard input.
pub fn read(paths: &[PathBuf], is_recursive: bool) -> Result<Vec<Manifest>, Problem> {
    let mut manifests = Vec::new();
    for path in paths {
        let files = if path.is_dir() {
            files_in(path, is_recursive).map_err(|error| unreadable(path, &error))?
        } else {
            vec![path.clone()]
        };
        let before = manifests.len();
        for file in files {
            let is_stdin = file == Path::new("-");
            let name = if is_stdin { "standard input".to_owned() } else { file.display().to_string() };
            let bytes = if is_stdin { first_bytes(io::stdin()) } else { File::open(&file).and_then(first_bytes) };
            manifests.extend(parse(&name, &bytes.map_err(|error| unreadable(&file, &error))?)?);
        }
        if manifests.len() == before {
            let (name, next) = match path {
                _ if path.is_dir() => (
                    path.display().to_string(),
                    "only .yaml, .yml and .json files are read; add -R for the folders in it",
                ),
                _ if path == Path::new("-") => ("standard input".to_owned(), "check the command that feeds it"),
                _ => (path.display().to_string(), "give -f the files that you would give kubectl apply"),
            };
            return Err(Problem::new(format!("{name} holds no manifests"), next));
        }
    }
    Ok(manifests)
}

fn unreadable(path: &Path, error: &io::Error) -> Problem {
    Problem::new(format!("cannot read {}: {error}", path.display()), "give a file, a folder, or - for standard input")
}

fn first_bytes(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn files_in(folder: &Path, is_recursive: bool) -> io::Result<Vec<PathBuf>> {
    let mut entries: Vec<_> = fs::read_dir(folder)?.collect::<io::Result<_>>()?;
    entries.sort_by_key(fs::DirEntry::path);
    let mut files = Vec::new();
    for entry in entries {
        let path = entry.path();
        if !entry.file_type()?.is_dir() {
            files.extend(
                path.extension()
                    .is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending == *known))
                    .then_some(path),
            );
        } else if is_recursive {
            files.extend(files_in(&path, true)?);
        }
    }
    Ok(files)
}

fn parse(file: &str, bytes: &[u8]) -> Result<Vec<Manifest>, Problem> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Problem::new(format!("{file} is over {} MiB", MAX_BYTES >> 20), "split it into several files"));
    }
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if is_damaged {
        return Err(Problem::new(format!("{file} is not UTF-8 text"), "save it as UTF-8"));
    }
    let at = |line| Location { file: file.to_owned(), line };
    let mut manifests = Vec::new();
    for (line, object) in json_documents(&text).map_or_else(|| yaml_documents(&text), Ok).map_err(|(line, what)| {
        Problem::new(
            format!("{}: {what}", at(line)),
            "fix that line; if it is a template, render it first and pipe that to -f -",
        )
    })? {
        add(&mut manifests, object, &at(line))?;
    }
    Ok(manifests)
}

/// Each with its first line. `None` if the text is not JSON.
fn json_documents(text: &str) -> Option<Vec<(usize, Value)>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter();
    let mut documents = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        match stream.next() {
            Some(document) => documents.push((line, document.ok()?)),
            None => return Some(documents),
        }
    }
}

/// On failure, the line and what is wrong there.
fn yaml_documents(text: &str) -> Result<Vec<(usize, Value)>, (usize, String)> {
    // Aliases may not make a document much larger than it was written.
    let room = text.len().saturating_mul(2).saturating_add(1 << 20);
    // kubectl reads YAML 1.1, in which `yes` is true and 0644 is octal.
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        with_snippet: false,
        budget: serde_saphyr::budget! { max_documents: usize::MAX, max_events: room, max_nodes: room, max_total_scalar_bytes: room, max_total_comment_bytes: room, max_depth: DEEPEST },
    };
    let documents = serde_saphyr::from_multiple_with_options::<serde_saphyr::Spanned<Value>>(text, options);
    // The parser's own words can quote a Secret's value.
    let documents = documents.map_err(|error| {
        (yaml_file::line_of(&error), format!("this is not valid YAML or JSON; {}", yaml_file::LOOK_FOR))
    })?;
    Ok(documents.into_iter().map(|document| (document.referenced.line() as usize, document.value)).collect())
}

fn add(manifests: &mut Vec<Manifest>, mut object: Value, location: &Location) -> Result<(), Problem> {
    let has = |value: &Value| value.as_str().is_some_and(|text| !text.is_empty());
    let lack = match &object {
        Value::Null => return Ok(()),
        _ if object["kind"] == "Kustomization" && object["metadata"]["name"].is_null() => {
            let next = next_step!["render it first: ", command!("kubectl kustomize DIR | rollscope plan -f -")];
            return Err(Problem::new(format!("{location}: this is a Kustomization, and not a manifest"), next));
        }
        _ if object["kind"].as_str().is_some_and(|kind| kind.ends_with("List")) && object["items"].is_array() => {
            let items = object["items"].as_array_mut().map(std::mem::take).unwrap_or_default();
            return items.into_iter().try_for_each(|item| add(manifests, item, location));
        }
        _ if !has(&object["apiVersion"]) => "apiVersion",
        _ if !has(&object["kind"]) => "kind",
        _ if !has(&object["metadata"]["name"]) => "metadata.name that is a string",
        _ if !object["metadata"]["namespace"].is_null() && !object["metadata"]["namespace"].is_string() => {
            "metadata.namespace that is a string"
        }
        _ => {
            manifests.push(Manifest { object, location: location.clone() });
            return Ok(());
        }
    };
    Err(Problem::new(
        format!("{location}: this is not a Kubernetes manifest, as it has no {lack}"),
        "add that, or leave the file out",
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Result<Vec<(usize, Value)>, String> {
        let manifests = parse("app.yaml", text.as_bytes()).map_err(|problem| problem.cause)?;
        Ok(manifests.into_iter().map(|one| (one.location.line, one.object["data"].clone())).collect())
    }

    const HEAD: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";

    #[test]
    fn documents_lists_and_json_are_read_with_their_lines() {
        let two = format!("# A comment.\n---\n{HEAD}data: {{mode: 0644, flag: yes}}\n---\n---\n{HEAD}");
        assert_eq!(read(&two), Ok(vec![(3, json!({"mode": 420, "flag": true})), (9, Value::Null)]));
        assert_eq!(read(&format!("\u{feff}{}", two.replace('\n', "\r\n"))), read(&two));
        let item = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"a": "b"}});
        let list = json!({"apiVersion": "v1", "kind": "List", "items": [item]});
        assert_eq!(read(&format!("{item}\n\n{list}")), Ok(vec![(1, json!({"a": "b"})), (3, json!({"a": "b"}))]));
    }

    #[test]
    fn what_is_no_manifest_is_refused_with_its_place() {
        assert_eq!(
            read(&format!("{HEAD}---\nreplicas: 3\n")).unwrap_err(),
            "app.yaml, line 5: this is not a Kubernetes manifest, as it has no apiVersion"
        );
        assert!(read("Some notes.\n").unwrap_err().contains("line 1: this is not a Kubernetes manifest"));
        let refusal = read(&format!("{HEAD}data:\n\tkey: hunter2\n")).unwrap_err();
        assert!(refusal.starts_with("app.yaml, line 5: this is not valid YAML or JSON"), "{refusal}");
        assert!(!refusal.contains("hunter2"), "{refusal}");
    }
}
