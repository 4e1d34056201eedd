//! Refuses an empty value, which is what a script passes when its variable is not set.
//!
//! Taken as "not given", it would widen the command: `-n ""` to every namespace, and `--as ""` to your own rights.

use clap::{Arg, ArgMatches, Command, parser::ValueSource};

/// The error for the first flag or argument, of the command or its subcommand, that was given a blank value.
pub fn refusal(command: &Command, matches: &ArgMatches) -> Option<String> {
    let is_blank = |arg: &&Arg| {
        let id = arg.get_id().as_str();
        matches.value_source(id) == Some(ValueSource::CommandLine)
            && matches.get_raw(id).into_iter().flatten().any(|value| value.to_string_lossy().trim().is_empty())
    };
    let Some(arg) = command.get_arguments().filter(|arg| !is_free_text(arg)).find(is_blank) else {
        let (name, matches) = matches.subcommand()?;
        return refusal(command.find_subcommand(name)?, matches);
    };
    let name = match (arg.get_long(), arg.get_value_names()) {
        (Some(long), _) => format!("--{long}"),
        (None, Some([name, ..])) => name.to_string(),
        (None, _) => arg.get_id().as_str().to_uppercase(),
    };
    Some(format!(
        "{name} is empty, so nothing was done. If it comes from a shell variable, set that. Otherwise give it a value, or leave it out."
    ))
}

/// A note for people, or the words of another program's command line.
fn is_free_text(arg: &Arg) -> bool {
    arg.get_id() == "reason" || arg.is_last_set() || arg.is_trailing_var_arg_set()
}
