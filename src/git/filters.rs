//! Runs the clean and smudge filters that the user has configured, without writing to the
//! repository.

use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use super::process::{git, run};
use super::{GitError, Repo, split_nul};

impl Repo {
    /// Whether git has a command to run for the filter `name`. Without one, it stores files as they
    /// are.
    pub fn has_filter(&self, name: &str) -> bool {
        ["clean", "process"].into_iter().any(|key| {
            let command = self.query(&["config", "--get", &format!("filter.{name}.{key}")]);
            command.is_some_and(|command| !command.is_empty())
        })
    }

    /// The names of all the filters that git has a command for.
    pub fn filter_names(&self) -> BTreeSet<String> {
        let keys = self.query_lines(&[
            "config",
            "--name-only",
            "--get-regexp",
            r"^filter\..*\.(clean|process)$",
            ".",
        ]);
        keys.iter()
            .filter_map(|key| key.strip_prefix("filter.")?.rsplit_once('.'))
            .map(|(name, _)| name.to_owned())
            .collect()
    }

    /// The files of the work tree, tracked or new, that go through the filter `name`.
    pub fn filtered_paths(&self, name: &str) -> Result<Vec<String>, GitError> {
        let pathspec = format!(":(attr:filter={name})");
        let args = [
            "ls-files",
            "--cached",
            "--others",
            "--exclude-standard",
            "-z",
            "--",
            &pathspec,
        ];
        let output = self.at_root().output(&args)?;
        Ok(split_nul(&output).map(String::from).collect())
    }

    /// What git would store for this file of the work tree.
    pub fn cleaned(&self, path: &str) -> Result<Vec<u8>, GitError> {
        // Most files are stored as they are, and then need no copy that a kill could leave behind.
        let id_of = |args: &[&str]| run(&mut git(self.root()), args);
        let filtered = id_of(&["hash-object", "--", path])?;
        if filtered == id_of(&["hash-object", "--no-filters", "--", path])? {
            return Ok(std::fs::read(self.root().join(path))?);
        }

        // Git can only write the result as an object, so it gets a temporary object database.
        let objects = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir()?;
        let command = || {
            let mut command = git(self.root());
            command.env("GIT_OBJECT_DIRECTORY", objects.path());
            command
        };
        let id = run(&mut command(), &["hash-object", "-w", "--", path])?;
        run(
            &mut command(),
            &["cat-file", "blob", String::from_utf8_lossy(&id).trim()],
        )
    }

    /// What git would write to `path` in the work tree for this blob.
    pub fn smudged(&self, path: &str, blob: &str) -> Result<Vec<u8>, GitError> {
        self.at_root()
            .output(&["cat-file", "--filters", &format!("--path={path}"), blob])
    }

    /// Like [`Self::smudged`], for a path that the work tree's attributes give no filter.
    pub fn smudged_by(&self, filter: &str, path: &str, blob: &str) -> Result<Vec<u8>, GitError> {
        let mut attributes = tempfile::NamedTempFile::new()?;
        writeln!(attributes, "* filter={filter}")?;
        let mut command = git(self.root());
        command.arg("-c").arg(format!(
            "core.attributesFile={}",
            attributes.path().display()
        ));
        run(
            &mut command,
            &["cat-file", "--filters", &format!("--path={path}"), blob],
        )
    }
}
