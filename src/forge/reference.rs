//! Parses the ways in which people name a pull request, a repository or a remote.

use url::Url;

use crate::model::{ForgeKind, PullId};

/// The text between the repository and the number in a pull request's URL, for each forge.
const URL_SEPARATORS: [(&str, ForgeKind); 3] = [
    ("/-/merge_requests/", ForgeKind::Gitlab),
    ("/merge_requests/", ForgeKind::Gitlab),
    ("/pull/", ForgeKind::Github),
];

/// A pull request as the user typed it. Everything but the number is optional.
#[derive(Clone, Debug, PartialEq)]
pub struct PullReference {
    pub(super) host: Option<String>,
    pub(super) repository: Option<String>,
    /// The kind of forge, if the spelling shows it.
    pub(super) kind: Option<ForgeKind>,
    pub(super) number: u32,
}

impl PullReference {
    /// Parses `482`, `#482`, `owner/repo#482`, `group/sub/repo!482`, either of those two with a
    /// host before it, or a URL.
    pub fn parse(text: &str) -> Option<Self> {
        if let Ok(url) = Url::parse(text)
            && url.scheme().starts_with("http")
        {
            return URL_SEPARATORS
                .into_iter()
                .find_map(|(separator, kind)| Self::from_url(&url, separator, kind));
        }
        let (name, digits) = text.rsplit_once(['#', '!']).unwrap_or(("", text));
        let mut reference = Self {
            host: None,
            repository: None,
            kind: if text.contains('!') {
                Some(ForgeKind::Gitlab)
            } else {
                None
            },
            number: parse_number(digits)?,
        };
        if !name.is_empty() {
            let (host, repository) = parse_host_and_repository(name)?;
            reference.host = host;
            reference.repository = Some(repository);
        }
        Some(reference)
    }

    fn from_url(url: &Url, separator: &str, kind: ForgeKind) -> Option<Self> {
        let (repository, rest) = url.path().rsplit_once(separator)?;
        // The number may be followed by more, as in `482/files` or `482.diff`.
        let digits = rest.split(['/', '.']).next()?;
        Some(Self {
            host: Some(host_and_port(url)?),
            repository: Some(parse_repository(repository)?),
            kind: Some(kind),
            number: parse_number(digits)?,
        })
    }

    /// Whether `id` agrees with every part that the user has given.
    pub fn matches(&self, id: &PullId) -> bool {
        let project = &id.project;
        self.number == id.number
            && self.kind.is_none_or(|kind| kind == project.forge)
            && self.host.as_ref().is_none_or(|host| *host == project.host)
            && self
                .repository
                .as_ref()
                .is_none_or(|name| name.eq_ignore_ascii_case(&project.repository))
    }
}

/// The parts of the URL of a git remote.
#[derive(Debug, PartialEq)]
pub struct RemoteUrl {
    pub host: String,
    pub repository: String,
    pub is_ssh: bool,
}

impl RemoteUrl {
    /// Parses a URL, or the short form `user@host:path`. None for a local path.
    pub fn parse(text: &str) -> Option<Self> {
        if text.contains("://") {
            let url = Url::parse(text).ok()?;
            return Some(Self {
                host: host_and_port(&url)?,
                repository: parse_repository(url.path())?,
                is_ssh: url.scheme().contains("ssh"),
            });
        }
        let (user_and_host, path) = text.split_once(':')?;
        // A slash before the colon means a local path, such as `./a:b`.
        if user_and_host.contains('/') {
            return None;
        }
        Some(Self {
            host: user_and_host.rsplit('@').next()?.to_lowercase(),
            repository: parse_repository(path)?,
            is_ssh: true,
        })
    }
}

/// Parses `owner/name` or `group/subgroup/name`. Returns None if the path is not safe to use in a
/// URL or as a folder name, such as `a/../b`.
pub fn parse_repository(path: &str) -> Option<String> {
    let path = path.trim_matches('/').trim_end_matches(".git");
    if path.contains('/') && path.split('/').all(is_safe_segment) {
        Some(path.to_owned())
    } else {
        None
    }
}

/// Whether `segment` is an ordinary name. GitLab uses `-` as a separator in its URLs.
fn is_safe_segment(segment: &str) -> bool {
    !["", ".", "..", "-"].contains(&segment)
        && segment
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-+".contains(c))
}

/// Parses `owner/name` or `host/owner/name`.
pub fn parse_host_and_repository(text: &str) -> Option<(Option<String>, String)> {
    // The first segment is a host in `git.corp/a/b` and `git:8080/a/b`, but not in `group/a/b`.
    if let Some((host, path)) = text.split_once('/')
        && host.contains(['.', ':'])
        && path.contains('/')
    {
        return Some((Some(host.to_lowercase()), parse_repository(path)?));
    }
    Some((None, parse_repository(text)?))
}

/// Parses a number from 1 up, written without a sign or leading zeros.
fn parse_number(digits: &str) -> Option<u32> {
    if digits.starts_with(['+', '0']) {
        return None;
    }
    digits.parse().ok()
}

/// The host in lower case, with its port unless that is the scheme's default.
fn host_and_port(url: &Url) -> Option<String> {
    let host = url.host_str()?.to_lowercase();
    match url.port() {
        Some(port) => Some(format!("{host}:{port}")),
        None => Some(host),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_pull_request_is_read() {
        let read = |text| {
            PullReference::parse(text).map(|reference| {
                format!(
                    "{} {} {}",
                    reference.host.unwrap_or_default(),
                    reference.repository.unwrap_or_default(),
                    reference.number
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
                RemoteUrl::parse(url),
                Some(RemoteUrl {
                    host: host.into(),
                    repository: "a/b".into(),
                    is_ssh
                }),
                "{url}"
            );
        }
        assert_eq!(
            ["/srv/a:b/c", "../a/b", "file:///a/b"].map(RemoteUrl::parse),
            [None, None, None]
        );
    }
}
