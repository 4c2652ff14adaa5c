//! Asks git for the attributes of paths.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use tempfile::TempDir;

use super::attribute_source::{Prepared, prepare};
use super::{GitError, Repo, fields};

/// One running `git check-attr`, which saves a process for each file. Dropping it ends the process.
pub struct AttributeReader<const N: usize> {
    child: Child,
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
    _folder: Option<TempDir>,
}

impl<const N: usize> AttributeReader<N> {
    /// Attributes come from the tree `source` if there is one, and otherwise from the work tree.
    pub fn start(
        repo: &Repo,
        attributes: [&str; N],
        source: Option<&str>,
    ) -> Result<Self, GitError> {
        let args = [&["check-attr", "--stdin", "-z"], &attributes[..]].concat();
        let Prepared {
            mut command,
            folder,
        } = prepare(&repo.at_root(), &args, source)?;
        command.env("GIT_FLUSH", "1");
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let (Some(questions), Some(answers)) = (child.stdin.take(), child.stdout.take()) else {
            return Err(std::io::Error::other("its pipes are missing").into());
        };
        Ok(Self {
            child,
            questions,
            answers: BufReader::new(answers),
            _folder: folder,
        })
    }

    /// The values that `path`, from the root, gives the attributes.
    pub fn values(&mut self, path: &str) -> Result<[Option<String>; N], GitError> {
        self.ask(path)?;
        self.answer(path)
    }

    /// The first half of [`Self::values`], so that several readers can work at once.
    pub fn ask(&mut self, path: &str) -> Result<(), GitError> {
        Ok(self.questions.write_all(format!("./{path}\0").as_bytes())?)
    }

    pub fn answer(&mut self, path: &str) -> Result<[Option<String>; N], GitError> {
        let mut values = [const { None }; N];
        for value in &mut values {
            // Git answers with the path, the attribute and its value.
            self.field(path)?;
            self.field(path)?;
            let text = self.field(path)?;
            if !["", "set", "unset", "unspecified"].contains(&text.as_str()) {
                *value = Some(text);
            }
        }
        Ok(values)
    }

    fn field(&mut self, path: &str) -> Result<String, GitError> {
        let mut field = Vec::new();
        self.answers.read_until(0, &mut field)?;
        if field.pop() != Some(0) {
            return Err(GitError::Failed {
                command: "check-attr".into(),
                message: format!("it ended at {path}"),
            });
        }
        Ok(String::from_utf8_lossy(&field).into_owned())
    }
}

impl<const N: usize> Drop for AttributeReader<N> {
    fn drop(&mut self) {
        // Either fails only if the process has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Repo {
    /// Those of `paths` that the attributes in `tree` mark as generated.
    pub fn generated(&self, tree: &str, paths: &[&str]) -> Result<Vec<String>, GitError> {
        self.paths_with(tree, paths, "linguist-generated", &["set", "true"])
    }

    /// Whether the attributes in `tree` say that `path` has no lines to compare.
    pub fn is_declared_binary(&self, tree: &str, path: &str) -> Result<bool, GitError> {
        Ok(!self
            .paths_with(tree, &[path], "diff", &["unset"])?
            .is_empty())
    }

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
        let fields: Vec<_> = fields(&output).collect();
        let marked = fields
            .chunks_exact(3)
            .filter(|entry| values.contains(&&*entry[2]));
        Ok(marked.map(|entry| entry[0].to_string()).collect())
    }
}
