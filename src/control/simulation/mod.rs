//! Seeded runs of the real loops under injected faults.
