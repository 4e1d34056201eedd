//! An authenticated HTTP client that renews its credentials.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use chrono::Utc;
use kube::{Client, client::Body};
use tokio::{sync::Mutex, time::Instant};

use super::{
    kubeconfig::Target, oidc, plugin, repeat, reply, request::Request, settings, transport, warnings::Warnings,
};
use crate::api::{Failure, Problem, Time, command, next_step, time};

/// The least time between logins. All watches see a token expire at once, and one login serves them all.
const LOGIN_SPACING: Duration = Duration::from_secs(10);
/// A request is sent again at most this many times.
const WAITS_BEFORE_REPEAT: [Duration; 5] =
    [Duration::ZERO, Duration::ZERO, Duration::from_millis(50), Duration::from_millis(200), Duration::from_millis(500)];
/// A projected token is replaced before it expires, so the file is read again this often.
const TOKEN_FILE_SECONDS: i64 = 60;

pub struct Connection {
    pub target: Target,
    session: Mutex<Session>,
    may_prompt: AtomicBool,
    warnings: Warnings,
    pub request_timeout: Option<Duration>,
}

struct Session {
    client: Result<Client, Failure>,
    expires: Option<Time>,
    opened: Instant,
}

impl Connection {
    pub async fn open(target: Target, may_prompt: bool) -> Result<Self, Problem> {
        // Fails only if a provider is already installed.
        #[allow(deprecated, reason = "ring is what kube and tonic are built with")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let session = Session::open(&target, may_prompt).await;
        if let Err(failure) = &session.client {
            return Err(Problem::new(
                format!("context {}: {failure}", target.context),
                next_step!["check that ", command!("kubectl --context {} version", target.context), " works"],
            ));
        }
        Ok(Self {
            session: Mutex::new(session),
            may_prompt: AtomicBool::new(may_prompt),
            warnings: target.access.warnings.clone(),
            request_timeout: target.access.request_timeout,
            target,
        })
    }

    pub fn may_prompt(&self) -> bool {
        self.may_prompt.load(Ordering::Relaxed)
    }

    pub fn allow_prompts(&self, allowed: bool) {
        self.may_prompt.store(allowed, Ordering::Relaxed);
    }

    /// Returns a client, logging in again if needed. `refused` names, by its start, a session that got a 401.
    async fn client(&self, refused: Option<Instant>) -> Result<(Client, Instant), Failure> {
        let mut session = self.session.lock().await;
        let expired = session.expires.is_some_and(|expires| expires <= Utc::now());
        let rejected = session.client.is_err() || refused == Some(session.opened);
        let spacing = if expired { Duration::from_secs(1) } else { LOGIN_SPACING };
        if (expired || rejected) && session.opened.elapsed() >= spacing {
            *session = Session::open(&self.target, self.may_prompt()).await;
        }
        Ok((session.client.clone()?, session.opened))
    }

    /// The body of a successful reply.
    pub async fn send(&self, request: &Request) -> Result<Body, Failure> {
        let (client, opened) = self.client(None).await?;
        match self.send_once(&client, request).await {
            Err(Failure::Unauthorized(_)) if !settings::is_encrypted(&self.target.config) => {
                Err(Failure::Unauthorized(format!(
                    "{} wants credentials, and none are sent over plain HTTP; give its https:// address in the kubeconfig",
                    self.target.address()
                )))
            }
            // The server did nothing with it, so even a write can be sent again.
            Err(refusal @ Failure::Unauthorized(_)) => match self.client(Some(opened)).await? {
                (renewed, since) if since != opened => self.send_once(&renewed, request).await,
                _ => Err(refusal),
            },
            reply => reply,
        }
    }

    async fn send_once(&self, client: &Client, request: &Request) -> Result<Body, Failure> {
        let unreachable =
            |what: String| Failure::Unreachable(format!("cannot reach {}: {what}", self.target.address()));
        let mut waits = WAITS_BEFORE_REPEAT.into_iter();
        let response = loop {
            let sent = tokio::time::timeout(reply::READ_TIMEOUT, client.send(request.to_http()?)).await;
            let error = match sent {
                Ok(Ok(response)) => break response,
                Ok(Err(kube::Error::Auth(error))) => return Err(Failure::Unauthorized(error.to_string())),
                Ok(Err(error)) => error,
                Err(_) => return Err(unreachable(format!("no answer in {}s", reply::READ_TIMEOUT.as_secs()))),
            };
            match waits.next() {
                Some(wait) if repeat::is_safe(&error, request.only_reads()) => tokio::time::sleep(wait).await,
                _ => return Err(unreachable(reply::short_cause(&error))),
            }
        };
        self.warnings.collect(response.headers(), &request.secrets);
        if response.status().is_success() {
            Ok(response.into_body())
        } else {
            Err(reply::refusal(response, &request.secrets).await)
        }
    }
}

impl Session {
    async fn open(target: &Target, may_prompt: bool) -> Self {
        let mut config = target.config.clone();
        let mut expires = None;
        let client = async {
            // kube would prefer `token`, and send the file's last newline.
            if let Some(path) = config.auth_info.token_file.take() {
                match std::fs::read_to_string(&path) {
                    Ok(token) => config.auth_info.token = Some(token.trim().into()),
                    Err(_) if config.auth_info.token.is_some() => {}
                    Err(error) => {
                        return Err(Failure::Unauthorized(format!("its tokenFile {path} cannot be read: {error}")));
                    }
                }
                expires = Some(time::after(Utc::now(), TOKEN_FILE_SECONDS));
            }
            if let Some(exec) = config.auth_info.exec.take() {
                let credential = plugin::run(&exec, may_prompt).await?;
                expires = credential.expiration_timestamp;
                credential.put_in(&mut config.auth_info);
            }
            if oidc::is_used_by(&config.auth_info) {
                let id_token = oidc::id_token(target).await?;
                config.auth_info.auth_provider = None;
                config.auth_info.token = Some(id_token.token.into());
                expires = Some(id_token.expires);
            }
            transport::client(config).map_err(|error| Failure::Unauthorized(unusable(&*error)))
        }
        .await;
        Self { client, expires, opened: Instant::now() }
    }
}

/// Go's TLS takes two forms that ours does not.
fn unusable(error: &(dyn std::error::Error + 'static)) -> String {
    match reply::short_cause(error) {
        cause if cause.contains("UnsupportedCertVersion") => {
            "its client-certificate is X.509 version 1, which rollscope cannot use; have it signed again with an extension, or use a token".to_owned()
        }
        cause if cause.contains("failed to parse private key") => {
            "its client-key is of a kind that rollscope cannot use, such as P-521; use an RSA, P-256, P-384 or Ed25519 key, or a token".to_owned()
        }
        cause => cause,
    }
}
