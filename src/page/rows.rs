//! A screenful as data: rows of text, some of which lead somewhere.

use super::{Line, Tone};
use crate::api::{Key, Kind, Name, RolloutRef};

/// Somewhere inside one rollout. Each system draws its own.
#[derive(Debug, Clone, PartialEq)]
pub enum Part {
    /// A binding, a Karmada cluster's share or a pod, by `Target::id`.
    Target(Name),
    Work(Key),
    /// A manifest of a Work, by position.
    Manifest(Key, usize),
    /// What changes between what a target runs and the latest revision. Without a target, between
    /// the oldest revision in use and the latest.
    Changes(Option<Name>),
    /// Earlier policies or revisions, and what changed between them.
    History,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Link {
    Rollout(RolloutRef),
    Within(RolloutRef, Part),
    Yaml(Kind, Key),
    Cluster(Name),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Row {
    Heading(Line),
    /// Wrapped to the width, keeping its indent.
    Text(Line),
    /// Aligned with the other rows of its table. The last cell is cut to fit, or wrapped if the
    /// row has no link. A row with a link can be selected.
    Cells(Vec<Line>, Option<Link>),
    /// Starts a new table, with these column titles.
    Columns(Vec<&'static str>),
    Blank,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Page {
    /// Stays in place while the rows scroll.
    pub head: Vec<Line>,
    pub rows: Vec<Row>,
    /// The object whose YAML `y` shows.
    pub object: Option<(Kind, Key)>,
}

impl Page {
    pub fn titled(title: Line) -> Self {
        Self { head: vec![title], ..Self::default() }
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

    pub fn link(&mut self, link: Link, cells: Vec<Line>) {
        self.rows.push(Row::Cells(cells, Some(link)));
    }
}
