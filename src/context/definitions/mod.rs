//! Works out, for each hunk, a digest of the function that it is in and of the definitions that it
//! uses. `callees` finds those of them that are worth showing to a reviewer.
//!
//! A reviewer's result for a hunk can be reused while this digest stays the same. The digest
//! depends on the hunk's lines and on the content of the head, but not on the base, the rest of the
//! change or line numbers.
//!
//! This is a heuristic, not a compiler. `outline` finds a file's definitions by keywords and
//! indentation. `resolver` follows a reference one name at a time, and `lookup` traces each name
//! through its file and imports. If a name is ambiguous, every definition of it counts, so the cost
//! of ambiguity is an extra review.

mod callees;
mod files;
mod hunk_uses;
mod lookup;
mod modules;
mod outline;
mod resolver;
mod source;
#[cfg(test)]
mod tests;

use self::callees::add_callees;
pub use self::callees::{Callee, Callees};
use self::files::HeadFiles;
use self::hunk_uses::uses_of_hunks;
use self::lookup::Lookup;
use self::resolver::Resolver;
use crate::git::Repo;
use crate::model::{Change, HunkId};
use crate::redact::Redactor;

pub struct Definitions {
    pub digests: Vec<(HunkId, String)>,
    pub callees: Callees,
}

/// Finds what each hunk uses. On error, the message says what could not be read.
pub fn find(
    change: &Change,
    repo: Option<&Repo>,
    redactor: &Redactor,
) -> Result<Definitions, String> {
    let files = match repo {
        Some(repo) => {
            HeadFiles::of_repository(repo, &change.info).map_err(|error| error.to_string())?
        }
        None if change.info.base.is_none() => HeadFiles::of_patch(change),
        None => return Err("the repository is not here".into()),
    };
    let resolver = Resolver::new(Lookup::new(&files));

    let mut digests = Vec::new();
    let mut callees = Callees::new();
    for diff in change.reviewable_files() {
        for (hunk, uses) in diff.hunks.iter().zip(uses_of_hunks(&resolver, diff)) {
            let lines: String = uses
                .iter()
                .map(|(name, hash)| format!("{name} {}\n", hex::encode(hash)))
                .collect();
            // The hash is keyed, since a definition may hold a secret and the digest is stored.
            digests.push((hunk.id, redactor.digest(&lines)));
        }
        add_callees(&resolver, diff, &mut callees);
    }

    if let Some(failure) = files.failure() {
        return Err(failure);
    }
    tracing::debug!(
        hunks = digests.len(),
        "hashed the definitions that the hunks use"
    );
    Ok(Definitions { digests, callees })
}
