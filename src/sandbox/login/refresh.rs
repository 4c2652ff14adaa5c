//! Lets only one process refresh a rotating token at a time.
//!
//! A rotating token works once, and a vendor may revoke the whole login if it is reused. An agent's
//! own lock is in its home, so it does not cover the private homes of several runs. But every
//! refresh goes through the proxy, which delays it until it holds a lock on the real login. If the
//! token was replaced in the meantime, the request carries a used token and the proxy rejects it.
//! The agent then finds the new token in its file.

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Weak;
use std::time::{Duration, Instant, SystemTime};

use super::home::Home;
use crate::config::Endpoint;

/// The hosts that hand out rotating tokens. None of them serves a model.
const TOKEN_HOSTS: [&str; 4] = [
    "platform.claude.com",
    "console.anthropic.com",
    "auth.openai.com",
    "chat.qwen.ai",
];
/// Claude Code's tokens, and the folder beside them that it makes while it refreshes. Taking that
/// lock too keeps us from clashing with the user's own sessions.
const CLAUDE_TOKEN_FILE: &str = ".credentials.json";
const CLAUDE_LOCK: &str = ".oauth_refresh.lock";
/// A `CLAUDE_LOCK` that has not been touched for this long was left by a dead process.
const STALE_LOCK_AGE: Duration = Duration::from_secs(60);

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_WAIT: Duration = Duration::from_secs(90);
/// The longest that a permit is held. A connection can stay open long after its refresh has failed.
const MAX_PERMIT_TIME: Duration = Duration::from_secs(30);
/// How long an agent may take from reading its token to connecting, and from hanging up to saving
/// the new one.
const AGENT_DELAY: Duration = Duration::from_secs(10);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RefreshError {
    #[error("another process has just refreshed it")]
    Superseded,
    #[error("another process is still refreshing it")]
    Busy,
}

/// The right to refresh the tokens of one home.
pub struct RefreshPermit {
    home: Weak<Home>,
    locks: Locks,
}

