//! A policy as one rollout, on a real API server.

use serde_json::json;

use super::objects::*;
use crate::support::{Rollscope, eventually, grant_roles, server_with};

const SHOP: &str = "pp/shop/shop";

#[test]
#[ignore = "needs etcd and kube-apiserver: use tests/run"]
fn a_policy_is_watched_recorded_and_held() {
    let hub = server_with(&["karmada.io"]);
    hub.create(&policy("shop"));
    hub.create(&binding("web", "shop", &[("a", 2, 2), ("b", 2, 2)]));
    let api = hub.path_of(&hub.create(&binding("api", "shop", &[("b", 2, 1)])));
    grant_roles(&hub, "operator", &["viewer.yaml", "operator.yaml"]);
    let rollscope = Rollscope::using(&hub.kubeconfig_of("operator"));
    eventually("both bindings to show", || {
        let item = rollscope.item(&format!("get {SHOP}"));
        (item["total"] == 2 && item["done"] == 1).then_some(())
    });
    assert_eq!(rollscope.run(&format!("wait {SHOP} --timeout 1s")).code, 4);

    let recording = hub.dir().join("shop.rec").display().to_string();
    let recorder = rollscope.spawn(&format!("record {recording} {SHOP}"));
    recorder.wait_for("Recording");
    let watch = rollscope.spawn("get pp -w");
    watch.wait_for("api-deployment: Deployment api");
    hub.patch(&format!("{api}/status"), &json!({"status": binding("api", "shop", &[("b", 2, 2)])["status"]}));
    watch.wait_for("complete");
    assert!(!watch.log().contains("karmada/"), "{}", watch.log());
    rollscope.run(&format!("wait {SHOP} --timeout 1m")).ok();

    rollscope.run(&format!("pause {SHOP} --reason canary")).ok();
    watch.wait_for("2 of 2 clusters held");
    let mut screen = rollscope.in_terminal(SHOP, 150, 40);
    screen.wait_for("Bindings done on every cluster").wait_for("canary");
    eventually("the recording to have the pause", || {
        let report = Rollscope::offline().run(&format!("report {recording} {SHOP}")).ok();
        report.contains("| pause | operator |").then_some(())
    });
}
