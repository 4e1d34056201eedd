//! Reading a YAML file that a person has written.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// What comes with a paste is hard to see, so every message about a file's syntax names it.
pub const LOOK_FOR: &str = "look there and just below for a tab, curly quotes, a no-break space or a Markdown fence";

pub fn line_of(error: &serde_saphyr::Error) -> usize {
    error.location().map_or(1, |location| location.line() as usize).max(1)
}

/// The error gives the line, and what is wrong there.
pub fn read<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let options = || serde_saphyr::options! { with_snippet: false };
    if let Err(error) = serde_saphyr::from_str_with_options::<Value>(text, options()) {
        return Err(format!("line {}: this is not valid YAML, or has a key twice; {LOOK_FOR}", line_of(&error)));
    }
    serde_saphyr::from_str_with_options(text, options()).map_err(|error| {
        let said = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        format!("line {}: {}", line_of(&error), said.split(" at line ").next().unwrap_or_default())
    })
}
