//! Files that exist to hold credentials. No pattern can tell all their secrets, so none of their
//! values is let through.

use super::PLACEHOLDER;
use super::names::{Holds, Name};

const KEY_FILES: [&str; 12] = [
    ".netrc",
    "_netrc",
    "pgpass.conf",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".git-credentials",
    ".envrc",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
];
const KEY_EXTENSIONS: [&str; 8] = ["env", "pem", "key", "p12", "pfx", "jks", "keystore", "ppk"];
const SAMPLE_EXTENSIONS: [&str; 4] = ["example", "sample", "template", "dist"];

pub fn is_key_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_environment = name.starts_with(".env.") && !SAMPLE_EXTENSIONS.contains(&extension);
    is_environment
        || KEY_FILES.contains(&name.as_str())
        || KEY_EXTENSIONS.contains(&extension)
        || is_lone_secret(path)
}

/// Such as `db_password.txt`, `.vault_pass` and `secrets/api_key`, which hold a value and nothing
/// else.
fn is_lone_secret(path: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = match name.strip_suffix(".txt").or(name.strip_prefix('.')) {
        Some(stem) => stem,
        None if folder.ends_with("secrets") => name,
        None => return false,
    };
    // A plural is the title of a document or of a list of words.
    let is_plural = stem.ends_with("passwords") || stem.ends_with("tokens");
    !stem.contains('.') && !is_plural && Name::new(stem).holds() > Some(Holds::Anything)
}

/// A line of such a file, with at most the name of its variable left.
pub(super) fn hide_line(line: &str) -> String {
    let is_name = |name: &&str| {
        name.len() < 60 && !name.contains(|c: char| !c.is_ascii_uppercase() && c != '_')
    };
    match line.split_once('=').map(|(name, _)| name).filter(is_name) {
        Some(name) => format!("{name}={PLACEHOLDER}"),
        None if line.trim().is_empty() => String::new(),
        None => PLACEHOLDER.to_owned(),
    }
}
