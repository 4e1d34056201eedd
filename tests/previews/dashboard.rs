//! Previews and upkeep in the demo, on a pseudo-terminal.

use crate::support::{Rollscope, terminal::ESCAPE};

#[test]
fn a_file_is_followed_as_it_is_saved() {
    let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    let policy = |clusters: &str| {
        let selectors = "[{apiVersion: apps/v1, kind: Deployment, name: uploads}]";
        let text = format!(
            "apiVersion: policy.karmada.io/v1alpha1\nkind: PropagationPolicy\nmetadata: {{name: uploads, namespace: media}}\nspec:\n  resourceSelectors: {selectors}\n  placement: {{clusterAffinity: {{clusterNames: [{clusters}]}}}}\n"
        );
        std::fs::write(file.path(), text).unwrap();
    };
    policy("dublin");
    let mut demo = Rollscope::offline().in_terminal("demo karmada", 160, 44);
    demo.wait_for("uploads")
        .press(&format!(":plan {}\r", file.path().display()))
        .wait_for_line(&["removal", "pp/media/uploads on ohio"]);
    policy("mars");
    demo.wait_for_line(&["last-copy", "pp/media/uploads"]);
    std::fs::write(file.path(), "kind: [").unwrap();
    demo.wait_for("this is not valid YAML");
}

#[test]
fn a_cluster_is_drained_and_put_back() {
    let mut demo = Rollscope::offline().in_terminal("demo kubefleet --speed 8", 180, 50);
    demo.wait_for("crp/catalog").press("2").wait_for("HEARTBEAT").press("/us-east-2\r").wait_for("J drain");
    demo.press("#").wait_for("Cordon us-east-2 on demo?").confirm().wait_for_line(&["us-east-2", "cordoned"]);
    demo.press("J")
        .wait_for("Drain us-east-2 of")
        .wait_for("! removal")
        .wait_for("y drain")
        .confirm()
        .wait_for("It stays cordoned");
    demo.press("$").wait_for("Uncordon us-east-2 on demo?").confirm().wait_for_line(&["us-east-2", "✓ healthy"]);
}

#[test]
fn a_drift_is_kept_or_reverted_from_its_screen() {
    let mut demo = Rollscope::offline().in_terminal("demo kubefleet --speed 4", 160, 44);
    demo.wait_for("crp/catalog")
        .press("3")
        .wait_for("Y revert")
        .press("/catalog\r")
        .wait_until("one rollout", |text| !text.contains("crp/audit  "));
    demo.press("@")
        .wait_for("kind: ResourceOverride")
        .wait_for("kubernetes-fleet.io/member-name")
        .press(ESCAPE)
        .wait_for("Y revert");
    demo.press("Y")
        .wait_for("Revert 1 field of crp/catalog")
        .wait_for("y revert")
        .confirm()
        .wait_for("has the hub's values again");
}
