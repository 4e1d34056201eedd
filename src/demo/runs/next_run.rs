//! The run that a release pipeline would create after editing a staged placement's resources.

use serde_json::json;

use crate::{
    api::{
        Kind, Name, Query, Record, RolloutRef, Write,
        kubefleet::{Kinds, index_of, label, staged},
    },
    cluster::embedded::Embedded,
};

pub struct NextRun {
    name: Name,
    writes: Vec<Write>,
}

impl NextRun {
    /// Call it before the edit, because the run names the snapshot that the edit will cause. It follows the strategy
    /// of the latest run, so there is none for a rollout that has never had one.
    pub fn of(hub: &Embedded, rollout: &RolloutRef) -> Option<Self> {
        let placement = &rollout.key;
        let kinds = Kinds::of(&rollout.key);
        if rollout.kind.kind() != kinds.placement {
            return None;
        }
        let children = |kind: Kind| -> Vec<Record> {
            let all = hub.list_now(&Query::all(kind).full());
            all.into_iter().filter(|record| record.parent().as_ref() == Some(placement)).collect()
        };
        let kind = staged::run_kind(placement);
        let earlier = children(kind);
        let latest = earlier.iter().max_by_key(|run| run.meta().creation_timestamp)?.body()?;
        let snapshots = children(kinds.resource_snapshot);
        let index = snapshots
            .iter()
            .filter_map(|snapshot| index_of(snapshot.meta(), label::RESOURCE_INDEX))
            .max()?
            .checked_add(1)?;
        let run = json!({"spec": {
            "placementName": placement.name,
            "stagedRolloutStrategyName": latest["spec"]["stagedRolloutStrategyName"],
            "resourceSnapshotIndex": index.to_string(),
            "state": "Run",
        }});
        let name = Name::from(format!("{}-{index}", placement.name));
        let deletes = earlier.iter().map(|run| Write::delete_by_uid(kind, run.meta(), "a new run replaces it"));
        let create = Write::create(kind, placement.sibling(&name), run, "roll out the new version");
        Some(Self { name, writes: deletes.chain([create]).collect() })
    }

    /// Replaces the earlier runs, and returns the name of the new one.
    pub fn start(self, hub: &Embedded) -> Result<Name, String> {
        for write in &self.writes {
            hub.write_now(write).map_err(|failure| format!("cannot {}: {failure}", write.title()))?;
        }
        Ok(self.name)
    }
}
