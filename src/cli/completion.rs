//! Completing `kubectl rollscope …`.

use clap::Command;

/// The commands or flags that can end `words`, in the form that kubectl takes from a plugin.
pub fn for_kubectl(mut program: Command, words: &[String]) -> String {
    // This gives each command the global flags.
    program.build();
    let (typed, before) = words.split_last().map_or(("", words), |(last, before)| (last.as_str(), before));
    let command = before.iter().find_map(|word| program.find_subcommand(word));
    let flags = command
        .unwrap_or(&program)
        .get_arguments()
        .filter(|flag| !flag.is_hide_set())
        .filter_map(|flag| Some(format!("--{}", flag.get_long()?)));
    let commands = program
        .get_subcommands()
        .filter(|one| command.is_none() && !one.is_hide_set())
        .map(|one| one.get_name().to_owned());
    let all = commands.chain(flags.filter(|_| typed.starts_with('-')));
    // `:4` tells kubectl not to offer file names.
    all.filter(|word| word.starts_with(typed)).map(|word| word + "\n").chain([":4\n".to_owned()]).collect()
}
