//! What a text in the editor is for, and so how it is stored.

use crate::model::{Annotation, Comment, FindingId, PostablePart, ThreadAction, ThreadDraft};

#[derive(Clone, Debug)]
pub enum Draft {
    Comment(Comment),
    Note(FindingId),
    /// The user's own wording for a part of the review that will be posted.
    Wording(PostablePart),
    Reply(ThreadDraft),
}

impl Draft {
    pub fn annotation(&self, text: &str) -> Annotation {
        let text = text.to_owned();
        match self {
            Self::Comment(comment) => Annotation::Comment(Comment {
                text,
                ..comment.clone()
            }),
            Self::Wording(passage) => Annotation::EditedText {
                part: passage.clone(),
                text,
            },
            Self::Reply(draft) if text.is_empty() => {
                Annotation::ThreadDraft(draft.with_action(None))
            }
            Self::Reply(draft) => {
                Annotation::ThreadDraft(draft.with_action(Some(ThreadAction::Reply { text })))
            }
            Self::Note(source) => Annotation::Note {
                source: source.clone(),
                text,
            },
        }
    }

    pub fn title(&self) -> String {
        match self {
            Self::Comment(comment) if comment.is_on_file() => {
                format!("Comment on the whole of {}", comment.place)
            }
            Self::Reply(draft) => format!("Reply in {}", draft.thread_name()),
            Self::Comment(comment) => format!("Comment on {}", comment.place),
            Self::Note(_) => "Note on this finding".into(),
            Self::Wording(PostablePart::Introduction(_)) => "Your summary".into(),
            Self::Wording(_) => "Text to post (leave it empty to restore the original)".into(),
        }
    }
}
