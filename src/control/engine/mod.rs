//! Runs the reconcile loops: watches, plans, writes and backs off, each loop under its Lease.
