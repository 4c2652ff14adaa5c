//! The fixes that were tried for a run, built from its events.
//!
//! No finding reads these, so a patch cannot close one before it has been applied and reviewed.

use crate::model::{Fix, FixCost, FixEvent, FixState, FixStep, RunId};

#[derive(Default)]
pub struct Fixes {
    /// Oldest first.
    all: Vec<Fix>,
}

impl Fixes {
    pub fn all(&self) -> &[Fix] {
        &self.all
    }

    /// The fix that commands and views are about.
    pub fn latest(&self) -> Option<&Fix> {
        self.all.last()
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
            });
        }
        let Some(fix) = self.all.iter_mut().find(|fix| fix.id == *id) else {
            return;
        };
        match event {
            FixEvent::Started { .. } => {}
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
            FixEvent::Applied { patch } => fix.applied = Some(patch.clone()),
            FixEvent::Undone => fix.applied = None,
        }
    }
}
