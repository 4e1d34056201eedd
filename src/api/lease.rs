//! The Leases that controllers renew while they lead, each as a namespace and a name.

use super::{Key, Kind, Query, Record, Time, time};

pub type Place = (&'static str, &'static str);

pub const HUB_AGENT: Place = ("fleet-system", "136224848560.hub.fleet.azure.com");
pub const OWN_KUBEFLEET: Place = ("kube-system", "rollscope-kubefleet");
pub const KARMADA_CONTROLLER_MANAGER: Place = ("karmada-system", "karmada-controller-manager");

pub fn key((namespace, name): Place) -> Key {
    Key::new(namespace, name)
}

pub fn query(key: &Key) -> Query {
    Query::one(Kind::Lease, key).full()
}

/// `None` if nobody holds it.
pub fn renewed(lease: &Record) -> Option<Time> {
    let spec = lease.body()?["spec"].take();
    spec["holderIdentity"].as_str().filter(|holder| !holder.is_empty())?;
    time::parse(spec["renewTime"].as_str()?)
}
