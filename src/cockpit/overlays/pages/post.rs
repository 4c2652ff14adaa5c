//! The review as it will be posted to a pull request, and the result of posting it.
//!
//! The text is not rendered as Markdown, which would hide some of what is sent, such as comments.

use std::collections::BTreeSet;

use crossterm::event::KeyCode;

use crate::cockpit::actions::Action;
use crate::cockpit::keymap::{Hint, Keymap};
use crate::cockpit::overlays::Response;
use crate::cockpit::overlays::editor::Editor;
use crate::cockpit::overlays::page::{NARROW, Page, PageKey, Scrolling};
use crate::cockpit::overlays::picker::{Choice, Pick, Picker};
use crate::cockpit::render::text::clip;
use crate::cockpit::render::{TextBuilder, signs};
use crate::cockpit::state::{Draft, State};
use crate::cockpit::theme::Role;
use crate::forge::{self, Remark};
use crate::model::{PostablePart, Verdict, one_line};
use crate::review::Review;

/// Holds only the user's choices. Their edits are stored as annotations, and so are never lost.
#[derive(Default)]
pub struct PostPreviewPage {
    /// 0 is the summary, and the remarks follow.
    selected: usize,
    /// The remarks that are accepted but left out, or the other way round.
    toggled: BTreeSet<PostablePart>,
}

impl PostPreviewPage {
    /// What to post: the ticked remarks, and the user's message.
    pub fn included(&self, review: &Review) -> impl Iterator<Item = PostablePart> {
        let remarks = forge::remarks(review).into_iter();
        let ticked = remarks.filter(|remark| self.includes(remark));
        ticked
            .map(|remark| remark.part)
            .chain([message_passage(review)])
    }

    fn includes(&self, remark: &Remark) -> bool {
        remark.is_endorsed != self.toggled.contains(&remark.part)
    }

    fn write_summary(&self, out: &mut TextBuilder, review: &Review) {
        let is_selected = self.selected == 0;
        out.line([
            out.span(pointer(is_selected), Role::Accent),
            out.span(" ✓ ", Role::Key),
            out.span("Summary", Role::Heading),
        ]);
        if is_selected {
            if let Some(message) = review
                .annotations
                .edited_texts
                .get(&message_passage(review))
            {
                out.indented(4, &format!("{message}\n"), Role::Comment);
            }
            out.indented(4, &forge::summary(review, &[]), Role::Text);
            out.blank_line();
        }
        out.selection = 0..out.lines.len();
    }

    /// Only the selected remark is shown whole.
    fn write_remark(
        &self,
        out: &mut TextBuilder,
        review: &Review,
        remark: &Remark,
        is_selected: bool,
    ) {
        let start = out.lines.len();
        let (tick, tick_role, title_role) = if self.includes(remark) {
            (" ✓ ", Role::Key, Role::Text)
        } else {
            (" · ", Role::Dim, Role::Dim)
        };
        let (sign, sign_role) = match remark.severity {
            Some(severity) => (signs::severity(severity), severity.into()),
            None => ("✎", Role::Comment),
        };
        let note = if remark.is_on_diff {
            ""
        } else {
            " (outdated; it goes into the summary)"
        };
        let excerpt = if is_selected {
            String::new()
        } else {
            excerpt(review, remark)
        };
        let title = format!("{}{note}  {excerpt}", remark.place);
        out.line([
            out.span(pointer(is_selected), Role::Accent),
            out.span(tick, tick_role),
            out.span(format!("{sign} "), sign_role),
            out.span(clip(&title, out.width.saturating_sub(6)), title_role),
        ]);

        if is_selected {
            out.indented(6, &remark.text, Role::Text);
            if let Some(code) = &remark.suggestion {
                out.indented(6, &format!("Suggested:\n{code}"), Role::AddedSign);
            }
            out.blank_line();
            out.selection = start..out.lines.len();
        }
    }
}

impl Page for PostPreviewPage {
    const SCROLLING: Scrolling = Scrolling::FollowsSelection;

    fn write(&mut self, state: &State, out: &mut TextBuilder) -> String {
        let review = &state.model.review;
        self.write_summary(out, review);
        for (index, remark) in forge::remarks(review).iter().enumerate() {
            self.write_remark(out, review, remark, self.selected == index + 1);
        }
        format!("Post to {}", review.info.scope)
    }

    fn hints(&self, keymap: &Keymap) -> Vec<Hint> {
        let mut hints = keymap.hints(&[(Action::Down, "select"), (Action::Edit, "edit")]);
        hints.push(Hint::new("Space", "in or out"));
        hints.push(Hint::new("Enter", "choose a verdict and post"));
        hints.extend(keymap.hints(&[(Action::Back, "not now")]));
        hints
    }

    fn handle_key(&mut self, key: PageKey, state: &mut State) -> Option<Response> {
        if key.is_enter() {
            return Some(Response::Open(Box::new(verdict_picker())));
        }

        let review = &state.model.review;
        let remarks = forge::remarks(review);
        let remark = self
            .selected
            .checked_sub(1)
            .and_then(|index| remarks.get(index));
        if key.code == KeyCode::Char(' ') {
            if let Some(remark) = remark
                && !self.toggled.remove(&remark.part)
            {
                self.toggled.insert(remark.part.clone());
            }
            return Some(Response::Stay);
        }

        match key.action? {
            Action::Comment | Action::Edit => {
                Some(Response::Open(Box::new(editor_for(review, remark))))
            }
            action if action.moves_selection() => {
                self.selected = self
                    .selected
                    .saturating_add_signed(action.rows(1)?)
                    .min(remarks.len());
                Some(Response::Stay)
            }
            _ => None,
        }
    }
}

/// The user's own words above the summary.
fn message_passage(review: &Review) -> PostablePart {
    PostablePart::Introduction(review.info.revision.clone())
}

fn pointer(is_selected: bool) -> &'static str {
    if is_selected { "▌" } else { " " }
}

fn excerpt(review: &Review, remark: &Remark) -> String {
    if let PostablePart::Finding(id) = &remark.part
        && let Some(finding) = review.findings.get(id)
    {
        return one_line(&finding.details().claim, 200);
    }
    one_line(&remark.text, 200)
}

/// An editor on `remark` or, for `None`, on the message above the summary.
fn editor_for(review: &Review, remark: Option<&Remark>) -> Editor {
    let Some(remark) = remark else {
        let passage = message_passage(review);
        let text = review
            .annotations
            .edited_texts
            .get(&passage)
            .map_or("", String::as_str);
        return Editor::new(Draft::Wording(passage), text);
    };

    // The user's own comment is edited itself, since it needs no second wording.
    if let PostablePart::Comment(id) = &remark.part
        && let Some(placed) = review.annotations.comments.get(id)
    {
        return Editor::new(Draft::Comment(placed.comment.clone()), &remark.text);
    }
    Editor::new(Draft::Wording(remark.part.clone()), &remark.text)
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

/// Says that a post failed, or went through with changes. A notice would be too easy to miss.
pub struct PostResultPage {
    pub text: String,
}

impl Page for PostResultPage {
    const MAX_WIDTH: u16 = NARROW;

    fn write(&mut self, _state: &State, out: &mut TextBuilder) -> String {
        out.text(&self.text, Role::Text);
        "Posting".into()
    }

    fn hints(&self, keymap: &Keymap) -> Vec<Hint> {
        keymap.hints(&[(Action::Back, "close")])
    }
}
