//! Loads what an order is about, and tells the handle as it goes.

use std::cell::LazyCell;
use std::sync::Arc;

use tokio::sync::mpsc::UnboundedSender;

use super::journal::Journal;
use super::{Order, Start, Subject, Update, relatives};
use crate::change::{Loading, Texts, hidden_in, load};
use crate::config::Config;
use crate::model::{Change, ChangeInfo, FileDiff, RunId, Side, UserError};
use crate::redact::Redactor;
use crate::store::{Store, StoreError};
use crate::{context, forge, reviewers};

pub struct Opened {
    pub journal: Journal,
    /// As it was loaded, for the `rules` reviewer.
    pub change: Arc<Change>,
    /// The stored run that the order names.
    pub stored: Option<RunId>,
}

/// Knows the secrets of a change, also of one that was stored without them, and this machine's own.
pub fn redactor(config: &Config, info: &ChangeInfo, files: &[Arc<FileDiff>]) -> Redactor {
    Redactor::new(
        files,
        [
            hidden_in(info, files),
            reviewers::credentials(config),
            forge::tokens(config),
        ]
        .concat(),
    )
}

pub fn open(order: &Order, updates: UnboundedSender<Update>) -> Result<Opened, UserError> {
    let tell = |update| drop(updates.send(update));
    let (change, store, stored) = match &order.subject {
        Subject::Change { selection, start } => {
            let mut change = load(
                selection,
                &order.config.review,
                &mut |loading| match loading {
                    Loading::Opened(info, glimpse) if order.on_screen => {
                        tell(Update::Opened(info, glimpse))
                    }
                    Loading::File(file) if order.on_screen => tell(Update::File(file)),
                    _ => {}
                },
            )?;
            change.info.supplied = context::supply(&change, &order.panel.sources);
            if *start == Start::AsTrial {
                change.info.series = format!("trial {}", fastrand::u64(..));
            }
            (change, Store::open(&order.folders.data)?, None)
        }
        Subject::Run { id, .. } | Subject::Remote { id, .. } => {
            let store = Store::open(&order.folders.data)?;
            let run = store.run(id.as_deref())?.run;
            let mut change = store.change(&run)?;
            // What the user has excluded since then stays out of the snapshot of a resumed run.
            let own: Vec<String> = order
                .config
                .review
                .exclude
                .iter()
                .map(|pattern| pattern.text.clone())
                .collect();
            if !change.info.exclude.ends_with(&own) {
                change.info.exclude.extend(own);
            }
            (change, store, Some(run))
        }
    };
    let store = store.for_gate(order.panel.is_gate);
    let is_shown = order.on_screen && stored.is_none();
    if is_shown {
        tell(Update::Loaded(Box::new(change.info.clone())));
    }
    let redactor = redactor(&order.config, &change.info, &change.files).with_key(store.hash_key()?);
    let texts = LazyCell::new(|| Texts::open(&change.info));
    let old_text = |file: &FileDiff| Some(texts.read(file, Side::Old)?.text.to_string());
    let mut redacted = redactor
        .change_in_context(&change, old_text)
        .map_err(StoreError::from)?;
    if stored.is_none() && redacted.files.iter().any(|file| !file.hidden.is_empty()) {
        redacted = redactor.with_keyed_names(redacted);
        if is_shown {
            tell(Update::Loaded(Box::new(ChangeInfo {
                revision: redacted.info.revision.clone(),
                random_strings: redacted.info.random_strings.clone(),
                ..change.info.clone()
            })));
        }
    }
    if !is_shown {
        tell(Update::Opened(Box::new(redacted.info.clone()), Vec::new()));
        for file in &redacted.files {
            tell(Update::File(Arc::clone(file)));
        }
        tell(Update::Loaded(Box::new(redacted.info.clone())));
    }
    let mut journal = Journal::new(store, redacted, redactor, updates)?;
    if stored.is_none() {
        journal.related = relatives::find(&mut journal.store, journal.series, &journal.review)?;
    }
    Ok(Opened {
        journal,
        change: Arc::new(change),
        stored,
    })
}
