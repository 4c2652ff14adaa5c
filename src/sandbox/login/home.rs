//! The home that a sandboxed program sees: a private folder with a copy of its login.
//!
//! The real folder of an agent also holds its history, and hooks that run outside any sandbox, so
//! it is not shown. Nor can the file of tokens be mounted alone, since agents replace it by
//! renaming. It is copied, and kept in sync both ways.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use serde_json::Value;

use super::tokens::TokenFile;
use crate::sandbox::process::PrivateFolder;

const SYNC_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, PartialEq)]
pub struct LoginFile {
    pub real_path: PathBuf,
    pub path_in_home: &'static str,
    /// The keys to copy from a settings file, where an empty list means all of them. None marks a
    /// token file, which is copied whole and kept in sync.
    pub settings_keys: Option<&'static [&'static str]>,
}

/// A symlink from a private home to something visible in the real one.
#[derive(Debug, PartialEq)]
pub struct HomeLink {
    pub path_in_home: PathBuf,
    pub target: PathBuf,
}

#[derive(Debug)]
pub struct Home {
    login: Vec<LoginFile>,
    links: Vec<HomeLink>,
    token_files: Mutex<Vec<TokenFile>>,
    folder: PrivateFolder,
}

impl Home {
    /// Fills `folder`, and keeps its tokens in sync for as long as the home lives.
    pub fn create(
        folder: PrivateFolder,
        login: &[LoginFile],
        links: Vec<HomeLink>,
    ) -> std::io::Result<Arc<Self>> {
        let mut token_files = Vec::new();
        for file in login {
            let copy = create_parents(folder.path(), file.path_in_home.as_ref())?;
            let content = match std::fs::read(&file.real_path) {
                Ok(content) => content,
                Err(error) => {
                    let path = file.real_path.display();
                    tracing::debug!(%path, %error, "a login file is left out of the sandbox");
                    continue;
                }
            };
            let keys = file.settings_keys.unwrap_or_default();
            std::fs::write(&copy, only_keys(&content, keys))?;
            std::fs::set_permissions(&copy, PermissionsExt::from_mode(0o600))?;
            if file.settings_keys.is_none() {
                token_files.push(TokenFile::new(&file.real_path, &copy, content)?);
            }
        }

        // Links are never nested, so none is made through another. If the login is in the way of
        // one, that link is left out.
        for link in &links {
            let result = create_parents(folder.path(), &link.path_in_home)
                .and_then(|path| symlink(&link.target, path));
            if let Err(error) = result {
                let target = link.target.display();
                tracing::debug!(%target, %error, "a link is left out of the sandbox's home");
            }
        }

        let has_tokens = !token_files.is_empty();
        let home = Arc::new(Self {
            login: login.to_owned(),
            links,
            token_files: Mutex::new(token_files),
            folder,
        });
        if has_tokens {
            tokio::spawn(sync_until_dropped(Arc::downgrade(&home)));
        }
        Ok(home)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn can_be_shared_with(&self, login: &[LoginFile], links: &[HomeLink]) -> bool {
        !login.is_empty() && self.login == login && self.links == links
    }

    pub(super) fn token_files(&self) -> MutexGuard<'_, Vec<TokenFile>> {
        self.token_files
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub fn sync(&self) {
        for file in self.token_files().iter_mut() {
            // This can fail while the file is being replaced. The next sync retries it.
            if let Err(error) = file.sync() {
                let path = file.real_path().display();
                tracing::debug!(%path, %error, "cannot keep a login in sync");
            }
        }
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        self.sync();
    }
}

async fn sync_until_dropped(home: Weak<Home>) {
    loop {
        match home.upgrade() {
            Some(home) => home.sync(),
            None => return,
        }
        tokio::time::sleep(SYNC_INTERVAL).await;
    }
}

/// Makes the folders that lead to `path_in_home`, and returns its whole path.
fn create_parents(home: &Path, path_in_home: &Path) -> std::io::Result<PathBuf> {
    let path = home.join(path_in_home);
    std::fs::create_dir_all(path.parent().unwrap_or(home))?;
    Ok(path)
}

/// Keeps only `keys` of the JSON settings, or everything if `keys` is empty. Settings that cannot
/// be parsed give an empty object.
fn only_keys(content: &[u8], keys: &[&str]) -> Vec<u8> {
    if keys.is_empty() {
        return content.to_owned();
    }
    let text = String::from_utf8_lossy(content);
    let settings = match jsonc_parser::parse_to_serde_value::<Value>(&text, &Default::default()) {
        Ok(settings) => settings,
        Err(_) => {
            tracing::debug!("an agent's settings are not valid JSON, so the sandbox gets none");
            Value::Null
        }
    };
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

    fn home_with_login(
        content: &str,
        settings_keys: Option<&'static [&'static str]>,
    ) -> (tempfile::TempDir, PathBuf, Arc<Home>, PathBuf) {
        let outside = tempfile::tempdir().unwrap();
        let real = outside.path().join("auth.json");
        write(&real, content).unwrap();
        let login = [LoginFile {
            real_path: real.clone(),
            path_in_home: ".agent/auth.json",
            settings_keys,
        }];
        let home = Home::create(PrivateFolder::new().unwrap(), &login, Vec::new()).unwrap();
        let copy = home.path().join(".agent/auth.json");
        (outside, real, home, copy)
    }

    #[tokio::test]
    async fn a_refresh_on_either_side_reaches_the_other() {
        let (_outside, real, home, copy) = home_with_login(r#"{"token":1}"#, None);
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
        let (outside, real, home, copy) = home_with_login(r#"{"token":1}"#, None);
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
    fn neither_a_comment_nor_a_syntax_error_gets_settings_past_the_filter() {
        assert_eq!(
            only_keys(b"{ // mine\n\"model\": 1, \"mcp\": 2, }", &["model"]),
            br#"{"model":1}"#
        );
        assert_eq!(only_keys(br#"{"mcp": 2, "model"#, &["model"]), b"{}");
    }

    #[tokio::test]
    async fn settings_go_in_filtered_and_never_come_out() {
        let (_outside, real, home, copy) =
            home_with_login(r#"{"account":1,"history":2}"#, Some(&["account"]));
        assert_eq!(read_to_string(&copy).unwrap(), r#"{"account":1}"#);
        write(&copy, r#"{"hooks":3}"#).unwrap();
        drop(home);
        assert_eq!(
            read_to_string(&real).unwrap(),
            r#"{"account":1,"history":2}"#
        );
    }
}
