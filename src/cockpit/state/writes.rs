//! The writes that the store has yet to confirm, and the undo history.
//!
//! Nothing is confirmed on screen before it is on disk. The engine answers writes in order, so
//! each answer belongs to the oldest pending write.

use std::collections::VecDeque;

use super::draft::Draft;
use crate::cockpit::panes::diff::Block;
use crate::engine::Rewrite;
use crate::model::{Annotation, FindingId, Mark};

#[derive(Clone, PartialEq)]
pub enum Undo {
    Step(UndoStep),
    /// A suggestion that was written to the work tree.
    Rewrite(Box<Rewrite>),
    /// An agent's patch that was written to the work tree. The engine knows how to take it back.
    Patch,
}

/// The annotations that reverse one write.
#[derive(Clone, PartialEq)]
pub struct UndoStep {
    /// Completes the sentence "Undid …".
    pub description: String,
    pub annotations: Vec<Annotation>,
    /// The finding to go to afterwards.
    pub finding: Option<FindingId>,
}

/// What happens once a write is confirmed.
pub enum AfterWrite {
    Inform(String),
    /// Shows the message, and moves on from that finding.
    Marked(String, FindingId),
    /// Shows the message about a thread that is to be resolved or reopened.
    ThreadDrafted(String),
    /// Moves on from that block.
    Seen(Option<Block>),
    /// Goes to the step's finding.
    Undone(Box<UndoStep>),
    /// Lets the editor save what has been typed since. The text is kept in case the write fails.
    TextSaved(Box<Draft>, String),
}

pub struct PendingWrite {
    pub after: AfterWrite,
    undo: Option<Undo>,
}

#[derive(Default)]
pub struct Writes {
    /// Oldest first.
    pending: VecDeque<PendingWrite>,
    pub undo_history: Vec<Undo>,
    /// The last mark and the reports that it is on, so that a reason can be added.
    pub last_mark: Option<(Vec<FindingId>, Mark)>,
    /// Whether a mark key came while the mark before it was still being saved.
    pub has_ignored_key: bool,
    /// The last text that was put back in the editor because it could not be stored.
    pub restored_text: Option<String>,
}

impl Writes {
    pub(super) fn begin(&mut self, undo: Option<UndoStep>, after: AfterWrite) {
        let undo = undo.map(Undo::Step);
        if let Some(undo) = &undo {
            self.undo_history.push(undo.clone());
        }
        self.pending.push_back(PendingWrite { after, undo });
    }

    pub fn take_oldest(&mut self) -> Option<PendingWrite> {
        self.pending.pop_front()
    }

    /// Forgets a write that failed, since there is nothing to undo or to give a reason for.
    pub fn forget(&mut self, failed: &PendingWrite) {
        self.undo_history
            .retain(|undo| Some(undo) != failed.undo.as_ref());
        self.last_mark = None;
    }

    /// Drops the undo steps of drafts on threads. Undoing one that was sent would change nothing on
    /// the forge.
    pub fn forget_thread_steps(&mut self) {
        let is_on_thread =
            |annotation: &Annotation| matches!(annotation, Annotation::ThreadDraft(_));
        self.undo_history.retain(|undo| match undo {
            Undo::Step(step) => !step.annotations.iter().any(is_on_thread),
            Undo::Rewrite(_) | Undo::Patch => true,
        });
    }

    pub fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn is_thread_draft_pending(&self) -> bool {
        self.pending
            .iter()
            .any(|write| matches!(write.after, AfterWrite::ThreadDrafted(_)))
    }

    pub fn is_mark_pending(&self) -> bool {
        self.pending
            .iter()
            .any(|write| matches!(write.after, AfterWrite::Marked(..)))
    }
}
