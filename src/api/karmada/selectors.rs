//! Which templates and which clusters a policy is for.

use serde::Deserialize;

use super::Cluster;
use crate::api::{Identity, Kind, LabelSelector, Labels, Name, join_api_version, null_as_default, selector::Operator};

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceSelector {
    pub api_version: Name,
    pub kind: Name,
    pub namespace: Name,
    pub name: Name,
    label_selector: Option<LabelSelector>,
}

/// How closely a selector names a template. Among policies of one priority, the closest claims it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Closeness {
    Everything,
    ByKind,
    ByLabels,
    ByName,
}

impl ResourceSelector {
    pub fn closeness(&self) -> Closeness {
        match &self.label_selector {
            _ if !self.name.is_empty() => Closeness::ByName,
            Some(_) => Closeness::ByLabels,
            None => Closeness::ByKind,
        }
    }

    /// `Deployment web`, or `Deployment with app=web`.
    pub fn words(&self) -> String {
        match &self.label_selector {
            Some(labels) if self.name.is_empty() => format!("{} with {}", self.kind, labels.to_query()),
            _ => format!("{} {}", self.kind, self.name).trim_end().to_owned(),
        }
    }

    /// Whether all that it can select is known to be in a namespace.
    pub fn is_namespaced(&self) -> bool {
        !self.namespace.is_empty() || Kind::of(&self.api_version, &self.kind).is_some_and(Kind::is_namespaced)
    }

    /// `None` where it depends on labels that are not known. A name outranks the labels.
    pub fn matches(&self, template: &Identity, labels: Option<&Labels>) -> Option<bool> {
        let in_reach = self.kind == template.kind
            && *self.api_version == join_api_version(&template.group, &template.version)
            && (self.namespace.is_empty() || self.namespace == template.namespace);
        match &self.label_selector {
            _ if !in_reach => Some(false),
            _ if !self.name.is_empty() => Some(self.name == template.name),
            Some(selector) => labels.map(|labels| selector.matches(labels)),
            None => Some(true),
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterAffinity {
    #[serde(deserialize_with = "null_as_default")]
    pub cluster_names: Vec<Name>,
    #[serde(deserialize_with = "null_as_default")]
    exclude: Vec<Name>,
    label_selector: Option<LabelSelector>,
    field_selector: Option<LabelSelector>,
}

/// A cluster in several zones must meet a term with each of them.
fn has_fields(cluster: &Cluster, selector: &LabelSelector) -> bool {
    selector.match_expressions.iter().all(|term| {
        let values = cluster.field(&term.key);
        let listed = values.iter().filter(|value| term.values.contains(value)).count();
        match term.operator {
            Operator::In => listed > 0 && listed == values.len(),
            Operator::NotIn => listed == 0,
            Operator::Exists => !values.is_empty(),
            Operator::DoesNotExist => values.is_empty(),
            Operator::Gt | Operator::Lt => false,
        }
    })
}

impl ClusterAffinity {
    /// `None` where it depends on a Cluster that cannot be read.
    pub fn matches(&self, name: &Name, cluster: Option<&Cluster>) -> Option<bool> {
        let is_named =
            !self.exclude.contains(name) && (self.cluster_names.is_empty() || self.cluster_names.contains(name));
        let is_labelled = match &self.label_selector {
            Some(selector) if is_named => selector.matches(&cluster?.meta.labels),
            _ => true,
        };
        match &self.field_selector {
            Some(selector) if is_named && is_labelled => Some(has_fields(cluster?, selector)),
            _ => Some(is_named && is_labelled),
        }
    }
}

/// How closely the closest of these selectors names the template. `None` if none of them selects it.
pub fn closest(selectors: &[ResourceSelector], template: &Identity, labels: &Labels) -> Option<Closeness> {
    selectors
        .iter()
        .filter(|one| one.matches(template, Some(labels)) == Some(true))
        .map(ResourceSelector::closeness)
        .max()
}
