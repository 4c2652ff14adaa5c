//! What the owner of a handle and the engine tell each other about fixes.
//!
//! The progress and the result of a fix are not here. They are events of the run, and so arrive in
//! `Review::fixes`.

use crate::model::{FixPlan, Patch, UserError};

#[derive(Clone, Debug, PartialEq)]
pub enum FixCommand {
    /// Asks who would fix what, and spends nothing. Without a name, the engine chooses the fixer.
    /// Answered by [`FixUpdate::Planned`].
    Plan { fixer: Option<String> },
    /// Answered by the fix's events and then [`FixUpdate::Ended`], or by [`FixUpdate::Refused`].
    Start { fixer: Option<String> },
    /// Stops the running fix, or the check of a selection.
    Cancel,
    /// Compares the checks of the latest patch with the user's files and marks as they are now.
    /// Answered by [`FixUpdate::Refreshed`].
    Refresh,
    /// Runs the reproductions and the tests on some hunks of the latest fix's patch. It calls no
    /// model. Answered by [`FixUpdate::Checked`].
    Check(Patch),
    /// Writes the latest fix's patch to the work tree, or a part of it that has been checked.
    /// Answered by [`FixUpdate::Applied`].
    Apply(Patch),
    /// Takes back the last patch that was applied. Answered by [`FixUpdate::Undone`].
    Undo,
}

#[derive(Debug)]
pub enum FixUpdate {
    Planned(Result<Box<FixPlan>, UserError>),
    /// The fix did not start, and nothing was spent.
    Refused(UserError),
    /// What the fixer or a reviewer of the patch is doing. It is not stored.
    Activity(String),
    /// The fix that this handle started is over, and its last events have been sent.
    Ended,
    /// The process that ran the fix has died.
    Interrupted,
    /// On success, the result is in `CheckedPatch::later_holes`.
    Refreshed(Result<(), UserError>),
    /// On success, the result is in `Fix::selection`.
    Checked(Result<(), UserError>),
    /// The paths that were written.
    Applied(Result<Vec<String>, UserError>),
    /// The paths that were restored.
    Undone(Result<Vec<String>, UserError>),
}
