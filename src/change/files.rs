//! Reads git's diff of a span as git writes it.

use std::collections::VecDeque;
use std::io::{BufRead, Read};
use std::path::PathBuf;

use super::target::Span;
use super::{ChangeError, LARGEST_DIFF, MOST_LINES, patch, untracked};
use crate::contract::{FileDiff, Head};
use crate::git::{self, GitError, Repo};

const GLIMPSE_ROWS: usize = 80;

/// The files of a span in path order: those that git diffs, with the untracked ones between them.
pub struct Files {
    repo: Repo,
    git: Option<git::Stream>,
    /// The first line of the section that is read next.
    opening: Vec<u8>,
    tracked: VecDeque<FileDiff>,
    untracked: VecDeque<PathBuf>,
}

impl Files {
    pub fn start(repo: &Repo, span: &Span, paths: &[String]) -> Result<Self, GitError> {
        let git = diff(repo, span, paths, "--find-renames")?;
        let untracked =
            if span.head == Head::WorkTree { untracked::list(repo, &pathspecs(repo, paths))? } else { VecDeque::new() };
        Ok(Self::reading(repo, git, untracked))
    }

    /// Also returns about a screenful from a second git that does not look for renames. In a large change, that search
    /// is most of the time before git prints its first line.
    pub fn with_glimpse(repo: &Repo, span: &Span, paths: &[String]) -> Result<(Self, Vec<FileDiff>), ChangeError> {
        let hasty = diff(repo, span, paths, "--no-renames")?;
        let files = Self::start(repo, span, paths)?;
        let (mut hasty, mut glimpse, mut rows) = (Self::reading(repo, hasty, files.untracked.clone()), Vec::new(), 0);
        while rows < GLIMPSE_ROWS
            && let Some(file) = hasty.next().transpose()?
        {
            rows += 2 + file.hunks.iter().map(|hunk| hunk.old_lines.max(hunk.new_lines) as usize).sum::<usize>();
            glimpse.push(file);
        }
        Ok((files, glimpse))
    }

    fn reading(repo: &Repo, git: git::Stream, untracked: VecDeque<PathBuf>) -> Self {
        Self { repo: repo.clone(), git: Some(git), opening: Vec::new(), tracked: VecDeque::new(), untracked }
    }

    /// Reads git's output up to the start of the next file.
    fn read_section(&mut self) -> Result<(), ChangeError> {
        let Some(git) = &mut self.git else { return Ok(()) };
        let (mut section, mut lines) = (std::mem::take(&mut self.opening), 0);
        loop {
            let start = section.len();
            let room = LARGEST_DIFF.checked_sub(start).ok_or(ChangeError::TooLarge(LARGEST_DIFF >> 20, "MB"))?;
            if (&mut git.stdout).take(room as u64 + 1).read_until(b'\n', &mut section).map_err(GitError::Spawn)? == 0 {
                self.git.take().map_or(Ok(()), |mut git| git.finish())?;
                break;
            }
            lines += 1;
            if lines > 2 * MOST_LINES {
                return Err(ChangeError::TooLarge(MOST_LINES, "lines"));
            }
            if start > 0 && patch::opens_section(&section[start..]) {
                self.opening = section.split_off(start);
                break;
            }
        }
        if !section.is_empty() {
            self.tracked.push_back(patch::read_from_git(&String::from_utf8_lossy(&section))?);
        }
        Ok(())
    }
}

impl Iterator for Files {
    type Item = Result<FileDiff, ChangeError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.tracked.is_empty()
            && let Err(error) = self.read_section()
        {
            return Some(Err(error));
        }
        let tracked = self.tracked.front();
        match self.untracked.pop_front_if(|path| tracked.is_none_or(|file| *path.to_string_lossy() < *file.path)) {
            Some(path) => Some(Ok(untracked::read(self.repo.root(), &path))),
            None => self.tracked.pop_front().map(Ok),
        }
    }
}

fn diff(repo: &Repo, span: &Span, paths: &[String], renames: &str) -> Result<git::Stream, GitError> {
    let mut args = match &span.head {
        Head::Commit(head) => vec!["diff-tree", "-r", &span.base, head],
        Head::Index => vec!["diff-index", "--cached", "--ita-invisible-in-index", &span.base],
        Head::WorkTree | Head::Patch => vec!["diff-index", &span.base],
    };
    args.extend(["--patch", renames, "--full-index", "--no-ext-diff", "--no-textconv", "--no-color"]);
    // Git's default, which a change could otherwise switch off in its own `.gitmodules`.
    args.push("--ignore-submodules=untracked");
    args.extend(["--src-prefix=a/", "--dst-prefix=b/", "--"]);
    args.extend(pathspecs(repo, paths));
    // A change that calls its files binary only makes holes of them. But files on disk can be read only with the filters that
    // they were written with.
    let is_on_disk = span.head == Head::WorkTree;
    repo.stream(&args, Some(span.judge()).filter(|_| !is_on_disk), Vec::new())
}

/// Without paths, the whole work tree is meant, whichever folder the user is in.
fn pathspecs<'a>(repo: &Repo, paths: &'a [String]) -> Vec<&'a str> {
    paths.iter().map(String::as_str).chain((paths.is_empty() && repo.work_tree.is_some()).then_some(":/")).collect()
}
