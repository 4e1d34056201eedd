//! The optional TOML file of settings.

mod misplaced;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use etcetera::BaseStrategy;
use serde::Deserialize;

use super::estimators;
use crate::{
    api::{
        Problem,
        health::{HealthRules, WrittenRule},
        yaml_file,
    },
    ui::{Keymap, Notify, OwnCommand},
};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    /// Contexts that nothing is ever written to. `*` stands for any text.
    read_only_contexts: Vec<String>,
    /// By cluster: its context in the kubeconfig, where that has another name.
    pub members: BTreeMap<String, String>,
    /// False is as `--no-members`.
    pub read_members: Option<bool>,
    health: Vec<WrittenRule>,
    /// Made from `health`.
    #[serde(skip)]
    pub rules: HealthRules,
    pub theme: ThemeConfig,
    pub notify: Notify,
    /// A command's name, and its keys separated by spaces.
    pub keys: BTreeMap<String, String>,
    pub commands: Vec<OwnCommand>,
    /// By context.
    estimators: BTreeMap<String, estimators::Args>,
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
        Self::parse(&encoding_rs::UTF_8.decode(&bytes).0)
            .map_err(|problem| Problem::new(format!("{}, {}", path.display(), problem.cause), problem.next))
    }

    /// Checks every table, used by this command or not: a setting that was lost in one may be meant to stop a write.
    fn parse(file: &str) -> Result<Self, Problem> {
        let line_at = |offset| 1 + file.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        if let Some(found) = misplaced::find(file) {
            return Err(Problem::new(format!("line {}: {}", line_at(found.offset), found.cause), found.next));
        }
        let at_its_line = |error: &toml::de::Error, why: &str| {
            let line = error.span().map_or(1, |span| line_at(span.start));
            Problem::new(format!("line {line}: {why}"), "fix that line; docs/configuration.md lists the settings")
        };
        if let Err(error) = file.parse::<toml::Table>() {
            let why = format!("this is not valid TOML, or has a key twice; {}", yaml_file::LOOK_FOR);
            return Err(at_its_line(&error, &why));
        }
        let mut config: Self = toml::from_str(file).map_err(|error| at_its_line(&error, error.message()))?;
        Keymap::with(&config.keys, &config.commands)?;
        config.rules = HealthRules::new(&config.health)
            .map_err(|why| Problem::new(format!("[[health]]: {why}"), "fix that rule; docs/health.md has examples"))?;
        Ok(config)
    }

    pub fn estimators(&self, context: &str) -> estimators::Args {
        self.estimators.get(context).cloned().unwrap_or_default()
    }
    pub fn is_read_only(&self, context: &str) -> bool {
        self.read_only_contexts.iter().any(|pattern| wildmatch::WildMatch::new(pattern).matches(context))
    }
}
