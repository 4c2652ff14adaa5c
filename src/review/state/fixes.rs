//! The fixes that were tried for a run, built from its events.
//!
//! No finding reads these, so a patch cannot close one before it has been applied and reviewed.
//! Once it has, its hunks are known here by their lines, and the fixer counts as their author.

use std::collections::HashSet;

use crate::model::{
    Change, Family, Fix, FixCost, FixEvent, FixState, FixStep, Hunk, LineKind, Panelist,
    ReviewEvent, RunId,
};

#[derive(Default)]
pub struct Fixes {
    /// Oldest first.
    all: Vec<Fix>,
    /// What the fixes of earlier revisions have written.
    written: Vec<WrittenLines>,
}

/// The lines that a fix's patch adds, each after its path and without its indentation.
struct WrittenLines {
    family: Option<Family>,
    lines: HashSet<(String, String)>,
}

impl WrittenLines {
    fn of(fix: &Fix) -> Self {
        let mut lines = HashSet::new();
        for edit in fix.result.iter().flat_map(|result| &result.patch.edits) {
            let old = edit.old.as_deref().unwrap_or_default();
            let old: HashSet<&str> = old.lines().map(str::trim).collect();
            for line in edit.new.as_deref().unwrap_or_default().lines() {
                if line.contains(char::is_alphanumeric) && !old.contains(line.trim()) {
                    lines.insert((edit.path.clone(), line.trim().to_owned()));
                }
            }
        }
        Self {
            family: fix.plan.family.clone(),
            lines,
        }
    }

    fn are_in_change(&self, change: &Change) -> bool {
        change.files.iter().any(|file| {
            let mut hunks = file.hunks.iter();
            hunks.any(|hunk| self.are_in(&file.path, hunk))
        })
    }

    fn are_in(&self, path: &str, hunk: &Hunk) -> bool {
        let mut added = hunk.lines().filter(|line| line.kind == LineKind::Added);
        added.any(|line| {
            let line = (path.to_owned(), line.text.trim().to_owned());
            self.lines.contains(&line)
        })
    }
}

impl Fixes {
    pub fn from_events(events: &[ReviewEvent]) -> Self {
        let mut fixes = Self::default();
        for event in events {
            if let ReviewEvent::Fix { fix, event } = event {
                fixes.apply(fix, event);
            }
        }
        fixes
    }

    /// Takes those of another run's fixes that `change` has lines of. They count as the oldest.
    pub fn adopt(&mut self, others: Self, change: &Change) {
        for mut fix in others.all {
            let is_known = self.all.iter().any(|known| known.id == fix.id);
            if !is_known && WrittenLines::of(&fix).are_in_change(change) {
                fix.is_for_earlier_revision = true;
                self.all.insert(0, fix);
            }
        }
    }

    /// Whether a fixer may have written lines of this revision.
    pub fn has_written_lines(&self) -> bool {
        !self.written.is_empty()
    }

    /// The events that bring these fixes into the next run, which is of `change`. A new revision
    /// keeps only those that it has lines of, or that were applied just before it.
    pub fn into_carried_events(self, change: &Change, is_same_revision: bool) -> Vec<ReviewEvent> {
        let mut events = Vec::new();
        for mut fix in self.all {
            let is_in_change = WrittenLines::of(&fix).are_in_change(change);
            let was_just_applied = fix.applied.is_some() && !fix.is_for_earlier_revision;
            let is_relevant = is_same_revision || is_in_change || was_just_applied;
            if fix.result.is_none() || fix.is_running() || !is_relevant {
                continue;
            }
            fix.is_for_earlier_revision |= !is_same_revision;
            let id = fix.id.clone();
            let state = Box::new(fix);
            events.push(ReviewEvent::Fix {
                fix: id,
                event: FixEvent::Carried { state },
            });
        }
        events
    }

    /// Whether a fixer of the panelist's model family has written a line of this hunk.
    pub fn is_author(&self, panelist: &Panelist, path: &str, hunk: &Hunk) -> bool {
        let mut written = self.written.iter();
        written.any(|it| it.family == panelist.family && it.are_in(path, hunk))
    }

    /// The fix that commands and views are about.
    pub fn latest(&self) -> Option<&Fix> {
        self.all.last()
    }

    pub fn last_applied(&self) -> Option<&Fix> {
        self.all.iter().rfind(|fix| fix.applied.is_some())
    }

    pub fn running(&self) -> Option<&Fix> {
        self.latest().filter(|fix| fix.is_running())
    }

    /// Ends the running fix in memory only, because its process has died.
    pub fn treat_as_interrupted(&mut self) {
        if let Some(fix) = self.all.last_mut()
            && fix.is_running()
        {
            fix.state = FixState::Interrupted;
        }
    }

    pub(super) fn apply(&mut self, id: &RunId, event: &FixEvent) {
        if let FixEvent::Started { plan } = event {
            // Only one fix of a run can be alive.
            self.treat_as_interrupted();
            self.all.push(Fix {
                id: id.clone(),
                plan: (**plan).clone(),
                state: FixState::Running,
                round: 1,
                step: FixStep::Preparing,
                cost: FixCost::default(),
                message: None,
                result: None,
                selection: None,
                applied: None,
                is_for_earlier_revision: false,
            });
        }
        if let FixEvent::Carried { state } = event {
            if state.is_for_earlier_revision {
                self.written.push(WrittenLines::of(state));
            }
            self.all.push((**state).clone());
        }
        let Some(fix) = self.all.iter_mut().find(|fix| fix.id == *id) else {
            return;
        };
        match event {
            FixEvent::Started { .. } | FixEvent::Carried { .. } => {}
            FixEvent::Progress { round, step, cost } => {
                fix.round = *round;
                fix.step = *step;
                fix.cost = *cost;
            }
            FixEvent::Checked { result } => fix.result = Some((**result).clone()),
            FixEvent::Ended {
                state,
                message,
                cost,
            } => {
                fix.state = *state;
                fix.message.clone_from(message);
                fix.cost = *cost;
            }
            FixEvent::SelectionChecked { result } => fix.selection = Some((**result).clone()),
            FixEvent::Refreshed { later_holes } => {
                for checked in fix.result.iter_mut().chain(&mut fix.selection) {
                    checked.later_holes.clone_from(later_holes);
                }
            }
            FixEvent::Applied { patch } => fix.applied = Some(patch.clone()),
            FixEvent::Undone => fix.applied = None,
        }
    }
}
