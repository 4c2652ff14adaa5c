//! Finds and lists pull requests, and gathers all that a review of one needs.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::thread::ScopedJoinHandle;
use std::time::Duration;

use super::connection::Connection;
use super::fetch::Fetched;
use super::reference::PullReference;
use super::{ForgeError, Forges, Result, is_same_account};
use crate::model::{Project, Pull, PullId, PullSummary};

/// How many pull requests that ask for no review are listed for one host. Each can take a request.
const MAX_FOLLOWED_PULLS: usize = 30;
const MAX_FETCH_TRIES: u32 = 3;
/// The wait before the next fetch, which is multiplied by the number of tries so far.
const FETCH_RETRY_DELAY: Duration = Duration::from_millis(500);

/// A pull request that is ready to be reviewed.
pub struct OpenedPull {
    pub pull: Pull,
    pub merge_base: String,
    /// A folder in the clone that has its commits.
    pub folder: PathBuf,
}

impl Forges {
    /// The pull request that `reference` means. A number alone is looked for in each remote, and
    /// then in the repositories that those were forked from.
    pub fn find(&self, reference: &PullReference, cwd: &Path) -> Result<PullSummary> {
        let candidates = self.candidates(reference, cwd)?;
        let possible_forks = if reference.repository.is_none() {
            &candidates[..]
        } else {
            &[]
        };
        // This is lazy, so the forge is asked for a parent only when no candidate was found.
        let in_parents = possible_forks
            .iter()
            .filter_map(|id| self.same_number_in_parent(id));
        let mut first_error = None;
        for id in candidates.iter().cloned().chain(in_parents) {
            match self.pull_summary(&id) {
                Err(error @ ForgeError::NotFound { .. }) => {
                    first_error.get_or_insert(error);
                }
                result => return result,
            }
        }
        Err(first_error.unwrap_or_else(|| ForgeError::NoRemote("there is no remote".into())))
    }

    /// If the repository of `id` is a fork, returns the pull request with that number in its
    /// parent.
    fn same_number_in_parent(&self, id: &PullId) -> Option<PullId> {
        let info = self
            .connect(&id.project)
            .and_then(|connection| connection.forge.repository(&id.project))
            .inspect_err(|error| tracing::debug!(%error, "cannot tell whether it is a fork"))
            .ok()?;
        let parent = Project {
            repository: info.parent?,
            ..id.project.clone()
        };
        Some(parent.pull(id.number))
    }

    /// Reads the summary of a pull request. This takes one request, which does not count against
    /// the rate limit if nothing has changed.
    pub fn pull_summary(&self, id: &PullId) -> Result<PullSummary> {
        Ok(self.pull(id)?.summary)
    }

    /// The pull request without its issues, checks and threads.
    pub fn pull(&self, id: &PullId) -> Result<Pull> {
        self.connect(&id.project)?.pull(id)
    }

    /// The open pull requests of `project`. Takes one request for each page.
    pub fn list_open(&self, project: &Project) -> Result<Vec<PullSummary>> {
        self.connect(project)?.open_pulls(project)
    }

    /// Fetches the commits of a pull request, and reads its issues, checks and threads.
    pub fn open(&self, id: &PullId, cwd: &Path) -> Result<OpenedPull> {
        let mut opened = self.open_diff(id, cwd)?;
        self.read_details(&mut opened.pull)?;
        Ok(opened)
    }

    /// Fetches only what it takes to show the diff. [`Self::read_details`] reads the rest.
    pub fn open_diff(&self, id: &PullId, cwd: &Path) -> Result<OpenedPull> {
        let connection = self.connect(&id.project)?;
        let (mut pull, fetched) = self.read_and_fetch(&connection, id, cwd)?;
        if let Ok(viewer) = connection.viewer() {
            pull.is_mine = is_same_account(viewer, &pull.summary.author);
            pull.conversation.viewer = Some(viewer.into());
        }
        pull.has_several_merge_bases = fetched.has_several_merge_bases;
        pull.target = fetched.target;
        pull.lacks_details = true;
        Ok(OpenedPull {
            pull,
            merge_base: fetched.merge_base,
            folder: fetched.repo.folder().to_owned(),
        })
    }

    /// Fills in the issues, checks and threads of `pull`.
    pub fn read_details(&self, pull: &mut Pull) -> Result<()> {
        let connection = self.connect(&pull.summary.id.project)?;
        let (threads, issues, checks) = std::thread::scope(|scope| {
            let pull = &*pull;
            let issues = scope.spawn(|| connection.forge.issues(pull));
            let checks = scope.spawn(|| connection.forge.checks(pull));
            let threads = self.threads(&connection, pull);
            (
                threads,
                join_optional(issues, "issues"),
                join_optional(checks, "checks"),
            )
        });
        pull.issues = issues.unwrap_or_default();
        pull.checks = checks;
        pull.threads = threads?;
        pull.lacks_details = false;
        Ok(())
    }

