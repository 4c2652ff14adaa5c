//! Files that exist to hold credentials. No pattern can tell all their secrets, so none of their values is let through.

use super::PLACEHOLDER;

const KEY_FILES: [&str; 10] = [
    ".netrc",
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
    is_environment || KEY_FILES.contains(&name.as_str()) || KEY_EXTENSIONS.contains(&extension)
}

/// A line of such a file, with at most the name of its variable left.
pub(super) fn hide_line(line: &str) -> String {
    let is_name = |name: &&str| name.len() < 60 && !name.contains(|c: char| !c.is_ascii_uppercase() && c != '_');
    match line.split_once('=').map(|(name, _)| name).filter(is_name) {
        Some(name) => format!("{name}={PLACEHOLDER}"),
        None if line.trim().is_empty() => String::new(),
        None => PLACEHOLDER.to_owned(),
    }
}
