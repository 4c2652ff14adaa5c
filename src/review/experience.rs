//! What marks have taught about each reviewer: how far to trust it, whom it errs with, and what it
//! is best at.

use std::collections::{BTreeMap, BTreeSet};

/// How many marks the untrained estimate is worth, for a reviewer and for one of its categories.
const PRIOR_MARKS: f64 = 4.0;
const PRIOR_MARKS_IN_CATEGORY: f64 = 8.0;
/// With fewer marks, a share is said to rest on too few.
pub const ENOUGH_MARKS: u32 = 10;

/// A finding that has turned out right or wrong.
pub struct Lesson {
    pub reviewers: BTreeSet<String>,
    pub category: String,
    /// Its confidence without any mark.
    pub prior: f64,
    pub is_right: bool,
    /// Whether all that is known is that its suggestion was applied. That counts half.
    pub is_automatic: bool,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    right: f64,
    all: f64,
    expected: f64,
    /// A person's marks alone.
    accepted: u32,
    wrong: u32,
}

#[derive(Clone, Default)]
pub struct Experience {
    reviewers: BTreeMap<String, Tally>,
    /// By category, and then by reviewer.
    fields: BTreeMap<String, BTreeMap<String, Tally>>,
    wrong_together: BTreeMap<(String, String), u32>,
}

impl FromIterator<Lesson> for Experience {
    fn from_iter<T: IntoIterator<Item = Lesson>>(lessons: T) -> Self {
        let mut all = Self::default();
        for lesson in lessons {
            for reviewer in &lesson.reviewers {
                all.reviewers
                    .entry(reviewer.clone())
                    .or_default()
                    .add(&lesson);
                all.fields
                    .entry(lesson.category.clone())
                    .or_default()
                    .entry(reviewer.clone())
                    .or_default()
                    .add(&lesson);
                for other in lesson
                    .reviewers
                    .iter()
                    .filter(|other| !lesson.is_right && *other > reviewer)
                {
                    *all.wrong_together
                        .entry((reviewer.clone(), other.clone()))
                        .or_default() += 1;
                }
            }
        }
        all
    }
}

impl Tally {
    fn add(&mut self, lesson: &Lesson) {
        let weight = if lesson.is_automatic { 0.5 } else { 1.0 };
        self.all += weight;
        self.expected += weight * lesson.prior.clamp(0.02, 0.98);
        self.right += if lesson.is_right { weight } else { 0.0 };
        self.accepted += u32::from(lesson.is_right && !lesson.is_automatic);
        self.wrong += u32::from(!lesson.is_right);
    }

    /// The log-odds by which its findings have beaten what was expected of them, given a shift that
    /// is believed already.
    fn shift(&self, believed: f64, worth: f64) -> f64 {
        let log_odds = |chance: f64| (chance / (1.0 - chance)).ln();
        let usual = log_odds(self.expected / self.all);
        let start = 1.0 / (1.0 + (-usual - believed).exp());
        log_odds((self.right + worth * start) / (self.all + worth)) - usual
    }

    fn marks(&self) -> u32 {
        self.accepted + self.wrong
    }

    fn precision(&self) -> f64 {
        f64::from(self.accepted) / f64::from(self.marks().max(1))
    }
}

impl Experience {
    /// In log-odds.
    pub(super) fn shift(&self, reviewer: &str, category: &str) -> f64 {
        let Some(own) = self.reviewers.get(reviewer) else {
            return 0.0;
        };
        let overall = own.shift(0.0, PRIOR_MARKS);
        // What is all of its record has been counted once already.
        let field = self
            .fields
            .get(category)
            .and_then(|field| field.get(reviewer))
            .filter(|field| field.all < own.all);
        field.map_or(overall, |field| {
            field.shift(overall, PRIOR_MARKS_IN_CATEGORY)
        })
    }

    /// The share of the false positives of the more careful of the two that the other has raised
    /// too.
    pub(super) fn shared_errors(&self, one: &str, other: &str) -> f64 {
        let Some(shared) = self
            .wrong_together
            .get(&(one.min(other).to_owned(), one.max(other).to_owned()))
        else {
            return 0.0;
        };
        let wrong = |name| self.reviewers.get(name).map_or(0, |tally| tally.wrong);
        f64::from(*shared) / (f64::from(wrong(one).min(wrong(other))) + PRIOR_MARKS)
    }

    /// "ann right in 5 of 6".
    pub(super) fn record(&self, reviewer: &str) -> Option<String> {
        self.reviewers
            .get(reviewer)
            .map(|tally| format!("{reviewer} right in {} of {}", tally.right, tally.all))
    }

    /// Gives each of `categories` to the reviewer that is clearly the most precise there, the
    /// widest lead first, and no reviewer two. Returns each such reviewer with its category and the
    /// evidence.
    pub fn leaders(
        &self,
        reviewers: &[&str],
        categories: &[&str],
    ) -> Vec<(String, String, String)> {
        let mut claims = Vec::new();
        for (category, field) in categories
            .iter()
            .filter_map(|category| Some((*category, self.fields.get(*category)?)))
        {
            let mut known: Vec<_> = field
                .iter()
                .filter(|(name, own)| {
                    reviewers.contains(&name.as_str()) && own.marks() >= ENOUGH_MARKS
                })
                .collect();
            known.sort_by(|a, b| b.1.precision().total_cmp(&a.1.precision()));
            if let [(name, best), (rival, next), ..] = known[..]
                && best.precision() - next.precision() >= 0.15
            {
                let record = |tally: &Tally| format!("{} of {}", tally.accepted, tally.marks());
                let why = format!(
                    "{} of its {category} findings were right, against {} of {rival}'s",
                    record(best),
                    record(next)
                );
                claims.push((
                    best.precision() - next.precision(),
                    name.clone(),
                    category.to_owned(),
                    why,
                ));
            }
        }
        claims.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut taken = BTreeSet::new();
        claims
            .into_iter()
            .filter(|(_, name, ..)| taken.insert(name.clone()))
            .map(|(_, name, category, why)| (name, category, why))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lessons(
        reviewers: &[&str],
        category: &str,
        right: usize,
        wrong: usize,
    ) -> impl Iterator<Item = Lesson> {
        let reviewers: BTreeSet<String> = reviewers.iter().map(|name| (*name).into()).collect();
        (0..right + wrong).map(move |nth| Lesson {
            reviewers: reviewers.clone(),
            category: category.into(),
            prior: 0.5,
            is_right: nth < right,
            is_automatic: false,
        })
    }

    #[test]
    fn six_marks_move_the_odds_fourfold_and_shared_errors_are_discounted() {
        let experience: Experience = lessons(&["ann"], "style", 6, 0)
            .chain(lessons(&["gus", "oli"], "style", 0, 6))
            .collect();
        assert_eq!(
            ["ann", "oli", "new"]
                .map(|name| (100.0 * experience.shift(name, "security").exp()).round()),
            [400.0, 25.0, 100.0]
        );
        assert_eq!(
            [
                experience.shared_errors("oli", "gus"),
                experience.shared_errors("ann", "gus")
            ],
            [0.6, 0.0]
        );
    }

    #[test]
    fn a_category_has_a_leader_only_on_enough_marks_for_two_and_a_clear_lead() {
        let leaders = |right, wrong| {
            let experience: Experience = lessons(&["ann"], "security", 5, 5)
                .chain(lessons(&["oli"], "security", right, wrong))
                .collect();
            experience
                .leaders(&["ann", "oli"], &["security"])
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
