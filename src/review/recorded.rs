//! Runs the merge and the ranking over recorded comments, and scores the result against their
//! labels.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::confidence::{Signals, score};
use super::stats::{f1, ranking_auc};
use super::{Experience, Lesson, Merger};
use crate::model::*;

/// The confidence from which a group counts as the panel's answer.
pub const SHOWN_AT: f64 = 0.5;

/// The comments on one change.
#[derive(Deserialize)]
pub struct RecordedCase {
    pub id: String,
    pub comments: Vec<RecordedComment>,
    /// Its known bugs, of which only the number matters.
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
    /// The known bugs that it describes.
    pub matches: Option<Vec<String>>,
}

#[derive(Serialize)]
pub struct Card {
    pub comments: Vec<String>,
    pub lead: String,
    pub confidence: f64,
    pub why: String,
    pub signals: Signals,
    #[serde(skip)]
    prior: f64,
}

/// In percent.
#[derive(Debug, PartialEq, Serialize)]
pub struct Metrics {
    pub fewer_cards: f64,
    pub bugs_kept: f64,
    pub merge_f1: f64,
    pub ranking_auc: f64,
    pub panel_f1: f64,
    pub best_member_f1: f64,
    pub members_f1: BTreeMap<String, f64>,
}

impl RecordedCase {
    /// The likeliest first. No label is looked at.
    pub fn cards(&self, experience: &Experience) -> Vec<Card> {
        let (mut merger, mut raws, mut ranks) = (
            Merger::new(experience.clone()),
            HashMap::new(),
            HashMap::<&str, u32>::new(),
        );
        for comment in &self.comments {
            let rank = ranks
                .entry(&comment.reviewer)
                .and_modify(|rank| *rank += 1)
                .or_default();
            let raw = Arc::new(comment.raw(*rank));
            merger.add(Arc::clone(&raw));
            raws.insert(raw.id.clone(), raw);
        }
        let card = |group: Group| {
            let sources: Vec<&RawFinding> = group.sources.iter().map(|id| &*raws[id]).collect();
            let signals = score(&raws[&group.lead], &sources, &[], experience).signals;
            let Group {
                confidence,
                prior,
                why,
                ..
            } = group;
            Card {
                comments: group.sources.iter().map(ToString::to_string).collect(),
                lead: group.lead.to_string(),
                confidence,
                why,
                signals,
                prior,
            }
        };
        let mut cards: Vec<Card> = merger.regroup(&[]).into_iter().map(card).collect();
        cards.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        cards
    }

    /// What it would have taught, had a person marked each card by its lead.
    pub fn lessons(&self) -> Vec<Lesson> {
        let comments: HashMap<&str, &RecordedComment> = self
            .comments
            .iter()
            .map(|comment| (&*comment.id, comment))
            .collect();
        let lesson = |card: Card| {
            let reviewers = card
                .comments
                .iter()
                .map(|id| comments[&**id].reviewer.clone())
                .collect();
            let is_right = !comments[&*card.lead].matches.as_ref()?.is_empty();
            Some(Lesson {
                reviewers,
                category: Category::CORRECTNESS.into(),
                prior: card.prior,
                is_right,
                is_automatic: false,
            })
        };
        self.cards(&Experience::default())
            .into_iter()
            .filter_map(lesson)
            .collect()
    }
}

impl RecordedComment {
    /// Comments without a location are all at one place.
    fn raw(&self, rank: u32) -> RawFinding {
        let line_start = self.line.unwrap_or(1);
        let line_end = self
            .line
            .map_or(u32::MAX, |line| self.end_line.unwrap_or(line).max(line));
        let place = Place {
            path: self.path.clone().unwrap_or_default(),
            side: Side::New,
            line_start,
            line_end,
        };
        let (hunks, quote, evidence, suggestion, lost_suggestion, confidence) = Default::default();
        let (severity, category, claim) = (
            Severity::Warning,
            Category::CORRECTNESS.into(),
            self.text.clone(),
        );
        let said = Observation {
            severity,
            category,
            place,
            hunks,
            quote,
            claim,
            evidence,
            suggestion,
            lost_suggestion,
            confidence,
        };
        let (model, pack, prompt_version) = Default::default();
        let origin = Origin {
            reviewer: self.reviewer.as_str().into(),
            task: TaskId(0),
            attempt: 1,
            model,
            pack,
            prompt_version,
        };
        RawFinding {
            rank,
            ..RawFinding::new(self.id.as_str().into(), origin, said)
        }
    }

