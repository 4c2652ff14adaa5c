//! Stores the team's answers on a forge as marks, each on the code that its author can have seen.
//!
//! An answer is read whenever a review runs, which is often just after a push. If it were taken as
//! a word about that new code, an author could collect a thumbs-down on a harmless line, and then
//! rewrite the line.

use crate::forge::{self, TeamAnswer};
use crate::model::Annotation;
use crate::redact::Redactor;
use crate::review::Review;
use crate::store::{SeriesId, Store, StoreError};

/// Returns whether there was any news.
pub fn take(store: &mut Store, series: SeriesId, review: &Review) -> Result<bool, StoreError> {
    let Some(pull) = &review.info.pull else {
        return Ok(false);
    };
    let answers = forge::team_answers(review, &pull.threads);
    for answer in &answers {
        let earlier = match answer.mark {
            Some(mark) if !mark.upholds() => review_when_given(store, series, answer)?,
            _ => None,
        };
        // Without a review that shows it, a mark has no code. It is then shown as lapsed, for a
        // person to confirm.
        let nothing = Review::default();
        let mut sources = answer.finding.source_ids();
        let shown = match &earlier {
            Some(earlier)
                if sources
                    .iter()
                    .any(|source| earlier.findings.raw(source).is_some()) =>
            {
                sources.retain(|source| earlier.findings.raw(source).is_some());
                earlier
            }
            Some(earlier) if has_changed_since(earlier, answer) => &nothing,
            _ if answer.is_on_present_lines || answer.mark.is_none() => review,
            _ => &nothing,
        };
        let mark = Annotation::Mark {
            sources,
            mark: answer.mark,
            reason: answer.reason.clone(),
        };
        store.annotate_as(
            &answer.author,
            series,
            shown,
            &Redactor::default().value(vec![mark])?,
        )?;
    }
    Ok(!answers.is_empty())
}

/// The run that was the latest when the answer was given. If its time is before all runs, or cannot
/// be right, the first.
fn review_when_given(
    store: &Store,
    series: SeriesId,
    answer: &TeamAnswer,
) -> Result<Option<Review>, StoreError> {
    let run = store.run_at(series, answer.given_at.unwrap_or(i64::MIN))?;
    let Some(run) = run else { return Ok(None) };
    let review = store.review(&run)?;
    // The run at hand proves nothing about a thread that was opened before it.
    let is_older =
        answer.given_at.is_some_and(|at| run.started_at <= at) || review.run.as_ref() != answer.run;
    Ok(is_older.then_some(review))
}

/// Whether `earlier` had another finding for the same thread, on code that the present one does not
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
    let now = &answer.finding.lead.code;
    !seen.is_empty()
        && seen
            .iter()
            .all(|source| now.change_since(&source.code).is_some())
}
