//! Finds the data in what people paste: inside Markdown fences, and between shell prompts.

use crate::{
    api::command,
    api::{Command, Key, Kind},
};

pub struct Block<'a> {
    pub text: &'a str,
    pub lines_before: usize,
}

pub fn blocks(text: &str) -> Vec<Block<'_>> {
    let fenced = text.lines().any(is_fence);
    let mut blocks = Vec::new();
    let mut inside = !fenced;
    let mut continued = false;
    let mut start = 0;
    let mut lines_before = 0;
    let mut end = 0;
    for (number, line) in text.split_inclusive('\n').enumerate() {
        if is_fence(line) || continued || is_shell(line) {
            if inside {
                blocks.push(Block { text: &text[start..end], lines_before });
            }
            inside ^= is_fence(line);
            continued = !is_fence(line) && line.trim_end().ends_with(['\\', '`']);
            start = end + line.len();
            lines_before = number + 1;
        }
        end += line.len();
    }
    if inside {
        blocks.push(Block { text: &text[start..], lines_before });
    }
    blocks
}

/// Only at the margin: an indented fence is the content of some ConfigMap.
fn is_fence(line: &str) -> bool {
    line.starts_with("```") || line.starts_with("~~~")
}

/// A prompt, a command, a comment, or one of kubectl's own remarks.
fn is_shell(line: &str) -> bool {
    const OPENINGS: [&str; 11] =
        ["//", "$ ", "% ", "> ", "❯", "➜", "PS ", "kubectl ", "rollscope ", "Warning: ", "No resources found"];
    let line = line.trim_end();
    let is_data = line.starts_with([' ', '\t', '#', '-', '{', '"']) || line.starts_with("[{");
    let prompt = line.split_once(['$', '#', '%', '>']).map(|(prompt, _)| prompt);
    OPENINGS.iter().any(|opening| line.starts_with(opening))
        || (!is_data && prompt.is_some_and(|prompt| !prompt.contains(": ") && !prompt.contains('"')))
}

/// The value of a field at the margin of `kubectl describe` output.
fn described<'a>(text: &'a str, field: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).map(str::trim)
}

pub fn is_describe_output(text: &str) -> bool {
    text.trim_start().starts_with("Name: ") && described(text, "Annotations").is_some()
}

/// The command that gets the described object as YAML.
pub fn instead_of_describe(text: &str) -> Option<Command> {
    let kind = Kind::of(described(text, "API Version")?, described(text, "Kind")?)?;
    let key = Key::new(described(text, "Namespace").unwrap_or_default(), described(text, "Name")?);
    Some(
        command!("kubectl get {} {}", kind.qualified(), key.name).in_namespace(&key.namespace).and(command!("-o yaml")),
    )
}
