//! An instance is a pod with its volume claims. They share an id, and are made and deleted together.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Value, json};

use super::WriteBuilder;
use crate::{
    api::{
        Key, Kind, Meta, Name, Write,
        kruise::{Lifecycle, Pod, condition, hash_of, label},
    },
    systems::kruise::decide::{
        Step,
        json::{items, put, slot, upsert},
        pod_edits::{set_label, set_state},
    },
};

/// The characters that Kubernetes uses in generated names. With no vowels, they cannot spell a word.
const ID_CHARACTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";

impl<'a> WriteBuilder<'a> {
    /// The set's claims that are not already being deleted, each with its id.
    fn claims(&self) -> &[(&'a Name, &'a Meta)] {
        self.claims.get_or_init(|| {
            let live =
                self.family.owned(Kind::VolumeClaim).map(|claim| claim.meta()).filter(|claim| !claim.is_deleting());
            live.filter_map(|claim| Some((claim.labels.get(label::INSTANCE_ID)?, claim))).collect()
        })
    }

    /// Claims whose pod is not active.
    fn unused_claims(&self) -> Vec<(&'a Name, &'a Meta)> {
        let mut claims = self.claims().to_vec();
        if !claims.is_empty() {
            let active: HashSet<_> = self.family.active.iter().filter_map(|pod| pod.id()).collect();
            claims.retain(|(id, _)| !active.contains(id));
        }
        claims
    }

    fn pod_key(&self, id: &str) -> Key {
        let set = &self.family.set.meta;
        set.key().sibling(format!("{}-{id}", set.name))
    }

    fn claim_key(&self, template: &str, id: &str) -> Key {
        let pod = self.pod_key(id);
        pod.sibling(format!("{template}-{}", pod.name))
    }

    fn pod_with(&self, id: &str) -> Option<&'a Meta> {
        self.family.state.record(Kind::Pod, &self.pod_key(id)).map(|pod| pod.meta())
    }

    pub(super) fn delete_orphaned_claims(&mut self) {
        if self.family.set.reuses_claims {
            return;
        }
        for (id, claim) in self.unused_claims() {
            if self.pod_with(id).is_none() {
                self.writes.push(Write::delete(Kind::VolumeClaim, claim, "its pod is gone, and claims are not reused"));
            }
        }
    }

    pub(super) fn delete_pod(&mut self, pod: &Pod, why: &str) {
        self.writes.push(Write::delete(Kind::Pod, &pod.meta, why));
        let own = pod.id();
        let claims = self.claims().iter().filter(|(id, _)| Some(*id) == own);
        let deletions: Vec<_> =
            claims.map(|(_, claim)| Write::delete(Kind::VolumeClaim, claim, "its pod is deleted")).collect();
        self.writes.extend(deletions);
    }

    pub(super) fn create_pods(&mut self, steps: &[Step]) -> Result<(), String> {
        let revisions: Vec<_> = steps
            .iter()
            .filter_map(|step| if let Step::Create { revision } = step { Some(revision) } else { None })
            .collect();
        if revisions.is_empty() {
            return Ok(());
        }
        let mut reusable: BTreeSet<_> = self.unused_claims().into_iter().map(|(id, _)| id.clone()).collect();
        reusable.retain(|id| self.family.set.reuses_claims && self.pod_with(id).is_none_or(Meta::is_deleting));
        let set_body = self.set_body()?;
        let mut fresh = HashSet::new();
        for revision in revisions {
            let id = reusable.pop_first().unwrap_or_else(|| self.fresh_id(&mut fresh));
            // A replacement that inherits the claims has the same name, so it waits for the pod to go.
            if self.pod_with(&id).is_none() {
                self.create_instance(&id, revision, &set_body)?;
            }
        }
        Ok(())
    }

    fn fresh_id(&mut self, taken: &mut HashSet<Name>) -> Name {
        loop {
            let id: String = (0..5).filter_map(|_| self.random.choice(ID_CHARACTERS).map(|c| char::from(*c))).collect();
            let has_claim =
                |template: &Name| self.family.state.record(Kind::VolumeClaim, &self.claim_key(template, &id)).is_some();
            if self.pod_with(&id).is_none()
                && !self.family.set.claim_templates.iter().map(|template| &template.name).any(has_claim)
                && taken.insert(id.as_str().into())
            {
                return id.into();
            }
        }
    }

    fn create_instance(&mut self, id: &str, revision: &str, set_body: &Value) -> Result<(), String> {
        let set = self.family.set;
        let template = self.template(hash_of(revision))?;
        let mut pod = self.instance_of(&template, id);
        set_label(&mut pod, label::REVISION, revision);
        set_label(&mut pod, label::TEMPLATE_HASH, hash_of(revision));
        set_state(&mut pod, Lifecycle::PreparingNormal, self.inputs.now);
        let hook_gate =
            set.hooks.as_ref().is_some_and(|hooks| hooks.mark_pods_not_ready()).then_some(condition::HOOK_READY);
        for gate in [condition::IN_PLACE_READY].into_iter().chain(hook_gate) {
            upsert(slot(&mut pod, &["spec", "readinessGates"]), json!({"conditionType": gate}), |old| {
                old["conditionType"] == gate
            });
        }
        for (index, name) in set.claim_templates.iter().map(|template| &template.name).enumerate() {
            let key = self.claim_key(name, id);
            let volume = json!({"name": name, "persistentVolumeClaim": {"claimName": key.name}});
            upsert(slot(&mut pod, &["spec", "volumes"]), volume, |old| old["name"] == name.as_str());
            if self.family.state.record(Kind::VolumeClaim, &key).is_none() {
                let mut claim = self
                    .instance_of(items(&set_body["spec"]["volumeClaimTemplates"]).get(index).unwrap_or(&json!({})), id);
                set.selector.match_labels.iter().for_each(|(key, value)| set_label(&mut claim, key, value));
                self.writes.push(Write::create(Kind::VolumeClaim, key, claim, "a new pod needs it"));
            }
        }
        let reason = format!("the set needs another pod, at {revision}");
        self.writes.push(Write::create(Kind::Pod, self.pod_key(id), pod, reason));
        Ok(())
    }

    fn instance_of(&self, template: &Value, id: &str) -> Value {
        let mut object = json!({"metadata": {"ownerReferences": self.owner()}, "spec": template["spec"]});
        for field in ["labels", "annotations", "finalizers"] {
            if let Some(value) = template["metadata"].get(field) {
                put(&mut object, &["metadata", field], value.clone());
            }
        }
        set_label(&mut object, label::INSTANCE_ID, id);
        object
    }
}
