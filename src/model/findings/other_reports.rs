//! What a merged finding says beyond its lead: its further places, and its further claims.
//!
//! A merge can be wrong, and one mark covers the whole finding. So every view that shows a finding
//! also shows these.

use std::fmt;

use unicode_segmentation::UnicodeSegmentation;

use super::finding::{Finding, FindingDetails, RawFinding};
use crate::model::{Place, ReviewerName};

/// Reports that are at most this many lines apart can be about one place.
pub const MAX_LINE_DISTANCE: u32 = 10;

/// A source that names another place than those before it, or makes another claim.
#[derive(Clone, Debug, PartialEq)]
pub struct OtherReport {
    pub reviewer: ReviewerName,
    /// `None` if it cites the finding's own lines.
    pub place: Option<Place>,
    pub claim: String,
}

impl OtherReport {
    /// What stands before the claim, such as "Also at pay.py:2, from oli".
    pub fn label(&self) -> String {
        match &self.place {
            Some(place) => format!("Also at {place}, from {}", self.reviewer),
            None => format!("Also from {}", self.reviewer),
        }
    }
}

impl fmt::Display for OtherReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.label(), self.claim)
    }
}

impl FindingDetails {
    /// Whether two reports cite a line in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.place.distance(&other.place) == Some(0)
    }

    /// Whether two reports cite one place: the same lines, or nearby lines of one hunk.
    pub fn is_at_same_place(&self, other: &Self) -> bool {
        let Some(distance) = self.place.distance(&other.place) else {
            return false;
        };
        // A fixed finding has no hunks.
        let may_share_hunk = self.hunks.is_empty()
            || other.hunks.is_empty()
            || self.hunks.iter().any(|hunk| other.hunks.contains(hunk));
        distance == 0 || (distance <= MAX_LINE_DISTANCE && may_share_hunk)
    }
}

impl Finding {
    /// One source for each place of the finding. The lead comes first.
    pub fn source_at_each_place(&self) -> Vec<&RawFinding> {
        let mut firsts = vec![self.lead.as_ref()];
        for source in &self.sources {
            let is_known = firsts
                .iter()
                .any(|first| first.details.is_at_same_place(&source.details));
            if !is_known {
                firsts.push(source);
            }
        }
        firsts
    }

    /// Every place of the finding, beginning with the lead's.
    pub fn places(&self) -> Vec<&Place> {
        let sources = self.source_at_each_place().into_iter();
        sources.map(|source| &source.details.place).collect()
    }

    /// The sources that add a place or a claim to what the lead says. Further places come first.
    pub fn other_reports(&self) -> Vec<OtherReport> {
        if self.sources.len() == 1 {
            return Vec::new();
        }
        let mut shown = self.source_at_each_place();
        let mut wordings: Vec<Wording> = shown
            .iter()
            .map(|source| Wording::of(&source.details.claim))
            .collect();
        for source in &self.sources {
            let wording = Wording::of(&source.details.claim);
            // The same words about nearby lines may be the same mistake made again.
            let has_known_lines = shown
                .iter()
                .any(|known| known.details.overlaps(&source.details));
            if !has_known_lines || !wordings.iter().any(|known| wording.is_part_of(known)) {
                wordings.push(wording);
                shown.push(source);
            }
        }

        let mut reports = Vec::new();
        for source in &shown[1..] {
            let place = if source.details.overlaps(self.details()) {
                None
            } else {
                Some(source.details.place.clone())
            };
            reports.push(OtherReport {
                reviewer: source.origin.reviewer.clone(),
                place,
                claim: source.details.claim.clone(),
            });
        }
        reports
    }
}

/// The words and comparisons of a claim, in order and in lower case. None is left out, since a
/// "not", a `<`, a number or a name of one letter may be all that tells two claims apart.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Wording(Vec<String>);

impl Wording {
    pub fn of(claim: &str) -> Self {
        let mut words = Vec::new();
        let mut operator = String::new();
        for piece in claim.split_word_bounds().chain([" "]) {
            if piece.chars().all(|c| "<>=!≤≥≠".contains(c)) {
                operator += piece;
                continue;
            }
            if operator.chars().any(|c| c != '!') {
                words.push(operator.clone());
            }
            operator.clear();
            if piece.chars().any(char::is_alphanumeric) {
                words.push(piece.to_lowercase());
            }
        }
        Self(words)
    }

    /// Whether `other` has all of these words, in the same order.
    pub fn is_part_of(&self, other: &Self) -> bool {
        let mut rest = other.0.iter();
        self.0.iter().all(|word| rest.any(|next| next == word))
    }

    /// Whether one claim is the other with some words added, and at most twice as long.
    pub fn plainly_repeats(&self, other: &Self) -> bool {
        if self.0.len() > other.0.len() {
            return other.plainly_repeats(self);
        }
        2 * self.0.len() >= other.0.len() && self.is_part_of(other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repeats(one: &str, other: &str) -> bool {
        Wording::of(one).plainly_repeats(&Wording::of(other))
    }

    #[test]
    fn case_punctuation_and_an_added_word_make_no_new_claim() {
        assert!(repeats("The total goes negative.", "total goes negative"));
    }

    #[test]
    fn a_short_name_a_number_or_the_order_of_words_makes_a_new_claim() {
        assert!(!repeats("x is not checked", "y is not checked"));
        assert!(!repeats("Argument 1 may be null", "Argument 2 may be null"));
        assert!(!repeats("old overwrites new", "new overwrites old"));
    }
}
