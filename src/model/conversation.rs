//! What people say on a pull request: threads, comments on the whole of it, and verdicts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Mark, Place, Severity, words};

/// What is said on a pull request outside its threads. It is read for the user's screen and never
/// stored, because a server shows its runs to others, and a comment can be confidential.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conversation {
    /// The name of the user's account. `None` without a token.
    pub viewer: Option<String>,
    /// Oldest first.
    pub comments: Vec<GeneralComment>,
    /// Everyone who has reviewed or has been asked to.
    pub participants: Vec<Participant>,
    /// What could not be read the last time, and why.
    pub problems: Vec<String>,
    /// Whether the forge has been asked yet.
    pub is_read: bool,
}

impl Conversation {
    /// How many people's comments mention the user, and came after the user's own last one.
    pub fn unanswered_mentions(&self) -> usize {
        let Some(viewer) = &self.viewer else { return 0 };
        let latest_first = self.comments.iter().rev().map(|comment| &comment.post);
        latest_first
            .take_while(|post| !post.author.is(viewer))
            .filter(|post| !post.author.is_bot && post.mentions(viewer))
            .count()
    }
}

/// A comment on the whole pull request, or the text of a review.
#[derive(Clone, Debug, PartialEq)]
pub struct GeneralComment {
    pub post: Post,
    /// The verdict that came with it, if it is a review.
    pub verdict: Option<ReviewStatus>,
}

/// A person or a team with a part in the review.
#[derive(Clone, Debug, PartialEq)]
pub struct Participant {
    pub name: String,
    /// `None` until they have reviewed.
    pub status: Option<ReviewStatus>,
    /// Whether that review is known to be of an earlier push.
    pub is_outdated: bool,
    /// Whether a review by them is awaited, which may be a second one.
    pub is_requested: bool,
}

impl Participant {
    /// The entry for `name` in `all`, which is added if there is none.
    pub fn entry<'a>(all: &'a mut Vec<Self>, name: &str) -> &'a mut Self {
        let index = all.iter().position(|known| known.name == name);
        let index = index.unwrap_or(all.len());
        if index == all.len() {
            all.push(Self {
                name: name.into(),
                status: None,
                is_outdated: false,
                is_requested: false,
            });
        }
        &mut all[index]
    }
}

/// Where a person's review stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReviewStatus {
    Approved,
    ChangesRequested,
    Commented,
    Dismissed,
}

words!(
    /// What a thread is attached to in the current revision.
    Attachment {
        Lines,
        File,
        Outdated,
        /// The pull request as a whole. Only GitLab has such threads, and their path is empty.
        Pull,
        /// Code of a later push than the one on screen.
        NewerPush,
    }
);

/// Names a thread from one reading of the forge to the next. It is the id of the first post, which
/// is known even where the thread's own id is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadKey(u64);

/// A comment with its replies, which can be resolved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Thread {
    /// The id that the forge needs to resolve the thread. Empty if unknown.
    #[serde(default)]
    pub id: String,
    pub place: Place,
    pub attachment: Attachment,
    pub is_resolved: bool,
    /// Whether the token may resolve it, or reopen it if it is resolved. `None` if the forge does
    /// not say.
    #[serde(skip)]
    pub can_resolve: Option<bool>,
    /// The last lines of the diff that it was started on. Empty if the forge does not keep them.
    #[serde(skip)]
    pub original_diff: String,
    /// Oldest first. Never empty.
    pub posts: Vec<Post>,
    /// Set if this program started the thread, under the user's own account.
    pub ours: Option<OwnThreadInfo>,
    /// Whether it is another bot's finding, which joins the panel.
    #[serde(rename = "joins")]
    pub is_bot_finding: bool,
}

impl Thread {
    pub fn new(place: Place, attachment: Attachment, is_resolved: bool) -> Self {
        Self {
            id: String::new(),
            place,
            attachment,
            is_resolved,
            can_resolve: None,
            original_diff: String::new(),
            posts: Vec::new(),
            ours: None,
            is_bot_finding: false,
        }
    }

    pub fn key(&self) -> ThreadKey {
        ThreadKey(self.posts.first().map_or(0, |post| post.id))
    }

