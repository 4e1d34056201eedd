//! What a JSON pointer says about its value. Overrides and drifts give a pointer beside a value.

use super::names;

/// Whether the value at this pointer into a Secret can contain its data.
pub fn path_holds_values(path: &str) -> bool {
    matches!(path, "" | "/" | "/metadata" | "/metadata/annotations")
        || path.split('/').nth(1).is_some_and(is_data_field)
        || names::is_last_applied(path)
}

pub(super) fn is_data_field(name: &str) -> bool {
    matches!(name, "data" | "stringData")
}

/// Whether it may lead to the data of a Secret that an envelope or another object wraps.
pub(super) fn enters_wrapped_data(path: &str) -> bool {
    path.split('/').skip(2).any(is_data_field)
}

/// The name of the field that it ends at.
pub(super) fn last_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or_default().replace("~1", "/").replace("~0", "~")
}

/// Whether it picks a variable or an argument by position, which leaves the name unknown.
pub(super) fn hides_name(path: &str) -> bool {
    let from_end: Vec<_> = path.rsplit('/').take(3).collect();
    matches!(from_end[..], ["value", _, "env"] | [_, "args" | "command", _])
}
