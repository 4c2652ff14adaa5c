//! The review as others will see it, before it is posted to a pull request.
//!
//! The page opens at once with what is known of the pull request, and is corrected when the forge
//! has said what it has now.

mod choices;
mod entries;
mod result;

use crossterm::event::KeyCode;

pub use result::PostResultPage;

use self::choices::Choices;
use self::entries::{Entry, EntryKey, entries};
use crate::cockpit::actions::Action;
use crate::cockpit::keymap::{Hint, Keymap};
use crate::cockpit::overlays::Response;
use crate::cockpit::overlays::editor::Editor;
use crate::cockpit::overlays::page::{Page, PageKey, Scrolling};
use crate::cockpit::overlays::picker::{Choice, Pick, Picker};
use crate::cockpit::render::TextBuilder;
use crate::cockpit::state::{AfterWrite, Draft, State};
use crate::cockpit::theme::Role;
use crate::engine::PostTargetAnswer;
use crate::forge::{self, PostTarget, Preview};
use crate::model::{PostablePart, Verdict, pluralize};
use crate::review::Review;

#[derive(Default)]
pub struct PostPreviewPage {
    pub choices: Choices,
    /// None until the forge has answered.
    pub answer: Option<PostTargetAnswer>,
    /// The summary is selected if this names no entry.
    selected: Option<EntryKey>,
}

impl PostPreviewPage {
    /// None if nothing but a verdict can be sent.
    fn preview(&self, review: &Review) -> Option<Preview> {
        let submission = self.choices.submission(review, Verdict::Comment);
        match &self.answer {
            Some(PostTargetAnswer::Server) => None,
            Some(PostTargetAnswer::Read(target)) => {
                Some(forge::preview(target, review, &submission))
            }
            Some(PostTargetAnswer::Failed(_)) | None => {
                let target = PostTarget::assumed(review.info.pull.as_ref()?);
                Some(forge::preview(&target, review, &submission))
            }
        }
    }

    fn selected_index(&self, entries: &[Entry]) -> usize {
        let is_selected = |entry: &Entry| self.selected == Some(entry.key());
        entries.iter().position(is_selected).unwrap_or(0)
    }

    fn write_preview(&self, out: &mut TextBuilder, preview: Preview, review: &Review) {
        if let Some(PostTargetAnswer::Failed(error)) = &self.answer {
            let cause = &error.cause;
            let text = format!("Some of this may be on the pull request already: {cause}.");
            out.text(&text, Role::Warning);
        }
        for notice in &preview.notices {
            out.text(&format!("Note: {notice}."), Role::Warning);
        }
        out.blank_line();

        let already_posted = preview.already_posted;
        let entries = entries(preview, review);
        let selected = self.selected_index(&entries);
        for (index, entry) in entries.iter().enumerate() {
            entry.write(out, &self.choices, index == selected);
        }
        if selected == 0 {
            out.selection.start = 0;
        }

        out.blank_line();
        if self.answer.is_none() {
            out.text("Checking what the pull request has already…", Role::Dim);
        } else if already_posted > 0 {
            let count = pluralize(already_posted, "comment");
            out.text(
                &format!("Posted before, and not sent again: {count}"),
                Role::Dim,
            );
        }
    }

    /// Takes `entry` in or out. A text that cannot be sent where it is moves into the summary.
    fn toggle(&mut self, entry: &Entry, state: &mut State) {
        match entry {
            Entry::Summary(_) => {}
            Entry::EarlierSummary { part, text } => {
                move_into_summary(state, &Draft::Wording(part.clone()), text);
            }
            Entry::Report(_) => self.choices.toggle_report(),
            Entry::Remark(shown) => self.choices.toggle_remark(&shown.remark),
            Entry::Thread(write) if write.thread.is_none() && write.draft.is_reply() => {
                let draft = &write.draft;
                let text = format!("In reply to {}:\n\n{}", draft.thread_name(), draft.text());
                move_into_summary(state, &Draft::Reply(draft.clone()), &text);
            }
            Entry::Thread(write) => self.choices.toggle_write(write),
        }
    }
}

