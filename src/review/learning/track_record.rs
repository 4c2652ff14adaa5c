//! What marks have shown about each reviewer: how far to trust it, which others it shares its
//! mistakes with, and what it is best at.

use std::collections::{BTreeMap, BTreeSet};

/// The strength of the prior, measured in marks, for a reviewer overall and for one of its
/// categories. The higher these are, the more marks it takes to move a confidence.
const PRIOR_MARKS: f64 = 4.0;
const PRIOR_MARKS_IN_CATEGORY: f64 = 8.0;
/// A share that rests on fewer marks is reported as having too few.
pub const MIN_SAMPLE: u32 = 10;
/// How much more precise than the next best a reviewer must be to count as the best.
const MIN_PRECISION_GAP: f64 = 0.15;

/// A finding that has turned out right or wrong.
pub struct TrainingExample {
    pub reviewers: BTreeSet<String>,
    pub category: String,
    /// Its confidence without any mark.
    pub prior: f64,
    pub is_right: bool,
    /// Whether all that is known is that its suggestion was applied. That counts as half a mark.
    pub is_automatic: bool,
}

/// The sums over some findings of one reviewer.
#[derive(Clone, Copy, Default)]
struct Tally {
    /// How many were right. An automatic example counts half, here and in the next two fields.
    right: f64,
    total: f64,
    /// How many should have been right, going by their confidence without marks.
    expected_right: f64,
    /// How many a person has accepted.
    accepted: u32,
    /// How many a person has marked as false positives.
    wrong: u32,
}

#[derive(Clone, Default)]
pub struct TrackRecord {
    by_reviewer: BTreeMap<String, Tally>,
    /// By category, and then by reviewer.
    by_category: BTreeMap<String, BTreeMap<String, Tally>>,
    /// How many false positives two reviewers have both raised. Their names are in order.
    wrong_together: BTreeMap<(String, String), u32>,
}

/// A reviewer that is clearly the most precise in a category.
struct Best<'a> {
    reviewer: &'a str,
    category: &'a str,
    /// By how much its precision exceeds that of the next best.
    gap: f64,
    evidence: String,
}

impl FromIterator<TrainingExample> for TrackRecord {
    fn from_iter<T: IntoIterator<Item = TrainingExample>>(examples: T) -> Self {
        let mut track_record = Self::default();
        for example in examples {
            track_record.add(&example);
        }
        track_record
    }
}

impl Tally {
    fn add(&mut self, example: &TrainingExample) {
        let weight = if example.is_automatic { 0.5 } else { 1.0 };
        self.total += weight;
        // The clamp keeps the log-odds finite.
        self.expected_right += weight * example.prior.clamp(0.02, 0.98);
        if example.is_right {
            self.right += weight;
            if !example.is_automatic {
                self.accepted += 1;
            }
        } else {
            self.wrong += 1;
        }
    }

    /// The log-odds by which these findings have done better than expected. The estimate starts at
    /// `prior_shift`, which counts as much as `prior_marks` marks.
    fn log_odds_shift(&self, prior_shift: f64, prior_marks: f64) -> f64 {
        let log_odds = |probability: f64| (probability / (1.0 - probability)).ln();
        let expected = log_odds(self.expected_right / self.total);
        let prior = 1.0 / (1.0 + (-expected - prior_shift).exp());
        log_odds((self.right + prior_marks * prior) / (self.total + prior_marks)) - expected
    }

    fn marks(&self) -> u32 {
        self.accepted + self.wrong
    }

    fn precision(&self) -> f64 {
        f64::from(self.accepted) / f64::from(self.marks().max(1))
    }
}

impl TrackRecord {
    fn add(&mut self, example: &TrainingExample) {
        for reviewer in &example.reviewers {
            self.by_reviewer
                .entry(reviewer.clone())
                .or_default()
                .add(example);
            let in_category = self
                .by_category
                .entry(example.category.clone())
                .or_default();
            in_category
                .entry(reviewer.clone())
                .or_default()
                .add(example);
            if example.is_right {
                continue;
            }
            for other in example.reviewers.iter().filter(|other| *other > reviewer) {
                *self
                    .wrong_together
                    .entry((reviewer.clone(), other.clone()))
                    .or_default() += 1;
            }
        }
    }

    /// The log-odds to add to the confidence of a reviewer's finding in this category.
    pub fn log_odds_shift(&self, reviewer: &str, category: &str) -> f64 {
        let Some(overall) = self.by_reviewer.get(reviewer) else {
            return 0.0;
        };
        let overall_shift = overall.log_odds_shift(0.0, PRIOR_MARKS);
        let in_category = self
            .by_category
            .get(category)
            .and_then(|tallies| tallies.get(reviewer));
        match in_category {
            // A category that is all of a reviewer's record has been counted once already.
            Some(tally) if tally.total < overall.total => {
                tally.log_odds_shift(overall_shift, PRIOR_MARKS_IN_CATEGORY)
            }
            _ => overall_shift,
        }
    }

