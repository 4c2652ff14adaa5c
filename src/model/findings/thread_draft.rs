//! What the user means to do in a thread of a pull request. It stays a draft until they submit.

use serde::{Deserialize, Serialize};

use crate::model::{CommentId, Place, Post, Thread, random_id};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThreadDraft {
    pub id: CommentId,
    /// The forge's id for the thread. Empty if the forge gave none.
    pub thread: String,
    /// The posts that the thread had when the draft was begun. Any other post came later.
    pub known_posts: Vec<u64>,
    /// Where the thread was, and who began it. These name the thread even after it is deleted.
    pub place: Place,
    pub started_by: String,
    /// `None` deletes the draft.
    pub action: Option<ThreadAction>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum ThreadAction {
    Reply { text: String },
    Resolve,
    Reopen,
}

impl ThreadDraft {
    /// A draft on `thread` that does nothing yet.
    pub fn new(thread: &Thread) -> Self {
        let first_author = thread.posts.first().map(|post| post.author.name.clone());
        Self {
            id: random_id('t').into(),
            thread: thread.id.clone(),
            known_posts: thread.posts.iter().map(|post| post.id).collect(),
            place: thread.place.clone(),
            started_by: first_author.unwrap_or_default(),
            action: None,
        }
    }

    pub fn with_action(&self, action: Option<ThreadAction>) -> Self {
        Self {
            action,
            ..self.clone()
        }
    }

    pub fn is_on(&self, thread: &Thread) -> bool {
        let is_known = |post: &Post| self.known_posts.contains(&post.id);
        (!self.thread.is_empty() && self.thread == thread.id) || thread.posts.iter().any(is_known)
    }

    /// The posts that `thread` has gained since the draft was begun.
    pub fn later_posts<'a>(&self, thread: &'a Thread) -> impl Iterator<Item = &'a Post> {
        let posts = thread.posts.iter();
        posts.filter(|post| !self.known_posts.contains(&post.id))
    }

    pub fn is_reply(&self) -> bool {
        matches!(self.action, Some(ThreadAction::Reply { .. }))
    }

    /// The text of a reply. Empty for any other draft.
    pub fn text(&self) -> &str {
        match &self.action {
            Some(ThreadAction::Reply { text }) => text,
            _ => "",
        }
    }

    /// Names the thread for a message, such as "sam's thread at cart.py:3".
    pub fn thread_name(&self) -> String {
        if self.place.path.is_empty() {
            format!("{}'s thread", self.started_by)
        } else {
            format!("{}'s thread at {}", self.started_by, self.place)
        }
    }
}
