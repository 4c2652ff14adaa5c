//! What a text in the editor is for, and so how it is stored.

use crate::model::{Annotation, Comment, FindingId, PostablePart};

#[derive(Clone, Debug)]
pub enum Draft {
    Comment(Comment),
    Note(FindingId),
    /// The user's own wording for a part of the review that will be posted.
    Wording(PostablePart),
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
            Self::Note(source) => Annotation::Note {
                source: source.clone(),
                text,
            },
        }
    }

    pub fn title(&self) -> String {
        match self {
            Self::Comment(comment) => format!("Comment on {}", comment.place),
            Self::Note(_) => "Note on this finding".into(),
            Self::Wording(PostablePart::Introduction(_)) => {
                "Your message, posted above the summary".into()
            }
            Self::Wording(_) => "Text to post (leave it empty to restore the original)".into(),
        }
    }
}
