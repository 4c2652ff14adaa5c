//! What gives each hunk its meaning beyond its own lines: the rest of its function, and the
//! definitions that it uses.
//!
//! A cached result holds while these are the same, and a finding is rechecked when they are not.
//! The digests are worked out with the context, off the engine's thread.

use std::collections::{BTreeSet, HashMap};

use crate::model::{Change, Context, HunkId, Symbol};

#[derive(Default)]
pub struct Surroundings {
    digests: HashMap<HunkId, String>,
    /// The names of the definitions that each hunk edits.
    pub homes: HashMap<HunkId, BTreeSet<(Option<String>, String)>>,
}

impl Surroundings {
    pub fn new(change: &Change, context: &Context) -> Self {
        let mut digests: HashMap<HunkId, String> = context.definitions.iter().cloned().collect();
        let mut homes = HashMap::<HunkId, BTreeSet<_>>::new();
        for hunk in change.reviewable().flat_map(|file| &file.hunks) {
            // Surroundings that are not known equal no others, so nothing is reused or left
            // unchecked on their word.
            digests
                .entry(hunk.id)
                .or_insert_with(|| format!("unknown-{:032x}", fastrand::u128(..)));
            homes.entry(hunk.id).or_default();
        }
        // A file that has got another name is a symbol to those who import it, and not to its own
        // hunks.
        for symbol in context
            .symbols
            .iter()
            .filter(|symbol| symbol.owner.as_deref() != Some(Symbol::MODULE))
        {
            for hunk in &symbol.hunks {
                homes
                    .entry(*hunk)
                    .or_default()
                    .insert((symbol.owner.clone(), symbol.name.clone()));
            }
        }
        Self { digests, homes }
    }

    /// None for hunks that no model gets.
    pub fn of(&self, hunks: &[HunkId]) -> Option<String> {
        hunks
            .iter()
            .map(|hunk| self.digests.get(hunk).map(String::as_str))
            .collect()
    }
}

pub fn extension(path: &str) -> &str {
    path.rsplit(['.', '/']).next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::testing::change_of;

    #[test]
    fn surroundings_that_could_not_be_worked_out_never_match() {
        let change = change_of(&[("a.py", "+total()\n")]);
        let digest = || {
            Surroundings::new(&change, &Context::default())
                .of(&[change.files[0].hunks[0].id])
                .unwrap()
        };
        assert_ne!(digest(), digest());
    }
}
