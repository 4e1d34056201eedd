//! Tests of the built program. They form one program, since linking is the slow part.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod agent;
mod architecture;
mod cases;
mod commands;
mod demo;
mod faults;
mod fleet;
mod hub;
mod incremental;
mod karmada;
mod kruise;
mod kubectl;
mod manual;
mod members;
mod previews;
mod promote;
mod reconciler;
mod screens;
mod secrets;
mod simulation;
mod stock;
mod support;
