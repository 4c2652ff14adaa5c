//! What the cockpit asks about the history of a change, and what it is told.

use std::collections::HashSet;
use std::sync::Arc;

use crate::change::{Folds, LinkedFile};
use crate::git::LoggedCommit;
use crate::model::{Decision, FindingId, UserError};

/// A part of the history that can be shown as a diff.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HistoryPart {
    /// Two indices into [`Revisions::list`].
    Revisions { from: usize, to: usize },
    /// An index into [`Commits::list`]. The one after the last stands for the uncommitted work.
    Commit(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HistoryRequest {
    /// The user is waiting for this diff.
    Show(HistoryPart),
    /// The user may soon want this diff.
    Prepare(HistoryPart),
    /// Asks for the size and the decision of the revision with this index.
    Details(usize),
}

#[derive(Debug)]
pub enum HistoryUpdate {
    /// This comes unasked, as do the commits and the diff since the last look.
    Revisions(Result<Revisions, UserError>),
    Commits(Result<Commits, UserError>),
    Compared(HistoryPart, Result<Arc<Comparison>, UserError>),
    Details(usize, RevisionDetails),
}

#[derive(Debug, Default)]
pub struct Revisions {
    /// Oldest first.
    pub list: Vec<Revision>,
    /// The index of the one that is open.
    pub current: usize,
    /// The last other one that the user has looked at, or else the one before.
    pub previous: Option<usize>,
    /// The sources of the findings that had been raised when the user last looked.
    pub known_sources: HashSet<FindingId>,
}

impl Revisions {
    /// The diff since the previous revision.
    pub fn latest_part(&self) -> Option<HistoryPart> {
        Some(HistoryPart::Revisions {
            from: self.previous?,
            to: self.current,
        })
    }

    /// The index of the revision that the user last had on screen before this visit, and when.
    pub fn last_look(&self) -> Option<(usize, i64)> {
        let looks = [self.previous, Some(self.current)].into_iter().flatten();
        looks
            .filter_map(|index| Some((index, self.list[index].looked_at?)))
            .max_by_key(|(_, at)| *at)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Revision {
    /// When it was first reviewed or looked at.
    pub at: i64,
    /// When the user last had it on screen before this visit.
    pub looked_at: Option<i64>,
    pub base: Option<String>,
    /// Its head, or the commit that its uncommitted work is on.
    pub tip: Option<String>,
    /// False once it has been pruned.
    pub has_diff: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RevisionDetails {
    pub files: usize,
    pub added: u64,
    pub removed: u64,
    /// `None` if it has not been reviewed.
    pub decision: Option<Decision>,
}

#[derive(Debug, Default)]
pub struct Commits {
    /// Each comes after its parents.
    pub list: Vec<LoggedCommit>,
    pub has_uncommitted_work: bool,
    /// Whether older commits are left out, because there are too many.
    pub is_cut_short: bool,
}

impl Commits {
    /// How many steps there are through the change.
    pub fn step_count(&self) -> usize {
        self.list.len() + usize::from(self.has_uncommitted_work)
    }
}

/// The diff of a [`HistoryPart`].
#[derive(Debug)]
pub struct Comparison {
    pub files: Vec<LinkedFile>,
    pub folds: Arc<Folds>,
    /// Whether its new side is the revision that is open.
    pub is_current: bool,
}
