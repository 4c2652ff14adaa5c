//! Lets only one process refresh a rotating token at a time.
//!
//! Such a token works once, and a vendor may end the whole login when it sees one twice. An agent's
//! own lock is in its home, and so does not span the private homes of several runs. But every
//! refresh passes the proxy, which holds it back until it has a lock on the real login. If the
//! token was replaced meanwhile, the request carries a spent one and is turned away. The agent then
//! finds the new token in its file.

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
/// lock too keeps us in turn with the user's own sessions.
const CLAUDE_TOKENS: &str = ".credentials.json";
const CLAUDE_LOCK: &str = ".oauth_refresh.lock";
/// A lock of that kind which has not been touched for so long was left by a process that died.
const STALE_LOCK_AGE: Duration = Duration::from_secs(60);

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_WAIT: Duration = Duration::from_secs(90);
/// A connection can stay open long after its refresh has failed.
const MAX_TURN: Duration = Duration::from_secs(30);
/// How long an agent may take from reading its token to connecting, and from hanging up to saving
/// the new one.
const AGENT_DELAY: Duration = Duration::from_secs(10);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("another process has just refreshed it")]
    Superseded,
    #[error("another process is still refreshing it")]
    Busy,
}

/// The right to refresh the tokens of one home.
pub struct Turn {
    home: Weak<Home>,
    locks: Locks,
}

