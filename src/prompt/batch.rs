//! Splits a change into batches that fit one call.
//!
//! Related files stay together, and risky ones go first, so that a budget that runs out leaves the
//! least important hunks unread.

use crate::change::sensitive_word;
use crate::model::{Change, FileDiff, Hunk, HunkId};
use crate::syntax::{Language, is_test_path};

/// The size limit of a batch, about 30,000 tokens. Models accept more, but read it less closely.
const MAX_BATCH_BYTES: usize = 100_000;
pub const BYTES_PER_TOKEN: usize = 3;

/// Splits the reviewable hunks that satisfy `is_wanted` into batches, the riskiest batch first.
///
/// A folder stays together if it fits a batch, and otherwise a file does.
pub fn batches(change: &Change, is_wanted: impl Fn(&FileDiff, &Hunk) -> bool) -> Vec<Vec<HunkId>> {
    let wanted_bytes = |file: &&FileDiff| -> usize {
        let wanted = file.hunks.iter().filter(|hunk| is_wanted(file, hunk));
        wanted.map(prompt_bytes).sum()
    };
    let mut files: Vec<&FileDiff> = change.reviewable_files().map(|file| &**file).collect();
    files.sort_by_key(|file| folder(&file.path));

    let mut packer = Packer::default();
    for siblings in files.chunk_by(|a, b| folder(&a.path) == folder(&b.path)) {
        packer.keep_together(siblings.iter().map(wanted_bytes).sum());
        for file in siblings {
            packer.keep_together(wanted_bytes(file));
            for hunk in file.hunks.iter().filter(|hunk| is_wanted(file, hunk)) {
                packer.add(hunk, risk(&file.path));
            }
        }
    }
    packer.close();

    let mut batches = packer.closed;
    batches.sort_by_key(|batch| std::cmp::Reverse(batch.risk));
    batches.into_iter().map(|batch| batch.hunks).collect()
}

fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// Estimates the tokens in `bytes` of code, at one token per three bytes. The estimate is
/// deliberately high, because a cap relies on it.
pub fn estimate_tokens(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}

/// The tokens that these hunks take in a prompt.
pub fn estimate_diff<'a>(hunks: impl Iterator<Item = &'a Hunk>) -> u64 {
    estimate_tokens(hunks.map(prompt_bytes).sum::<usize>())
}

#[derive(Default)]
struct Batch {
    hunks: Vec<HunkId>,
    bytes: usize,
    /// The risk of the batch's riskiest file.
    risk: Risk,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Risk {
    #[default]
    Prose,
    Test,
    Code,
    SensitiveCode,
}

#[derive(Default)]
struct Packer {
    closed: Vec<Batch>,
    open: Batch,
}

impl Packer {
    /// Starts a new batch if the next `bytes` would fit into one, but not into the open one.
    fn keep_together(&mut self, bytes: usize) {
        if bytes <= MAX_BATCH_BYTES && self.open.bytes + bytes > MAX_BATCH_BYTES {
            self.close();
        }
    }

    fn add(&mut self, hunk: &Hunk, risk: Risk) {
        if self.open.bytes + prompt_bytes(hunk) > MAX_BATCH_BYTES {
            self.close();
        }
        self.open.hunks.push(hunk.id);
        self.open.bytes += prompt_bytes(hunk);
        self.open.risk = self.open.risk.max(risk);
    }

    fn close(&mut self) {
        let batch = std::mem::take(&mut self.open);
        if !batch.hunks.is_empty() {
            self.closed.push(batch);
        }
    }
}

/// The size of a hunk in a prompt, with its line numbers and its heading.
fn prompt_bytes(hunk: &Hunk) -> usize {
    hunk.body.len() + 10 * hunk.old_lines.max(hunk.new_lines) as usize + 100
}

fn risk(path: &str) -> Risk {
    if matches!(Language::of(path), Language::Prose) {
        Risk::Prose
    } else if is_test_path(path) {
        Risk::Test
    } else if sensitive_word(path).is_some() {
        Risk::SensitiveCode
    } else {
        Risk::Code
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::testing::change_of;

    #[test]
    fn nothing_is_left_out_folders_stay_together_and_risk_goes_first() {
        let lines = |count| format!("+{}\n", "x".repeat(1000)).repeat(count);
        let some = lines(35);
        let many = lines(250);
        let change = change_of(&[
            ("docs/a.md", &some),
            ("docs/b.md", &some),
            ("src/auth.rs", &some),
            ("src/b.rs", &some),
            ("z/big.rs", &many),
        ]);
        let ids = |files: &[_]| {
            files
                .iter()
                .flat_map(|file: &std::sync::Arc<FileDiff>| file.hunks.iter().map(|hunk| hunk.id))
                .collect::<Vec<_>>()
        };
        let batches = batches(&change, |_, _| true);
        assert!(batches[0].starts_with(&ids(&change.files[2..4])));
        assert_eq!(batches.last(), Some(&ids(&change.files[..2])));
        let mut batched = batches.concat();
        let mut all = ids(&change.files);
        batched.sort();
        all.sort();
        assert_eq!(batched, all);
    }
}
