//! Finds blocks that were removed in one place and added in another, perhaps with a few edits.
//!
//! Each added line is looked up among the removed ones, and a match is grown in both directions.
//! Only a few matches are tried for a line, and the best takes its lines for good, so the time is
//! linear even if all the lines are equal.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use super::Spacing;
use super::indentation::Indentation;
use super::lines::{ChangedLines, Line, Pair};

/// How many of the removed lines with the same text are tried for an added line.
const MAX_CANDIDATES: usize = 8;
/// The most lines in a row, on either side, that count as an edit inside a block.
const MAX_EDIT_LINES: usize = 4;
/// A block must keep this many distinctive lines, with this many letters and digits in all.
const MIN_LINES: usize = 3;
const MIN_WEIGHT: usize = 20;

/// What became of the next line of a block.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Kept,
    Removed,
    Added,
}

pub struct Move {
    pub old: Range<usize>,
    pub new: Range<usize>,
    /// The steps use up `old` and `new` in order. In an edit, the removed lines come first.
    pub steps: Vec<Step>,
}

impl Move {
    fn kept(&self) -> Vec<Pair> {
        let mut pairs = Vec::new();
        let mut next = Pair {
            old: self.old.start,
            new: self.new.start,
        };
        for step in &self.steps {
            if *step == Step::Kept {
                pairs.push(next);
            }
            next.old += usize::from(*step != Step::Added);
            next.new += usize::from(*step != Step::Removed);
        }
        pairs
    }

    /// The weight of the distinctive lines that it keeps, or `None` if the block is trivial.
    fn score(&self, lines: &ChangedLines) -> Option<usize> {
        let mut count = 0;
        let mut weight = 0;
        for pair in self.kept() {
            if lines[pair.new].is_distinctive() {
                count += 1;
                weight += lines[pair.new].weight();
            }
        }
        if count < MIN_LINES || weight < MIN_WEIGHT {
            return None;
        }
        Some(weight)
    }

    /// The most serious way in which the white space of a kept line has changed.
    pub fn spacing(&self, lines: &ChangedLines, indentation: &mut Indentation) -> Spacing {
        let mut spacing = Spacing::Same;
        for pair in self.kept() {
            match indentation.spacing(lines, pair) {
                Spacing::Same => {}
                Spacing::Reindented => spacing = Spacing::Reindented,
                Spacing::Significant => return Spacing::Significant,
            }
        }
        spacing
    }
}

/// Finds the moves among the lines that are free, and takes their lines.
pub fn find(lines: &mut ChangedLines) -> Vec<Move> {
    let mut removed: HashMap<&str, VecDeque<usize>> = HashMap::new();
    let mut added = Vec::new();
    for group in lines.groups.iter().filter(|group| group.can_move) {
        for index in group.removed.clone() {
            if lines[index].is_distinctive() {
                removed
                    .entry(lines[index].content())
                    .or_default()
                    .push_back(index);
            }
        }
        added.push(group.added.clone());
    }

    let mut moves = Vec::new();
    for new in added.into_iter().flatten() {
        if !lines[new].is_taken
            && let Some(candidates) = removed.get_mut(lines[new].content())
            && let Some(block) = best_move(lines, candidates, new)
        {
            for index in block.old.clone().chain(block.new.clone()) {
                lines.take(index);
            }
            moves.push(block);
        }
    }
    moves
}

/// The best block that holds the line `new`. Candidates that are taken are dropped on the way.
fn best_move(lines: &ChangedLines, candidates: &mut VecDeque<usize>, new: usize) -> Option<Move> {
    let mut best = None;
    let mut best_score = 0;
    let mut tried = 0;
    while tried < MAX_CANDIDATES.min(candidates.len()) {
        let old = candidates[tried];
        if lines[old].is_taken {
            candidates.remove(tried);
            continue;
        }
        tried += 1;
        if let Some(block) = grow(lines, Pair { old, new })
            && let Some(score) = block.score(lines)
            && score > best_score
        {
            best = Some(block);
            best_score = score;
        }
    }
    best
}

fn grow(lines: &ChangedLines, seed: Pair) -> Option<Move> {
    if !lines[seed.old].is_comparable_to(&lines[seed.new]) {
        return None;
    }
    let mut before = Walk::new(lines, seed, false);
    let mut after = Walk::new(lines, seed, true);
    let mut steps = before.run();
    steps.reverse();
    steps.push(Step::Kept);
    steps.extend(after.run());
    Some(Move {
        old: before.at.old..after.at.old + 1,
        new: before.at.new..after.at.new + 1,
        steps,
    })
}

