//! Reads repositories. Only `fetch` writes to one.
//!
//! The git executable supplies refs and diffs, because libgit2 fails on reftable and is silently
//! wrong on sparse checkouts and LFS. Diffs come from plumbing, which ignores the user's diff
//! settings and never refreshes the index. libgit2 reads objects, which saves a process for each
//! file.

mod attribute_source;
mod attributes;
mod blame;
mod fetch;
mod filters;
mod history;
mod lineage;
mod objects;
mod ownership;
mod refs;

use std::io::{BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::JoinHandle;

pub use attribute_source::supports_attribute_source;
pub use attributes::AttributeReader;
pub use blame::Blamed;
pub use fetch::Source;
pub use history::PastCommit;
pub use objects::{Objects, TreeEntry};
pub use refs::{Branches, Commit};

use crate::model::{Hint, one_line};

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("cannot run git: {0}")]
    Spawn(#[from] std::io::Error),
    #[error("{} is not in a git repository", .0.display())]
    NoRepository(PathBuf),
    #[error("{} is a jj workspace without a .git of its own, so git cannot see its change", .0.display())]
    JjWorkspace(PathBuf),
    #[error("git {command} failed: {message}")]
    Failed { command: String, message: String },
}

impl Hint for GitError {
    fn hint(&self) -> String {
        match self {
            Self::Spawn(_) => "install git and put it on PATH",
            Self::NoRepository(_) => "run this in a repository, pass --patch FILE, or try `swisscheese demo`",
            Self::JjWorkspace(_) => {
                "run `jj diff --git | swisscheese review --patch -`, or review it from a colocated jj repository"
            }
            Self::Failed { .. } => "check that `git status` and `git log` work here",
        }
        .into()
    }
}

#[derive(Clone, Debug)]
pub struct Repo {
    /// Where git is run, so that relative paths mean what the user meant.
    cwd: PathBuf,
    /// The git directory that all work trees share.
    pub common_dir: PathBuf,
    pub work_tree: Option<PathBuf>,
    sha256: bool,
}

impl Repo {
    pub fn discover(cwd: &Path) -> Result<Self, GitError> {
        attribute_source::probe_in_background();
        let found = Self::ask_git(cwd);
        match jj_workspace(cwd, found.as_ref().ok()) {
            Some(workspace) => Err(GitError::JjWorkspace(workspace)),
            None => found,
        }
    }

    fn ask_git(cwd: &Path) -> Result<Self, GitError> {
        let asked = [
            "--path-format=absolute",
            "--git-common-dir",
            "--show-object-format",
            "--show-toplevel",
        ];
        // In a bare repository the last question fails, after the others were answered.
        let output = git(cwd)
            .env("LC_ALL", "C")
            .arg("rev-parse")
            .args(asked)
            .output()?;
        let (answers, message) = (
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr),
        );
        let mut answers = answers.lines();
        match (answers.next(), answers.next()) {
            (Some(common_dir), Some(format)) => Ok(Self {
                cwd: cwd.to_owned(),
                common_dir: common_dir.into(),
                work_tree: answers.next().map(PathBuf::from),
                sha256: format == "sha256",
            }),
            _ if message.contains("not a git repository") => {
                Err(GitError::NoRepository(cwd.to_owned()))
            }
            _ => Err(GitError::Failed {
                command: "rev-parse".into(),
                message: one_line(&message, 400),
            }),
        }
    }

    /// Where it was found from.
    pub fn folder(&self) -> &Path {
        &self.cwd
    }

    pub fn root(&self) -> &Path {
        self.work_tree.as_ref().unwrap_or(&self.common_dir)
    }

    /// The same repository, with paths read from its root.
    pub fn at_root(&self) -> Self {
        Self {
            cwd: self.root().to_owned(),
            ..self.clone()
        }
    }

    pub fn empty_tree(&self) -> &'static str {
        if self.sha256 {
            "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"
        } else {
            "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
        }
    }

    /// Starts git, for output that is read as it is written. Attributes come from the tree
    /// `attributes`, if given. A command that reads the work tree may name one only if git
    /// [supports that](supports_attribute_source).
    pub fn stream(
        &self,
        args: &[&str],
        attributes: Option<&str>,
        input: Vec<u8>,
    ) -> Result<Stream, GitError> {
        let attribute_source::Prepared {
            mut command,
            folder,
        } = attribute_source::prepare(self, args, attributes)?;
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let (Some(mut stdin), Some(stdout), Some(mut stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(std::io::Error::other("its pipes are missing").into());
        };
        if !input.is_empty() {
            std::thread::spawn(move || stdin.write_all(&input));
        }
        let complaints = std::thread::spawn(move || {
            let mut bytes = Vec::new();
            let _ = stderr.read_to_end(&mut bytes);
            String::from_utf8_lossy(&bytes).into_owned()
        });
        Ok(Stream {
            command: args
                .iter()
                .copied()
                .find(|word| !word.starts_with('-') && !word.contains('='))
                .unwrap_or_default()
                .to_owned(),
            stdout: BufReader::with_capacity(1 << 16, stdout),
            complaints: Some(complaints),
            child,
            _folder: folder,
        })
    }

    pub fn output(&self, args: &[&str]) -> Result<Vec<u8>, GitError> {
        self.stream(args, None, Vec::new())?.read_all()
    }

    /// What git prints, trimmed, or none if it fails.
    fn answer(&self, args: &[&str]) -> Option<String> {
        let output = git(&self.cwd)
            .args(args)
            .output()
            .ok()
            .filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }
}

