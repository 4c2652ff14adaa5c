//! The commits of a change as a person reads them: in order, each with its author and message.

use super::refs::MAX_LISTED_COMMITS;
use super::{GitError, Repo, split_nul};

#[derive(Clone, Debug, Default)]
pub struct LoggedCommit {
    pub id: String,
    pub parents: Vec<String>,
    pub author: String,
    /// When it was written, in milliseconds since the Unix epoch.
    pub at: i64,
    pub message: String,
}

impl LoggedCommit {
    pub fn short_id(&self) -> &str {
        self.id.get(..8).unwrap_or(&self.id)
    }

    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}

impl Repo {
    /// The latest commits that `head` has and `base` lacks, each after its parents, and whether
    /// those are all of them.
    pub fn commit_log(
        &self,
        base: &str,
        head: &str,
    ) -> Result<(Vec<LoggedCommit>, bool), GitError> {
        let range = if base == self.empty_tree() {
            head.to_owned()
        } else {
            format!("{base}..{head}")
        };
        let output = self.output(&[
            "rev-list",
            "--topo-order",
            &format!("--max-count={}", MAX_LISTED_COMMITS + 1),
            "--format=%x00%H%n%P%n%an%n%at%n%B%x00",
            &range,
            "--",
        ])?;
        // Every other field is the header line that git puts before a commit.
        let fields = split_nul(&output).skip(1).step_by(2);
        let mut commits: Vec<_> = fields.map(|text| parse(&text)).collect();
        let is_complete = commits.len() <= MAX_LISTED_COMMITS;
        commits.truncate(MAX_LISTED_COMMITS);
        commits.reverse();
        Ok((commits, is_complete))
    }
}

fn parse(text: &str) -> LoggedCommit {
    let mut lines = text.splitn(5, '\n');
    let mut next = || lines.next().unwrap_or_default();
    LoggedCommit {
        id: next().to_owned(),
        parents: next().split_whitespace().map(str::to_owned).collect(),
        author: next().to_owned(),
        at: next().parse::<i64>().unwrap_or(0).saturating_mul(1000),
        message: next().trim_end().to_owned(),
    }
}
