//! What a server makes of a finished review: an approval or not, a commit status, and a call for the code owners.

use std::collections::BTreeSet;

use crate::change::is_lock_file;
use crate::config::{ServeSettings, names_project};
use crate::context::Owners;
use crate::contract::{Annotation, Decision, FileDiff, Mark, RunId, Signed, UserError};
use crate::forge::{Forges, Status};
use crate::git::Repo;
use crate::store::{Store, StoreError};
use crate::synthesis::Review;

pub struct Gate {
    /// The run, without what the author has said in favour of their own change.
    review: Review,
    pub approves: bool,
    status: Status,
    description: String,
}

impl Gate {
    pub fn of(store: &Store, run: &RunId, settings: &ServeSettings) -> Result<Self, StoreError> {
        let entry = store.run(Some(run.as_str()))?;
        let plain = store.review(&entry)?;
        let pull = plain.info.pull.as_ref().map(|pull| &pull.heading);
        let review =
            store.review_heeding(&entry, |signed| !speaks_for_itself(signed, pull.map_or("", |pull| &pull.author)))?;
        let (outcome, unread) = (review.outcome(), review.index.files().iter().find_map(|file| unread(&review, file)));
        let status = match outcome.decision {
            Decision::Block | Decision::Escalate | Decision::RequestChanges => Status::Failure,
            Decision::Incomplete => Status::Error,
            Decision::Approve | Decision::NoFindings | Decision::Skipped => Status::Success,
        };
        let why = match unread.clone().filter(|_| status == Status::Success) {
            _ if outcome.decision != plain.outcome().decision => "the author's own marks do not count".into(),
            Some(unread) => format!("a person must look at {unread}"),
            None => outcome.reasons.first().cloned().unwrap_or_default(),
        };
        let may_approve =
            pull.is_some_and(|pull| settings.approve.iter().any(|name| names_project(name, &pull.id.project)));
        let approves = may_approve && outcome.decision == Decision::Approve && unread.is_none();
        Ok(Self { review, approves, status, description: format!("{}: {why}", outcome.decision) })
    }

    /// By this, the same is not told twice. It begins with the head.
    pub fn key(&self) -> String {
        let head = self.review.info.pull.as_ref().map_or("", |pull| &pull.heading.head);
        format!("{head} {} {}", self.review.info.revision, self.description)
    }

    /// Returns what could not be done, in words.
    pub fn tell(&self, forges: &Forges) -> Result<Vec<String>, UserError> {
        let (info, index) = (&self.review.info, &self.review.index);
        let Some(pull) = &info.pull else { return Ok(Vec::new()) };
        let escalated: BTreeSet<usize> = self
            .review
            .reviewable()
            .filter(|hunk| self.review.heat(*hunk).escalated)
            .map(|hunk| index.file_number(hunk))
            .collect();
        let mut notes = Vec::new();
        if let Some(root) = info.root.as_ref().filter(|_| !escalated.is_empty()) {
            let owners =
                Owners::at(&Repo::discover(root)?, &pull.target).map_err(|why| notes.push(why)).unwrap_or_default();
            let files = escalated.into_iter().map(|file| &index.files()[file]);
            let names: BTreeSet<String> =
                files.flat_map(|file| [owners.of(&file.path), owners.of(file.former_path())].concat()).collect();
            let refused = forges.ask_for_review(&pull.heading, &Vec::from_iter(names))?;
            notes.extend(refused.first().map(|_| format!("could not ask {} for a review", refused.join(", "))));
        }
        forges.set_status(&pull.heading, self.status, &self.description)?;
        Ok(notes)
    }
}

/// A name from a forge begins with `@`, and one from a server's token with `~`. The shared token could be anyone's.
fn speaks_for_itself(signed: &Signed, author: &str) -> bool {
    let name = signed.author.trim_start_matches(['@', '~']);
    let can_weaken = match &signed.annotation {
        Annotation::Mark { mark, .. } => !mark.is_some_and(Mark::upholds),
        Annotation::Regrade { .. } | Annotation::Split { .. } => true,
        _ => false,
    };
    can_weaken && (name.is_empty() || name.eq_ignore_ascii_case(author))
}

/// A change that can do harm, and that no reviewer judges.
fn unread(review: &Review, file: &FileDiff) -> Option<String> {
    let what = match &file.mode {
        Some(mode) => mode,
        None if is_lock_file(&file.path) => "a lock file",
        None if file.hunks.is_empty() && file.old_path.is_some() && review.info.skipped(file).is_none() => "renamed",
        None => return None,
    };
    Some(format!("{} ({what})", file.path))
}
