//! Karmada's simulated members: their API servers, and what their Cluster objects say of them.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use crate::{
    api::{Key, Kind, Meta, Name, karmada::Cluster},
    cluster::{Clock, embedded::Embedded},
    demo::{application::Application, containers},
    state::State,
};

/// An annotation on a Cluster that says how many pods of any one workload fit.
const CAPACITY: &str = "rollscope/demo-capacity";

#[derive(Clone)]
pub struct MemberServers {
    clock: Clock,
    servers: Arc<Mutex<BTreeMap<Name, Arc<Embedded>>>>,
}

impl MemberServers {
    pub fn new(clock: Clock) -> Self {
        Self { clock, servers: Arc::default() }
    }

    /// A member's server is made when it is first asked for, since a scenario can add a Cluster at any time.
    pub fn get(&self, cluster: &str) -> Arc<Embedded> {
        let mut servers = self.servers.lock().unwrap_or_else(PoisonError::into_inner);
        let new = || {
            let server = Embedded::new(self.clock.clone(), containers::stable_hash(cluster).into());
            server.serve(Application::custom_kind());
            server
        };
        servers.entry(cluster.into()).or_insert_with(new).clone()
    }
}

pub fn is_reachable(cluster: &Cluster) -> bool {
    cluster.outage().is_none()
}

pub fn capacity_of(cluster: &Meta) -> i32 {
    cluster.annotations.get(CAPACITY).and_then(|pods| pods.parse().ok()).unwrap_or(i32::MAX)
}

pub fn capacity(state: &State, cluster: &Name) -> i32 {
    state.record(Kind::KarmadaCluster, &Key::global(cluster)).map_or(i32::MAX, |cluster| capacity_of(cluster.meta()))
}
