//! Lifecycle states, and the hooks by which another controller holds a pod in one.

use serde::Deserialize;

use crate::api::{Labels, Meta, Name, null_as_default};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lifecycle {
    PreparingNormal,
    Normal,
    PreparingUpdate,
    Updating,
    Updated,
    PreparingDelete,
    Unrecognised,
}

impl Lifecycle {
    pub fn parse(word: &str) -> Self {
        use Lifecycle::*;
        let known = [Normal, PreparingNormal, PreparingUpdate, Updating, Updated, PreparingDelete];
        known.into_iter().find(|state| state.word() == word).unwrap_or(Self::Unrecognised)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::PreparingNormal => "PreparingNormal",
            Self::Normal => "Normal",
            Self::PreparingUpdate => "PreparingUpdate",
            Self::Updating => "Updating",
            Self::Updated => "Updated",
            Self::PreparingDelete => "PreparingDelete",
            Self::Unrecognised => "unrecognised",
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Hooks {
    pub pre_normal: Option<Hook>,
    pub in_place_update: Option<Hook>,
    pub pre_delete: Option<Hook>,
}

impl Hooks {
    pub fn mark_pods_not_ready(&self) -> bool {
        [&self.in_place_update, &self.pre_delete].into_iter().flatten().any(|hook| hook.mark_pod_not_ready)
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Hook {
    pub labels_handler: Labels,
    #[serde(deserialize_with = "null_as_default")]
    pub finalizers_handler: Vec<Name>,
    pub mark_pod_not_ready: bool,
}

impl Hook {
    pub fn any_on(&self, pod: &Meta) -> bool {
        self.labels_handler.iter().any(|(key, value)| pod.labels.has(key, value))
            || self.finalizers_handler.iter().any(|finalizer| pod.has_finalizer(finalizer))
    }

    pub fn all_on(&self, pod: &Meta) -> bool {
        self.labels_handler.iter().all(|(key, value)| pod.labels.has(key, value))
            && self.finalizers_handler.iter().all(|finalizer| pod.has_finalizer(finalizer))
    }

    /// Describes the hook's labels and finalizers that the pod has (`carried`), or else those that it lacks.
    pub fn marks(&self, pod: &Meta, carried: bool) -> Vec<String> {
        let labels = self.labels_handler.iter().filter(|(key, value)| pod.labels.has(key, value) == carried);
        let finalizers = self.finalizers_handler.iter().filter(|finalizer| pod.has_finalizer(finalizer) == carried);
        labels
            .map(|(key, value)| format!("label {key}={value}"))
            .chain(finalizers.map(|name| format!("finalizer {name}")))
            .collect()
    }
}
