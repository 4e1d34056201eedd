//! The user's own commands, as the config file gives them, and the two that are shipped.

use serde::Deserialize;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnCommand {
    pub name: String,
    /// Its keys, separated by spaces.
    #[serde(default)]
    pub key: String,
    /// For `sh -c`.
    pub run: String,
    /// It is confirmed first, and refused where nothing may be written.
    #[serde(default)]
    pub writes: bool,
    pub input: Option<Input>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Input {
    /// The selected manifest or object as YAML, with Secret values masked.
    Manifest,
}

impl OwnCommand {
    pub fn shipped() -> [Self; 2] {
        let command = |name: &str, key: &str, run: &str, input| Self {
            name: name.into(),
            key: key.into(),
            run: run.into(),
            writes: false,
            input,
        };
        let k9s = r#"exec k9s --context "$ROLLSCOPE_MEMBER_CONTEXT" -n "${ROLLSCOPE_NAMESPACE:-all}" ${ROLLSCOPE_READ_ONLY:+--readonly}"#;
        [command("k9s", "9", k9s, None), command("pager", "|", "exec ${PAGER:-less}", Some(Input::Manifest))]
    }
}
