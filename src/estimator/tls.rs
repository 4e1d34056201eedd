//! TLS towards a scheduler-estimator.

use std::sync::Arc;

use rustls::{
    DigitallySignedStruct, Error, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto,
    crypto::WebPkiSupportedAlgorithms,
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use tonic::{
    transport,
    transport::{Certificate, ClientTlsConfig, Endpoint, Identity},
};

pub enum Trust {
    /// The PEM of the authority that signed the estimators' certificates.
    Authority(Vec<u8>),
    Anyone,
}

pub struct Tls {
    pub trust: Trust,
    /// The PEM of a client certificate and of its key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
}

impl Tls {
    pub(super) fn secure(&self, endpoint: Endpoint) -> Result<Endpoint, transport::Error> {
        let mut config = ClientTlsConfig::new();
        if let Some((certificate, key)) = &self.identity {
            config = config.identity(Identity::from_pem(certificate, key));
        }
        match &self.trust {
            Trust::Authority(pem) => endpoint.tls_config(config.ca_certificate(Certificate::from_pem(pem))),
            // Connecting to the hub has installed the provider. Without one, no certificate is trusted.
            Trust::Anyone => match crypto::CryptoProvider::get_default() {
                Some(provider) => {
                    let verifier = AnyCertificate(provider.signature_verification_algorithms);
                    endpoint.tls_config_with_verifier(config, Arc::new(verifier))
                }
                None => endpoint.tls_config(config),
            },
        }
    }
}

/// Accepts any certificate, as long as the server holds its key.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
