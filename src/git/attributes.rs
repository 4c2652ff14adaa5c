//! Asks git for an attribute of one path after another.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use super::{GitError, Repo, git};

/// One running `git check-attr`, which saves a process for each file. Dropping it ends the process.
pub struct AttributeReader {
    child: Child,
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl AttributeReader {
    /// Attributes come from the tree `source` if there is one, and otherwise from the work tree.
    pub fn start(repo: &Repo, attribute: &str, source: Option<&str>) -> Result<Self, GitError> {
        let mut command = git(repo.root());
        command.args(["check-attr", "--stdin", "-z", attribute]).env("GIT_FLUSH", "1");
        if let Some(tree) = source {
            command.env("GIT_ATTR_SOURCE", tree);
        }
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (Some(questions), Some(answers)) = (child.stdin.take(), child.stdout.take()) else {
            return Err(std::io::Error::other("its pipes are missing").into());
        };
        Ok(Self { child, questions, answers: BufReader::new(answers) })
    }

    /// The value that `path`, from the root, gives the attribute.
    pub fn value(&mut self, path: &str) -> Result<Option<String>, GitError> {
        self.questions.write_all(format!("./{path}\0").as_bytes())?;
        // Git answers with the path, the attribute and its value.
        let mut field = Vec::new();
        for _ in 0..3 {
            field.clear();
            self.answers.read_until(0, &mut field)?;
            if field.pop() != Some(0) {
                return Err(GitError::Failed { command: "check-attr".into(), message: format!("it ended at {path}") });
            }
        }
        let value = String::from_utf8_lossy(&field).into_owned();
        Ok(if ["", "set", "unset", "unspecified"].contains(&value.as_str()) { None } else { Some(value) })
    }
}

impl Drop for AttributeReader {
    fn drop(&mut self) {
        // Either fails only if the process has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
