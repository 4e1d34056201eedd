//! Text from a cluster, made safe for Markdown.

use crate::api::text;

/// It must not become a link, an image, HTML, a mention or another cell.
pub fn escaped(words: &str) -> String {
    let words = text::printable(words);
    let words = words.chars().flat_map(|c| "\\`*_[]<>|~&#!$".contains(c).then_some('\\').into_iter().chain([c]));
    // Renderers find bare links and mentions after they have read the escapes, so these get an invisible break.
    words.collect::<String>().replace("://", ":&#8203;//").replace("www.", "www&#8203;.").replace('@', "@&#8203;")
}

pub fn table<const N: usize>(titles: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows = rows.map(|cells| format!("| {} |\n", cells.map(|cell| escaped(&cell)).join(" | ")));
    format!("| {} |\n|{}\n{}", titles.join(" | "), "---|".repeat(N), rows.collect::<String>())
}

/// In a fence that nothing in it can close. `lines` ends with a line break.
pub fn diff(lines: &str) -> String {
    let longest_run = lines.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat((longest_run + 1).max(3));
    format!("{fence}diff\n{lines}{fence}\n")
}
