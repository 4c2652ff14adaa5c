//! Fetches the commits of a pull request, into the user's clone or else into one of our own.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use url::Url;

use super::connection::Connection;
use super::{ForgeError, Forges, Result};
use crate::git::{Credentials, FetchSource, GitError, Repo};
use crate::model::{Project, Pull, PullState};

/// How much history a new clone starts with.
const INITIAL_DEPTH: &str = "--depth=64";
/// More history is fetched in these steps, until the merge base is certain.
const DEEPENING_STEPS: [&str; 3] = ["--deepen=256", "--deepen=4096", "--unshallow"];
const UPDATE_SHALLOW: &str = "--update-shallow";

/// A repository that has the commits of a pull request.
pub struct Fetched {
    pub repo: Repo,
    /// The commit that the pull request is to be merged into.
    pub target: String,
    pub merge_base: String,
    pub has_several_merge_bases: bool,
}

impl Forges {
    /// The folder of our own clone of `project`.
    fn clone_folder(&self, project: &Project) -> PathBuf {
        self.clones_folder
            .join(project.key().replace(':', "_") + ".git")
    }

    /// Returns the folder of our own clone, after fetching the pull request if `commits` are
    /// missing.
    #[cfg(feature = "workers")]
    pub fn clone_with_commits(
        &self,
        id: &crate::model::PullId,
        commits: [&str; 2],
    ) -> Result<PathBuf> {
        let folder = self.clone_folder(&id.project);
        let has_commits = {
            // While a fetch is under way, a commit can be there before its files are.
            let _lock = lock_clone(&folder).map_err(GitError::from)?;
            Repo::discover(&folder).is_ok_and(|repo| {
                commits
                    .iter()
                    .all(|commit| repo.commit_id(commit).is_some())
            })
        };
        if !has_commits {
            let connection = self.connect(&id.project)?;
            self.fetch(&connection, &connection.pull(id)?, Path::new("/"))?;
        }
        Ok(folder)
    }

    /// Returns the merge base of `pull` and the current tip of its target branch. Also records in
    /// `pull` whether there are several merge bases.
    pub fn merge_base(&self, pull: &mut Pull, cwd: &Path) -> Result<String> {
        let connection = self.connect(&pull.summary.id.project)?;
        let fetched = self.fetch(&connection, pull, cwd)?;
        pull.has_several_merge_bases = fetched.has_several_merge_bases;
        Ok(fetched.merge_base)
    }

    /// Brings these branches into our own clone with one fetch. Returns the clone, and the commit
    /// that each branch is at.
    pub fn fetch_branches(
        &self,
        project: &Project,
        branches: &BTreeSet<&str>,
    ) -> Result<(Repo, BTreeMap<String, String>)> {
        let connection = self.connect(project)?;
        let folder = self.clone_folder(project);
        let _lock = lock_clone(&folder).map_err(GitError::from)?;
        let repo = Repo::open_or_init_bare(&folder)?;

        // The local refs are numbered, because the leftover ref of a deleted branch `a` would
        // conflict with a later branch `a/b`.
        let local_ref = |index: usize| format!("refs/swisscheese/branches/{index}");
        let refspecs: Vec<String> = branches
            .iter()
            .enumerate()
            .map(|(index, branch)| format!("+refs/heads/{branch}:{}", local_ref(index)))
            .collect();
        let depth = if repo.has_refs() {
            UPDATE_SHALLOW
        } else {
            INITIAL_DEPTH
        };
        let fetch = |refspecs: &[String]| {
            fetch_with_token(&connection, project, &repo, refspecs, Some(depth))
        };

        let has_fetched_all = fetch(&refspecs).is_ok();
        let mut tips = BTreeMap::new();
        for (index, branch) in branches.iter().enumerate() {
            // One deleted branch fails the whole fetch, so each is then fetched by itself.
            if !has_fetched_all && let Err(error) = fetch(&refspecs[index..=index]) {
                tracing::warn!(
                    repository = project.key(),
                    branch,
                    %error,
                    "cannot fetch a target branch"
                );
                continue;
            }
            if let Some(tip) = repo.commit_id(&local_ref(index)) {
                tips.insert(branch.to_string(), tip);
            }
        }
        Ok((repo, tips))
    }

