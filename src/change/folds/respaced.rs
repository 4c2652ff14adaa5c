//! Pairs the lines that stayed in place, and in which only white space changed.

use imara_diff::{Algorithm, Diff, InternedInput};

use super::Spacing;
use super::indentation::Indentation;
use super::lines::{ChangedLines, Line, Pair};

/// Fewer re-indented lines than this are as quick to read as a fold.
const MIN_REINDENTED_LINES: usize = 3;
/// A run with this many distinctive lines has not matched by chance.
const MIN_DISTINCTIVE_LINES: usize = 2;

/// Consecutive pairs whose white space changed in the same way.
pub struct Respaced {
    pub pairs: Vec<Pair>,
    pub spacing: Spacing,
}

/// The lines of each group that are equal without their white space, in order.
pub fn pair(lines: &ChangedLines) -> Vec<Pair> {
    let mut pairs = Vec::new();
    for group in &lines.groups {
        if group.removed.is_empty() || group.added.is_empty() {
            continue;
        }
        let key = |index: usize| without_white_space(&lines[index]);
        let mut input = InternedInput::default();
        input.update_before(group.removed.clone().map(key));
        input.update_after(group.added.clone().map(key));
        let diff = Diff::compute(Algorithm::Myers, &input);

        let kept_old = (0..)
            .zip(group.removed.clone())
            .filter(|(at, _)| !diff.is_removed(*at));
        let kept_new = (0..)
            .zip(group.added.clone())
            .filter(|(at, _)| !diff.is_added(*at));
        for ((_, old), (_, new)) in kept_old.zip(kept_new) {
            let belongs = lines[old].text != lines[new].text || lines[old].is_blank();
            if belongs && lines[old].is_comparable_to(&lines[new]) {
                pairs.push(Pair { old, new });
            }
        }
    }
    pairs
}

fn without_white_space(line: &Line) -> String {
    line.text.split_ascii_whitespace().collect()
}

/// Takes the pairs that are in runs too long to be chance, and returns them.
pub fn take_long_runs(lines: &mut ChangedLines, pairs: &[Pair]) -> Vec<Pair> {
    let mut taken = Vec::new();
    for run in pairs.chunk_by(|a, b| is_next(lines, *a, *b)) {
        let distinctive = run.iter().filter(|pair| lines[pair.new].is_distinctive());
        if distinctive.count() >= MIN_DISTINCTIVE_LINES {
            taken.extend_from_slice(run);
        }
    }
    for pair in &taken {
        lines.take(pair.old);
        lines.take(pair.new);
    }
    taken
}

/// Whether `b` follows `a` on both sides. Unchanged blank lines may lie between them, since git
/// does not count those as part of a re-indented block.
fn is_next(lines: &ChangedLines, a: Pair, b: Pair) -> bool {
    if lines[a.old].group == lines[b.old].group {
        return b.old == a.old + 1 && b.new == a.new + 1;
    }
    let first = lines.group_of(a.old);
    let second = lines.group_of(b.old);
    lines[b.old].group == lines[a.old].group + 1
        && second.follows_blank_lines
        && (a.old + 1, a.new + 1) == (first.removed.end, first.added.end)
        && (b.old, b.new) == (second.removed.start, second.added.start)
}

/// Joins `pairs`, which are in order, into blocks.
pub fn blocks(
    lines: &ChangedLines,
    pairs: &[Pair],
    indentation: &mut Indentation,
) -> Vec<Respaced> {
    let mut blocks: Vec<Respaced> = Vec::new();
    for &pair in pairs {
        let spacing = indentation.spacing(lines, pair);
        let follows = |block: &Respaced| {
            block
                .pairs
                .last()
                .is_some_and(|last| is_next(lines, *last, pair))
        };
        match blocks.last_mut() {
            Some(block)
                if follows(block) && (spacing == block.spacing || spacing == Spacing::Same) =>
            {
                block.pairs.push(pair);
            }
            _ if spacing == Spacing::Same => {}
            _ => blocks.push(Respaced {
                pairs: vec![pair],
                spacing,
            }),
        }
    }
    for block in &mut blocks {
        if block.pairs.len() < MIN_REINDENTED_LINES {
            block.spacing = Spacing::Significant;
        }
    }
    blocks
}
