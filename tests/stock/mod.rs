//! rollscope beside KubeFleet's own hub agent and member agent. `docs/compatibility.md` says how to run these.

mod handover;
mod history;
mod mid_rollout;
mod pausing;
mod predicting;
mod programs;
mod rig;
