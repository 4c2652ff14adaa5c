//! Measures how alike two texts are in meaning.
//!
//! A text is reduced to its *terms*: its words and the parts of its identifiers, in lower case and
//! without their endings. Two texts are compared by the terms that they share, or by the cosine of
//! their TF-IDF vectors, in which a rare term weighs more than a common one.

use std::collections::{BTreeMap, HashMap};

const STOP_WORDS: &str = "\
    about after all also an and any are as at be because been before being both but by can could \
    do does each for from had has have here how if in into is it its may might more must no not \
    of on one only or other our should so some such than that the their them then there these \
    they this those to was we were what when where which while who will with would you your";

const MIN_STEM_BYTES: usize = 3;

/// A text's terms in alphabetical order, each with how often it occurs.
pub type TermCounts = BTreeMap<String, u32>;

pub fn count_terms(text: &str) -> TermCounts {
    let mut terms = TermCounts::new();
    for identifier in text.split(|c: char| !c.is_alphanumeric() && c != '_') {
        let mut words = split_identifier(identifier);
        if words.len() > 1 {
            words.push(identifier);
        }
        for word in words.into_iter().map(str::to_lowercase) {
            if word.chars().count() >= 2 && !STOP_WORDS.split(' ').any(|stop| stop == word) {
                *terms.entry(stem(&word).to_owned()).or_default() += 1;
            }
        }
    }
    terms
}

/// Whether two claims share half their terms. That is stricter than the merge, and is for cases in
/// which a mistake would hide a defect.
pub fn is_rewording(one: &str, other: &str) -> bool {
    are_alike(&count_terms(one), &count_terms(other))
}

/// Whether at least half of all the terms of two texts are in both.
pub fn are_alike(one: &TermCounts, other: &TermCounts) -> bool {
    let shared = one.keys().filter(|term| other.contains_key(*term)).count();
    let all = one.len() + other.len() - shared;
    shared > 0 && 2 * shared >= all
}

/// The words of a `camelCase` or `snake_case` name.
fn split_identifier(identifier: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for piece in identifier.split('_').filter(|piece| !piece.is_empty()) {
        let mut start = 0;
        let mut is_after_lowercase = false;
        for (offset, c) in piece.char_indices() {
            if c.is_uppercase() && is_after_lowercase {
                words.push(&piece[start..offset]);
                start = offset;
            }
            is_after_lowercase = c.is_lowercase();
        }
        words.push(&piece[start..]);
    }
    words
}

/// Takes a common English ending off a word, so that "leaks" and "leaking" are one term.
fn stem(word: &str) -> &str {
    for ending in ["ing", "ed", "es", "s", "e"] {
        if let Some(stem) = word.strip_suffix(ending)
            && stem.len() >= MIN_STEM_BYTES
        {
            return stem;
        }
    }
    word
}

/// Counts in how many of a run's findings each term occurs.
#[derive(Default)]
pub struct Corpus {
    documents: usize,
    frequency: HashMap<String, usize>,
}

/// A text's terms in alphabetical order, each with its weight. As a vector it has length 1.
pub struct TermVector<'a>(Vec<(&'a str, f64)>);

impl Corpus {
    pub fn add(&mut self, terms: &TermCounts) {
        self.documents += 1;
        for term in terms.keys() {
            *self.frequency.entry(term.clone()).or_default() += 1;
        }
    }

    pub fn vector<'a>(&self, terms: &'a TermCounts) -> TermVector<'a> {
        let mut weights: Vec<(&str, f64)> = terms
            .iter()
            .map(|(term, occurrences)| (term.as_str(), self.weight(term, *occurrences)))
            .collect();
        let squares = weights.iter().map(|(_, weight)| weight * weight);
        let length = squares.sum::<f64>().sqrt();
        for (_, weight) in &mut weights {
            *weight /= length;
        }
        TermVector(weights)
    }

    fn weight(&self, term: &str, occurrences: u32) -> f64 {
        let frequency = self.frequency.get(term).copied().unwrap_or(0);
        let rarity = (1 + self.documents) as f64 / (1 + frequency) as f64;
        (1.0 + f64::from(occurrences).ln()) * (1.0 + rarity.ln())
    }
}

impl TermVector<'_> {
    /// Returns 0 for texts that share no term, and 1 for equal ones.
    pub fn cosine(&self, other: &Self) -> f64 {
        let mut sum = 0.0;
        for (term, weight) in &self.0 {
            if let Ok(position) = other
                .0
                .binary_search_by_key(term, |(other_term, _)| other_term)
            {
                let (_, other_weight) = other.0[position];
                sum += weight * other_weight;
            }
        }
        sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_count_whole_and_in_parts() {
        let terms = count_terms("The findCoupon call leaks; it is leaking open_files");
        let expected = [
            "call",
            "coupon",
            "fil",
            "find",
            "findcoupon",
            "leak",
            "open",
            "open_fil",
        ];
        assert_eq!(terms.keys().collect::<Vec<_>>(), expected);
        assert_eq!(terms["leak"], 2);
    }
}
