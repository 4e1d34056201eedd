//! rollscope beside the programs of KubeFleet, OpenKruise and Karmada. `docs/compatibility.md` says how to run these.

mod estimator;
mod handover;
mod history;
mod karmada;
mod kruise;
mod mid_rollout;
mod pausing;
mod predicting;
mod programs;
mod promoting;
mod rehearsing;
mod releases_karmada;
mod releases_kubefleet;
pub mod rig;
mod staged;
mod verdicts;
