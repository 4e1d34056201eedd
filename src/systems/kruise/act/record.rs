//! What a pause remembers of a set, and whether the pause still holds.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    api::{
        IntOrPercent, Kind, Problem,
        kruise::CloneSet,
        pause::{Pause, PauseNote},
    },
    rollout::Request,
    systems::kruise::decide::Inputs,
};

/// The settings as they were written before the pause. Null stands for absent.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Saved {
    pub paused: Value,
    pub partition: Value,
    /// The highest key that the pause had to create.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub absent: Option<Block>,
    /// The partition that the last step wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stepped_to: Option<i32>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Block {
    UpdateStrategy,
    RollingUpdate,
}

/// A pause that rollscope made.
#[derive(Debug, Clone)]
pub struct PauseRecord {
    pub pause: Pause,
    pub saved: Saved,
}

impl PauseRecord {
    pub fn read(set: &CloneSet) -> Result<Option<Self>, Problem> {
        Pause::read(Kind::CloneSet, &set.meta)?
            .map(|pause| Ok(Self { saved: pause.saved(Kind::CloneSet, &set.meta)?, pause }))
            .transpose()
    }

    pub fn new(set: &CloneSet, request: &Request, note: &PauseNote) -> Self {
        let written = set.version.settings_in(&set.strategy);
        let absent = if set.strategy.is_null() {
            Some(Block::UpdateStrategy)
        } else {
            written.is_null().then_some(Block::RollingUpdate)
        };
        let saved = Saved {
            paused: written["paused"].clone(),
            partition: written["partition"].clone(),
            absent,
            stepped_to: None,
        };
        Self { pause: Pause::new(Value::Null, &request.by, note, request.now), saved }
    }

    /// The partition that `resume` puts back, and below which no step goes.
    pub fn floor(&self) -> IntOrPercent {
        IntOrPercent::deserialize(&self.saved.partition).unwrap_or(IntOrPercent::Count(0))
    }

    pub fn is_stepped(&self) -> bool {
        self.saved.stepped_to.is_some()
    }

    fn owns_partition(&self, set: &CloneSet) -> bool {
        set.settings.partition == self.saved.stepped_to.map_or(self.floor(), IntOrPercent::Count)
    }

    /// Whether the settings are still as rollscope left them.
    pub fn is_intact(&self, set: &CloneSet) -> bool {
        self.owns_partition(set) && (set.settings.paused || self.is_stepped())
    }

    pub fn patch(mut self, set: &CloneSet, settings: Value) -> Value {
        self.pause.restore = json!(self.saved);
        json!({"metadata": Pause::metadata_patch(Some(&self.pause)), "spec": set.writable_version.spec_with(settings)})
    }
}

/// The situation as it would be after `resume`.
pub fn resumed<'a>(inputs: &Inputs<'a>) -> Inputs<'a> {
    let mut resumed = inputs.clone();
    resumed.settings.paused = false;
    resumed.settings.partition = own_partition(inputs.set);
    resumed
}

/// The partition that the set's owner chose, whatever a step has put in its place.
pub fn own_partition(set: &CloneSet) -> IntOrPercent {
    PauseRecord::read(set)
        .ok()
        .flatten()
        .filter(|record| record.owns_partition(set))
        .map_or(set.settings.partition, |record| record.floor())
}
