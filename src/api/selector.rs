//! Label selectors, and Kubernetes's "a number or a percentage".

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Labels, Name, null_as_default};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub match_labels: Labels,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "null_as_default")]
    pub match_expressions: Vec<Requirement>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Requirement {
    pub key: Name,
    pub operator: Operator,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "null_as_default")]
    pub values: Vec<Name>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    /// These two exist only in `-l`.
    #[serde(skip)]
    Gt,
    #[serde(skip)]
    Lt,
}

impl Requirement {
    /// The API server wants values with `In` and `NotIn`, and none with the other operators.
    pub fn is_valid(&self) -> bool {
        matches!(self.operator, Operator::In | Operator::NotIn) != self.values.is_empty()
    }
}

impl LabelSelector {
    /// The selector as kubectl's `-l` takes it, which is how the `scale` subresource hands it to autoscalers.
    pub fn to_query(&self) -> String {
        let mut terms: Vec<_> = self.match_labels.iter().map(|(key, value)| (key, format!("{key}={value}"))).collect();
        for Requirement { key, operator, values } in &self.match_expressions {
            let mut values = values.clone();
            values.sort();
            let term = match operator {
                Operator::In => format!("{key} in ({})", values.join(",")),
                Operator::NotIn => format!("{key} notin ({})", values.join(",")),
                Operator::Gt => format!("{key}>{}", values.concat()),
                Operator::Lt => format!("{key}<{}", values.concat()),
                Operator::Exists => key.to_string(),
                Operator::DoesNotExist => format!("!{key}"),
            };
            terms.push((key, term));
        }
        terms.sort_by_key(|(key, _)| *key);
        terms.into_iter().map(|(_, term)| term).collect::<Vec<_>>().join(",")
    }

    /// How these labels fall short of it, in words that follow a cluster's name: `lacks the label tier=live`.
    pub fn shortfall(&self, labels: &Labels) -> Option<String> {
        if let Some((key, value)) = self.match_labels.iter().find(|(key, value)| !labels.has(key, value)) {
            let instead = labels.get(key).map(|found| format!(", and has {key}={found}")).unwrap_or_default();
            return Some(format!("lacks the label {key}={value}{instead}"));
        }
        let alone = |term: &Requirement| Self { match_expressions: vec![term.clone()], ..Self::default() };
        let unmet = self.match_expressions.iter().map(alone).find(|term| !term.matches(labels))?;
        Some(format!("does not match `{}`", unmet.to_query()))
    }

    /// The labels that it looks at.
    pub fn keys(&self) -> impl Iterator<Item = &Name> {
        self.match_labels.iter().map(|(key, _)| key).chain(self.match_expressions.iter().map(|term| &term.key))
    }

    /// A label of which it excludes the empty value, as `team!=` does. That excludes next to nothing.
    pub fn excludes_empty(&self) -> Option<&Name> {
        let is_such =
            |term: &&Requirement| term.operator == Operator::NotIn && term.values.iter().any(|value| value.is_empty());
        self.match_expressions.iter().find(is_such).map(|term| &term.key)
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.has(key, value))
            && self.match_expressions.iter().all(|requirement| {
                let value = labels.get(&requirement.key);
                let listed = value.is_some_and(|value| requirement.values.contains(value));
                let numbers = || value?.parse::<i64>().ok().zip(requirement.values.first()?.parse::<i64>().ok());
                match requirement.operator {
                    Operator::In => listed,
                    Operator::NotIn => !listed,
                    Operator::Gt => numbers().is_some_and(|(own, bound)| own > bound),
                    Operator::Lt => numbers().is_some_and(|(own, bound)| own < bound),
                    Operator::Exists => value.is_some(),
                    Operator::DoesNotExist => value.is_none(),
                }
            })
    }
}

/// kubectl's syntax: `env=prod,tier!=edge,gpu,!spot,region in (eu,us)`.
impl std::str::FromStr for LabelSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Err("the selector is empty; write one such as env=prod".to_owned());
        }
        let mut depth = 0i32;
        let terms = text.split(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ',' && depth == 0
        });
        let match_expressions = terms.map(|term| requirement(term.trim())).collect::<Option<_>>();
        match_expressions
            .map(|match_expressions| Self { match_expressions, ..Self::default() })
            .ok_or_else(|| format!("{text} is not a label selector such as env=prod"))
    }
}

