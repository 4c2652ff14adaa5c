//! Cuts long hunks into pieces that a person can judge, and names each hunk.
//!
//! Every line has a fitness as a boundary that depends on its own text and its neighbours' alone. A
//! long hunk is cut at its fittest line, and so on within each part. An edit therefore moves no cut
//! outside the piece that it is in.

use std::collections::HashSet;
use std::ops::Range;

use sha2::{Digest, Sha256};

use super::file_hunk;
use crate::model::{DiffLine, FileDiff, Hunk, HunkId, LineKind, Side, Unreadable, one_line};
use crate::redact::holds_keys;

const MOST_CHANGED_LINES: usize = 60;
/// A cut in the midst of a block leaves at least this many changed lines on either side.
const SMALLEST_FORCED_PIECE: usize = 12;
/// One hunk must fit in a prompt.
const LARGEST_HUNK: usize = 400_000;

/// Hands out the hunk ids of one change.
#[derive(Default)]
pub struct HunkIds {
    taken: HashSet<HunkId>,
}

impl HunkIds {
    pub fn cut_and_name(&mut self, mut file: FileDiff) -> FileDiff {
        file.hunks = std::mem::take(&mut file.hunks)
            .into_iter()
            .flat_map(cut)
            .collect();
        file_hunk::add(&mut file);
        let (mut twins, has_keys) = (std::collections::HashMap::new(), holds_keys(&file));
        for hunk in &mut file.hunks {
            let digest = Sha256::new()
                .chain_update(&file.path)
                .chain_update([0])
                .chain_update(&*hunk.body)
                .finalize();
            let first = u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]);
            let next = twins.entry(first).or_insert(first);
            while !self.taken.insert(HunkId(*next)) {
                *next = next.wrapping_add(0x9e37_79b9);
            }
            hunk.id = HunkId(*next);
            if hunk.body.len() > LARGEST_HUNK {
                file.unreadable.get_or_insert(Unreadable::TooLarge);
            } else if has_keys {
                file.unreadable.get_or_insert(Unreadable::KeyFile);
            }
        }
        file
    }
}

fn cut(hunk: Hunk) -> Vec<Hunk> {
    if hunk.old_lines as usize + hunk.new_lines as usize <= MOST_CHANGED_LINES {
        return vec![hunk];
    }
    let lines: Vec<DiffLine> = hunk.lines().collect();
    let pieces = pieces(&lines);
    if pieces.len() == 1 {
        return vec![hunk];
    }
    let (mut old, mut new) = (hunk.range(Side::Old).start, hunk.range(Side::New).start);
    let mut heading = hunk.heading.as_str();
    let piece = |range: Range<usize>| {
        let own = &lines[range.clone()];
        let bytes = own[0].offset - 1
            ..lines
                .get(range.end)
                .map_or(hunk.body.len(), |next| next.offset - 1);
        let advance = |next: &mut u32, side: Side| {
            let count = own
                .iter()
                .filter(|line| line.number(side).is_some())
                .count() as u32;
            (
                std::mem::replace(next, *next + count) - u32::from(count == 0),
                count,
            )
        };
        let ((old_start, old_lines), (new_start, new_lines)) =
            (advance(&mut old, Side::Old), advance(&mut new, Side::New));
        let mut declarations = own
            .iter()
            .map(|line| line.text)
            .filter(|text| text.starts_with(char::is_alphabetic));
        let begins_one = indent(own[0].text) == 0 && (range.start > 0 || heading.is_empty());
        let named = one_line(
            declarations
                .clone()
                .next()
                .filter(|_| begins_one)
                .unwrap_or(heading),
            80,
        );
        heading = declarations.next_back().unwrap_or(heading);
        Hunk {
            id: hunk.id,
            old_start,
            old_lines,
            new_start,
            new_lines,
            heading: named,
            body: hunk.body[bytes].into(),
        }
    };
    pieces.into_iter().map(piece).collect()
}

fn pieces(lines: &[DiffLine]) -> Vec<Range<usize>> {
    let mut changed_before = vec![0];
    changed_before.extend(lines.iter().scan(0, |sum, line| {
        *sum += usize::from(line.kind != LineKind::Context);
        Some(*sum)
    }));
    let changed = |range: Range<usize>| changed_before[range.end] - changed_before[range.start];
    let boundaries = boundaries(lines);
    let (mut pieces, mut open) = (
        Vec::new(),
        Vec::from([Range {
            start: 0,
            end: lines.len(),
        }]),
    );
    while let Some(Range { start, end }) = open.pop() {
        let candidates = (start + 1..end)
            .filter(|_| changed(start..end) > MOST_CHANGED_LINES)
            .filter_map(|at| {
                let boundary = boundaries[at]?;
                let least = if boundary.is_forced {
                    SMALLEST_FORCED_PIECE
                } else {
                    1
                };
                let (left, right) = (changed(start..at), changed(at..end));
                (left.min(right) >= least).then_some((boundary, left.abs_diff(right), at))
            });
        match candidates.min() {
            Some((_, _, at)) => open.extend([at..end, start..at]),
            None => pieces.push(start..end),
        }
    }
    pieces
}

