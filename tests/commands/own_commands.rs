//! The user's own commands on a key, and saving a screen.

use std::fs;

use super::AT_TEN;
use crate::support::{Rollscope, eventually, terminal::ENTER};

const CONFIG: &str = r#"
[[commands]]
name = "tell"
key = "p"
run = 'printf "<%s>" "$ROLLSCOPE_ROLLOUT" "$ROLLSCOPE_CLUSTER" "$ROLLSCOPE_KIND" "$ROLLSCOPE_READ_ONLY"'

[[commands]]
name = "restart"
key = "ctrl-x"
run = 'touch "$MARK"'
writes = true
"#;

#[test]
fn a_command_gets_the_row_as_variables_and_one_that_writes_is_refused_while_watching() {
    let folder = tempfile::tempdir().unwrap();
    let [config, mark] = ["config.toml", "mark"].map(|name| folder.path().join(name));
    fs::write(&config, CONFIG).unwrap();
    let rollscope = Rollscope::offline().with("ROLLSCOPE_CONFIG", config.display()).with("MARK", mark.display());
    let mut terminal = rollscope.in_terminal(AT_TEN, 120, 35);
    terminal.wait_for_line(&["›", "crp/checkout", "1/6"]);
    terminal.press("p").wait_for("tell cannot be run: this row has no ROLLSCOPE_CLUSTER");
    terminal.press(ENTER).wait_for("Can update now").press("m").wait_for_line(&["p", "tell"]).press("p");
    terminal.wait_for("<crp/checkout><eu-central-1><ClusterResourcePlacement><1>").wait_for("Press any key");
    terminal.press(" ").wait_for("Can update now").press("\x18").wait_for("restart cannot be run: it writes");
    assert!(!mark.exists());
}

#[test]
fn a_name_from_the_cluster_is_never_read_by_the_shell() {
    let folder = tempfile::tempdir().unwrap();
    let [config, hub] = ["config.toml", "hub.yaml"].map(|name| folder.path().join(name));
    fs::write(&config, CONFIG).unwrap();
    let sample = fs::read_to_string("assets/sample-hub.yaml").unwrap();
    fs::write(&hub, sample.replace("eu-central-1", "a$(echo b);c")).unwrap();
    let arguments = format!("checkout --from {} --config {}", hub.display(), config.display());
    let mut terminal = Rollscope::offline().in_terminal(&arguments, 120, 35);
    terminal.wait_for("Can update now").press("/echo\r").wait_for_line(&["›", "echo"]);
    terminal.press("p").wait_for("<a$(echo b);c>");
}

#[test]
fn the_pager_gets_the_manifest_and_a_screen_is_saved() {
    let folder = tempfile::tempdir().unwrap();
    let paged = folder.path().join("paged");
    let rollscope = Rollscope::offline()
        .with("PAGER", format!("tee {}", paged.display()))
        .with("XDG_STATE_HOME", folder.path().display());
    let mut terminal = rollscope.in_terminal(&format!("checkout {AT_TEN}"), 120, 35);
    terminal.wait_for("Can update now").press(ENTER).wait_for("Conditions of Deployment").press("\x13");
    terminal.wait_for("Saved as ");
    let saved = fs::read_dir(folder.path().join("rollscope")).unwrap().next().unwrap().unwrap().path();
    assert!(fs::read_to_string(saved).unwrap().contains("crp/checkout › eu-central-1"));

    terminal.press("|");
    let has_manifest = |text: &String| text.contains("kind: Deployment") && text.contains("checkout:2.8.0");
    eventually("the pager to have the manifest", || fs::read_to_string(&paged).ok().filter(has_manifest));
}
