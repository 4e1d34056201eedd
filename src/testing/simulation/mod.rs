//! The hub's loop on an embedded server, one step at a time, in an order that a seed decides.

mod faults;
mod invariants;
mod members;
mod objects;
mod placing;
mod scheduling;
mod trouble;
mod world;