/// How fit a line is to begin a piece. Less is fitter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Boundary {
    /// No blank line comes before it.
    is_forced: bool,
    indent: usize,
    lot: u32,
}

/// None within a replacement of moderate size, whose old and new lines are best read together.
fn boundaries(lines: &[DiffLine]) -> Vec<Option<Boundary>> {
    let mut boundaries = Vec::with_capacity(lines.len());
    for run in lines.chunk_by(|a, b| a.kind != LineKind::Context && b.kind != LineKind::Context) {
        let stays_whole =
            run.len() <= 2 * MOST_CHANGED_LINES && run.iter().any(|line| line.kind != run[0].kind);
        for (position, line) in run.iter().enumerate() {
            let at = boundaries.len();
            let after_blank = at > 0 && lines[at - 1].text.trim().is_empty();
            let is_forced = !after_blank || line.text.trim().is_empty();
            let next = lines
                .get(at + 1)
                .filter(|_| !is_forced)
                .map_or("", |next| next.text);
            let indent = if is_forced {
                0
            } else {
                indent(line.text).min(16)
            };
            boundaries.push((position == 0 || !stays_whole).then(|| Boundary {
                is_forced,
                indent,
                lot: lot(line.text, next),
            }));
        }
    }
    boundaries
}

fn indent(text: &str) -> usize {
    text.len() - text.trim_start().len()
}

/// FNV-1a, which unlike the standard library's hash is the same in every version.
fn lot(line: &str, next: &str) -> u32 {
    let bytes = line.bytes().take(200).chain(next.bytes().take(200));
    bytes
        .fold(0x811c_9dc5, |hash: u32, byte| {
            (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
        })
        .wrapping_mul(0x9e37_79b9)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::testing::change_of;

    fn functions(edit: Option<usize>) -> Vec<Hunk> {
        let extra = |n| if edit == Some(n) { "+    log(y)\n" } else { "" };
        let body: String = (0..100)
            .map(|n| {
                format!(
                    "+def f{n}(x):\n+    y = {n}\n{}+    return y\n+\n",
                    extra(n)
                )
            })
            .collect();
        change_of(&[("a.py", &body)]).files[0].hunks.clone()
    }

    #[test]
    fn a_long_hunk_is_cut_between_declarations_and_loses_no_line() {
        let hunks = functions(None);
        assert!(
            hunks
                .iter()
                .all(|hunk| hunk.new_lines <= 60 && hunk.body.starts_with("+def "))
        );
        assert!(
            hunks
                .iter()
                .all(|hunk| hunk.body[1..].starts_with(&hunk.heading) && !hunk.heading.is_empty())
        );
        let numbers: Vec<u32> = hunks
            .iter()
            .flat_map(Hunk::lines)
            .filter_map(|line| line.new)
            .collect();
        assert_eq!(numbers, (1..=400).collect::<Vec<_>>());
    }

    #[test]
    fn an_edit_changes_only_its_own_piece() {
        let before = functions(None);
        for edit in 0..100 {
            let after: HashSet<HunkId> = functions(Some(edit)).iter().map(|hunk| hunk.id).collect();
            assert_eq!(
                before
                    .iter()
                    .filter(|hunk| !after.contains(&hunk.id))
                    .count(),
                1,
                "edit {edit}"
            );
        }
    }

    #[test]
    fn text_without_boundaries_is_cut_too_and_twins_get_distinct_ids() {
        let change = change_of(&[("a.txt", &"+same\n".repeat(1024))]);
        let ids: HashSet<HunkId> = change.files[0].hunks.iter().map(|hunk| hunk.id).collect();
        assert_eq!((change.files[0].hunks.len(), ids.len()), (32, 32));
    }

    #[test]
    fn a_replacement_keeps_its_two_sides_together() {
        let body = format!("{}{}", "-old\n-\n".repeat(20), "+new\n+\n".repeat(20));
        assert_eq!(change_of(&[("a.txt", &body)]).files[0].hunks.len(), 1);
    }
}