/// Waits until a connection to `endpoint` may be made. None means that it is not a refresh, and
/// needs no permit.
pub async fn acquire_permit(
    home: &Weak<Home>,
    endpoint: &Endpoint,
) -> Result<Option<RefreshPermit>, RefreshError> {
    let mut files = Vec::new();
    if let Some(home) = home.upgrade() {
        for file in home.token_files().iter() {
            files.push(file.real_path().to_owned());
        }
    }
    if files.is_empty() || !TOKEN_HOSTS.contains(&endpoint.host.as_str()) {
        return Ok(None);
    }

    let asked_at = Instant::now();
    let locks = loop {
        if let Some(locks) = Locks::try_take(&files) {
            break locks;
        }
        if asked_at.elapsed() > MAX_WAIT {
            return Err(RefreshError::Busy);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    };

    let Some(current) = home.upgrade() else {
        return Ok(None);
    };
    current.sync();
    let mut token_files = current.token_files();
    let was_just_rotated = token_files
        .iter()
        .filter_map(|file| file.rotated_at)
        .any(|rotated_at| rotated_at + AGENT_DELAY > asked_at);
    if was_just_rotated {
        return Err(RefreshError::Superseded);
    }

    for file in token_files.iter_mut() {
        file.is_refreshing = true;
    }
    Ok(Some(RefreshPermit {
        home: home.clone(),
        locks,
    }))
}

impl RefreshPermit {
    /// Runs `transfer` to its end, and gives up the permit as soon as the new tokens are saved.
    pub async fn hold_during<T>(self, transfer: impl Future<Output = T>) -> T {
        let mut transfer = pin!(transfer);
        tokio::select! {
            result = &mut transfer => {
                self.wait_until_saved(AGENT_DELAY).await;
                return result;
            }
            () = self.wait_until_saved(MAX_PERMIT_TIME) => {}
        }
        drop(self);
        transfer.await
    }

    async fn wait_until_saved(&self, timeout: Duration) {
        let started = Instant::now();
        let is_unsaved = || {
            self.home
                .upgrade()
                .is_some_and(|home| home.token_files().iter().all(|file| file.is_refreshing))
        };
        while is_unsaved() && started.elapsed() < timeout {
            self.locks.touch();
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

/// The locks on a login, released on drop. If we are killed, the kernel releases the folder locks
/// and the agent's lock goes stale.
#[derive(Default)]
struct Locks {
    /// The locked folders of the token files. The files cannot be locked, as renaming replaces
    /// them.
    folders: Vec<File>,
    agent_locks: Vec<PathBuf>,
}

impl Locks {
    /// Takes all the locks, or returns None if another process holds one. A lock that the file
    /// system cannot provide is skipped.
    fn try_take(files: &[PathBuf]) -> Option<Self> {
        let mut locks = Self::default();
        let folders: BTreeSet<&Path> = files.iter().filter_map(|file| file.parent()).collect();
        for path in folders {
            match lock_folder(path) {
                Ok(folder) => locks.folders.push(folder),
                Err(TryLockError::WouldBlock) => return None,
                Err(TryLockError::Error(error)) => {
                    tracing::warn!(path = %path.display(), %error, "cannot lock a login")
                }
            }
        }

        for file in files
            .iter()
            .filter(|file| file.ends_with(CLAUDE_TOKEN_FILE))
        {
            let path = file.with_file_name(CLAUDE_LOCK);
            match std::fs::create_dir(&path) {
                Ok(()) => locks.agent_locks.push(path),
                Err(error) if error.kind() == ErrorKind::AlreadyExists && !is_stale(&path) => {
                    return None;
                }
                Err(error) => {
                    tracing::warn!(path = %path.display(), %error, "cannot take the agent's lock")
                }
            }
        }
        Some(locks)
    }

    fn touch(&self) {
        for path in &self.agent_locks {
            if let Err(error) =
                File::open(path).and_then(|lock| lock.set_modified(SystemTime::now()))
            {
                tracing::debug!(path = %path.display(), %error, "cannot touch the agent's lock");
            }
        }
    }
}

impl Drop for Locks {
    fn drop(&mut self) {
        for path in &self.agent_locks {
            if let Err(error) = std::fs::remove_dir(path) {
                tracing::warn!(path = %path.display(), %error, "cannot release the agent's lock");
            }
        }
    }
}

fn lock_folder(path: &Path) -> Result<File, TryLockError> {
    let folder = File::open(path).map_err(TryLockError::Error)?;
    folder.try_lock()?;
    Ok(folder)
}

fn is_stale(lock: &Path) -> bool {
    let touched_at = lock.metadata().and_then(|metadata| metadata.modified());
    touched_at.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > STALE_LOCK_AGE))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use futures_util::FutureExt;

    use super::*;
    use crate::sandbox::LoginFile;
    use crate::sandbox::process::PrivateFolder;

    const PATH_IN_HOME: &str = ".claude/.credentials.json";

    /// The user's folder with a login in it, and the private homes of two runs.
    fn two_runs() -> (tempfile::TempDir, [Arc<Home>; 2]) {
        let folder = tempfile::tempdir().unwrap();
        let real = folder.path().join(CLAUDE_TOKEN_FILE);
        std::fs::write(&real, r#"{"refreshToken":"first"}"#).unwrap();
        let login = [LoginFile {
            real_path: real,
            path_in_home: PATH_IN_HOME,
            settings_keys: None,
        }];
        let new_home = || Home::create(PrivateFolder::new().unwrap(), &login, Vec::new()).unwrap();
        (folder, [new_home(), new_home()])
    }

    async fn request_permit(
        home: &Arc<Home>,
        host: &str,
    ) -> Result<Option<RefreshPermit>, RefreshError> {
        let endpoint = Endpoint {
            host: host.into(),
            port: 443,
        };
        acquire_permit(&Arc::downgrade(home), &endpoint).await
    }

    #[tokio::test]
    async fn a_second_refresh_waits_for_the_first_and_is_then_turned_away_with_the_new_token() {
        let (folder, [first, second]) = two_runs();
        let permit = request_permit(&first, TOKEN_HOSTS[0])
            .await
            .unwrap()
            .unwrap();
        assert!(folder.path().join(CLAUDE_LOCK).is_dir());
        let mut waiting = pin!(request_permit(&second, TOKEN_HOSTS[0]));
        assert!((&mut waiting).now_or_never().is_none());

        let refreshed = r#"{"refreshToken":"second"}"#;
        permit
            .hold_during(async {
                std::fs::write(first.path().join(PATH_IN_HOME), refreshed).unwrap()
            })
            .await;
        assert_eq!(waiting.await.err(), Some(RefreshError::Superseded));
        assert_eq!(
            std::fs::read_to_string(second.path().join(PATH_IN_HOME)).unwrap(),
            refreshed
        );
        assert!(!folder.path().join(CLAUDE_LOCK).exists());
    }

    #[tokio::test]
    async fn a_refresh_that_came_to_nothing_leaves_the_permit_to_the_next() {
        let (_folder, [first, second]) = two_runs();
        drop(request_permit(&first, TOKEN_HOSTS[0]).await);
        assert!(
            request_permit(&second, TOKEN_HOSTS[0])
                .await
                .unwrap()
                .is_some()
        );
    }

    #[tokio::test]
    async fn a_refresh_by_the_users_own_claude_is_waited_for_unless_it_has_died() {
        let (folder, [home, _]) = two_runs();
        let lock = folder.path().join(CLAUDE_LOCK);
        std::fs::create_dir(&lock).unwrap();
        let mut waiting = pin!(request_permit(&home, TOKEN_HOSTS[0]));
        assert!((&mut waiting).now_or_never().is_none());
        File::open(&lock)
            .unwrap()
            .set_modified(SystemTime::UNIX_EPOCH)
            .unwrap();
        assert!(waiting.await.unwrap().is_some());
    }

    #[tokio::test]
    async fn a_call_to_a_model_needs_no_permit() {
        let (_folder, [first, second]) = two_runs();
        let _permit = request_permit(&first, TOKEN_HOSTS[0]).await;
        assert!(
            request_permit(&second, "api.anthropic.com")
                .await
                .unwrap()
                .is_none()
        );
    }
}