    pub(super) fn fetch(
        &self,
        connection: &Connection,
        pull: &Pull,
        cwd: &Path,
    ) -> Result<Fetched> {
        let id = &pull.summary.id;
        let users_clone = self.users_clone(&id.project, cwd);
        let folder = self.clone_folder(&id.project);
        let _lock = lock_clone(&folder).map_err(GitError::from)?;
        let (repo, remote) = match users_clone {
            Some(found) => found,
            None => (Repo::open_or_init_bare(&folder)?, None),
        };
        let depth = if repo.has_refs() {
            None
        } else {
            Some(INITIAL_DEPTH)
        };

        (self.notify)(&format!("Fetching {id} from {}", id.project.host));
        let mut fetcher = Fetcher {
            connection,
            pull,
            repo,
            remote,
            refspecs: Vec::new(),
        };
        fetcher.fetch_head_and_target(depth)?;
        fetcher.check_head()?;
        fetcher.find_merge_base()
    }

    /// The clone at `cwd` if it refers to `project`, and the remote to fetch through if it has one.
    fn users_clone(&self, project: &Project, cwd: &Path) -> Option<(Repo, Option<String>)> {
        let repo = Repo::discover(cwd).ok()?;
        let mut remotes = self.forge_remotes(&repo);
        remotes.retain(|remote| remote.project.key() == project.key());
        if remotes.is_empty() {
            return None;
        }
        let remote = remotes.into_iter().find_map(|remote| remote.name);
        Some((repo, remote))
    }
}

/// Locks a clone until the file is dropped. Two fetches into one repository can fail each other.
fn lock_clone(folder: &Path) -> std::io::Result<File> {
    let parent = folder.parent().unwrap_or(folder);
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(parent)?;
    let file = File::create(folder.with_extension("lock"))?;
    file.lock()?;
    Ok(file)
}

/// Fetches one pull request into one repository.
struct Fetcher<'a> {
    connection: &'a Connection,
    pull: &'a Pull,
    repo: Repo,
    /// The user's remote for the project, until a fetch through it fails.
    remote: Option<String>,
    refspecs: Vec<String>,
}

