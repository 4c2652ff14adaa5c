//! Runs the merge and the ranking over recorded review comments, and scores the result against
//! their labels. `swisscheese eval` uses this to measure both without calling a model.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::measures::{f1, ranking_auc};
use super::track_record::{TrackRecord, TrainingExample};
use crate::model::{Category, FindingDetails, Origin, Place, RawFinding, Severity, Side, TaskId};
use crate::review::merge::Merger;
use crate::review::merge::confidence::{Signals, score};

/// The confidence from which a group counts as part of the panel's answer.
pub const MIN_REPORTED_CONFIDENCE: f64 = 0.5;

/// The comments on one change.
#[derive(Deserialize)]
pub struct RecordedCase {
    pub id: String,
    pub comments: Vec<RecordedComment>,
    /// Its known bugs, of which only the number matters. An unlabelled case has none.
    pub golden: Option<Vec<serde::de::IgnoredAny>>,
}

#[derive(Deserialize)]
pub struct RecordedComment {
    pub id: String,
    pub reviewer: String,
    text: String,
    path: Option<String>,
    line: Option<u32>,
    end_line: Option<u32>,
    quote: Option<String>,
    /// The known bugs that it describes.
    pub matches: Option<Vec<String>>,
}

/// A group of merged comments, which a person would see as one card.
#[derive(Serialize)]
pub struct Card {
    pub comments: Vec<String>,
    pub lead: String,
    pub confidence: f64,
    #[serde(rename = "why")]
    pub confidence_reason: String,
    pub signals: Signals,
    #[serde(skip)]
    prior: f64,
}

/// All values are in percent.
#[derive(Debug, PartialEq, Serialize)]
pub struct Metrics {
    /// How many fewer cards than comments there are.
    pub fewer_cards: f64,
    /// How many of the bugs that any comment describes are still described by a card's lead.
    pub bugs_kept: f64,
    /// How well the pairs of merged comments match the pairs that describe one bug.
    pub merge_f1: f64,
    pub ranking_auc: f64,
    pub panel_f1: f64,
    pub best_member_f1: f64,
    pub members_f1: BTreeMap<String, f64>,
}

impl RecordedCase {
    /// Merges the comments into cards, the likeliest first. No label is looked at.
    pub fn cards(&self, track_record: &TrackRecord) -> Vec<Card> {
        let mut merger = Merger::new(track_record.clone());
        let mut by_id = HashMap::new();
        let mut next_positions = HashMap::<&str, u32>::new();
        for comment in &self.comments {
            let position = next_positions.entry(&comment.reviewer).or_default();
            let raw = Arc::new(comment.to_raw_finding(*position));
            *position += 1;
            merger.add(Arc::clone(&raw));
            by_id.insert(raw.id.clone(), raw);
        }
        let mut cards = Vec::new();
        for group in merger.regroup(&[]) {
            let sources: Vec<&RawFinding> = group.sources.iter().map(|id| &*by_id[id]).collect();
            cards.push(Card {
                comments: group.sources.iter().map(ToString::to_string).collect(),
                lead: group.lead.to_string(),
                confidence: group.confidence,
                signals: score(&by_id[&group.lead], &sources, &[], track_record).signals,
                prior: group.prior,
                confidence_reason: group.confidence_reason,
            });
        }
        cards.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        cards
    }

    /// What this case would have taught, had a person marked each card by its lead.
    pub fn training_examples(&self) -> Vec<TrainingExample> {
        let by_id: HashMap<&String, &RecordedComment> = self
            .comments
            .iter()
            .map(|comment| (&comment.id, comment))
            .collect();
        let mut examples = Vec::new();
        for card in self.cards(&TrackRecord::default()) {
            let Some(bugs) = &by_id[&card.lead].matches else {
                continue;
            };
            examples.push(TrainingExample {
                reviewers: card
                    .comments
                    .iter()
                    .map(|id| by_id[id].reviewer.clone())
                    .collect(),
                category: Category::CORRECTNESS.into(),
                prior: card.prior,
                is_right: !bugs.is_empty(),
                is_automatic: false,
            });
        }
        examples
    }
}

