//! What a server makes of a finished review: an approval or not, a commit status, and a call for the code owners.

use std::collections::BTreeSet;

use crate::change::is_lock_file;
use crate::config::{ServeSettings, names_project};
use crate::context::Owners;
use crate::contract::{ChangeInfo, Decision, FileDiff, PullHeading, UserError};
use crate::forge::{Forges, Status};
use crate::git::Repo;

use crate::synthesis::Review;

pub struct Gate {
    info: ChangeInfo,
    /// The paths of the files with escalated hunks, before and after any rename.
    escalated: BTreeSet<String>,
    pub approves: bool,
    status: Status,
    description: String,
}

impl Gate {
    /// `review` lacks what the author has said in favour of their own change, and `plain` is the decision with that.
    pub fn of(review: &Review, plain: Decision, settings: &ServeSettings) -> Self {
        let pull = review.info.pull.as_ref().map(|pull| &pull.heading);
        let (outcome, unread) = (review.outcome(), review.index.files().iter().find_map(|file| unread(review, file)));
        let status = match outcome.decision {
            Decision::Block | Decision::Escalate | Decision::RequestChanges => Status::Failure,
            Decision::Incomplete => Status::Error,
            Decision::Approve | Decision::NoFindings | Decision::Skipped => Status::Success,
        };
        let why = match unread.clone().filter(|_| status == Status::Success) {
            _ if outcome.decision != plain => "the author's own marks do not count".into(),
            Some(unread) => format!("a person must look at {unread}"),
            None => outcome.reasons.first().cloned().unwrap_or_default(),
        };
        let may_approve =
            pull.is_some_and(|pull| settings.approve.iter().any(|name| names_project(name, &pull.id.project)));
        let approves = may_approve && outcome.decision == Decision::Approve && unread.is_none();
        let hunks = review.reviewable().filter(|hunk| review.heat(*hunk).escalated);
        let files = hunks.map(|hunk| &review.index.files()[review.index.file_number(hunk)]);
        let escalated = files.flat_map(|file| [file.path.clone(), file.former_path().into()]).collect();
        Self {
            info: review.info.clone(),
            escalated,
            approves,
            status,
            description: format!("{}: {why}", outcome.decision),
        }
    }

    /// By this, the same is not told twice. It begins with its [`subject`].
    pub fn key(&self) -> String {
        let subject = self.info.pull.as_ref().map(|pull| subject(&pull.heading)).unwrap_or_default();
        format!("{subject}{} {}", self.info.revision, self.description)
    }

    /// Returns what could not be done, in words.
    pub fn tell(&self, forges: &Forges) -> Result<Vec<String>, UserError> {
        let Self { info, escalated, .. } = self;
        let Some(pull) = &info.pull else { return Ok(Vec::new()) };
        // First, so that no fault below leaves an earlier success standing.
        forges.set_status(&pull.heading, self.status, &self.description)?;
        let mut notes = Vec::new();
        if let Some(root) = info.root.as_ref().filter(|_| !escalated.is_empty()) {
            let owners =
                Owners::at(&Repo::discover(root)?, &pull.target).map_err(|why| notes.push(why)).unwrap_or_default();
            let names: BTreeSet<String> = escalated.iter().flat_map(|path| owners.of(path)).collect();
            let refused = forges.ask_for_review(&pull.heading, &Vec::from_iter(names))?;
            notes.extend(refused.first().map(|_| format!("could not ask {} for a review", refused.join(", "))));
        }

        Ok(notes)
    }
}

/// What a status speaks of. The same head is another change against another branch.
pub fn subject(pull: &PullHeading) -> String {
    format!("{} {} ", pull.head, pull.target_branch)
}

/// A change that can do harm without changing a line that reviewers read.
fn unread(review: &Review, file: &FileDiff) -> Option<String> {
    let what = match &file.mode {
        Some(mode) => mode,
        None if is_lock_file(&file.path) => "a lock file",
        None if !file.has_line_changes() && file.old_path.is_some() && review.info.skipped(file).is_none() => "renamed",
        None => return None,
    };
    Some(format!("{} ({what})", file.path))
}
