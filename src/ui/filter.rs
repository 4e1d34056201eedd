//! The `/` filter, with k9s's prefixes.

use crate::api::{LabelSelector, Labels};

pub enum Filter {
    /// Every word must occur, in any case.
    Words(Vec<String>),
    Fuzzy(String),
    Labels(Option<LabelSelector>),
    Not(Box<Filter>),
}

impl Filter {
    pub fn parse(text: &str) -> Self {
        match text.trim() {
            "!" | "-" => Self::Words(Vec::new()),
            text if text.starts_with('!') => Self::Not(Box::new(Self::parse(&text[1..]))),
            text if text.starts_with("-f") => Self::Fuzzy(text[2..].trim().to_lowercase()),
            text if text.starts_with("-l") => Self::Labels(text[2..].parse().ok()),
            text => Self::Words(text.split_whitespace().map(str::to_lowercase).collect()),
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Words(words) if words.is_empty())
    }

    pub fn matches(&self, text: &str, labels: &Labels) -> bool {
        self.matches_or(text, labels, &|_| false)
    }

    /// A word that is not in the text may be found `elsewhere`.
    pub fn matches_or(&self, text: &str, labels: &Labels, elsewhere: &dyn Fn(&str) -> bool) -> bool {
        let lower = text.to_lowercase();
        match self {
            Self::Words(words) => {
                words.iter().all(|word| word.split('|').any(|either| lower.contains(either) || elsewhere(either)))
            }
            Self::Fuzzy(pattern) => {
                let mut rest = lower.split_whitespace().next().unwrap_or_default().chars();
                pattern.chars().all(|wanted| rest.any(|c| c == wanted))
            }
            Self::Labels(selector) => selector.as_ref().is_none_or(|selector| selector.matches(labels)),
            Self::Not(filter) => !filter.matches_or(text, labels, elsewhere),
        }
    }
}
