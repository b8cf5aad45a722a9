//! The TLS set-up of every HTTP client here: the system's trust, loaded once and only when a
//! connection needs it.
//!
//! By itself, reqwest reads the system's certificates for each client as it is built, and fails if
//! there are none.

use std::sync::{Arc, LazyLock};

use rustls::{
    ClientConfig, DigitallySignedStruct, Error, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{self, CryptoProvider},
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use rustls_platform_verifier::Verifier;

static CRYPTO: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(crypto::aws_lc_rs::default_provider()));
static SYSTEM_VERIFIER: LazyLock<Result<Verifier, Error>> =
    LazyLock::new(|| Verifier::new(CRYPTO.clone()));

/// The configuration of a client. All share one cache, so a run resumes the TLS session of the run
/// before it.
pub fn config() -> ClientConfig {
    static CONFIG: LazyLock<ClientConfig> = LazyLock::new(|| {
        ClientConfig::builder_with_provider(CRYPTO.clone())
            .with_safe_default_protocol_versions()
            .expect("the default provider has the default versions")
            // rustls calls any custom verifier dangerous. This one skips no check.
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(LazyVerifier))
            .with_no_client_auth()
    });
    CONFIG.clone()
}

/// Leaves every decision to the system's verifier.
#[derive(Debug)]
struct LazyVerifier;

fn system_verifier() -> Result<&'static Verifier, Error> {
    SYSTEM_VERIFIER.as_ref().map_err(Error::clone)
}

impl ServerCertVerifier for LazyVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        system_verifier()?.verify_server_cert(certificate, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        system_verifier()?.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        system_verifier()?.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        CRYPTO.signature_verification_algorithms.supported_schemes()
    }
}
