//! The report on one post: what was sent, or would be in a dry run.

use serde::Serialize;

use crate::forge::marker::without_marker;
use crate::model::{Place, PullSummary, Verdict, join_with_and, pluralize};

#[derive(Clone, Debug, Serialize)]
pub struct PostReceipt {
    pub pull: String,
    pub url: String,
    pub verdict: Verdict,
    pub summary: Option<String>,
    pub comments: Vec<SentComment>,
    pub replies: Vec<SentComment>,
    /// How many of the user's drafts on threads could not be sent. Each has a notice.
    pub unsent_drafts: usize,
    /// How many remarks are in the summary.
    pub in_summary: usize,
    /// How many remarks the forge had already.
    pub already_posted: usize,
    /// How many remarks did not fit, and go out with the next post.
    #[serde(skip)]
    pub left_over: usize,
    /// Whether the summary replaced the previous one.
    pub updates_summary: bool,
    /// How many threads were resolved, by the user or because their findings are fixed.
    pub resolved: usize,
    /// How many threads were reopened, by the user or because their findings are back.
    pub reopened: usize,
    pub notices: Vec<String>,
    /// Whether only the verdict was sent, and to a server instead of the forge.
    #[serde(skip)]
    pub is_on_server: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct SentComment {
    #[serde(flatten)]
    pub place: Place,
    pub body: String,
}

impl PostReceipt {
    pub(super) fn empty(pull: &PullSummary, verdict: Verdict) -> Self {
        Self {
            pull: pull.id.to_string(),
            url: pull.url.clone(),
            verdict,
            summary: None,
            comments: Vec::new(),
            replies: Vec::new(),
            unsent_drafts: 0,
            in_summary: 0,
            already_posted: 0,
            left_over: 0,
            updates_summary: false,
            resolved: 0,
            reopened: 0,
            notices: Vec::new(),
            is_on_server: false,
        }
    }

    pub fn for_verdict_on_server(pull: &PullSummary, verdict: Verdict) -> Self {
        Self {
            is_on_server: true,
            ..Self::empty(pull, verdict)
        }
    }

    pub(super) fn add_reply(&mut self, place: &Place, body: &str) {
        self.replies.push(SentComment {
            place: place.clone(),
            body: body.to_owned(),
        });
    }

    pub fn is_empty(&self) -> bool {
        self.summary.is_none()
            && self.comments.is_empty()
            && self.replies.is_empty()
            && self.resolved + self.reopened == 0
    }

    /// Lists what was posted, such as "2 line comments and the summary (approve)".
    pub fn describe(&self) -> String {
        let mut parts = Vec::new();
        let places = self.comments.iter().map(|comment| &comment.place);
        let on_files = places.filter(|place| place.is_whole_file()).count();
        if self.comments.len() > on_files {
            parts.push(pluralize(self.comments.len() - on_files, "line comment"));
        }
        if on_files > 0 {
            parts.push(pluralize(on_files, "file comment"));
        }
        match self.replies.len() {
            0 => {}
            1 => parts.push("1 reply".into()),
            replies => parts.push(format!("{replies} replies")),
        }
        parts.extend(self.describe_summary());
        if self.resolved > 0 {
            parts.push(pluralize(self.resolved, "resolved thread"));
        }
        if self.reopened > 0 {
            parts.push(pluralize(self.reopened, "reopened thread"));
        }
        if parts.is_empty() {
            "nothing new".to_owned()
        } else {
            join_with_and(&parts)
        }
    }

    /// None if there was no summary, or only an empty one that carried the line comments.
    fn describe_summary(&self) -> Option<String> {
        let has_text = !without_marker(self.summary.as_ref()?).is_empty();
        let summary = if self.updates_summary {
            "an update of the summary"
        } else {
            "the summary"
        };
        match self.verdict {
            Verdict::Comment if has_text => Some(summary.to_owned()),
            Verdict::Comment => None,
            verdict if has_text => Some(format!("{summary} ({verdict})")),
            verdict => Some(format!("your verdict ({verdict})")),
        }
    }
}
