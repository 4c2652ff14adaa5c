//! Remotes, and the one way in which a repository is written to: fetching into refs of our own.

use std::path::Path;

use super::{GitError, Repo, git};
use crate::model::one_line;

/// Gives the token to git, for its own origin, through the environment. No other helper is told,
/// since it might store it.
const HELPER: &str = r#"!f() { test "$1" = get && printf 'username=%s\npassword=%s\n' oauth2 "$SWISSCHEESE_GIT_TOKEN"; }; f"#;

#[derive(Debug)]
pub struct Remote {
    pub name: String,
    /// As git would dial it, and as it is written.
    pub urls: Vec<String>,
    /// What `gh repo set-default` has said of it: "base", or another repository.
    pub chosen: Option<String>,
}

/// Where to fetch from.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    /// The name of a remote, or a URL.
    pub remote: &'a str,
    /// An origin and its token. Without, git logs in as the user has set it up to.
    pub login: Option<(&'a str, &'a str)>,
}

impl Repo {
    /// The bare repository at `path`, which is made if there is none.
    pub fn bare(path: &Path) -> Result<Self, GitError> {
        if !path.join("refs").exists() {
            let mut command = git(Path::new("/"));
            finish(
                "init",
                command
                    .args(["init", "--quiet", "--bare", "--template="])
                    .arg(path),
            )?;
        }
        Self::discover(path)
    }

    pub fn remotes(&self) -> Vec<Remote> {
        let remote = |name: &str| {
            let setting = |key| self.answer(&["config", "--get", &format!("remote.{name}.{key}")]);
            let urls = [
                self.answer(&["remote", "get-url", "--", name]),
                setting("url"),
            ]
            .into_iter()
            .flatten()
            .collect();
            Remote {
                name: name.into(),
                urls,
                chosen: setting("gh-resolved"),
            }
        };
        self.answer(&["remote"])
            .unwrap_or_default()
            .lines()
            .map(remote)
            .collect()
    }

    /// No branch, tag, submodule or FETCH_HEAD changes. `depth` is one of git's options on that.
    pub fn fetch(
        &self,
        source: Source,
        refspecs: &[String],
        depth: Option<&str>,
    ) -> Result<(), GitError> {
        let mut command = git(self.root());
        command
            .args(["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"])
            .env("LC_ALL", "C");
        if let Some((origin, token)) = source.login {
            command.args(
                ["", HELPER].iter().flat_map(|helper| {
                    ["-c".into(), format!("credential.{origin}.helper={helper}")]
                }),
            );
            command.env("SWISSCHEESE_GIT_TOKEN", token);
        }
        command.args([
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-prune",
            "--no-write-fetch-head",
            "--no-auto-maintenance",
        ]);
        command
            .args(["--recurse-submodules=no", "--refmap="])
            .args(depth);
        finish("fetch", command.args(["--", source.remote]).args(refspecs))
    }

    pub fn has_refs(&self) -> bool {
        self.answer(&["for-each-ref", "--count=1"])
            .is_none_or(|refs| !refs.is_empty())
    }

    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }

    /// The merge base, unless a better one could lie beyond the edge of a shallow clone.
    pub fn sure_merge_base(&self, one: &str, other: &str) -> Option<String> {
        let base = self.merge_base(one, &[other.to_owned()])?;
        let Ok(edge) = std::fs::read_to_string(self.common_dir.join("shallow")) else {
            return Some(base);
        };
        let since = self.answer(&["rev-list", one, other, &format!("^{base}"), "--"])?;
        edge.lines()
            .all(|commit| !since.contains(commit))
            .then_some(base)
    }
}

fn finish(name: &str, command: &mut std::process::Command) -> Result<(), GitError> {
    let output = command.output()?;
    let message = one_line(&String::from_utf8_lossy(&output.stderr), 400);
    if output.status.success() {
        Ok(())
    } else {
        Err(GitError::Failed {
            command: name.into(),
            message,
        })
    }
}
