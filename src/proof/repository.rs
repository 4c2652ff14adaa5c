//! The names by which the settings know a repository, as in `[proof.repository."acme/shop"]`.

use crate::git::Repo;
use crate::model::ChangeInfo;

/// The pull request's project, and then the `owner/name` of each remote. It runs git.
pub fn repository_names(info: &ChangeInfo) -> Vec<String> {
    let mut names = Vec::new();
    if let Some(pull) = &info.pull {
        names.push(pull.summary.id.project.repository.clone());
    }
    if let Some(root) = &info.root {
        match Repo::discover(root) {
            Ok(repo) => names.extend(names_of_remotes(&repo)),
            Err(error) => tracing::debug!(%error, "cannot read the repository's remotes"),
        }
    }
    names
}

pub fn names_of_remotes(repo: &Repo) -> Vec<String> {
    let urls = repo.remotes().into_iter().flat_map(|remote| remote.urls);
    urls.filter_map(|url| name_in_url(&url)).collect()
}

/// Reads `https://host/owner/name.git` and `git@host:owner/name`. A local path has no name.
fn name_in_url(url: &str) -> Option<String> {
    let (host, path) = match url.split_once("://") {
        Some((_scheme, rest)) => rest.split_once('/')?,
        None => url.split_once(':')?,
    };
    if host.is_empty() || host.contains('/') {
        return None;
    }
    let path = path.trim_matches('/');
    Some(path.strip_suffix(".git").unwrap_or(path).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_is_named_by_the_path_on_its_host() {
        for url in [
            "https://me:word@example.test/acme/shop.git/",
            "ssh://git@example.test:2222/acme/shop",
            "git@example.test:acme/shop.git",
        ] {
            assert_eq!(name_in_url(url).as_deref(), Some("acme/shop"), "{url}");
        }
        for path in ["/srv/acme/shop", "file:///srv/acme/shop"] {
            assert_eq!(name_in_url(path), None, "{path}");
        }
    }
}
