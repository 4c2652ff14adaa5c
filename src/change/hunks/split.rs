//! Splits long hunks into pieces that a person can judge.
//!
//! Every line has a score as a boundary, which depends only on its own text and its neighbours'. A
//! long hunk is split at its best line, and so on within each part. An edit therefore moves no
//! boundary outside the piece that it is in, and the other pieces keep their ids.

use std::ops::Range;

use crate::model::{DiffLine, Hunk, LineKind, Side, one_line};

const MAX_CHANGED_LINES: usize = 60;
/// A split in the middle of a block leaves at least this many changed lines on either side.
const MIN_FORCED_PIECE: usize = 12;
const MAX_HEADING_LENGTH: usize = 80;

/// The pieces of `hunk`, in order.
pub fn split(hunk: Hunk) -> Vec<Hunk> {
    if hunk.old_lines as usize + hunk.new_lines as usize <= MAX_CHANGED_LINES {
        return vec![hunk];
    }
    let lines: Vec<DiffLine> = hunk.lines().collect();
    let ranges = piece_ranges(&lines);
    if ranges.len() == 1 {
        return vec![hunk];
    }

    let mut pieces = Vec::with_capacity(ranges.len());
    let mut next_old = hunk.range(Side::Old).start;
    let mut next_new = hunk.range(Side::New).start;
    // The last declaration above the piece.
    let mut enclosing = hunk.heading.as_str();
    for range in ranges {
        let piece = &lines[range.clone()];
        // A line's marker is the byte before its text.
        let body_start = piece[0].offset - 1;
        let body_end = match lines.get(range.end) {
            Some(next) => next.offset - 1,
            None => hunk.body.len(),
        };
        let (old_start, old_lines) = take_numbers(&mut next_old, piece, Side::Old);
        let (new_start, new_lines) = take_numbers(&mut next_new, piece, Side::New);

        let mut declarations = piece
            .iter()
            .map(|line| line.text)
            .filter(|text| text.starts_with(char::is_alphabetic));
        let begins_declaration =
            indent(piece[0].text) == 0 && (range.start > 0 || enclosing.is_empty());
        let heading = match declarations.clone().next() {
            Some(first) if begins_declaration => first,
            _ => enclosing,
        };
        enclosing = declarations.next_back().unwrap_or(enclosing);

        pieces.push(Hunk {
            id: hunk.id,
            old_start,
            old_lines,
            new_start,
            new_lines,
            heading: one_line(heading, MAX_HEADING_LENGTH),
            body: hunk.body[body_start..body_end].into(),
        });
    }
    pieces
}

/// The start and the count of `piece` on one side, as a hunk's header has them. Moves `next_line`
/// past the piece.
fn take_numbers(next_line: &mut u32, piece: &[DiffLine], side: Side) -> (u32, u32) {
    let on_side = piece.iter().filter(|line| line.number(side).is_some());
    let count = on_side.count() as u32;
    // As in git, a side without lines starts at the line before the hunk.
    let start = if count == 0 {
        *next_line - 1
    } else {
        *next_line
    };
    *next_line += count;
    (start, count)
}

/// The positions in `lines` of each piece, in order.
fn piece_ranges(lines: &[DiffLine]) -> Vec<Range<usize>> {
    // For each position, how many changed lines come before it.
    let mut changed_before = vec![0];
    for (at, line) in lines.iter().enumerate() {
        changed_before.push(changed_before[at] + usize::from(line.kind != LineKind::Context));
    }
    let changed_in = |range: Range<usize>| changed_before[range.end] - changed_before[range.start];
    let boundaries = boundaries(lines);

    let mut pieces = Vec::new();
    let whole = 0..lines.len();
    let mut pending = vec![whole];
    while let Some(Range { start, end }) = pending.pop() {
        if changed_in(start..end) <= MAX_CHANGED_LINES {
            pieces.push(start..end);
            continue;
        }
        // Of equally good boundaries, the one nearest to the middle wins.
        let candidates = (start + 1..end).filter_map(|at| {
            let boundary = boundaries[at]?;
            let min_piece = if boundary.is_forced {
                MIN_FORCED_PIECE
            } else {
                1
            };
            let changed_above = changed_in(start..at);
            let changed_below = changed_in(at..end);
            if changed_above.min(changed_below) < min_piece {
                return None;
            }
            Some((boundary, changed_above.abs_diff(changed_below), at))
        });
        match candidates.min() {
            Some((_, _, at)) => pending.extend([at..end, start..at]),
            None => pieces.push(start..end),
        }
    }
    pieces
}

/// A line's score as the start of a piece. Lower is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Boundary {
    /// Whether it is in the middle of a block: no blank line comes before it, or it is blank.
    is_forced: bool,
    indent: usize,
    tie_breaker: u32,
}

/// Scores each line as a boundary. Lines inside a moderately sized replacement get `None`, because
/// its old and new lines are best read together.
fn boundaries(lines: &[DiffLine]) -> Vec<Option<Boundary>> {
    let mut boundaries = Vec::with_capacity(lines.len());
    for run in lines.chunk_by(|a, b| a.kind != LineKind::Context && b.kind != LineKind::Context) {
        let stays_whole =
            run.len() <= 2 * MAX_CHANGED_LINES && run.iter().any(|line| line.kind != run[0].kind);
        for position in 0..run.len() {
            if stays_whole && position > 0 {
                boundaries.push(None);
            } else {
                boundaries.push(Some(boundary_at(lines, boundaries.len())));
            }
        }
    }
    boundaries
}

fn boundary_at(lines: &[DiffLine], at: usize) -> Boundary {
    let text = lines[at].text;
    let follows_blank = at > 0 && lines[at - 1].text.trim().is_empty();
    if !follows_blank || text.trim().is_empty() {
        return Boundary {
            is_forced: true,
            indent: 0,
            tie_breaker: stable_hash(text, ""),
        };
    }
    let next = lines.get(at + 1).map_or("", |next| next.text);
    Boundary {
        is_forced: false,
        indent: indent(text).min(16),
        tie_breaker: stable_hash(text, next),
    }
}

fn indent(text: &str) -> usize {
    text.len() - text.trim_start().len()
}

/// FNV-1a, which unlike the standard library's hash is the same in every version.
fn stable_hash(line: &str, next: &str) -> u32 {
    let mut hash: u32 = 0x811c_9dc5;
    for byte in line.bytes().take(200).chain(next.bytes().take(200)) {
        hash = (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    }
    hash.wrapping_mul(0x9e37_79b9)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::change::testing::change_of;
    use crate::model::HunkId;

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
    fn text_without_boundaries_is_cut_too_and_identical_pieces_get_distinct_ids() {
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
