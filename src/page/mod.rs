//! A screenful as data: rows of toned text, some of which lead somewhere.
//!
//! The dashboard draws any page with one routine, and the commands print the same pages as text.

pub mod layout;
pub mod parts;

use crate::api::{Key, Kind, Name, RolloutRef, text};

/// What a piece of text means. The theme decides how that looks.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Good,
    Busy,
    Warning,
    Bad,
    Accent,
}

/// Text that is safe to put on a terminal: making one is the only way in, and strips controls.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Line(Vec<(Tone, String)>);

impl Line {
    pub fn of(tone: Tone, text: impl AsRef<str>) -> Self {
        Self::default().and(tone, text)
    }

    pub fn plain(text: impl AsRef<str>) -> Self {
        Self::of(Tone::Plain, text)
    }

    pub fn faint(text: impl AsRef<str>) -> Self {
        Self::of(Tone::Faint, text)
    }

    pub fn and(mut self, tone: Tone, text: impl AsRef<str>) -> Self {
        self.push(tone, text);
        self
    }

    pub fn push(&mut self, tone: Tone, text: impl AsRef<str>) {
        let text = text::printable(text.as_ref());
        match self.0.last_mut() {
            _ if text.is_empty() => {}
            Some((last, run)) if *last == tone => run.push_str(&text),
            _ => self.0.push((tone, text.into_owned())),
        }
    }

    pub fn then(mut self, other: Line) -> Self {
        self.0.extend(other.0);
        self
    }

    pub fn spans(&self) -> &[(Tone, String)] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn text(&self) -> String {
        self.0.iter().map(|(_, text)| text.as_str()).collect()
    }
}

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
