//! One line of text in tones, and fitting it to a width.

use std::ops::Range;

use textwrap::{WordSeparator, core::break_words, wrap_algorithms::wrap_first_fit};
use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use crate::api::text;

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
    /// Text that a search has found.
    Found,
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

    /// Those that are not empty, with `separator` between them.
    pub fn join(lines: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        lines
            .into_iter()
            .filter(|line| !line.is_empty())
            .reduce(|all, line| all.and(Tone::Plain, separator).then(line))
            .unwrap_or_default()
    }

    pub fn retold(&self, retell: impl Fn(&str) -> String) -> Self {
        self.0.iter().fold(Self::default(), |line, (tone, text)| line.and(*tone, retell(text)))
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

    pub fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    /// The part that these bytes of `text()` cover.
    pub fn slice(&self, bytes: Range<usize>) -> Self {
        let mut start = 0;
        self.0.iter().fold(Self::default(), |part, (tone, text)| {
            let within = |at: usize| at.saturating_sub(start).min(text.len());
            let covered = text.get(within(bytes.start)..within(bytes.end)).unwrap_or_default();
            start += text.len();
            part.and(*tone, covered)
        })
    }

    /// At most `width` cells, with a mark where it was cut.
    pub fn cut(self, width: usize) -> Self {
        match width {
            _ if self.width() <= width => self,
            0 => Self::default(),
            _ => self.slice(0..self.text().unicode_truncate(width - 1).0.len()).and(Tone::Faint, "…"),
        }
    }

    /// Exactly `width` cells.
    pub fn fit(self, width: usize) -> Self {
        let cut = self.cut(width);
        let room = width.saturating_sub(cut.width());
        cut.and(Tone::Plain, " ".repeat(room))
    }

    /// Breaks at spaces where it can. Later lines keep the first one's indent.
    pub fn wrap(self, width: usize) -> Vec<Self> {
        if self.width() <= width {
            return vec![self];
        }
        let text = self.text();
        let indent = (text.len() - text.trim_start_matches(' ').len()).min(width / 2);
        let room = (width - indent).max(1);
        // A word that is longer than a line can break anywhere.
        let words: Vec<_> = WordSeparator::AsciiSpace
            .find_words(&text[indent..])
            .flat_map(|word| break_words([word], if word.width() > room { 1 } else { room }))
            .collect();
        let mut start = indent;
        let lines = wrap_first_fit(&words, &[room as f64]).into_iter().map(|words| {
            let end = start + words.iter().map(|word| word.len() + word.whitespace.len()).sum::<usize>();
            let trailing = words.last().map_or(0, |word| word.whitespace.len());
            Self::plain(" ".repeat(indent)).then(self.slice(std::mem::replace(&mut start, end)..end - trailing))
        });
        lines.collect()
    }
}
