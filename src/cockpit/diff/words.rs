//! Which old line became which new one, and which words changed between them.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

/// How many new lines an old one looks ahead for its partner.
const LOOKAHEAD: usize = 8;
/// Lines that share less than this have been replaced, not edited.
const ALIKE: f64 = 0.5;
/// Longer lines are compared by their common start and end alone.
const LONGEST_LINE: usize = 1_000;

/// The positions of the lines that are edits of each other, rising on both sides.
pub fn pair(old: &[&str], new: &[&str]) -> Vec<(usize, usize)> {
    if old.is_empty() || new.is_empty() {
        return Vec::new();
    }
    let (new, mut pairs, mut from): (Vec<_>, _, _) =
        (new.iter().map(|line| bag(line)).collect(), Vec::new(), 0);
    for (index, line) in old.iter().enumerate() {
        let own = bag(line);
        let candidates = new
            .iter()
            .enumerate()
            .skip(from)
            .take(LOOKAHEAD)
            .map(|(at, other)| (likeness(&own, other), at));
        // A partner further on must be clearly better, since it leaves the lines between without
        // one.
        let worth = |(likeness, at): &(f64, usize)| likeness - 0.05 * (at - from) as f64;
        if let Some((_, partner)) = candidates
            .filter(|(likeness, _)| *likeness >= ALIKE)
            .max_by(|a, b| worth(a).total_cmp(&worth(b)))
        {
            pairs.push((index, partner));
            from = partner + 1;
        }
    }
    pairs
}

/// The bytes that changed, in the old line and in the new.
pub fn changes(old: &str, new: &str) -> [Vec<Range<usize>>; 2] {
    if old.len().max(new.len()) > LONGEST_LINE {
        let start = old
            .bytes()
            .zip(new.bytes())
            .take_while(|(a, b)| a == b)
            .count();
        let end = old
            .bytes()
            .skip(start)
            .rev()
            .zip(new.bytes().skip(start).rev())
            .take_while(|(a, b)| a == b)
            .count();
        return [old, new].map(|line| std::iter::once(start..line.len() - end).collect());
    }
    let [before, after] = [old, new].map(|line| words(line).collect::<Vec<_>>());
    let mut input = InternedInput::default();
    input.update_before(before.iter().map(|word| &old[word.clone()]));
    input.update_after(after.iter().map(|word| &new[word.clone()]));
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    [
        joined(old, before, |word| diff.is_removed(word)),
        joined(new, after, |word| diff.is_added(word)),
    ]
}

/// Changed words that only a space or a mark parts are one change to the eye.
fn joined(
    line: &str,
    words: Vec<Range<usize>>,
    is_changed: impl Fn(u32) -> bool,
) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for (word, _) in words
        .into_iter()
        .zip(0..)
        .filter(|(_, position)| is_changed(*position))
    {
        match ranges.last_mut() {
            Some(last)
                if word.start - last.end <= 1
                    && !line[last.end..word.start].contains(char::is_alphanumeric) =>
            {
                last.end = word.end
            }
            _ => ranges.push(word),
        }
    }
    ranges
}

/// Names and numbers whole, and every other character by itself.
fn words(line: &str) -> impl Iterator<Item = Range<usize>> {
    let (is_name, mut start) = (|c: char| c.is_alphanumeric() || c == '_', 0);
    std::iter::from_fn(move || {
        let first = line[start..].chars().next()?;
        let name = line[start..]
            .find(|c| !is_name(c))
            .unwrap_or(line.len() - start);
        let end = start + name.max(first.len_utf8());
        Some(std::mem::replace(&mut start, end)..end)
    })
}

fn bag(line: &str) -> Vec<&str> {
    let line = &line[..line.floor_char_boundary(LONGEST_LINE)];
    let mut bag: Vec<&str> = words(line)
        .map(|word| &line[word])
        .filter(|word| !word.trim().is_empty())
        .collect();
    bag.sort_unstable();
    bag
}

/// The share of their text that two sorted bags have in common.
fn likeness(one: &[&str], other: &[&str]) -> f64 {
    let (mut shared, mut rest) = (0, other.iter().peekable());
    for word in one {
        while rest.next_if(|own| *own < word).is_some() {}
        shared += rest
            .next_if(|own| *own == word)
            .map_or(0, |word| word.len());
    }
    let [one, other] = [one, other].map(|bag| bag.iter().map(|word| word.len()).sum::<usize>());
    // A line that was only added to, or only cut, is still an edit.
    if one + other == 0 {
        1.0
    } else {
        shared as f64 / (0.7 * one.min(other) as f64 + 0.3 * one.max(other) as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edited_line_finds_its_partner_past_a_new_one() {
        assert_eq!(
            pair(
                &["let total = sum(items);", "gone()"],
                &["// Adds them up.", "let total = sum(items) - off;"]
            ),
            [(0, 1)]
        );
    }

    #[test]
    fn only_the_changed_words_are_marked() {
        let (old, new) = (
            "return \"Hello dear\" + name",
            "return \"Welcome back\" + name\r",
        );
        let [removed, added] = changes(old, new);
        assert_eq!(
            removed
                .into_iter()
                .map(|bytes| &old[bytes])
                .collect::<Vec<_>>(),
            ["Hello dear"]
        );
        assert_eq!(
            added
                .into_iter()
                .map(|bytes| &new[bytes])
                .collect::<Vec<_>>(),
            ["Welcome back", "\r"]
        );
    }
}
