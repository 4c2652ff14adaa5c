//! Finds the certificates that the user trusts, including those configured for git or curl.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustls::pki_types::CertificateDer;
use rustls_native_certs::{CertificateResult, load_certs_from_paths, load_native_certs};

#[derive(Debug)]
pub struct TrustedCertificates {
    /// Certificates from the files and folders named by the environment and git's settings.
    pub named: Vec<CertificateDer<'static>>,
    /// Certificates from the system's store.
    pub system: Vec<CertificateDer<'static>>,
}

impl TrustedCertificates {
    pub fn load(url: &str) -> Self {
        let mut paths = Vec::new();
        paths.extend(path_in_variable("SSL_CERT_FILE"));
        if let Some(folders) = path_in_variable("SSL_CERT_DIR") {
            paths.extend(std::env::split_paths(&folders));
        }
        paths.extend(path_in_variable("CURL_CA_BUNDLE"));
        paths.extend(
            path_in_variable("GIT_SSL_CAINFO").or_else(|| git_setting("http.sslCAInfo", url)),
        );
        paths.extend(
            path_in_variable("GIT_SSL_CAPATH").or_else(|| git_setting("http.sslCAPath", url)),
        );

        let mut named = Vec::new();
        for path in &paths {
            let loaded = if path.is_dir() {
                load_certs_from_paths(None, Some(path))
            } else {
                load_certs_from_paths(Some(path), None)
            };
            named.extend(log_errors(loaded));
        }
        Self {
            named,
            system: log_errors(load_native_certs()),
        }
    }

    pub fn contains(&self, certificate: &CertificateDer<'_>) -> bool {
        self.named
            .iter()
            .chain(&self.system)
            .any(|trusted| trusted.as_ref() == certificate.as_ref())
    }
}

fn log_errors(result: CertificateResult) -> Vec<CertificateDer<'static>> {
    for error in result.errors {
        tracing::warn!(%error, "cannot read certificates");
    }
    result.certs
}

fn path_in_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// The path that git would use for `url` in the current folder. A setting under `http.<url>` holds
/// for that server alone.
fn git_setting(key: &str, url: &str) -> Option<PathBuf> {
    // Strip the password and query, because other users can read a command line.
    let url = url::Url::parse(url).ok()?;
    let address = format!("{}{}", url.origin().ascii_serialization(), url.path());
    let output = Command::new("git")
        .args(["config", "--path", "--get-urlmatch", key, &address])
        .stdin(Stdio::null())
        .output()
        .inspect_err(|error| tracing::warn!(%error, "cannot ask git for {key}"))
        .ok()?;

    let stdout = String::from_utf8_lossy(&output.stdout);
    let path = stdout.trim_end_matches('\n');
    if !output.status.success() || path.is_empty() {
        return None;
    }
    Some(path.into())
}
