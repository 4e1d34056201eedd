//! Asking member clusters how many replicas they cannot schedule.
