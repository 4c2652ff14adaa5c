//! The home that a reviewer sees: a private folder with a copy of its login.
//!
//! The real folder of an agent also holds its history, and hooks that run outside any sandbox, so
//! it is not shown. Nor can the file of tokens be mounted alone, since agents replace it by
//! renaming. It is copied, and kept in step both ways.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use super::tokens::Tokens;

const SYNC_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, PartialEq)]
pub struct LoginFile {
    pub real: PathBuf,
    /// Where it belongs within a home.
    pub place: &'static str,
    /// None for tokens, which may be refreshed. Else it holds settings, of which only these keys
    /// are shown; or all.
    pub settings: Option<&'static [&'static str]>,
}

#[derive(Debug)]
pub struct Home {
    login: Vec<LoginFile>,
    links: Vec<(PathBuf, PathBuf)>,
    tokens: Mutex<Vec<Tokens>>,
    folder: TempDir,
}

impl Home {
    /// `links` lead from paths within the home to what is visible of the real one.
    pub fn furnish(
        folder: TempDir,
        login: &[LoginFile],
        links: Vec<(PathBuf, PathBuf)>,
    ) -> std::io::Result<Arc<Self>> {
        let make_room = |place: &Path| {
            let path = folder.path().join(place);
            std::fs::create_dir_all(path.parent().unwrap_or(folder.path())).map(|()| path)
        };
        let mut tokens = Vec::new();
        for file in login {
            let copy = make_room(file.place.as_ref())?;
            let Ok(content) = std::fs::read(&file.real) else {
                continue;
            };
            std::fs::write(
                &copy,
                only_keys(&content, file.settings.unwrap_or_default()),
            )?;
            std::fs::set_permissions(&copy, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
            if file.settings.is_none() {
                tokens.push(Tokens::new(&file.real, &copy, content)?);
            }
        }
        // Links are never nested, so none is made through another. One that the login is in the way
        // of is left out.
        for (place, target) in &links {
            let _ = make_room(place).and_then(|link| std::os::unix::fs::symlink(target, link));
        }
        let has_tokens = !tokens.is_empty();
        let home = Arc::new(Self {
            login: login.to_owned(),
            links,
            tokens: Mutex::new(tokens),
            folder,
        });
        let watched = Arc::downgrade(&home);
        tokio::spawn(async move {
            while has_tokens && watched.upgrade().inspect(|home| home.sync()).is_some() {
                tokio::time::sleep(SYNC_INTERVAL).await;
            }
        });
        Ok(home)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn suits(&self, login: &[LoginFile], links: &[(PathBuf, PathBuf)]) -> bool {
        !login.is_empty() && self.login == login && self.links == links
    }

    pub fn tokens(&self) -> MutexGuard<'_, Vec<Tokens>> {
        self.tokens.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn sync(&self) {
        for tokens in self.tokens().iter_mut() {
            // A file that is being replaced just now is caught the next time.
            if let Err(error) = tokens.sync() {
                tracing::debug!(file = %tokens.real().display(), %error, "cannot keep a login in step");
            }
        }
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        self.sync();
    }
}

/// Of settings that cannot be read, none are shown.
fn only_keys(content: &[u8], keys: &[&str]) -> Vec<u8> {
    if keys.is_empty() {
        return content.to_owned();
    }
    let text = String::from_utf8_lossy(content);
    let settings =
        jsonc_parser::parse_to_serde_value::<Value>(&text, &Default::default()).unwrap_or_default();
    keys.iter()
        .filter_map(|key| Some((*key, settings.get(key)?.clone())))
        .collect::<Value>()
        .to_string()
        .into_bytes()
}

#[cfg(test)]
mod tests {
    use std::fs::{read_to_string, write};

    use super::*;

    fn furnished(
        content: &str,
        settings: Option<&'static [&'static str]>,
    ) -> (TempDir, PathBuf, Arc<Home>, PathBuf) {
        let outside = tempfile::tempdir().unwrap();
        let real = outside.path().join("auth.json");
        write(&real, content).unwrap();
        let login = [LoginFile {
            real: real.clone(),
            place: ".agent/auth.json",
            settings,
        }];
        let home = Home::furnish(tempfile::tempdir().unwrap(), &login, Vec::new()).unwrap();
        let copy = home.path().join(".agent/auth.json");
        (outside, real, home, copy)
    }

    #[tokio::test]
    async fn a_refresh_on_either_side_reaches_the_other() {
        let (_outside, real, home, copy) = furnished(r#"{"token":1}"#, None);
        write(&real, r#"{"token":2}"#).unwrap();
        home.sync();
        assert_eq!(read_to_string(&copy).unwrap(), r#"{"token":2}"#);
        write(&copy, r#"{"token":3}"#).unwrap();
        drop(home);
        assert_eq!(read_to_string(&real).unwrap(), r#"{"token":3}"#);
        assert!(!copy.exists());
    }

    #[tokio::test]
    async fn half_a_file_a_link_or_a_deletion_leaves_the_login_alone() {
        let (outside, real, home, copy) = furnished(r#"{"token":1}"#, None);
        write(&copy, r#"{"tok"#).unwrap();
        home.sync();
        std::fs::remove_file(&copy).unwrap();
        home.sync();
        write(outside.path().join("other.json"), "{}").unwrap();
        std::os::unix::fs::symlink(outside.path().join("other.json"), &copy).unwrap();
        home.sync();
        assert_eq!(read_to_string(&real).unwrap(), r#"{"token":1}"#);
    }

    #[test]
    fn neither_a_comment_nor_a_fault_gets_settings_past_the_filter() {
        assert_eq!(
            only_keys(b"{ // mine\n\"model\": 1, \"mcp\": 2, }", &["model"]),
            br#"{"model":1}"#
        );
        assert_eq!(only_keys(br#"{"mcp": 2, "model"#, &["model"]), b"{}");
    }

    #[tokio::test]
    async fn settings_go_in_filtered_and_never_come_out() {
        let (_outside, real, home, copy) =
            furnished(r#"{"account":1,"history":2}"#, Some(&["account"]));
        assert_eq!(read_to_string(&copy).unwrap(), r#"{"account":1}"#);
        write(&copy, r#"{"hooks":3}"#).unwrap();
        drop(home);
        assert_eq!(
            read_to_string(&real).unwrap(),
            r#"{"account":1,"history":2}"#
        );
    }
}
