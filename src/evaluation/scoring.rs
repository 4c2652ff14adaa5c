//! Scores the reviews of trials, to compare the panel with each of its members alone.
//!
//! These types are also what `eval --live` prints as JSON.

use std::collections::BTreeMap;

use serde::Serialize;

use super::NEAR_LINES;
use super::trial::Trial;
use crate::model::{Finding, FindingDetails, FindingState, Place, RunId};
use crate::review::stats::f1;
use crate::review::{MIN_REPORTED_CONFIDENCE, Review};

/// The scores over all trials so far.
#[derive(Default, Serialize)]
pub struct TrialResults {
    cases: Vec<CaseResult>,
    pub known_bugs: usize,
    /// The score of the panel's open warnings and criticals.
    pub panel: TrialScore,
    /// The score of the panel's findings that have a confidence of at least 50%.
    pub panel_confident: TrialScore,
    /// The score of each reviewer's own warnings and criticals, before any merge or debate.
    pub members: BTreeMap<String, TrialScore>,
}

#[derive(Serialize)]
struct CaseResult {
    id: String,
    run: Option<RunId>,
    known_bugs: usize,
    caught: usize,
    holes: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct TrialScore {
    pub findings: usize,
    pub caught: usize,
    /// The F1 score, in percent.
    pub f1: f64,
    pub tokens: u64,
}

impl TrialResults {
    /// Scores the `review` of `trial`.
    pub fn add(&mut self, trial: &Trial, review: &Review) {
        let panel_tokens = review.panel.charged_tokens;
        let caught = self
            .panel
            .add(trial, &open_findings(review, 0.0), panel_tokens);
        self.panel_confident.add(
            trial,
            &open_findings(review, MIN_REPORTED_CONFIDENCE),
            panel_tokens,
        );
        for panelist in review.panel.active_panelists() {
            let findings: Vec<&FindingDetails> = review
                .findings
                .raw_findings
                .iter()
                .filter(|raw| {
                    raw.origin.reviewer == panelist.name && raw.details.severity.is_serious()
                })
                .map(|raw| &raw.details)
                .collect();
            let activity = review.panel.activity(&panelist.name);
            let tokens = activity.map_or(0, |activity| {
                activity.usage.weighted_tokens() + activity.estimated_tokens
            });
            let score = self.members.entry(panelist.name.to_string()).or_default();
            score.add(trial, &findings, tokens);
        }

        self.known_bugs += trial.bugs.len();
        self.panel.update_f1(self.known_bugs);
        self.panel_confident.update_f1(self.known_bugs);
        for score in self.members.values_mut() {
            score.update_f1(self.known_bugs);
        }
        self.cases.push(CaseResult {
            id: trial.id.clone(),
            run: review.run.clone(),
            known_bugs: trial.bugs.len(),
            caught,
            holes: review.outcome().holes,
        });
    }

    /// How many of the reviews had holes.
    pub fn incomplete_reviews(&self) -> usize {
        self.cases
            .iter()
            .filter(|case| !case.holes.is_empty())
            .count()
    }
}

impl TrialScore {
    /// Adds the `findings` on one trial, and returns how many of its bugs they catch.
    fn add(&mut self, trial: &Trial, findings: &[&FindingDetails], tokens: u64) -> usize {
        let has_finding_near = |place: &Place| {
            findings
                .iter()
                .filter_map(|finding| finding.place.distance(place))
                .any(|lines| lines <= NEAR_LINES)
        };
        let caught = trial
            .bugs
            .iter()
            .filter(|places| places.iter().any(has_finding_near))
            .count();
        self.findings += findings.len();
        self.caught += caught;
        self.tokens += tokens;
        caught
    }

    /// Computes the F1 score, in percent with one decimal.
    fn update_f1(&mut self, known_bugs: usize) {
        self.f1 = (1000.0 * f1(self.caught, self.findings, known_bugs)).round() / 10.0;
    }
}

/// Returns the panel's open warnings and criticals. Marks are ignored, so that the score reflects
/// the panel alone and not what people decided later.
fn open_findings(review: &Review, min_confidence: f64) -> Vec<&FindingDetails> {
    review
        .findings
        .all()
        .filter(|finding| finding.severity.is_serious() && finding.state() == FindingState::Open)
        .filter(|finding| finding.confidence >= min_confidence)
        .map(Finding::details)
        .collect()
}
