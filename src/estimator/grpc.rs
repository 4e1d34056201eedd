//! A client for Karmada's scheduler-estimator, of which each cluster has its own.

use std::{
    collections::BTreeMap,
    error::Error,
    fmt,
    str::FromStr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::future::{self, BoxFuture};
use http::uri::{Authority, PathAndQuery};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::Value;
use tonic::transport::{Channel, Endpoint};

use super::{Estimator, Tls, Trust, wire};
use crate::{
    api::{Key, Kind, Name, Problem, karmada::Template},
    cluster::{Reader, root_cause},
};

/// `HOST:PORT`, and nothing else that a URL could hold.
#[derive(Debug, Clone, PartialEq)]
pub struct Address(Authority);

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_plain = |authority: &Authority| {
            !text.contains('@') && !authority.host().is_empty() && authority.port_u16().is_some_and(|port| port > 0)
        };
        text.parse().ok().filter(is_plain).map(Self).ok_or_else(|| format!("{text} is not HOST:PORT"))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Karmada's convention for finding an estimator: the Service `<prefix>-<cluster>`.
#[derive(Debug, Clone)]
pub struct Services {
    pub namespace: String,
    pub prefix: String,
    pub port: u16,
}

impl Services {
    /// A cluster's name comes from a binding, and must not be able to name some other host.
    pub(super) fn key(&self, cluster: &str) -> Result<Key, String> {
        if !cluster.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            return Err(format!("{cluster} cannot be part of a Service's name"));
        }
        Ok(Key::new(self.namespace.as_str(), format!("{}-{cluster}", self.prefix)))
    }

    /// `service` is what the Karmada API server has under `key`: usually nothing, since the
    /// estimators run in the cluster that hosts it.
    pub(super) fn addresses(&self, key: &Key, service: Option<&Value>) -> Result<Vec<Address>, String> {
        let Some(spec) = service.map(|service| &service["spec"]) else {
            let address = |domain| format!("{}.{}.{domain}:{}", key.name, key.namespace, self.port).parse();
            return ["svc.cluster.local", "svc"].into_iter().map(address).collect();
        };
        let host = if spec["type"] == "ExternalName" { spec["externalName"].as_str() } else { None };
        let host = host.ok_or_else(|| format!("Service {key} is not of type ExternalName"))?;
        let listed = spec["ports"].as_array().into_iter().flatten().find(|port| port["port"] == self.port);
        let port = listed.and_then(|port| port["targetPort"].as_u64());
        let port = port.ok_or_else(|| format!("Service {key} has no port {} with a numeric targetPort", self.port))?;
        Ok(vec![format!("{host}:{port}").parse()?])
    }
}

pub struct Grpc {
    hub: Arc<dyn Reader>,
    explicit: BTreeMap<Name, Address>,
    /// For the other clusters. Without it they are not asked.
    services: Option<Services>,
    tls: Option<Tls>,
    channels: Mutex<BTreeMap<Name, (Address, Channel)>>,
}

impl Grpc {
    /// Checks the TLS files, and dials nothing.
    pub fn new(
        hub: Arc<dyn Reader>,
        explicit: BTreeMap<Name, Address>,
        services: Option<Services>,
        tls: Option<Tls>,
    ) -> Result<Self, Problem> {
        if let Some(Tls { trust: Trust::Authority(pem), .. }) = &tls
            && CertificateDer::from_pem_slice(pem).is_err()
        {
            return Err(Problem::new("the estimator's CA file holds no certificate", "give a PEM file"));
        }
        if let Some(Err(error)) = tls.as_ref().map(|tls| tls.secure(Endpoint::from_static("https://localhost"))) {
            return Err(Problem::new(
                format!("the estimator's TLS files cannot be used: {}", root_cause(&error)),
                "give PEM files, with the key that belongs to the client certificate",
            ));
        }
        Ok(Self { hub, explicit, services, tls, channels: Mutex::default() })
    }

    fn channels(&self) -> MutexGuard<'_, BTreeMap<Name, (Address, Channel)>> {
        self.channels.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn addresses(&self, cluster: &str) -> Result<Vec<Address>, String> {
        let Some(services) = self.services.as_ref().filter(|_| !self.explicit.contains_key(cluster)) else {
            return Ok(self.explicit.get(cluster).into_iter().cloned().collect());
        };
        let key = services.key(cluster)?;
        let service = self
            .hub
            .get(Kind::Service, &key)
            .await
            .map_err(|failure| format!("cannot read Service {key}: {failure}"))?;
        services.addresses(&key, service.as_ref())
    }

