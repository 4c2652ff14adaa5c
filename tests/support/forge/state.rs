//! What the fake forge knows: pull requests, comments, approvals and statuses.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::http::Response;

/// Line comments on `shop/cart.py`, each with its pull request and its author.
pub const PAST_COMMENTS: [(u32, &str, &str); 3] = [
    (1, "owner", "Totals must never be negative"),
    (1, "lint[bot]", "A bot has said this"),
    (7, "owner", "Said on this very request"),
];
/// The time at which the forge's clock starts.
pub const START_TIME: &str = "2026-01-01T00:00:00Z";
/// An account's id is its place here, from 1. At first, the first three may write.
pub const ACCOUNTS: [&str; 6] = ["me", "owner", "mate", "author", "reader", "stranger"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    GitHub,
    GitLab,
}

/// A pull request.
#[derive(Clone, Default)]
pub struct Pull {
    pub author: &'static str,
    pub description: String,
    pub reviewers: Vec<&'static str>,
    pub is_draft: bool,
    pub is_closed: bool,
    pub labels: Vec<&'static str>,
    /// A branch other than `main`.
    pub target: Option<&'static str>,
    /// The target's commit at the time.
    pub merged_onto: Option<String>,
    /// What the API claims, if that is not what git has.
    pub claimed_head: Option<String>,
    /// On GitLab, the fork is project 6, and the repository itself is project 5.
    pub is_from_fork: bool,
    /// On GitLab, in place of one for its head and branch.
    pub pipeline: Option<serde_json::Value>,
    /// By the forge's clock.
    pub updated_at: i64,
    pub pushed_at: i64,
    pub retargeted_at: Option<i64>,
}

impl Pull {
    pub fn is_open(&self) -> bool {
        !self.is_closed && self.merged_onto.is_none()
    }

    pub fn target_branch(&self) -> &'static str {
        self.target.unwrap_or("main")
    }
}

/// An approval of a pull request. Our own on GitHub are [`Note`]s instead.
#[derive(Clone, Debug)]
pub struct Approval {
    pub pull: u64,
    pub by: &'static str,
    pub head: String,
    pub at: i64,
}

/// A commit status.
#[derive(Clone, Debug)]
pub struct Status {
    pub commit: String,
    /// In GitHub's words. On GitLab an error is a failure too.
    pub state: String,
    pub description: String,
    /// On GitLab, "project commit ref pipeline".
    pub place: String,
}

/// A comment or a review.
#[derive(Clone, Debug, Default)]
pub struct Note {
    /// The number of its pull request, if that is not 7.
    pub pull: Option<u64>,
    pub author: String,
    pub body: String,
    /// Empty for one on the whole change. One with a path and no line is on the whole file.
    pub path: String,
    pub old: Option<u64>,
    pub new: Option<u64>,
    pub start: Option<u64>,
    pub head: String,
    /// The number of the note that began its thread.
    pub answers: Option<usize>,
    pub is_resolved: bool,
    /// A deleted note keeps its place, since that is its id.
    pub is_deleted: bool,
    /// On GitHub, who has last edited it.
    pub editor: Option<&'static str>,
    /// Who, and whether it is a thumb up.
    pub thumbs: Vec<(&'static str, bool)>,
    /// On GitHub, the event of a review. One that has neither this nor a path is a plain comment.
    pub state: String,
}

impl Note {
    pub fn is_on(&self, number: u64) -> bool {
        self.pull.unwrap_or(7) == number && !self.is_deleted
    }
}

/// A response that a test stages in place of the normal one.
pub enum Fault {
    /// The request is not carried out.
    Instead(Response),
    /// The request is carried out all the same.
    After(Response),
}

#[derive(Default)]
pub struct State {
    pub url: String,
    pub repository: &'static str,
    pub pulls: BTreeMap<u64, Pull>,
    pub notes: Vec<Note>,
    pub approvals: Vec<Approval>,
    /// In the order in which they were set.
    pub statuses: Vec<Status>,
    pub writers: BTreeSet<&'static str>,
    /// On GitLab, a line comment that has this text is always answered with 500.
    pub crashes_on: Option<&'static str>,
    /// Seconds since [`START_TIME`]. It advances with each thing that a person does.
    pub(super) clock: i64,
    /// Whether the token lacks write access to contents, or on GitLab the Developer role.
    pub cannot_resolve: bool,
    /// Who has been asked for a review.
    pub asked: Vec<String>,
    /// Each happens once, to the first request whose line contains its text.
    pub faults: Vec<(&'static str, Fault)>,
    /// "METHOD path status".
    pub log: Vec<String>,
    /// The bare git repository.
    pub(super) bare: PathBuf,
    /// The environment in which git runs.
    pub(super) env: Vec<(String, String)>,
}

impl State {
    /// Advances the clock, and records that a pull request was updated now.
    pub(super) fn touch(&mut self, number: u64) -> &mut Pull {
        self.clock += 1;
        let pull = self.pulls.get_mut(&number).unwrap();
        pull.updated_at = self.clock;
        pull
    }

    /// Adds our reply to the thread that the note at `first` began.
    pub(super) fn reply(&mut self, first: usize, body: &str) {
        self.notes.push(Note {
            author: "me".into(),
            body: body.into(),
            answers: Some(first),
            thumbs: Vec::new(),
            ..self.notes[first].clone()
        });
    }

    pub(super) fn open_pulls(&self) -> impl Iterator<Item = (&u64, &Pull)> {
        self.pulls.iter().filter(|(_, pull)| pull.is_open())
    }

    pub(super) fn has_our_approval(&self, number: u64) -> bool {
        self.approvals
            .iter()
            .any(|approval| approval.pull == number && approval.by == "me")
    }

    pub(super) fn remove_approval(&mut self, number: u64, by: &str) {
        self.approvals
            .retain(|approval| approval.pull != number || approval.by != by);
    }
}

/// The id of an account. Names outside [`ACCOUNTS`] get one above 100.
pub fn account_id(name: &str) -> u64 {
    match ACCOUNTS.iter().position(|account| *account == name) {
        Some(index) => index as u64 + 1,
        None => 100 + name.len() as u64,
    }
}

/// The timestamp for a value of the forge's clock.
pub fn time(clock: i64) -> String {
    (START_TIME.parse::<jiff::Timestamp>().unwrap() + jiff::SignedDuration::from_secs(clock))
        .to_string()
}
