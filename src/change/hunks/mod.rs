//! Gives a file the hunks that are reviewed: long ones are split, a change to the file as a whole
//! gets a hunk too, and each gets an id that stays the same from one run to the next.

pub mod file_hunk;
mod split;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::model::{FileDiff, Hunk, HunkId, Unreadable};
use crate::redact::is_or_was_key_file;

/// The largest hunk that is reviewed, in bytes. One hunk must fit in a prompt.
const MAX_HUNK_SIZE: usize = 400_000;
/// The step that is added to a colliding id until it is unique.
const COLLISION_STEP: u32 = 0x9e37_79b9;

/// Hands out the hunk ids of one change.
#[derive(Default)]
pub struct HunkIds {
    taken: HashSet<HunkId>,
}

impl HunkIds {
    /// Hands out ids that the hunks of `files` do not have.
    pub fn beside(files: &[Arc<FileDiff>]) -> Self {
        let hunks = files.iter().flat_map(|file| &file.hunks);
        Self {
            taken: hunks.map(|hunk| hunk.id).collect(),
        }
    }

    /// Splits the long hunks of `file`, adds its file hunk and assigns the ids. A key file, or a
    /// file with a hunk that is still too large, is marked as unreadable.
    pub fn split_and_assign(&mut self, mut file: FileDiff) -> FileDiff {
        file.hunks = std::mem::take(&mut file.hunks)
            .into_iter()
            .flat_map(split::split)
            .collect();
        for index in 0..file.hunks.len() {
            if let Some(cell) = file.cell_of(&file.hunks[index]) {
                file.hunks[index].heading = cell.title();
            }
        }
        file_hunk::add(&mut file);
        let is_key_file = is_or_was_key_file(&file);
        // For each hash, the last id that was assigned. The search for a free id continues from
        // there, so that many identical hunks do not take quadratic time.
        let mut last_ids = HashMap::new();
        let hashes: Vec<u32> = file.hunks.iter().map(|hunk| hash_of(&file, hunk)).collect();
        for (hunk, hash) in file.hunks.iter_mut().zip(hashes) {
            let id = last_ids.entry(hash).or_insert(hash);
            while !self.taken.insert(HunkId(*id)) {
                *id = id.wrapping_add(COLLISION_STEP);
            }
            hunk.id = HunkId(*id);
            if hunk.body.len() > MAX_HUNK_SIZE {
                file.unreadable.get_or_insert(Unreadable::TooLarge);
            } else if is_key_file {
                file.unreadable.get_or_insert(Unreadable::KeyFile);
            }
        }
        file
    }
}

fn hash_of(file: &FileDiff, hunk: &Hunk) -> u32 {
    let cell_kind = file.cell_of(hunk).map_or("", |cell| cell.kind.into());
    let digest = Sha256::new()
        .chain_update(&file.path)
        .chain_update(cell_kind)
        .chain_update([0])
        .chain_update(&*hunk.body)
        .finalize();
    u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]])
}
