//! What a forge allows in a posted review. Each forge fills this in, so that the code that composes
//! a review never asks which forge it is for.

pub struct PostingRules {
    /// Whether the forge runs a line such as `/close` in a comment as a command.
    pub has_quick_actions: bool,
    /// Whether a comment that we post shows a range of lines, and not only the last one.
    pub has_range_comments: bool,
    /// Returns the code block tag for a suggestion that replaces the comment's line and
    /// `lines_above` lines above it.
    pub suggestion_tag: fn(lines_above: u32) -> String,
    pub max_suggestion_lines_above: u32,
    /// Whether the API can request changes. If not, the summary says so in words.
    pub can_request_changes: bool,
    /// Whether the author of a pull request can approve it or request changes.
    pub can_author_give_verdict: bool,
    /// Whether line comments can only be sent together with a summary.
    pub line_comments_need_summary: bool,
}
