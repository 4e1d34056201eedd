//! Finds a setting that stands under the wrong table header.
//!
//! In TOML every key after a header belongs to that table. `[members]` takes any name, so it would accept one silently.

use std::collections::BTreeMap;

use toml::de::{DeTable, DeValue};

use crate::{cli::estimators, ui::Keymap};

pub struct Misplaced {
    /// Where its key starts in the file.
    pub offset: usize,
    pub cause: String,
    pub next: String,
}

/// `None` too if the file is not TOML, which reading it then explains.
pub fn find(file: &str) -> Option<Misplaced> {
    search(DeTable::parse(file).ok()?.get_ref(), &[])
}

fn search(table: &DeTable, path: &[&str]) -> Option<Misplaced> {
    table.iter().find_map(|(key, value)| {
        let name: &str = key.get_ref();
        if let DeValue::Table(inner) = value.get_ref() {
            return search(inner, &[path, &[name]].concat());
        }
        let home = Home::of(name, value.get_ref()).filter(|home| !home.is(path))?;
        let place = if path.is_empty() { "in no table".to_owned() } else { format!("under [{}]", path.join(".")) };
        Some(Misplaced {
            offset: key.span().start,
            cause: format!("{name} is {place}, where it would have no effect"),
            next: home.advice().to_owned(),
        })
    })
}

/// The table in which a setting takes effect.
#[derive(Clone, Copy)]
enum Home {
    Top,
    Theme,
    Notify,
    Keys,
    Estimators,
}

impl Home {
    /// A short word such as `light` or `logs` can also be a cluster's name, so the value must fit the setting too.
    fn of(name: &str, value: &DeValue) -> Option<Self> {
        let is_flag = matches!(value, DeValue::Boolean(_));
        let is_when = matches!(value.as_str(), Some("auto" | "always" | "never"));
        let binds = |keys: &str| Keymap::with(&BTreeMap::from([(name.to_owned(), keys.to_owned())]), &[]).is_ok();
        match name {
            _ if resembles_read_only_contexts(name) => Some(Self::Top),
            "color" | "colour" if is_when => Some(Self::Theme),
            "ascii" | "light" if is_flag => Some(Self::Theme),
            "bell" | "desktop" if is_flag => Some(Self::Notify),
            _ if estimators::Args::has_flag(name) => Some(Self::Estimators),
            _ if value.as_str().is_some_and(binds) => Some(Self::Keys),
            _ => None,
        }
    }

    fn is(self, path: &[&str]) -> bool {
        match self {
            Self::Top => path.is_empty(),
            Self::Theme => path == ["theme"],
            Self::Notify => path == ["notify"],
            Self::Keys => path == ["keys"],
            Self::Estimators => matches!(path, ["estimators", _]),
        }
    }

    fn advice(self) -> &'static str {
        match self {
            Self::Top => "write read-only-contexts = [\"NAME\"] at the top of the file, above the first [table]",
            Self::Theme => "move it under [theme]",
            Self::Notify => "move it under [notify]",
            Self::Keys => "move it under [keys]",
            Self::Estimators => {
                "move it under [estimators.CONTEXT], with quotes round the context's name if it has a dot"
            }
        }
    }
}

/// This setting stops writes, so it is recognised even when it is misspelt as well.
fn resembles_read_only_contexts(name: &str) -> bool {
    let letters = name.to_lowercase().replace(['-', '_', ' '], "");
    letters == "readonly" || strsim::damerau_levenshtein(&letters, "readonlycontexts") <= 3
}
