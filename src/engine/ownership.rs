//! Which rollout a task works for.

use crate::{
    api::{Kind, RolloutKind, RolloutRef},
    rollout::{Controller, Task},
    state::State,
};

/// A rollout's tasks are those that its own object, or one of its bindings, triggers under its own key.
pub fn rollout_of(controller: &dyn Controller, state: &State, task: &Task) -> Option<RolloutRef> {
    let trigger = |kind: Kind| {
        state.record(kind, &task.key).filter(|record| controller.touched(state, None, Some(record)).contains(task))
    };
    let own = RolloutKind::LISTED.into_iter().find(|kind| trigger(kind.kind()).is_some());
    own.map(|kind| RolloutRef { kind, key: task.key.clone() }).or_else(|| {
        let binding = [Kind::ClusterBinding, Kind::Binding].into_iter().find_map(trigger)?;
        binding.parent().map(RolloutRef::placement)
    })
}
