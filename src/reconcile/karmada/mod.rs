//! Karmada's descheduling, and pausing through its policies.
