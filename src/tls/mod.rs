//! Decides whether to believe a server, as git and curl do on this machine.
//!
//! The system's verifier goes first. It differs from theirs in two ways, which this module makes up
//! for: it knows nothing of the certificates that the user has named for git or curl, and it
//! refuses a self-signed one of the kind that `openssl req -x509` makes, however much the user
//! trusts it. Nothing here can turn verification off.

mod self_signed;
#[cfg(test)]
mod tests;
mod trusted;

use std::error::Error as StdError;
use std::sync::{Arc, OnceLock};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use self::trusted::Trusted;

/// The next step after a [`certificate_fault`].
pub const HINT: &str = "have the certificate corrected, or if you trust it, run `git config --global \
                        http.https://HOST/.sslCAInfo FILE` with its PEM file, or add it to those in SSL_CERT_FILE";

/// For a client of the server at `url`. Nothing is read until a handshake needs it, so plain HTTP
/// costs nothing and works on a machine without certificates.
pub fn client_config(url: &str) -> ClientConfig {
    let verifier = Verifier::new(url);
    let builder = ClientConfig::builder_with_provider(Arc::clone(&verifier.provider));
    let builder = builder
        .with_safe_default_protocol_versions()
        .expect("the provider has the default versions");
    builder
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth()
}

/// What is wrong with the server's certificate, if that is why a request has failed.
pub fn certificate_fault(error: &(dyn StdError + 'static)) -> Option<String> {
    if let Some(Error::InvalidCertificate(fault)) = error.downcast_ref() {
        return Some(match fault {
            CertificateError::UnknownIssuer => {
                "its certificate is self-signed, or from an unknown authority".into()
            }
            fault => format!("its certificate is not valid: {fault}"),
        });
    }
    // An I/O error leaves the error that it wraps out of its chain of sources.
    match error
        .downcast_ref::<std::io::Error>()
        .and_then(std::io::Error::get_ref)
    {
        Some(wrapped) => certificate_fault(wrapped),
        None => certificate_fault(error.source()?),
    }
}

#[derive(Debug)]
struct Verifier {
    url: String,
    provider: Arc<CryptoProvider>,
    /// None on a machine without certificates.
    system: OnceLock<Option<rustls_platform_verifier::Verifier>>,
    trusted: OnceLock<Trusted>,
}

impl Verifier {
    fn new(url: &str) -> Self {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        Self {
            url: url.into(),
            provider,
            system: OnceLock::new(),
            trusted: OnceLock::new(),
        }
    }

    fn system(&self) -> Option<&rustls_platform_verifier::Verifier> {
        let load = || {
            let verifier = rustls_platform_verifier::Verifier::new(Arc::clone(&self.provider));
            verifier
                .inspect_err(|error| tracing::debug!(%error, "the system has no certificates"))
                .ok()
        };
        self.system.get_or_init(load).as_ref()
    }

    /// None if the user has named no authority.
    fn named_authorities(&self, trusted: &Trusted) -> Option<Arc<WebPkiServerVerifier>> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.named.iter().cloned());
        WebPkiServerVerifier::builder_with_provider(Arc::new(roots), Arc::clone(&self.provider))
            .build()
            .ok()
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let verify = |by: &dyn ServerCertVerifier| {
            by.verify_server_cert(certificate, intermediates, name, ocsp, now)
        };
        let unknown = Error::from(CertificateError::UnknownIssuer);
        let system_fault = match self.system().map(|system| verify(system)) {
            Some(Ok(verified)) => return Ok(verified),
            Some(Err(fault)) => fault,
            None => unknown.clone(),
        };
        let trusted = self.trusted.get_or_init(|| Trusted::load(&self.url));
        if trusted.contains(certificate) {
            return self_signed::verify(certificate, name, now)
                .map(|()| ServerCertVerified::assertion());
        }
        let fault = match self
            .named_authorities(trusted)
            .map(|authorities| verify(&*authorities))
        {
            Some(Ok(verified)) => return Ok(verified),
            Some(Err(fault)) if fault != unknown => fault,
            _ => system_fault,
        };
        // The verifiers' own words for this, such as `CaUsedAsEndEntity`, do not say that trust is
        // all that it lacks.
        Err(if self_signed::is_its_own_issuer(certificate) {
            unknown
        } else {
            fault
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        if ParsedCertificate::try_from(certificate).is_ok() {
            rustls::crypto::verify_tls12_signature(message, certificate, signature, algorithms)
        } else {
            self_signed::verify_tls12_signature(message, certificate, signature, algorithms)
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        if ParsedCertificate::try_from(certificate).is_ok() {
            rustls::crypto::verify_tls13_signature(message, certificate, signature, algorithms)
        } else {
            let key = self_signed::public_key(certificate)?;
            rustls::crypto::verify_tls13_signature_with_raw_key(
                message, &key, signature, algorithms,
            )
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider
            .signature_verification_algorithms
            .supported_schemes()
    }
}
