//! A screenful as data: rows of text, some of which lead somewhere.

use super::{Line, Tone};
use crate::api::{Key, Kind, LogQuery, Name, RolloutRef};

/// Where a row leads.
#[derive(Debug, Clone, PartialEq)]
pub enum Link {
    Rollout(RolloutRef),
    /// By `Target::id`.
    Target(RolloutRef, Name),
    /// A rollout on the cluster of this name.
    Placed(RolloutRef, Name),
    Yaml(Kind, Key),
    Cluster(Name),
    /// On this cluster, or with none on the rollout's own.
    Log(RolloutRef, Option<Name>, LogQuery),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Row {
    Heading(Line),
    /// Wrapped to the width, keeping its indent.
    Text(Line),
    /// Aligned with the other rows of its table. The last cell is wrapped. A row with a link can be selected.
    Cells(Vec<Line>, Option<Link>),
    /// Starts a new table, with these column titles.
    Columns(Vec<&'static str>),
    Blank,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Page {
    /// The first line is the title. On a screen, the rest come before the rows.
    pub head: Vec<Line>,
    pub rows: Vec<Row>,
    /// The object whose YAML `y` shows.
    pub object: Option<(Kind, Key)>,
}

impl Page {
    pub fn titled(title: Line) -> Self {
        Self { head: vec![title], ..Self::default() }
    }

    /// Its rows of text, each on a line.
    pub fn plain_text(&self) -> String {
        self.rows
            .iter()
            .filter_map(|row| if let Row::Text(line) = row { Some(line.text() + "\n") } else { None })
            .collect()
    }

    /// The same with each piece of text rewritten.
    pub fn retold(mut self, retell: impl Fn(&str) -> String) -> Self {
        let lines = self.rows.iter_mut().flat_map(|row| match row {
            Row::Heading(line) | Row::Text(line) => std::slice::from_mut(line),
            Row::Cells(cells, _) => cells,
            Row::Columns(_) | Row::Blank => &mut [],
        });
        lines.chain(&mut self.head).for_each(|line| *line = line.retold(&retell));
        self
    }

    pub fn heading(&mut self, title: impl AsRef<str>) {
        if !self.rows.is_empty() {
            self.rows.push(Row::Blank);
        }
        self.rows.push(Row::Heading(Line::of(Tone::Strong, title)));
    }

    pub fn text(&mut self, tone: Tone, text: impl AsRef<str>) {
        self.rows.push(Row::Text(Line::of(tone, text)));
    }

    pub fn columns(&mut self, titles: &[&'static str]) {
        self.rows.push(Row::Columns(titles.to_vec()));
    }

    pub fn cells(&mut self, cells: Vec<Line>) {
        self.rows.push(Row::Cells(cells, None));
    }

    /// A table of labels and values, without those whose value is empty.
    pub fn facts(&mut self, facts: impl IntoIterator<Item = (&'static str, String)>) {
        self.columns(&[]);
        for (label, value) in facts.into_iter().filter(|(_, value)| !value.is_empty()) {
            self.cells(vec![Line::faint(label), Line::plain(value)]);
        }
    }

    pub fn line(&mut self, line: Line) {
        self.rows.push(Row::Text(line));
    }

    pub fn link(&mut self, link: Link, cells: Vec<Line>) {
        self.rows.push(Row::Cells(cells, Some(link)));
    }
}
