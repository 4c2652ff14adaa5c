//! Whatever the user types: comments and notes, which are stored as they go, and one-line prompts.

use tui_textarea::TextArea;

use super::App;
use super::verdicts::{Pending, Undo};
use crate::cockpit::diff::{Block, Item, Search};
use crate::cockpit::overlay::{Editor, Overlay, Prompt, Question};
use crate::model::{Annotation, Comment, FindingId, Passage, Place, Side, random_id};

/// What a text in the editor is.
#[derive(Clone, Debug)]
pub enum Draft {
    Comment(Comment),
    Note(FindingId),
    Wording(Passage),
}

impl Draft {
    fn with(&self, text: &str) -> Annotation {
        match self {
            Self::Comment(comment) => Annotation::Comment(Comment {
                text: text.to_owned(),
                ..comment.clone()
            }),
            Self::Wording(passage) => Annotation::Wording {
                passage: passage.clone(),
                text: text.to_owned(),
            },
            Self::Note(source) => Annotation::Note {
                source: source.clone(),
                text: text.to_owned(),
            },
        }
    }

    pub fn title(&self) -> String {
        match self {
            Self::Comment(comment) => format!("Comment on {}", comment.place),
            Self::Note(_) => "Note on this finding".into(),
            Self::Wording(Passage::Message(_)) => "Your words above the summary".into(),
            Self::Wording(_) => "The text to post; an empty one restores it".into(),
        }
    }
}

impl App {
    /// Opens the editor on what the cursor is at: a finding, a comment, or lines.
    pub(super) fn write(&mut self) {
        let own = self.diff.here().and_then(|here| {
            if let Some(Item::Comment(id)) = here.item() {
                self.model.review.said.comments.get(id)
            } else {
                None
            }
        });
        let (draft, text) = if self.is_on_a_finding() {
            let Some(id) = self.seen_finding() else {
                return;
            };
            let Some(finding) = self.model.review.findings.get(&id) else {
                return self.say("A rejected finding takes only a mark and its reason");
            };
            let (source, text) = self
                .model
                .review
                .notes(finding)
                .next()
                .unwrap_or((&finding.id, ""));
            (Draft::Note(source.clone()), text.to_owned())
        } else if let Some(placed) = own.filter(|_| self.diff.selection.is_none()) {
            (
                Draft::Comment(placed.comment.clone()),
                placed.comment.text.clone(),
            )
        } else {
            match self.new_comment() {
                Ok(comment) => (Draft::Comment(comment), String::new()),
                Err(why) => return self.say(why),
            }
        };
        self.diff.selection = None;
        self.overlays
            .push(Overlay::Editor(Box::new(Editor::new(draft, &text))));
    }