    /// Estimates how correlated two reviewers' errors are: the false positives that both raised, as
    /// a share of those of the reviewer that has fewer.
    pub fn shared_errors(&self, one: &str, other: &str) -> f64 {
        let pair = (one.min(other).to_owned(), one.max(other).to_owned());
        let Some(shared) = self.wrong_together.get(&pair) else {
            return 0.0;
        };
        let wrong = |name| self.by_reviewer.get(name).map_or(0, |tally| tally.wrong);
        f64::from(*shared) / (f64::from(wrong(one).min(wrong(other))) + PRIOR_MARKS)
    }

    /// Whether people have judged enough of a reviewer's findings to tell how often it is right.
    pub fn has_enough_marks(&self, reviewer: &str) -> bool {
        let tally = self.by_reviewer.get(reviewer);
        tally.is_some_and(|tally| tally.marks() >= MIN_SAMPLE)
    }

    /// A reviewer's record in a few words, such as "ann right in 5 of 6".
    pub fn summary(&self, reviewer: &str) -> Option<String> {
        let tally = self.by_reviewer.get(reviewer)?;
        Some(format!(
            "{reviewer} right in {} of {}",
            tally.right, tally.total
        ))
    }

    /// Gives each of `categories` to the reviewer that is clearly the most precise there. A
    /// reviewer gets only the category in which it is furthest ahead. Returns each such reviewer
    /// with its category and the evidence.
    pub fn best_by_category(
        &self,
        reviewers: &[&str],
        categories: &[&str],
    ) -> Vec<(String, String, String)> {
        let mut candidates: Vec<Best> = categories
            .iter()
            .filter_map(|category| self.best_in(category, reviewers))
            .collect();
        candidates.sort_by(|a, b| b.gap.total_cmp(&a.gap));
        let mut taken = BTreeSet::new();
        let mut chosen = Vec::new();
        for best in candidates {
            if taken.insert(best.reviewer) {
                chosen.push((
                    best.reviewer.to_owned(),
                    best.category.to_owned(),
                    best.evidence,
                ));
            }
        }
        chosen
    }

    fn best_in<'a>(&'a self, category: &'a str, reviewers: &[&str]) -> Option<Best<'a>> {
        let mut ranked: Vec<(&String, &Tally)> = self.by_category.get(category)?.iter().collect();
        ranked.retain(|(name, tally)| {
            reviewers.contains(&name.as_str()) && tally.marks() >= MIN_SAMPLE
        });
        ranked.sort_by(|(_, a), (_, b)| b.precision().total_cmp(&a.precision()));
        let [(reviewer, best), (rival, next), ..] = ranked[..] else {
            return None;
        };
        let gap = best.precision() - next.precision();
        if gap < MIN_PRECISION_GAP {
            return None;
        }
        let evidence = format!(
            "{} of {} of its {category} findings were right, against {} of {} of {rival}'s",
            best.accepted,
            best.marks(),
            next.accepted,
            next.marks()
        );
        Some(Best {
            reviewer,
            category,
            gap,
            evidence,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn examples(
        reviewers: &[&str],
        category: &str,
        right: usize,
        wrong: usize,
    ) -> impl Iterator<Item = TrainingExample> {
        let reviewers: BTreeSet<String> = reviewers.iter().map(|name| (*name).into()).collect();
        (0..right + wrong).map(move |index| TrainingExample {
            reviewers: reviewers.clone(),
            category: category.into(),
            prior: 0.5,
            is_right: index < right,
            is_automatic: false,
        })
    }

    #[test]
    fn six_marks_move_the_odds_fourfold_and_shared_errors_are_discounted() {
        let track_record: TrackRecord = examples(&["ann"], "style", 6, 0)
            .chain(examples(&["gus", "oli"], "style", 0, 6))
            .collect();
        assert_eq!(
            ["ann", "oli", "new"]
                .map(|name| (100.0 * track_record.log_odds_shift(name, "security").exp()).round()),
            [400.0, 25.0, 100.0]
        );
        assert_eq!(
            [
                track_record.shared_errors("oli", "gus"),
                track_record.shared_errors("ann", "gus")
            ],
            [0.6, 0.0]
        );
    }

    #[test]
    fn a_category_has_a_leader_only_on_enough_marks_for_two_and_a_clear_lead() {
        let leaders = |right, wrong| {
            let track_record: TrackRecord = examples(&["ann"], "security", 5, 5)
                .chain(examples(&["oli"], "security", right, wrong))
                .collect();
            track_record
                .best_by_category(&["ann", "oli"], &["security"])
                .into_iter()
                .map(|(name, ..)| name)
                .collect::<String>()
        };
        assert_eq!(
            [leaders(9, 0), leaders(6, 4), leaders(9, 1), leaders(1, 9)],
            ["", "", "oli", "ann"]
        );
    }
}
