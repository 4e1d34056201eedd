//! How a rollout is named, in output and on the command line.

use std::fmt;

use super::{Key, Kind, Name, NextStep, Problem, command, next_step, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RolloutKind {
    ClusterPlacement,
    Placement,
    KarmadaBinding,
    KarmadaClusterBinding,
    CloneSet,
    KarmadaPolicy,
    KarmadaClusterPolicy,
}

impl RolloutKind {
    /// The kinds that are listed when none is named. A policy is not, since its bindings are.
    pub const LISTED: [Self; 5] =
        [Self::ClusterPlacement, Self::Placement, Self::KarmadaBinding, Self::KarmadaClusterBinding, Self::CloneSet];
    pub const POLICIES: [Self; 2] = [Self::KarmadaPolicy, Self::KarmadaClusterPolicy];

    /// The kinds that a word on the command line can mean.
    pub fn spelled(word: &str) -> Vec<Self> {
        Self::LISTED.into_iter().chain(Self::POLICIES).filter(|kind| kind.is_spelled(word)).collect()
    }

    pub fn is_policy(self) -> bool {
        Self::POLICIES.contains(&self)
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::ClusterPlacement => Kind::ClusterPlacement,
            Self::Placement => Kind::Placement,
            Self::KarmadaBinding => Kind::KarmadaBinding,
            Self::KarmadaClusterBinding => Kind::KarmadaClusterBinding,
            Self::CloneSet => Kind::CloneSet,
            Self::KarmadaPolicy => Kind::KarmadaPolicy,
            Self::KarmadaClusterPolicy => Kind::KarmadaClusterPolicy,
        }
    }

    pub fn prefix(self) -> &'static str {
        match self {
            Self::ClusterPlacement => "crp",
            Self::Placement => "rp",
            Self::KarmadaBinding | Self::KarmadaClusterBinding => "karmada",
            Self::CloneSet => "cloneset",
            Self::KarmadaPolicy => "pp",
            Self::KarmadaClusterPolicy => "cpp",
        }
    }

    /// Whether its targets are clusters, and not pods.
    pub fn targets_clusters(self) -> bool {
        self != Self::CloneSet
    }

    pub fn target_noun(self) -> &'static str {
        if self.targets_clusters() { "cluster" } else { "pod" }
    }

    /// The kinds whose objects show that a rollout exists, or did, when its own object is not there.
    pub fn traces(self) -> &'static [Kind] {
        match self {
            Self::ClusterPlacement => &[Kind::ClusterBinding, Kind::ClusterUpdateRun],
            Self::Placement => &[Kind::Binding, Kind::UpdateRun],
            Self::KarmadaBinding | Self::KarmadaClusterBinding => &[Kind::KarmadaWork],
            Self::CloneSet | Self::KarmadaPolicy | Self::KarmadaClusterPolicy => &[],
        }
    }

    fn is_spelled(self, word: &str) -> bool {
        let resource = self.kind().resource();
        let (word, group) = word.split_once('.').unwrap_or((word, ""));
        [self.prefix(), resource.name, resource.plural].iter().any(|spelling| spelling.eq_ignore_ascii_case(word))
            && (group.is_empty() || group.ends_with(resource.group))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RolloutRef {
    pub kind: RolloutKind,
    pub key: Key,
}

impl RolloutRef {
    /// The binding that Karmada makes for a template.
    pub fn karmada_binding(kind: &str, template: &Key) -> Self {
        let key = template.sibling(format!("{}-{kind}", template.name.replace(':', ".")).to_lowercase());
        Self {
            kind: if key.is_namespaced() { RolloutKind::KarmadaBinding } else { RolloutKind::KarmadaClusterBinding },
            key,
        }
    }

    pub fn karmada_policy(key: Key) -> Self {
        let kind = if key.is_namespaced() { RolloutKind::KarmadaPolicy } else { RolloutKind::KarmadaClusterPolicy };
        Self { kind, key }
    }

    pub fn placement(key: Key) -> Self {
        Self { kind: if key.is_namespaced() { RolloutKind::Placement } else { RolloutKind::ClusterPlacement }, key }
    }
}

impl fmt::Display for RolloutRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.prefix(), self.key)
    }
}

impl serde::Serialize for RolloutRef {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// What the user typed, which may leave the kind or the namespace open.
#[derive(Debug, Clone, PartialEq)]
pub struct RolloutSearch {
    typed: String,
    pub kinds: Vec<RolloutKind>,
    pub namespace: Option<Name>,
    pub name: Name,
}

impl RolloutSearch {
    pub fn parse(typed: &str, namespace: Option<&str>) -> Result<Self, Problem> {
        let malformed = || {
            Problem::new(
                format!("{typed} does not name a rollout"),
                next_step![
                    "write crp/NAME, rp/NAMESPACE/NAME, karmada/NAMESPACE/NAME, pp/NAMESPACE/NAME, cloneset/NAMESPACE/NAME, or a name from ",
                    command!("rollscope get")
                ],
            )
        };
        let parts: Vec<&str> = typed.split('/').collect();
        let (word, namespace, name) = match parts[..] {
            _ if parts.contains(&"") => return Err(malformed()),
            [name] => (None, namespace, name),
            [word, name] => (Some(word), namespace, name),
            [word, namespace, name] => (Some(word), Some(namespace), name),
            _ => return Err(malformed()),
        };
        let mut kinds = match word {
            Some(word) => RolloutKind::spelled(word),
            None => [&RolloutKind::LISTED[..], &RolloutKind::POLICIES].concat(),
        };
        kinds.retain(|kind| parts.len() < 3 || kind.kind().is_namespaced());
        let namespaced = |kind: &RolloutKind| kind.kind().is_namespaced();
        if namespace.is_some() && word.is_some() && kinds.iter().any(namespaced) {
            kinds.retain(namespaced);
        }
        if kinds.is_empty() {
            return Err(malformed());
        }
        // As with kubectl, -n means nothing to a cluster-scoped kind.
        let namespace = namespace.filter(|_| kinds.iter().any(namespaced)).map(Name::from);
        Ok(Self { typed: typed.to_owned(), kinds, namespace, name: name.into() })
    }

