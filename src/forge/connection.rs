//! A client for one host, with the name of the token's account, which is asked for only once.

use std::sync::OnceLock;
use std::time::Instant;

use super::api::Forge;
use super::http::{Host, Notify};
use super::{ForgeError, Result, platform_for};
use crate::model::{Project, Pull, PullId, PullSummary};

pub struct Connection {
    pub host: Host,
    pub forge: Box<dyn Forge>,
    viewer: OnceLock<String>,
    /// When the connection's token has to be replaced.
    expires_at: Option<Instant>,
}

impl Connection {
    pub fn new(host: Host, notify: Notify, expires_at: Option<Instant>) -> Result<Self> {
        let forge = platform_for(host.kind).connect(host.clone(), notify)?;
        Ok(Self {
            host,
            forge,
            viewer: OnceLock::new(),
            expires_at,
        })
    }

    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|time| Instant::now() >= time)
    }

    pub fn has_token(&self) -> bool {
        self.host.token.is_some()
    }

    /// The name of the account that the token belongs to.
    pub fn viewer(&self) -> Result<&str> {
        if !self.has_token() {
            return Err(self.host.unauthorized());
        }
        if let Some(name) = self.viewer.get() {
            return Ok(name);
        }
        let name = self.forge.viewer()?;
        Ok(self.viewer.get_or_init(|| name))
    }

    /// The pull request without its issues, checks and threads.
    pub fn pull(&self, id: &PullId) -> Result<Pull> {
        let pull = self
            .forge
            .pull(id)
            .map_err(|error| self.name_if_not_found(error, &id.to_string()))?;
        if pull.summary.head.is_empty() {
            return Err(ForgeError::NoCommits {
                pull: id.clone(),
                branch: pull.source_branch,
            });
        }
        // These become arguments of git, so they must be nothing but commit ids.
        let has_valid_target = pull.target.is_empty() || is_commit_id(&pull.target);
        if !is_commit_id(&pull.summary.head) || !has_valid_target {
            return Err(self.host.unexpected(&format!("no commits for {id}")));
        }
        Ok(pull)
    }

    pub fn open_pulls(&self, project: &Project) -> Result<Vec<PullSummary>> {
        let name = format!("repository {}", project.repository);
        self.forge
            .open_pulls(project)
            .map_err(|error| self.name_if_not_found(error, &name))
    }

    /// Rewrites a "not found" error to name `what` the user asked for, instead of an API path.
    fn name_if_not_found(&self, error: ForgeError, what: &str) -> ForgeError {
        match error {
            ForgeError::NotFound { .. } => self.host.not_found(what),
            error => error,
        }
    }
}

/// Whether `text` is a whole SHA-1 or SHA-256 id.
fn is_commit_id(text: &str) -> bool {
    const SHA1_HEX_LENGTH: usize = 40;
    const SHA256_HEX_LENGTH: usize = 64;
    matches!(text.len(), SHA1_HEX_LENGTH | SHA256_HEX_LENGTH)
        && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}
