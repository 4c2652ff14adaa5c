//! From what the user typed, and the remotes of their clone, to the pull request that they mean.

use std::path::Path;
use std::process::{Command, Stdio};

use url::Url;

use super::{ForgeError, Forges, Result};
use crate::git::Repo;
use crate::model::{ForgeKind, Project, PullId};

/// Remotes that go before the others, as in `gh`.
const PREFERRED_REMOTES: [&str; 4] = ["upstream", "github", "gitlab", "origin"];
/// Fewer digits are not taken for a commit's id where there is a forge.
const SHORTEST_COMMIT_ID: usize = 7;

/// A pull request as it was named.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    host: Option<String>,
    pub(super) repository: Option<String>,
    /// As far as the spelling tells.
    kind: Option<ForgeKind>,
    number: u32,
}

impl Reference {
    /// `482`, `#482`, `owner/repo#482`, `group/sub/repo!482`, either with a host before it, or a
    /// URL.
    pub fn parse(text: &str) -> Option<Self> {
        let number = |digits: &str| {
            digits
                .parse()
                .ok()
                .filter(|number| *number > 0 && !digits.starts_with(['+', '0']))
        };
        if let Some(url) = Url::parse(text)
            .ok()
            .filter(|url| url.scheme().starts_with("http"))
        {
            let ways = [
                ("/-/merge_requests/", ForgeKind::Gitlab),
                ("/merge_requests/", ForgeKind::Gitlab),
                ("/pull/", ForgeKind::Github),
            ];
            return ways.into_iter().find_map(|(way, kind)| {
                let (repository, rest) = url.path().rsplit_once(way)?;
                let number = number(rest.split(['/', '.']).next()?)?;
                Some(Self {
                    host: Some(host_of(&url)?),
                    repository: Some(repository_in(repository)?),
                    kind: Some(kind),
                    number,
                })
            });
        }
        let (place, digits) = text.rsplit_once(['#', '!']).unwrap_or(("", text));
        let (host, repository) = if place.is_empty() {
            (None, None)
        } else {
            split_host(place).map(|(host, path)| (host, Some(path)))?
        };
        Some(Self {
            host,
            repository,
            kind: text.contains('!').then_some(ForgeKind::Gitlab),
            number: number(digits)?,
        })
    }

    /// Whether `id` fits all that was said.
    pub fn fits(&self, id: &PullId) -> bool {
        let Project {
            forge,
            host,
            repository,
        } = &id.project;
        self.number == id.number
            && self.kind.is_none_or(|kind| kind == *forge)
            && self.host.as_ref().is_none_or(|own| own == host)
            && self
                .repository
                .as_ref()
                .is_none_or(|own| own.eq_ignore_ascii_case(repository))
    }
}

fn host_of(url: &Url) -> Option<String> {
    Some(format!(
        "{}{}",
        url.host_str()?.to_lowercase(),
        url.port()
            .map(|port| format!(":{port}"))
            .unwrap_or_default()
    ))
}

/// `owner/name` or more, if `path` is that and could not lead anywhere else in a URL or a folder.
pub(super) fn repository_in(path: &str) -> Option<String> {
    let path = path.trim_matches('/').trim_end_matches(".git");
    let is_name = |name: &str| {
        !["", ".", "..", "-"].contains(&name)
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._-+".contains(c))
    };
    (path.contains('/') && path.split('/').all(is_name)).then(|| path.to_owned())
}

/// `owner/name`, or `host/owner/name`.
fn split_host(place: &str) -> Option<(Option<String>, String)> {
    match place
        .split_once('/')
        .filter(|(first, rest)| first.contains(['.', ':']) && rest.contains('/'))
    {
        Some((host, rest)) => Some((Some(host.to_lowercase()), repository_in(rest)?)),
        None => Some((None, repository_in(place)?)),
    }
}

/// The host and repository of a remote's URL, and whether it goes over SSH.
fn remote_parts(url: &str) -> Option<(String, String, bool)> {
    if url.contains("://") {
        let url = Url::parse(url).ok()?;
        return Some((
            host_of(&url)?,
            repository_in(url.path())?,
            url.scheme().contains("ssh"),
        ));
    }
    let (host, path) = url
        .split_once(':')
        .filter(|(host, _)| !host.contains('/'))?;
    Some((
        host.rsplit('@').next()?.to_lowercase(),
        repository_in(path)?,
        true,
    ))
}

