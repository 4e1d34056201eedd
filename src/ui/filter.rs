//! The `/` filter, with k9s's prefixes.

use regex::{Regex, RegexBuilder};

use crate::api::{LabelSelector, Labels};

pub enum Filter {
    /// Each must match.
    Patterns(Vec<Regex>),
    Fuzzy(String),
    Labels(Option<LabelSelector>),
    Not(Box<Filter>),
}

/// In any case. One that does not parse, as while it is being typed, is plain text.
pub fn pattern(typed: &str) -> Option<Regex> {
    let compile = |pattern: &str| RegexBuilder::new(pattern).case_insensitive(true).size_limit(1 << 20).build().ok();
    compile(typed).or_else(|| compile(&regex::escape(typed)))
}

impl Filter {
    pub fn parse(text: &str) -> Self {
        match text.trim() {
            "!" | "-" => Self::Patterns(Vec::new()),
            text if text.starts_with('!') => Self::Not(Box::new(Self::parse(&text[1..]))),
            text if text.starts_with("-f") => Self::Fuzzy(text[2..].trim().to_lowercase()),
            text if text.starts_with("-l") => Self::Labels(text[2..].parse().ok()),
            text => Self::Patterns(text.split_whitespace().filter_map(pattern).collect()),
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Patterns(patterns) if patterns.is_empty())
    }

    pub fn matches(&self, text: &str, labels: &Labels) -> bool {
        self.matches_or(text, labels, &|_| false)
    }

    /// A pattern that is not in the text may be found `elsewhere`. `^` and `$` also match at the ends of a word.
    pub fn matches_or(&self, text: &str, labels: &Labels, elsewhere: &dyn Fn(&Regex) -> bool) -> bool {
        match self {
            Self::Patterns(patterns) => patterns.iter().all(|pattern| {
                pattern.is_match(text)
                    || text.split_whitespace().any(|word| pattern.is_match(word))
                    || elsewhere(pattern)
            }),
            Self::Fuzzy(letters) => {
                let name = text.split_whitespace().next().unwrap_or_default().to_lowercase();
                let mut rest = name.chars();
                letters.chars().all(|wanted| rest.any(|c| c == wanted))
            }
            Self::Labels(selector) => selector.as_ref().is_none_or(|selector| selector.matches(labels)),
            Self::Not(filter) => !filter.matches_or(text, labels, elsewhere),
        }
    }
}
