//! What a forge allows in a posted review. Each forge fills this in, so that the code that composes
//! a review never asks which forge it is for.

use crate::forge::markdown::is_quick_action;
use crate::redact::PLACEHOLDER;

pub struct PostingRules {
    /// Whether the forge runs a line such as `/close` in a comment as a command.
    pub has_quick_actions: bool,
    /// Whether a comment that we post shows a range of lines, and not only the last one.
    pub has_range_comments: bool,
    /// Returns the code block tag for a suggestion that replaces the comment's line and
    /// `lines_above` lines above it.
    pub suggestion_tag: fn(lines_above: u32) -> String,
    pub max_suggestion_lines_above: u32,
    /// Whether the forge shows the verdict with the summary. If not, the summary says it in words.
    pub summary_shows_verdict: bool,
    /// Whether the author of a pull request can approve it or request changes.
    pub can_author_give_verdict: bool,
}

impl PostingRules {
    /// Whether a suggestion of `code` would be committed as it is meant. It would not if it has a
    /// redaction placeholder, or a line that is escaped as a quick action.
    pub fn can_commit(&self, code: &str) -> bool {
        let would_be_escaped =
            self.has_quick_actions && code.replace('\r', "").lines().any(is_quick_action);
        !code.contains(PLACEHOLDER) && !would_be_escaped
    }
}