fn without_port(host: &str) -> &str {
    host.rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(host, |(name, _)| name)
}

/// The name behind an alias in the user's SSH settings. This connects to nothing.
fn behind_alias(alias: &str) -> Option<String> {
    let output = Command::new("ssh")
        .args(["-G", "--", alias])
        .stdin(Stdio::null())
        .output()
        .ok()?;
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .find_map(|line| line.strip_prefix("hostname ").map(str::to_lowercase))
}

impl Forges {
    /// Reads a TARGET as a pull request, unless it is a revision in the clone at `cwd`.
    pub fn reference(&self, text: &str, cwd: &Path) -> Option<Reference> {
        let reference = Reference::parse(text)?;
        let Some(repo) = Repo::discover(cwd)
            .ok()
            .filter(|repo| repo.commit_id(text).is_some())
        else {
            return Some(reference);
        };
        let is_ref = repo.branch_named(text).is_some()
            || repo.commit_id(&format!("refs/tags/{text}")).is_some();
        (!is_ref && text.len() < SHORTEST_COMMIT_ID && !self.remotes(&repo).is_empty())
            .then_some(reference)
    }

    fn project_at(&self, url: &str) -> Option<Project> {
        let (host, repository, is_ssh) = remote_parts(url)?;
        // SSH has a port of its own, and the public forges have a second name for it.
        let by_name = |name: &str| {
            let name = name
                .trim_start_matches("altssh.")
                .trim_start_matches("ssh.");
            let known = self
                .known()
                .into_iter()
                .map(|(host, _)| host)
                .find(|host| without_port(host) == name);
            known
                .or(Some(name.to_owned()))
                .filter(|host| self.kind_of(host).is_some())
        };
        let over_ssh = || {
            by_name(without_port(&host)).or_else(|| by_name(&behind_alias(without_port(&host))?))
        };
        let host = if self.kind_of(&host).is_some() {
            host.clone()
        } else {
            is_ssh.then(over_ssh)??
        };
        Some(self.project(&host, self.kind_of(&host)?, &repository))
    }

    /// A forge that is served from a folder has that folder in each of its URLs.
    fn project(&self, host: &str, forge: ForgeKind, path: &str) -> Project {
        let repository = path
            .strip_prefix(&self.folder_of(host))
            .unwrap_or(path)
            .to_owned();
        Project {
            forge,
            host: host.into(),
            repository,
        }
    }

    /// The remotes that are on a forge, the likeliest target of pull requests first.
    pub(super) fn remotes(&self, repo: &Repo) -> Vec<(String, Project)> {
        let mut remotes = repo.remotes();
        let rank = |name: &str| {
            PREFERRED_REMOTES
                .iter()
                .position(|own| *own == name)
                .unwrap_or(usize::MAX)
        };
        remotes.sort_by_key(|remote| (remote.chosen.is_none(), rank(&remote.name)));
        let projects = remotes.into_iter().filter_map(|remote| {
            let project = remote.urls.iter().find_map(|url| self.project_at(url))?;
            let chosen = remote
                .chosen
                .as_deref()
                .and_then(repository_in)
                .map(|repository| Project {
                    repository,
                    ..project.clone()
                });
            // A repository that is chosen through another's remote cannot be fetched through it.
            Some(
                chosen
                    .map(|chosen| (String::new(), chosen))
                    .into_iter()
                    .chain([(remote.name, project)]),
            )
        });
        projects.flatten().collect()
    }

    /// The repositories that the clone at `cwd` stands for, the likeliest first.
    pub fn projects_here(&self, cwd: &Path) -> Result<Vec<Project>> {
        let repo = Repo::discover(cwd).map_err(|error| ForgeError::NoRemote(error.to_string()))?;
        let projects: Vec<Project> = self
            .remotes(&repo)
            .into_iter()
            .map(|(_, project)| project)
            .collect();
        let hosts: Vec<String> = repo
            .remotes()
            .iter()
            .filter_map(|remote| Some(remote_parts(remote.urls.first()?)?.0))
            .collect();
        match (&projects[..], &hosts[..]) {
            ([], []) => Err(ForgeError::NoRemote(
                "this repository has no remote on one".into(),
            )),
            ([], _) => Err(ForgeError::NoRemote(format!(
                "{} is not known as GitHub or GitLab",
                hosts.join(" and ")
            ))),
            _ => Ok(projects),
        }
    }

