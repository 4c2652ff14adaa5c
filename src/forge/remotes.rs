//! Works out which repository on which forge the user means, from what they have typed and the
//! remotes of their clone.

use std::path::Path;
use std::process::{Command, Stdio};

use super::reference::{PullReference, RemoteUrl, parse_host_and_repository, parse_repository};
use super::{ForgeError, Forges, Result};
use crate::git::Repo;
use crate::model::{ForgeKind, Project, PullId};

/// The remote names to prefer, best first, as `gh` does.
const PREFERRED_REMOTES: [&str; 4] = ["upstream", "github", "gitlab", "origin"];
/// In a clone with a remote on a forge, a shorter run of digits is read as a pull request number
/// and not as a commit id.
const MIN_COMMIT_ID_LENGTH: usize = 7;

/// A repository on a forge that a clone refers to.
pub struct ForgeRemote {
    /// The name of the git remote to fetch from. None for a repository that is known only because
    /// `gh repo set-default` recorded it on another repository's remote.
    pub name: Option<String>,
    pub project: Project,
}

impl Forges {
    /// Reads a TARGET as a pull request, unless it is a revision in the clone at `cwd`.
    pub fn parse_reference(&self, text: &str, cwd: &Path) -> Option<PullReference> {
        let reference = PullReference::parse(text)?;
        if let Ok(repo) = Repo::discover(cwd)
            && self.means_revision(text, &repo)
        {
            return None;
        }
        Some(reference)
    }

    /// Whether `text`, which looks like a pull request, should be read as a revision instead.
    fn means_revision(&self, text: &str, repo: &Repo) -> bool {
        if repo.commit_id(text).is_none() {
            return false;
        }
        let is_branch_or_tag = repo.branch_named(text).is_some()
            || repo.commit_id(&format!("refs/tags/{text}")).is_some();
        is_branch_or_tag
            || text.len() >= MIN_COMMIT_ID_LENGTH
            || self.forge_remotes(repo).is_empty()
    }

    /// The repository that `text` names: `owner/name`, that with a host before it, or a URL.
    pub fn project_named(&self, text: &str, cwd: &Path) -> Result<Project> {
        let is_url = text.contains("://") || text.contains('@');
        if !is_url && let Some((host, repository)) = parse_host_and_repository(text) {
            return self.resolve_project(host.as_deref(), &repository, None, cwd);
        }
        self.project_at_url(text).ok_or_else(|| {
            ForgeError::NoRemote(format!("`{text}` names no repository on a known forge"))
        })
    }

    /// The pull requests that `reference` could mean, the likeliest first. Never empty.
    pub(super) fn candidates(&self, reference: &PullReference, cwd: &Path) -> Result<Vec<PullId>> {
        let projects = match &reference.repository {
            Some(repository) => {
                let host = reference.host.as_deref();
                vec![self.resolve_project(host, repository, reference.kind, cwd)?]
            }
            None => self.projects_of_clone(cwd)?,
        };
        Ok(projects
            .iter()
            .map(|project| project.pull(reference.number))
            .collect())
    }

    /// The repositories that the clone at `cwd` refers to, the likeliest first. Never empty.
    pub(super) fn projects_of_clone(&self, cwd: &Path) -> Result<Vec<Project>> {
        let repo = Repo::discover(cwd).map_err(|error| ForgeError::NoRemote(error.to_string()))?;
        let remotes = self.forge_remotes(&repo);
        if !remotes.is_empty() {
            return Ok(remotes.into_iter().map(|remote| remote.project).collect());
        }
        let hosts: Vec<String> = repo
            .remotes()
            .iter()
            .filter_map(|remote| RemoteUrl::parse(remote.urls.first()?))
            .map(|url| url.host)
            .collect();
        let reason = if hosts.is_empty() {
            "this repository has no remote on GitHub or GitLab".to_owned()
        } else {
            format!("{} is not known as GitHub or GitLab", hosts.join(" and "))
        };
        Err(ForgeError::NoRemote(reason))
    }

