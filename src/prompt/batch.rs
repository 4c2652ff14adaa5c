//! Splits a change into portions that fit one call.

use crate::model::{Change, FileDiff, Hunk, HunkId};
use crate::syntax::{Language, is_test_path};

/// About 30,000 tokens. Models accept more, and read it less closely.
const BATCH_BYTES: usize = 100_000;
pub const BYTES_IN_A_TOKEN: usize = 3;
const RISKY_WORDS: [&str; 16] = [
    "auth",
    "login",
    "session",
    "password",
    "token",
    "secret",
    "crypt",
    "permission",
    "admin",
    "pay",
    "billing",
    "sql",
    "migration",
    "upload",
    "security",
    "workflows",
];

/// Every reviewable hunk that `is_wanted` exactly once, the riskiest batch first.
///
/// A folder stays together if it fits a batch, and otherwise a file does.
pub fn batches(change: &Change, is_wanted: impl Fn(&FileDiff, &Hunk) -> bool) -> Vec<Vec<HunkId>> {
    let folder = |file: &FileDiff| {
        file.path
            .rsplit_once('/')
            .map_or(0, |(folder, _)| folder.len())
    };
    let mut files: Vec<&FileDiff> = change.reviewable().map(|file| &**file).collect();
    files.sort_by_key(|file| &file.path[..folder(file)]);
    let mut packer = Packer::default();
    for neighbours in files.chunk_by(|a, b| a.path[..folder(a)] == b.path[..folder(b)]) {
        let wanted = |file: &&FileDiff| {
            file.hunks
                .iter()
                .filter(|hunk| is_wanted(file, hunk))
                .map(size)
                .sum::<usize>()
        };
        packer.keep_together(neighbours.iter().map(wanted).sum());
        for file in neighbours {
            packer.keep_together(wanted(file));
            for hunk in file.hunks.iter().filter(|hunk| is_wanted(file, hunk)) {
                packer.add(hunk, risk(&file.path));
            }
        }
    }
    packer.close();
    packer
        .closed
        .sort_by_key(|batch| std::cmp::Reverse(batch.risk));
    packer.closed.into_iter().map(|batch| batch.hunks).collect()
}

/// Code runs to about one token in three bytes. It errs high, since a cap relies on it.
pub fn estimate_tokens(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_IN_A_TOKEN) as u64
}

/// The tokens that these hunks take in a prompt.
pub fn estimate_diff<'a>(hunks: impl Iterator<Item = &'a Hunk>) -> u64 {
    estimate_tokens(hunks.map(size).sum::<usize>())
}

#[derive(Default)]
struct Batch {
    hunks: Vec<HunkId>,
    bytes: usize,
    risk: u8,
}

#[derive(Default)]
struct Packer {
    closed: Vec<Batch>,
    open: Batch,
}

impl Packer {
    fn keep_together(&mut self, bytes: usize) {
        if bytes <= BATCH_BYTES && self.open.bytes + bytes > BATCH_BYTES {
            self.close();
        }
    }

    fn add(&mut self, hunk: &Hunk, risk: u8) {
        if self.open.bytes + size(hunk) > BATCH_BYTES {
            self.close();
        }
        self.open.hunks.push(hunk.id);
        self.open.bytes += size(hunk);
        self.open.risk = self.open.risk.max(risk);
    }

    fn close(&mut self) {
        self.closed
            .extend(Some(std::mem::take(&mut self.open)).filter(|batch| !batch.hunks.is_empty()));
    }
}

/// In the prompt, with line numbers and heading.
fn size(hunk: &Hunk) -> usize {
    hunk.body.len() + 10 * hunk.old_lines.max(hunk.new_lines) as usize + 100
}

fn risk(path: &str) -> u8 {
    match Language::of(path) {
        Language::Prose => 0,
        _ if is_test_path(path) => 1,
        _ if RISKY_WORDS
            .iter()
            .any(|word| path.to_lowercase().contains(word)) =>
        {
            3
        }
        _ => 2,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::testing::change_of;

    #[test]
    fn nothing_is_left_out_folders_stay_together_and_risk_goes_first() {
        let lines = |count| format!("+{}\n", "x".repeat(1000)).repeat(count);
        let (some, many) = (lines(35), lines(250));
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
        let (mut batched, mut all) = (batches.concat(), ids(&change.files));
        batched.sort();
        all.sort();
        assert_eq!(batched, all);
    }
}
