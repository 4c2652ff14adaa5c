//! Lists what can be posted of a review, whatever the forge. A "remark" is a finding or a comment
//! of the user's, and becomes a line comment or a section of the summary.

use super::own_text::has_suggestion;
use crate::forge::markdown::{escape, escape_line};
use crate::forge::marker::hash_key;
use crate::model::{
    Comment, Finding, Mark, Place, PostablePart, Proof, ProofOutcome, Severity, Verdict,
};
use crate::review::{PlacedComment, Review};

#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    pub part: PostablePart,
    pub place: Place,
    /// Where `place` is, if that is in no revision of the change, such as "in commit 1cd551a972".
    pub(super) history: Option<String>,
    /// Whether the remark's lines are still part of the diff.
    pub is_on_diff: bool,
    /// The finding's severity. None for a comment that the user wrote.
    pub severity: Option<Severity>,
    /// The remark's text, in Markdown.
    pub text: String,
    /// The code that a reviewer suggests. A suggestion of the user's is part of `text`.
    pub suggestion: Option<String>,
    /// The finding's reproduction, if it has shown anything. It has no part in `keys`, so one that
    /// comes later does not post the finding again.
    pub proof: Option<Proof>,
    /// Whether a suggestion would replace the very lines that it was written for.
    pub(super) can_suggest: bool,
    /// Whether the user wrote this comment or accepted this finding.
    pub is_endorsed: bool,
    /// Whether the remark is a finding that the user has reworded.
    pub is_edited: bool,
    /// The remark's marker keys. It counts as posted if the forge has any one of them.
    pub(super) keys: Vec<String>,
}

/// What the user has chosen to post.
#[derive(Clone, Debug, PartialEq)]
pub struct Submission {
    pub verdict: Verdict,
    pub parts: Vec<PostablePart>,
    /// The findings to post without the code that their reviewer suggests.
    pub without_suggestion: Vec<PostablePart>,
    /// The findings to post without their reproduction.
    pub without_proof: Vec<PostablePart>,
    /// The ids of our threads that stay as they are, although their finding is fixed or is back.
    pub untouched_threads: Vec<String>,
}

impl Submission {
    /// Posts `parts` without a verdict.
    pub fn comment(parts: Vec<PostablePart>) -> Self {
        Self {
            verdict: Verdict::Comment,
            parts,
            without_suggestion: Vec::new(),
            without_proof: Vec::new(),
            untouched_threads: Vec::new(),
        }
    }
}

/// Lists what can be posted: the user's comments first, and then the findings that are outstanding
/// or accepted, worst first.
pub fn remarks(review: &Review) -> Vec<Remark> {
    let mut remarks = Vec::new();
    for placed in review.annotations.comments.values() {
        let comment = &placed.comment;
        remarks.push(Remark {
            part: PostablePart::Comment(comment.id.clone()),
            place: review.place_in_file(&placed.place),
            history: history_of(comment),
            is_on_diff: !placed.is_outdated,
            severity: None,
            text: comment.text.clone(),
            suggestion: None,
            proof: None,
            can_suggest: can_suggest_on(review, placed),
            is_endorsed: true,
            is_edited: false,
            keys: vec![hash_key(&(&comment.id, &comment.text))],
        });
    }
    remarks.sort_by(|a, b| a.place.cmp(&b.place));

    for finding in review.findings.ranked() {
        let is_open = !finding.is_fixed() && (finding.is_outstanding() || is_accepted(finding));
        // A finding that only other bots reported is already on the pull request.
        if is_open && !is_only_from_bots(review, finding) {
            remarks.push(finding_remark(review, finding));
        }
    }
    remarks
}

fn history_of(comment: &Comment) -> Option<String> {
    if !comment.is_on_history() || comment.is_on_file() {
        return None;
    }
    Some(match comment.revision.strip_prefix("commit ") {
        Some(id) => format!("in commit {id:.10}"),
        None => "in the diff between two pushes".into(),
    })
}

/// Whether a comment is still on the lines that it was written on, in a file that a forge can edit.
/// Only its last line is followed into another revision, so the lines above may have changed.
fn can_suggest_on(review: &Review, placed: &PlacedComment) -> bool {
    let Some(hunk) = placed.hunk else {
        return false;
    };
    let place = &placed.place;
    let has_same_line = review.index.hunk(hunk).lines().any(|line| {
        line.new == Some(place.line_end) && line.text.trim_end() == placed.comment.quote.trim_end()
    });
    let is_unchanged = placed.comment.revision == review.info.revision
        || (place.line_start == place.line_end && has_same_line);
    is_unchanged && is_utf8(review, hunk)
}

/// A forge writes a suggestion as UTF-8, which would corrupt a file in any other encoding.
fn is_utf8(review: &Review, hunk: usize) -> bool {
    review.index.file(hunk).encoding.is_none()
}

fn is_accepted(finding: &Finding) -> bool {
    finding.mark.is_some_and(Mark::is_acceptance)
}

fn is_only_from_bots(review: &Review, finding: &Finding) -> bool {
    finding.sources.iter().all(|source| {
        let reviewer = review.panel.panelist(&source.origin.reviewer);
        reviewer.is_some_and(|reviewer| reviewer.is_bot())
    })
}

fn finding_remark(review: &Review, finding: &Finding) -> Remark {
    let edited_text = finding.sources.iter().find_map(|source| {
        review
            .annotations
            .edited_texts
            .get(&PostablePart::Finding(source.id.clone()))
    });
    let hunk = review.index.numbers(&finding.details().hunks).next();
    let can_suggest = hunk.is_some_and(|hunk| is_utf8(review, hunk));
    let has_own_suggestion = edited_text.is_some_and(|text| has_suggestion(text));
    Remark {
        part: PostablePart::Finding(finding.id.clone()),
        place: review.place_in_file(&finding.details().place),
        history: None,
        is_on_diff: true,
        severity: Some(finding.severity),
        text: edited_text
            .cloned()
            .unwrap_or_else(|| default_text(review, finding)),
        suggestion: if can_suggest && !has_own_suggestion {
            review.suggestion(finding)
        } else {
            None
        },
        proof: finding
            .proof_for_report()
            .filter(|proof| proof.outcome != ProofOutcome::Inconclusive),
        can_suggest,
        is_endorsed: is_accepted(finding),
        is_edited: edited_text.is_some(),
        keys: review.fingerprints(finding),
    }
}

/// Formats a finding as a comment. The claim must stay on the first line, because
/// `threads::matching` reads it back from there.
fn default_text(review: &Review, finding: &Finding) -> String {
    let details = finding.details();
    let mut text = format!(
        "**{}**: {}\n\n",
        finding.severity,
        escape_line(&details.claim)
    );

    let evidence = escape(&details.evidence);
    if !evidence.is_empty() {
        text += &format!("{evidence}\n\n");
    }

    for other in review.other_reports_in_files(finding) {
        let label = match &other.place {
            Some(place) => format!("Also at {}", escape_line(&place.to_string())),
            None => "Also reported".into(),
        };
        text += &format!("{label}: {}\n\n", escape_line(&other.claim));
    }

    let category = escape_line(details.category.as_str());
    let support = review.support(finding).without_names();
    text + &format!("<sub>From an automated review, about {category}: {support}</sub>")
}
