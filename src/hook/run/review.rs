//! Runs one review for a hook: within the daily limits, by the agents that the user agreed to, and
//! no longer than the hook may take.

use std::time::Instant;

use crate::config::{Config, Folders};
use crate::engine::{
    ConsentMode, PanelOptions, RunHandle, RunOptions, Selection, StartMode, Subject, Update,
};
use crate::hook::registry::InstalledHook;
use crate::model::{RunId, UserError};
use crate::review::Review;
use crate::runtime::block_on;

pub struct HookReview {
    pub run: RunId,
    pub review: Review,
    pub has_timed_out: bool,
}

/// Code that has been reviewed before gets its earlier run back, at no cost.
pub fn run(
    folders: &Folders,
    hook: &InstalledHook,
    selection: Selection,
    deadline: Instant,
) -> Result<HookReview, UserError> {
    let mut config = Config::load(&folders.config_file())?;
    config.budget.is_for_hook = true;
    let options = RunOptions {
        subject: Subject::Change {
            selection,
            start: StartMode::ResumeOrNew,
        },
        config,
        folders: folders.clone(),
        panel: PanelOptions {
            agreed_payers: Some(hook.payers.clone()),
            ..PanelOptions::default()
        },
        consent: ConsentMode::LeaveOut,
        on_screen: false,
    };
    block_on(async {
        let mut handle = RunHandle::open(options);
        let mut review = Review::default();
        let mut has_timed_out = false;
        loop {
            let update = tokio::select! {
                update = handle.updates.recv() => update,
                () = tokio::time::sleep_until(deadline.into()), if !has_timed_out => {
                    // The reviewers are stopped, and what they have found still arrives.
                    has_timed_out = true;
                    handle.close();
                    continue;
                }
            };
            match update {
                Some(Update::Failed(error)) => return Err(error),
                Some(Update::Idle) | None => break,
                Some(update) => update.apply_to(&mut review),
            }
        }
        Ok(HookReview {
            run: review.run.clone().ok_or_else(out_of_time)?,
            review,
            has_timed_out,
        })
    })
}

pub fn out_of_time() -> UserError {
    UserError::new(
        "the hook ran out of time",
        "`swisscheese hook install` with --timeout allows more",
    )
}