/// The jj workspace that `cwd` is in, if git has walked past it to a checkout around it, or has
/// found nothing.
fn jj_workspace(cwd: &Path, found: Option<&Repo>) -> Option<PathBuf> {
    let cwd = cwd.canonicalize().ok()?;
    for folder in cwd.ancestors() {
        let is_gits_own = match found {
            Some(repo) if repo.work_tree.is_some() => folder == repo.root(),
            Some(repo) => folder == repo.root() || folder.join(".git").exists(),
            None => folder.join(".git").exists(),
        };
        if is_gits_own {
            return None;
        }
        if folder.join(".jj/repo").exists() {
            return Some(folder.to_owned());
        }
    }
    None
}

/// The fields of output that git wrote with `-z`.
pub fn fields(output: &[u8]) -> impl Iterator<Item = std::borrow::Cow<'_, str>> {
    output
        .split(|byte| *byte == 0)
        .filter(|field| !field.is_empty())
        .map(String::from_utf8_lossy)
}

fn git(cwd: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .current_dir(cwd)
        .stdin(Stdio::null())
        .env("GIT_OPTIONAL_LOCKS", "0")
        .env("GIT_TERMINAL_PROMPT", "0");
    command.args(["-c", "i18n.logOutputEncoding=UTF-8"]);
    for changes_the_output in [
        "GIT_DIFF_OPTS",
        "GIT_EXTERNAL_DIFF",
        "GIT_LITERAL_PATHSPECS",
        "GIT_ATTR_SOURCE",
    ] {
        command.env_remove(changes_the_output);
    }
    command
}

/// A running git process. Dropping it ends the process.
pub struct Stream {
    command: String,
    pub stdout: BufReader<ChildStdout>,
    complaints: Option<JoinHandle<String>>,
    child: Child,
    _folder: Option<tempfile::TempDir>,
}

impl Stream {
    pub fn read_all(mut self) -> Result<Vec<u8>, GitError> {
        let mut output = Vec::new();
        self.stdout.read_to_end(&mut output)?;
        self.finish().map(|()| output)
    }

    /// Whether the output that was read is all that there should have been.
    pub fn finish(&mut self) -> Result<(), GitError> {
        if self.child.wait()?.success() {
            return Ok(());
        }
        let message = self
            .complaints
            .take()
            .and_then(|thread| thread.join().ok())
            .unwrap_or_default();
        Err(GitError::Failed {
            command: self.command.clone(),
            message: one_line(&message, 400),
        })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
