//! Every command accepts the global flags, so that they can stand anywhere. Its help lists only those that it uses.

use clap::{Arg, Command};

fn uses(command: &str, flag: &Arg) -> bool {
    let is_among = |commands: &str| commands.split(' ').any(|name| name == command);
    let reads_a_hub = !is_among("demo replay report crds completions man");
    match flag.get_id().as_str() {
        "kubeconfig" | "context" | "user" | "as_user" | "as_group" | "request_timeout" => reads_a_hub,
        "namespace" | "all_namespaces" => !is_among("demo agent crds completions man"),
        "from" => reads_a_hub && !is_among("control logs agent"),
        "now" => reads_a_hub && !is_among("control logs agent") || command == "replay",
        "output" => !is_among("control wait logs agent record replay crds completions man"),
        "stuck_after" => is_among("control demo get plan why wait step undo promote drain logs report replay"),
        "color" | "ascii" => is_among("control demo replay"),
        "config_file" => !is_among("crds completions man report"),
        // The rest are the estimators'.
        _ => is_among("control get plan why wait dump record"),
    }
}

/// The definition for help and completions, which cannot parse a global flag that a command does not use.
pub fn trimmed(program: Command) -> Command {
    let globals: Vec<_> =
        program.get_arguments().filter(|flag| flag.is_global_set()).map(|flag| flag.clone().global(false)).collect();
    program.mut_args(|flag| flag.global(false)).mut_subcommands(|command| {
        let used: Vec<_> = globals.iter().filter(|flag| uses(command.get_name(), flag)).cloned().collect();
        command.args(used)
    })
}

/// The commands or flags that can end `words`, in the form that kubectl takes from a plugin.
pub fn complete(program: Command, words: &[String]) -> String {
    let (typed, before) = words.split_last().map_or(("", words), |(last, before)| (last.as_str(), before));
    let command = before.iter().find_map(|word| program.find_subcommand(word));
    let flags = command.unwrap_or(&program).get_arguments().filter_map(|flag| Some(format!("--{}", flag.get_long()?)));
    let commands = program
        .get_subcommands()
        .filter(|one| command.is_none() && !one.is_hide_set())
        .map(|one| one.get_name().to_owned());
    let all = commands.chain(flags.filter(|_| typed.starts_with('-')));
    // `:4` tells kubectl not to offer file names.
    all.filter(|word| word.starts_with(typed)).map(|word| word + "\n").chain([":4\n".to_owned()]).collect()
}
