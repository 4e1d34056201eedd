//! Reaching the member clusters of a hub, for what the hub cannot see.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};

use super::Reader;
use crate::api::{Name, Problem, member::Route};

pub type Reached<'a> = BoxFuture<'a, Result<Arc<dyn Reader>, Problem>>;

/// A member is only ever read.
pub trait Members: Send + Sync {
    /// For someone who has asked to look there, and so may be prompted for a login.
    fn reach<'a>(&'a self, cluster: &'a Name) -> Reached<'a>;

    /// Whether the member may be read this way without anyone asking. It sends nothing.
    fn has_route(&self, cluster: &Name, route: Route) -> bool;

    /// It never prompts.
    fn reach_unasked<'a>(&'a self, cluster: &'a Name, route: Route) -> Reached<'a>;
}

/// Only an operator has these, so that watching cannot write to a member either.
pub trait MemberWriters: Send + Sync {
    fn open<'a>(&'a self, cluster: &'a Name) -> BoxFuture<'a, Result<super::Cluster, Problem>>;
}

impl MemberWriters for NoMembers {
    fn open<'a>(&'a self, cluster: &'a Name) -> BoxFuture<'a, Result<super::Cluster, Problem>> {
        async move {
            Err(Problem::new(format!("{cluster} cannot be written to from here"), "use `rollscope drift --revert`"))
        }
        .boxed()
    }
}

/// The members of a dump or a recording.
pub struct NoMembers;

impl Members for NoMembers {
    fn reach<'a>(&'a self, cluster: &'a Name) -> Reached<'a> {
        let problem = Problem::new(
            format!("a dump or a recording holds no pods or logs from inside {cluster}"),
            "use the hub itself, without --from",
        );
        async { Err(problem) }.boxed()
    }

    fn has_route(&self, _: &Name, _: Route) -> bool {
        false
    }

    fn reach_unasked<'a>(&'a self, cluster: &'a Name, _: Route) -> Reached<'a> {
        self.reach(cluster)
    }
}
