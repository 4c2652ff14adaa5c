//! Scores the reviews of trials, to compare the panel with one plain request, and with each of its
//! members alone.
//!
//! These types are also what `eval --live` prints as JSON.

use std::collections::BTreeMap;

use serde::Serialize;

use super::NEAR_LINES;
use super::trial::Trial;
use crate::model::{FindingState, Panelist, Place, ReviewerName, ReviewerStatus, RunId, Side};
use crate::review::stats::f1;
use crate::review::{MIN_REPORTED_CONFIDENCE, Review};

/// The places that one finding cites.
type Citation = Vec<Place>;

/// The scores over all trials so far.
#[derive(Default, Serialize)]
pub struct TrialResults {
    cases: Vec<CaseResult>,
    pub known_bugs: usize,
    /// The score of the panel's open warnings and criticals.
    pub panel: TrialScore,
    /// The score of the panel's findings that have a confidence of at least 50%.
    pub panel_confident: TrialScore,
    /// The score of one plain request. `None` if the panel has no AI reviewer to send it to.
    pub plain: Option<TrialScore>,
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
    plain: Option<PlainResult>,
}

#[derive(Serialize)]
struct PlainResult {
    run: Option<RunId>,
    reviewer: ReviewerName,
    caught: usize,
    /// Why the request has no whole answer.
    failure: Option<String>,
}

#[derive(Default, Serialize)]
pub struct TrialScore {
    pub findings: usize,
    pub caught: usize,
    /// The findings that are near no known bug.
    pub false_findings: usize,
    /// The F1 score, in percent.
    pub f1: f64,
    pub calls: usize,
    pub tokens: u64,
}

#[derive(Clone, Copy)]
struct Cost {
    calls: usize,
    tokens: u64,
}

impl TrialResults {
    /// Scores the panel's `review` of `trial`, and the run of the `plain` request.
    pub fn add(&mut self, trial: &Trial, review: &Review, plain: Option<&Review>) {
        let cost = Cost::of_run(review);
        let caught = self.panel.add(trial, &open_findings(review, 0.0), cost);
        let confident = open_findings(review, MIN_REPORTED_CONFIDENCE);
        self.panel_confident.add(trial, &confident, cost);
        for panelist in review.panel.active_panelists() {
            let score = self.members.entry(panelist.name.to_string()).or_default();
            let cost = Cost::of_reviewer(review, panelist);
            score.add(trial, &own_findings(review, panelist), cost);
        }
        let plain = plain.and_then(|plain| self.add_plain(trial, plain));

        self.known_bugs += trial.bugs.len();
        let totals = [&mut self.panel, &mut self.panel_confident].into_iter();
        for score in totals
            .chain(&mut self.plain)
            .chain(self.members.values_mut())
        {
            score.update_f1(self.known_bugs);
        }
        self.cases.push(CaseResult {
            id: trial.id.clone(),
            run: review.run.clone(),
            known_bugs: trial.bugs.len(),
            caught,
            holes: review.outcome().holes,
            plain,
        });
    }

    fn add_plain(&mut self, trial: &Trial, review: &Review) -> Option<PlainResult> {
        let panelist = review.panel.panelists.first()?;
        let mut findings = own_findings(review, panelist);
        findings.extend(invalid_findings(review));
        let score = self.plain.get_or_insert_default();
        let failure = match review.panel.status(panelist) {
            (ReviewerStatus::Done, _) => None,
            (_, reason) => Some(reason.unwrap_or("it did not finish").to_owned()),
        };
        Some(PlainResult {
            run: review.run.clone(),
            reviewer: panelist.name.clone(),
            caught: score.add(trial, &findings, Cost::of_run(review)),
            failure,
        })
    }

    /// How many of the panel's reviews had holes.
    pub fn incomplete_reviews(&self) -> usize {
        self.cases
            .iter()
            .filter(|case| !case.holes.is_empty())
            .count()
    }

