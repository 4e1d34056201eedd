//! Finds credentials inside text: a ConfigMap's files, a command line, a URL or a message.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{marker::pattern, names};

/// Where a value ends, unless it is in quotes.
#[derive(Clone, Copy)]
enum End {
    /// The pattern's `value` group is the value.
    Captured,
    Line,
    Word,
    /// At the end of the line, or at one of these characters.
    Before(&'static [char]),
    /// Only a value in quotes counts, since a sentence can have this form too.
    Quote,
}

/// A value follows each pattern, or is its `value` group. If it has a `name` group, that must name a credential.
#[rustfmt::skip]
const FORMS: [(&str, End); 19] = [
    // A line of YAML, TOML, INI, properties or an env file.
    (r#"(?m)^[ \t]*(?:- |export |ENV |#[ \t]*)?["']?(?<name>NAME)["']?[ \t]*(?:=|:[ \t])[ \t]*"#, End::Line),
    // A line such as Redis's `requirepass VALUE`.
    (r"(?m)^[ \t]*(?<name>requirepass|masterauth|(?:NAME)?password)[ \t]+(?<value>[^\s=:]\S*)[ \t\r]*$", End::Captured),
    // A URL's query, a connection string, and any other `name=value`.
    (r"[?&](?<name>NAME)=", End::Before(&['&', ' ', '"', '\''])),
    (r"; ?(?<name>NAME)=", End::Before(&[';', '"'])),
    (r"(?:^|[^?&;A-Za-z0-9_./-])(?<name>NAME)=", End::Word),
    // A flag and its value, on a command line or as two items of a list.
    (r"(?:^|[\s\[])--?(?<name>NAME)[ \t]+", End::Word),
    (r#"- ["']?--?(?<name>NAME)["']?[ \t\r]*\n[ \t]*- "#, End::Word),
    (r#"["']--?(?<name>NAME)\\*["'],\s*"#, End::Quote),
    (r#"curl .*?(?:-u |--user[ =])["']?[^\s:]+:(?<value>[^\s"']+)"#, End::Captured),
    // JSON, source code, YAML on one line, and XML.
    (r#"(?<name>NAME)\\*["']?[ \t]*[:=]>?[ \t]*"#, End::Quote),
    (r#"[{,] ?"?(?<name>NAME)(?:": ?|: )"#, End::Before(&[',', '}'])),
    (r"<(?<name>NAME)>(?<value>[^<]+)</", End::Captured),
    // An entry of `env`, as YAML, as JSON or as Go prints it.
    (r#"[Nn]ame[\\"]*: ?[\\"']*(?<name>NAME)[\\"']*(?:,\s*|\s*\n\s*)[\\"]*[Vv]alue[\\"]*: ?"#, End::Line),
    (r"name:(?<name>NAME) value:", End::Before(&[']'])),
    // The password of a URL. A port that is followed by a path is not one.
    (r#"://[^\s:/"']*:(?<value>[^\s/"']+|[0-9]*[^\s0-9/"'@,][^\s"'@,]*)@"#, End::Captured),
    // A URL whose user or path is a token, and a login for Go's MySQL driver.
    (r"https?://(?:hooks\.slack\.com/services/(?<value>[A-Za-z0-9/]+)|(?<token>[A-Za-z0-9_-]{20,})@)", End::Captured),
    (r"[A-Za-z0-9_]:(?<value>[^\s:]+)@(?:tcp|unix)\(", End::Captured),
    (r"(?:Authorization: ?(?:Basic|Bearer) (?<value>[A-Za-z0-9._~+/=-]+)|Bearer (?<token>[A-Za-z0-9._~+/=-]{16,}))", End::Captured),
    (r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----\s*(?<value>.+?)\s*(?:-----END|$)", End::Captured),
];

static PATTERNS: LazyLock<Vec<(Regex, End)>> = LazyLock::new(|| {
    FORMS.iter().map(|(form, end)| (pattern(&form.replace("NAME", "[A-Za-z0-9_./-]+")), *end)).collect()
});

/// An entry of a map as Go prints it. Elsewhere this form is an image's tag or a host's port.
static GO_MAP_ENTRY: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\[ ](?<name>[A-Za-z0-9_./-]+):"));

/// The places of the credentials in `text`. They can overlap.
pub(super) fn credentials(text: &str) -> Vec<Range<usize>> {
    let may_hold_one = text.contains([':', '=', ' ', '<'])
        && (text.contains(['@', '\n'])
            || ["://", "Bearer", "curl "].iter().any(|sign| text.contains(sign))
            || names::has_hint(text));
    if !may_hold_one {
        return Vec::new();
    }
    let mut found: Vec<_> = PATTERNS.iter().flat_map(|(form, end)| values(text, form, *end)).collect();
    if text.contains("map[") {
        found.extend(values(text, &GO_MAP_ENTRY, End::Before(&[' ', ']'])));
    }
    found
}

/// Whether the text is a manifest of a Secret, as the values of a legacy envelope are.
pub(super) fn embeds_secret(text: &str) -> bool {
    text.contains("Secret") && {
        let bare: String = text.chars().filter(|c| !c.is_whitespace() && !matches!(c, '"' | '\'' | '\\')).collect();
        bare.contains("kind:Secret") && (bare.contains("data:") || bare.contains("stringData:"))
    }
}

fn values<'a>(text: &'a str, form: &'a Regex, end: End) -> impl Iterator<Item = Range<usize>> + 'a {
    form.captures_iter(text).filter_map(move |found| {
        if found.name("name").is_some_and(|name| !names::names_credential(name.as_str())) {
            return None;
        }
        let range = match found.name("value").or(found.name("token")) {
            // An image can be written as `oci://name:tag@sha256:…`.
            Some(value) if text[value.end()..].starts_with("@sha256:") => return None,
            Some(value) => value.range(),
            None => value_at(text, found.get(0)?.end(), end)?,
        };
        (!names::is_harmless(&text[range.clone()])).then_some(range)
    })
}

fn value_at(text: &str, start: usize, end: End) -> Option<Range<usize>> {
    let line = text[start..].lines().next()?;
    if let Some(inside) = quoted(&text[start..]) {
        return Some(start + inside.start..start + inside.end);
    }
    let value = match end {
        End::Captured | End::Quote => return None,
        End::Line if matches!(line.trim_end(), "|" | "|-" | "|+" | ">" | ">-" | ">+") => return block(text, start),
        End::Line => line,
        End::Word if line.starts_with('-') && text[..start].ends_with([' ', '\t']) => return None,
        End::Word => line.split([' ', '\t', '"', '\'']).next()?,
        End::Before(stops) => line.split(stops).next()?,
    };
    let value = value.trim_end();
    // The entries of a nested map are judged by their own names.
    let is_nested = matches!(value, "{" | "[" | "{}" | "[]")
        || value.starts_with("map[")
        || (value.starts_with('{') && line.contains(':'));
    (!is_nested).then_some(start..start + value.len())
}

/// What is inside the quotes that `text` starts with. In text that was quoted again, they have backslashes.
fn quoted(text: &str) -> Option<Range<usize>> {
    if let Some(triple) = ["\"\"\"", "'''"].into_iter().find(|triple| text.starts_with(triple)) {
        return Some(3..3 + text[3..].find(triple)?);
    }
    let escapes = text.len() - text.trim_start_matches('\\').len();
    let quote = text[escapes..].chars().next().filter(|c| matches!(c, '"' | '\''))?;
    let start = escapes + 1;
    let escapes_before = |at: usize| at - text[..at].trim_end_matches('\\').len();
    let mut quotes = text.match_indices(quote).skip(1).map(|(at, _)| at);
    let closing = quotes.find(|at| escapes_before(*at) % (2 * start) == escapes);
    Some(start..closing.map_or(text.len(), |at| at - escapes))
}

/// The lines of the YAML block whose `|` or `>` is at `start`.
fn block(text: &str, start: usize) -> Option<Range<usize>> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let key_line = text[..start].rsplit('\n').next()?;
    let key_indent = key_line.len() - key_line.trim_start_matches([' ', '-']).len();
    let first = start + text[start..].find('\n')? + 1;
    let lines = text[first..].split_inclusive('\n');
    let length: usize =
        lines.take_while(|line| line.trim().is_empty() || indent(line) > key_indent).map(str::len).sum();
    let block = &text[first..first + length];
    let begin = first + indent(block);
    Some(begin..begin + block.trim().len())
}
