//! Lists the recent commits that have touched given files.

use std::collections::HashSet;

use super::{GitError, Repo, split_nul};

/// Above this many paths, it is faster to have git list every file and to filter them here.
const MAX_PATHSPECS: usize = 200;
/// Tells the heading of a commit from the paths that follow it. It is `%x01` in git's format.
const HEADING_START: char = '\u{1}';

#[derive(Debug)]
pub struct PastCommit {
    pub id: String,
    pub date: String,
    pub subject: String,
    pub paths: Vec<String>,
}

impl Repo {
    /// Returns the commits that touch `paths` among the last `depth` commits of `tip`, newest
    /// first.
    pub fn commits_touching(
        &self,
        tip: &str,
        paths: &[&str],
        depth: usize,
    ) -> Result<Vec<PastCommit>, GitError> {
        let limit = format!("--max-count={depth}");
        let ids = self.output(&["rev-list", "--no-merges", &limit, tip, "--"])?;

        let mut args = vec![
            "--literal-pathspecs",
            "diff-tree",
            "--stdin",
            "-r",
            "-z",
            "--root",
        ];
        args.extend([
            "--name-only",
            "--no-renames",
            "--format=%x01%H %as %s",
            "--",
        ]);
        if paths.len() <= MAX_PATHSPECS {
            args.extend(paths);
        }
        let output = self.at_root().stream(&args, None, ids)?.read_all()?;

        let wanted: HashSet<&str> = paths.iter().copied().collect();
        let mut commits: Vec<PastCommit> = Vec::new();
        for field in split_nul(&output) {
            let field = field.trim_start_matches('\n');
            if let Some(heading) = field.strip_prefix(HEADING_START) {
                commits.push(parse_heading(heading));
            } else if wanted.contains(field)
                && let Some(commit) = commits.last_mut()
            {
                commit.paths.push(field.into());
            }
        }
        commits.retain(|commit| !commit.paths.is_empty());
        Ok(commits)
    }
}

fn parse_heading(heading: &str) -> PastCommit {
    let mut parts = heading.splitn(3, ' ').map(str::to_owned);
    PastCommit {
        id: parts.next().unwrap_or_default(),
        date: parts.next().unwrap_or_default(),
        subject: parts.next().unwrap_or_default(),
        paths: Vec::new(),
    }
}
