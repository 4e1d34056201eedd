//! The member side of KubeFleet: joins the fleet, applies its Works and reports back.

mod applier;
mod cleanup;
mod link;
mod object;
mod pass;
mod presence;

use std::pin::pin;

use link::Link;
use presence::Presence;

use crate::{
    api::{Name, Problem},
    cluster::Cluster,
};

pub struct Agent {
    /// The MemberCluster's name.
    pub name: Name,
    pub hub: Cluster,
    pub member: Cluster,
    /// Tells this run from any other agent of the cluster, past or present.
    pub instance: String,
}

impl Agent {
    /// Serves the cluster, through leaving and joining again, until `stop` resolves. It fails only
    /// if it cannot start, or if another agent is serving the same cluster.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<(), Problem> {
        let link = Link::new(self.name, self.hub, self.member, self.instance);
        let mut presence = Presence::new(&link);
        tokio::select! {
            biased;
            () = pin!(stop) => {}
            problem = serve(&link, &mut presence) => return problem,
        }
        presence.sign_off().await;
        Ok(())
    }
}

async fn serve(link: &Link, presence: &mut Presence<'_>) -> Result<(), Problem> {
    link.check_access().await?;
    loop {
        presence.join().await?;
        tokio::select! {
            biased;
            ended = presence.keep_up() => ended?,
            () = applier::run(link) => {}
        }
    }
}

#[cfg(test)]
mod tests;
