//! How alike two findings are in meaning: TF-IDF over words and the parts of identifiers.

use std::collections::{BTreeMap, HashMap};

const STOP_WORDS: &str = "about after all also an and any are as at be because been before being both but by can could \
    do does each for from had has have here how if in into is it its may might more must no not of on one only or other \
    our should so some such than that the their them then there these they this those to was we were what when where \
    which while who will with would you your";

/// A text's terms in alphabetical order, each with how often it occurs.
pub type Terms = BTreeMap<String, u32>;

pub fn terms(text: &str) -> Terms {
    let mut terms = Terms::new();
    for identifier in text.split(|c: char| !c.is_alphanumeric() && c != '_') {
        let mut words = parts(identifier);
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

/// Whether two claims share half their terms. That is stricter than merging, for where a mistake
/// would hide a defect.
pub fn is_rewording(one: &str, other: &str) -> bool {
    are_alike(&terms(one), &terms(other))
}

pub fn are_alike(one: &Terms, other: &Terms) -> bool {
    let shared = one.keys().filter(|term| other.contains_key(*term)).count();
    shared > 0 && 2 * shared >= one.len() + other.len() - shared
}

/// Whether a claim has a word that reviewers use of tidiness and speed, and seldom of a failure.
pub fn is_about_upkeep(claim: &str) -> bool {
    const WORDS: &str = "clarity comment comments consistency coverage documentation duplicate duplicated duplication extract \
        hardcoded inefficient javadoc logging magic maintainability naming performance readability redundant refactor style \
        unnecessary unused";
    claim
        .split(|c: char| !c.is_alphabetic())
        .any(|word| WORDS.split(' ').any(|own| own.eq_ignore_ascii_case(word)))
}

/// The words of a `camelCase` or `snake_case` name.
fn parts(identifier: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for piece in identifier.split('_').filter(|piece| !piece.is_empty()) {
        let (mut start, mut after_lower) = (0, false);
        for (at, c) in piece.char_indices() {
            if c.is_uppercase() && after_lower {
                parts.push(&piece[start..at]);
                start = at;
            }
            after_lower = c.is_lowercase();
        }
        parts.push(&piece[start..]);
    }
    parts
}

fn stem(word: &str) -> &str {
    let stems = ["ing", "ed", "es", "s", "e"]
        .into_iter()
        .filter_map(|ending| word.strip_suffix(ending));
    stems
        .into_iter()
        .find(|stem| stem.len() >= 3)
        .unwrap_or(word)
}

/// In how many of a run's findings each term occurs.
#[derive(Default)]
pub struct Corpus {
    documents: usize,
    frequency: HashMap<String, usize>,
}

/// A text's weighted terms, of length 1.
pub struct Vector<'a>(Vec<(&'a str, f64)>);

impl Corpus {
    pub fn add(&mut self, terms: &Terms) {
        self.documents += 1;
        for term in terms.keys() {
            *self.frequency.entry(term.clone()).or_default() += 1;
        }
    }

    pub fn vector<'a>(&self, terms: &'a Terms) -> Vector<'a> {
        let weight = |(term, occurrences): (&'a String, &u32)| {
            let rarity =
                (1 + self.documents) as f64 / (1 + self.frequency.get(term).unwrap_or(&0)) as f64;
            (
                term.as_str(),
                (1.0 + f64::from(*occurrences).ln()) * (1.0 + rarity.ln()),
            )
        };
        let weights: Vec<_> = terms.iter().map(weight).collect();
        let length = weights
            .iter()
            .map(|(_, weight)| weight * weight)
            .sum::<f64>()
            .sqrt();
        Vector(
            weights
                .into_iter()
                .map(|(term, weight)| (term, weight / length))
                .collect(),
        )
    }
}

impl Vector<'_> {
    pub fn cosine(&self, other: &Self) -> f64 {
        let shared = |(term, weight): &(&str, f64)| {
            other
                .0
                .binary_search_by_key(term, |(own, _)| own)
                .ok()
                .map(|at| weight * other.0[at].1)
        };
        self.0.iter().filter_map(shared).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_count_whole_and_in_parts() {
        let terms = terms("The findCoupon call leaks; it is leaking open_files");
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
