//! Turns a patch into draft comments on someone else's pull request.
//!
//! A forge takes a suggestion only on lines that its diff shows. Every other hunk becomes a plain
//! diff in a comment on its file, so that nothing of the patch is lost.

use std::collections::HashMap;
use std::ops::Range;

use super::own_text::suggestion_block;
use crate::change::{PatchHunk, patch_hunks};
use crate::forge::markdown::{code_block, code_span};
use crate::forge::marker::hash_key;
use crate::model::{
    Annotation, Comment, CommentId, FileStatus, LineKind, Patch, Place, Side, is_notebook_path,
};
use crate::redact::PLACEHOLDER;
use crate::review::Review;

/// The most code in one comment. A much longer comment would be cut when it is posted.
const MAX_CODE_BYTES: usize = 20_000;

/// The comments for `patch` that the draft does not have yet. One that the user has reworded stays
/// as it is.
pub fn patch_comments(review: &Review, patch: &Patch) -> Vec<Annotation> {
    let mut comments = Vec::new();
    for hunk in patch_hunks(patch) {
        match suggestion(review, &hunk) {
            Some(comment) => comments.push(comment),
            None => comments.extend(plain_diffs(review, &hunk)),
        }
    }
    comments.retain(|comment| !review.annotations.comments.contains_key(&comment.id));
    comments.into_iter().map(Annotation::Comment).collect()
}

fn suggestion(review: &Review, hunk: &PatchHunk) -> Option<Comment> {
    let file = review
        .index
        .files()
        .iter()
        .rfind(|file| file.path == hunk.path)?;
    let is_plain_text = file.encoding.is_none() && !is_notebook_path(&file.path);
    if hunk.status != FileStatus::Modified || !is_plain_text {
        return None;
    }
    let in_diff: HashMap<u32, &str> = file
        .text_hunks()
        .flat_map(|hunk| hunk.lines())
        .filter_map(|line| Some((line.new?, line.text)))
        .collect();

    let is_changed = |(kind, _): &(LineKind, String)| *kind != LineKind::Context;
    let first = hunk.lines.iter().position(is_changed)?;
    let end = hunk.lines.iter().rposition(is_changed)? + 1;
    // Lines that are only inserted need the one above or below them to stand on.
    let ranges = [
        first..end,
        first.saturating_sub(1)..end,
        first..hunk.lines.len().min(end + 1),
    ];
    let mut candidates = ranges.into_iter();
    candidates.find_map(|range| suggestion_on(review, hunk, range, &in_diff))
}

/// The suggestion that replaces `range` of the hunk's lines, if the forge could commit it.
fn suggestion_on(
    review: &Review,
    hunk: &PatchHunk,
    range: Range<usize>,
    in_diff: &HashMap<u32, &str>,
) -> Option<Comment> {
    let without = |other_side: LineKind| -> Vec<&str> {
        let lines = hunk.lines[range.clone()].iter();
        let lines = lines.filter(|(kind, _)| *kind != other_side);
        lines.map(|(_, text)| text.as_str()).collect()
    };
    let old = without(LineKind::Added);
    let new = without(LineKind::Removed);
    let line_start = hunk.old_start + range.start as u32;
    for (number, text) in (line_start..).zip(&old) {
        if in_diff.get(&number)?.trim_end() != text.trim_end() {
            return None;
        }
    }
    let code = new.join("\n");
    // A forge reads a block with one empty line as an empty block.
    if code.contains(PLACEHOLDER) || code.len() > MAX_CODE_BYTES || new == [""] {
        return None;
    }

    let quote = (*old.last()?).to_owned();
    let text = if new.is_empty() {
        "Suggested fix: remove these lines.\n\n```suggestion\n```".into()
    } else {
        format!("Suggested fix:\n\n{}", suggestion_block(&code))
    };
    let place = Place {
        path: hunk.path.clone(),
        side: Side::New,
        line_start,
        line_end: line_start + old.len() as u32 - 1,
    };
    Some(comment(review, place, quote, text))
}

