//! What the stand-ins agree on: which images fail, and luck that needs no state.

use std::hash::{DefaultHasher, Hash, Hasher};

pub fn cannot_be_pulled(image: &str) -> bool {
    ["bad", "broken", "missing", "typo"].iter().any(|word| image.contains(word))
}

pub fn never_starts(image: &str) -> bool {
    cannot_be_pulled(image) || image.contains("crash")
}

/// A number that is always the same for one subject.
pub fn stable_hash(subject: impl Hash) -> u32 {
    let mut hasher = DefaultHasher::new();
    subject.hash(&mut hasher);
    hasher.finish() as u32
}
