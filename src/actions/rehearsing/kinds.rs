//! Which kind a manifest of a file is, and which namespace it goes to.

use serde_json::Value;

use super::Rehearser;
use crate::{
    api::{Identity, Kind, Problem, command, join_api_version, next_step},
    cluster::manifests::Manifest,
};

/// For a dump, which cannot be asked: the common kinds that have no namespace and do not begin with `Cluster`.
const CLUSTER_SCOPED: [&str; 10] = [
    "APIService",
    "CustomResourceDefinition",
    "IngressClass",
    "MutatingWebhookConfiguration",
    "PersistentVolume",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingWebhookConfiguration",
];

/// The kind that a CustomResourceDefinition among the files defines.
fn defined_in(files: &[Manifest], Identity { group, version, kind, .. }: &Identity) -> Option<Kind> {
    let specs =
        files.iter().filter(|file| file.object["kind"] == "CustomResourceDefinition").map(|file| &file.object["spec"]);
    let spec = specs.into_iter().find(|spec| spec["group"] == **group && spec["names"]["kind"] == **kind)?;
    Some(Kind::discovered(group, version, kind, spec["names"]["plural"].as_str()?, spec["scope"] == "Namespaced"))
}

impl Rehearser<'_> {
    fn kind_of(&self, manifest: &Manifest, files: &[Manifest]) -> Result<Kind, Problem> {
        let identity = Identity::of(&manifest.object);
        let api_version = join_api_version(&identity.group, &identity.version);
        let name = &*identity.kind;
        let served = if self.is_live() { self.discovery.find(&api_version, name) } else { None };
        let is_unsure = !self.is_live() || self.discovery.incomplete.iter().any(|version| *version == *api_version);
        if let Some(kind) =
            served.or_else(|| defined_in(files, &identity)).or(Kind::of(&api_version, name).filter(|_| is_unsure))
        {
            return Ok(kind);
        }
        let known = self
            .discovery
            .served
            .iter()
            .map(|served| served.kind)
            .chain(Kind::KNOWN.iter().copied().filter(|_| is_unsure));
        let alike: Vec<_> = known
            .filter(|kind| strsim::damerau_levenshtein(&kind.name().to_lowercase(), &name.to_lowercase()) <= 2)
            .collect();
        let meant = alike.iter().min_by_key(|kind| (kind.name() != name, kind.resource().group != &*identity.group));
        let is_slip = |kind: &&Kind| kind.resource().group == &*identity.group && kind.name() != name;
        if is_unsure && !meant.is_some_and(|kind| is_slip(&kind) || identity.group == "extensions") {
            let has_namespace = !name.starts_with("Cluster") && !CLUSTER_SCOPED.contains(&name);
            return Ok(Kind::of_manifest(&Identity {
                namespace: if has_namespace { "any" } else { "" }.into(),
                ..identity
            }));
        }
        let next = match meant {
            Some(kind) => format!("did you mean {kind} in {}?", kind.api_version()).into(),
            None => next_step![
                "install its CustomResourceDefinition first, or see the kinds with ",
                command!("kubectl api-resources")
            ],
        };
        Err(Problem::new(format!("{}: the hub serves no {name} in {api_version}", manifest.location), next))
    }

    /// Each manifest with its kind, in its namespace. `namespace` is the one that the user has named.
    pub(super) fn resolve(
        &self,
        files: &[Manifest],
        namespace: Option<&str>,
    ) -> Result<Vec<(Kind, Identity, Value)>, Problem> {
        let resolve = |manifest: &Manifest| {
            let kind = self.kind_of(manifest, files)?;
            let mut object = manifest.object.clone();
            let own = Some(Identity::of(&object).namespace).filter(|own| !own.is_empty());
            let home = match (own.as_deref(), namespace) {
                _ if !kind.is_namespaced() => None,
                (Some(own), Some(named)) if own != named => {
                    let cause = format!("{}: its namespace is {own}, and -n names {named}", manifest.location);
                    return Err(Problem::new(cause, "leave -n out"));
                }
                (own, named) => Some(own.or(named).unwrap_or(self.sources.reader.default_namespace())),
            };
            json_patch::merge(&mut object, &serde_json::json!({"metadata": {"namespace": home}}));
            Ok((kind, Identity::of(&object), object))
        };
        files.iter().map(resolve).collect()
    }
}
