//! Which server certificates are believed.

use std::sync::Arc;

use kube::{Config, client::ConfigExt};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use tower::BoxError;

use super::settings;

pub fn client_config(config: &Config) -> Result<ClientConfig, BoxError> {
    if !settings::is_encrypted(config) && config.proxy_url.is_none() {
        // Plain HTTP must work on a machine that has no certificate authorities.
        let mut config = config.clone();
        config.root_cert = Some(Vec::new());
        return Ok(config.rustls_client_config()?);
    }
    let mut tls = config.rustls_client_config()?;
    // In a pod, kube reads the authority's file again when that changes.
    let is_fixed = config.root_cert_file.is_none() && !config.accept_invalid_certs;
    if is_fixed && let Some(authorities) = &config.root_cert {
        let authorities: Vec<_> = authorities.iter().cloned().map(CertificateDer::from).collect();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities.iter().cloned());
        let chains =
            WebPkiServerVerifier::builder_with_provider(Arc::new(roots), tls.crypto_provider().clone()).build()?;
        tls.dangerous().set_certificate_verifier(Arc::new(Authorities { authorities, chains }));
    }
    Ok(tls)
}

/// As kubectl does, it also believes a server whose own certificate is one of the authorities.
#[derive(Debug)]
struct Authorities {
    authorities: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
}

/// The dates are checked before this, so a certificate that is refused for it has not expired.
fn is_refused_as_authority(error: &Error) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(other)) = error else { return false };
    matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}

impl ServerCertVerifier for Authorities {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.chains.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            Err(error) if is_refused_as_authority(&error) && self.authorities.iter().any(|own| own == certificate) => {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
