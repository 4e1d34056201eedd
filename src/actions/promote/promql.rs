//! The variables in a check's query.

use std::{sync::LazyLock, time::Duration};

use regex::{Captures, Regex};

/// `$1` and a `$` that ends a pattern are PromQL's own, so they do not match.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$(?:([A-Za-z_][A-Za-z0-9_]*)|\{([A-Za-z_][^}]*)\})").expect("the pattern is a constant")
});

fn name<'a>(variable: &Captures<'a>) -> &'a str {
    variable.get(1).or(variable.get(2)).map_or("", |name| name.as_str())
}

pub struct Query(String);

impl Query {
    /// A variable that nothing fills in would match no series, and that would show only after the first wave.
    pub fn new(text: String) -> Result<Self, String> {
        // `label_replace` can refer to a named group of its pattern.
        let is_known = |name: &str| matches!(name, "cluster" | "window") || text.contains(&format!("<{name}>"));
        if let Some(unknown) = VARIABLE.captures_iter(&text).find(|variable| !is_known(name(variable))) {
            return Err(format!(
                "its metric uses {}, but the only variables are $cluster and $window (write ${{cluster}} if a letter or _ follows)",
                &unknown[0]
            ));
        }
        Ok(Self(text))
    }

    pub fn uses(&self, variable: &str) -> bool {
        VARIABLE.captures_iter(&self.0).any(|found| name(&found) == variable)
    }

    pub fn fill_in(&self, cluster: &str, window: Duration) -> String {
        let value = |variable: &Captures| match name(variable) {
            "cluster" => escaped(cluster, &self.0[..variable.get_match().start()]),
            "window" => format!("{}s", window.as_secs().max(1)),
            _ => variable[0].to_owned(),
        };
        VARIABLE.replace_all(&self.0, value).into_owned()
    }
}

/// The name goes into the PromQL string that `before` opens, which after `=~` or `!~` is a regular expression too.
fn escaped(cluster: &str, before: &str) -> String {
    let opening = before.rfind(['"', '\'', '`']).unwrap_or(0);
    let is_pattern = before[..opening].trim_end().ends_with('~');
    let backslash = if before[opening..].starts_with('`') { "\\" } else { "\\\\" };
    let escape = |c: char| match c {
        _ if c.is_ascii_alphanumeric() || c == '-' || c == '_' => c.to_string(),
        _ if is_pattern => format!("{backslash}x{{{:x}}}", u32::from(c)),
        '.' => c.to_string(),
        _ => format!("\\U{:08x}", u32::from(c)),
    };
    cluster.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(query: &str, cluster: &str) -> String {
        Query::new(query.to_owned()).unwrap().fill_in(cluster, Duration::from_secs(90))
    }

    #[test]
    fn a_name_cannot_leave_its_string_or_act_as_a_pattern() {
        assert_eq!(fill(r#"rate(e{c="$cluster"}[$window])"#, "eu.1"), r#"rate(e{c="eu.1"}[90s])"#);
        assert_eq!(fill(r#"e{c=~"${cluster}-.*"}"#, "eu.1"), r#"e{c=~"eu\\x{2e}1-.*"}"#);
        assert_eq!(fill(r#"e{c="$cluster"}"#, "a\"b"), r#"e{c="a\U00000022b"}"#);
    }

    #[test]
    fn the_dollar_signs_of_promql_are_left_alone() {
        let query = r#"label_replace(e{c=~"a$"}, "to", "$1 ${2} $cluster_id", "c", "(.)(.)(?P<cluster_id>.*)$")"#;
        assert_eq!(fill(query, "eu"), query);
        assert_eq!(fill(r#"e{c="${cluster}_name"}"#, "eu"), r#"e{c="eu_name"}"#);
    }
}