/// The hunk as a diff, in as many comments as it takes.
fn plain_diffs(review: &Review, hunk: &PatchHunk) -> Vec<Comment> {
    let mut diff = hunk.header() + "\n";
    for (kind, text) in &hunk.lines {
        diff += &format!("{}{text}\n", kind.marker());
    }
    let verb = match hunk.status {
        FileStatus::Added => "add",
        FileStatus::Deleted => "delete",
        _ => "change",
    };
    let parts = split(&diff);
    let mut comments = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        let mut text = format!("Suggested fix: {verb} {}", code_span(&hunk.path));
        if parts.len() > 1 {
            text += &format!(" (part {} of {})", index + 1, parts.len());
        }
        text += &format!(".\n\n{}", code_block("diff", part));
        if part.contains(PLACEHOLDER) {
            text += &format!("\n\n`{PLACEHOLDER}` stands for a value that is not shown here.");
        }
        let place = Place::whole_file(hunk.path.clone());
        comments.push(comment(review, place, String::new(), text));
    }
    comments
}

/// Parts of `text` that each fit into a comment, and end with a line where they can.
fn split(mut text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    while text.len() > MAX_CODE_BYTES {
        let limit = text.floor_char_boundary(MAX_CODE_BYTES);
        let end = text[..limit].rfind('\n').map_or(limit, |at| at + 1);
        parts.push(&text[..end]);
        text = &text[end..];
    }
    parts.push(text);
    parts
}

/// The id follows from what is said and where, so that the same hunk never gets a second comment.
fn comment(review: &Review, place: Place, quote: String, text: String) -> Comment {
    Comment {
        id: CommentId::from(format!("fix-{}", hash_key(&(&place, &text)))),
        place,
        revision: review.info.revision.clone(),
        quote,
        later_paths: Vec::new(),
        text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::testing::change_of;
    use crate::forge::posting::remarks::remarks;
    use crate::model::FileEdit;
    use crate::review::testing::TestRun;

    const OLD: &str = "one\ntwo\nthree\n4\n5\n6\n7\n8\n9\n10\n11\n12\n";

    fn run() -> TestRun {
        TestRun::new(&change_of(&[("a.py", " one\n+two\n three\n")]), Vec::new())
    }

    fn patch(path: &str, old: Option<&str>, new: &str) -> Patch {
        let edit = FileEdit {
            path: path.into(),
            old: old.map(Into::into),
            new: Some(new.into()),
        };
        Patch { edits: vec![edit] }
    }

    /// The lines and the text of what would be posted, and whether the forge could commit it.
    fn drafted(patch: &Patch) -> Vec<(Range<u32>, String, bool)> {
        let mut run = run();
        for annotation in patch_comments(&run.review, patch) {
            run.annotate(annotation);
        }
        assert_eq!(patch_comments(&run.review, patch), []);
        let remarks = remarks(&run.review).into_iter();
        remarks
            .map(|remark| (remark.place.lines(), remark.text, remark.can_suggest))
            .collect()
    }

    fn edited(from: &str, to: &str) -> Vec<(Range<u32>, String, bool)> {
        drafted(&patch("a.py", Some(OLD), &OLD.replace(from, to)))
    }

    #[test]
    fn a_hunk_in_the_diff_becomes_one_suggestion() {
        let text = "Suggested fix:\n\n```suggestion\n2\n```";
        assert_eq!(edited("two", "2"), [(2..3, text.into(), true)]);
    }

    #[test]
    fn an_insertion_repeats_the_line_above_it() {
        let text = "Suggested fix:\n\n```suggestion\nthree\nmore\n```";
        assert_eq!(edited("three", "three\nmore"), [(3..4, text.into(), true)]);
    }

    #[test]
    fn a_removal_is_an_empty_suggestion() {
        assert!(edited("two\n", "")[0].1.ends_with("```suggestion\n```"));
    }

    #[test]
    fn what_the_forge_cannot_commit_becomes_a_diff() {
        for comments in [
            edited("12", "twelve"),
            edited("two", "key = [REDACTED]"),
            drafted(&patch("new.py", None, "text\n")),
        ] {
            let [(_, text, false)] = &comments[..] else {
                panic!("{comments:?}")
            };
            assert!(text.contains("```diff\n@@ "), "{text}");
        }
    }

    #[test]
    fn a_long_file_is_spread_over_comments_without_losing_a_line() {
        let comments = drafted(&patch("new.py", None, &"a line of text\n".repeat(3000)));
        let counts = comments
            .iter()
            .map(|(_, text, _)| text.matches("\n+a line of text").count());
        assert_eq!((comments.len(), counts.sum()), (3, 3000));
    }
}
