//! Finds pull requests, and gathers all that a review of one needs.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::hosts::Connection;
use super::{ForgeError, Forges, Reference, Result, is_same_account, team};
use crate::model::{Project, Pull, PullHeading, PullId, Thread};

/// A push between the API's answer and the fetch makes the two differ for a moment.
const MOST_TRIES: u32 = 3;

pub struct Opened {
    pub pull: Pull,
    pub merge_base: String,
    /// In the clone that has its commits.
    pub folder: PathBuf,
}

impl Forges {
    /// The pull request that `reference` means. A number alone is looked for in each remote, and
    /// then where they were forked from.
    pub fn find(&self, reference: &Reference, cwd: &Path) -> Result<PullHeading> {
        let candidates = self.candidates(reference, cwd)?;
        let parent = |id: &PullId| {
            let repository = self
                .connect(&id.project)
                .ok()?
                .forge
                .about(&id.project)
                .ok()?
                .parent?;
            Some(
                Project {
                    repository,
                    ..id.project.clone()
                }
                .pull(id.number),
            )
        };
        let parents = candidates
            .iter()
            .filter(|_| reference.repository.is_none())
            .filter_map(parent);
        let mut missing = None;
        for id in candidates.iter().cloned().chain(parents) {
            match self.heading(&id) {
                Err(error @ ForgeError::NotFound { .. }) => missing = missing.or(Some(error)),
                found => return found,
            }
        }
        Err(missing.unwrap_or_else(|| ForgeError::NoRemote("there is no remote".into())))
    }

    /// One request, which costs no quota while nothing changes.
    pub fn heading(&self, id: &PullId) -> Result<PullHeading> {
        Ok(self.pull(id)?.heading)
    }

    /// Without issues, checks and threads.
    pub fn pull(&self, id: &PullId) -> Result<Pull> {
        self.connect(&id.project)?.pull(id)
    }

    /// The open pull requests of `project`, in one request for each page.
    pub fn list_open(&self, project: &Project) -> Result<Vec<PullHeading>> {
        let connection = self.connect(project)?;
        let name = format!("repository {}", project.repository);
        connection
            .forge
            .open_pulls(project)
            .map_err(|error| connection.naming(&name, error))
    }

    pub fn open(&self, id: &PullId, cwd: &Path) -> Result<Opened> {
        let (connection, mut tries) = (self.connect(&id.project)?, 1);
        let (pull, fetched) = loop {
            let pull = connection.pull(id)?;
            match self.fetch(&connection, &pull, cwd) {
                Err(ForgeError::WrongHead { .. }) if tries < MOST_TRIES => {
                    std::thread::sleep(Duration::from_millis(500) * tries)
                }
                fetched => break (pull, fetched?),
            }
            tries += 1;
        };
        let forge = &connection.forge;
        let (threads, issues, checks) = std::thread::scope(|scope| {
            let (issues, checks) = (
                scope.spawn(|| forge.issues(&pull)),
                scope.spawn(|| forge.checks(&pull)),
            );
            (
                self.threads(&connection, &pull),
                issues.join().ok().and_then(Result::ok),
                checks.join().ok().and_then(Result::ok),
            )
        });
        let is_mine = connection
            .viewer()
            .is_ok_and(|viewer| is_same_account(viewer, &pull.heading.author));
        let pull = Pull {
            is_mine,
            has_several_merge_bases: fetched.has_several_merge_bases,
            target: fetched.target,
            issues: issues.unwrap_or_default(),
            checks,
            threads: threads?,
            ..pull
        };
        Ok(Opened {
            pull,
            merge_base: fetched.merge_base,
            folder: fetched.repo.folder().to_owned(),
        })
    }

    pub(super) fn threads(&self, connection: &Connection, pull: &Pull) -> Result<Vec<Thread>> {
        let mut threads = connection.forge.threads(pull)?;
        team::sort_out(self, connection, pull, &mut threads)?;
        Ok(threads)
    }

    /// The repository of this clone whose pull requests are meant: a fork's are made against its
    /// parent.
    pub fn project_here(&self, cwd: &Path) -> Result<Project> {
        let project = self.projects_here(cwd)?.swap_remove(0);
        let forge = &self.connect(&project)?.forge;
        let parent = forge.about(&project)?.parent.filter(|_| {
            forge
                .open_pulls(&project)
                .is_ok_and(|pulls| pulls.is_empty())
        });
        Ok(parent.map_or(project.clone(), |repository| Project {
            repository,
            ..project
        }))
    }

    /// The open pull requests of `project`, each after whether it waits for the user's review.
    pub fn open_pulls(&self, project: &Project) -> Result<Vec<(bool, PullHeading)>> {
        self.with_whether_waiting(project, self.list_open(project)?)
    }

    pub fn with_whether_waiting(
        &self,
        project: &Project,
        pulls: Vec<PullHeading>,
    ) -> Result<Vec<(bool, PullHeading)>> {
        let connection = self.connect(project)?;
        let viewer = connection.viewer().unwrap_or_default();
        // Only a search knows the requests to the user's teams.
        let searched = Some(viewer)
            .filter(|name| !name.is_empty())
            .and_then(|name| connection.forge.waiting_for(name).ok())
            .unwrap_or_default();
        let waits = |pull: &PullHeading| {
            pull.reviewers
                .iter()
                .any(|name| is_same_account(name, viewer))
                || searched.iter().any(|found| found.id == pull.id)
        };
        Ok(pulls.into_iter().map(|pull| (waits(&pull), pull)).collect())
    }

    /// Those that wait for the user's review, on every forge that the user has a token for.
    pub fn waiting_anywhere(&self) -> Result<Vec<PullHeading>> {
        let connections = self
            .known()
            .into_iter()
            .map(|(host, kind)| self.connect_to(&host, kind))
            .collect::<Result<Vec<_>>>()?;
        let mut logged_in = connections
            .iter()
            .filter(|connection| connection.host.token.is_some())
            .peekable();
        if let (None, Some(first)) = (logged_in.peek(), connections.first()) {
            return Err(first.host.unauthorized());
        }
        let found = logged_in.map(|connection| connection.forge.waiting_for(connection.viewer()?));
        let whole = |pull: PullHeading| {
            if pull.head.is_empty() {
                self.heading(&pull.id)
            } else {
                Ok(pull)
            }
        };
        found
            .collect::<Result<Vec<_>>>()?
            .concat()
            .into_iter()
            .map(whole)
            .collect()
    }

    /// Fails unless there is a token for `project` that the forge accepts.
    pub fn check_login(&self, project: &Project) -> Result<()> {
        self.connect(project)?.viewer().map(drop)
    }
}

impl Connection {
    pub fn pull(&self, id: &PullId) -> Result<Pull> {
        let pull = self
            .forge
            .pull(id)
            .map_err(|error| self.naming(&id.to_string(), error))?;
        // These become arguments of git.
        let is_id = |commit: &String| {
            [40, 64].contains(&commit.len())
                && commit.bytes().all(|digit| digit.is_ascii_hexdigit())
        };
        match is_id(&pull.heading.head) && (pull.target.is_empty() || is_id(&pull.target)) {
            true => Ok(pull),
            false => Err(ForgeError::Unexpected {
                host: self.host.name.clone(),
                what: format!("no commits for {id}"),
            }),
        }
    }

    fn naming(&self, what: &str, error: ForgeError) -> ForgeError {
        if matches!(error, ForgeError::NotFound { .. }) {
            self.host.not_found(what)
        } else {
            error
        }
    }
}