    /// Reads the pull request from the API, and fetches its commits. A push between the two steps
    /// makes them disagree, in which case both are retried.
    fn read_and_fetch(
        &self,
        connection: &Connection,
        id: &PullId,
        cwd: &Path,
    ) -> Result<(Pull, Fetched)> {
        let mut tries = 1;
        loop {
            let pull = connection.pull(id)?;
            match self.fetch(connection, &pull, cwd) {
                Ok(fetched) => return Ok((pull, fetched)),
                Err(ForgeError::WrongHead { .. }) if tries < MAX_FETCH_TRIES => {
                    std::thread::sleep(FETCH_RETRY_DELAY * tries);
                    tries += 1;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Returns the repository whose pull requests the user means in the clone at `cwd`. If that is
    /// a fork without open pull requests, returns its parent instead.
    pub fn default_project(&self, cwd: &Path) -> Result<Project> {
        let mut project = self.projects_of_clone(cwd)?.swap_remove(0);
        let connection = self.connect(&project)?;
        if let Some(parent) = connection.forge.repository(&project)?.parent
            && connection
                .forge
                .open_pulls(&project)
                .is_ok_and(|pulls| pulls.is_empty())
        {
            project.repository = parent;
        }
        Ok(project)
    }

    /// The open pull requests of `project`, each with whether it waits for the user's review.
    pub fn open_pulls(&self, project: &Project) -> Result<Vec<(bool, PullSummary)>> {
        self.flag_review_requests(project, self.list_open(project)?)
    }

    /// Pairs each of `pulls` with whether it waits for the user's review.
    pub fn flag_review_requests(
        &self,
        project: &Project,
        pulls: Vec<PullSummary>,
    ) -> Result<Vec<(bool, PullSummary)>> {
        let connection = self.connect(project)?;
        // Without a login there is no viewer.
        let viewer = connection.viewer().unwrap_or_default();
        // Only a search finds the requests that were made to the user's teams.
        let mut searched = Vec::new();
        if !viewer.is_empty() {
            match connection.forge.review_requests(viewer) {
                Ok(found) => searched = found,
                Err(error) => tracing::debug!(%error, "cannot search for review requests"),
            }
        }
        let is_waiting = |pull: &PullSummary| {
            pull.reviewers
                .iter()
                .any(|name| is_same_account(name, viewer))
                || searched.iter().any(|found| found.id == pull.id)
        };
        Ok(pulls
            .into_iter()
            .map(|pull| (is_waiting(&pull), pull))
            .collect())
    }

    /// The user's pull requests, and those that they review, on every forge that has a token. Each
    /// comes with whether it waits for their review.
    pub fn pulls_of_user(&self) -> Result<Vec<(bool, PullSummary)>> {
        let mut connections = Vec::new();
        for (host, kind) in self.known_hosts() {
            connections.push(self.connect_to_host(&host, kind)?);
        }
        if !connections.iter().any(|connection| connection.has_token())
            && let Some(likeliest) = connections.first()
        {
            return Err(likeliest.host.unauthorized());
        }
        let mut pulls: Vec<(bool, PullSummary)> = Vec::new();
        for connection in connections
            .iter()
            .filter(|connection| connection.has_token())
        {
            let viewer = connection.viewer()?;
            for pull in connection.forge.review_requests(viewer)? {
                pulls.push((true, pull));
            }
            let mut followed = connection.forge.followed_pulls(viewer)?;
            followed.sort_by_key(|pull| Reverse(pull.updated_at));
            for pull in followed.into_iter().take(MAX_FOLLOWED_PULLS) {
                if pulls.iter().all(|(_, listed)| listed.id != pull.id) {
                    pulls.push((false, pull));
                }
            }
        }
        for (_, pull) in &mut pulls {
            // GitHub's search leaves out the commits.
            if pull.head.is_empty() {
                *pull = self.pull_summary(&pull.id)?;
            }
        }
        Ok(pulls)
    }

    pub fn has_token(&self, project: &Project) -> bool {
        self.connect(project)
            .is_ok_and(|connection| connection.has_token())
    }

    /// Fails unless there is a token for `project` that the forge accepts.
    pub fn check_login(&self, project: &Project) -> Result<()> {
        self.connect(project)?.viewer()?;
        Ok(())
    }
}

/// Waits for an optional request. If it failed, logs the error and returns None.
fn join_optional<T>(request: ScopedJoinHandle<'_, Result<T>>, what: &str) -> Option<T> {
    request
        .join()
        .ok()?
        .inspect_err(|error| tracing::debug!(%error, "cannot read the pull request's {what}"))
        .ok()
}