    async fn dial(&self, address: Address) -> Result<(Address, Channel), String> {
        let connect = async {
            let endpoint = match &self.tls {
                Some(tls) => tls.secure(Endpoint::from_shared(format!("https://{address}"))?)?,
                None => Endpoint::from_shared(format!("http://{address}"))?,
            };
            endpoint.connect().await
        };
        match connect.await {
            Ok(channel) => Ok((address, channel)),
            Err(error) => {
                let cause = root_cause(&error);
                // rustls reports this when the server answers without TLS.
                let hint = if cause.contains("InvalidContentType") { "; it does not seem to serve TLS" } else { "" };
                Err(format!("cannot connect to {address}: {cause}{hint}"))
            }
        }
    }

    /// An estimator that rejects our TLS settings accepts the connection, then closes it with no reason.
    fn broken(&self, address: &Address, error: &(dyn Error + 'static)) -> String {
        let hint = match self.tls {
            None => "if it serves TLS, give --estimator-ca-file",
            Some(_) => "it may want a client certificate from an authority that it trusts",
        };
        format!("{address}: {}; {hint}", root_cause(error))
    }

    async fn connect(&self, cluster: &str) -> Result<(Address, Channel), String> {
        let attempts: Vec<_> =
            self.addresses(cluster).await?.into_iter().map(|address| Box::pin(self.dial(address))).collect();
        if attempts.is_empty() {
            return Err(format!("no address is known for {cluster}"));
        }
        future::select_ok(attempts).await.map(|(connected, _)| connected)
    }

    async fn call(&self, cluster: &str, request: tonic::Request<wire::Request>) -> Result<i32, String> {
        let known = self.channels().get(cluster).cloned();
        let (address, channel) = match known {
            Some(known) => known,
            None => self.connect(cluster).await?,
        };
        // The channel is kept only if this call succeeds, so a stalled one is replaced on the next call.
        let mut guard = ChannelGuard { grpc: self, cluster, succeeded: false };
        self.channels().insert(cluster.into(), (address.clone(), channel.clone()));
        let mut client = tonic::client::Grpc::new(channel);
        client.ready().await.map_err(|error| self.broken(&address, &error))?;
        let reply =
            client.unary(request, PathAndQuery::from_static(wire::METHOD), tonic_prost::ProstCodec::default()).await;
        let reply: tonic::Response<wire::Response> = reply.map_err(|status| {
            status
                .source()
                .map_or_else(|| format!("{address}: {}", status.message()), |error| self.broken(&address, error))
        })?;
        guard.succeeded = true;
        Ok(reply.into_inner().unschedulable_replicas)
    }
}

/// Removes a cluster's cached channel on drop unless the call succeeded. A timeout drops it too.
struct ChannelGuard<'a> {
    grpc: &'a Grpc,
    cluster: &'a str,
    succeeded: bool,
}

impl Drop for ChannelGuard<'_> {
    fn drop(&mut self) {
        if !self.succeeded {
            self.grpc.channels().remove(self.cluster);
        }
    }
}

pub(super) fn request(cluster: &str, workload: &Template, threshold: Duration) -> tonic::Request<wire::Request> {
    let mut request = tonic::Request::new(wire::Request {
        cluster: cluster.to_owned(),
        resource: Some(wire::Reference {
            api_version: workload.api_version.to_string(),
            kind: workload.kind.to_string(),
            namespace: workload.namespace.to_string(),
            name: workload.name.to_string(),
        }),
        threshold_nanoseconds: threshold.as_nanos().try_into().unwrap_or(i64::MAX),
    });
    if let Ok(object) = format!("kind={}, name={}", workload.kind, workload.key()).parse() {
        request.metadata_mut().insert("object", object);
    }
    request
}

impl Estimator for Grpc {
    fn name(&self) -> &'static str {
        "scheduler-estimator"
    }

    fn covers(&self, cluster: &str) -> bool {
        self.services.is_some() || self.explicit.contains_key(cluster)
    }

    fn count<'a>(
        &'a self,
        cluster: &'a str,
        workload: &'a Template,
        threshold: Duration,
    ) -> BoxFuture<'a, Result<i32, String>> {
        Box::pin(self.call(cluster, request(cluster, workload, threshold)))
    }
}
