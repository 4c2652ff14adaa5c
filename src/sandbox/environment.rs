//! Builds a program's environment from an allowlist, because one inherited variable can switch on
//! an agent's hooks or change who pays.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const BASIC_VARIABLES: [&str; 7] = ["HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR"];
const PROXY_VARIABLES: [&str; 6] = [
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "NO_PROXY",
    "no_proxy",
];
pub const CERTIFICATE_VARIABLES: [&str; 3] =
    ["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"];

pub type Environment = Vec<(OsString, OsString)>;

/// Builds an environment from the variables that every program gets, plus any `names` that are set.
pub fn allowing<'a>(names: impl IntoIterator<Item = &'a str>) -> Environment {
    let names = BASIC_VARIABLES
        .into_iter()
        .chain(PROXY_VARIABLES)
        .chain(CERTIFICATE_VARIABLES)
        .chain(names);
    let mut environment = Environment::new();
    for name in names {
        if let Some(value) = std::env::var_os(name) {
            environment.push((name.into(), value));
        }
    }
    match std::env::join_paths(search_path()) {
        Ok(path) => environment.push(("PATH".into(), path)),
        Err(error) => tracing::debug!(%error, "cannot pass PATH on"),
    }
    environment
}

/// The value of a variable that is set and not empty.
pub fn value(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Finds the executable for `program`, which is an absolute path or a name on PATH.
pub fn find(program: &OsStr) -> Option<PathBuf> {
    let path = Path::new(program);
    let candidates = if path.is_absolute() {
        vec![path.to_owned()]
    } else {
        let folders = search_path();
        folders.iter().map(|folder| folder.join(path)).collect()
    };
    candidates.into_iter().find(|path| is_executable(path))
}

fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// PATH without relative folders, which would resolve inside the code under review.
fn search_path() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .filter(|folder| folder.is_absolute())
        .collect()
}
