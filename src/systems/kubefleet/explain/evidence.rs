//! What is known of a binding's manifests beyond KubeFleet's own word, from a mirrored status or from the member.

use crate::{
    api::{
        Identity, Time,
        health::Standing,
        member::{Visit, edits::Edit},
    },
    rollout::diagnosis::Diagnosis,
    state::FromMember,
};

#[derive(Debug, Clone, Default)]
pub struct Evidence {
    pub diagnoses: Vec<(Identity, Diagnosis)>,
    /// With the words of `Standing::Held`.
    pub held: Vec<(Identity, String)>,
    pub unchecked: Vec<Unjudged>,
    /// The member has been asked about a manifest that only it can judge.
    pub is_awaited: bool,
    /// Of the manifests that the hub reports as drifted.
    pub edits: Vec<(Identity, Edit)>,
    pub visit: Option<Visit>,
    /// When time alone will change it.
    pub review_at: Option<Time>,
}

#[derive(Debug, Clone)]
pub struct Unjudged {
    pub manifest: Identity,
    pub why: String,
    pub was_read: bool,
}

impl Evidence {
    pub fn take(&mut self, manifest: &Identity, standing: Standing, from_member: FromMember, sent: Option<Time>) {
        let pods = from_member.live().and_then(|live| live.pods.as_ref());
        match (Diagnosis::of(manifest, &standing, pods, sent), standing) {
            (Some(diagnosis), _) => self.diagnoses.push((manifest.clone(), diagnosis)),
            (None, Standing::Held(words)) => self.held.push((manifest.clone(), words)),
            (None, _) => {}
        }
    }

    /// Whether it has a finding of its own on this manifest.
    pub fn explains(&self, manifest: &Identity) -> bool {
        self.diagnoses.iter().any(|(known, _)| known == manifest)
            || self.held.iter().any(|(known, _)| known == manifest)
    }

    /// The edit on the member that covers a path which the hub reports as drifted.
    pub fn edit_at(&self, manifest: &Identity, path: &str) -> Option<&Edit> {
        self.edits.iter().filter(|(known, _)| known == manifest).map(|(_, edit)| edit).find(|edit| edit.overlaps(path))
    }
}
