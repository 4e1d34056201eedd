//! Keeps the member's size current from two watches, so that its pods are listed only once.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::{sync::watch, task::JoinSet};

use crate::{
    api::{Change, Failure, Key, Kind, Query, Record, Time},
    cluster::Reader,
    systems::kubefleet::decide::member::capacity,
};

#[derive(Default)]
struct Known {
    /// `None` until the first answer.
    standing: Option<Result<(), Failure>>,
    objects: BTreeMap<Key, Value>,
}

pub struct Size {
    nodes_and_pods: watch::Receiver<[Known; 2]>,
    _task: JoinSet<()>,
}

/// Only what the size is worked out from, as a whole pod is large.
fn outline(record: &Record) -> (Key, Value) {
    let object = record.body().unwrap_or_default();
    let spec = &object["spec"];
    let status = &object["status"];
    let requests = spec["containers"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|container| json!({"resources": {"requests": container["resources"]["requests"]}}));
    let status =
        json!({"phase": status["phase"], "capacity": status["capacity"], "allocatable": status["allocatable"]});
    (
        record.key(),
        json!({"spec": {"nodeName": spec["nodeName"], "containers": requests.collect::<Vec<_>>()}, "status": status}),
    )
}

impl Known {
    fn take(&mut self, change: Change) {
        match change {
            Change::Listed(records) => {
                (self.standing, self.objects) = (Some(Ok(())), records.iter().map(outline).collect())
            }
            Change::Upserted(record) => self.objects.extend([outline(&record)]),
            Change::Deleted(record) => drop(self.objects.remove(&record.key())),
            Change::Interrupted(failure) => self.standing = Some(Err(failure)),
            Change::Resumed => self.standing = Some(Ok(())),
        }
    }
}

impl Size {
    pub fn watch(member: &dyn Reader) -> Self {
        let (sender, nodes_and_pods) = watch::channel(<[Known; 2]>::default());
        let mut task = JoinSet::new();
        let each = [Kind::Node, Kind::Pod]
            .into_iter()
            .zip(0..)
            .map(|(kind, at)| member.watch(Query::all(kind).full()).map(move |change| (at, change)));
        task.spawn(stream::select_all(each).for_each(move |(at, change): (usize, _)| {
            sender.send_modify(|known| known[at].take(change));
            async {}
        }));
        Self { nodes_and_pods, _task: task }
    }

    /// A patch for the InternalMemberCluster's status.
    pub async fn measure(&mut self, now: Time) -> Result<Value, Failure> {
        let answered = self.nodes_and_pods.wait_for(|known| known.iter().all(|one| one.standing.is_some())).await;
        let [nodes, pods] = &*answered.map_err(|error| Failure::Unreachable(error.to_string()))?;
        [nodes, pods].into_iter().filter_map(|known| known.standing.clone()).collect::<Result<(), _>>()?;
        Ok(capacity::report(nodes.objects.values().cloned(), pods.objects.values().cloned(), now))
    }
}