/// Waits until a connection to `endpoint` may be made. None means that it is no refresh, and needs
/// no turn.
pub async fn wait_for_turn(
    home: &Weak<Home>,
    endpoint: &Endpoint,
) -> Result<Option<Turn>, Refusal> {
    let files: Vec<PathBuf> = match home.upgrade() {
        Some(home) => home
            .tokens()
            .iter()
            .map(|tokens| tokens.real().to_owned())
            .collect(),
        None => Vec::new(),
    };
    if files.is_empty() || !TOKEN_HOSTS.contains(&endpoint.host.as_str()) {
        return Ok(None);
    }
    let asked_at = Instant::now();
    let locks = loop {
        if let Some(locks) = Locks::try_take(&files) {
            break locks;
        }
        if asked_at.elapsed() > MAX_WAIT {
            return Err(Refusal::Busy);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    };
    let Some(current) = home.upgrade() else {
        return Ok(None);
    };
    current.sync();
    let mut all_tokens = current.tokens();
    if all_tokens
        .iter()
        .filter_map(|tokens| tokens.rotated_at)
        .any(|rotated_at| rotated_at + AGENT_DELAY > asked_at)
    {
        return Err(Refusal::Superseded);
    }
    for tokens in all_tokens.iter_mut() {
        tokens.is_refreshing = true;
    }
    Ok(Some(Turn {
        home: home.clone(),
        locks,
    }))
}

impl Turn {
    /// Runs `transfer` to its end, and gives up the turn as soon as the new tokens are saved.
    pub async fn hold_during<T>(self, transfer: impl Future<Output = T>) -> T {
        let mut transfer = pin!(transfer);
        tokio::select! {
            result = &mut transfer => {
                self.wait_until_saved(AGENT_DELAY).await;
                return result;
            }
            () = self.wait_until_saved(MAX_TURN) => {}
        }
        drop(self);
        transfer.await
    }

    async fn wait_until_saved(&self, longest: Duration) {
        let started = Instant::now();
        let is_unsaved = || {
            self.home
                .upgrade()
                .is_some_and(|home| home.tokens().iter().all(|it| it.is_refreshing))
        };
        while is_unsaved() && started.elapsed() < longest {
            self.locks.keep_fresh();
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

/// Dropping it releases them. The kernel does the same if we are killed, and the agent's lock then
/// goes stale.
#[derive(Default)]
struct Locks {
    /// The folders of the files, since the files themselves are replaced by renaming.
    folders: Vec<File>,
    agents_own: Vec<PathBuf>,
}

impl Locks {
    /// None while another process has one of them. A lock that the file system cannot give is done
    /// without.
    fn try_take(files: &[PathBuf]) -> Option<Self> {
        let mut locks = Self::default();
        for path in files
            .iter()
            .filter_map(|file| file.parent())
            .collect::<BTreeSet<_>>()
        {
            let locked = File::open(path)
                .map_err(TryLockError::Error)
                .and_then(|folder| {
                    folder.try_lock()?;
                    Ok(folder)
                });
            match locked {
                Ok(folder) => locks.folders.push(folder),
                Err(TryLockError::WouldBlock) => return None,
                Err(TryLockError::Error(error)) => {
                    tracing::warn!(path = %path.display(), %error, "cannot lock a login")
                }
            }
        }
        for file in files.iter().filter(|file| file.ends_with(CLAUDE_TOKENS)) {
            let path = file.with_file_name(CLAUDE_LOCK);
            match std::fs::create_dir(&path) {
                Ok(()) => locks.agents_own.push(path),
                Err(error) if error.kind() == ErrorKind::AlreadyExists && !is_stale(&path) => {
                    return None;
                }
                Err(error) => {
                    tracing::warn!(path = %path.display(), %error, "cannot take the agent's own lock")
                }
            }
        }
        Some(locks)
    }

    fn keep_fresh(&self) {
        for path in &self.agents_own {
            if let Err(error) =
                File::open(path).and_then(|lock| lock.set_modified(SystemTime::now()))
            {
                tracing::debug!(path = %path.display(), %error, "cannot touch the agent's own lock");
            }
        }
    }
}

impl Drop for Locks {
    fn drop(&mut self) {
        for path in &self.agents_own {
            if let Err(error) = std::fs::remove_dir(path) {
                tracing::warn!(path = %path.display(), %error, "cannot release the agent's own lock");
            }
        }
    }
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

    const PLACE: &str = ".claude/.credentials.json";

    /// The user's folder with a login in it, and the private homes of two runs.
    fn two_runs() -> (tempfile::TempDir, [Arc<Home>; 2]) {
        let folder = tempfile::tempdir().unwrap();
        let real = folder.path().join(CLAUDE_TOKENS);
        std::fs::write(&real, r#"{"refreshToken":"first"}"#).unwrap();
        let login = [LoginFile {
            real,
            place: PLACE,
            settings: None,
        }];
        (
            folder,
            [(); 2]
                .map(|()| Home::furnish(tempfile::tempdir().unwrap(), &login, Vec::new()).unwrap()),
        )
    }

    async fn ask(home: &Arc<Home>, host: &str) -> Result<Option<Turn>, Refusal> {
        wait_for_turn(
            &Arc::downgrade(home),
            &Endpoint {
                host: host.into(),
                port: 443,
            },
        )
        .await
    }

    #[tokio::test]
    async fn a_second_refresh_waits_for_the_first_and_is_then_turned_away_with_the_new_token() {
        let (folder, [first, second]) = two_runs();
        let turn = ask(&first, TOKEN_HOSTS[0]).await.unwrap().unwrap();
        assert!(folder.path().join(CLAUDE_LOCK).is_dir());
        let mut waiting = pin!(ask(&second, TOKEN_HOSTS[0]));
        assert!((&mut waiting).now_or_never().is_none());

        let refreshed = r#"{"refreshToken":"second"}"#;
        turn.hold_during(async { std::fs::write(first.path().join(PLACE), refreshed).unwrap() })
            .await;
        assert_eq!(waiting.await.err(), Some(Refusal::Superseded));
        assert_eq!(
            std::fs::read_to_string(second.path().join(PLACE)).unwrap(),
            refreshed
        );
        assert!(!folder.path().join(CLAUDE_LOCK).exists());
    }

    #[tokio::test]
    async fn a_refresh_that_came_to_nothing_leaves_the_turn_to_the_next() {
        let (_folder, [first, second]) = two_runs();
        drop(ask(&first, TOKEN_HOSTS[0]).await);
        assert!(ask(&second, TOKEN_HOSTS[0]).await.unwrap().is_some());
    }

    #[tokio::test]
    async fn a_refresh_by_the_users_own_claude_is_waited_for_unless_it_has_died() {
        let (folder, [home, _]) = two_runs();
        let lock = folder.path().join(CLAUDE_LOCK);
        std::fs::create_dir(&lock).unwrap();
        let mut waiting = pin!(ask(&home, TOKEN_HOSTS[0]));
        assert!((&mut waiting).now_or_never().is_none());
        File::open(&lock)
            .unwrap()
            .set_modified(SystemTime::UNIX_EPOCH)
            .unwrap();
        assert!(waiting.await.unwrap().is_some());
    }

    #[tokio::test]
    async fn a_call_to_a_model_needs_no_turn() {
        let (_folder, [first, second]) = two_runs();
        let _turn = ask(&first, TOKEN_HOSTS[0]).await;
        assert!(ask(&second, "api.anthropic.com").await.unwrap().is_none());
    }
}
