//! Karmada through the built program, on servers that have no other system.

mod dumps;
mod estimator;
mod live;
mod objects;
