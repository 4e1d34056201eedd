//! Naming revisions as people do: by the tag of the images that change.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::{Captures, Regex};
use serde_json::Value;

use super::Target;
use crate::api::{Name, Time, kubefleet::Identity};

/// One revision, as a system knows it.
pub struct RevisionContents {
    /// As in `Target::revision`.
    pub revision: Name,
    pub created: Option<Time>,
    /// `None` if they cannot be read.
    pub manifests: Option<Vec<Value>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Version {
    pub revision: Name,
    pub created: Option<Time>,
    pub tag: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ManifestChange {
    Added(Identity),
    Removed(Identity),
    /// With the names of the fields.
    Changed(Identity, Vec<String>),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Versions {
    /// The system's word for a revision, such as `snapshot`.
    pub noun: &'static str,
    /// The latest first.
    pub list: Vec<Version>,
    /// The image whose tags name the versions, without its registry.
    pub image: Option<String>,
    /// From the oldest to the latest. `None` if either cannot be read.
    pub changes: Option<Vec<ManifestChange>>,
    /// The containers whose tags name the versions.
    places: Vec<String>,
    /// By cluster and revision, where overrides give a cluster another tag. `None` if which one is not known.
    overridden: BTreeMap<(Name, Name), Option<String>>,
    latest_images: Vec<String>,
    /// The tag of the old pods that a member was seen to run.
    replaced: Option<String>,
}

type Images = BTreeMap<String, String>;

fn images_of(manifests: &[Value]) -> Images {
    let mut found = BTreeMap::new();
    manifests.iter().for_each(|manifest| images(manifest, Identity::of(manifest).to_string(), &mut found));
    found
}

/// An undo does not bring a Job back, so a Job does not tell two releases apart.
fn lasting(revision: &RevisionContents) -> impl Iterator<Item = &Value> {
    revision.manifests.iter().flatten().filter(|manifest| manifest["kind"] != "Job")
}

/// The tag that all of these containers have.
fn common_tag(images: &Images, places: &[String]) -> Option<String> {
    let mut tags = places.iter().filter_map(|place| images.get(place)).map(|image| name_and_tag(image).1);
    let first = tags.next()?;
    tags.all(|tag| tag == first).then_some(first)
}

/// Each container's image, by the container's place in its manifest.
fn images(value: &Value, place: String, found: &mut BTreeMap<String, String>) {
    for (key, inner) in value.as_object().into_iter().flatten() {
        match inner.as_array().filter(|_| key == "containers" || key == "initContainers") {
            Some(containers) => found.extend(containers.iter().filter_map(|container| {
                Some((format!("{place}/{}", container["name"]), container["image"].as_str()?.to_owned()))
            })),
            None if inner.is_object() => images(inner, format!("{place}/{key}"), found),
            None => {}
        }
    }
}

pub fn all_images(manifests: &[Value]) -> Vec<String> {
    images_of(manifests).into_values().collect::<BTreeSet<_>>().into_iter().collect()
}

/// The tags that the overrides among these manifests give some cluster.
pub fn overriding_tags(manifests: &[Value]) -> BTreeSet<String> {
    let mut tags = BTreeSet::new();
    let is_override = |manifest: &&Value| manifest["kind"].as_str().is_some_and(|kind| kind.contains("Override"));
    let mut unread: Vec<_> = manifests.iter().filter(is_override).map(|manifest| &manifest["spec"]).collect();
    while let Some(rule) = unread.pop() {
        match (rule["value"].as_str(), rule) {
            (Some(image), _) if rule["path"].as_str().is_some_and(|path| path.ends_with("/image")) => {
                tags.insert(name_and_tag(image).1);
            }
            (Some(tag), _) if rule["component"] == "Tag" => drop(tags.insert(tag.to_owned())),
            (_, Value::Object(fields)) => unread.extend(fields.values()),
            (_, Value::Array(items)) => unread.extend(items),
            _ => {}
        }
    }
    tags
}

/// The image's last path segment, and its tag or else the start of its digest.
pub fn name_and_tag(image: &str) -> (&str, String) {
    let (named, digest) = image.split_once('@').unwrap_or((image, ""));
    let last = named.rsplit('/').next().unwrap_or(named);
    match (last.split_once(':'), digest.rsplit(':').next().unwrap_or_default()) {
        (Some((name, tag)), _) => (name, tag.to_owned()),
        (None, "") => (last, "latest".to_owned()),
        (None, digest) => (last, format!("@{digest:.8}")),
    }
}

fn changes(old: &[Value], new: &[Value]) -> Vec<ManifestChange> {
    let [old, new] = [old, new]
        .map(|side| side.iter().map(|manifest| (Identity::of(manifest), manifest)).collect::<BTreeMap<_, _>>());
    let identities: BTreeSet<_> = old.keys().chain(new.keys()).cloned().collect();
    let change = |identity: Identity| match (old.get(&identity), new.get(&identity)) {
        (Some(old), Some(new)) => {
            let patch = json_patch::diff(old, new).0;
            let field = |step: &json_patch::PatchOperation| {
                let names = step.path().tokens().map(|token| token.decoded().into_owned());
                names.filter(|name| name.parse::<usize>().is_err()).last()
            };
            let fields: BTreeSet<_> = patch.iter().filter_map(field).collect();
            (!fields.is_empty()).then(|| ManifestChange::Changed(identity, fields.into_iter().collect()))
        }
        (None, _) => Some(ManifestChange::Added(identity)),
        (_, None) => Some(ManifestChange::Removed(identity)),
    };
    identities.into_iter().filter_map(change).collect()
}

impl Versions {
    /// `revisions` has the latest first.
    pub fn new(noun: &'static str, revisions: &[RevisionContents]) -> Self {
        let images = |revision| {
            Some(images_of(&lasting(revision).cloned().collect::<Vec<_>>())).filter(|images| !images.is_empty())
        };
        let each: Vec<_> = revisions
            .iter()
            .map(|revision| images(revision).or(revision.manifests.as_deref().map(images_of)))
            .collect();
        let known: Vec<_> = each.iter().flatten().collect();
        // Where no image differs, any can be meant.
        let differs = |place: &&String| {
            known.iter().all(|images| *images == known[0])
                || known.iter().filter_map(|images| images.get(*place)).any(|image| Some(image) != known[0].get(*place))
        };
        let places: Vec<_> =
            known.first().into_iter().flat_map(|images| images.keys()).filter(differs).cloned().collect();
        let image = match (&places[..], known.first()) {
            ([place], Some(images)) => images.get(place).map(|image| name_and_tag(image).0.to_owned()),
            _ => None,
        };
        let tags: Vec<_> = each.iter().map(|images| common_tag(images.as_ref()?, &places)).collect();
        let version = |(revision, tag): (&RevisionContents, &Option<String>)| {
            // Two revisions can have one image and differ in something else.
            let differs = |other: &RevisionContents| !lasting(other).eq(lasting(revision));
            let is_shared = revisions.iter().zip(&tags).any(|(other, own)| own == tag && differs(other));
            let tag = tag.clone().map(|tag| if is_shared { format!("{tag} #{}", revision.revision) } else { tag });
            Version { revision: revision.revision.clone(), created: revision.created, tag }
        };
        Self {
            noun,
            list: revisions.iter().zip(&tags).map(version).collect(),
            image,
            places,
            overridden: BTreeMap::new(),
            latest_images: each.first().into_iter().flatten().flat_map(|images| images.values().cloned()).collect(),
            replaced: None,
            changes: match revisions {
                [latest, .., oldest] => {
                    oldest.manifests.as_ref().zip(latest.manifests.as_ref()).map(|(old, new)| changes(old, new))
                }
                _ => None,
            },
        }
    }

    /// Notes what a cluster is sent for a revision: `sent` is `written` after its overrides. `is_running` says that
    /// the cluster is known to run that.
    pub fn note_overrides(
        &mut self,
        cluster: &Name,
        revision: &Name,
        written: &[Value],
        sent: &[Value],
        is_running: bool,
    ) {
        let written = images_of(written);
        let sent = images_of(sent);
        let is_retagged = |place: &&String| {
            let tag = |images: &Images| images.get(*place).map(|image| name_and_tag(image).1);
            written.contains_key(*place) && tag(&written) != tag(&sent)
        };
        let names_version = |place: &&String| self.places.is_empty() || self.places.contains(place);
        let retagged: Vec<_> = sent.keys().filter(is_retagged).filter(names_version).cloned().collect();
        if !retagged.is_empty() {
            let tag = if is_running { common_tag(&sent, &retagged) } else { None };
            self.overridden.insert((cluster.clone(), revision.clone()), tag);
        }
    }

    /// Karmada keeps no earlier template, so only a member can say what an earlier revision is called.
    pub fn with_members(mut self, report: &super::Report) -> Self {
        for target in report.targets().filter(|_| !self.latest_images.is_empty()) {
            let is_latest = |image: &str| self.latest_images.iter().any(|own| name_and_tag(own) == name_and_tag(image));
            let other = target.earlier_images.iter().filter(|image| !is_latest(image));
            let mut tags: BTreeSet<_> = other.clone().map(|image| name_and_tag(image).1).collect();
            if tags.len() > 1 {
                continue;
            }
            let Some(tag) = tags.pop_first() else { continue };
            // Workloads with tags of their own have no common one, so the latest is named by the image that changes.
            let is_replaced = |own: &&String| other.clone().any(|image| name_and_tag(image).0 == name_and_tag(own).0);
            let successor = self.latest_images.iter().find(is_replaced).map(|own| name_and_tag(own).1);
            if let Some(latest) = self.list.first_mut().filter(|latest| latest.tag.is_none()) {
                latest.tag = successor;
            }
            if target.updated {
                self.replaced = Some(tag);
            } else if self.tag(&target.revision).is_none() && target.hand_set_image.is_none() {
                self.overridden.insert((target.name.clone(), target.revision.clone()), Some(tag));
            }
        }
        self
    }

    /// What the old pods of a cluster that has been given the latest revision still run.
    pub fn earlier(&self) -> Option<&str> {
        self.replaced.as_deref()
    }

    /// Text about releases, with each one called by its tag alone: `snapshot 0 (2.4)` and `snapshot 0` become `2.4`.
    pub fn retell(&self, text: &str) -> String {
        static NAMED: LazyLock<Option<Regex>> = LazyLock::new(|| {
            Regex::new(r"\b([Ss]napshot|[Rr]evision|[Gg]eneration) ([0-9a-z+]+)(?: \(([^() ]+)\))?").ok()
        });
        let by_tag = |found: &Captures| {
            let known = if found[1].eq_ignore_ascii_case(self.noun) { self.tag(&found[2]) } else { None };
            let given = found.get(3).map(|tag| tag.as_str());
            // Where two releases share a tag, the name that we know has the number too.
            let is_ambiguous =
                |tag: &&str| self.list.iter().flat_map(|one| &one.tag).any(|own| own.starts_with(&format!("{tag} #")));
            given.filter(|tag| !is_ambiguous(tag)).or(known).unwrap_or(&found[0]).to_owned()
        };
        NAMED.as_ref().map_or(text.into(), |named| named.replace_all(text, by_tag)).into_owned()
    }

    /// For a narrow column: `snapshot 3` becomes `#3`.
    pub fn briefly(&self, text: &str) -> String {
        if self.noun.is_empty() { text.to_owned() } else { text.replace(&format!("{} ", self.noun), "#") }
    }

    /// The tag that a target runs, if that is known.
    pub fn tag_of(&self, target: &Target) -> Option<String> {
        let name = self.name_of(target);
        (name != self.number(&target.revision)).then(|| name.split(' ').next().unwrap_or_default().to_owned())
    }

    /// The tag of the latest revision, if that is known.
    pub fn latest_tag(&self) -> Option<&str> {
        self.list.first()?.tag.as_deref()?.split(' ').next()
    }

    /// Keeps the tags of revisions whose manifests the hub no longer has.
    pub fn remembering(mut self, earlier: &Self) -> Self {
        for version in self.list.iter_mut().filter(|version| version.tag.is_none() && self.changes.is_none()) {
            version.tag = earlier.tag(&version.revision).map(str::to_owned);
        }
        self
    }

    fn tag(&self, revision: &str) -> Option<&str> {
        self.list.iter().find(|version| version.revision == revision)?.tag.as_deref()
    }

    /// `2.8.0`, or failing that `snapshot 1`.
    pub fn name(&self, revision: &str) -> String {
        match self.tag(revision) {
            Some(tag) => tag.to_owned(),
            None => self.number(revision),
        }
    }

    fn number(&self, revision: &str) -> String {
        if revision.is_empty() { String::new() } else { format!("{} {revision}", self.noun).trim_start().to_owned() }
    }

    /// The name of a revision as one cluster has it, after its overrides.
    pub fn name_on(&self, cluster: &Name, revision: &Name) -> String {
        match self.overridden.get(&(cluster.clone(), revision.clone())) {
            Some(Some(tag)) => tag.clone(),
            Some(None) => self.number(revision),
            None => self.name(revision),
        }
    }

    /// The name of a revision that a cluster had at some time. Which overrides it had then is not kept, so a cluster
    /// whose overrides change the tag gets the number.
    pub fn name_once_on(&self, cluster: &Name, revision: &Name) -> String {
        let is_retagged = self.list.iter().any(|version| {
            version.tag.is_some() && self.overridden.contains_key(&(cluster.clone(), version.revision.clone()))
        });
        if is_retagged { self.number(revision) } else { self.name(revision) }
    }

    pub fn name_of(&self, target: &Target) -> String {
        match &target.hand_set_image {
            Some(image) => format!("{} by hand", image.rsplit([':', '/']).next().unwrap_or(image)),
            None => self.name_on(&target.name, &target.revision),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The latest first, each as its containers' images. A dash cannot be read, and `!` marks some other edit.
    fn names(revisions: &[&str]) -> Vec<String> {
        let contents = revisions.iter().zip((0..revisions.len()).rev()).map(|(images, index)| {
            let containers: Vec<_> =
                images.trim_end_matches('!').split(' ').zip(0..).map(|(image, name)| json!({"name": name, "image": image})).collect();
            let manifests = (*images != "-").then(|| {
                vec![json!({"kind": "Deployment", "spec": {"paused": images.ends_with('!'), "template": {"spec": {"containers": containers}}}})]
            });
            RevisionContents { revision: index.to_string().into(), created: None, manifests }
        });
        let versions = Versions::new("snapshot", &contents.collect::<Vec<_>>());
        versions.list.iter().map(|version| versions.name(&version.revision)).collect()
    }

    #[test]
    fn a_version_is_the_tag_of_the_one_image_that_differs() {
        assert_eq!(
            names(&["example.com:5000/web:2.8.0 proxy:1", "example.com:5000/web:2.7.4 proxy:1"]),
            ["2.8.0", "2.7.4"]
        );
        assert_eq!(names(&["web@sha256:0123456789abcdef", "example.com:5000/web"]), ["@01234567", "latest"]);
        assert_eq!(names(&["web:2", "-"]), ["2", "snapshot 0"]);
    }

    #[test]
    fn only_revisions_that_differ_get_a_number_beside_their_tag() {
        assert_eq!(names(&["web:2!", "web:2", "web:1"]), ["2 #2", "2 #1", "1"]);
        assert_eq!(names(&["web:1", "web:2", "web:1"]), ["1", "2", "1"]);
    }

    #[test]
    fn images_that_move_to_one_tag_are_named_by_it() {
        assert_eq!(names(&["web:2 worker:2 proxy:7", "web:1 worker:1 proxy:7"]), ["2", "1"]);
    }

    #[test]
    fn the_past_of_a_cluster_whose_override_changes_the_tag_is_not_named_by_the_hubs_tag() {
        let running =
            |image: &str| vec![json!({"kind": "Pod", "spec": {"containers": [{"name": "web", "image": image}]}})];
        let revision = |index: &str, image| RevisionContents {
            revision: index.into(),
            created: None,
            manifests: Some(running(image)),
        };
        let mut versions = Versions::new("snapshot", &[revision("1", "web:2"), revision("0", "web:1")]);
        let (pinned, plain) = ("prod-us".into(), "prod-eu".into());
        versions.note_overrides(&pinned, &"1".into(), &running("web:2"), &running("web:2-fips"), true);

        assert_eq!(versions.name_on(&pinned, &"1".into()), "2-fips");
        assert_eq!(versions.name_once_on(&pinned, &"0".into()), "snapshot 0");
        assert_eq!(versions.name_once_on(&plain, &"0".into()), "1");
    }

    #[test]
    fn with_several_tags_or_none_it_is_the_number() {
        for revisions in [["web:2 proxy:8", "web:1 proxy:7"], ["-", "-"]] {
            assert_eq!(names(&revisions), ["snapshot 1", "snapshot 0"]);
        }
    }
}
