//! A CloneSet's status, which is the same in both API versions.

use serde::{Deserialize, Serialize};

use crate::api::{ConditionStatus, Name, Time, null_as_default, whole_number};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CloneSetStatus {
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub observed_generation: i64,
    #[serde(flatten)]
    pub counters: Counters,
    pub update_revision: Name,
    pub current_revision: Name,
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub collision_count: i32,
    pub label_selector: Name,
    #[serde(deserialize_with = "null_as_default")]
    pub conditions: Vec<SetCondition>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Counters {
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub replicas: i64,
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub ready_replicas: i64,
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub available_replicas: i64,
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub updated_replicas: i64,
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub updated_ready_replicas: i64,
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub updated_available_replicas: i64,
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub expected_updated_replicas: i64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SetCondition {
    #[serde(rename = "type")]
    pub name: Name,
    pub status: ConditionStatus,
    #[serde(skip_serializing_if = "Name::is_empty")]
    pub reason: Name,
    #[serde(skip_serializing_if = "Name::is_empty")]
    pub message: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_update_time: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<Time>,
}

impl CloneSetStatus {
    pub fn condition(&self, name: &str) -> Option<&SetCondition> {
        self.conditions.iter().find(|condition| condition.name == name)
    }
}
