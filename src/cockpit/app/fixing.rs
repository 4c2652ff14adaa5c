//! From a finding to its fix: `:apply` and `:fix`, and the view of what a new revision has changed.

use super::verdicts::Undo;
use super::{App, Effect};
use crate::cockpit::actions::Action;
use crate::cockpit::overlay::Topic;
use crate::engine::{Command, Rewrite};
use crate::model::{FindingId, Head, UserError};
use crate::report::{self, Filter};

impl App {
    pub(super) fn preview_suggestion(&mut self) {
        let Some(id) = self.seen_finding() else {
            return;
        };
        let review = &self.model.review;
        match review
            .findings
            .get(&id)
            .and_then(|finding| review.best_suggestion(finding))
        {
            Some(_) if self.model.review.info.head == Head::Patch => {
                self.say("A patch has no work tree to write to")
            }
            Some(_) => self.show(Topic::Apply(id)),
            None => self.say("This finding has no suggestion that fits its lines"),
        }
    }

    pub(super) fn apply(&mut self, id: &FindingId) {
        self.overlays.pop();
        let review = &self.model.review;
        if let Some((place, code)) = review
            .findings
            .get(id)
            .and_then(|finding| review.best_suggestion(finding))
        {
            self.command(Command::Apply(place.clone(), code));
        }
    }

    /// None for a rewrite that was itself an undo.
    pub(super) fn take_rewrite(&mut self, result: Result<Option<Rewrite>, UserError>) {
        match result {
            Ok(None) => self.say("Undid the suggestion in the work tree"),
            Ok(rewrite) => {
                self.remember(Undo {
                    rewrite,
                    ..Undo::default()
                });
                self.say(format!(
                    "Applied to the work tree ({} undoes)",
                    self.model.keymap.label(Action::Undo)
                ));
            }
            Err(error) => self.complain(format!("Nothing was written: {error}")),
        }
    }

    pub(super) fn export_task(&mut self) {
        let Some(task) = report::task(&report::report(&self.model.review, &Filter::default()))
        else {
            return self.say("There is nothing to hand over; accept a finding, or write a comment");
        };
        self.effects.push(Effect::Copy(task.clone()));
        self.show(Topic::Task(task));
        self.say("Copied the task; `swisscheese show --format task` prints it too");
    }

    pub(super) fn toggle_changes(&mut self) {
        if self.model.review.since.is_none() {
            return self.say("There is no earlier review of this change to compare with");
        }
        self.model.filter.only_changes ^= true;
        self.narrow_to_changes();
        self.refilter();
    }

    pub(super) fn narrow_to_changes(&mut self) {
        let only = self
            .model
            .review
            .revised_hunks()
            .filter(|_| self.model.filter.only_changes);
        if only != self.diff.outline.only {
            self.diff
                .rearrange(&self.model, |pane| pane.outline.only = only);
        }
    }
}
