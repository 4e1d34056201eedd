//! kubectl's `-o jsonpath` templates: text, `{.path}`, `{"\n"}` and `{range .path}` … `{end}`.

use jsonpath_rust::{JsonPath, parser::parse_json_path};
use serde_json::Value;

use crate::api::text;

enum Part {
    Text(String),
    Path(String),
    Range(String, Vec<Part>),
}

fn path(expression: &str) -> Result<String, String> {
    let path = match expression.trim_start_matches(['$', '@']) {
        "." | "" => "$".to_owned(),
        rest if rest.starts_with(['.', '[']) => format!("${rest}"),
        rest => format!("$.{rest}"),
    };
    parse_json_path(&path).map(|_| path).map_err(|_| format!("{{{expression}}} is not a JSONPath expression"))
}

/// Takes parts from `rest`, up to its end or the `{end}` of the range that it is in.
fn parse(rest: &mut &str, is_in_range: bool) -> Result<Vec<Part>, String> {
    let mut parts = Vec::new();
    while let Some((text, after)) = rest.split_once('{') {
        let mut is_quoted = false;
        let closing = after.find(|c| {
            is_quoted ^= c == '"';
            c == '}' && !is_quoted
        });
        let (expression, after) = after.split_at(closing.ok_or("a { is not closed")?);
        *rest = &after[1..];
        parts.push(Part::Text(text.to_owned()));
        parts.push(match (expression.trim(), expression.trim().strip_prefix("range ")) {
            ("end", _) if is_in_range => return Ok(parts),
            (_, Some(over)) => Part::Range(path(over.trim())?, parse(rest, true)?),
            (quoted, _) if quoted.starts_with('"') => {
                Part::Text(serde_json::from_str(quoted).map_err(|_| format!("{quoted} is not a string"))?)
            }
            (expression, _) => Part::Path(path(expression)?),
        });
    }
    parts.push(Part::Text((*rest).to_owned()));
    if is_in_range { Err("a {range} has no {end}".to_owned()) } else { Ok(parts) }
}

fn render(parts: &[Part], value: &Value) -> String {
    let shown =
        |found: &Value| text::printable(&found.as_str().map_or_else(|| found.to_string(), str::to_owned)).into_owned();
    let each = parts.iter().map(|part| match part {
        Part::Text(text) => text.clone(),
        Part::Path(path) => value.query(path).into_iter().flatten().map(shown).collect::<Vec<_>>().join(" "),
        Part::Range(path, inner) => value.query(path).into_iter().flatten().map(|item| render(inner, item)).collect(),
    });
    each.collect()
}

pub fn check(mut template: &str) -> Result<(), String> {
    parse(&mut template, false).map(drop)
}

pub fn fill(mut template: &str, value: &Value) -> Result<String, String> {
    Ok(render(&parse(&mut template, false)?, value))
}
