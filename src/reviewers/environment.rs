//! A reviewer's environment, built from an allowlist. One inherited variable can switch on hooks or change who pays.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::config::Config;

const EVERY_REVIEWER: [&str; 16] = [
    "HOME",
    "USER",
    "LOGNAME",
    "LANG",
    "LC_ALL",
    "TZ",
    "TMPDIR",
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "NO_PROXY",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
];

pub type Environment = Vec<(OsString, OsString)>;

/// The variables that every reviewer gets, and those of `names` that are set.
pub fn allowing<'a>(names: impl IntoIterator<Item = &'a str>) -> Environment {
    let names = EVERY_REVIEWER.into_iter().chain(names);
    let mut environment: Environment = names.filter_map(|name| Some((name.into(), std::env::var_os(name)?))).collect();
    environment.extend(std::env::join_paths(search_path()).ok().map(|path| ("PATH".into(), path)));
    environment
}

/// PATH without relative folders, which would resolve inside the code under review.
pub fn search_path() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).filter(|folder| folder.is_absolute()).collect()
}

/// The values of the keys that reviewers may be given, so that none is stored if it is echoed back.
pub fn credentials(config: &Config) -> Vec<String> {
    let configured = config.reviewers.iter().flat_map(|reviewer| &reviewer.get_ref().env).map(String::as_str);
    let detected =
        super::DETECTABLE.into_iter().filter_map(super::agents::cli).flat_map(|cli| cli.key_variables.iter().copied());
    let is_key = |name: &&str| ["KEY", "TOKEN", "SECRET", "PASS"].iter().any(|word| name.to_uppercase().contains(word));
    configured.chain(detected).filter(is_key).filter_map(|name| std::env::var(name).ok()).collect()
}
