//! What a pause, a step or a resume will write. `actions` sends it.

mod limits;
mod pause;
mod propose;
mod record;
mod step;

pub use pause::partition_command;
pub use propose::{propose, send_back};
pub use record::{PauseRecord, own_partition, resumed};
