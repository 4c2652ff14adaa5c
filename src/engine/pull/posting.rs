//! What the engine does with a pull request on its forge: it posts the review, and reads the
//! team's answers.

use std::thread::JoinHandle;

use super::team_marks;
use crate::engine::event_log::EventLog;
use crate::engine::messages::{PostTargetAnswer, Update, UpdateSender};
use crate::engine::options::RunOptions;
use crate::engine::stored_run;
use crate::forge::{self, Forges, PostReceipt, PostTarget, Submission};
use crate::model::{Annotation, Change, Pull, PullId, UserError};
use crate::review::Review;
use crate::store::{RunEntry, SeriesId, Store, StoreError};

/// Posts what `choose` picks from a run, or from the latest.
pub fn post(
    forges: &Forges,
    store: &mut Store,
    run: Option<&str>,
    choose: impl FnOnce(&Review) -> Submission,
    is_dry_run: bool,
) -> Result<PostReceipt, UserError> {
    let entry = store.run(run)?;
    let _lock = store.lock_posting(entry.series)?;
    let mut review = store.review(&entry)?;
    let Some(reviewed) = &review.info.pull else {
        return Err(UserError::new(
            format!("run {} did not review a pull request", entry.run),
            "review one, as in `swisscheese 482`, or name its run",
        ));
    };

    let pull = forges.refresh(&reviewed.summary.id)?;
    // The line numbers of threads are those of the current head.
    if pull.summary.is_same_change(&reviewed.summary) && !is_dry_run {
        review = import_threads(store, &entry, review, &pull)?;
    }
    tracing::debug!(run = %entry.run, is_dry_run, "posting a review");
    let submission = choose(&review);
    let mut sent = Vec::new();
    let posted = forge::post(forges, &pull, &review, &submission, is_dry_run, &mut sent);
    record_as_sent(store, entry.series, &review, sent);
    Ok(posted?)
}

/// Posts the user's own words on a pull request that no reviewer has run on.
fn post_without_run(
    forges: &Forges,
    store: &mut Store,
    series: SeriesId,
    change: &Change,
    submission: &Submission,
) -> Result<PostReceipt, UserError> {
    let Some(opened) = &change.info.pull else {
        return Err(UserError::new(
            "this change is not a pull request",
            "open one by its number or URL",
        ));
    };
    let _lock = store.lock_posting(series)?;
    let mut review = Review::from_change(change);
    for annotation in store.annotations(series, 0)? {
        review.annotate(&annotation);
    }
    let pull = forges.refresh(&opened.summary.id)?;
    let mut sent = Vec::new();
    let posted = forge::post(forges, &pull, &review, submission, false, &mut sent);
    record_as_sent(store, series, &review, sent);
    Ok(posted?)
}

/// A failure is only logged. The next post reads the forge first, and so sends nothing twice.
fn record_as_sent(store: &mut Store, series: SeriesId, review: &Review, sent: Vec<Annotation>) {
    if sent.is_empty() {
        return;
    }
    let record = || -> Result<(), StoreError> {
        let sent = stored_run::redactor_for(review).value(sent)?;
        store.annotate(series, review, &sent)
    };
    if let Err(error) = record() {
        tracing::warn!(%error, "cannot record which drafts were sent");
    }
}

/// Reads what the pull request has on the forge, on a thread of its own, and answers with
/// [`Update::PostTarget`].
pub fn read_post_target(options: &RunOptions, id: PullId, updates: &UpdateSender) {
    let forges = Forges::new(&options.config, &options.folders, |_| ());
    let updates = updates.downgrade();
    std::thread::spawn(move || {
        let answer = match PostTarget::read(&forges, &id) {
            Ok(target) => PostTargetAnswer::Read(Box::new(target)),
            Err(error) => PostTargetAnswer::Failed(error.into()),
        };
        updates.send(Update::PostTarget(answer));
    });
}

/// Stores the threads of `pull` with its run, and the team's answers in them as marks. Returns the
/// review with those applied.
pub fn import_threads(
    store: &mut Store,
    entry: &RunEntry,
    mut review: Review,
    pull: &Pull,
) -> Result<Review, StoreError> {
    if let Some(stored) = &mut review.info.pull {
        stored.threads.clone_from(&pull.threads);
    }
    let info = stored_run::redactor_for(&review).info(&review.info)?;
    store.update_change_info(&entry.run, &info)?;
    review.info = info.into_inner();

    if team_marks::import(store, entry.series, &review)? {
        review = store.review(entry)?;
        stored_run::publish(store, &review)?;
    }
    Ok(review)
}

/// Posts what `log` has, on a thread of its own, and answers with [`Update::Posted`].
pub fn post_in_background(
    options: &RunOptions,
    log: &EventLog,
    submission: Submission,
    updates: UpdateSender,
) -> JoinHandle<()> {
    let config = options.config.clone();
    let folders = options.folders.clone();
    let notices = updates.clone();
    let review = log.review();
    let run = review.run.clone();
    let series = log.series();
    let change = Change {
        info: review.info.clone(),
        files: review.index.files().to_vec(),
    };
    std::thread::spawn(move || {
        let forges = Forges::new(&config, &folders, move |notice| {
            notices.send(Update::Notice(notice.into()));
        });
        let posted = match (Store::open(&folders.data), run) {
            (Ok(mut store), Some(run)) => post(
                &forges,
                &mut store,
                Some(run.as_str()),
                |_| submission,
                false,
            ),
            (Ok(mut store), None) => {
                post_without_run(&forges, &mut store, series, &change, &submission)
            }
            (Err(error), _) => Err(error.into()),
        };
        updates.send(Update::Posted(posted.map(Box::new)));
    })
}
