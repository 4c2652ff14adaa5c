//! Stores the team's answers on a forge as marks, each on the code that its author can have seen.
//!
//! An answer is read whenever a review runs, which is often just after a push. If it were taken as
//! a verdict on that new code, an author could collect a thumbs-down on a harmless line, and then
//! rewrite the line.

use crate::forge::{self, TeamAnswer};
use crate::model::Annotation;
use crate::redact::Redactor;
use crate::review::Review;
use crate::store::{SeriesId, Store, StoreError};

/// Returns whether there were any new answers.
pub fn import(store: &mut Store, series: SeriesId, review: &Review) -> Result<bool, StoreError> {
    let Some(pull) = &review.info.pull else {
        return Ok(false);
    };
    let answers = forge::team_answers(review, &pull.threads);
    for answer in &answers {
        store_mark(store, series, review, answer)?;
    }
    Ok(!answers.is_empty())
}

fn store_mark(
    store: &mut Store,
    series: SeriesId,
    review: &Review,
    answer: &TeamAnswer,
) -> Result<(), StoreError> {
    // Only a mark that clears a finding could be abused.
    let earlier = match answer.mark {
        Some(mark) if !mark.is_acceptance() => review_when_given(store, series, answer)?,
        _ => None,
    };
    let mut sources = answer.sources.clone();
    let mut earlier_sources = sources.clone();
    earlier_sources.retain(|id| {
        earlier
            .as_ref()
            .is_some_and(|earlier| earlier.findings.raw_finding(id).is_some())
    });

    // A mark that is stored with an empty review has no code. It is then shown as lapsed, for a
    // person to confirm.
    let empty = Review::default();
    let seen = match &earlier {
        Some(earlier) if !earlier_sources.is_empty() => {
            sources = earlier_sources;
            earlier
        }
        Some(earlier) if has_changed_since(earlier, answer) => &empty,
        _ if answer.is_on_current_lines || answer.mark.is_none() => review,
        _ => &empty,
    };

    let mark = Annotation::Mark {
        sources,
        mark: answer.mark,
        reason: answer.reason.clone(),
    };
    let annotations = Redactor::default().value(vec![mark])?;
    store.annotate_as(&answer.author, series, seen, &annotations)
}

/// Returns the run that was the latest when the answer was given. Falls back to the first run if
/// the answer's time is before all runs or is implausible.
fn review_when_given(
    store: &Store,
    series: SeriesId,
    answer: &TeamAnswer,
) -> Result<Option<Review>, StoreError> {
    let run = store.run_at(series, answer.given_at.unwrap_or(i64::MIN))?;
    let Some(run) = run else { return Ok(None) };
    let review = store.review(&run)?;
    // The run at hand proves nothing about a thread that was opened before it.
    let began_before_answer = answer.given_at.is_some_and(|at| run.started_at <= at);
    if began_before_answer || review.run.as_ref() != answer.run {
        Ok(Some(review))
    } else {
        Ok(None)
    }
}

/// Whether `earlier` had another finding for the same thread, on code that the current one does not
/// cite.
fn has_changed_since(earlier: &Review, answer: &TeamAnswer) -> bool {
    let is_of_thread = |finding: &&_| {
        earlier
            .fingerprints(finding)
            .iter()
            .any(|key| answer.keys.contains(key))
    };
    let seen: Vec<_> = earlier
        .findings
        .all()
        .filter(is_of_thread)
        .flat_map(|finding| &finding.sources)
        .collect();
    let now = &answer.finding.lead.code_hash;
    !seen.is_empty()
        && seen
            .iter()
            .all(|source| now.change_since(&source.code_hash).is_some())
}
