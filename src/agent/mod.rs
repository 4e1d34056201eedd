//! The member side of KubeFleet: joins the fleet, applies its Works and reports back.

mod applier;
mod cleanup;
mod clients;
mod heartbeat;
mod object;
mod pass;
mod same_server;
mod size;

use std::pin::pin;

use clients::Clients;
use heartbeat::Heartbeater;

use crate::{
    api::{Name, Problem},
    cluster::Cluster,
};

pub struct Agent {
    /// The MemberCluster's name.
    pub name: Name,
    pub hub: Cluster,
    pub member: Cluster,
    /// Identifies this process in heartbeats, so that it can tell them from another agent's.
    pub instance: String,
}

impl Agent {
    /// Serves the cluster, through leaving and joining again, until `stop` resolves. It fails only
    /// if it cannot start, or if another agent is serving the same cluster.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<(), Problem> {
        let clients = Clients::new(self.name, self.hub, self.member, self.instance);
        let mut heartbeater = Heartbeater::new(&clients);
        tokio::select! {
            biased;
            () = pin!(stop) => {}
            problem = serve(&clients, &mut heartbeater) => return problem,
        }
        heartbeater.sign_off().await;
        Ok(())
    }
}

async fn serve(clients: &Clients, heartbeater: &mut Heartbeater<'_>) -> Result<(), Problem> {
    same_server::check_early(clients).await?;
    clients.check_access().await?;
    loop {
        heartbeater.join().await?;
        tokio::select! {
            biased;
            ended = heartbeater.send_heartbeats() => ended?,
            () = applier::run(clients) => {}
        }
    }
}

#[cfg(test)]
mod tests;
