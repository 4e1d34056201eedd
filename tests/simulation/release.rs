//! A release that the pipeline has shipped, and what people have allowed for it.

use std::collections::BTreeSet;

use rollscope::{api::Name, demo::Part};

use super::{
    plot::Flaw,
    targets::{Piece, Target},
};

#[derive(Debug, Clone)]
pub struct Release {
    /// Each part that it changes gets this version, so a target's objects show which release they are from.
    pub version: String,
    pub parts: Vec<Part>,
    pub flaw: Flaw,
    /// The targets that a person has let it go to.
    pub confirmed: BTreeSet<Name>,
    /// The targets on which the whole of it has passed a whole bake.
    pub passed: BTreeSet<Name>,
    /// A promotion has been asked to take it wave by wave.
    pub is_promoted: bool,
    pub has_failed_a_check: bool,
    /// A promotion has said that it failed, or someone has asked to undo it.
    pub is_rejected: bool,
}

impl Release {
    pub fn new(number: &str, parts: &[Part], flaw: Flaw) -> Self {
        Self {
            version: if flaw == Flaw::Crashes { format!("{number}-crash") } else { number.to_owned() },
            parts: parts.to_vec(),
            flaw,
            confirmed: BTreeSet::new(),
            passed: BTreeSet::new(),
            is_promoted: false,
            has_failed_a_check: false,
            is_rejected: false,
        }
    }

    pub fn owns(&self, piece: &Piece) -> bool {
        self.parts.contains(&piece.part) && (piece.part == Part::Selectors || piece.version == self.version)
    }

    pub fn has_reached(&self, target: &Target) -> bool {
        target.pieces().any(|piece| self.owns(piece))
    }

    pub fn is_whole_on(&self, target: &Target) -> bool {
        target.pieces().filter(|piece| self.owns(piece)).count() == self.parts.len()
    }

    /// Whether there is a reason to take it back.
    pub fn has_failed(&self) -> bool {
        self.is_rejected || self.has_failed_a_check || self.flaw == Flaw::Crashes
    }
}
