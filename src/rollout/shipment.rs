//! What a rollout ships, and whether an edit has made that a new release.

use crate::api::{Key, Kind, Name, Time, scaling::Scaling};

/// An edit this long after another was not applied together with it.
const SEPARATE_EDIT_SECONDS: i64 = 5;

/// The latest revision, with everything else that is shipped along with it.
#[derive(Debug, Clone, PartialEq)]
pub struct Shipment {
    /// As in `Target::revision`. It is empty for a template that has no generation.
    pub revision: Name,
    /// When any of it was last edited.
    pub since: Option<Time>,
    pub ingredients: Vec<Ingredient>,
}

/// One thing whose edit makes a release.
#[derive(Debug, Clone, PartialEq)]
pub struct Ingredient {
    pub source: Source,
    /// Changes with each edit. `None` while that cannot be told.
    pub version: Option<Name>,
    pub edited: Option<Time>,
    pub scaling: Option<Scaling>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// What the revision numbers: a snapshot, or the rollout's only template.
    Revision,
    Override(Kind, Key),
    /// One template of several.
    Template(Kind, Key),
}

/// What was edited, added or dropped between two releases.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Edits(pub Box<[Source]>);

impl Source {
    pub fn object(&self) -> Option<(Kind, &Key)> {
        match self {
            Self::Revision => None,
            Self::Override(kind, key) | Self::Template(kind, key) => Some((*kind, key)),
        }
    }
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_revision(&self) -> bool {
        self.0.contains(&Source::Revision)
    }

    /// The objects besides the revision, such as `ResourceOverride shop/west-tuning`.
    pub fn names(&self) -> Vec<String> {
        self.0.iter().filter_map(Source::object).map(|(kind, key)| format!("{kind} {key}")).collect()
    }
}

impl Ingredient {
    pub fn new(source: Source, version: Option<Name>, edited: Option<Time>) -> Self {
        Self { source, version, edited, scaling: None }
    }

    fn is_edit_of(&self, earlier: &Self) -> bool {
        let differs = self.version.as_ref().zip(earlier.version.as_ref()).is_some_and(|(new, old)| new != old);
        let is_autoscaled = self.scaling.zip(earlier.scaling).is_some_and(|(new, old)| new.is_autoscaled_from(&old));
        differs && !is_autoscaled
    }
}

impl Shipment {
    pub fn new(revision: Name, mut ingredients: Vec<Ingredient>) -> Self {
        ingredients.sort_by(|a, b| a.source.cmp(&b.source));
        ingredients.dedup_by(|a, b| a.source == b.source);
        let since = ingredients.iter().filter_map(|ingredient| ingredient.edited).max();
        Self { revision, since, ingredients }
    }

    /// One that is made of its revision alone.
    pub fn of_revision(revision: Name, created: Option<Time>) -> Self {
        Self::new(revision.clone(), vec![Ingredient::new(Source::Revision, Some(revision), created)])
    }

    /// Whether an override's edit came on its own, after the last edit of the objects.
    pub fn is_separate_edit(override_edited: Option<Time>, objects_edited: Option<Time>) -> bool {
        override_edited
            .zip(objects_edited)
            .is_some_and(|(later, earlier)| (later - earlier).num_seconds() > SEPARATE_EDIT_SECONDS)
    }

    fn find(&self, source: &Source) -> Option<&Ingredient> {
        self.ingredients
            .binary_search_by(|ingredient| ingredient.source.cmp(source))
            .ok()
            .map(|at| &self.ingredients[at])
    }

    /// Empty if it is the same release, as it is after an autoscaler has changed the replicas.
    pub fn edits_since(&self, earlier: &Self) -> Edits {
        let edited =
            self.ingredients.iter().filter(|new| earlier.find(&new.source).is_none_or(|old| new.is_edit_of(old)));
        let dropped = earlier.ingredients.iter().filter(|old| self.find(&old.source).is_none());
        Edits(edited.chain(dropped).map(|ingredient| ingredient.source.clone()).collect())
    }

    /// Keeps the versions that are unknown for the moment, so that an edit shows once they are known again.
    pub fn remembering(mut self, earlier: &Self) -> Self {
        for ingredient in self.ingredients.iter_mut().filter(|ingredient| ingredient.version.is_none()) {
            if let Some(known) = earlier.find(&ingredient.source) {
                ingredient.clone_from(known);
            }
        }
        self
    }
}
