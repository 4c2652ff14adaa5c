//! Finds the certificates that the user trusts, wherever they have told git or curl of them.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustls::pki_types::CertificateDer;
use rustls_native_certs::{CertificateResult, load_certs_from_paths, load_native_certs};

#[derive(Debug)]
pub struct Trusted {
    /// From the files and folders that the environment and git's settings name.
    pub named: Vec<CertificateDer<'static>>,
    /// From the system's own store.
    pub system: Vec<CertificateDer<'static>>,
}

impl Trusted {
    pub fn load(url: &str) -> Self {
        let mut paths = Vec::new();
        paths.extend(variable("SSL_CERT_FILE"));
        paths.extend(
            variable("SSL_CERT_DIR")
                .iter()
                .flat_map(std::env::split_paths),
        );
        paths.extend(variable("CURL_CA_BUNDLE"));
        paths.extend(variable("GIT_SSL_CAINFO").or_else(|| git_setting("http.sslCAInfo", url)));
        paths.extend(variable("GIT_SSL_CAPATH").or_else(|| git_setting("http.sslCAPath", url)));
        let mut named = Vec::new();
        for path in &paths {
            let (file, folder) = if path.is_dir() {
                (None, Some(&**path))
            } else {
                (Some(&**path), None)
            };
            named.extend(readable(load_certs_from_paths(file, folder)));
        }
        Self {
            named,
            system: readable(load_native_certs()),
        }
    }

    pub fn contains(&self, certificate: &CertificateDer<'_>) -> bool {
        self.named
            .iter()
            .chain(&self.system)
            .any(|trusted| trusted.as_ref() == certificate.as_ref())
    }
}

fn readable(result: CertificateResult) -> Vec<CertificateDer<'static>> {
    for error in result.errors {
        tracing::warn!(%error, "cannot read certificates");
    }
    result.certs
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// The path that git would use for `url` in the current folder. A setting under `http.<url>` holds
/// for that server alone.
fn git_setting(key: &str, url: &str) -> Option<PathBuf> {
    // Other users can read a command line, so it gets neither a password nor a query.
    let url = url::Url::parse(url).ok()?;
    let address = format!("{}{}", url.origin().ascii_serialization(), url.path());
    let mut git = Command::new("git");
    let output = git
        .args(["config", "--path", "--get-urlmatch", key, &address])
        .stdin(Stdio::null())
        .output();
    let output = output
        .inspect_err(|error| tracing::warn!(%error, "cannot ask git for {key}"))
        .ok()?;
    let path = String::from_utf8_lossy(&output.stdout)
        .trim_end_matches('\n')
        .to_owned();
    (output.status.success() && !path.is_empty()).then(|| path.into())
}