    /// The reviewer that got the plain requests.
    pub fn plain_reviewers(&self) -> Vec<&str> {
        let results = self.cases.iter().filter_map(|case| case.plain.as_ref());
        let mut names: Vec<&str> = results.map(|plain| plain.reviewer.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The id of each case whose plain request failed, with the reason.
    pub fn plain_failures(&self) -> Vec<(&str, &str)> {
        let cases = self.cases.iter();
        cases
            .filter_map(|case| Some((&*case.id, case.plain.as_ref()?.failure.as_deref()?)))
            .collect()
    }
}

impl TrialScore {
    /// Adds the `findings` on one trial, and returns how many of its bugs they catch.
    fn add(&mut self, trial: &Trial, findings: &[Citation], cost: Cost) -> usize {
        let is_caught = |bug: &&Vec<Place>| findings.iter().any(|cited| are_near(cited, bug));
        let is_false = |cited: &&Citation| !trial.bugs.iter().any(|bug| are_near(cited, bug));
        let caught = trial.bugs.iter().filter(is_caught).count();
        self.findings += findings.len();
        self.caught += caught;
        self.false_findings += findings.iter().filter(is_false).count();
        self.calls += cost.calls;
        self.tokens += cost.tokens;
        caught
    }

    /// Computes the F1 score, in percent with one decimal.
    fn update_f1(&mut self, known_bugs: usize) {
        self.f1 = (1000.0 * f1(self.caught, self.findings, known_bugs)).round() / 10.0;
    }
}

impl Cost {
    fn of_run(review: &Review) -> Self {
        let panelists = review.panel.panelists.iter();
        Self {
            calls: panelists
                .map(|it| Self::of_reviewer(review, it).calls)
                .sum(),
            tokens: review.panel.charged_tokens,
        }
    }

    fn of_reviewer(review: &Review, panelist: &Panelist) -> Self {
        let activity = review.panel.activity(&panelist.name);
        Self {
            calls: activity.map_or(0, |it| it.calls),
            tokens: activity.map_or(0, |it| it.usage.weighted_tokens() + it.estimated_tokens),
        }
    }
}

fn are_near(cited: &[Place], bug: &[Place]) -> bool {
    cited.iter().any(|place| {
        let mut distances = bug.iter().filter_map(|other| place.distance(other));
        distances.any(|lines| lines <= NEAR_LINES)
    })
}

/// Returns the panel's open warnings and criticals. Marks are ignored, so that the score reflects
/// the panel alone and not what people decided later.
fn open_findings(review: &Review, min_confidence: f64) -> Vec<Citation> {
    let mut findings = Vec::new();
    for finding in review.findings.all() {
        if finding.severity.is_serious()
            && finding.state() == FindingState::Open
            && finding.confidence >= min_confidence
        {
            let sources = finding.sources.iter();
            findings.push(sources.map(|raw| raw.details.place.clone()).collect());
        }
    }
    findings
}

/// The warnings and criticals that one reviewer has reported.
fn own_findings(review: &Review, panelist: &Panelist) -> Vec<Citation> {
    let all = review.findings.raw_findings.iter();
    all.filter(|raw| raw.origin.reviewer == panelist.name && raw.details.severity.is_serious())
        .map(|raw| vec![raw.details.place.clone()])
        .collect()
}

/// The warnings and criticals that failed validation, at the places that they state. A person who
/// makes a plain request reads those too, and the request gets no chance to correct them.
fn invalid_findings(review: &Review) -> Vec<Citation> {
    let mut findings = Vec::new();
    for rejection in &review.findings.rejected {
        let record = &rejection.error.record;
        let line = |field: &str| u32::try_from(record[field].as_u64()?).ok();
        if rejection.error.severity.is_serious()
            && let Some(path) = record["path"].as_str()
            && let Some(line_start) = line("line_start")
        {
            findings.push(vec![Place {
                path: path.into(),
                side: Side::New,
                line_start,
                line_end: line("line_end").unwrap_or(line_start).max(line_start),
            }]);
        }
    }
    findings
}