    fn new_comment(&mut self) -> Result<Comment, &'static str> {
        let mut lines = Vec::new();
        self.diff.selected_lines(&self.model, |block, code| {
            lines.extend(
                code.is_in_hunk
                    .then(|| (block, code.old, code.new, code.text().to_owned())),
            )
        });
        let file = |(block, ..): &(Block, _, _, _)| block.file(&self.model);
        let (Some(first), Some(last)) = (lines.first().and_then(file), lines.last().and_then(file))
        else {
            return Err("A comment goes on a line of a hunk");
        };
        if first != last {
            return Err("A comment goes on lines of one file");
        }
        let review = &self.model.review;
        if review.info.revision.is_empty() {
            return Err("The change is still loading");
        }
        let side = if lines.iter().all(|(_, _, new, _)| new.is_none()) {
            Side::Old
        } else {
            Side::New
        };
        let mut cited = lines.iter().filter_map(|(_, old, new, text)| {
            Some((if side == Side::Old { *old } else { *new }?, text))
        });
        let ((line_start, _), (line_end, quote)) = cited
            .clone()
            .next()
            .zip(cited.next_back())
            .ok_or("A comment goes on a line of a hunk")?;
        let place = Place {
            path: review.index.files()[first].path.clone(),
            side,
            line_start,
            line_end,
        };
        Ok(Comment {
            later_paths: Vec::new(),
            id: random_id('c').into(),
            place,
            revision: review.info.revision.clone(),
            quote: quote.clone(),
            text: String::new(),
        })
    }

    /// Applies an edit to the text field that is on top.
    pub(super) fn type_in(&mut self, edit: impl FnOnce(&mut TextArea<'static>) -> bool) {
        match self.overlays.last_mut() {
            Some(Overlay::Editor(editor)) => {
                edit(&mut editor.area);
                self.save_draft();
            }
            Some(Overlay::Picker(picker)) => {
                if edit(&mut picker.query.0) {
                    picker.search();
                    self.preview();
                }
            }
            Some(Overlay::Prompt(Prompt { field, question })) => {
                if let (true, Question::Search(origin)) = (edit(&mut field.0), question) {
                    origin
                        .iter()
                        .for_each(|origin| self.diff.return_to(&self.model, origin));
                    self.search = Search::new(&field.text());
                    self.find(true);
                }
            }
            Some(Overlay::Page(_)) | None => {}
        }
    }

    /// Stores what the editor holds, unless a write is under way. The next key, or the confirmation
    /// of its text, leads here again.
    pub(super) fn save_draft(&mut self) {
        if let Some(Overlay::Editor(editor)) =
            self.overlays.last_mut().filter(|_| self.pending.is_empty())
            && editor.text() != editor.sent
        {
            editor.sent = editor.text();
            let (draft, text) = (editor.draft.clone(), editor.sent.clone());
            self.store(
                vec![draft.with(&text)],
                None,
                Pending::Text(Box::new(draft), text),
            );
        }
    }

    /// Puts text that could not be stored back before the user. If they close it again as it is, it
    /// goes to the clipboard.
    pub(super) fn rescue(&mut self, draft: Draft, text: &str) {
        if self
            .overlays
            .iter()
            .any(|overlay| matches!(overlay, Overlay::Editor(_)))
        {
            return;
        }
        if self
            .journey
            .rescued
            .replace(text.into())
            .is_some_and(|last| last == text)
        {
            self.effects.push(super::Effect::Copy(text.into()));
        } else {
            self.overlays.push(Overlay::Editor(Box::new(Editor {
                original: String::new(),
                ..Editor::new(draft, text)
            })));
        }
    }

    pub(super) fn close_top(&mut self) {
        self.overlays
            .pop()
            .into_iter()
            .for_each(|overlay| self.close(overlay));
    }

    pub(super) fn close(&mut self, overlay: Overlay) {
        match overlay {
            Overlay::Editor(editor) => {
                let text = editor.text();
                if text != editor.original {
                    self.remember(Undo {
                        rewrite: None,
                        what: "the edit".into(),
                        annotations: vec![editor.draft.with(&editor.original)],
                        finding: None,
                    });
                }
                if text != editor.original || text != editor.sent {
                    self.store(
                        vec![editor.draft.with(&text)],
                        None,
                        Pending::Text(Box::new(editor.draft), text),
                    );
                }
            }
            Overlay::Prompt(Prompt {
                question: Question::Search(origin),
                ..
            }) => {
                self.search = None;
                origin
                    .iter()
                    .for_each(|origin| self.diff.return_to(&self.model, origin));
                self.follow_cursor();
            }
            Overlay::Picker(picker) => self
                .effects
                .extend(picker.theme_before.map(super::Effect::LoadTheme)),
            Overlay::Prompt(_) | Overlay::Page(_) => {}
        }
    }

    pub(super) fn ask_for_search(&mut self) {
        self.focus = super::Pane::Diff;
        self.overlays.push(Overlay::Prompt(Prompt {
            field: Default::default(),
            question: Question::Search(self.diff.anchor()),
        }));
    }

    pub(super) fn ask_for_reason(&mut self) {
        match self.journey.last_mark.clone() {
            Some((sources, mark)) => self.overlays.push(Overlay::Prompt(Prompt {
                field: Default::default(),
                question: Question::Reason(sources, mark),
            })),
            None => self.say("Mark a finding first"),
        }
    }

    pub(super) fn ask_for_debate(&mut self) {
        let question = self.seen_finding().map(Question::Debate);
        self.overlays.extend(question.map(|question| {
            Overlay::Prompt(Prompt {
                field: Default::default(),
                question,
            })
        }));
    }

    pub(super) fn submit_prompt(&mut self) {
        match self.overlays.pop() {
            Some(Overlay::Prompt(Prompt {
                field,
                question: Question::Debate(finding),
            })) => {
                let question =
                    Some(field.text().trim().to_owned()).filter(|question| !question.is_empty());
                self.command(crate::engine::Command::Debate(finding, question));
            }
            Some(Overlay::Prompt(Prompt {
                field,
                question: Question::Reason(sources, mark),
            })) => {
                let reason =
                    Some(field.text().trim().to_owned()).filter(|reason| !reason.is_empty());
                self.store(
                    vec![Annotation::Mark {
                        sources,
                        mark: Some(mark),
                        reason,
                    }],
                    None,
                    Pending::Say("Saved the reason".into()),
                );
            }
            _ => self.find_or_complain(),
        }
    }

    /// The search has moved as it was typed, so all that is left is to say if it found nothing.
    fn find_or_complain(&mut self) {
        let origin = self.diff.anchor();
        self.find(true);
        match (origin, &self.notice) {
            (Some(origin), None) => self.diff.return_to(&self.model, &origin),
            _ => self.search = None,
        }
        self.follow_cursor();
    }
}
