//! What the fake forge reads from its git repository: heads, diffs and line numbers.

use std::process::Command;

use super::state::{Kind, State};

/// The part of a diff that is about one file.
pub struct FileDiff {
    pub old_path: String,
    pub new_path: String,
    pub hunks: String,
}

/// A line of a diff. An added line has no old number, and a removed line has no new one.
pub struct DiffLine {
    pub hunk: usize,
    pub old: Option<u64>,
    pub new: Option<u64>,
}

/// The ref under which the forge publishes the head of a pull request.
pub fn head_ref(kind: Kind, number: u64) -> String {
    match kind {
        Kind::GitHub => format!("refs/pull/{number}/head"),
        Kind::GitLab => format!("refs/merge-requests/{number}/head"),
    }
}

impl State {
    pub(super) fn git_command(&self) -> Command {
        let mut command = Command::new("git");
        command
            .env_clear()
            .envs(self.env.clone())
            .current_dir(&self.bare);
        command
    }

    /// Runs git in the bare repository, and returns what it prints.
    pub(super) fn git(&self, args: &str) -> String {
        let output = self.git_command().args(args.split(' ')).output().unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        stdout.trim_end().to_owned()
    }

    /// The commits that a pull request adds to its target, newest first.
    pub(super) fn commits(&self, kind: Kind, number: u64) -> String {
        let branch = self.pulls[&number].target_branch();
        let head = self.head(kind, number);
        self.git(&format!("rev-list {branch}..{head}"))
    }

    /// The head commit that the API reports for a pull request.
    pub(super) fn head(&self, kind: Kind, number: u64) -> String {
        match &self.pulls[&number].claimed_head {
            Some(head) => head.clone(),
            None => self.git(&format!("rev-parse {}", head_ref(kind, number))),
        }
    }

    /// The commit of a pull request's target branch, now or when it was merged.
    pub(super) fn target(&self, number: u64) -> String {
        let pull = &self.pulls[&number];
        match &pull.merged_onto {
            Some(commit) => commit.clone(),
            None => self.git(&format!("rev-parse {}", pull.target_branch())),
        }
    }

    /// What `head` changes against the target of a pull request.
    pub(super) fn diff(&self, number: u64, head: &str) -> Vec<FileDiff> {
        let branch = self.pulls[&number].target_branch();
        let diff = self.git(&format!("diff -M {branch}...{head}"));

        let mut files = Vec::new();
        for text in format!("\n{diff}").split("\ndiff --git a/").skip(1) {
            let header = text.lines().next().unwrap();
            let (old_path, new_path) = header.split_once(" b/").unwrap();
            let hunks_start = text.find("@@").unwrap_or(text.len());
            files.push(FileDiff {
                old_path: old_path.into(),
                new_path: new_path.into(),
                hunks: text[hunks_start..].into(),
            });
        }
        files
    }

    /// The lines of a file that can be commented on.
    pub(super) fn lines(&self, number: u64, head: &str, path: &str) -> Vec<DiffLine> {
        let files = self.diff(number, head);
        let Some(file) = files.iter().find(|file| file.new_path == path) else {
            return Vec::new();
        };

        let mut lines = Vec::new();
        let mut hunk = 0;
        let mut next_old = 0;
        let mut next_new = 0;
        for text in file.hunks.lines() {
            if text.starts_with("@@") {
                next_old = first_line_number(text, '-');
                next_new = first_line_number(text, '+');
                hunk += 1;
            } else if !text.starts_with('\\') {
                let mut line = DiffLine {
                    hunk,
                    old: None,
                    new: None,
                };
                if !text.starts_with('+') {
                    line.old = Some(next_old);
                    next_old += 1;
                }
                if !text.starts_with('-') {
                    line.new = Some(next_new);
                    next_new += 1;
                }
                lines.push(line);
            }
        }
        lines
    }
}

/// The number after `sign` in a hunk header such as `@@ -1,2 +1,3 @@`.
fn first_line_number(header: &str, sign: char) -> u64 {
    let (_, range) = header.split_once(sign).unwrap();
    range.split([',', ' ']).next().unwrap().parse().unwrap()
}
