//! Loads the change or the stored run that a session is about, redacts it, and opens its event log.
//!
//! The user's own screen gets each file as soon as it is read, with its secrets. Everything else
//! gets only the redacted change.

use std::cell::LazyCell;
use std::sync::Arc;

use super::event_log::EventLog;
use super::messages::{Update, UpdateSender};
use super::options::{RunOptions, StartMode, Subject};
use super::pull::conversation::{self, PendingDetails};
use super::related_runs;
use crate::change::{self, ChangedFileReader, LoadProgress, Selection, Target, recover_secrets};
use crate::config::Config;
use crate::forge::Forges;
use crate::model::{Change, ChangeInfo, FileDiff, RunId, Side, UserError};
use crate::redact::{Redacted, Redactor};
use crate::store::{RelatedRun, Store, StoreError};
use crate::{context, forge, reviewers};

pub struct Loaded {
    pub log: EventLog,
    /// The change as it was loaded, for the `rules` reviewer. Only a stored one is redacted.
    pub change: Arc<Change>,
    /// The stored run that the options name.
    pub stored_run: Option<RunId>,
    /// The runs of other series that this change has grown out of.
    pub related_runs: Vec<RelatedRun>,
    pub forges: Arc<Forges>,
}

/// Once `has_left` returns true, it stops waiting for a forge.
pub fn load(
    options: &RunOptions,
    updates: UpdateSender,
    has_left: &dyn Fn() -> bool,
) -> Result<Loaded, UserError> {
    let forges = conversation::forges(options, &updates);
    let pending_details = request_details(options, &forges);
    let (mut change, store, stored_run) = match &options.subject {
        Subject::Change { selection, start } => {
            let change = load_new_change(options, selection, *start, &updates)?;
            (change, Store::open(&options.folders.data)?, None)
        }
        Subject::Run { id, .. } | Subject::Remote { id, .. } => {
            let store = Store::open(&options.folders.data)?;
            let run = store.run(id.as_deref())?.run;
            let change = load_stored_change(&store, &run, &options.config)?;
            (change, store, Some(run))
        }
    };
    tracing::debug!(files = change.files.len(), "loaded the change");
    let store = store.for_gate(options.panel.is_gate);
    let is_new = stored_run.is_none();
    let is_shown_unredacted = options.on_screen && is_new;
    if is_shown_unredacted {
        updates.send(Update::Loaded(Box::new(change.info.clone())));
    }
    if let Some(pending) = pending_details {
        match pending.wait(has_left) {
            Ok(Some(pull)) => {
                change.info.pull = Some(Box::new(pull.clone()));
                updates.send(Update::Conversation(Box::new(pull)));
            }
            Ok(None) => {}
            // The diff is on screen by now, and the user may be writing a comment.
            Err(error) => updates.send(Update::Refused(error)),
        }
    }

    let redactor = redactor(&options.config, &change.info, &change.files);
    let redactor = redactor.with_key(store.hash_key()?);
    let mut redacted = redact(&change, &redactor)?;
    if is_new
        && redacted
            .files
            .iter()
            .any(|file| !file.redacted_lines.is_empty())
    {
        redacted = redactor.with_keyed_names(redacted);
        if is_shown_unredacted {
            updates.send(Update::Loaded(Box::new(ChangeInfo {
                revision: redacted.info.revision.clone(),
                random_strings: redacted.info.random_strings.clone(),
                ..change.info.clone()
            })));
        }
    }
    if !is_shown_unredacted {
        updates.send_change(&redacted);
    }

    let mut log = EventLog::new(store, redacted, redactor, updates)?;
    let related_runs = if is_new {
        let series = log.series();
        let (store, review) = log.store_mut_and_review();
        related_runs::find(store, series, review)?
    } else {
        Vec::new()
    };
    Ok(Loaded {
        log,
        change: Arc::new(change),
        stored_run,
        related_runs,
        forges,
    })
}

/// Starts to read the threads of a pull request that was opened without them.
fn request_details(options: &RunOptions, forges: &Arc<Forges>) -> Option<PendingDetails> {
    if let Subject::Change { selection, .. } = &options.subject
        && let Target::Pull { pull, .. } = &selection.target
        && pull.lacks_details
    {
        return Some(PendingDetails::request(
            Arc::clone(forges),
            (**pull).clone(),
        ));
    }
    None
}

fn load_new_change(
    options: &RunOptions,
    selection: &Selection,
    start: StartMode,
    updates: &UpdateSender,
) -> Result<Change, UserError> {
    let mut show_progress = |loading| match loading {
        LoadProgress::Opened(info, preview) if options.on_screen => {
            updates.send(Update::Opened(info, preview));
        }
        LoadProgress::File(file) if options.on_screen => updates.send(Update::File(file)),
        _ => {}
    };
    let mut change = change::load(selection, &options.config.review, &mut show_progress)?;
    change.info.external_context = context::read_sources(&change, &options.panel.sources);
    if start == StartMode::Trial {
        change.info.series = format!("trial {}", fastrand::u64(..));
    }
    Ok(change)
}

fn load_stored_change(store: &Store, run: &RunId, config: &Config) -> Result<Change, StoreError> {
    let mut change = store.change(run)?;
    // What the user has excluded since then stays out of the snapshot of a resumed run.
    let patterns = config.review.exclude.iter();
    let excluded_now: Vec<String> = patterns.map(|pattern| pattern.text.clone()).collect();
    if !change.info.exclude_patterns.ends_with(&excluded_now) {
        change.info.exclude_patterns.extend(excluded_now);
    }
    Ok(change)
}

/// A redactor that knows the secrets of a change, even of one that was stored without them, and
/// this machine's own credentials.
pub fn redactor(config: &Config, info: &ChangeInfo, files: &[Arc<FileDiff>]) -> Redactor {
    let mut secrets = recover_secrets(info, files);
    secrets.extend(reviewers::credentials(config));
    secrets.extend(forge::tokens_in_environment(config));
    Redactor::new(files, secrets)
}

fn redact(change: &Change, redactor: &Redactor) -> Result<Redacted<Change>, StoreError> {
    let texts = LazyCell::new(|| ChangedFileReader::open(&change.info));
    let old_text = |file: &FileDiff| Some(texts.read(file, Side::Old)?.text.to_string());
    Ok(redactor.change_in_context(change, old_text)?)
}