    /// The repository that `text` names: `owner/name`, that with a host before it, or a URL.
    pub fn project_named(&self, text: &str, cwd: &Path) -> Result<Project> {
        let unknown =
            || ForgeError::NoRemote(format!("`{text}` names no repository on a known forge"));
        let by_path = || split_host(text).filter(|_| !text.contains("://") && !text.contains('@'));
        match by_path() {
            Some((host, repository)) => self.placed(host, &repository, None, cwd),
            None => self.project_at(text).ok_or_else(unknown),
        }
    }

    fn placed(
        &self,
        host: Option<String>,
        repository: &str,
        kind: Option<ForgeKind>,
        cwd: &Path,
    ) -> Result<Project> {
        if let Some(host) = host {
            let forge = self.kind_of(&host).or(kind).ok_or_else(|| {
                ForgeError::NoRemote(format!("{host} is not known as GitHub or GitLab"))
            })?;
            return Ok(self.project(&host, forge, repository));
        }
        let kind = kind.or((repository.matches('/').count() > 1).then_some(ForgeKind::Gitlab));
        let mut here = self.projects_here(cwd).unwrap_or_default();
        here.sort_by_key(|project| !project.repository.eq_ignore_ascii_case(repository));
        let mut hosts = here
            .into_iter()
            .map(|project| (project.host, project.forge))
            .chain(self.known());
        let (host, forge) = hosts
            .find(|(_, forge)| kind.is_none_or(|kind| kind == *forge))
            .ok_or_else(|| ForgeError::NoRemote(repository.into()))?;
        Ok(Project {
            forge,
            host,
            repository: repository.into(),
        })
    }

    /// What `reference` could mean, the likeliest first. Never empty.
    pub(super) fn candidates(&self, reference: &Reference, cwd: &Path) -> Result<Vec<PullId>> {
        let projects = match &reference.repository {
            Some(repository) => {
                vec![self.placed(reference.host.clone(), repository, reference.kind, cwd)?]
            }
            None => self.projects_here(cwd)?,
        };
        Ok(projects
            .iter()
            .map(|project| project.pull(reference.number))
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_pull_request_is_read() {
        let read = |text| {
            Reference::parse(text).map(|it| {
                format!(
                    "{} {} {}",
                    it.host.unwrap_or_default(),
                    it.repository.unwrap_or_default(),
                    it.number
                )
            })
        };
        for (text, meaning) in [
            ("482", "  482"),
            ("#482", "  482"),
            ("a/b.js#4", " a/b.js 4"),
            ("Git.Example.test/a/b/c!4", "git.example.test a/b/c 4"),
            (
                "https://example.test/a/pull/pull/4/files#r1",
                "example.test a/pull 4",
            ),
            (
                "http://example.test:81/a/b/c/-/merge_requests/4.diff?x",
                "example.test:81 a/b/c 4",
            ),
        ] {
            assert_eq!(read(text).as_deref(), Some(meaning), "{text}");
        }
        for text in [
            "main",
            "0",
            "0482",
            "HEAD^!",
            "fix#4",
            "a/../b#4",
            "a/b#",
            "99999999999",
            "https://example.test/a/b",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn every_spelling_of_a_remote_is_read() {
        for (url, host, is_ssh) in [
            ("git@example.test:a/b.git", "example.test", true),
            ("work:a/b", "work", true),
            (
                "ssh://git@example.test:2222/a/b.git",
                "example.test:2222",
                true,
            ),
            ("https://me:pw@Example.test/a/b/", "example.test", false),
        ] {
            assert_eq!(
                remote_parts(url),
                Some((host.into(), "a/b".into(), is_ssh)),
                "{url}"
            );
        }
        assert_eq!(
            ["/srv/a:b/c", "../a/b", "file:///a/b"].map(remote_parts),
            [None, None, None]
        );
    }
}
