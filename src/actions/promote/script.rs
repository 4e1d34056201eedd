//! Finds what would stop a check's shell command from starting, without running it.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    process::{Command, Stdio},
};

/// Their first argument is a script, unless it is a flag.
const INTERPRETERS: [&str; 9] = [".", "sh", "bash", "zsh", "python", "python3", "node", "ruby", "perl"];

/// The error names at most a program or a script, since arguments can hold credentials.
pub fn verify(command: &str) -> Result<(), String> {
    if !succeeds(&["-n", "-c", command])? {
        return Err("sh finds a syntax error in its command, such as a quote that is not closed".to_owned());
    }
    // What a later command needs may be made by an earlier one, so only the first is looked at.
    let first = command.trim_start().split([';', '&', '|', '<', '>', '\n']).next().unwrap_or_default();
    let words = shell_words::split(first).unwrap_or_default();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let [program, arguments @ ..] = without_wrappers(&words) else { return Ok(()) };
    if !is_literal(program) {
        return Ok(());
    }
    verify_program(program)?;
    match arguments.first() {
        // The shell's `.` looks for a bare name on the PATH.
        Some(script) if *program == "." && !script.contains('/') => Ok(()),
        Some(script) if INTERPRETERS.contains(program) && is_literal(script) => find(script).map(drop),
        _ => Ok(()),
    }
}

fn without_wrappers<'a>(words: &'a [&'a str]) -> &'a [&'a str] {
    match words {
        // With another PATH, there is no telling where the program is.
        [setting, ..] if setting.starts_with("PATH=") => &[],
        [setting, ..] if setting.contains(['`', '(']) => &[],
        [setting, rest @ ..] if setting.contains('=') => without_wrappers(rest),
        ["exec" | "env" | "!", rest @ ..] => without_wrappers(rest),
        ["timeout", limit, rest @ ..] if !limit.starts_with('-') => without_wrappers(rest),
        _ => words,
    }
}

/// Whether the word is a name that the shell would not expand. A number is the start of a redirection.
fn is_literal(word: &str) -> bool {
    !word.starts_with(['-', '~']) && !word.contains(['$', '`', '*', '?', '(', '{']) && word.parse::<u8>().is_err()
}

fn verify_program(program: &str) -> Result<(), String> {
    if !program.contains('/') {
        if succeeds(&["-c", r#"command -v "$1""#, "sh", program])? {
            return Ok(());
        }
        return Err(format!("there is no program {program} on the PATH (a script in this folder is ./{program})"));
    }
    let file = find(program)?;
    if !file.is_file() || file.permissions().mode() & 0o111 == 0 {
        return Err(format!("{program} is not an executable file (chmod +x makes a script one)"));
    }
    Ok(())
}

fn find(path: &str) -> Result<fs::Metadata, String> {
    fs::metadata(path).map_err(|error| format!("{path} cannot be found from the current folder: {error}"))
}

fn succeeds(arguments: &[&str]) -> Result<bool, String> {
    let output = Command::new("sh").args(arguments).stdin(Stdio::null()).output();
    output.map(|output| output.status.success()).map_err(|error| format!("sh cannot be started: {error}"))
}
