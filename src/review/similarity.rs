//! Measures how alike two texts are in meaning.
//!
//! Two texts are compared by the [terms](super::terms) that they share, or by the cosine of their
//! TF-IDF vectors, in which a rare term weighs more than a common one.

use std::collections::HashMap;

use super::terms::{TermCounts, count_terms};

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
