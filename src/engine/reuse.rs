//! Which readings of earlier runs still hold. A reading is one reviewer's of one hunk, and is known
//! by a digest of all that it depends on.

use std::collections::{HashMap, HashSet};

use serde_json::json;
use sha2::{Digest, Sha256};

use super::journal::Journal;
use super::lineup::Lineup;
use super::surroundings::{Surroundings, extension};
use crate::model::{Change, Context, FileDiff, FileStatus, Hunk, HunkId, ReviewerName, Seat};
use crate::redact::PLACEHOLDER;
use crate::store::{Receipt, StoreError};

pub type Readings = HashMap<(ReviewerName, HunkId), Receipt>;

/// The part of each hunk's key that is the same for all reviewers.
pub struct Keys(HashMap<HunkId, Sha256>);

impl Keys {
    pub fn new(change: &Change, context: &Context, surroundings: &Surroundings) -> Self {
        let conventions = context.clues.iter().filter(|clue| clue.is_convention);
        let conventions: Vec<_> = conventions
            .map(|clue| {
                (
                    clue.hunks.as_ref().map(HashSet::<_>::from_iter),
                    Sha256::digest(&clue.text),
                )
            })
            .collect();
        let mut twins = HashMap::<_, Vec<(HunkId, Sha256)>>::new();
        for (file, hunk) in change
            .reviewable()
            .flat_map(|file| file.hunks.iter().map(move |hunk| (file, hunk)))
        {
            // The heading is git's guess, and a rebase can change it.
            let home = surroundings
                .homes
                .get(&hunk.id)
                .filter(|names| !names.is_empty());
            let own = content(file, hunk).chain_update(
                home.map_or_else(|| hunk.heading.clone(), |names| json!(names).to_string()),
            );
            let mut digest = own.clone();
            let bearing = conventions
                .iter()
                .filter(|(hunks, _)| hunks.as_ref().is_none_or(|hunks| hunks.contains(&hunk.id)));
            bearing.for_each(|(_, text)| digest.update(text));
            digest.update(surroundings.of(&[hunk.id]).unwrap_or_default());
            twins
                .entry(own.finalize())
                .or_default()
                .push((hunk.id, digest));
        }
        // Nothing tells which of two equal hunks has come or gone, so either ends the reuse of
        // both.
        let numbered = |all: Vec<(HunkId, Sha256)>| {
            let count = all.len();
            all.into_iter().enumerate().map(move |(nth, (id, digest))| {
                (id, digest.chain_update(format!("{nth} of {count}")))
            })
        };
        Self(twins.into_values().flat_map(numbered).collect())
    }

    /// `reader` is from [`Lineup::reader`].
    pub fn of(&self, reader: &str, hunk: HunkId) -> Option<String> {
        Some(format!(
            "{:x}",
            self.0.get(&hunk)?.clone().chain_update(reader).finalize()
        ))
    }
}

/// A file is known by its name in the base, which no rename changes. One that the base lacks has no
/// name here.
fn content(file: &FileDiff, hunk: &Hunk) -> Sha256 {
    let name = (file.status != FileStatus::Added).then(|| file.former_path());
    // Only the id has seen what was hidden.
    let secret = hunk.body.contains(PLACEHOLDER).then_some(hunk.id);
    // Tools act on what is in a folder such as `.github`, so a move into one gives a new file
    // another meaning.
    let tool_folder = file
        .path
        .rsplit_once('/')
        .map(|(folder, _)| folder)
        .filter(|folder| is_hidden(folder));
    let is_test = crate::syntax::is_test_path(&file.path);
    let encoding = file.encoding_of(&hunk.body);
    let around = json!([
        name,
        extension(&file.path),
        tool_folder,
        is_test,
        file.mode,
        secret,
        encoding
    ]);
    Sha256::new_with_prefix(around.to_string()).chain_update(&*hunk.body)
}

fn is_hidden(folder: &str) -> bool {
    folder.split('/').any(|name| name.starts_with('.'))
}

/// What these seats need not read again.
pub fn readings(
    journal: &Journal,
    lineup: &Lineup,
    seats: &[Seat],
) -> Result<Readings, StoreError> {
    let mut readings = Readings::new();
    if !journal.store.has_receipts(journal.series)? {
        return Ok(readings);
    }
    let change = &journal.change;
    let keys = Keys::new(change, &journal.context(), &journal.surroundings);
    let paths: HashSet<&str> = change.files.iter().map(|file| file.path.as_str()).collect();
    // A copy of a new file is no rename of it, and what was found stays with the original.
    let is_of = |receipt: &Receipt, file: &FileDiff| {
        receipt.path == file.path
            || change.info.only.is_empty() && !paths.contains(receipt.path.as_str())
    };
    for seat in seats.iter().filter(|seat| seat.voter) {
        let Some(reader) = lineup.reader(seat) else {
            continue;
        };
        for file in change.reviewable() {
            for hunk in &file.hunks {
                let Some(key) = keys.of(&reader, hunk.id) else {
                    continue;
                };
                let receipts = journal.store.receipts(journal.series, &key)?;
                if let Some(receipt) = receipts.into_iter().find(|receipt| is_of(receipt, file)) {
                    readings.insert((seat.name.clone(), hunk.id), receipt);
                }
            }
        }
    }
    Ok(readings)
}
