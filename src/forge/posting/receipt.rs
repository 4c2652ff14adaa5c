//! The report on one post: what was sent, or would be in a dry run.

use serde::Serialize;

use crate::model::{Place, PullSummary, Verdict, pluralize};

#[derive(Clone, Debug, Serialize)]
pub struct PostReceipt {
    pub pull: String,
    pub url: String,
    pub verdict: Verdict,
    pub summary: Option<String>,
    pub comments: Vec<SentComment>,
    /// How many remarks are in the summary.
    pub in_summary: usize,
    /// How many remarks the forge had already.
    pub already_posted: usize,
    /// How many remarks did not fit, and go out with the next post.
    #[serde(skip)]
    pub left_over: usize,
    /// Whether the summary replaced the previous one.
    pub updates_summary: bool,
    /// How many of our threads were resolved, because their findings are fixed.
    pub resolved: usize,
    /// How many of our threads were reopened, because their findings are back.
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

    pub fn is_empty(&self) -> bool {
        self.summary.is_none() && self.comments.is_empty() && self.resolved + self.reopened == 0
    }

    /// Lists what was posted, such as "2 line comments and the summary (approve)".
    pub fn describe(&self) -> String {
        let mut parts = Vec::new();
        if !self.comments.is_empty() {
            parts.push(pluralize(self.comments.len(), "line comment"));
        }
        if self.summary.is_some() {
            let summary = if self.updates_summary {
                "an update of the summary"
            } else {
                "the summary"
            };
            match self.verdict {
                Verdict::Comment => parts.push(summary.to_owned()),
                verdict => parts.push(format!("{summary} ({verdict})")),
            }
        }
        if self.resolved > 0 {
            parts.push(pluralize(self.resolved, "resolved thread"));
        }
        if self.reopened > 0 {
            parts.push(pluralize(self.reopened, "reopened thread"));
        }
        if parts.is_empty() {
            "nothing new".to_owned()
        } else {
            parts.join(" and ")
        }
    }
}
