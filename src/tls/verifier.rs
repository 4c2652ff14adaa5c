//! Decides whether to trust a server, as git and curl do on this machine.
//!
//! The system's verifier is tried first. This file makes up for two ways in which it differs from
//! git and curl: it ignores the certificates configured for them, and it rejects self-signed
//! certificates like those from `openssl req -x509`, even trusted ones.

use std::sync::{Arc, OnceLock};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::self_signed;
use super::trusted::TrustedCertificates;

#[derive(Debug)]
pub struct Verifier {
    url: String,
    pub provider: Arc<CryptoProvider>,
    /// None on a machine without certificates.
    system: OnceLock<Option<rustls_platform_verifier::Verifier>>,
    trusted: OnceLock<TrustedCertificates>,
}

impl Verifier {
    pub fn new(url: &str) -> Self {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        Self {
            url: url.into(),
            provider,
            system: OnceLock::new(),
            trusted: OnceLock::new(),
        }
    }

    /// A verifier for a machine that has no certificates but `trusted`.
    #[cfg(test)]
    pub fn with_only(trusted: TrustedCertificates) -> Self {
        Self {
            system: OnceLock::from(None),
            trusted: OnceLock::from(trusted),
            ..Self::new("")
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

    /// Returns a verifier for the authorities that the user has configured, if there are any.
    fn named_authorities(
        &self,
        trusted: &TrustedCertificates,
    ) -> Option<Arc<WebPkiServerVerifier>> {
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
        let verify_with = |verifier: &dyn ServerCertVerifier| {
            verifier.verify_server_cert(certificate, intermediates, name, ocsp, now)
        };
        let unknown_issuer = Error::from(CertificateError::UnknownIssuer);

        let mut error = unknown_issuer.clone();
        if let Some(system) = self.system() {
            match verify_with(system) {
                Ok(verified) => return Ok(verified),
                Err(system_error) => error = system_error,
            }
        }

        let trusted = self
            .trusted
            .get_or_init(|| TrustedCertificates::load(&self.url));
        if trusted.contains(certificate) {
            self_signed::verify(certificate, name, now)?;
            return Ok(ServerCertVerified::assertion());
        }
        if let Some(authorities) = self.named_authorities(trusted) {
            match verify_with(&*authorities) {
                Ok(verified) => return Ok(verified),
                Err(named_error) if named_error != unknown_issuer => error = named_error,
                Err(_) => {}
            }
        }

        // The verifiers' own errors for a self-signed certificate, such as `CaUsedAsEndEntity`, do
        // not say that trust is all that it lacks.
        if self_signed::is_its_own_issuer(certificate) {
            return Err(unknown_issuer);
        }
        Err(error)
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
