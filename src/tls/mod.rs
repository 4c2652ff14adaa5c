//! Builds every HTTP client, so that all of them trust the same certificates and keep requests on
//! the server that the user has named. Nothing here can turn verification off.

mod self_signed;
#[cfg(test)]
mod tests;
mod trusted;
mod verifier;

use std::sync::Arc;

use rustls::{CertificateError, ClientConfig};
use url::{Host, Url};

use self::verifier::Verifier;

/// The advice to show with a [`certificate_problem`].
pub const CERTIFICATE_HINT: &str = "have the certificate corrected, or if you trust it, run `git config \
                        --global http.https://HOST/.sslCAInfo FILE` with its PEM file, or add it \
                        to those in SSL_CERT_FILE";

/// Starts a client for the server at `url`. The caller adds its own timeouts.
///
/// The client follows no redirects, which could take code or a token to a server that the user has
/// not named. It uses no proxy for a server on this machine.
pub fn http_client(url: &str) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .tls_backend_preconfigured(client_config(url));
    if is_loopback(url) {
        builder.no_proxy()
    } else {
        builder
    }
}

/// Like [`http_client`], for code that does not run on an async runtime.
pub fn blocking_http_client(url: &str) -> reqwest::blocking::ClientBuilder {
    http_client(url).into()
}

fn is_loopback(url: &str) -> bool {
    let Ok(url) = Url::parse(url) else {
        return false;
    };
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// The TLS settings for the server at `url`. Nothing is read until a handshake needs it, so plain
/// HTTP costs nothing and works on a machine without certificates.
fn client_config(url: &str) -> ClientConfig {
    let verifier = Verifier::new(url);
    ClientConfig::builder_with_provider(Arc::clone(&verifier.provider))
        .with_safe_default_protocol_versions()
        .expect("the provider has the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth()
}

/// What is wrong with the server's certificate, if that is why a request has failed.
pub fn certificate_problem(error: &(dyn std::error::Error + 'static)) -> Option<String> {
    if let Some(rustls::Error::InvalidCertificate(problem)) = error.downcast_ref() {
        return Some(match problem {
            CertificateError::UnknownIssuer => {
                "its certificate is self-signed, or from an unknown authority".into()
            }
            problem => format!("its certificate is not valid: {problem}"),
        });
    }
    // An I/O error leaves the error that it wraps out of its chain of sources.
    if let Some(io_error) = error.downcast_ref::<std::io::Error>()
        && let Some(wrapped) = io_error.get_ref()
    {
        return certificate_problem(wrapped);
    }
    certificate_problem(error.source()?)
}