    /// The same search among the listed kinds, and among the policies. Each is `None` if the spelling rules it out.
    pub fn split(&self) -> (Option<Self>, Option<Self>) {
        let among = |kinds: Vec<_>| (!kinds.is_empty()).then(|| Self { kinds, ..self.clone() });
        let (policies, listed) = self.kinds.iter().partition(|kind| kind.is_policy());
        (among(listed), among(policies))
    }

    pub fn matches(&self, rollout: &RolloutRef) -> bool {
        self.kinds.contains(&rollout.kind)
            && self.name == rollout.key.name
            && self
                .namespace
                .as_ref()
                .is_none_or(|namespace| !rollout.key.is_namespaced() || *namespace == rollout.key.namespace)
    }

    /// The one rollout that is meant, or an error that names the likely ones.
    pub fn resolve(&self, known: &[RolloutRef]) -> Result<RolloutRef, Problem> {
        let mut found: Vec<_> = known.iter().filter(|rollout| self.matches(rollout)).collect();
        // A policy is often named after what it places, so a bare name means it only when nothing else has that name.
        if found.iter().any(|rollout| !rollout.kind.is_policy()) {
            found.retain(|rollout| !rollout.kind.is_policy());
        }
        if self.namespace.is_some() && found.iter().any(|rollout| rollout.key.is_namespaced()) {
            found.retain(|rollout| rollout.key.is_namespaced());
        }
        match found[..] {
            [only] => Ok(only.clone()),
            [] => Err(Problem::new(format!("there is no rollout {}", self.typed), self.suggest(known))),
            _ => Err(Problem::new(
                format!("{} names more than one rollout", self.typed),
                format!("write one of {}", text::some_of(found, 8)),
            )),
        }
    }

    fn suggest(&self, known: &[RolloutRef]) -> NextStep {
        let mut near: Vec<_> = known
            .iter()
            .map(|rollout| (strsim::damerau_levenshtein(&self.name, &rollout.key.name), rollout))
            .filter(|(distance, rollout)| {
                *distance <= 1 + self.name.len() / 4 || rollout.key.name.contains(&*self.name)
            })
            .collect();
        near.sort();
        if near.is_empty() {
            return next_step!["list them with ", command!("rollscope get")];
        }
        next_step![
            format!("did you mean {}? ", text::some_of(near.iter().map(|(_, rollout)| rollout), 3)),
            command!("rollscope get"),
            " lists them all"
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(typed: &str, namespace: Option<&str>) -> Result<String, Problem> {
        let known =
            [Key::global("checkout"), Key::new("shop", "web"), Key::new("blog", "web")].map(RolloutRef::placement);
        Ok(RolloutSearch::parse(typed, namespace)?.resolve(&known)?.to_string())
    }

    #[test]
    fn kubectl_spellings_name_the_same_rollout() {
        for typed in [
            "checkout",
            "crp/checkout",
            "ClusterResourcePlacement/checkout",
            "clusterresourceplacements.v1beta1.placement.kubernetes-fleet.io/checkout",
        ] {
            assert_eq!(resolve(typed, Some("shop")).unwrap(), "crp/checkout");
        }
        for typed in ["web", "rp/web", "resourceplacement/web", "rp/shop/web"] {
            assert_eq!(resolve(typed, Some("shop")).unwrap(), "rp/shop/web");
        }
    }

    #[test]
    fn a_bare_name_means_a_policy_only_when_nothing_else_has_it() {
        let policies = [Key::new("shop", "checkout"), Key::global("billing")].map(RolloutRef::karmada_policy);
        let known = [&policies[..], &[RolloutRef::placement(Key::global("checkout"))]].concat();
        for (typed, meant) in [
            ("checkout", "crp/checkout"),
            ("pp/checkout", "pp/shop/checkout"),
            ("propagationpolicy/checkout", "pp/shop/checkout"),
            ("billing", "cpp/billing"),
        ] {
            let found = RolloutSearch::parse(typed, Some("shop")).unwrap().resolve(&known).unwrap();
            assert_eq!(found.to_string(), meant);
        }
    }

    #[test]
    fn a_wrong_name_gets_the_likely_ones() {
        assert!(resolve("chekout", None).unwrap_err().next.to_string().contains("crp/checkout"));
        assert_eq!(resolve("web", None).unwrap_err().next.to_string(), "write one of rp/shop/web, rp/blog/web");
        for typed in ["pod/web", "crp/a/b", "crp/", ""] {
            assert!(resolve(typed, None).unwrap_err().cause.contains("does not name"));
        }
    }
}
