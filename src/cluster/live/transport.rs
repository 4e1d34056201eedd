//! A kube client that speaks HTTP/2 where the server does, so that all watches share one connection.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use http_body_util::BodyExt;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config,
    client::{Body, ConfigExt},
};
use tower::{BoxError, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;

/// kube-apiserver allows 100 streams on a connection. hyper would make any more wait for a watch to end.
const STREAMS_PER_CONNECTION: usize = 90;
/// A connection that has died in silence must not be given the next attempt too.
const PING_AFTER: Duration = Duration::from_secs(15);

pub fn client(config: Config) -> Result<Client, BoxError> {
    // kube's own client knows every kind of proxy, and speaks HTTP/1.1.
    if config.proxy_url.is_some() || config.cluster_url.scheme_str() != Some("https") {
        return Ok(Client::try_from(config)?);
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(config.connect_timeout);
    let mut tls = HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config()?).https_only();
    if let Some(name) = config.tls_server_name.clone() {
        tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    let connector = tls.enable_all_versions().wrap_connector(tcp);
    let mut builder = legacy::Client::builder(TokioExecutor::new());
    builder.timer(TokioTimer::new()).pool_timer(TokioTimer::new()).http2_keep_alive_interval(PING_AFTER);
    // A stream that is not being read must not use up the window of the others.
    builder.http2_initial_connection_window_size(1 << 30);

    // Each reply holds its connection's `Arc` until it is dropped, which counts the open streams.
    let connections = Arc::new(Mutex::new(Vec::<Arc<legacy::Client<_, Body>>>::new()));
    let send = move |request| {
        let mut connections = connections.lock().unwrap_or_else(PoisonError::into_inner);
        let free = connections.iter().find(|one| Arc::strong_count(one) <= STREAMS_PER_CONNECTION).cloned();
        let connection =
            free.unwrap_or_else(|| connections.push_mut(Arc::new(builder.build(connector.clone()))).clone());
        async move {
            let response = connection.request(request).await?;
            let hold = move |frame| (frame, &connection).0;
            Ok::<_, BoxError>(response.map(|body| body.map_frame(hold)))
        }
    };
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .service_fn(send);
    Ok(Client::new(service, config.default_namespace))
}
