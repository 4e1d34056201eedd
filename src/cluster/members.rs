//! Reaching the member clusters of a hub, for what the hub cannot see.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};

use super::Reader;
use crate::api::{Name, Problem};

pub trait Members: Send + Sync {
    /// A member is only ever read.
    fn reach<'a>(&'a self, cluster: &'a Name) -> BoxFuture<'a, Result<Arc<dyn Reader>, Problem>>;
}

/// The members of a dump or a recording.
pub struct NoMembers;

impl Members for NoMembers {
    fn reach<'a>(&'a self, cluster: &'a Name) -> BoxFuture<'a, Result<Arc<dyn Reader>, Problem>> {
        let problem = Problem::new(
            format!("a dump or a recording holds nothing from inside {cluster}"),
            "use the hub itself, without --from",
        );
        async { Err(problem) }.boxed()
    }
}
