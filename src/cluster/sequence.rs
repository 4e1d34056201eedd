//! Carries out the writes of one plan in order.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Writer;
use crate::api::{Failure, Guard, Key, Kind, Name, Write};

/// Remembers the version that each write left, which guards the next write to the same object.
#[derive(Debug, Default)]
pub struct Sequence {
    versions: BTreeMap<(Kind, Key), Name>,
}

impl Sequence {
    pub async fn write(&mut self, writer: &dyn Writer, write: &Write) -> Result<Value, Failure> {
        let object = (write.kind, write.key.clone());
        let mut write = write.clone();
        if let Some(guard @ Guard::PreviousWrite) = write.guard_mut() {
            *guard = Guard::Version(self.versions.get(&object).cloned().ok_or(Failure::Conflict)?);
        }
        let stored = writer.write(&write).await?;
        if let Some(version) = stored["metadata"]["resourceVersion"].as_str() {
            self.versions.insert(object, version.into());
        }
        Ok(stored)
    }
}
