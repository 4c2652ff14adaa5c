//! Keeps an agent's file of tokens in sync with its copy in a private home.
//!
//! A refresh invalidates the old tokens, so failing to save the new ones logs the user out. So does
//! saving bad data: an agent whose refresh fails blanks its copy. Tokens are written back only if
//! they are complete and no older than the user's.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Instant;

use rustix::fs::{Mode, OFlags};
use serde_json::{Map, Value};
use tempfile::NamedTempFile;

use crate::model::random_id;

const MAX_FILE_SIZE: u64 = 1 << 20;
/// The names of the fields that hold a token, in lower case and without underscores.
const TOKEN_FIELDS: [&str; 6] = [
    "token",
    "accesstoken",
    "refreshtoken",
    "access",
    "refresh",
    "key",
];
const EXPIRY_FIELDS: [&str; 4] = ["expiresAt", "expires_at", "expires", "expiry_date"];

/// A real file of tokens, and its copy. The sandboxed program can move the copy and its folder. So
/// the copy is reached only through the handle of that folder, and never through a symlink.
#[derive(Debug)]
pub struct TokenFile {
    real_path: PathBuf,
    copy_folder: OwnedFd,
    copy_name: PathBuf,
    /// The content of both files when they were last in sync.
    last_synced: Vec<u8>,
    /// Whether the proxy has allowed a refresh whose new tokens are not saved yet.
    pub is_refreshing: bool,
    /// When a refresh token was last replaced, on either side.
    pub rotated_at: Option<Instant>,
}

impl TokenFile {
    /// Starts tracking `real` and `copy`, which must both contain `content`.
    pub fn new(real: &Path, copy: &Path, content: Vec<u8>) -> std::io::Result<Self> {
        let folder = copy.parent().ok_or(ErrorKind::InvalidInput)?;
        let name = copy.file_name().ok_or(ErrorKind::InvalidInput)?;
        Ok(Self {
            real_path: real.to_owned(),
            copy_folder: File::open(folder)?.into(),
            copy_name: name.into(),
            last_synced: content,
            is_refreshing: false,
            rotated_at: None,
        })
    }

    pub fn real_path(&self) -> &Path {
        &self.real_path
    }

    pub fn sync(&mut self) -> std::io::Result<()> {
        let mut real = read(File::open(&self.real_path)?)?;
        // A copy that is gone, or has become a link, counts as empty, and is never saved.
        let copy = self
            .open(&self.copy_name, OFlags::RDONLY)
            .and_then(read)
            .unwrap_or_default();

        if copy != self.last_synced
            && let Some(updated) =
                merge_refresh(&self.last_synced, &copy, &real, self.is_refreshing)
        {
            replace(&self.real_path, &updated)?;
            real = updated;
            self.is_refreshing = false;
        }

        if real == self.last_synced || !is_complete(&real, &self.last_synced) {
            return Ok(());
        }
        if real != copy {
            self.replace_copy(&real)?;
        }
        if refresh_tokens(&real) != refresh_tokens(&self.last_synced) {
            self.rotated_at = Some(Instant::now());
        }
        self.last_synced = real;
        Ok(())
    }

    fn replace_copy(&self, content: &[u8]) -> std::io::Result<()> {
        let temp_name = PathBuf::from(random_id('.'));
        let mut temp_file =
            self.open(&temp_name, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
        temp_file.write_all(content)?;
        rustix::fs::renameat(
            &self.copy_folder,
            &temp_name,
            &self.copy_folder,
            &self.copy_name,
        )?;
        Ok(())
    }

    fn open(&self, name: &Path, flags: OFlags) -> std::io::Result<File> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(rustix::fs::openat(&self.copy_folder, name, flags, Mode::RUSR | Mode::WUSR)?.into())
    }
}

fn read(file: File) -> std::io::Result<Vec<u8>> {
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_SIZE {
        return Err(ErrorKind::InvalidData.into());
    }
    let mut content = Vec::new();
    file.take(MAX_FILE_SIZE).read_to_end(&mut content)?;
    Ok(content)
}

fn replace(path: &Path, content: &[u8]) -> std::io::Result<()> {
    let path = path.canonicalize()?;
    let Err(error) = replace_by_renaming(&path, content) else {
        return Ok(());
    };
    match error.kind() {
        // A file that is mounted into a container by itself can be written, but not replaced.
        ErrorKind::ResourceBusy | ErrorKind::PermissionDenied => std::fs::write(&path, content),
        _ => Err(error),
    }
}

fn replace_by_renaming(path: &Path, content: &[u8]) -> std::io::Result<()> {
    let mut temp_file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    temp_file.write_all(content)?;
    temp_file.as_file().sync_all()?;
    temp_file.persist(path)?;
    Ok(())
}

/// Returns None unless `content` is a JSON object.
fn parse(content: &[u8]) -> Option<Map<String, Value>> {
    serde_json::from_slice(content).ok()
}

/// Whether `content` looks fully written. It must be non-blank, and must be JSON if `reference`, an
/// earlier version of the file, is.
fn is_complete(content: &[u8], reference: &[u8]) -> bool {
    !content.trim_ascii().is_empty() && (parse(content).is_some() || parse(reference).is_none())
}

