//! Takes off the lines that a suggestion repeats from above and below the cited ones.
//!
//! A repeat is recognised by its text, its indentation and the brackets: a closing brace that
//! closes something in the suggestion is the suggestion's own, though the next line of the file
//! looks the same.

use super::indentation::restore;
use super::target::Target;
use super::{is_blank, non_blank};
use crate::syntax::{indent_of, names_in};

/// How many lengths of a repeat are tried at each end, the longest first.
const MAX_REPEAT_LENGTHS: usize = 3;

/// Returns the lines, indented as the file needs them, and without the neighbours that they repeat
/// at either end.
pub fn remove_repeats(lines: &[String], target: &Target) -> Option<Vec<String>> {
    let new: Vec<&str> = non_blank(lines).collect();
    let cited: Vec<&str> = non_blank(&target.cited).collect();
    let mut above: Vec<&str> = non_blank(&target.above).rev().take(new.len()).collect();
    above.reverse();
    let below: Vec<&str> = non_blank(&target.below).take(new.len()).collect();

    // What the cited lines themselves start or end with is not a repeat.
    let repeats_above = |count: &usize| {
        let repeated = &new[..*count];
        is_same(repeated, &above[above.len() - count..])
            && !cited
                .get(..*count)
                .is_some_and(|start| is_same(start, repeated))
    };
    let repeats_below = |count: &usize| {
        let repeated = &new[new.len() - count..];
        let cited_end = &cited[cited.len().saturating_sub(*count)..];
        is_same(repeated, &below[..*count])
            && (!is_same(cited_end, repeated) || repeated.iter().all(|line| is_closer(line)))
    };
    let leading: Vec<usize> = (1..=above.len())
        .rev()
        .filter(repeats_above)
        .take(MAX_REPEAT_LENGTHS)
        .chain([0])
        .collect();
    let trailing: Vec<usize> = (1..=below.len())
        .rev()
        .filter(repeats_below)
        .take(MAX_REPEAT_LENGTHS)
        .chain([0])
        .collect();

    let mut candidates = Vec::new();
    for first in leading {
        for &last in &trailing {
            if first + last > new.len() {
                continue;
            }
            let repeated_above = &above[above.len() - first..];
            if let Some(candidate) = strip_neighbours(lines, repeated_above, &below[..last], target)
            {
                candidates.push(candidate);
            }
        }
    }
    // Prefer the candidates that keep the brackets balanced. A fix for a missing bracket changes
    // the balance, but has only one candidate.
    let is_balanced = |candidate: &Vec<String>| target.extra_brackets(candidate) == 0;
    if candidates.len() > 1 {
        candidates.retain(is_balanced);
    }
    let candidate = candidates
        .into_iter()
        .find(|candidate| !target.is_broken_by(candidate))?;
    if still_repeats(&candidate, target) {
        return None;
    }
    Some(candidate)
}

/// Strips `above` from the start of `lines` and `below` from the end. Returns `None` if the
/// indentation shows that those lines are not repeats.
fn strip_neighbours(
    lines: &[String],
    above: &[&str],
    below: &[&str],
    target: &Target,
) -> Option<Vec<String>> {
    if above.is_empty() && below.is_empty() {
        return restore(lines, &target.cited, target);
    }
    let restored = restore(lines, &[above, &target.cited, below].concat(), target)?;
    let positions: Vec<usize> = (0..restored.len())
        .filter(|at| !is_blank(&restored[*at]))
        .collect();
    let (leading, rest) = positions.split_at(above.len());
    let (middle, trailing) = rest.split_at(rest.len() - below.len());
    let repeats = leading.iter().zip(above).chain(trailing.iter().zip(below));
    for (at, line) in repeats {
        if restored[*at].trim_end() != line.trim_end() {
            return None;
        }
    }
    match (middle.first(), middle.last()) {
        (Some(first), Some(last)) => Some(restored[*first..=*last].to_vec()),
        // Both neighbours with nothing between them delete the cited lines. One alone may be meant
        // as a copy.
        _ if !above.is_empty() && !below.is_empty() => Some(vec![String::new()]),
        _ => None,
    }
}

fn is_same(one: &[&str], other: &[&str]) -> bool {
    one.iter()
        .map(|line| line.trim())
        .eq(other.iter().map(|line| line.trim()))
}

/// Whether a line only closes a block, a bracket or a tag.
fn is_closer(line: &str) -> bool {
    line.trim_start().starts_with("</")
        || names_in(line).all(|word| ["end", "fi", "done", "esac"].contains(&word))
}

/// Whether the suggestion seems to rewrite or reorder lines outside the cited ones. Applying it
/// would then duplicate those lines.
fn still_repeats(lines: &[String], target: &Target) -> bool {
    let new: Vec<&str> = non_blank(lines).collect();
    let (Some(first), Some(last)) = (new.first(), new.last()) else {
        return false;
    };
    let above = non_blank(&target.above).next_back();
    let below = non_blank(&target.below).next();
    let is_uncited = |line: &str| !is_closer(line) && !target.has_cited_line(line);
    let mut neighbours = [above, below].into_iter().flatten();
    if neighbours.any(|neighbour| is_uncited(neighbour) && new.contains(&neighbour)) {
        return true;
    }

    // The suggestion repeats the header of an enclosing block, such as `def load():`.
    let indent = indent_of(non_blank(&target.cited).next().unwrap_or_default()).len();
    let mut heads = non_blank(&target.above)
        .rev()
        .take(new.len())
        .filter(|line| indent_of(line).len() < indent);
    if is_uncited(first) && heads.any(|head| head.trim() == first.trim()) {
        return true;
    }

    let rewrites = |line: &str, neighbour: Option<&str>| {
        let Some(start) = start_of(line) else {
            return false;
        };
        neighbour.and_then(start_of) == Some(start)
            && !target
                .cited
                .iter()
                .any(|cited| start_of(cited) == Some(start))
    };
    rewrites(first, above) || rewrites(last, below)
}

/// Returns the start of a line, which two versions of it would share: the indentation and the key,
/// variable or function name. For `  total = 1` that is `  total`.
fn start_of(line: &str) -> Option<&str> {
    if line.trim_start().starts_with("return ") {
        return Some(&line[..indent_of(line).len() + "return".len()]);
    }
    let start = line[..line.find(['(', '=', ':'])?].trim_end();
    let first_word = names_in(start).next()?;
    // Two different lines can start with the same `if`, list marker or comment sign.
    let is_repeatable = ["if", "for", "while"].contains(&first_word)
        || start.trim_start().starts_with(['-', '#', '/']);
    if is_repeatable { None } else { Some(start) }
}
