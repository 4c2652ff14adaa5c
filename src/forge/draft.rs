//! What there is to post of a review, before any forge has had a say.

use sha2::{Digest, Sha256};

use super::markup::{inert, inert_line};
use crate::model::{Finding, Mark, Passage, Place, Severity, Verdict};
use crate::review::Review;

/// One comment: a finding, or the user's own.
#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    pub passage: Passage,
    pub place: Place,
    /// False once its lines have left the diff.
    pub is_on_diff: bool,
    /// None for the user's own.
    pub severity: Option<Severity>,
    /// Markdown.
    pub text: String,
    pub suggestion: Option<String>,
    /// Whether it is the user's own, or accepted.
    pub is_endorsed: bool,
    /// Whether it is a finding in the user's own wording.
    pub(super) is_edited: bool,
    /// By any of these it is known again on the forge.
    pub(super) keys: Vec<String>,
}

/// What the user has chosen to post.
#[derive(Clone, Debug, PartialEq)]
pub struct Submission {
    pub verdict: Verdict,
    pub passages: Vec<Passage>,
}

/// The user's comments, and then the findings that stand or were accepted, worst first.
pub fn remarks(review: &Review) -> Vec<Remark> {
    let comments = review.said.comments.values().map(|placed| Remark {
        passage: Passage::Comment(placed.comment.id.clone()),
        place: placed.place.clone(),
        is_on_diff: placed.hunk.is_some(),
        severity: None,
        text: placed.comment.text.clone(),
        suggestion: None,
        is_endorsed: true,
        is_edited: false,
        keys: vec![key(&(&placed.comment.id, &placed.comment.text))],
    });
    let mut remarks: Vec<Remark> = comments.collect();
    remarks.sort_by(|a, b| a.place.cmp(&b.place));
    let is_accepted = |finding: &Finding| finding.mark.is_some_and(Mark::upholds);
    // What only other bots have said is there already.
    let is_ours = |finding: &Finding| {
        finding.sources.iter().any(|source| {
            review
                .roster
                .seat(&source.origin.reviewer)
                .is_none_or(|seat| !seat.is_bot())
        })
    };
    let findings = review.findings.ranked().into_iter().filter(|finding| {
        is_ours(finding)
            && finding.fixed.is_none()
            && (finding.is_standing() || is_accepted(finding))
    });
    remarks.extend(findings.map(|finding| {
        let edited = finding.sources.iter().find_map(|source| {
            review
                .said
                .wordings
                .get(&Passage::Finding(source.id.clone()))
        });
        Remark {
            passage: Passage::Finding(finding.id.clone()),
            place: finding.said().place.clone(),
            is_on_diff: true,
            severity: Some(finding.severity),
            text: edited.cloned().unwrap_or_else(|| wording(finding)),
            suggestion: suggestion(review, finding),
            is_endorsed: is_accepted(finding),
            is_edited: edited.is_some(),
            keys: review.fingerprints(finding),
        }
    }));
    remarks
}

/// A forge writes a suggestion as UTF-8, which would corrupt a file in any other encoding.
fn suggestion(review: &Review, finding: &Finding) -> Option<String> {
    let hunk = review.index.number(*finding.said().hunks.first()?)?;
    if review.index.file(hunk).encoding.is_some() {
        None
    } else {
        review.suggestion(finding)
    }
}

fn wording(finding: &Finding) -> String {
    let (said, reviewers) = (finding.said(), inert_line(&finding.reviewers().join(", ")));
    let evidence = Some(inert(&said.evidence))
        .filter(|text| !text.is_empty())
        .map(|text| text + "\n\n")
        .unwrap_or_default();
    format!(
        "**{}**: {}\n\n{evidence}<sub>{}, from {reviewers}</sub>",
        finding.severity,
        inert_line(&said.claim),
        inert_line(said.category.as_str())
    )
}

pub(super) fn key(of: &impl serde::Serialize) -> String {
    format!(
        "{:x}",
        Sha256::digest(serde_json::to_string(of).unwrap_or_default())
    )[..16]
        .to_owned()
}
