//! The whole output of every command that can read a file, on each sample.

use crate::support::{
    Rollscope,
    samples::{self, Sample},
};

/// `REF` stands for the sample's rollout.
const COMMANDS: [&str; 24] = [
    "get",
    "get -o json",
    "get REF -o yaml",
    "plan",
    "plan REF -o json",
    "plan REF --max-unavailable 3",
    "plan --reconcile cloneset,descheduler",
    "why",
    "why REF -o json",
    "why REF --previous",
    "drift",
    "drift -o json",
    "wait REF --timeout 0s",
    "pause REF --dry-run --reason 'errors in eu'",
    "pause REF --dry-run -o json",
    "step REF --dry-run",
    "step REF --dry-run --until env=prod",
    "resume REF --dry-run",
    "approve REF --dry-run",
    "history",
    "history --since 24h -o json",
    "history REF",
    "history REF -o json",
    "undo REF --dry-run",
];

/// What a shell would show: the command, its output with stderr marked, and its exit code.
fn transcript(command: &str, flags: &str) -> String {
    let outcome = Rollscope::offline().run(&format!("{command} {flags}"));
    let stderr: String = outcome.stderr.lines().map(|line| format!("stderr: {line}\n")).collect();
    format!("$ rollscope {command}\n{}{stderr}exit {}\n\n", outcome.stdout, outcome.code)
}

fn on(sample: &Sample, command: &str) -> String {
    let flags = format!("--from '{}' --now {}", sample.path().display(), sample.now);
    transcript(&command.replace("REF", sample.rollout), &flags)
}

#[test]
fn every_command_on_every_sample() {
    for sample in &samples::ALL {
        insta::assert_snapshot!(sample.name, COMMANDS.map(|command| on(sample, command)).concat());
    }
}

#[test]
fn a_dump_of_a_dump() {
    let dumps = ["dump", "dump -o yaml"].map(|command| on(&samples::CLONESET, command)).concat();
    // A mask's digest is different in every run.
    let digest = regex::Regex::new("~[0-9a-f]{16}").unwrap();
    insta::assert_snapshot!(digest.replace_all(&dumps, "~DIGEST"));
}

#[test]
fn commands_that_read_nothing() {
    insta::assert_snapshot!(["--help", "demo --list"].map(|command| transcript(command, "")).concat());
}
