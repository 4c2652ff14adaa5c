//! The patch of the latest fix in hunks, and which of them the user takes.

use std::collections::BTreeSet;

use crate::change::{PatchHunk, patch_hunks, select_hunks};
use crate::model::{Fix, Patch, RunId};

#[derive(Default)]
pub struct FixView {
    /// Empty until a fix has ended with a patch.
    pub hunks: Vec<PatchHunk>,
    /// The numbers of the hunks that the user takes. At first these are all of them.
    pub taken: BTreeSet<usize>,
    /// What the running fix was last seen doing.
    pub activity: String,
    /// The fix that the hunks are of.
    source: Option<RunId>,
}

impl FixView {
    /// Reads the patch of `latest` once it has ended. The user's choice lasts until the next fix.
    pub(super) fn follow(&mut self, latest: Option<&Fix>) {
        let ended = latest.filter(|fix| !fix.is_running());
        let source = ended.map(|fix| fix.id.clone());
        if source == self.source {
            return;
        }
        *self = Self {
            source,
            ..Self::default()
        };
        let Some(fix) = ended else { return };
        let Some(result) = &fix.result else { return };

        self.hunks = patch_hunks(&result.patch);
        let applied = fix.applied.as_ref().map(patch_hunks);
        for (number, hunk) in self.hunks.iter().enumerate() {
            let is_same =
                |other: &PatchHunk| other.path == hunk.path && other.old_start == hunk.old_start;
            if applied
                .as_ref()
                .is_none_or(|applied| applied.iter().any(is_same))
            {
                self.taken.insert(number);
            }
        }
    }

    pub fn takes_all(&self) -> bool {
        self.taken.len() == self.hunks.len()
    }

    /// The part of `whole` that the user takes.
    pub fn taken_patch(&self, whole: &Patch) -> Patch {
        if self.takes_all() {
            whole.clone()
        } else {
            select_hunks(whole, &self.taken)
        }
    }
}
