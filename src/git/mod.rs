//! Reads git repositories. Only `fetch` writes to one.
//!
//! The git executable supplies refs and diffs, because libgit2 fails on reftable and is silently
//! wrong on sparse checkouts and LFS. Diffs come from plumbing commands, which ignore the user's
//! diff settings and never refresh the index. libgit2 reads blobs and trees, which saves a process
//! for each.
//!
//! The methods of [`Repo`] are spread over this module's files, by subject.

mod attribute_source;
mod attributes;
mod blame;
mod commit_lists;
mod commit_log;
mod error;
mod fetch;
mod filters;
mod grep;
mod history;
mod ignore;
mod objects;
mod ownership;
mod process;
mod refs;
mod scratch;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use attribute_source::supports_attribute_source;
pub use attributes::AttributeReader;
pub use blame::BlamedLine;
pub use commit_log::LoggedCommit;
pub use error::GitError;
pub use fetch::{Credentials, FetchSource};
pub use history::PastCommit;
pub use objects::{Objects, TreeEntry};
pub use process::{Stream, split_nul};
pub use refs::{Branches, Commit};
pub use scratch::ScratchRepo;

use self::process::{git, run, subcommand};

#[derive(Clone, Debug)]
pub struct Repo {
    /// Where git is run, so that relative paths mean what the user meant.
    cwd: PathBuf,
    /// The git directory that all work trees share.
    pub common_dir: PathBuf,
    pub work_tree: Option<PathBuf>,
    is_sha256: bool,
    /// Whether `git replace` is in use. Git is asked when the first tree is read.
    has_replacements: Arc<OnceLock<bool>>,
}

impl Repo {
    pub fn discover(cwd: &Path) -> Result<Self, GitError> {
        attribute_source::probe_in_background();
        let found = Self::discover_with_git(cwd);
        match jj_workspace(cwd, found.as_ref().ok()) {
            Some(workspace) => Err(GitError::JjWorkspace(workspace)),
            None => found,
        }
    }

    fn discover_with_git(cwd: &Path) -> Result<Self, GitError> {
        // In a bare repository the last option fails, after the others have printed their lines.
        let output = git(cwd)
            .env("LC_ALL", "C")
            .args(["rev-parse", "--path-format=absolute", "--git-common-dir"])
            .args(["--show-object-format", "--show-toplevel"])
            .output()?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        let mut lines = stdout.lines();
        if let Some(common_dir) = lines.next()
            && let Some(object_format) = lines.next()
        {
            return Ok(Self {
                cwd: cwd.to_owned(),
                common_dir: common_dir.into(),
                work_tree: lines.next().map(PathBuf::from),
                is_sha256: object_format == "sha256",
                has_replacements: Arc::default(),
            });
        }

        if String::from_utf8_lossy(&output.stderr).contains("not a git repository") {
            Err(GitError::NoRepository(cwd.to_owned()))
        } else {
            Err(GitError::failed("rev-parse", &output.stderr))
        }
    }

    /// Returns the folder from which the repository was discovered.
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
        if self.is_sha256 {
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
        let command = attribute_source::prepare(self, args, attributes)?;
        Stream::spawn(command, subcommand(args), input)
    }

    pub fn output(&self, args: &[&str]) -> Result<Vec<u8>, GitError> {
        run(&mut git(&self.cwd), args)
    }

    /// Runs git and returns its trimmed output. Returns `None` if it fails, which is how many
    /// commands report "not found".
    pub fn query(&self, args: &[&str]) -> Option<String> {
        match self.output(args) {
            Ok(output) => Some(String::from_utf8_lossy(&output).trim().to_owned()),
            Err(GitError::Failed { message, .. }) if message.is_empty() => None,
            Err(error) => {
                tracing::debug!(%error, "git gave no answer");
                None
            }
        }
    }

    /// The lines that git prints, or none if it fails.
    pub fn query_lines(&self, args: &[&str]) -> Vec<String> {
        let output = self.query(args).unwrap_or_default();
        output.lines().map(str::to_owned).collect()
    }
}

/// The jj workspace that `cwd` is in, if git has walked past it to a checkout around it, or has
/// found nothing.
fn jj_workspace(cwd: &Path, found: Option<&Repo>) -> Option<PathBuf> {
    let cwd = cwd.canonicalize().ok()?;
    for folder in cwd.ancestors() {
        let is_git_root = match found {
            Some(repo) if repo.work_tree.is_some() => folder == repo.root(),
            Some(repo) => folder == repo.root() || folder.join(".git").exists(),
            None => folder.join(".git").exists(),
        };
        if is_git_root {
            return None;
        }
        if folder.join(".jj/repo").exists() {
            return Some(folder.to_owned());
        }
    }
    None
}