    fn bugs(&self) -> &[String] {
        self.matches.as_deref().unwrap_or_default()
    }
}

/// None without labels. A card stands for its lead, so merging too much loses bugs.
pub fn metrics(cases: &[(RecordedCase, Vec<Card>)]) -> Option<Metrics> {
    let known: usize = cases
        .iter()
        .map(|(case, _)| Some(case.golden.as_ref()?.len()))
        .sum::<Option<_>>()?;
    let (mut all, mut leads, mut pairs) = (Vec::new(), Vec::new(), [0; 3]);
    for (number, (case, cards)) in cases.iter().enumerate() {
        let card_of: HashMap<&str, &Card> = cards
            .iter()
            .flat_map(|card| card.comments.iter().map(move |id| (&**id, card)))
            .collect();
        for (nth, one) in case.comments.iter().enumerate() {
            let card = card_of.get(&*one.id)?;
            all.push((number, one));
            leads.extend((card.lead == one.id).then_some((card.confidence, (number, one))));
            for other in case.comments[..nth]
                .iter()
                .filter(|other| !one.bugs().is_empty() || !other.bugs().is_empty())
            {
                let (is_same, is_merged) = (
                    one.bugs().iter().any(|bug| other.bugs().contains(bug)),
                    card.comments.contains(&other.id),
                );
                pairs
                    .iter_mut()
                    .zip([is_same && is_merged, is_merged, is_same])
                    .for_each(|(sum, holds)| *sum += usize::from(holds));
            }
        }
    }
    type Chosen<'a> = Vec<(usize, &'a RecordedComment)>;
    let bugs = |chosen: &Chosen| {
        chosen
            .iter()
            .flat_map(|(case, it)| it.bugs().iter().map(move |bug| (case, bug)))
            .collect::<BTreeSet<_>>()
            .len()
    };
    let percent = |share: f64| (1000.0 * share).round() / 10.0;
    let f1_of = |chosen: Chosen| percent(f1(bugs(&chosen), chosen.len(), known));
    let from = |least: f64| {
        leads
            .iter()
            .filter(|(confidence, _)| *confidence >= least)
            .map(|(_, lead)| *lead)
            .collect::<Chosen>()
    };
    let own = |name: &str| {
        all.iter()
            .filter(|(_, comment)| comment.reviewer == name)
            .copied()
            .collect()
    };
    let names: BTreeSet<&str> = all.iter().map(|(_, comment)| &*comment.reviewer).collect();
    let members_f1: BTreeMap<String, f64> = names
        .into_iter()
        .map(|name| (name.to_owned(), f1_of(own(name))))
        .collect();
    Some(Metrics {
        fewer_cards: percent(1.0 - leads.len().max(1) as f64 / all.len().max(1) as f64),
        bugs_kept: percent(bugs(&from(0.0)) as f64 / bugs(&all).max(1) as f64),
        merge_f1: percent(f1(pairs[0], pairs[1], pairs[2])),
        ranking_auc: percent(
            ranking_auc(
                leads
                    .iter()
                    .map(|(confidence, (_, lead))| (*confidence, !lead.bugs().is_empty()))
                    .collect(),
            )
            .unwrap_or(0.0),
        ),
        panel_f1: f1_of(from(SHOWN_AT)),
        best_member_f1: members_f1.values().copied().fold(0.0, f64::max),
        members_f1,
    })
}
