//! Keys on the reconciler's screen, with the writes of a whole hub pending.

use serde_json::json;

use crate::{
    hub::percentile,
    keys,
    support::{Rollscope, Server},
};

pub fn measure(server: &Server) {
    // After a take-over the loops start frozen.
    let lapsed =
        json!({"holderIdentity": "stock", "leaseDurationSeconds": 1, "renewTime": "2026-01-01T00:00:00.000000Z"});
    let (namespace, name) = rollscope::api::lease::HUB_AGENT;
    server.create(&json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": name, "namespace": namespace}, "spec": lapsed}));
    let rollscope = Rollscope::using(&server.kubeconfig());
    let mut terminal = rollscope.in_terminal("control --reconcile kubefleet --take-over", 200, 50);
    terminal.wait_for("X sends").press(":reconciler\r").wait_for("next ").press("g");
    let delays = keys::time_to_frame(&mut terminal, ["j", "k"], || ());
    let [median, worst] = [50, 99].map(|percent| percentile(delays.clone(), percent));
    println!("key to frame on the stepper: median {median:.1?}, 99th percentile {worst:.1?}");
}
