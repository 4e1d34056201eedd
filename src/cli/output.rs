//! Everything that is printed outside the dashboard. Data goes to stdout and the rest to stderr.

use std::io::{self, IsTerminal, Write};

use serde::Serialize;
use serde_json::{Value, json};
use tabwriter::TabWriter;

use super::jsonpath;
use crate::{
    api::{Problem, Time, text, time},
    page::{Page, layout::lay_out, yaml},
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
    let terminal = if io::stdout().is_terminal() { crossterm::terminal::size().ok() } else { None };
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

/// The envelope of `get`, `plan`, `why` and `drift`.
pub fn envelope(now: Time, items: impl Serialize) -> serde_json::Value {
    json!({ "apiVersion": "rollscope/v1", "now": time::stamp(now), "items": items })
}

/// As `document` of an `envelope`. JSON is printed item by item, so that a large answer is never held whole.
pub fn items(format: Format, now: Time, items: impl Iterator<Item = Value>) -> Result<(), Problem> {
    let empty = format!("{:#}\n", envelope(now, [(); 0]));
    let mut items = items.peekable();
    let Some((start, end)) = empty.split_once("[]").filter(|_| format == Format::Json && items.peek().is_some()) else {
        return document(format, &envelope(now, items.collect::<Vec<_>>()));
    };
    for (item, before) in items.zip([format!("{start}[")].into_iter().chain(std::iter::repeat(",".to_owned()))) {
        bytes((before + &text::escape_controls(format!("\n{item:#}")).replace('\n', "\n    ")).as_bytes())?;
    }
    bytes(format!("\n  ]{end}").as_bytes())
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Format {
    #[default]
    Table,
    Json,
    Yaml,
    JsonPath(&'static str),
    /// For previews.
    Markdown,
    /// These two are only for `get`.
    Name,
    Wide,
}

impl std::str::FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(match (text, text.strip_prefix("jsonpath=")) {
            ("table", _) => Self::Table,
            ("json", _) => Self::Json,
            ("yaml", _) => Self::Yaml,
            ("markdown", _) => Self::Markdown,
            ("name", _) => Self::Name,
            ("wide", _) => Self::Wide,
            (_, Some(template)) => jsonpath::check(template).map(|()| Self::JsonPath(template.to_owned().leak()))?,
            _ => return Err("choose table, json, yaml, name, wide, markdown or jsonpath=TEMPLATE".to_owned()),
        })
    }
}

/// Columns in kubectl's manner, never cut. With no titles, there is no line for them.
pub fn table(titles: &[&str], rows: Vec<Vec<String>>) -> Result<(), Problem> {
    let mut aligned = TabWriter::new(Vec::new()).minwidth(0);
    for cells in (!titles.is_empty()).then(|| titles.iter().map(ToString::to_string).collect()).into_iter().chain(rows)
    {
        let cells: Vec<_> = cells.iter().map(|cell| text::printable(cell)).collect();
        // Writing to memory cannot fail.
        let _ = writeln!(aligned, "{}", cells.join("\t"));
    }
    let aligned = aligned.into_inner().unwrap_or_default();
    bytes(
        &aligned
            .split_inclusive(|byte| *byte == b'\n')
            .flat_map(|line| [line.trim_ascii_end(), b"\n"])
            .collect::<Vec<_>>()
            .concat(),
    )
}

pub fn document(format: Format, value: &Value) -> Result<(), Problem> {
    let text = match format {
        Format::Yaml => yaml::escaped(value).map_err(|cause| Problem::new(cause, "use -o json"))?,
        Format::JsonPath(template) => {
            jsonpath::fill(template, value).map_err(|cause| Problem::new(cause, "see the fields with -o json"))?
        }
        _ => text::escape_controls(format!("{value:#}\n")),
    };
    bytes(text.as_bytes())
}
