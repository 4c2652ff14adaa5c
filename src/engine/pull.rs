//! What the engine does with a forge: it notices pushes, and posts.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;

use super::{Order, Update, publish, team_marks};
use crate::forge::{self, Forges, Receipt, Submission};
use crate::model::{ChangeInfo, Pull, RunId, UserError};
use crate::review::Review;
use crate::store::{RunEntry, Store, StoreError};

/// Posts what `choose` picks of a run, or of the latest.
pub fn post(
    forges: &Forges,
    store: &mut Store,
    run: Option<&str>,
    choose: impl FnOnce(&Review) -> Submission,
    is_dry_run: bool,
) -> Result<Receipt, UserError> {
    let entry = store.run(run)?;
    let _alone = store.lock_posting(entry.series)?;
    let mut review = store.review(&entry)?;
    let not_a_pull = || {
        UserError::new(
            format!("run {} is not of a pull request", entry.run),
            "review one, as in `swisscheese 482`, or name its run",
        )
    };
    let reviewed = review.info.pull.clone().ok_or_else(not_a_pull)?;
    let pull = forges.refresh(&reviewed.heading.id)?;
    // The lines of threads are those of the present head.
    if pull.heading.is_same_change(&reviewed.heading) && !is_dry_run {
        review = take_answers(store, &entry, review, &pull)?;
    }
    Ok(forge::post(
        forges,
        &pull,
        &review,
        &choose(&review),
        is_dry_run,
    )?)
}

/// Stores the threads of `pull` with its run, and the team's answers in them as marks. Returns the
/// review with those.
pub fn take_answers(
    store: &mut Store,
    entry: &RunEntry,
    mut review: Review,
    pull: &Pull,
) -> Result<Review, StoreError> {
    if let Some(own) = &mut review.info.pull {
        own.threads.clone_from(&pull.threads);
    }
    let info = super::journal::redactor_of(&review).info(&review.info)?;
    store.describe(&entry.run, &info)?;
    review.info = info.into_inner();
    if team_marks::take(store, entry.series, &review)? {
        review = store.review(entry)?;
        publish(store, &review)?;
    }
    Ok(review)
}

/// Posts on a thread of its own, and answers with [`Update::Posted`].
pub fn post_aside(
    order: &Order,
    run: RunId,
    submission: Submission,
    updates: UnboundedSender<Update>,
) -> JoinHandle<()> {
    let (config, folders, notices) = (order.config.clone(), order.folders.clone(), updates.clone());
    std::thread::spawn(move || {
        let forges = Forges::new(&config, &folders, move |notice| {
            drop(notices.send(Update::Notice(notice.into())))
        });
        let store = Store::open(&folders.data).map_err(UserError::from);
        let posted = store.and_then(|mut store| {
            post(
                &forges,
                &mut store,
                Some(run.as_str()),
                |_| submission,
                false,
            )
        });
        let _ = updates.send(Update::Posted(posted.map(Box::new)));
    })
}

/// Looks out for a new head until the result is dropped. A forge that cannot be reached is simply
/// asked again.
pub fn watch_for_push(
    order: &Order,
    info: &ChangeInfo,
    updates: &UnboundedSender<Update>,
) -> Option<Sender<()>> {
    let reviewed = info.pull.as_ref()?.heading.clone();
    let (forges, interval) = (
        Forges::new(&order.config, &order.folders, |_| ()),
        Duration::from_secs(order.config.review.poll.0),
    );
    // A request under way must not keep the handle from closing.
    let ((keep, kept), updates) = (channel(), updates.downgrade());
    std::thread::spawn(move || {
        while kept.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
            if forges
                .heading(&reviewed.id)
                .is_ok_and(|now| !now.is_same_change(&reviewed))
            {
                return updates
                    .upgrade()
                    .into_iter()
                    .for_each(|updates| drop(updates.send(Update::Superseded(true))));
            }
        }
    });
    Some(keep)
}