    /// Whether another person has written since `viewer` last did, in an open thread that concerns
    /// them: it is on their pull request, they have taken part, or it mentions them.
    pub fn waits_for(&self, viewer: &str, is_author: bool) -> bool {
        let own = self.posts.iter().rposition(|post| post.author.is(viewer));
        let since = &self.posts[own.map_or(0, |index| index + 1)..];
        let concerns_viewer = |post: &Post| is_author || own.is_some() || post.mentions(viewer);
        !self.is_resolved
            && since
                .iter()
                .any(|post| !post.author.is_bot && concerns_viewer(post))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Post {
    pub id: u64,
    pub author: Account,
    pub text: String,
    pub at: i64,
    /// False only if the post is known to have no reactions.
    pub may_have_reactions: bool,
    /// Whether someone other than its author has edited it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_edited_by_another: bool,
}

impl Post {
    /// Whether the text has `@name` as a word of its own.
    pub fn mentions(&self, name: &str) -> bool {
        let is_in_name = |c: char| c.is_alphanumeric() || "@-_./".contains(c);
        self.text.split(|c| !is_in_name(c)).any(|word| {
            let mentioned = word.trim_end_matches('.').strip_prefix('@');
            mentioned.is_some_and(|mentioned| mentioned.eq_ignore_ascii_case(name))
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Account {
    pub id: u64,
    pub name: String,
    pub is_bot: bool,
}

impl Account {
    pub fn is(&self, name: &str) -> bool {
        is_same_account(&self.name, name)
    }
}

/// Compares two account names. GitHub's REST API gives an app's account a suffix that its GraphQL
/// API leaves out.
pub fn is_same_account(one: &str, other: &str) -> bool {
    !one.is_empty()
        && one
            .trim_end_matches("[bot]")
            .eq_ignore_ascii_case(other.trim_end_matches("[bot]"))
}

/// What a comment that this program posted is about, and how the team has answered it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Posted")]
pub struct OwnThreadInfo {
    pub keys: Vec<String>,
    /// The finding's severity, or `None` if the thread is a person's comment.
    pub severity: Option<Severity>,
    /// The latest mark from someone with write access.
    #[serde(rename = "answer")]
    pub team_mark: Option<TeamMark>,
    /// When the replies were read. `None` if it was not possible to tell whose replies count.
    #[serde(default)]
    pub read_at: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TeamMark {
    pub mark: Mark,
    #[serde(rename = "by")]
    pub author: String,
    pub at: i64,
    /// The text of the reply, or `None` if the mark was given as a reaction.
    #[serde(rename = "words")]
    pub reply: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Side;

    /// A thread of posts that are each written as "author: text".
    fn thread(posts: &[&str]) -> Thread {
        let place = Place {
            path: "a.py".into(),
            side: Side::New,
            line_start: 1,
            line_end: 1,
        };
        let mut thread = Thread::new(place, Attachment::Lines, false);
        for post in posts {
            let (name, text) = post.split_once(": ").unwrap();
            thread.posts.push(Post {
                id: 1,
                author: Account {
                    id: 1,
                    name: name.into(),
                    is_bot: name.ends_with("[bot]"),
                },
                text: text.into(),
                at: 0,
                may_have_reactions: false,
                is_edited_by_another: false,
            });
        }
        thread
    }

    #[test]
    fn a_reply_to_the_user_waits_until_they_answer() {
        assert!(thread(&["me: Why?", "sam: Speed"]).waits_for("me", false));
        assert!(!thread(&["me: Why?", "sam: Speed", "Me: Fine"]).waits_for("me", false));
    }

    #[test]
    fn a_bot_neither_makes_a_thread_wait_nor_answers_for_the_user() {
        assert!(!thread(&["me: Why?", "ci[bot]: Noted"]).waits_for("me", false));
        assert!(thread(&["me: Why?", "sam: Speed", "ci[bot]: Noted"]).waits_for("me", false));
    }

    #[test]
    fn a_thread_between_others_waits_only_for_the_author() {
        assert!(thread(&["sam: Why?"]).waits_for("me", true));
        assert!(!thread(&["sam: Why?"]).waits_for("me", false));
    }

    #[test]
    fn only_a_mention_of_the_whole_name_counts() {
        assert!(thread(&["sam: Ask (@Me)."]).waits_for("me", false));
        assert!(thread(&["sam: Over to @me."]).waits_for("me", false));
        assert!(!thread(&["sam: @mel, @me-too, @me/team, x@me"]).waits_for("me", false));
    }

    #[test]
    fn a_resolved_thread_waits_for_nobody() {
        let mut resolved = thread(&["me: Why?", "sam: Speed"]);
        resolved.is_resolved = true;

        assert!(!resolved.waits_for("me", true));
    }
}
