//! An embedded fleet to try everything on: scenarios, and stand-ins for kubelets and workload controllers.

mod karmada;
mod kubelet;
