//! TLS in front of a plain port on loopback, since credentials are sent over nothing else.

use std::{net::TcpListener, sync::Arc, thread};

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio_rustls::TlsAcceptor;

use super::Server;

/// Returns a port that leads to `plain_port`, and that shows the server's own certificate.
pub fn before(plain_port: u16, server: &Server) -> u16 {
    let certs = server.dir().join("certs");
    let chain = CertificateDer::pem_file_iter(certs.join("apiserver.crt")).unwrap().flatten().collect();
    let key = PrivateKeyDer::from_pem_file(certs.join("apiserver.key")).unwrap();
    #[allow(deprecated, reason = "ring is what kube and tonic are built with")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let config = builder.with_no_client_auth().with_single_cert(chain, key).unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let serve = async move {
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        while let Ok((client, _)) = listener.accept().await {
            let handshake = acceptor.accept(client);
            tokio::spawn(async move {
                let mut client = handshake.await?;
                let mut plain = tokio::net::TcpStream::connect(("127.0.0.1", plain_port)).await?;
                tokio::io::copy_bidirectional(&mut client, &mut plain).await
            });
        }
    };
    thread::spawn(|| tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap().block_on(serve));
    port
}
