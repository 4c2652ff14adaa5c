//! Asks git for the attributes of paths, since only git knows all the places that set them.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use tempfile::TempDir;

use super::attribute_source::prepare;
use super::process::{PreparedCommand, kill, missing_pipes};
use super::{GitError, Repo, split_nul};

/// A running `git check-attr`, which avoids one process per file. Dropping it kills the process.
pub struct AttributeReader<const N: usize> {
    child: Child,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
    _work_tree: Option<TempDir>,
}

impl<const N: usize> AttributeReader<N> {
    /// Starts git. Attributes come from the tree `source` if given, and otherwise from the work
    /// tree.
    pub fn start(
        repo: &Repo,
        attributes: [&str; N],
        source: Option<&str>,
    ) -> Result<Self, GitError> {
        let args = [&["check-attr", "--stdin", "-z"], &attributes[..]].concat();
        let PreparedCommand {
            mut command,
            work_tree,
        } = prepare(&repo.at_root(), &args, source)?;
        command.env("GIT_FLUSH", "1");
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let stdin = child.stdin.take().ok_or_else(missing_pipes)?;
        let stdout = child.stdout.take().ok_or_else(missing_pipes)?;
        Ok(Self {
            child,
            stdin,
            stdout: BufReader::new(stdout),
            _work_tree: work_tree,
        })
    }

    /// The values of the attributes for `path`, which starts from the root.
    pub fn values(&mut self, path: &str) -> Result<[Option<String>; N], GitError> {
        self.request(path)?;
        self.read_values(path)
    }

    /// Sends the request of [`Self::values`] without waiting, so that several readers can work at
    /// once.
    pub fn request(&mut self, path: &str) -> Result<(), GitError> {
        Ok(self.stdin.write_all(format!("./{path}\0").as_bytes())?)
    }

    /// Reads the answer to an earlier [`Self::request`].
    pub fn read_values(&mut self, path: &str) -> Result<[Option<String>; N], GitError> {
        let mut values = [const { None }; N];
        for value in &mut values {
            // Git prints the path, the attribute and its value.
            self.read_field(path)?;
            self.read_field(path)?;
            let text = self.read_field(path)?;
            if !["", "set", "unset", "unspecified"].contains(&text.as_str()) {
                *value = Some(text);
            }
        }
        Ok(values)
    }

    fn read_field(&mut self, path: &str) -> Result<String, GitError> {
        let mut field = Vec::new();
        self.stdout.read_until(0, &mut field)?;
        if field.pop() != Some(0) {
            return Err(GitError::Failed {
                command: "check-attr".into(),
                message: format!("it exited before it had answered for {path}"),
            });
        }
        Ok(String::from_utf8_lossy(&field).into_owned())
    }
}

impl<const N: usize> Drop for AttributeReader<N> {
    fn drop(&mut self) {
        kill(&mut self.child);
    }
}

impl Repo {
    /// Returns the `paths` that the attributes in `tree` mark as generated.
    pub fn generated(&self, tree: &str, paths: &[&str]) -> Result<Vec<String>, GitError> {
        self.paths_with(tree, paths, "linguist-generated", &["set", "true"])
    }

    /// Returns the `paths` that the attributes in `tree` mark as someone else's code.
    pub fn vendored(&self, tree: &str, paths: &[&str]) -> Result<Vec<String>, GitError> {
        self.paths_with(tree, paths, "linguist-vendored", &["set", "true"])
    }

    /// Whether the attributes in `tree` say that `path` has no lines to compare.
    pub fn is_declared_binary(&self, tree: &str, path: &str) -> Result<bool, GitError> {
        let binary = self.paths_with(tree, &[path], "diff", &["unset"])?;
        Ok(!binary.is_empty())
    }

    /// Returns the `paths` whose attribute `name` has one of `values`.
    fn paths_with(
        &self,
        tree: &str,
        paths: &[&str],
        name: &str,
        values: &[&str],
    ) -> Result<Vec<String>, GitError> {
        let input = paths
            .iter()
            .flat_map(|path| path.bytes().chain([0]))
            .collect();
        let output = self
            .at_root()
            .stream(&["check-attr", "--stdin", "-z", name], Some(tree), input)?
            .read_all()?;

        // Each entry is a path, the attribute and its value.
        let fields: Vec<_> = split_nul(&output).collect();
        let marked = fields
            .chunks_exact(3)
            .filter(|entry| values.contains(&&*entry[2]));
        Ok(marked.map(|entry| entry[0].to_string()).collect())
    }
}
