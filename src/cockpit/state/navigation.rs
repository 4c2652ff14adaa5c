//! Where following the code has led: the file in the viewer, the way back, and the open question.

use super::file_view::FileView;
use crate::cockpit::navigator::Question;
use crate::cockpit::panes::diff::Anchor;

/// The way back is this long at most, since each step may hold the text of a file.
const MAX_JUMPS: usize = 100;

/// A place that the user has jumped from.
pub enum Jump {
    Diff(Anchor),
    File(Box<FileView>),
}

#[derive(Default)]
pub struct Navigation {
    /// The file in the viewer, while that is open.
    pub view: Option<FileView>,
    /// The places to go back to, the latest last.
    jumps: Vec<Jump>,
    /// The number of the latest question. An answer to any other comes too late.
    pub ticket: usize,
    /// The latest question, until it goes to the worker. It waits for the whole change to load.
    pub unsent: Option<Question>,
}

impl Navigation {
    pub fn ask(&mut self, question: Question) {
        self.ticket += 1;
        self.unsent = Some(question);
    }

    pub fn push_jump(&mut self, jump: Jump) {
        if self.jumps.len() == MAX_JUMPS {
            self.jumps.remove(0);
        }
        self.jumps.push(jump);
    }

    /// Forgets the way back, which leads into a diff that is no longer on screen.
    pub fn forget_jumps(&mut self) {
        self.jumps.clear();
    }

    pub fn pop_jump(&mut self) -> Option<Jump> {
        self.jumps.pop()
    }

    /// Closes the viewer, and forgets the jumps since the user was last in the diff.
    pub fn close_view(&mut self) {
        self.view = None;
        while let Some(Jump::File(_)) = self.jumps.pop() {}
    }
}
