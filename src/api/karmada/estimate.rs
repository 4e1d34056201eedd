//! What the estimators said about one binding. No server has this kind: it is shaped like an
//! object, under the binding's own name, so that it travels as an event and fits in a dump.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Template;
use crate::api::{Key, Kind, Meta, Name, Time, is_default, time, whole_number};

/// An estimator's way to say that it cannot tell.
pub const CANNOT_TELL: i32 = -1;

#[derive(Debug, Clone, Deserialize)]
pub struct Estimate {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub spec: Findings,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    pub question: Question,
    pub asked_at: Time,
    /// How long the answers may be acted on.
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub valid_seconds: i64,
    /// How long a pod must have been unschedulable to count.
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub threshold_seconds: i64,
    pub answers: Vec<Answer>,
}

/// What the estimators were asked. An answer is used only while the binding would ask exactly the same. Descheduling
/// raises the binding's generation, so no answer is acted on twice.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    pub binding_uid: Name,
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub binding_generation: i64,
    pub workload: Template,
    pub clusters: Vec<Asked>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Asked {
    pub name: Name,
    /// The cluster ran more pods than it was assigned, so its count may include pods already descheduled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shrinking: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub estimator: Name,
    /// The estimator failed as a whole, and none of its counts is to be used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// In the order of the question's clusters.
    pub counts: Vec<Count>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Count {
    pub cluster: Name,
    #[serde(deserialize_with = "whole_number::or_zero")]
    pub unschedulable: i32,
    /// Why it could not tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Count {
    pub fn of(cluster: impl Into<Name>, unschedulable: i32) -> Self {
        Self { cluster: cluster.into(), unschedulable, error: None }
    }
}

impl Findings {
    pub fn expiry(&self) -> Time {
        time::after(self.asked_at, self.valid_seconds)
    }

    /// Each estimator that failed for the cluster, with its error.
    pub fn errors<'a>(&'a self, cluster: &'a str) -> impl Iterator<Item = (&'a Name, &'a String)> {
        self.answers.iter().filter_map(move |answer| {
            let own =
                answer.counts.iter().find(|count| count.cluster == cluster).and_then(|count| count.error.as_ref());
            Some((&answer.estimator, answer.error.as_ref().or(own)?))
        })
    }

    pub fn to_object(&self, binding: &Key) -> Value {
        json!({
            "apiVersion": Kind::Estimate.api_version(), "kind": Kind::Estimate.name(),
            "metadata": {"namespace": binding.namespace, "name": binding.name, "creationTimestamp": self.asked_at},
            "spec": self,
        })
    }
}
