//! A reviewer's environment, built from an allowlist. One inherited variable can switch on hooks or
//! change who pays.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const BASICS: [&str; 7] = ["HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR"];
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

/// The variables that every reviewer gets, and those of `names` that are set.
pub fn allowing<'a>(names: impl IntoIterator<Item = &'a str>) -> Environment {
    let names = BASICS
        .into_iter()
        .chain(PROXY_VARIABLES)
        .chain(CERTIFICATE_VARIABLES)
        .chain(names);
    let mut environment: Environment = names
        .filter_map(|name| Some((name.into(), std::env::var_os(name)?)))
        .collect();
    environment.extend(
        std::env::join_paths(search_path())
            .ok()
            .map(|path| ("PATH".into(), path)),
    );
    environment
}

/// The value of a variable that is set and not empty.
pub fn value(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The executable file that `program` names, as it is written or on PATH.
pub fn find(program: &OsStr) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let folders = if Path::new(program).is_absolute() {
        vec![PathBuf::new()]
    } else {
        search_path()
    };
    folders
        .iter()
        .map(|folder| folder.join(program))
        .find(is_program)
}

/// PATH without relative folders, which would resolve inside the code under review.
fn search_path() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .filter(|folder| folder.is_absolute())
        .collect()
}
