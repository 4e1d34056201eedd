//! Stepping the reconciler from the dashboard.

use super::*;
use crate::support::server_with;

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_take_over_starts_frozen_and_moves_one_write_at_a_time() {
    let mut server = server_with(&["kubernetes-fleet.io"]);
    place(&server, "shop");
    renew_stock_lease(&server, 2);
    let mut terminal =
        Rollscope::using(&server.kubeconfig()).in_terminal("control --reconcile kubefleet --take-over", 160, 50);
    terminal
        .wait_for("FROZEN")
        .press(":reconciler\r")
        .wait_for("patch ClusterResourcePlacement shop")
        .wait_for_line(&["next", "· patch"]);
    terminal.wait_for("Nothing has been written yet");

    terminal.press("X").wait_for_line(&["✓", "crp/shop", "finalizers"]);
    assert!(!has_snapshot(&server, "shop"));
    terminal.press("U");
    await_snapshot(&server, "shop");

    server.stop_apiserver();
    terminal.wait_for("NOT RECONCILING");
    server.start_apiserver();
    place(&server, "blog");
    await_snapshot(&server, "blog");

    terminal.press(":q\r");
    assert_eq!(terminal.exit_code(), 0);
    assert_eq!(holder(&server), "");
}