fn requirement(term: &str) -> Option<Requirement> {
    let operators = [
        ("!=", Operator::NotIn),
        ("==", Operator::In),
        ("=", Operator::In),
        (" notin ", Operator::NotIn),
        (" notin(", Operator::NotIn),
        (" in ", Operator::In),
        (" in(", Operator::In),
        (">", Operator::Gt),
        ("<", Operator::Lt),
    ];
    let (key, operator, values) =
        match operators.iter().find_map(|(sign, operator)| Some((term.split_once(sign)?, *operator))) {
            Some(((key, values), operator)) => (
                key.trim(),
                operator,
                values.trim_matches([' ', '(', ')']).split(',').map(|value| value.trim().into()).collect(),
            ),
            None => term
                .strip_prefix('!')
                .map_or((term, Operator::Exists, Vec::new()), |key| (key.trim(), Operator::DoesNotExist, Vec::new())),
        };
    let is_word = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    let is_value = |value: &Name| {
        is_word(value) && (!matches!(operator, Operator::Gt | Operator::Lt) || value.parse::<i64>().is_ok())
    };
    (!key.is_empty() && is_word(key) && values.iter().all(is_value)).then(|| Requirement {
        key: key.into(),
        operator,
        values,
    })
}

/// A count of targets, given outright or as a share of their total.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IntOrPercent {
    Count(i32),
    Percent(i32),
    /// A number in quotes. Kruise reads it as a percentage, and KubeFleet as 0.
    Quoted(i32),
}

impl IntOrPercent {
    pub fn rounded_up(self, total: i64) -> i64 {
        match self {
            Self::Count(count) => count.into(),
            Self::Percent(percent) | Self::Quoted(percent) => {
                (i64::from(percent).saturating_mul(total).saturating_add(99)).div_euclid(100)
            }
        }
    }

    pub fn rounded_down(self, total: i64) -> i64 {
        match self {
            Self::Count(count) => count.into(),
            Self::Percent(percent) | Self::Quoted(percent) => i64::from(percent).saturating_mul(total).div_euclid(100),
        }
    }

    pub fn is_zero(self) -> bool {
        matches!(self, Self::Count(0) | Self::Percent(0) | Self::Quoted(0))
    }

    fn refusal(written: impl fmt::Display) -> String {
        format!("{written} is neither a whole number nor a percentage such as 25%")
    }
}

impl std::str::FromStr for IntOrPercent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let amount = match text.strip_suffix('%') {
            Some(percent) => percent.parse().map(Self::Percent),
            None => text.parse().map(Self::Count),
        };
        amount.map_err(|_| Self::refusal(text))
    }
}

impl fmt::Display for IntOrPercent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
            Self::Quoted(number) => write!(f, "\"{number}\""),
        }
    }
}

impl<'de> Deserialize<'de> for IntOrPercent {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => text.parse().map(Self::Quoted).or_else(|_| text.parse()),
            other => super::whole_number::of(&other).map(Self::Count).ok_or_else(|| Self::refusal(&other)),
        }
        .map_err(serde::de::Error::custom)
    }
}

impl Serialize for IntOrPercent {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Count(count) => serializer.serialize_i32(*count),
            Self::Percent(_) => serializer.collect_str(self),
            Self::Quoted(number) => serializer.collect_str(number),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_read_as_in_kubectl() {
        let labels: Labels = [("env".into(), "prod".into()), ("region".into(), "eu".into())].into_iter().collect();
        let matches = |text: &str| text.parse::<LabelSelector>().map(|selector| selector.matches(&labels));
        for text in ["env=prod", "env==prod,region in (us, eu)", "env,!gpu", "tier!=edge"] {
            assert_eq!(matches(text), Ok(true), "{text}");
        }
        for text in ["env=dev", "env=prod,gpu", "region notin (eu)"] {
            assert_eq!(matches(text), Ok(false), "{text}");
        }
        for text in ["", "=prod", "env prod", "a=b=c"] {
            assert!(matches(text).is_err(), "{text}");
        }
    }
}
