//! The rule that the fuzzer and the property tests check on the patch parser.

use super::hunks::HunkIds;
use super::load::decoding;
use super::patch;
use crate::model::{Hunk, Unreadable};

/// Panics unless `bytes` are either refused, or read as files that have the lines that they count.
pub fn check_patch(bytes: &[u8]) {
    let Ok(files) = patch::normalise(bytes).and_then(|text| patch::parse(&text)) else {
        return;
    };
    for mut file in files {
        let versions = decoding::raw_versions(&file, None);
        decoding::decode_hunks(&mut file, &versions, None);
        if file.unreadable == Some(Unreadable::Binary) {
            continue;
        }
        let file = HunkIds::default().split_and_assign(file);
        let lines = || file.hunks.iter().flat_map(Hunk::lines);
        let added = lines().filter(|line| line.old.is_none()).count();
        let removed = lines().filter(|line| line.new.is_none()).count();
        assert_eq!(added, file.added as usize);
        assert_eq!(removed, file.removed as usize);
    }
}
