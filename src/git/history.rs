//! What has happened to files, and where words occur.

use std::collections::{BTreeMap, HashSet};
use std::io::BufRead;

use super::{GitError, Repo, fields, supports_attribute_source};
use crate::model::Head;

/// With more, matching them costs git more than listing every file does.
const MOST_PATHSPECS: usize = 200;
const MOST_MATCHES: usize = 300_000;

#[derive(Debug)]
pub struct PastCommit {
    pub id: String,
    pub date: String,
    pub subject: String,
    pub paths: Vec<String>,
}

/// How often each word is in each file.
#[derive(Default)]
pub struct Occurrences {
    pub by_word: BTreeMap<String, BTreeMap<String, usize>>,
    pub is_cut_short: bool,
}

impl Repo {
    /// Those among the last `depth` commits of `tip` that touch `paths`, newest first.
    pub fn commits_to(
        &self,
        tip: &str,
        paths: &[&str],
        depth: usize,
    ) -> Result<Vec<PastCommit>, GitError> {
        let commits = self.output(&[
            "rev-list",
            "--no-merges",
            &format!("--max-count={depth}"),
            tip,
            "--",
        ])?;
        let mut args = vec![
            "--literal-pathspecs",
            "diff-tree",
            "--stdin",
            "-r",
            "-z",
            "--root",
            "--name-only",
            "--no-renames",
        ];
        args.extend(["--format=%x01%H %as %s", "--"]);
        args.extend(paths.iter().filter(|_| paths.len() <= MOST_PATHSPECS));
        let (output, wanted) = (
            self.at_root().stream(&args, None, commits)?.read_all()?,
            HashSet::<&&str>::from_iter(paths),
        );
        let mut commits: Vec<PastCommit> = Vec::new();
        for field in fields(&output) {
            let field = field.trim_start_matches('\n');
            if let Some(heading) = field.strip_prefix('\u{1}') {
                let mut parts = heading.splitn(3, ' ').map(str::to_owned);
                let [id, date, subject] = [(); 3].map(|()| parts.next().unwrap_or_default());
                commits.push(PastCommit {
                    id,
                    date,
                    subject,
                    paths: Vec::new(),
                });
            } else if let Some(commit) = commits.last_mut().filter(|_| wanted.contains(&field)) {
                commit.paths.push(field.into());
            }
        }
        commits.retain(|commit| !commit.paths.is_empty());
        Ok(commits)
    }

    /// Searches the tracked text files of `head` once, for whole words. `judge` has the say on what
    /// is text.
    pub fn occurrences(
        &self,
        head: &Head,
        judge: &str,
        words: &[&str],
    ) -> Result<Occurrences, GitError> {
        let either = words
            .iter()
            .map(|word| regex::escape(word))
            .collect::<Vec<_>>()
            .join("|");
        // Perl's dialect is several times as fast, and not every git is built with it.
        self.grep(head, judge, &["-P", "-e", &format!(r"\b(?:{either})\b")])
            .or_else(|_| self.grep(head, judge, &["-E", "-w", "-e", &either]))
    }

    fn grep(&self, head: &Head, judge: &str, pattern: &[&str]) -> Result<Occurrences, GitError> {
        let mut args = vec![
            "grep",
            "-o",
            "-z",
            "--no-color",
            "--no-line-number",
            "--no-column",
            "--no-recurse-submodules",
        ];
        // An old git would let the work tree's own attributes say what is text, so there it
        // searches every file.
        let attributes = if *head != Head::WorkTree || supports_attribute_source() {
            Some(judge)
        } else {
            None
        };
        args.push(if attributes.is_some() { "-I" } else { "--text" });
        args.extend(pattern);
        let prefix = match head {
            Head::Commit(id) => {
                args.push(id);
                id.len() + 1
            }
            _ => {
                args.extend((*head == Head::Index).then_some("--cached"));
                0
            }
        };
        args.push("--");
        let (mut git, mut found) = (
            self.at_root().stream(&args, attributes, Vec::new())?,
            Occurrences::default(),
        );
        let (mut path, mut word) = (Vec::new(), Vec::new());
        for _ in 0..MOST_MATCHES {
            path.clear();
            word.clear();
            if git.stdout.read_until(0, &mut path)? == 0
                || git.stdout.read_until(b'\n', &mut word)? == 0
            {
                // It fails without a word where it has found nothing.
                return match git.finish() {
                    Err(GitError::Failed { message, .. }) if message.is_empty() => Ok(found),
                    ended => ended.map(|()| found),
                };
            }
            let path =
                String::from_utf8_lossy(path.get(prefix..path.len() - 1).unwrap_or_default());
            let files = found
                .by_word
                .entry(String::from_utf8_lossy(&word).trim_end().into())
                .or_default();
            *files.entry(path.into()).or_default() += 1;
        }
        Ok(Occurrences {
            is_cut_short: true,
            ..found
        })
    }
}
