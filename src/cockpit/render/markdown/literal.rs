//! Tells Markdown from code that only looks like it.
//!
//! Reviewers write `__init__`, `a*b*c` and `handlers[name](request)` without backticks. A strict
//! parser drops characters from these, which changes what a finding says. A stray `*` on screen
//! costs much less, so what is doubtful stays as it was written.

use std::ops::Range;

use pulldown_cmark::LinkType;

/// What may stand right before emphasis in prose, besides spaces and other scripts.
const BEFORE_EMPHASIS: &str = "([{\"'*_~>|-";
/// What may stand right after it.
const AFTER_EMPHASIS: &str = ".,;:!?)]}\"'*_~<|-";
/// Emphasis that starts with one of these is a glob or a pointer type.
const STARTS_CODE: [char; 5] = ['/', '.', ',', ')', '>'];

/// Whether the emphasis at `bytes` of `source`, which includes its `delimiter`, is meant as such.
pub fn is_emphasis(source: &str, bytes: &Range<usize>, delimiter: &str) -> bool {
    let is_boundary = |neighbour: Option<char>, allowed: &str| {
        neighbour.is_none_or(|c| c.is_whitespace() || !c.is_ascii() || allowed.contains(c))
    };
    let inside = source[bytes.clone()].trim_matches(['*', '_', '~']);
    let is_dunder = delimiter == "__" && !inside.contains(' ');

    delimiter != "~"
        && !is_dunder
        && !inside.starts_with(STARTS_CODE)
        && is_boundary(source[..bytes.start].chars().next_back(), BEFORE_EMPHASIS)
        && is_boundary(source[bytes.end..].chars().next(), AFTER_EMPHASIS)
}

/// Whether the link at `bytes` of `source` is one, and not a call or a type such as `<std::string>`.
pub fn is_link(source: &str, bytes: &Range<usize>, kind: LinkType, address: &str) -> bool {
    if matches!(kind, LinkType::Autolink | LinkType::Email) {
        return address.contains("://");
    }
    let before = source[..bytes.start].chars().next_back();
    let follows_code = before.is_some_and(|c| c.is_ascii_alphanumeric() || "])".contains(c));
    !address.is_empty() && (!follows_code || address.contains("://"))
}

/// Whether a heading is more likely a comment in code, such as `# type: ignore`.
pub fn is_code_comment(heading: &str) -> bool {
    let words = heading.strip_prefix("# ");
    words.is_some_and(|words| words.starts_with(|c: char| c.is_ascii_lowercase()))
}

/// Removes the comments from `html`. One that never ends stays, since it would hide all the rest.
pub fn without_comments(mut html: &str) -> String {
    let mut shown = String::new();
    while let Some((before, comment)) = html.split_once("<!--")
        && let Some((_, after)) = comment.split_once("-->")
    {
        shown.push_str(before);
        html = after;
    }
    shown + html
}