impl Page for PostPreviewPage {
    const SCROLLING: Scrolling = Scrolling::FollowsSelection;

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        let review = &state.model.review;
        match self.preview(review) {
            Some(preview) => self.write_preview(out, preview, review),
            None => out.text(
                "This run is on a server, which posts the findings itself. Only your verdict is \
                 sent. To post your own words, open the pull request by its number or URL.",
                Role::Text,
            ),
        }
        format!("Post to {}", review.info.scope)
    }

    fn hints(&self, keymap: &Keymap) -> Vec<Hint> {
        let mut hints = keymap.hints(&[(Action::Down, "select"), (Action::Edit, "write")]);
        hints.push(Hint::new("Space", "in or out"));
        hints.push(Hint::new("Enter", "verdict, then post"));
        hints.extend(keymap.hints(&[
            (Action::Back, "not now"),
            (Action::Suggest, "its suggestion in or out"),
            (Action::Prove, "its test in or out"),
        ]));
        hints
    }

    fn handle_key(&mut self, key: PageKey, state: &mut State) -> Option<Response> {
        if key.is_enter() {
            return Some(Response::Open(Box::new(verdict_picker())));
        }

        let review = &state.model.review;
        let entries = entries(self.preview(review)?, review);
        let index = self.selected_index(&entries);
        let entry = &entries[index];
        if key.code == KeyCode::Char(' ') {
            self.toggle(entry, state);
            return Some(Response::Stay);
        }

        match key.action? {
            Action::Comment | Action::Edit => match editor_for(entry, review) {
                Some(editor) => return Some(Response::Open(Box::new(editor))),
                None => state.inform("This cannot be edited; Space leaves it out"),
            },
            Action::Suggest => match entry {
                Entry::Remark(shown) if shown.remark.suggestion.is_some() => {
                    self.choices.toggle_suggestion(&shown.remark);
                }
                _ => state.inform("No reviewer suggests code here"),
            },
            Action::Prove => match entry {
                Entry::Remark(shown) if shown.remark.proof.is_some() => {
                    self.choices.toggle_proof(&shown.remark);
                }
                _ => state.inform("This has no test to post"),
            },
            action if action.moves_selection() => {
                let next = index.saturating_add_signed(action.rows(1)?);
                self.selected = Some(entries[next.min(entries.len() - 1)].key());
            }
            _ => return None,
        }
        Some(Response::Stay)
    }
}

fn summary_draft(review: &Review) -> Draft {
    Draft::Wording(PostablePart::Introduction(review.info.revision.clone()))
}

/// Adds `text` to the summary and deletes `source`, in one write.
fn move_into_summary(state: &mut State, source: &Draft, text: &str) {
    // The summary that is added to must be the one that is stored.
    if !state.writes.is_idle() {
        state.inform("Still saving; try again in a moment");
        return;
    }
    let review = &state.model.review;
    let summary = match review.annotations.unsent_summary(&review.info.revision) {
        Some(summary) => format!("{summary}\n\n{text}"),
        None => text.to_owned(),
    };
    let annotations = vec![
        summary_draft(review).annotation(&summary),
        source.annotation(""),
    ];
    let after = AfterWrite::Inform("Moved it into your summary".into());
    state.store(annotations, None, after);
}

/// An editor on the text of `entry`, if it has one that is the user's to change.
fn editor_for(entry: &Entry, review: &Review) -> Option<Editor> {
    let annotations = &review.annotations;
    let editor = match entry {
        // What is stored may have been posted, by a post that was never confirmed.
        Entry::Summary(shown) if shown.is_empty() => Editor::new(summary_draft(review), ""),
        Entry::Summary(_) => {
            let text = annotations.unsent_summary(&review.info.revision)?;
            Editor::new(summary_draft(review), text)
        }
        Entry::EarlierSummary { part, text } => Editor::new(Draft::Wording(part.clone()), text),
        Entry::Remark(shown) => {
            let draft = match &shown.remark.part {
                // The user's own comment is edited itself, since it needs no second wording.
                PostablePart::Comment(id) => {
                    Draft::Comment(annotations.comments.get(id)?.comment.clone())
                }
                part => Draft::Wording(part.clone()),
            };
            Editor::new(draft, &shown.remark.text)
        }
        Entry::Thread(write) if write.draft.is_reply() => {
            Editor::new(Draft::Reply(write.draft.clone()), write.draft.text())
        }
        Entry::Report(_) | Entry::Thread(_) => return None,
    };
    Some(editor)
}

fn verdict_picker() -> Picker {
    let choice = |verdict, detail| Choice::new(verdict, detail, Pick::Verdict(verdict));
    let choices = vec![
        choice(Verdict::Comment, "post it as a comment"),
        choice(Verdict::Approve, "post it, and approve"),
        choice(Verdict::RequestChanges, "post it, and ask for changes"),
    ];
    Picker::new(Action::Submit, choices)
}
