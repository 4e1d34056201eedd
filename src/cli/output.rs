//! Everything that is printed outside the dashboard. Data goes to stdout and the rest to stderr.

use std::io::{self, IsTerminal, Write};

use serde::Serialize;
use serde_json::json;

use super::globals::Format;
use crate::{
    api::{Problem, Time, text, time},
    page::{Line, Page, layout::lay_out, parts},
};

pub fn bytes(bytes: &[u8]) -> Result<(), Problem> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        // `| head` has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.map_err(|error| {
            Problem::new(format!("cannot write the output: {error}"), "check the disk or the pipe, and run it again")
        }),
    }
}

pub fn remark(words: &str) {
    let _ = writeln!(io::stderr(), "{}", text::printable(words));
}

pub fn problem(problem: &Problem) {
    remark(&format!("error: {}", problem.cause));
    remark(&format!("  next: {}", problem.next));
}

/// Wrapped for a terminal, and in whole lines for a pipe.
pub fn pages(pages: impl IntoIterator<Item = Page>) -> Result<(), Problem> {
    let terminal = crossterm::terminal::size().ok().filter(|_| io::stdout().is_terminal());
    let width = terminal.map_or(1 << 16, |(columns, _)| usize::from(columns).max(40));
    let texts = pages.into_iter().map(|page| {
        let lines = page
            .head
            .into_iter()
            .flat_map(|line| line.wrap(width))
            .chain(lay_out(page.rows, width).into_iter().map(|laid| laid.line()));
        lines.map(|line| format!("{}\n", line.text().trim_end())).collect::<String>()
    });
    bytes(texts.collect::<Vec<_>>().join("\n").as_bytes())
}

/// Columns in kubectl's manner, never cut.
pub fn table(titles: &[&str], rows: Vec<Vec<String>>) -> Result<(), Problem> {
    let rows: Vec<Vec<_>> = [titles.iter().map(Line::plain).collect()]
        .into_iter()
        .chain(rows.iter().map(|row| row.iter().map(Line::plain).collect()))
        .collect();
    let widths: Vec<_> = (0..titles.len())
        .map(|column| rows.iter().filter_map(|row| row.get(column)).map(Line::width).max().unwrap_or(0))
        .collect();
    let lines = rows
        .into_iter()
        .map(|row| row.into_iter().zip(&widths).map(|(cell, width)| cell.fit(width + 2).text()).collect::<String>());
    bytes(lines.map(|line| format!("{}\n", line.trim_end())).collect::<String>().as_bytes())
}

/// serde_json leaves C1 and bidirectional controls as they are, and a terminal acts on those too.
pub fn escape_controls(json: String) -> String {
    if json.is_ascii() && !json.contains('\x7f') {
        return json;
    }
    json.chars()
        .map(|c| if c != '\n' && text::is_control(c) { format!("\\u{:04x}", c as u32) } else { c.to_string() })
        .collect()
}

pub fn document(format: Format, value: &impl Serialize) -> Result<(), Problem> {
    let as_json = || escape_controls(serde_json::to_string_pretty(value).unwrap_or_default()) + "\n";
    // JSON is YAML too, and is the fallback for the rare text that the YAML writer would leave raw.
    let yaml = (format == Format::Yaml)
        .then(|| parts::to_yaml(value))
        .filter(|yaml| !yaml.chars().any(|c| c != '\n' && text::is_control(c)));
    bytes(yaml.unwrap_or_else(as_json).as_bytes())
}

/// The envelope of `get`, `plan`, `why` and `drift`.
pub fn envelope(now: Time, items: impl Serialize) -> serde_json::Value {
    json!({ "apiVersion": "rollscope/v1", "now": time::stamp(now), "items": items })
}
