//! An API server in memory, for the demo and for simulations.
