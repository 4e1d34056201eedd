//! A user with `auth-provider: oidc`.
//!
//! Many providers take a refresh token only once, so whoever spends it must save the next one in the kubeconfig, under
//! kubectl's lock. We leave that to kubectl, and only read the ID token that it has saved.

use std::{process::Stdio, time::Duration};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chrono::{DateTime, Utc};
use kube::config::AuthInfo;
use serde_json::Value;

use super::kubeconfig::Target;
use crate::api::{Failure, Time, text};

/// kubectl renews a token in its last 10 s, so it will renew any that we give up.
const LAST_SECONDS: i64 = 5;
const LIMIT: Duration = Duration::from_secs(20);

pub struct IdToken {
    pub token: String,
    pub expires: Time,
}

pub fn is_used_by(user: &AuthInfo) -> bool {
    user.auth_provider.as_ref().is_some_and(|provider| provider.name == "oidc")
}

/// The one that the kubeconfig has now, unless it has expired.
fn saved(target: &Target) -> Option<IdToken> {
    let provider = Target::choose(&target.access).ok()?.config.auth_info.auth_provider?;
    let token = provider.config.get("id-token")?;
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let seconds = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()? as i64;
    let expires = DateTime::from_timestamp(seconds.saturating_sub(LAST_SECONDS), 0)?;
    (expires > Utc::now()).then(|| IdToken { token: token.clone(), expires })
}

pub async fn id_token(target: &Target) -> Result<IdToken, Failure> {
    // Contexts can share a user, and two renewals at once would spend one refresh token twice.
    static RENEWING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let _one_at_a_time = RENEWING.lock().await;
    if let Some(token) = saved(target) {
        return Ok(token);
    }
    let expired = |why: String| Failure::Unauthorized(format!("its OIDC id-token has expired, and {why}"));
    let mut kubectl = tokio::process::Command::new("kubectl");
    kubectl.args(["get", "--raw", "/version"]);
    kubectl.args([format!("--context={}", target.context), format!("--user={}", target.user)]);
    if let Some(path) = &target.access.kubeconfig {
        kubectl.arg("--kubeconfig").arg(path);
    }
    // It is never killed, since it may have spent the token and not yet saved the next.
    let ended = tokio::time::timeout(LIMIT, kubectl.stdin(Stdio::null()).process_group(0).output()).await;
    let output = ended
        .map_err(|_| expired("kubectl is taking long to renew it".to_owned()))?
        .map_err(|error| expired(format!("kubectl, which renews it, cannot be run: {error}")))?;
    saved(target).ok_or_else(|| {
        // The lines after the first quote the provider's reply, which can repeat a token.
        let said = String::from_utf8_lossy(&output.stderr);
        expired(format!("kubectl could not renew it: {}", text::shorten(said.lines().next().unwrap_or_default(), 200)))
    })
}
