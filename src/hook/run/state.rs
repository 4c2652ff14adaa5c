//! What an agent's hook remembers about one work tree, from turn to turn.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::verdict::Verdict;
use crate::config::Folders;
use crate::git::Repo;
use crate::hook::files;
use crate::hook::registry::InstalledHook;
use crate::model::{Family, UserError};

/// The sessions of one work tree that are remembered.
const MAX_SESSIONS: usize = 20;
const MAX_SETTLED: usize = 50;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TreeState {
    /// When a hook was last installed, as far as this work tree knows.
    pub installed_at: i64,
    /// The latest commits whose history needs no further review.
    pub settled: Vec<String>,
    /// The last commit of the default branch that has been reviewed without a hole.
    pub reviewed: Option<String>,
    /// The base of a review of commits to the default branch that failed or was stopped. They stay
    /// due, however old they get.
    pub unfinished_base: Option<String>,
    pub last: Option<LastTurn>,
    sessions: Vec<Session>,
}

#[derive(Serialize, Deserialize)]
pub struct LastTurn {
    pub fingerprint: String,
    /// `None` if there was nothing to review.
    pub verdict: Option<Verdict>,
    /// The commit that is settled once the verdict is an all-clear.
    pub settles: Option<String>,
    /// Whether the commits change what the repository says about its reviews.
    pub changes_settings: bool,
    pub branch: Option<String>,
    pub author: Option<Family>,
}

/// One conversation with an agent.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    id: String,
    /// How often in a row the agent has been sent back.
    pub send_backs: usize,
    /// Whether the agent was allowed to stop the last time.
    pub has_stopped: bool,
    /// Whether the agent knows that a review did not finish, and none has finished since.
    pub knows_of_failure: bool,
}

impl TreeState {
    /// The file with the state of the work tree at `root`.
    pub fn path(folders: &Folders, root: &Path) -> PathBuf {
        let digest = Sha256::digest(root.as_os_str().as_encoded_bytes());
        files::folder(folders).join(format!("{}.json", hex::encode(&digest[..8])))
    }

    /// A new work tree need not review again what the main one has settled.
    pub fn load(folders: &Folders, repo: &Repo) -> Result<Self, UserError> {
        if let Some(state) = Self::read(folders, repo.root())? {
            return Ok(state);
        }
        let mut state = Self::default();
        if let Some(main_root) = repo.common_dir.parent()
            && repo.common_dir.ends_with(".git")
            && let Some(main) = Self::read(folders, main_root)?
        {
            state.settled = main.settled;
        }
        Ok(state)
    }

    /// A damaged state counts as none, since forgetting it only means that more is reviewed.
    fn read(folders: &Folders, root: &Path) -> Result<Option<Self>, UserError> {
        let Some(bytes) = files::read(&Self::path(folders, root))? else {
            return Ok(None);
        };
        match serde_json::from_slice(&bytes) {
            Ok(state) => Ok(Some(state)),
            Err(error) => {
                tracing::warn!(%error, "the hook's state is damaged, and begins anew");
                Ok(None)
            }
        }
    }

    pub fn session(&mut self, id: &str) -> &mut Session {
        let session = match self.sessions.iter().position(|session| session.id == id) {
            Some(position) => self.sessions.remove(position),
            None => Session {
                id: id.to_owned(),
                ..Session::default()
            },
        };
        self.sessions.truncate(MAX_SESSIONS - 1);
        self.sessions.insert(0, session);
        &mut self.sessions[0]
    }

    /// Takes in that the user has installed `hook`, maybe not for the first time.
    pub fn note_install(&mut self, hook: &InstalledHook) {
        // Installing again must not hide commits that have findings or were never reviewed. It is
        // only the way to adopt new settings.
        let adopts_settings = self.last.as_ref().is_some_and(|last| last.changes_settings);
        if self.installed_at == 0 {
            self.settled.extend(hook.start.clone());
        }
        if adopts_settings && let Some(start) = &hook.latest_start {
            self.settled.insert(0, start.clone());
        }
        // Other reviewers may run now.
        if let Some(last) = &mut self.last {
            last.fingerprint.clear();
        }
        self.installed_at = hook.installed_at;
    }

    /// Moves past the commits of the last turn, if nothing is left against them.
    pub fn settle(&mut self) {
        if let Some(last) = &self.last
            && let Some(commit) = &last.settles
            && !self.settled.contains(commit)
            && last
                .verdict
                .as_ref()
                .is_none_or(|verdict| verdict.is_all_clear)
        {
            self.settled.truncate(MAX_SETTLED - 1);
            self.settled.insert(0, commit.clone());
        }
    }
}
