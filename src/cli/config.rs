//! The optional TOML file of settings.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use etcetera::BaseStrategy;
use serde::Deserialize;

use crate::{api::Problem, ui::Notify};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    /// Contexts that nothing is ever written to. `*` stands for any text.
    read_only_contexts: Vec<String>,
    /// By cluster: its context in the kubeconfig, where that has another name.
    pub members: BTreeMap<String, String>,
    pub theme: ThemeConfig,
    pub notify: Notify,
    /// A command's name, and its keys separated by spaces.
    pub keys: BTreeMap<String, String>,
    /// By context: estimator flags without their dashes, as if they had been typed.
    pub estimators: BTreeMap<String, toml::Table>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ThemeConfig {
    pub color: Option<When>,
    pub ascii: bool,
    pub light: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum When {
    Auto,
    Always,
    Never,
}

fn usual_path() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("rollscope/config.toml"))
}

impl Config {
    pub fn load(named: Option<&Path>) -> Result<Self, Problem> {
        let Some(path) = named.map(PathBuf::from).or_else(|| usual_path().filter(|path| path.exists())) else {
            return Ok(Self::default());
        };
        let bytes = std::fs::read(&path).map_err(|error| {
            Problem::new(format!("cannot read {}: {error}", path.display()), "give --config a TOML file")
        })?;
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        toml::from_str(&text).map_err(|error| {
            let line =
                error.span().map_or(1, |span| 1 + text.bytes().take(span.start).filter(|byte| *byte == b'\n').count());
            let (line, why) = crate::api::text::blame(&text, line, error.message());
            Problem::new(
                format!("{}, line {line}: {why}", path.display()),
                "mend that line; docs/configuration.md lists the settings",
            )
        })
    }

    pub fn is_read_only(&self, context: &str) -> bool {
        self.read_only_contexts.iter().any(|pattern| wildmatch::WildMatch::new(pattern).matches(context))
    }
}
