//! Which old line became which new one, and which words changed between them.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};

/// How many new lines an old one looks ahead for its partner.
const LOOKAHEAD: usize = 8;
/// Lines that share less than this have been replaced, not edited.
const MIN_SIMILARITY: f64 = 0.5;
/// A partner further on must be this much better for each line that it leaves without one.
const SKIP_PENALTY: f64 = 0.05;
/// Longer lines are compared by their common start and end alone.
const MAX_LINE_BYTES: usize = 1_000;

/// The positions of the lines that are edits of each other, rising on both sides.
pub fn pair(old: &[&str], new: &[&str]) -> Vec<(usize, usize)> {
    if old.is_empty() || new.is_empty() {
        return Vec::new();
    }

    let new_words: Vec<_> = new.iter().map(|line| sorted_words(line)).collect();
    let mut pairs = Vec::new();
    let mut first_free = 0;
    for (index, line) in old.iter().enumerate() {
        let old_words = sorted_words(line);
        let mut best = None;
        for (skipped, candidate) in new_words[first_free..].iter().take(LOOKAHEAD).enumerate() {
            let similarity = similarity(&old_words, candidate);
            let score = similarity - SKIP_PENALTY * skipped as f64;
            if similarity >= MIN_SIMILARITY
                && best.is_none_or(|(best_score, _)| score >= best_score)
            {
                best = Some((score, first_free + skipped));
            }
        }
        if let Some((_, partner)) = best {
            pairs.push((index, partner));
            first_free = partner + 1;
        }
    }
    pairs
}

/// The bytes that changed, in the old line and in the new.
pub fn changes(old: &str, new: &str) -> [Vec<Range<usize>>; 2] {
    if old.len().max(new.len()) > MAX_LINE_BYTES {
        let prefix = common_len(old.bytes(), new.bytes());
        let suffix = common_len(
            old.bytes().skip(prefix).rev(),
            new.bytes().skip(prefix).rev(),
        );
        return [old, new].map(|line| std::iter::once(prefix..line.len() - suffix).collect());
    }

    let old_words: Vec<_> = words(old).collect();
    let new_words: Vec<_> = words(new).collect();
    let mut input = InternedInput::default();
    input.update_before(old_words.iter().map(|word| &old[word.clone()]));
    input.update_after(new_words.iter().map(|word| &new[word.clone()]));
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    [
        changed_ranges(old, old_words, |word| diff.is_removed(word)),
        changed_ranges(new, new_words, |word| diff.is_added(word)),
    ]
}

fn common_len(a: impl Iterator<Item = u8>, b: impl Iterator<Item = u8>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}

/// Joins changed words that have only a space or a punctuation mark between them, since they look
/// like one change.
fn changed_ranges(
    line: &str,
    words: Vec<Range<usize>>,
    is_changed: impl Fn(u32) -> bool,
) -> Vec<Range<usize>> {
    let is_separator = |gap: &str| gap.len() <= 1 && !gap.contains(char::is_alphanumeric);
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for (index, word) in (0..).zip(words) {
        if !is_changed(index) {
            continue;
        }
        match ranges.last_mut() {
            Some(last) if is_separator(&line[last.end..word.start]) => last.end = word.end,
            _ => ranges.push(word),
        }
    }
    ranges
}

/// Splits a line into whole names and numbers, and every other character by itself.
fn words(line: &str) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = &line[start..];
        let first = rest.chars().next()?;
        let name_len = rest
            .find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(rest.len());
        let word = start..start + name_len.max(first.len_utf8());
        start = word.end;
        Some(word)
    })
}

fn sorted_words(line: &str) -> Vec<&str> {
    let line = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
    let mut sorted: Vec<&str> = words(line)
        .map(|word| &line[word])
        .filter(|word| !word.trim().is_empty())
        .collect();
    sorted.sort_unstable();
    sorted
}

/// The share of their text that two sorted lists of words have in common.
fn similarity(a: &[&str], b: &[&str]) -> f64 {
    let mut shared = 0;
    let mut rest = b.iter().peekable();
    for word in a {
        while rest.next_if(|other| *other < word).is_some() {}
        if rest.next_if(|other| *other == word).is_some() {
            shared += word.len();
        }
    }

    let a_len: usize = a.iter().map(|word| word.len()).sum();
    let b_len: usize = b.iter().map(|word| word.len()).sum();
    if a_len + b_len == 0 {
        return 1.0;
    }
    // The shorter line weighs more, so a line that was only added to, or only cut, is still an
    // edit.
    shared as f64 / (0.7 * a_len.min(b_len) as f64 + 0.3 * a_len.max(b_len) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edited_line_finds_its_partner_past_a_new_one() {
        let old = ["let total = sum(items);", "gone()"];
        let new = ["// Adds them up.", "let total = sum(items) - off;"];
        assert_eq!(pair(&old, &new), [(0, 1)]);
    }

    #[test]
    fn only_the_changed_words_are_marked() {
        let old = "return \"Hello dear\" + name";
        let new = "return \"Welcome back\" + name\r";

        let [removed, added] = changes(old, new);
        let removed: Vec<_> = removed.into_iter().map(|bytes| &old[bytes]).collect();
        let added: Vec<_> = added.into_iter().map(|bytes| &new[bytes]).collect();
        assert_eq!(removed, ["Hello dear"]);
        assert_eq!(added, ["Welcome back", "\r"]);
    }
}
