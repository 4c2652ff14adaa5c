//! Changes to a stored run that need no session, such as a mark from the command line.

use crate::change::recover_secrets;
use crate::model::{Annotation, Finding, ReviewerName, Vote};
use crate::redact::Redactor;
use crate::report::{Filter, markdown, report};
use crate::review::Review;
use crate::store::{RunEntry, Store, StoreError};

/// The redactor for what is said about a stored run, which may quote a secret that the run hides.
pub fn redactor_for(review: &Review) -> Redactor {
    Redactor::new(&[], recover_secrets(&review.info, review.index.files()))
}

/// Stores annotations by `signer`, or else by this system's user. Returns the run with them
/// applied.
pub fn annotate(
    store: &mut Store,
    entry: &RunEntry,
    signer: Option<&str>,
    annotations: Vec<Annotation>,
) -> Result<Review, StoreError> {
    let before = store.review(entry)?;
    let annotations = redactor_for(&before).value(annotations)?;
    match signer {
        Some(signer) => store.annotate_as(signer, entry.series, &before, &annotations)?,
        None => store.annotate(entry.series, &before, &annotations)?,
    }
    let after = store.review(entry)?;
    publish(store, &after)?;
    Ok(after)
}

/// Brings a run's stored decision and its `report.md` up to date with `review`.
pub fn publish(store: &mut Store, review: &Review) -> Result<(), StoreError> {
    let Some(run) = &review.run else {
        return Ok(());
    };
    let mut absences = Vec::new();
    for finding in review.findings.all() {
        absences.push((&finding.id, absent_reviewers(review, finding)));
    }
    store.record_absences(run, &absences)?;

    let text = markdown(&report(review, &Filter::default()));
    store.save_outcome(run, review, &Redactor::default().composed_text(&text))
}

/// The reviewers that have read none of the finding's hunks, and so cannot have missed it.
fn absent_reviewers<'a>(review: &'a Review, finding: &Finding) -> Vec<&'a ReviewerName> {
    let numbers = review.index.numbers(&finding.hunks);
    let heats: Vec<_> = numbers.map(|hunk| review.heat(hunk)).collect();
    if heats.is_empty() {
        return Vec::new();
    }
    let mut absent = Vec::new();
    for (position, panelist) in review.panel.active_panelists().enumerate() {
        let mut votes = heats.iter().filter_map(|heat| heat.votes.get(position));
        if !votes.any(|vote| matches!(vote, Vote::Flagged | Vote::Cleared)) {
            absent.push(&panelist.name);
        }
    }
    absent
}
