//! Prepares objects for a dump or a recording, which are made to be shared.

use std::io;

use ring::{hmac, rand::SystemRandom};
use serde_json::{Value, json};

use crate::api::{
    kruise,
    kubefleet::annotation,
    ledger, promotion,
    secrets::{self, Found, KnownSecrets, Masker},
};

/// Shorter values are ordinary words too often, and longer ones are files that would fill memory.
const REMEMBERED_LENGTHS: std::ops::RangeInclusive<usize> = 6..=512;

/// One for each file. Equal values get equal masks in it, and nobody can test a guess, since the key is never stored.
pub struct Saver {
    key: hmac::Key,
    seen: KnownSecrets,
}

impl Saver {
    pub fn new() -> io::Result<Self> {
        let key = hmac::Key::generate(hmac::HMAC_SHA256, &SystemRandom::new())
            .map_err(|_| io::Error::other("the system gives no random numbers to mask secrets with"))?;
        Ok(Self { key, seen: KnownSecrets::default() })
    }

    /// The object masked, and without the bulk of `managedFields`.
    ///
    /// A webhook's refusal can quote a credential of another object. Save it again once the others have been seen.
    pub fn save(&mut self, mut object: Value) -> Value {
        let managers = object.pointer_mut("/metadata/managedFields").and_then(Value::as_array_mut);
        for manager in managers.into_iter().flatten().filter_map(Value::as_object_mut) {
            manager.remove("fieldsV1");
        }
        let template_hash = kruise::unobserved_template_hash(&object);
        let mut replace = |found: Found, value: &str| {
            if matches!(found, Found::SecretData | Found::Credential) && REMEMBERED_LENGTHS.contains(&value.len()) {
                self.seen.add(value);
            }
            Some(mask(&self.key, value))
        };
        Masker::new(&mut replace).object(&mut object);
        self.seen.remove_from_refusals(&mut object);
        self.mask_content_hash(&mut object);
        self.mask_release_digests(&mut object);
        if secrets::is_masked(&object["spec"]["template"])
            && let Some(hash) = template_hash
        {
            let annotations = json!({ kruise::annotation::TEMPLATE_HASH: hash.to_string() });
            json_patch::merge(&mut object, &json!({"metadata": {"annotations": annotations}}));
        }
        object
    }

    /// KubeFleet stores a plain SHA-256 of a snapshot's content, against which a guess could be tested.
    fn mask_content_hash(&self, object: &mut Value) {
        // The hash of a snapshot in several parts covers the others too.
        let parts = object["metadata"]["annotations"][annotation::NUMBER_OF_SNAPSHOTS].as_str();
        if parts.is_none_or(|parts| parts == "1") && !secrets::is_masked(&object["spec"]) {
            return;
        }
        let resource_hash = format!("/metadata/annotations/{}", annotation::RESOURCE_HASH.replace('/', "~1"));
        for pointer in [&resource_hash, "/spec/overrideHash"] {
            if let Some(Value::String(hash)) = object.pointer_mut(pointer)
                && !secrets::is_mask(hash)
            {
                *hash = mask(&self.key, hash);
            }
        }
    }

    /// Our own digests of a release cover its Secrets too.
    fn mask_release_digests(&self, object: &mut Value) {
        for key in [ledger::ANNOTATION, promotion::ANNOTATION] {
            let Some(Value::String(text)) =
                object.pointer_mut(&format!("/metadata/annotations/{}", key.replace('/', "~1")))
            else {
                continue;
            };
            let masked = |part: &str| if ledger::is_digest(part) { mask(&self.key, part) } else { part.to_owned() };
            *text = text.split('"').map(masked).collect::<Vec<_>>().join("\"");
        }
    }
}

fn mask(key: &hmac::Key, value: &str) -> String {
    let tag = hmac::sign(key, value.as_bytes());
    let first_bytes = tag.as_ref().iter().take(8);
    secrets::mask_with_digest(first_bytes.fold(0, |digest, byte| digest << 8 | u64::from(*byte)))
}
