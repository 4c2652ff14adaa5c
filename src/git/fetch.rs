//! Remotes, and the one way in which we write to a repository: fetching into refs of our own.

use std::path::Path;

use super::process::{git, run};
use super::{GitError, Repo};

/// Gives git the token through the environment, since other users can read a command line.
const CREDENTIAL_HELPER: &str = concat!(
    r#"!f() { test "$1" = get && "#,
    r#"printf 'username=%s\npassword=%s\n' oauth2 "$SWISSCHEESE_GIT_TOKEN"; }; f"#,
);

#[derive(Debug)]
pub struct Remote {
    pub name: String,
    /// The URL after git's rewriting rules, followed by the URL as configured.
    pub urls: Vec<String>,
    /// What `gh repo set-default` has recorded for it: "base", or another repository.
    pub gh_resolved: Option<String>,
}

/// Where to fetch from.
#[derive(Clone, Copy)]
pub struct FetchSource<'a> {
    /// The name of a remote, or a URL.
    pub remote: &'a str,
    /// If `None`, git uses the user's own credential settings.
    pub credentials: Option<Credentials<'a>>,
}

#[derive(Clone, Copy)]
pub struct Credentials<'a> {
    /// The only origin that git may send the token to.
    pub origin: &'a str,
    pub token: &'a str,
}

impl Repo {
    /// The bare repository at `path`, which is created if there is none.
    pub fn open_or_init_bare(path: &Path) -> Result<Self, GitError> {
        if !path.join("refs").exists() {
            let output = git(Path::new("/"))
                .args(["init", "--quiet", "--bare", "--template="])
                .arg(path)
                .output()?;
            if !output.status.success() {
                return Err(GitError::failed("init", &output.stderr));
            }
        }
        Self::discover(path)
    }

    pub fn remotes(&self) -> Vec<Remote> {
        self.query_lines(&["remote"])
            .into_iter()
            .map(|name| self.remote(name))
            .collect()
    }

    fn remote(&self, name: String) -> Remote {
        let setting = |key| self.query(&["config", "--get", &format!("remote.{name}.{key}")]);
        let mut urls = Vec::new();
        urls.extend(self.query(&["remote", "get-url", "--", &name]));
        urls.extend(setting("url"));
        let gh_resolved = setting("gh-resolved");
        Remote {
            name,
            urls,
            gh_resolved,
        }
    }

    /// Fetches `refspecs` without changing any branch, tag, submodule or FETCH_HEAD. `depth` is a
    /// git option such as `--depth=1`.
    pub fn fetch(
        &self,
        source: FetchSource,
        refspecs: &[String],
        depth: Option<&str>,
    ) -> Result<(), GitError> {
        let mut command = git(self.root());
        command.env("LC_ALL", "C");
        command.args(["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"]);
        if let Some(Credentials { origin, token }) = source.credentials {
            // The empty value turns off the user's own helpers, which might store the token.
            command
                .arg("-c")
                .arg(format!("credential.{origin}.helper="));
            command
                .arg("-c")
                .arg(format!("credential.{origin}.helper={CREDENTIAL_HELPER}"));
            command.env("SWISSCHEESE_GIT_TOKEN", token);
        }

        let mut args = vec![
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-prune",
            "--no-write-fetch-head",
        ];
        args.extend([
            "--no-auto-maintenance",
            "--recurse-submodules=no",
            "--refmap=",
        ]);
        args.extend(depth);
        args.extend(["--", source.remote]);
        args.extend(refspecs.iter().map(String::as_str));
        run(&mut command, &args)?;
        Ok(())
    }

    /// Whether the repository has any refs. Returns true if git cannot tell.
    pub fn has_refs(&self) -> bool {
        self.query(&["for-each-ref", "--count=1"])
            .is_none_or(|refs| !refs.is_empty())
    }

    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }

    /// The merge base, unless a better one could lie beyond the edge of a shallow clone.
    pub fn reliable_merge_base(&self, one: &str, other: &str) -> Option<String> {
        let base = self.merge_base(one, &[other.to_owned()])?;
        let Ok(edge_commits) = std::fs::read_to_string(self.common_dir.join("shallow")) else {
            return Some(base);
        };
        let since_base = self.query(&["rev-list", one, other, &format!("^{base}"), "--"])?;
        if edge_commits
            .lines()
            .any(|commit| since_base.contains(commit))
        {
            return None;
        }
        Some(base)
    }
}
