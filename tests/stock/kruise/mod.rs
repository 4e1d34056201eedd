//! rollscope beside OpenKruise's manager, with its webhooks and its Lease.

mod handover;
pub mod manager;
mod past;
mod pausing;
mod predicting;
