//! A scheduler-estimator on loopback. It works on raw bytes, so it shares no code with the client.

use std::{
    path::Path,
    process::Command,
    sync::{Arc, Mutex},
};

use axum::{Router, body::Body, routing::post};
use bytes::Bytes;
use http::{HeaderMap, Response};
use http_body_util::{BodyExt, Full};
use serde_json::Value;
use tokio::runtime::Runtime;
use tonic::transport::{Certificate, Identity, Server, ServerTlsConfig, server::TcpIncoming};

use super::objects::WEB;
use crate::support::Rollscope;

/// No test is about deadlines, and the machine may be busy.
pub const PATIENT: &str = "--estimator-timeout 60s";
const METHOD: &str = "/github.com.karmada_io.karmada.pkg.estimator.service.Estimator/GetUnschedulableReplicas";

/// The `object` header and the message.
type Call = (String, Vec<u8>);

pub struct Estimator {
    pub port: u16,
    pub calls: Arc<Mutex<Vec<Call>>>,
    _runtime: Runtime,
}

impl Estimator {
    /// Always answers `count`. Given a folder of [`certificates`], it demands TLS and a client certificate.
    pub fn start(count: u8, tls: Option<&Path>) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let calls = Arc::new(Mutex::new(Vec::new()));
        let seen = calls.clone();
        let answer = move |headers: HeaderMap, frame: Bytes| async move {
            seen.lock().unwrap().push((headers["object"].to_str().unwrap().to_owned(), frame[5..].to_vec()));
            let ok = HeaderMap::from_iter([("grpc-status".parse().unwrap(), 0.into())]);
            let body = Full::new(Bytes::from(vec![0, 0, 0, 0, 2, 0x08, count])).with_trailers(async { Some(Ok(ok)) });
            Response::builder().header("content-type", "application/grpc").body(Body::new(body)).unwrap()
        };
        let mut server = Server::builder();
        if let Some(folder) = tls {
            let read = |name: &str| std::fs::read(folder.join(name)).unwrap();
            let identity = Identity::from_pem(read("server.crt"), read("server.key"));
            let config =
                ServerTlsConfig::new().identity(identity).client_ca_root(Certificate::from_pem(read("ca.crt")));
            server = server.tls_config(config).unwrap();
        }
        let incoming = runtime.block_on(async { TcpIncoming::bind(([127, 0, 0, 1], 0).into()) }).unwrap();
        let port = incoming.local_addr().unwrap().port();
        runtime.spawn(server.serve_with_incoming(Router::new().route(METHOD, post(answer)), incoming));
        Self { port, calls, _runtime: runtime }
    }
}

/// What `plan` makes of the answers, for each cluster of [`WEB`].
pub fn unschedulable(rollscope: &Rollscope, flags: &str) -> Value {
    let plan = rollscope.item(&format!("plan {WEB} {PATIENT} {flags}"));
    plan["deschedule"]["clusters"].as_array().unwrap().iter().map(|row| row["unschedulable"].clone()).collect()
}

/// Makes `ca`, `server`, `client` and an unrelated authority `other`, each as `.crt` and `.key`.
pub fn certificates(folder: &Path) {
    let leaf = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    for (name, extra) in [("ca", ""), ("other", ""), ("server", leaf), ("client", leaf)] {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} -keyout {name}.key -out {name}.crt {extra}"
        );
        let made = Command::new("openssl").args(arguments.split_whitespace()).current_dir(folder).output().unwrap();
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    }
}