/// Merges the tokens refreshed in `copy` into `real`. Returns the new content of the real file, or
/// None if there is nothing to save.
///
/// A file can hold several logins, so each entry is merged separately. An entry that the user has
/// changed or removed in the meantime is left alone, unless it was only blanked.
fn merge_refresh(
    last_synced: &[u8],
    copy: &[u8],
    real: &[u8],
    is_refreshing: bool,
) -> Option<Vec<u8>> {
    let Some(before) = parse(last_synced) else {
        // The file is not JSON (for example, it is encrypted), so it can only be copied whole.
        if real == last_synced && is_complete(copy, last_synced) {
            return Some(copy.to_vec());
        }
        return None;
    };
    let after = parse(copy)?;
    let current = parse(real)?;

    let mut updated = current.clone();
    for (name, new) in &after {
        let Some(old) = before.get(name) else {
            updated.entry(name).or_insert_with(|| new.clone());
            continue;
        };
        // Tokens from a refresh that we just allowed are the newest, even if they expire sooner.
        if is_blanked(name, old, new) || (!is_refreshing && is_older(name, old, new)) {
            return None;
        }
        let can_overwrite = current
            .get(name)
            .is_some_and(|value| value == old || is_blanked(name, old, value));
        if new != old && can_overwrite {
            updated.insert(name.clone(), new.clone());
        }
    }

    if updated == current {
        None
    } else if updated == after {
        Some(copy.to_vec())
    } else {
        serde_json::to_vec_pretty(&updated).ok()
    }
}

/// Whether a token in `old`, which is the field `name`, is missing or empty in `new`.
fn is_blanked(name: &str, old: &Value, new: &Value) -> bool {
    let is_filled = |value: &Value| value.as_str().is_some_and(|text| !text.trim().is_empty());
    match old {
        Value::Object(fields) => fields
            .iter()
            .any(|(name, old)| is_blanked(name, old, &new[name])),
        _ => is_token(name) && is_filled(old) && !is_filled(new),
    }
}

fn is_token(name: &str) -> bool {
    let name = name.to_lowercase().replace('_', "");
    TOKEN_FIELDS.contains(&name.as_str()) || name.ends_with("apikey")
}

/// Whether `new` expires sooner than `old`, or was refreshed earlier.
fn is_older(name: &str, old: &Value, new: &Value) -> bool {
    let time = |value: &Value| value.as_str()?.parse::<jiff::Timestamp>().ok();
    match old {
        Value::Object(fields) => fields
            .iter()
            .any(|(name, old)| is_older(name, old, &new[name])),
        _ if name == "last_refresh" => time(new) < time(old),
        _ => EXPIRY_FIELDS.contains(&name) && new.as_f64() < old.as_f64(),
    }
}

/// Each refresh token in a file, by its path.
fn refresh_tokens(content: &[u8]) -> BTreeMap<String, Value> {
    let mut found = BTreeMap::new();
    let mut pending = vec![(String::new(), parse(content).unwrap_or_default())];
    while let Some((parent, fields)) = pending.pop() {
        for (name, value) in fields {
            let path = format!("{parent}/{name}");
            if let Value::Object(inner) = value {
                pending.push((path, inner));
            } else if is_token(&name) && name.starts_with("refresh") {
                found.insert(path, value);
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn claude(token: &str, expiry: u64) -> Value {
        json!({"claudeAiOauth": {"accessToken": token, "refreshToken": token, "expiresAt": expiry}})
    }

    fn saved(
        last_synced: &Value,
        copy: &Value,
        real: &Value,
        is_refreshing: bool,
    ) -> Option<Value> {
        let [last_synced, copy, real] =
            [last_synced, copy, real].map(|value| value.to_string().into_bytes());
        merge_refresh(&last_synced, &copy, &real, is_refreshing)
            .map(|content| serde_json::from_slice(&content).unwrap())
    }

    #[test]
    fn a_blank_copy_is_never_saved() {
        let login = claude("first", 100);
        let blanks = [
            claude("", 0),
            claude("", 200),
            json!({}),
            json!({"claudeAiOauth": null}),
            json!({"claudeAiOauth": {}}),
        ];
        for blank in blanks {
            assert_eq!(saved(&login, &blank, &login, true), None, "{blank}");
            assert_eq!(
                saved(&login, &blank, &claude("second", 200), true),
                None,
                "{blank}"
            );
        }
    }

    #[test]
    fn an_older_copy_is_never_saved() {
        let login = claude("second", 200);
        assert_eq!(saved(&login, &claude("first", 100), &login, false), None);
        let codex = |token, time| json!({"tokens": {"refresh_token": token}, "last_refresh": time});
        let login = codex("second", "2026-02-01T00:00:00Z");
        assert_eq!(
            saved(
                &login,
                &codex("first", "2026-01-01T00:00:00.5Z"),
                &login,
                false
            ),
            None
        );
    }

    #[test]
    fn a_refresh_that_was_seen_is_saved_although_it_expires_sooner() {
        let login = claude("revoked", 900);
        assert_eq!(
            saved(&login, &claude("new", 200), &login, true),
            Some(claude("new", 200))
        );
    }

    #[test]
    fn a_new_login_or_a_logout_of_the_users_is_kept() {
        let login = claude("first", 100);
        let refreshed = claude("second", 300);
        assert_eq!(
            saved(&login, &refreshed, &claude("other account", 200), true),
            None
        );
        assert_eq!(saved(&login, &refreshed, &json!({}), true), None);
    }

    #[test]
    fn a_refresh_repairs_a_real_file_that_lost_the_race() {
        let refreshed = claude("second", 200);
        assert_eq!(
            saved(&claude("first", 100), &refreshed, &claude("", 0), true),
            Some(refreshed)
        );
    }

    #[test]
    fn two_logins_in_one_file_can_be_refreshed_on_different_sides() {
        let logins =
            |first, second| json!({"openai": {"refresh": first}, "other": {"refresh": second}});
        let merged = saved(
            &logins("a1", "b1"),
            &logins("a2", "b1"),
            &logins("a1", "b2"),
            false,
        );
        assert_eq!(merged, Some(logins("a2", "b2")));
    }
}
