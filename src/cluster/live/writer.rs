//! Writing to a real API server. It has a type of its own, so that a reader cannot be passed as a writer.

use std::sync::Arc;

use super::{Live, request};
use crate::{
    api::Write,
    cluster::{Reply, Writer},
};

struct LiveWriter(Live);

impl Live {
    /// The only way to write to this server. Commands call it through `Globals::writing`, which checks the config.
    pub fn open_writer(&self) -> Arc<dyn Writer> {
        Arc::new(LiveWriter(self.clone()))
    }
}

impl Writer for LiveWriter {
    fn write<'a>(&'a self, write: &'a Write) -> Reply<'a, serde_json::Value> {
        Box::pin(async move {
            let version = match write.version {
                Some(version) => version,
                None => self.0.version_of(write.kind).await?,
            };
            self.0.exchange(request::write(write, version)?).await
        })
    }
}
