//! A manifest beside the member's values of the fields that differ.

use serde_json::Value;

use crate::{
    api::{secrets, text},
    page::{Line, Page, Tone, yaml},
    rollout::{FieldValues, ManifestDrift, wording},
};

/// Lines of the manifest that are kept around each field.
const CONTEXT_LINES: usize = 3;
/// Marks a differing field in the YAML. It is a private-use character, which no manifest has a use for.
const MARKER: char = '\u{e000}';

/// Puts a marker at the path, adding the last key if only the member has it.
fn mark(manifest: &mut Value, path: &str, number: usize) -> Option<()> {
    let marker = Value::from(format!("{MARKER}{number}"));
    if let Some(field) = manifest.pointer_mut(path) {
        *field = marker;
        return Some(());
    }
    let (parent, key) = path.rsplit_once('/')?;
    match manifest.pointer_mut(parent)? {
        Value::Object(fields) => drop(fields.insert(key.replace("~1", "/").replace("~0", "~"), marker)),
        Value::Array(items) => items.push(marker),
        _ => return None,
    }
    Some(())
}

fn row(page: &mut Page, left: Line, right: Line) {
    page.cells(vec![left, Line::faint("│ ").then(right)]);
}

fn differing(page: &mut Page, key: &str, field: &FieldValues) {
    let side = |value, tone| Line::plain(key).then(wording::drift::value(value, tone));
    row(
        page,
        Line::of(Tone::Warning, "≠ ").then(side(&text::shorten(&field.hub, 60), Tone::Strong)),
        side(&field.member, Tone::Warning),
    );
}

/// The hub holds only the differing fields of the member's object, so the right side shows only those.
pub fn side_by_side(page: &mut Page, body: &Value, drift: &ManifestDrift, cluster: &str) {
    let mut marked = secrets::masked(body.clone());
    drift.fields.iter().enumerate().for_each(|(number, field)| _ = mark(&mut marked, &field.path, number));
    let text = if body.is_null() { String::new() } else { yaml::to_string(&marked) };
    let field_on = |line: &'_ str| {
        let (key, number) = line.split_once(MARKER)?;
        Some((key.trim_end_matches('"').len(), number.trim_end_matches('"').parse::<usize>().ok()?))
    };
    let lines: Vec<_> = text.lines().map(|line| (line, field_on(line))).collect();
    let is_near = |at: usize| {
        lines[at.saturating_sub(CONTEXT_LINES)..lines.len().min(at + CONTEXT_LINES + 1)]
            .iter()
            .any(|(_, field)| field.is_some())
    };
    page.columns(&[]);
    row(
        page,
        Line::faint("  ON THE HUB"),
        Line::faint(format!("ON {} (reported fields only)", cluster.to_uppercase())),
    );
    for run in (0..lines.len()).collect::<Vec<_>>().chunk_by(|a, b| is_near(*a) == is_near(*b)) {
        if !is_near(run[0]) {
            row(page, Line::faint(format!("  ⋯ {}", text::count(run.len(), "line"))), Line::default());
            continue;
        }
        for (line, field) in run.iter().map(|at| lines[*at]) {
            match field.and_then(|(end, number)| Some((&line[..end], drift.fields.get(number)?))) {
                Some((key, field)) => differing(page, key, field),
                None => row(page, Line::plain("  ").then(yaml::highlighted(line).cut(60)), Line::default()),
            }
        }
    }
    // A field has no line if the manifest could not be read, or lacks the field's parent too.
    let has_line = |number| lines.iter().any(|(_, field)| field.is_some_and(|(_, shown)| shown == number));
    for (_, field) in drift.fields.iter().enumerate().filter(|(number, _)| !has_line(*number)) {
        differing(page, &format!("{}: ", field.path), field);
    }
}
