//! What a pause, a step or a resume will write. `actions` sends it.

pub mod limits;
pub mod new_run;
pub mod pause;
pub mod staged;
