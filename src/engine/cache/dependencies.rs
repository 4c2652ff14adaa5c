//! What gives each hunk its meaning beyond its own lines: the rest of its function, and the
//! definitions that it uses.
//!
//! A cached result holds while these are the same, and a finding is rechecked when they are not.
//! The hashes are computed with the context, off the engine's thread.

use std::collections::{BTreeSet, HashMap};

use crate::model::{Change, Context, HunkId, Symbol};

/// The owner of a definition, such as its class, and its name.
type QualifiedName = (Option<String>, String);

#[derive(Default)]
pub struct Dependencies {
    hashes: HashMap<HunkId, String>,
    edited_definitions: HashMap<HunkId, BTreeSet<QualifiedName>>,
}

impl Dependencies {
    pub fn new(change: &Change, context: &Context) -> Self {
        let mut hashes: HashMap<HunkId, String> = context.definitions.iter().cloned().collect();
        for hunk in change.reviewable_files().flat_map(|file| &file.hunks) {
            // Unknown dependencies equal no others, so they never spare a review or a recheck.
            hashes
                .entry(hunk.id)
                .or_insert_with(|| format!("unknown-{:032x}", fastrand::u128(..)));
        }

        let mut edited_definitions = HashMap::<HunkId, BTreeSet<_>>::new();
        for symbol in &context.symbols {
            // A renamed file is a symbol to the files that import it, but not to its own hunks.
            if symbol.owner.as_deref() == Some(Symbol::MODULE) {
                continue;
            }
            for hunk in &symbol.hunks {
                let names = edited_definitions.entry(*hunk).or_default();
                names.insert((symbol.owner.clone(), symbol.name.clone()));
            }
        }
        Self {
            hashes,
            edited_definitions,
        }
    }

    /// Returns a hash of what `hunks` depend on, or `None` for hunks that no model gets.
    pub fn hash_of(&self, hunks: &[HunkId]) -> Option<String> {
        hunks
            .iter()
            .map(|hunk| self.hashes.get(hunk).map(String::as_str))
            .collect()
    }

    /// Returns the definitions that the hunk edits, or `None` if none is known.
    pub(super) fn edited_definitions(&self, hunk: HunkId) -> Option<&BTreeSet<QualifiedName>> {
        self.edited_definitions.get(&hunk)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::testing::change_of;

    #[test]
    fn unknown_dependencies_never_match() {
        let change = change_of(&[("a.py", "+total()\n")]);
        let hunks = [change.files[0].hunks[0].id];
        let hash = || Dependencies::new(&change, &Context::default()).hash_of(&hunks);
        assert_ne!(hash().unwrap(), hash().unwrap());
    }
}
