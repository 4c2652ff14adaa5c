//! What the engine does with a pull request on its forge: it posts the review, and reads the
//! team's answers.

use std::thread::JoinHandle;

use super::messages::{PostTargetAnswer, Update, UpdateSender};
use super::options::RunOptions;
use super::{stored_run, team_marks};
use crate::forge::{self, Forges, PostReceipt, PostTarget, Submission};
use crate::model::{Pull, PullId, RunId, UserError};
use crate::review::Review;
use crate::store::{RunEntry, Store, StoreError};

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
    // The next post reads the forge first, so even without these records it sends nothing twice.
    if !sent.is_empty()
        && let Err(error) = stored_run::annotate(store, &entry, None, sent)
    {
        tracing::warn!(%error, "cannot record which drafts were sent");
    }
    Ok(posted?)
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

/// Posts on a thread of its own, and answers with [`Update::Posted`].
pub fn post_in_background(
    options: &RunOptions,
    run: RunId,
    submission: Submission,
    updates: UpdateSender,
) -> JoinHandle<()> {
    let config = options.config.clone();
    let folders = options.folders.clone();
    let notices = updates.clone();
    std::thread::spawn(move || {
        let forges = Forges::new(&config, &folders, move |notice| {
            notices.send(Update::Notice(notice.into()));
        });
        let posted = match Store::open(&folders.data) {
            Ok(mut store) => post(
                &forges,
                &mut store,
                Some(run.as_str()),
                |_| submission,
                false,
            ),
            Err(error) => Err(error.into()),
        };
        updates.send(Update::Posted(posted.map(Box::new)));
    })
}
