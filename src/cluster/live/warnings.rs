//! What API servers say in `Warning` headers, such as that a version is deprecated or a policy would refuse a write.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, PoisonError},
};

use http::{HeaderMap, header::WARNING};

use crate::api::{secrets::SentSecrets, text};

/// A server that words each one differently must not fill memory.
const MAX_KEPT: usize = 100;

#[derive(Debug, Clone, Default)]
pub struct Warnings(Arc<Mutex<FromMember>>);

#[derive(Debug, Default)]
struct FromMember {
    all: BTreeSet<String>,
    untold: Vec<String>,
}

impl Warnings {
    /// A header reads `299 - "the words"`.
    pub(super) fn collect(&self, headers: &HeaderMap, sent: &SentSecrets) {
        for header in headers.get_all(WARNING) {
            let header = String::from_utf8_lossy(header.as_bytes());
            let quoted =
                header.split_once('"').and_then(|(_, rest)| rest.rsplit_once('"')).map_or(&*header, |(words, _)| words);
            let words = text::shorten(&sent.shown_warning(&quoted.replace("\\\"", "\"").replace("\\\\", "\\")), 300);
            let mut seen = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            if seen.all.len() < MAX_KEPT && seen.all.insert(words.clone()) {
                tracing::warn!("the API server warns: {words}");
                seen.untold.push(words);
            }
        }
    }

    /// Each is given once.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner).untold)
    }
}
