//! Recognises files that exist to hold credentials. Patterns cannot find all of their secrets, so
//! every value in them is hidden.

use super::detect::{Name, NameKind};
use super::placeholder::PLACEHOLDER;
use crate::model::FileDiff;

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

/// Text of this many bytes before a `=` is not taken for the name of a variable.
const VARIABLE_LENGTH_LIMIT: usize = 60;

/// Whether the file at `path` exists to hold credentials, going by its name.
pub fn is_key_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_environment = name.starts_with(".env.") && !SAMPLE_EXTENSIONS.contains(&extension);
    is_environment
        || KEY_FILES.contains(&name.as_str())
        || KEY_EXTENSIONS.contains(&extension)
        || is_lone_secret(path)
}

/// Whether either side of `file` is a key file.
pub fn is_or_was_key_file(file: &FileDiff) -> bool {
    is_key_file(&file.path) || is_key_file(file.base_path())
}

/// Whether the file holds one value and nothing else, as `db_password.txt`, `.vault_pass` and
/// `secrets/api_key` do.
fn is_lone_secret(path: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = match name.strip_suffix(".txt").or(name.strip_prefix('.')) {
        Some(stem) => stem,
        None if folder.ends_with("secrets") => name,
        None => return false,
    };
    // A plural is the title of a document or of a list of words.
    let is_plural = stem.ends_with("passwords") || stem.ends_with("tokens");
    !stem.contains('.') && !is_plural && Name::new(stem).kind() > Some(NameKind::Ambiguous)
}

/// Hides a line of a key file, leaving at most the name of its variable.
pub(super) fn hide_line(line: &str) -> String {
    match line.split_once('=') {
        Some((name, _)) if is_variable_name(name) => format!("{name}={PLACEHOLDER}"),
        _ if line.trim().is_empty() => String::new(),
        _ => PLACEHOLDER.to_owned(),
    }
}

fn is_variable_name(name: &str) -> bool {
    name.len() < VARIABLE_LENGTH_LIMIT && name.chars().all(|c| c.is_ascii_uppercase() || c == '_')
}
