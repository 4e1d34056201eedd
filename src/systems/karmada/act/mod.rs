//! What a pause, a step or a resume will write. `actions` sends it.

pub mod governed;
pub mod pause;
pub mod suspension;
