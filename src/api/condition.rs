//! Kubernetes status conditions.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};

use super::{Name, Time, is_default, null_as_default, time};
use crate::api::whole_number;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub enum ConditionStatus {
    True,
    False,
    #[default]
    Unknown,
}

impl From<bool> for ConditionStatus {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

impl fmt::Display for ConditionStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl<'de> Deserialize<'de> for ConditionStatus {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // The lower-case forms are what an unquoted `True` becomes in YAML.
        Ok(match Name::deserialize(deserializer)?.as_str() {
            "True" | "true" => Self::True,
            "False" | "false" => Self::False,
            _ => Self::Unknown,
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub name: Name,
    pub status: ConditionStatus,
    pub reason: Name,
    pub message: Name,
    #[serde(skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub observed_generation: i64,
    pub last_transition_time: Option<Time>,
}

impl Condition {
    pub fn new(
        name: impl Into<Name>,
        status: impl Into<ConditionStatus>,
        reason: impl Into<Name>,
        message: impl Into<Name>,
    ) -> Self {
        Self {
            name: name.into(),
            status: status.into(),
            reason: reason.into(),
            message: message.into(),
            ..Self::default()
        }
    }

    pub fn observed(self, generation: i64, now: Time) -> Self {
        Self { observed_generation: generation, last_transition_time: Some(time::whole(now)), ..self }
    }

    pub fn is_true(&self) -> bool {
        self.status == ConditionStatus::True
    }

    pub fn is_false(&self) -> bool {
        self.status == ConditionStatus::False
    }

    /// The message, or the reason where the writer left no message.
    pub fn explanation(&self) -> &str {
        if self.message.is_empty() { &self.reason } else { &self.message }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Conditions(Vec<Condition>);

impl Conditions {
    pub fn iter(&self) -> std::slice::Iter<'_, Condition> {
        self.0.iter()
    }

    pub fn get(&self, name: &str) -> Option<&Condition> {
        self.iter().find(|condition| condition.name == name)
    }

    /// A condition from another generation describes an older spec, and counts as absent.
    pub fn fresh(&self, name: &str, generation: i64) -> Option<&Condition> {
        self.get(name).filter(|condition| condition.observed_generation == generation)
    }

    /// Adds or replaces the condition of that type. `lastTransitionTime` changes only when the status does.
    pub fn set(&mut self, mut condition: Condition) {
        let Some(old) = self.0.iter_mut().find(|old| old.name == condition.name) else {
            return self.0.push(condition);
        };
        if old.status == condition.status {
            condition.last_transition_time = old.last_transition_time.or(condition.last_transition_time);
        }
        *old = condition;
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|condition| condition.name != name);
    }

    pub fn last_transition(&self) -> Option<Time> {
        self.iter().filter_map(|condition| condition.last_transition_time).max()
    }
}

impl FromIterator<Condition> for Conditions {
    fn from_iter<I: IntoIterator<Item = Condition>>(conditions: I) -> Self {
        Self(conditions.into_iter().collect())
    }
}

impl<'de> Deserialize<'de> for Conditions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut conditions: Vec<Condition> = null_as_default(deserializer)?;
        conditions.shrink_to_fit();
        Ok(Self(conditions))
    }
}
