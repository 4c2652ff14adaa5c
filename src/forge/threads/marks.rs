//! Turns the team's answers on the forge into changes to the marks of a review.
//!
//! A mark that the user gave after an answer is kept. A mark that was imported from the forge is
//! replaced only if the answers were read after it was given. It is removed if its answer was
//! withdrawn.

use super::matching::find_thread;
use crate::forge::marker::hash_key;
use crate::model::{
    AnnotationAuthor, Attachment, Finding, FindingId, Mark, RunId, Thread, now_millis,
};
use crate::review::Review;

/// A mark that an answer on the forge gives to a finding, or takes back.
pub struct TeamAnswer<'a> {
    pub run: Option<&'a RunId>,
    pub finding: &'a Finding,
    /// The sources of the finding that the answer applies to.
    pub sources: Vec<FindingId>,
    pub author: String,
    /// The new mark. None if the answer was withdrawn.
    pub mark: Option<Mark>,
    pub reason: Option<String>,
    /// When the answer was given. None if the forge reports a time in the future.
    pub given_at: Option<i64>,
    /// The fingerprints that the thread was opened with.
    pub keys: &'a [String],
    /// Whether the thread shows the lines that the finding cites now.
    pub is_on_current_lines: bool,
}

/// The changes that bring the marks of `review` in line with the team's answers.
pub fn team_answers<'a>(review: &'a Review, threads: &'a [Thread]) -> Vec<TeamAnswer<'a>> {
    review
        .findings
        .all()
        .filter(|finding| !finding.is_fixed())
        .filter_map(|finding| team_answer(review, finding, find_thread(review, finding, threads)?))
        .collect()
}

/// Returns the change that `thread` calls for, or None if the finding's mark should stay.
fn team_answer<'a>(
    review: &'a Review,
    finding: &'a Finding,
    thread: &'a Thread,
) -> Option<TeamAnswer<'a>> {
    let ours = thread.ours.as_ref()?;
    let last_mark = finding
        .sources
        .iter()
        .filter_map(|source| review.annotations.marked_by.get(&source.id))
        .max_by_key(|mark| mark.seq);
    // The last mark can be replaced if it came from the forge before the answers were read.
    let replaceable_mark = last_mark.filter(|mark| {
        let is_older_than_answers = ours.read_at.is_some_and(|read_at| mark.at < read_at);
        AnnotationAuthor::from_stored(&mark.author).is_from_forge()
            && !mark.is_inherited
            && is_older_than_answers
    });
    let has_same_fingerprint = finding
        .sources
        .iter()
        .any(|source| ours.keys.contains(&review.fingerprint(&source.details)));
    let removal_by = |author: String| TeamAnswer {
        run: review.run.as_ref(),
        finding,
        sources: finding.source_ids(),
        author,
        mark: None,
        reason: None,
        given_at: None,
        keys: &ours.keys,
        is_on_current_lines: has_same_fingerprint || thread.attachment == Attachment::Lines,
    };

    let Some(answer) = &ours.team_mark else {
        return match replaceable_mark {
            Some(mark) if finding.mark.is_some() => Some(removal_by(mark.author.clone())),
            _ => None,
        };
    };

    let given_at = if answer.at <= now_millis() {
        Some(answer.at)
    } else {
        None
    };
    // An answer that was already imported, and whose mark has since lapsed, is not applied again.
    let has_lapsed = finding
        .lapsed_mark
        .as_ref()
        .is_some_and(|lapsed| lapsed.mark == answer.mark)
        && last_mark.is_some_and(|mark| given_at.is_none_or(|given_at| mark.at >= given_at));
    let has_later_mark =
        replaceable_mark.is_none() && last_mark.is_some_and(|mark| mark.at >= answer.at);
    if finding.mark == Some(answer.mark) || has_lapsed || has_later_mark {
        return None;
    }

    let reason = match &answer.reply {
        Some(reply) => format!("{}: {reply}", answer.author),
        None => format!("{} reacted", answer.author),
    };
    Some(TeamAnswer {
        sources: sources_shown_in(thread, review, finding),
        mark: Some(answer.mark),
        reason: Some(reason),
        given_at,
        ..removal_by(AnnotationAuthor::Forge(&answer.author).to_stored())
    })
}

/// The sources at the places that `thread` names. A place that was merged into the finding after
/// the thread was opened is one that the team has not seen.
fn sources_shown_in(thread: &Thread, review: &Review, finding: &Finding) -> Vec<FindingId> {
    if finding.places().len() == 1 {
        return finding.source_ids();
    }
    let keys = thread.ours.as_ref().map_or(&[][..], |ours| &ours.keys);
    let mut posted = Vec::new();
    for source in &finding.sources {
        let carry_info = review.findings.carry_info(&source.id);
        if keys.contains(&review.fingerprint(&source.details))
            || carry_info.is_some_and(|info| keys.contains(&info.original_fingerprint))
            || thread.place.distance(&source.details.place) == Some(0)
        {
            posted.push(&source.details);
        }
    }
    let mut shown = Vec::new();
    for source in &finding.sources {
        if posted
            .iter()
            .any(|details| details.is_at_same_place(&source.details))
        {
            shown.push(source.id.clone());
        }
    }
    shown
}

/// A hash that changes whenever the team's answers do. None if we have no thread.
pub fn hash_team_answers(threads: &[Thread]) -> Option<String> {
    if threads.iter().all(|thread| thread.ours.is_none()) {
        return None;
    }
    let answers: Vec<_> = threads
        .iter()
        .filter_map(|thread| thread.ours.as_ref())
        .filter_map(|ours| Some((&ours.keys, ours.team_mark.as_ref()?)))
        .collect();
    if answers.is_empty() {
        return Some(String::new());
    }
    Some(hash_key(&answers))
}