impl RecordedComment {
    fn to_raw_finding(&self, position_in_answer: u32) -> RawFinding {
        // A comment without a line covers its whole file, and those without a path share one file.
        let (line_start, line_end) = match self.line {
            Some(line) => (line, self.end_line.unwrap_or(line).max(line)),
            None => (1, u32::MAX),
        };
        // As in a posted finding, the first line is the claim.
        let text = self.text.trim();
        let (claim, evidence) = text.split_once('\n').unwrap_or((text, ""));
        let path = self.path.clone().unwrap_or_default();
        let details = FindingDetails {
            severity: Severity::Warning,
            category: Category::CORRECTNESS.into(),
            place: Place {
                path,
                side: Side::New,
                line_start,
                line_end,
            },
            hunks: Vec::new(),
            quote: self.quote.clone().unwrap_or_default(),
            claim: claim.into(),
            evidence: evidence.into(),
            suggestion: None,
            lost_suggestion: false,
            confidence: None,
        };
        let origin = Origin {
            reviewer: self.reviewer.as_str().into(),
            task: TaskId(0),
            attempt: 1,
            model: None,
            pack: String::new(),
            prompt_version: String::new(),
        };
        let mut raw = RawFinding::new(self.id.as_str().into(), origin, details);
        raw.position_in_answer = position_in_answer;
        raw
    }

    fn bugs(&self) -> &[String] {
        self.matches.as_deref().unwrap_or_default()
    }
}

/// A comment, with what the merge has made of it.
struct MergedComment<'a> {
    /// The position of its case, within which the names of bugs are unique.
    case: usize,
    comment: &'a RecordedComment,
    card: &'a Card,
}

/// Counts of the pairs of comments on one change, of which at least one describes a bug.
#[derive(Default)]
struct PairCounts {
    same_bug: usize,
    merged: usize,
    correctly_merged: usize,
}

impl PairCounts {
    fn add(&mut self, one: &RecordedComment, card_of_one: &Card, other: &RecordedComment) {
        if one.bugs().is_empty() && other.bugs().is_empty() {
            return;
        }
        let is_same_bug = one.bugs().iter().any(|bug| other.bugs().contains(bug));
        let is_merged = card_of_one.comments.contains(&other.id);
        self.same_bug += usize::from(is_same_bug);
        self.merged += usize::from(is_merged);
        self.correctly_merged += usize::from(is_same_bug && is_merged);
    }
}

/// Scores the cards of each case. Returns `None` if a case has no labels.
///
/// A card stands for its lead alone, so merging too much loses bugs.
pub fn metrics(cases: &[(RecordedCase, Vec<Card>)]) -> Option<Metrics> {
    let mut known_bugs = 0;
    let mut comments = Vec::new();
    let mut pairs = PairCounts::default();
    for (number, (case, cards)) in cases.iter().enumerate() {
        known_bugs += case.golden.as_ref()?.len();
        let mut card_of = HashMap::new();
        for card in cards {
            card_of.extend(card.comments.iter().map(|id| (id, card)));
        }
        for (position, comment) in case.comments.iter().enumerate() {
            let card = *card_of.get(&comment.id)?;
            comments.push(MergedComment {
                case: number,
                comment,
                card,
            });
            for earlier in &case.comments[..position] {
                pairs.add(comment, card, earlier);
            }
        }
    }

    let mut all = Vec::new();
    let mut leads = Vec::new();
    let mut reported = Vec::new();
    let mut by_reviewer = BTreeMap::<&String, Vec<_>>::new();
    for merged in &comments {
        all.push(merged);
        by_reviewer
            .entry(&merged.comment.reviewer)
            .or_default()
            .push(merged);
        if merged.card.lead == merged.comment.id {
            leads.push(merged);
            if merged.card.confidence >= MIN_REPORTED_CONFIDENCE {
                reported.push(merged);
            }
        }
    }

    let f1_of = |shown: &[&MergedComment]| percent(f1(count_bugs(shown), shown.len(), known_bugs));
    let members_f1: BTreeMap<String, f64> = by_reviewer
        .into_iter()
        .map(|(name, shown)| (name.clone(), f1_of(&shown)))
        .collect();
    let predictions = leads
        .iter()
        .map(|lead| (lead.card.confidence, !lead.comment.bugs().is_empty()))
        .collect();
    Some(Metrics {
        fewer_cards: percent(1.0 - leads.len().max(1) as f64 / all.len().max(1) as f64),
        bugs_kept: percent(count_bugs(&leads) as f64 / count_bugs(&all).max(1) as f64),
        merge_f1: percent(f1(pairs.correctly_merged, pairs.merged, pairs.same_bug)),
        ranking_auc: percent(ranking_auc(predictions).unwrap_or(0.0)),
        panel_f1: f1_of(&reported),
        best_member_f1: members_f1.values().copied().fold(0.0, f64::max),
        members_f1,
    })
}

/// How many different known bugs these comments describe.
fn count_bugs(comments: &[&MergedComment]) -> usize {
    let mut bugs = BTreeSet::new();
    for merged in comments {
        bugs.extend(merged.comment.bugs().iter().map(|bug| (merged.case, bug)));
    }
    bugs.len()
}

/// A share in percent, with one decimal.
fn percent(share: f64) -> f64 {
    (1000.0 * share).round() / 10.0
}
