//! Reads the responses of an API server, or of a proxy in front of it, and classifies its errors.

use std::{borrow::Cow, time::Duration};

use bytes::Bytes;
use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::Value;

use crate::api::{Detail, Failure, Query, join_api_version, secrets::SentSecrets, text};

/// How long a server may send nothing, before or during a reply.
pub const READ_TIMEOUT: Duration = Duration::from_secs(30);

pub fn not_kubernetes() -> Failure {
    Failure::Unreachable(
        "the reply is not a Kubernetes API server's; a proxy or a login page may be in the way".to_owned(),
    )
}

/// The root cause, without the link to its manual that rustls appends.
pub fn short_cause(error: &(dyn std::error::Error + 'static)) -> String {
    crate::cluster::root_cause(error).split(": https://").next().unwrap_or_default().to_owned()
}

/// The next bytes of a body, or `None` at its end.
pub async fn chunk(body: &mut Body, limit: Duration) -> Result<Option<Bytes>, Failure> {
    let frame = tokio::time::timeout(limit, body.frame())
        .await
        .map_err(|_| Failure::Unreachable("the server has gone silent".to_owned()))?;
    let frame = frame
        .transpose()
        .map_err(|error| Failure::Unreachable(format!("the connection broke: {}", short_cause(&error))))?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

async fn bytes(mut body: Body) -> Result<Vec<u8>, Failure> {
    let mut all = Vec::new();
    while let Some(more) = chunk(&mut body, READ_TIMEOUT).await? {
        all.extend_from_slice(&more);
    }
    Ok(all)
}

pub async fn json(body: Body) -> Result<Value, Failure> {
    serde_json::from_slice(&bytes(body).await?).ok().filter(Value::is_object).ok_or_else(not_kubernetes)
}

/// The items of a list of built-in objects come without their type, which a full object must have.
pub fn with_type<'a>(item: &'a str, query: &Query, version: &str) -> Cow<'a, str> {
    match item.strip_prefix("{\"metadata\"") {
        Some(rest) if query.detail == Detail::Full => {
            let api_version = join_api_version(query.kind.resource().group, version);
            format!(
                "{{\"apiVersion\":{},\"kind\":{},\"metadata\"{rest}",
                Value::from(api_version),
                Value::from(query.kind.name())
            )
            .into()
        }
        _ => item.into(),
    }
}

pub async fn refusal(response: http::Response<Body>, sent: &SentSecrets) -> Failure {
    let code = response.status();
    let retry_after = response.headers().get("Retry-After").and_then(|seconds| seconds.to_str().ok()?.parse().ok());
    let body = bytes(response.into_body()).await.unwrap_or_default();
    let mut status: Value =
        serde_json::from_slice(&body).ok().filter(|status: &Value| status["message"].is_string()).unwrap_or_default();
    if status.is_null() {
        // The API server's own "no such path" is plain text. Any other page came from something in between.
        let from_api_server = code == 404 && body.starts_with(b"404 page not found");
        let message = code.canonical_reason().unwrap_or("an unknown error").to_owned();
        if !from_api_server && code != 401 {
            return Failure::Server { code: code.as_u16(), message, retry_after };
        }
        status = serde_json::json!({ "message": message });
    }
    status["code"] = code.as_u16().into();
    from_status(&status, retry_after, sent)
}

/// A `Status` object, as an error body or inside a watch.
pub fn from_status(status: &Value, retry_after: Option<u64>, sent: &SentSecrets) -> Failure {
    let said = status["message"].as_str().unwrap_or_default();
    // Of a patch with an unknown field, the server quotes the whole object before it names the field.
    let said = said.rsplit_once("strict decoding error: ").map_or(said, |(_, fields)| fields);
    let message = text::shorten(&sent.shown_refusal(said), 600);
    match status["code"].as_u64().and_then(|code| u16::try_from(code).ok()).unwrap_or(0) {
        401 => Failure::Unauthorized("the server rejected the credentials".to_owned()),
        403 => Failure::Forbidden(message),
        404 => Failure::NotFound,
        409 if status["reason"] == "AlreadyExists" => Failure::AlreadyExists,
        // Field ownership is reported as a conflict too, and planning again does not resolve it.
        409 if said.starts_with("Apply failed") => Failure::Server { code: 409, message, retry_after },
        409 => Failure::Conflict,
        410 => Failure::Expired,
        // The server answers 422 to a patch whose UID precondition does not match.
        422 if said.contains("metadata.uid: Invalid value") => Failure::Conflict,
        422 => Failure::Invalid(message),
        code => Failure::Server { code, message, retry_after },
    }
}
