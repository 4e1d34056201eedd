//! The kinds that a server offers.

use std::{
    collections::BTreeSet,
    sync::{Mutex, PoisonError},
};

use kube::core::{ApiResource, GroupVersionKind};

use super::{Identity, Kind, Name, ResourceType, join_api_version, split_api_version};

#[derive(Debug, Clone, PartialEq)]
pub struct Served {
    pub kind: Kind,
    /// This is the version of the kind that its group prefers.
    pub preferred: bool,
    /// It can be listed and watched.
    pub watchable: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Discovery {
    /// One entry for each served version of each kind.
    pub served: Vec<Served>,
    /// Group versions that did not answer. Their kinds are unknown, not absent.
    pub incomplete: Vec<Name>,
}

impl Discovery {
    pub fn find(&self, api_version: &str, name: &str) -> Option<Kind> {
        let (group, version) = split_api_version(api_version);
        self.served
            .iter()
            .map(|served| served.kind)
            .find(|kind| kind.name() == name && kind.resource().group == group && kind.preferred_version() == version)
    }
}

impl Kind {
    /// The kind of a manifest, with the plural that its name suggests. If that is wrong, a server says that it does
    /// not serve the kind, and the answer says what could not be checked.
    pub fn of_manifest(manifest: &Identity) -> Self {
        let kind = GroupVersionKind::gvk(&manifest.group, &manifest.version, &manifest.kind);
        let plural = ApiResource::from_gvk(&kind).plural;
        Self::discovered(&manifest.group, &manifest.version, &manifest.kind, &plural, !manifest.namespace.is_empty())
    }

    /// The kind at exactly this version: one of the known ones where that fits.
    pub fn discovered(group: &str, version: &str, name: &str, plural: &str, namespaced: bool) -> Self {
        // A server has a bounded number of kinds, and keeping each for good lets `Kind` be `Copy`.
        static SEEN: Mutex<BTreeSet<&'static ResourceType>> = Mutex::new(BTreeSet::new());
        if let Some(known) =
            Self::of(&join_api_version(group, version), name).filter(|kind| kind.preferred_version() == version)
        {
            return known;
        }
        let mut seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner);
        let same = |seen: &&ResourceType| {
            (seen.group, seen.versions[0], seen.name, seen.plural, seen.namespaced)
                == (group, version, name, plural, namespaced)
        };
        Self::Other(seen.iter().copied().find(same).unwrap_or_else(|| {
            let keep = |text: &str| &*text.to_owned().leak();
            let resource = Box::leak(Box::new(ResourceType {
                group: keep(group),
                versions: vec![keep(version)].leak(),
                name: keep(name),
                plural: keep(plural),
                namespaced,
            }));
            seen.insert(resource);
            resource
        }))
    }
}