/// Follows a block from one pair of its lines to one of its ends.
struct Walk<'a> {
    lines: &'a ChangedLines<'a>,
    /// The last pair that is known to be in the block.
    at: Pair,
    forward: bool,
    /// What the old and the new indentation of every kept line start with. The rest is the same on
    /// both sides, so a line that shifts against its neighbours is an edit.
    old_indent: &'a str,
    new_indent: &'a str,
}

impl<'a> Walk<'a> {
    fn new(lines: &'a ChangedLines<'a>, seed: Pair, forward: bool) -> Self {
        let old = lines[seed.old].indent();
        let new = lines[seed.new].indent();
        let shared = common_length(old.bytes().rev(), new.bytes().rev());
        Self {
            lines,
            at: seed,
            forward,
            old_indent: &old[..old.len() - shared],
            new_indent: &new[..new.len() - shared],
        }
    }

    /// Returns the steps in the order in which it takes them.
    fn run(&mut self) -> Vec<Step> {
        let mut steps = Vec::new();
        let mut may_end_in_edit = true;
        loop {
            if let Some((removed, added, pair)) = self.next_kept() {
                self.push_edit(&mut steps, removed, added);
                steps.push(Step::Kept);
                self.at = pair;
                may_end_in_edit |= self.lines[pair.new].is_distinctive();
            } else if may_end_in_edit
                && let Some(pair) = self.ahead(0, 0)
                && are_alike(&self.lines[pair.old], &self.lines[pair.new])
            {
                // A function that moves often gets a new signature, or a new last line.
                self.push_edit(&mut steps, 1, 1);
                self.at = pair;
                may_end_in_edit = false;
            } else {
                return steps;
            }
        }
    }

    fn push_edit(&self, steps: &mut Vec<Step>, removed: usize, added: usize) {
        let start = steps.len();
        steps.extend(std::iter::repeat_n(Step::Removed, removed));
        steps.extend(std::iter::repeat_n(Step::Added, added));
        if !self.forward {
            steps[start..].reverse();
        }
    }

    /// The nearest pair that is kept, after how many removed and added lines.
    fn next_kept(&self) -> Option<(usize, usize, Pair)> {
        self.ahead(0, 0)?;
        for distance in 0..=2 * MAX_EDIT_LINES {
            for removed in distance.saturating_sub(MAX_EDIT_LINES)..=distance.min(MAX_EDIT_LINES) {
                let added = distance - removed;
                if let Some(pair) = self.ahead(removed, added)
                    && self.is_kept(pair)
                    && (distance == 0 || self.lines[pair.new].is_distinctive())
                {
                    return Some((removed, added, pair));
                }
            }
        }
        None
    }

    /// The pair after skipping some lines, if it and those lines are free and in the same groups.
    fn ahead(&self, removed: usize, added: usize) -> Option<Pair> {
        let Pair { old, new } = self.at;
        Some(Pair {
            old: self.skip(old, removed, &self.lines.group_of(old).removed)?,
            new: self.skip(new, added, &self.lines.group_of(new).added)?,
        })
    }

    fn skip(&self, mut index: usize, count: usize, within: &Range<usize>) -> Option<usize> {
        for _ in 0..=count {
            index = if self.forward {
                index + 1
            } else {
                index.checked_sub(1)?
            };
            if !within.contains(&index) || self.lines[index].is_taken {
                return None;
            }
        }
        Some(index)
    }

    fn is_kept(&self, pair: Pair) -> bool {
        let old = &self.lines[pair.old];
        let new = &self.lines[pair.new];
        if !old.is_comparable_to(new) {
            return false;
        }
        if old.is_blank() && old.text == new.text {
            return true;
        }
        let rest = old.text.strip_prefix(self.old_indent);
        rest.is_some() && rest == new.text.strip_prefix(self.new_indent)
    }
}

/// Whether two lines share at least half of their text, at their starts and ends.
fn are_alike(old: &Line, new: &Line) -> bool {
    let a = old.content().as_bytes();
    let b = new.content().as_bytes();
    let start = common_length(a.iter(), b.iter());
    let end = common_length(a[start..].iter().rev(), b[start..].iter().rev());
    old.is_distinctive() && 2 * (start + end) >= a.len().max(b.len())
}

fn common_length<T: PartialEq>(a: impl Iterator<Item = T>, b: impl Iterator<Item = T>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}
