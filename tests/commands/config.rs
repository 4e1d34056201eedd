//! The config file: each setting takes effect or is refused.

use super::{SAMPLE, run};
use crate::support::Outcome;

fn get_with(config: &str) -> Outcome {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, config).unwrap();
    run(&format!("get {SAMPLE} --config {}", file.path().display()))
}

#[test]
fn read_only_contexts_under_any_header_is_refused() {
    for header in ["members", "theme", "notify", "keys", "estimators", "estimators.other"] {
        for line in ["read-only-contexts = ['prod-*']", "read-only-contexts = 'prod-*'", "readonly_context = 'prod'"] {
            let refusal = get_with(&format!("[{header}]\n{line}\n")).refused(&format!("is under [{header}]"));
            assert!(refusal.contains("line 2") && refusal.contains("at the top of the file"), "{refusal}");
        }
    }
}

#[test]
fn a_misplaced_or_misspelt_key_is_refused_by_a_command_that_does_not_use_its_table() {
    for (config, words) in [
        ("[members]\ncolor = 'never'", "move it under [theme]"),
        ("[members]\npause = 'ctrl-p'", "move it under [keys]"),
        ("[members]\nunschedulable-threshold = '2m'", "move it under [estimators.CONTEXT]"),
        ("[theme]\nbell = true", "move it under [notify]"),
        ("ascii = true", "move it under [theme]"),
        ("read_only_contexts = ['prod']", "read-only-contexts"),
        ("[keys]\npaws = 'z'", "there is no command paws"),
        ("[estimators.other]\ndiscover-estimater = false", "line 2: unknown field `discover-estimater`"),
        ("[estimators.other]\nestimator-port = 'high'", "line 2: "),
        ("[estimators.prod.eu]\nestimator-port = 1", "quotes"),
    ] {
        get_with(config).refused(words);
    }
}

#[test]
fn the_manuals_examples_load_and_a_cluster_may_be_named_like_a_setting() {
    for page in [include_str!("../../docs/configuration.md"), include_str!("../../docs/karmada.md")] {
        let (_, rest) = page.split_once("```toml\n").unwrap();
        get_with(rest.split_once("```").unwrap().0).ok();
    }
    get_with("[members]\nlight = 'edge'\nlogs = 'admin@logs'\nreadonly-replica = 'replica'").ok();
}
