//! A stand-in for the scheduler and the kubelets of a CloneSet's pods.