impl Fetcher<'_> {
    /// Returns our local ref for `name`, which is "head" or "target". These refs also keep git from
    /// garbage-collecting the commits of a run that may be reopened.
    fn local_ref(&self, name: &str) -> String {
        format!("refs/swisscheese/{}/{name}", self.pull.summary.id.number)
    }

    /// Tries each way to name the head and the target, and keeps the refspecs that work.
    fn fetch_head_and_target(&mut self, depth: Option<&str>) -> Result<()> {
        let pull = self.pull;
        let mut heads = vec![self.connection.forge.head_ref(&pull.summary.id)];
        let mut targets = vec![format!("refs/heads/{}", pull.summary.target_branch)];
        if pull.summary.state != PullState::Open {
            // GitLab deletes its ref for the head after two weeks.
            heads.push(pull.summary.head.clone());
            // After a merge the target branch contains the head, and it may be gone too.
            targets.insert(0, pull.target.clone());
        }

        let mut result = Ok(());
        for head in &heads {
            for target in &targets {
                self.refspecs = vec![
                    format!("+{head}:{}", self.local_ref("head")),
                    format!("+{target}:{}", self.local_ref("target")),
                ];
                let depth = match depth {
                    None if self.repo.is_shallow() => Some(UPDATE_SHALLOW),
                    depth => depth,
                };
                result = self.fetch(depth);
                if result.is_ok() {
                    return result;
                }
            }
        }
        match result {
            Err(ForgeError::Fetch { source, .. }) if source.is_missing_on_remote() => {
                Err(self.name_what_is_gone(&heads))
            }
            result => result,
        }
    }

    /// Finds out whether the forge lacks the head or the target. Git names only the first that it
    /// misses, so each of `heads` is fetched by itself.
    fn name_what_is_gone(&mut self, heads: &[String]) -> ForgeError {
        let summary = &self.pull.summary;
        let depth = if self.repo.has_refs() {
            UPDATE_SHALLOW
        } else {
            INITIAL_DEPTH
        };
        for head in heads {
            self.refspecs = vec![format!("+{head}:{}", self.local_ref("head"))];
            match self.fetch(Some(depth)) {
                Ok(()) => {
                    return ForgeError::TargetBranchGone {
                        pull: summary.id.clone(),
                        branch: summary.target_branch.clone(),
                    };
                }
                Err(ForgeError::Fetch { source, .. }) if source.is_missing_on_remote() => {}
                Err(error) => return error,
            }
        }
        ForgeError::HeadGone {
            pull: summary.id.clone(),
            head: summary.head.clone(),
        }
    }

    /// Fails unless the head that git fetched is the one that the API reported.
    fn check_head(&self) -> Result<()> {
        let summary = &self.pull.summary;
        if self.repo.commit_id(&self.local_ref("head")).as_ref() == Some(&summary.head) {
            return Ok(());
        }
        Err(ForgeError::WrongHead {
            pull: summary.id.clone(),
            head: summary.head.clone(),
        })
    }

    /// Fetches more history until the merge base is certain.
    fn find_merge_base(mut self) -> Result<Fetched> {
        let pull = self.pull;
        let head = &pull.summary.head;
        let target_revision = if pull.summary.state == PullState::Open {
            self.local_ref("target")
        } else {
            pull.target.clone()
        };
        let no_merge_base = || ForgeError::NoMergeBase(pull.summary.id.clone());
        let mut steps = DEEPENING_STEPS.into_iter();
        loop {
            if let Some(target) = self.repo.commit_id(&target_revision)
                && let Some(merge_base) = self.repo.reliable_merge_base(head, &target)
            {
                // The diff would be empty, and so would pass any check.
                if merge_base == *head {
                    return Err(no_merge_base());
                }
                return Ok(Fetched {
                    has_several_merge_bases: self.repo.has_several_merge_bases(head, &target),
                    repo: self.repo,
                    target,
                    merge_base,
                });
            }
            match steps.next() {
                Some(step) if self.repo.is_shallow() => self.fetch(Some(step))?,
                _ => return Err(no_merge_base()),
            }
        }
    }

    /// Fetches through the user's remote, as they have set it up. If that fails, uses the token.
    fn fetch(&mut self, depth: Option<&str>) -> Result<()> {
        if let Some(remote) = &self.remote {
            let source = FetchSource {
                remote,
                credentials: None,
            };
            if self.repo.fetch(source, &self.refspecs, depth).is_ok() {
                return Ok(());
            }
            // Git's message is left out, since it can quote a URL with a password.
            tracing::debug!(
                remote,
                "cannot fetch through the remote, so the token is tried"
            );
            self.remote = None;
        }
        let id = &self.pull.summary.id;
        match fetch_with_token(
            self.connection,
            &id.project,
            &self.repo,
            &self.refspecs,
            depth,
        ) {
            Err(ForgeError::Git(source)) => Err(ForgeError::Fetch {
                pull: id.clone(),
                source,
            }),
            result => result,
        }
    }
}

/// Fetches from the address that the forge gives for `project`.
fn fetch_with_token(
    connection: &Connection,
    project: &Project,
    repo: &Repo,
    refspecs: &[String],
    depth: Option<&str>,
) -> Result<()> {
    let host = &connection.host;
    let url = match Url::parse(&connection.forge.repository(project)?.clone_url) {
        Ok(url) if url.scheme().starts_with("http") => url,
        _ => return Err(host.unexpected("no address to clone from")),
    };
    let origin = url.origin().ascii_serialization();
    let token = match &host.token {
        Some(token) if host.may_send_token_to(&url) => Some(token.value()),
        _ => None,
    };
    let source = FetchSource {
        remote: url.as_str(),
        credentials: token.as_deref().map(|token| Credentials {
            origin: &origin,
            token,
        }),
    };
    Ok(repo.fetch(source, refspecs, depth)?)
}
