//! Takes off the lines that a suggestion repeats from above and below the cited ones.
//!
//! A repeat is told by its text, its indentation and the brackets: a closing brace that closes
//! something in the suggestion is the suggestion's own, though the next line of the file looks the
//! same.

use super::indentation::restore;
use super::site::Site;
use super::{is_blank, written};
use crate::syntax::{indent_of, names_in};

/// The lines, indented as the file needs them, and without its own lines at either end.
pub fn fit(lines: &[String], site: &Site) -> Option<Vec<String>> {
    let own: Vec<&str> = written(lines).collect();
    let cited: Vec<&str> = written(&site.cited).collect();
    let mut above: Vec<&str> = written(&site.above).rev().take(own.len()).collect();
    above.reverse();
    let below: Vec<&str> = written(&site.below).take(own.len()).collect();

    // What the cited lines themselves start or end with is no repeat.
    let repeats_above = |count: &usize| {
        let repeated = &own[..*count];
        is_same(repeated, &above[above.len() - count..])
            && !cited.get(..*count).is_some_and(|it| is_same(it, repeated))
    };
    let repeats_below = |count: &usize| {
        let repeated = &own[own.len() - count..];
        let cited_end = &cited[cited.len().saturating_sub(*count)..];
        is_same(repeated, &below[..*count])
            && (!is_same(cited_end, repeated) || repeated.iter().all(|it| is_closer(it)))
    };
    let leading: Vec<usize> = (1..=above.len())
        .rev()
        .filter(repeats_above)
        .take(3)
        .chain([0])
        .collect();
    let trailing: Vec<usize> = (1..=below.len())
        .rev()
        .filter(repeats_below)
        .take(3)
        .chain([0])
        .collect();

    let mut readings = Vec::new();
    for first in leading {
        for last in trailing.iter().filter(|last| first + **last <= own.len()) {
            readings.extend(between(
                lines,
                &above[above.len() - first..],
                &below[..*last],
                site,
            ));
        }
    }
    // Only the fix for a missing bracket changes their balance, and it has one reading.
    let is_balanced = |reading: &Vec<String>| site.extra_brackets(reading) == 0;
    if readings.len() > 1 {
        readings.retain(is_balanced);
    }
    let reading = readings
        .into_iter()
        .find(|reading| !site.is_broken_by(reading))?;
    (!still_repeats(&reading, site)).then_some(reading)
}

/// What is left if `lines` start with `above` and end with `below`. None if their indentation says
/// otherwise.
fn between(lines: &[String], above: &[&str], below: &[&str], site: &Site) -> Option<Vec<String>> {
    if above.is_empty() && below.is_empty() {
        return restore(lines, &site.cited, site);
    }
    let restored = restore(lines, &[above, &site.cited, below].concat(), site)?;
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
        _ => (!above.is_empty() && !below.is_empty()).then(|| vec![String::new()]),
    }
}

fn is_same(one: &[&str], other: &[&str]) -> bool {
    one.iter()
        .map(|line| line.trim())
        .eq(other.iter().map(|line| line.trim()))
}

fn is_closer(line: &str) -> bool {
    line.trim_start().starts_with("</")
        || names_in(line).all(|word| ["end", "fi", "done", "esac"].contains(&word))
}

/// Whether it seems to rewrite or reorder lines beyond the cited ones, which would then be there
/// twice.
fn still_repeats(lines: &[String], site: &Site) -> bool {
    let own: Vec<&str> = written(lines).collect();
    let (Some(first), Some(last)) = (own.first(), own.last()) else {
        return false;
    };
    let above = written(&site.above).next_back();
    let below = written(&site.below).next();
    let is_new = |line: &str| !is_closer(line) && !site.cites(line);
    if above
        .iter()
        .chain(&below)
        .any(|neighbour| is_new(neighbour) && own.contains(neighbour))
    {
        return true;
    }

    // It starts again from the head of a block that the cited lines are in.
    let indent = indent_of(written(&site.cited).next().unwrap_or_default()).len();
    let mut heads = written(&site.above)
        .rev()
        .take(own.len())
        .filter(|line| indent_of(line).len() < indent);
    if is_new(first) && heads.any(|head| head.trim() == first.trim()) {
        return true;
    }

    let rewrites = |line: &str, neighbour: Option<&str>| {
        let Some(start) = start_of(line) else {
            return false;
        };
        neighbour.and_then(start_of) == Some(start)
            && !site
                .cited
                .iter()
                .any(|cited| start_of(cited) == Some(start))
    };
    rewrites(first, above) || rewrites(last, below)
}

/// What two versions of a line have in common: the indentation, and the key, the variable or the
/// function that follows.
fn start_of(line: &str) -> Option<&str> {
    if line.trim_start().starts_with("return ") {
        return Some(&line[..indent_of(line).len() + "return".len()]);
    }
    let start = line[..line.find(['(', '=', ':'])?].trim_end();
    let first_word = names_in(start).next()?;
    let is_repeatable = ["if", "for", "while"].contains(&first_word)
        || start.trim_start().starts_with(['-', '#', '/']);
    (!is_repeatable).then_some(start)
}
