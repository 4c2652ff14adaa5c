//! Keeps an agent's file of tokens in step with its copy in a private home.
//!
//! A refresh voids the old tokens, so one that is not saved logs the user out. So does saving the
//! wrong thing: an agent whose refresh fails blanks its copy. Only tokens that are whole, and no
//! older than the user's, are written back.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Instant;

use rustix::fs::{Mode, OFlags};
use serde_json::{Map, Value};
use tempfile::NamedTempFile;

const MAX_FILE_SIZE: u64 = 1 << 20;

/// The copy is reached only through its folder as that was opened, and through no symlink: the
/// reviewer can move both.
#[derive(Debug)]
pub struct Tokens {
    real: PathBuf,
    folder: OwnedFd,
    name: PathBuf,
    /// What both held when they were last alike.
    agreed: Vec<u8>,
    /// Whether the agent has been let through to refresh, and its new tokens are not saved yet.
    pub is_refreshing: bool,
    /// When a refresh token was last replaced, on either side.
    pub rotated_at: Option<Instant>,
}

impl Tokens {
    /// Both files hold `content` now.
    pub fn new(real: &Path, copy: &Path, content: Vec<u8>) -> std::io::Result<Self> {
        let (folder, name) = copy
            .parent()
            .zip(copy.file_name())
            .ok_or(ErrorKind::InvalidInput)?;
        Ok(Self {
            real: real.to_owned(),
            folder: File::open(folder)?.into(),
            name: name.into(),
            agreed: content,
            is_refreshing: false,
            rotated_at: None,
        })
    }

    pub fn real(&self) -> &Path {
        &self.real
    }

    pub fn sync(&mut self) -> std::io::Result<()> {
        let mut real = read(File::open(&self.real)?)?;
        // A copy that is gone, or has become a link, has nothing to say.
        let copy = self
            .open(&self.name, OFlags::RDONLY)
            .and_then(read)
            .unwrap_or_default();
        if copy != self.agreed
            && let Some(updated) = with_refresh(&self.agreed, &copy, &real, self.is_refreshing)
        {
            replace(&self.real, &updated)?;
            real = updated;
            self.is_refreshing = false;
        }
        if real == self.agreed || !is_whole(&real, &self.agreed) {
            return Ok(());
        }
        if real != copy {
            let draft = PathBuf::from(crate::model::random_id('.'));
            self.open(&draft, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?
                .write_all(&real)?;
            rustix::fs::renameat(&self.folder, &draft, &self.folder, &self.name)?;
        }
        if refresh_tokens(&real) != refresh_tokens(&self.agreed) {
            self.rotated_at = Some(Instant::now());
        }
        self.agreed = real;
        Ok(())
    }

    fn open(&self, name: &Path, flags: OFlags) -> std::io::Result<File> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(rustix::fs::openat(&self.folder, name, flags, Mode::RUSR | Mode::WUSR)?.into())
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
    let renamed = NamedTempFile::new_in(path.parent().unwrap_or(&path)).and_then(|mut draft| {
        draft.write_all(content)?;
        draft.as_file().sync_all()?;
        draft.persist(&path)?;
        Ok(())
    });
    match renamed {
        // A file that is mounted into a container by itself can be written, but not replaced.
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::ResourceBusy | ErrorKind::PermissionDenied
            ) =>
        {
            std::fs::write(&path, content)
        }
        other => other,
    }
}

fn parse(content: &[u8]) -> Option<Map<String, Value>> {
    serde_json::from_slice(content).ok()
}

/// Whether `content` is all of a file like `model`, and was not caught in the middle of being
/// written.
fn is_whole(content: &[u8], model: &[u8]) -> bool {
    !content.trim_ascii().is_empty() && (parse(content).is_some() || parse(model).is_none())
}

/// The real file with what the agent has refreshed in its copy, or None if there is nothing to
/// save.
///
/// A file can hold several logins, so each entry is taken by itself. One that the user has changed
/// or removed meanwhile stays as it is, unless it was only blanked.
fn with_refresh(agreed: &[u8], copy: &[u8], real: &[u8], is_refreshing: bool) -> Option<Vec<u8>> {
    let Some(before) = parse(agreed) else {
        // An encrypted file cannot be looked into.
        return (real == agreed && is_whole(copy, agreed)).then(|| copy.to_vec());
    };
    let after = parse(copy)?;
    let current = parse(real)?;
    let mut updated = current.clone();
    for (name, new) in &after {
        let Some(old) = before.get(name) else {
            updated.entry(name).or_insert_with(|| new.clone());
            continue;
        };
        // What a refresh has just brought is the newest there is, even if it expires sooner.
        if is_blanked(name, old, new) || (!is_refreshing && is_older(name, old, new)) {
            return None;
        }
        if new != old
            && current
                .get(name)
                .is_some_and(|own| own == old || is_blanked(name, old, own))
        {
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
    [
        "token",
        "accesstoken",
        "refreshtoken",
        "access",
        "refresh",
        "key",
    ]
    .contains(&name.as_str())
        || name.ends_with("apikey")
}

/// Whether `new` expires sooner than `old`, or was refreshed earlier.
fn is_older(name: &str, old: &Value, new: &Value) -> bool {
    let time = |value: &Value| value.as_str()?.parse::<jiff::Timestamp>().ok();
    match old {
        Value::Object(fields) => fields
            .iter()
            .any(|(name, old)| is_older(name, old, &new[name])),
        _ if name == "last_refresh" => time(new) < time(old),
        _ => {
            ["expiresAt", "expires_at", "expires", "expiry_date"].contains(&name)
                && new.as_f64() < old.as_f64()
        }
    }
}

/// Each refresh token in a file, by its place.
fn refresh_tokens(content: &[u8]) -> BTreeMap<String, Value> {
    let mut found = BTreeMap::new();
    let mut pending = vec![(String::new(), parse(content).unwrap_or_default())];
    while let Some((parent, fields)) = pending.pop() {
        for (name, value) in fields {
            let place = format!("{parent}/{name}");
            if let Value::Object(inner) = value {
                pending.push((place, inner));
            } else if is_token(&name) && name.starts_with("refresh") {
                found.insert(place, value);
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

    fn saved(agreed: &Value, copy: &Value, real: &Value, is_refreshing: bool) -> Option<Value> {
        let [agreed, copy, real] = [agreed, copy, real].map(|value| value.to_string().into_bytes());
        with_refresh(&agreed, &copy, &real, is_refreshing)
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
    fn a_new_login_or_a_logout_of_the_users_stands() {
        let (login, refreshed) = (claude("first", 100), claude("second", 300));
        assert_eq!(
            saved(&login, &refreshed, &claude("other account", 200), true),
            None
        );
        assert_eq!(saved(&login, &refreshed, &json!({}), true), None);
    }

    #[test]
    fn a_refresh_mends_a_real_file_that_lost_the_race() {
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
