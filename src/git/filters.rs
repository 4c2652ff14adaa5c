//! Runs the clean and smudge filters that the user has configured, without writing to the
//! repository.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::Command;

use super::{GitError, Repo, fields, git};
use crate::model::one_line;

impl Repo {
    /// Whether git has a command to run for the filter `name`. Without one, it stores files as they
    /// are.
    pub fn has_filter(&self, name: &str) -> bool {
        let command =
            |key: &str| self.answer(&["config", "--get", &format!("filter.{name}.{key}")]);
        ["clean", "process"]
            .into_iter()
            .filter_map(command)
            .any(|command| !command.is_empty())
    }

    /// The names of all the filters that git has a command for.
    pub fn filter_names(&self) -> BTreeSet<String> {
        let keys = self.answer(&[
            "config",
            "--name-only",
            "--get-regexp",
            r"^filter\..*\.(clean|process)$",
            ".",
        ]);
        let name = |key: &str| Some(key.strip_prefix("filter.")?.rsplit_once('.')?.0.to_owned());
        keys.unwrap_or_default().lines().filter_map(name).collect()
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
        Ok(fields(&self.at_root().output(&args)?)
            .map(String::from)
            .collect())
    }

    /// What git would store for this file of the work tree.
    pub fn cleaned(&self, path: &str) -> Result<Vec<u8>, GitError> {
        let objects = tempfile::tempdir()?;
        let run = |args: &[&str]| {
            output_of(
                git(self.root()).env("GIT_OBJECT_DIRECTORY", objects.path()),
                args,
            )
        };
        let id = run(&["hash-object", "-w", "--", path])?;
        run(&["cat-file", "blob", String::from_utf8_lossy(&id).trim()])
    }

    /// What git would write to `path` in the work tree for this blob.
    pub fn smudged(&self, path: &str, blob: &str) -> Result<Vec<u8>, GitError> {
        output_of(
            &mut git(self.root()),
            &["cat-file", "--filters", &format!("--path={path}"), blob],
        )
    }

    /// The same with `filter`, for a path that the work tree's attributes give no filter.
    pub fn smudged_by(&self, filter: &str, path: &str, blob: &str) -> Result<Vec<u8>, GitError> {
        let mut attributes = tempfile::NamedTempFile::new()?;
        writeln!(attributes, "* filter={filter}")?;
        let mut git = git(self.root());
        git.arg("-c").arg(format!(
            "core.attributesFile={}",
            attributes.path().display()
        ));
        output_of(
            &mut git,
            &["cat-file", "--filters", &format!("--path={path}"), blob],
        )
    }
}

fn output_of(git: &mut Command, args: &[&str]) -> Result<Vec<u8>, GitError> {
    let output = git.args(args).output()?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(GitError::Failed {
        command: args[0].into(),
        message: one_line(&String::from_utf8_lossy(&output.stderr), 400),
    })
}
