//! The last step before a patch is used. It shows the check of exactly the hunks that were taken,
//! and only then asks whether to write them to the work tree or to suggest them in the review.

use crate::cockpit::actions::Action;
use crate::cockpit::details;
use crate::cockpit::keymap::{Hint, Keymap};
use crate::cockpit::overlays::Response;
use crate::cockpit::overlays::page::{Page, PageKey, Scrolling, WIDE};
use crate::cockpit::overlays::reading_time::ReadingTime;
use crate::cockpit::render::{TextBuilder, signs};
use crate::cockpit::state::{AfterWrite, State, UndoStep};
use crate::cockpit::theme::Role;
use crate::engine::{Command, FixCommand};
use crate::forge;
use crate::model::{
    Annotation, CheckedPatch, Comment, FixVerdict, Patch, ReviewerStatus, UserError, join_with_and,
    pluralize,
};

pub struct TakePatchPage {
    /// Why the hunks could not be checked.
    pub error: Option<UserError>,
    patch: Patch,
    /// Such as "2 of 3 hunks".
    size: String,
    /// `None` unless the change is a pull request.
    is_own_pull: Option<bool>,
    /// `None` until the hunks have been checked.
    verdict: Option<FixVerdict>,
    shows_output: bool,
    reading_time: ReadingTime,
}

impl TakePatchPage {
    /// Makes the page for the hunks that are taken, and has them checked if they have not been.
    pub fn open(state: &mut State) -> Option<Self> {
        let view = &state.model.fix;
        if view.taken.is_empty() {
            state.inform("You have left out every hunk; Space takes one");
            return None;
        }
        let review = &state.model.review;
        let count = pluralize(view.hunks.len(), "hunk");
        let page = Self {
            error: None,
            patch: view.taken_patch(&review.fixes.latest()?.result.as_ref()?.patch),
            size: if view.takes_all() {
                "the whole patch".into()
            } else {
                format!("{} of {count}", view.taken.len())
            },
            is_own_pull: review.info.pull.as_ref().map(|pull| pull.is_mine),
            verdict: None,
            shows_output: false,
            reading_time: ReadingTime::default(),
        };
        if page.check(state).is_none() {
            state.send(Command::Fix(FixCommand::Check(page.patch.clone())));
        }
        Some(page)
    }

    pub fn is_checking(&self) -> bool {
        self.verdict.is_none() && self.error.is_none()
    }

    fn check<'a>(&self, state: &'a State) -> Option<&'a CheckedPatch> {
        state.model.review.fixes.latest()?.check_of(&self.patch)
    }

    fn only_suggests(&self) -> bool {
        self.is_own_pull == Some(false)
    }

    fn suggest(&self, state: &mut State) {
        let comments = forge::patch_comments(&state.model.review, &self.patch);
        if comments.is_empty() {
            state.inform("Your draft review has these suggestions already");
            return;
        }
        let mut deletions = Vec::new();
        for annotation in &comments {
            if let Annotation::Comment(comment) = annotation {
                deletions.push(Annotation::Comment(Comment {
                    text: String::new(),
                    ..comment.clone()
                }));
            }
        }
        let count = pluralize(comments.len(), "comment");
        let keymap = &state.model.keymap;
        let message = format!(
            "Added {count} to your draft review; {} posts it ({} undoes)",
            keymap.label(Action::Submit),
            keymap.label(Action::Undo)
        );
        let undo = UndoStep {
            description: "the suggestions from the patch".into(),
            annotations: deletions,
            finding: None,
        };
        state.store(comments, Some(undo), AfterWrite::Inform(message));
    }
}

impl Page for TakePatchPage {
    const MAX_WIDTH: u16 = WIDE;
    /// It fills the screen, so that the result for the whole patch cannot be taken for this one.
    const SCROLLING: Scrolling = Scrolling::FollowsSelection;
    const DECIDES: bool = true;

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        let size = &self.size;
        let Some(checked) = self.check(state) else {
            self.verdict = None;
            if let Some(error) = &self.error {
                out.text(&error.to_string(), Role::Warning);
                out.text("Nothing was written.", Role::Dim);
                return format!("Could not check {size}");
            }
            let (spinner, role) = signs::status(ReviewerStatus::Running, state.now);
            let text = "Running the tests on just the hunks that you took. This calls no model.";
            out.item(out.span(format!("{spinner} "), role), text, Role::Text);
            return format!("Checking {size}");
        };

        self.verdict = Some(checked.verdict());
        self.reading_time.start(state.now);
        details::fix::write_check(out, checked, self.shows_output);
        out.blank_line();
        if self.only_suggests() {
            out.text("Nothing is posted until you submit the review.", Role::Dim);
            return format!("Suggest {size} in your draft review?");
        }
        let paths: Vec<&str> = self.patch.edits.iter().map(|edit| &*edit.path).collect();
        let paths = join_with_and(&paths);
        out.text(
            &format!("This changes {paths}. Nothing is committed, and you can undo it."),
            Role::Dim,
        );
        format!("Write {size} to your work tree?")
    }

    fn hints(&self, keymap: &Keymap) -> Vec<Hint> {
        let meaning = match self.verdict {
            None => return vec![Hint::new("Esc", "back")],
            Some(FixVerdict::Works) if self.only_suggests() => "add to my draft",
            Some(_) if self.only_suggests() => "add to my draft anyway",
            Some(FixVerdict::Works) => "apply",
            Some(_) => "apply anyway",
        };
        let mut hints = vec![Hint::new("Enter", meaning), Hint::new("Esc", "back")];
        if self.is_own_pull == Some(true) {
            hints.extend(keymap.hints(&[(Action::Suggest, "suggest it instead")]));
        }
        hints.extend(keymap.hints(&[(Action::Fold, "evidence")]));
        hints
    }

    fn handle_key(&mut self, key: PageKey, state: &mut State) -> Option<Response> {
        if key.is_back() {
            if self.is_checking() {
                state.send(Command::Fix(FixCommand::Cancel));
            }
            return None;
        }
        if key.action == Some(Action::Fold) {
            self.shows_output = !self.shows_output;
            return Some(Response::Stay);
        }
        let asks_to_suggest = key.action == Some(Action::Suggest) && self.is_own_pull.is_some();
        if !key.is_enter() && !asks_to_suggest {
            return None;
        }
        if self.verdict.is_none() || !self.reading_time.allows_key(state) {
            return Some(Response::Stay);
        }
        if asks_to_suggest || self.only_suggests() {
            self.suggest(state);
            return Some(Response::DoneWithAll);
        }
        state.send(Command::Fix(FixCommand::Apply(self.patch.clone())));
        Some(Response::Done)
    }
}
