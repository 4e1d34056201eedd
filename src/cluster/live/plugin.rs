//! Exec credential plugins.
//!
//! kube can run these itself, but it does so three times at start, blocks with no deadline, never
//! renews a certificate, and lets the plugin write over the dashboard.

use std::{io::IsTerminal, process::Stdio, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

use crate::api::{Failure, Time, text};

const UNATTENDED_LIMIT: Duration = Duration::from_secs(20);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Credential {
    pub expiration_timestamp: Option<Time>,
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
}

impl Credential {
    pub fn put_in(self, auth: &mut AuthInfo) {
        auth.token = self.token.map(Into::into);
        if let Some((certificate, key)) = self.client_certificate_data.zip(self.client_key_data) {
            auth.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
            auth.client_key_data = Some(BASE64_STANDARD.encode(key).into());
        }
    }
}

/// With `may_prompt` the plugin gets the terminal and all the time it needs.
pub async fn run(plugin: &ExecConfig, may_prompt: bool) -> Result<Credential, Failure> {
    #[derive(Deserialize)]
    struct Output {
        status: Credential,
    }

    let program = plugin.command.as_deref().unwrap_or_default();
    let failed = |what: String| Failure::Unauthorized(format!("the credential plugin {program} {what}"));
    let interactive =
        may_prompt && std::io::stdin().is_terminal() && plugin.interactive_mode != Some(ExecInteractiveMode::Never);
    let mut spec = json!({ "interactive": interactive });
    if plugin.provide_cluster_info {
        spec["cluster"] = json!(plugin.cluster);
    }
    if !may_prompt && plugin.interactive_mode == Some(ExecInteractiveMode::Always) {
        return Err(failed("needs a person to log in".to_owned()));
    }
    let mut command = tokio::process::Command::new(program);
    if !may_prompt {
        // Outside the foreground it cannot read the terminal, and without these it cannot open a browser.
        command.process_group(0).env("BROWSER", "false").env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
    }
    let child = command
        .args(plugin.args.iter().flatten())
        .envs(plugin.env.iter().flatten().filter_map(|entry| entry.get("name").zip(entry.get("value"))))
        .env(
            "KUBERNETES_EXEC_INFO",
            json!({ "apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec }).to_string(),
        )
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stderr(if may_prompt { Stdio::inherit() } else { Stdio::piped() })
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(|error| {
            failed(format!("did not start: {error}. {}", plugin.install_hint.as_deref().unwrap_or_default()))
        })?;
    let output =
        tokio::time::timeout(if may_prompt { Duration::MAX } else { UNATTENDED_LIMIT }, child.wait_with_output())
            .await
            .map_err(|_| failed("is waiting for a person".to_owned()))?
            .map_err(|error| failed(format!("failed: {error}")))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(failed(
            format!("failed ({}) {}", output.status, text::shorten(said.trim(), 200)).trim_end().to_owned(),
        ));
    }
    // Its output is a credential, so it is never quoted.
    serde_json::from_slice::<Output>(&output.stdout)
        .map(|output| output.status)
        .map_err(|_| failed("did not print an ExecCredential".to_owned()))
}