    /// The remotes that are on a forge, the likeliest target of pull requests first.
    pub(super) fn forge_remotes(&self, repo: &Repo) -> Vec<ForgeRemote> {
        let mut remotes = repo.remotes();
        remotes.sort_by_key(|remote| (remote.gh_resolved.is_none(), preference(&remote.name)));
        let mut found = Vec::new();
        for remote in remotes {
            let Some(project) = remote.urls.iter().find_map(|url| self.project_at_url(url)) else {
                continue;
            };
            if let Some(repository) = remote.gh_resolved.as_deref().and_then(parse_repository) {
                let project = Project {
                    repository,
                    ..project.clone()
                };
                found.push(ForgeRemote {
                    name: None,
                    project,
                });
            }
            found.push(ForgeRemote {
                name: Some(remote.name),
                project,
            });
        }
        found
    }

    /// Completes the name of a repository with the host and the kind of forge, where these are not
    /// given.
    fn resolve_project(
        &self,
        host: Option<&str>,
        repository: &str,
        mut kind: Option<ForgeKind>,
        cwd: &Path,
    ) -> Result<Project> {
        if let Some(host) = host {
            let forge = self.kind_of(host).or(kind).ok_or_else(|| {
                ForgeError::NoRemote(format!("{host} is not known as GitHub or GitLab"))
            })?;
            return Ok(self.project_at_path(host, forge, repository));
        }
        // Only GitLab has groups within groups.
        if kind.is_none() && repository.matches('/').count() > 1 {
            kind = Some(ForgeKind::Gitlab);
        }
        // Prefer the hosts of the current clone, if there is one, and among those a host that has a
        // repository of this name.
        let mut clone_projects = self.projects_of_clone(cwd).unwrap_or_default();
        clone_projects.sort_by_key(|project| !project.repository.eq_ignore_ascii_case(repository));
        let (host, forge) = clone_projects
            .into_iter()
            .map(|project| (project.host, project.forge))
            .chain(self.known_hosts())
            .find(|(_, forge)| kind.is_none_or(|kind| kind == *forge))
            .ok_or_else(|| ForgeError::NoRemote(repository.into()))?;
        Ok(Project {
            forge,
            host,
            repository: repository.into(),
        })
    }

    fn project_at_url(&self, url: &str) -> Option<Project> {
        let url = RemoteUrl::parse(url)?;
        let host = if self.kind_of(&url.host).is_some() {
            url.host
        } else if url.is_ssh {
            // SSH has a different port than the forge's web pages.
            let name = without_port(&url.host);
            self.host_for_ssh_name(name)
                .or_else(|| self.host_for_ssh_name(&resolve_ssh_alias(name)?))?
        } else {
            return None;
        };
        Some(self.project_at_path(&host, self.kind_of(&host)?, &url.repository))
    }

    /// Returns the forge host that the SSH host `name` belongs to. The public forges have a second
    /// name for SSH: `ssh.github.com` and `altssh.gitlab.com`.
    fn host_for_ssh_name(&self, name: &str) -> Option<String> {
        let name = name
            .trim_start_matches("altssh.")
            .trim_start_matches("ssh.");
        let host = self
            .known_hosts()
            .into_iter()
            .map(|(host, _)| host)
            .find(|host| without_port(host) == name)
            .unwrap_or_else(|| name.to_owned());
        if self.kind_of(&host).is_some() {
            Some(host)
        } else {
            None
        }
    }

    /// Builds a project from the `path` of its URL. If the forge is served from a subfolder, as in
    /// `example.com/gitlab/owner/name`, that prefix is removed.
    fn project_at_path(&self, host: &str, forge: ForgeKind, path: &str) -> Project {
        let prefix = self.url_prefix(host).unwrap_or_default();
        Project {
            forge,
            host: host.into(),
            repository: path.strip_prefix(&prefix).unwrap_or(path).to_owned(),
        }
    }
}

/// Ranks a remote by its name. Lower is better.
fn preference(remote: &str) -> usize {
    PREFERRED_REMOTES
        .iter()
        .position(|name| *name == remote)
        .unwrap_or(usize::MAX)
}

fn without_port(host: &str) -> &str {
    match host.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => host,
    }
}

/// The host name behind an alias in the user's SSH settings. This connects to nothing.
fn resolve_ssh_alias(alias: &str) -> Option<String> {
    let output = Command::new("ssh")
        .args(["-G", "--", alias])
        .stdin(Stdio::null())
        .output()
        .inspect_err(|error| tracing::debug!(%error, "cannot run ssh"))
        .ok()?;
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .find_map(|line| line.strip_prefix("hostname ").map(str::to_lowercase))
}
