//! Counts what happened to findings across runs, for `swisscheese stats`.
//!
//! The store hands over one finding at a time, so that they need not all be in memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use strum::VariantArray;

pub use super::measures::f1;
use super::measures::{ranking_auc, share, wilson_interval};
use super::track_record::{MIN_SAMPLE, TrackRecord};
use crate::model::{
    Calibration, CalibrationBand, Category, CaughtBug, CaughtBugs, Dimension, FindingId, FixKind,
    Mark, MissedBug, Place, ProofOutcome, ReviewerPair, RunId, Severity, Stats, StatsRow,
    abbreviate_number, pluralize,
};

const CALIBRATION_BANDS: usize = 5;
const MAX_LISTED_BUGS: usize = 50;
/// A reviewer is worth its cost if at least this share of the known bugs would have been missed
/// without it.
const MIN_SHARE_CAUGHT_ALONE: f64 = 0.05;

/// What the statistics need to know of a run.
pub struct CountedRun {
    pub repository: String,
    /// In the form 2026-01-31.
    pub day: String,
    /// Whether its pull request has been merged.
    pub is_merged: bool,
    pub participants: Vec<Participant>,
}

/// A reviewer that took part in a run or raised a finding, with its settings and its cost.
#[derive(Default)]
pub struct Participant {
    pub reviewer: String,
    pub model: Option<String>,
    pub pack: String,
    pub prompt_version: String,
    pub is_voter: bool,
    pub tokens: u64,
    pub usd: Option<f64>,
}

/// What the statistics need to know of one source of a finding.
pub struct CountedSource {
    pub raised_by: Participant,
    pub run: RunId,
    pub severity: Severity,
    pub category: String,
    pub path: String,
    pub claim: String,
    /// The mark, with the sequence number of the annotation that gave it.
    pub mark: Option<(Mark, i64)>,
    pub fixed: Option<FixKind>,
    pub proof: Option<ProofOutcome>,
    pub is_muted: bool,
    pub confidence: Option<f64>,
    /// The reviewers that took part in the run, and never read the source's hunks.
    pub absent_reviewers: Vec<String>,
}

/// Builds the [`Stats`] from findings and missed bugs.
pub struct StatsBuilder<'a> {
    runs: &'a HashMap<RunId, CountedRun>,
    rows: BTreeMap<RowKey, StatsRow>,
    pairs: BTreeMap<[String; 2], ReviewerPair>,
    /// The confidence of each finding that was accepted or marked false, and whether it was
    /// accepted.
    predictions: Vec<(f64, bool)>,
    /// The day from which caught bugs are listed, and missed ones counted.
    since: String,
    /// The caught bugs, each with the day of its run.
    caught: Vec<(CaughtBug, &'a str)>,
    missed_count: u32,
    missed_places: HashMap<RunId, Vec<Place>>,
}

/// A dimension and a value of it. The row without a dimension is that of the whole panel.
type RowKey = (Option<Dimension>, String);

impl CountedRun {
    fn month(&self) -> &str {
        self.day.get(..7).unwrap_or_default()
    }

    /// The rows that everything in this run counts in.
    fn row_keys(&self) -> Vec<RowKey> {
        vec![
            (None, "panel".into()),
            (Some(Dimension::Repository), self.repository.clone()),
            (Some(Dimension::Period), self.month().into()),
        ]
    }

    /// The rows that the work of `participant` in this run counts in.
    fn row_keys_of(&self, participant: &Participant) -> Vec<RowKey> {
        let model = match &participant.model {
            Some(model) => model.clone(),
            None => format!("({})", participant.reviewer),
        };
        let mut keys = self.row_keys();
        for (dimension, name) in [
            (Dimension::Reviewer, participant.reviewer.clone()),
            (Dimension::Model, model),
            (Dimension::Pack, participant.pack.clone()),
            (Dimension::PromptVersion, participant.prompt_version.clone()),
        ] {
            if !name.is_empty() {
                keys.push((Some(dimension), name));
            }
        }
        keys
    }
}

impl<'a> StatsBuilder<'a> {
    /// Counts only what happened in `runs`. Caught bugs are listed from the day `since`.
    pub fn new(runs: &'a HashMap<RunId, CountedRun>, since: &str) -> Self {
        let mut rows = BTreeMap::new();
        for run in runs.values() {
            for participant in &run.participants {
                for key in run.row_keys_of(participant) {
                    add_cost(rows.entry(key).or_default(), participant);
                }
            }
        }
        Self {
            runs,
            rows,
            pairs: BTreeMap::new(),
            predictions: Vec::new(),
            since: since.into(),
            caught: Vec::new(),
            missed_count: 0,
            missed_places: HashMap::new(),
        }
    }

    /// Counts a finding once in each row that any of its sources is in, and likewise each mark.
    pub fn add_finding(&mut self, id: &FindingId, sources: &[CountedSource]) {
        let runs = self.runs;
        let Some((first, run)) = sources
            .iter()
            .find_map(|source| Some((source, runs.get(&source.run)?)))
        else {
            return;
        };
        let marks: Vec<Mark> = sources
            .iter()
            .filter_map(|source| source.mark)
            .map(|(mark, _)| mark)
            .collect();
        let is_applied = sources
            .iter()
            .any(|source| source.fixed == Some(FixKind::Applied));
        let is_ignored = marks.is_empty()
            && run.is_merged
            && sources
                .iter()
                .any(|source| source.fixed.is_none() && !source.is_muted);

        // The outcomes are declared with the most telling one first.
        let proof = sources.iter().filter_map(|source| source.proof).min();

        let marks_by_row = marks_by_row(run, sources);
        for (key, marks) in &marks_by_row {
            let row = self.rows.entry(key.clone()).or_default();
            add_marks(row, run.month(), marks);
            row.applied += u32::from(is_applied);
            row.ignored += u32::from(is_ignored);
            row.tested += u32::from(proof.is_some());
            row.reproduced += u32::from(proof == Some(ProofOutcome::Reproduced));
            row.pre_existing += u32::from(proof == Some(ProofOutcome::PreExisting));
            row.not_reproduced += u32::from(proof == Some(ProofOutcome::NotReproduced));
        }

        let is_accepted = marks.iter().any(|mark| mark.is_acceptance());
        // A dismissal does not say whether the finding was right.
        if let Some(confidence) = first.confidence
            && marks.iter().any(|mark| *mark != Mark::Dismiss)
        {
            self.predictions.push((confidence, is_accepted));
        }

        let severities = sources.iter().map(|source| source.severity);
        let severity = severities.max().unwrap_or(first.severity);
        let is_known_bug = marks.contains(&Mark::CausedBug)
            || ((is_accepted || (is_applied && marks.is_empty())) && severity.is_serious());
        if !is_known_bug {
            return;
        }
        let raised_by: BTreeSet<&str> = sources
            .iter()
            .map(|source| source.raised_by.reviewer.as_str())
            .collect();
        let was_absent = |name| {
            sources
                .iter()
                .any(|source| source.absent_reviewers.contains(name))
        };
        let readers: Vec<&Participant> = run
            .participants
            .iter()
            .filter(|participant| !was_absent(&participant.reviewer))
            .collect();
        self.add_known_bug(
            run,
            &readers,
            &raised_by,
            &marks_by_row.into_keys().collect(),
        );
        if run.day >= self.since {
            let bug = CaughtBug {
                id: id.clone(),
                severity,
                repository: run.repository.clone(),
                path: first.path.clone(),
                claim: first.claim.clone(),
                reviewers: raised_by.into_iter().map(String::from).collect(),
            };
            self.caught.push((bug, &run.day));
        }
    }

    /// Counts a bug that nobody raised against those who cleared its hunk.
    pub fn add_missed_bug(&mut self, bug: &MissedBug) {
        let Some(run) = self.runs.get(&bug.run) else {
            return;
        };
        // A comment and a fix may both reveal one bug.
        let places = self.missed_places.entry(bug.run.clone()).or_default();
        if places
            .iter()
            .any(|place| place.distance(&bug.place) == Some(0))
        {
            return;
        }
        places.push(bug.place.clone());
        let has_cleared =
            |reviewer: &str| bug.cleared_by.iter().any(|name| name.as_str() == reviewer);
        let readers: Vec<&Participant> = run
            .participants
            .iter()
            .filter(|participant| has_cleared(&participant.reviewer))
            .collect();
        self.add_known_bug(run, &readers, &BTreeSet::new(), &BTreeSet::new());
        if run.day >= self.since {
            self.missed_count += 1;
        }
    }

    /// Counts a bug that `readers` had the chance to raise, and that was caught in the rows
    /// `caught_in`.
    fn add_known_bug(
        &mut self,
        run: &CountedRun,
        readers: &[&Participant],
        raised_by: &BTreeSet<&str>,
        caught_in: &BTreeSet<RowKey>,
    ) {
        let mut keys = caught_in.clone();
        keys.extend(run.row_keys());
        for reader in readers {
            keys.extend(run.row_keys_of(reader));
        }
        for key in keys {
            let is_caught = caught_in.contains(&key);
            let row = self.rows.entry(key).or_default();
            row.known_bugs += 1;
            row.caught += u32::from(is_caught);
            row.caught_alone += u32::from(is_caught && raised_by.len() == 1);
        }

        let voters: Vec<&str> = readers
            .iter()
            .filter(|reader| reader.is_voter)
            .map(|reader| reader.reviewer.as_str())
            .collect();
        for &one in &voters {
            for &other in voters.iter().filter(|other| one < **other) {
                let one_missed = !raised_by.contains(one);
                let other_missed = !raised_by.contains(other);
                let pair = self
                    .pairs
                    .entry([one.to_owned(), other.to_owned()])
                    .or_default();
                pair.known_bugs += 1;
                pair.missed[0] += u32::from(one_missed);
                pair.missed[1] += u32::from(other_missed);
                pair.both_missed += u32::from(one_missed && other_missed);
            }
        }
    }

    pub fn finish(self, track_record: &TrackRecord) -> Stats {
        let mut stats = Stats {
            calibration: calibration(self.predictions),
            caught: list_caught_bugs(self.caught, self.since, self.missed_count),
            ..Stats::default()
        };
        for &dimension in Dimension::VARIANTS {
            if dimension != Dimension::Reviewer {
                stats.by.insert(dimension, Vec::new());
            }
        }
        for ((dimension, name), row) in self.rows {
            let row = finish_row(StatsRow { name, ..row }, dimension);
            match dimension {
                None => stats.panel = row,
                Some(Dimension::Reviewer) => stats.reviewers.push(row),
                Some(other) => stats.by.entry(other).or_default().push(row),
            }
        }
        for (reviewers, pair) in self.pairs {
            stats
                .pairs
                .push(finish_pair(ReviewerPair { reviewers, ..pair }));
        }
        stats.advice = advice(&stats.reviewers, track_record);
        stats
    }
}

/// The total cost is unknown if that of any participant that used tokens is.
fn add_cost(row: &mut StatsRow, participant: &Participant) {
    if participant.tokens == 0 {
        return;
    }
    row.cost_usd = if row.tokens == 0 {
        participant.usd
    } else {
        row.cost_usd
            .zip(participant.usd)
            .map(|(sum, more)| sum + more)
    };
    row.tokens += participant.tokens;
}

/// The rows that a finding counts in, each with the marks on its sources there. One annotation that
/// marks several sources is listed once.
fn marks_by_row(
    run: &CountedRun,
    sources: &[CountedSource],
) -> BTreeMap<RowKey, BTreeSet<(Mark, i64)>> {
    let mut rows = BTreeMap::<_, BTreeSet<_>>::new();
    for source in sources {
        let mut keys = run.row_keys_of(&source.raised_by);
        keys.push((Some(Dimension::Category), source.category.clone()));
        keys.push((Some(Dimension::Severity), source.severity.to_string()));
        for key in keys {
            let marks = rows.entry(key).or_default();
            if let Some(mark) = source.mark {
                marks.insert(mark);
            }
        }
    }
    rows
}

/// Counts one finding and its marks in a row, and in that row's trend.
fn add_marks(row: &mut StatsRow, month: &str, marks: &BTreeSet<(Mark, i64)>) {
    let month = row.trend.entry(month.into()).or_default();
    row.raised += 1;
    month.raised += 1;
    for (mark, _) in marks {
        match mark {
            Mark::Accept | Mark::CausedBug => {
                row.accepted += 1;
                month.accepted += 1;
            }
            Mark::FalsePositive => {
                row.false_positive += 1;
                month.false_positive += 1;
            }
            Mark::Dismiss => row.dismissed += 1,
        }
    }
}

/// Works out the shares of a row from its counts.
fn finish_row(row: StatsRow, dimension: Option<Dimension>) -> StatsRow {
    let sample = row.accepted + row.false_positive;
    let (precision_low, precision_high) = wilson_interval(row.accepted, sample).unzip();
    let per_accepted = |amount: f64| {
        if row.accepted == 0 || row.tokens == 0 {
            return None;
        }
        Some(amount / f64::from(row.accepted))
    };
    // A missed bug has neither category nor severity, so those rows cannot say what share was
    // caught.
    let caught_share = match dimension {
        Some(Dimension::Category | Dimension::Severity) => None,
        _ => share(row.caught, row.known_bugs),
    };
    StatsRow {
        accepted_share: share(row.accepted, row.raised),
        dismissed_share: share(row.dismissed, row.raised),
        ignored_share: share(row.ignored, row.raised),
        precision: share(row.accepted, sample),
        precision_low,
        precision_high,
        sample,
        too_few: sample < MIN_SAMPLE,
        caught_share,
        tokens_per_accepted: per_accepted(row.tokens as f64),
        usd_per_accepted: row.cost_usd.and_then(per_accepted),
        ..row
    }
}

fn finish_pair(pair: ReviewerPair) -> ReviewerPair {
    let [one_missed, other_missed] = pair.missed;
    let either_missed = one_missed + other_missed - pair.both_missed;
    ReviewerPair {
        by_chance: f64::from(one_missed) * f64::from(other_missed) / f64::from(pair.known_bugs),
        overlap: share(pair.both_missed, either_missed),
        too_few: pair.known_bugs < MIN_SAMPLE,
        ..pair
    }
}

/// Lists the worst bugs first, and among equals the latest.
fn list_caught_bugs(mut bugs: Vec<(CaughtBug, &str)>, since: String, missed: u32) -> CaughtBugs {
    bugs.sort_by_key(|(bug, day)| Reverse((bug.severity, *day)));
    CaughtBugs {
        since,
        count: bugs.len() as u32,
        missed,
        findings: bugs
            .into_iter()
            .take(MAX_LISTED_BUGS)
            .map(|(bug, _)| bug)
            .collect(),
    }
}

fn advice(reviewers: &[StatsRow], track_record: &TrackRecord) -> Vec<String> {
    let mut advice: Vec<String> = reviewers
        .iter()
        .filter(|row| row.tokens > 0)
        .map(cost_advice)
        .collect();
    let names: Vec<&str> = reviewers.iter().map(|row| row.name.as_str()).collect();
    for (name, category, evidence) in track_record.best_by_category(&names, &Category::BUILT_IN) {
        advice.push(format!(
            "{name} is the most precise on {category}: {evidence}."
        ));
    }
    advice
}

/// Says whether a reviewer catches enough bugs on its own to be worth its tokens.
fn cost_advice(row: &StatsRow) -> String {
    let name = &row.name;
    let evidence = format!(
        "it alone caught {} of {}, for {} tokens",
        row.caught_alone,
        pluralize(row.known_bugs as usize, "known bug"),
        abbreviate_number(row.tokens)
    );
    // The interval says whether the share could as well lie on the other side of the limit.
    let (low, high) = match wilson_interval(row.caught_alone, row.known_bugs) {
        Some(interval) if row.known_bugs >= MIN_SAMPLE => interval,
        _ => {
            return format!(
                "Too early to judge {name}: only {}.",
                pluralize(row.known_bugs as usize, "known bug")
            );
        }
    };
    if low >= MIN_SHARE_CAUGHT_ALONE {
        format!("{name} is worth its cost: {evidence}.")
    } else if high < MIN_SHARE_CAUGHT_ALONE {
        format!("{name} is not worth its cost: {evidence}.")
    } else if f64::from(row.caught_alone) >= MIN_SHARE_CAUGHT_ALONE * f64::from(row.known_bugs) {
        format!("{name} seems worth its cost: {evidence}.")
    } else {
        format!("{name} has not been worth its cost so far: {evidence}.")
    }
}

/// Measures how well confidences have predicted whether a finding is accepted.
fn calibration(predictions: Vec<(f64, bool)>) -> Calibration {
    let mut samples = [0; CALIBRATION_BANDS];
    let mut accepted = [0; CALIBRATION_BANDS];
    let mut squared_error = 0.0;
    for &(confidence, is_accepted) in &predictions {
        let band = ((confidence * CALIBRATION_BANDS as f64) as usize).min(CALIBRATION_BANDS - 1);
        samples[band] += 1;
        accepted[band] += u32::from(is_accepted);
        let outcome = if is_accepted { 1.0 } else { 0.0 };
        squared_error += (confidence - outcome).powi(2);
    }
    let mut bands = Vec::new();
    for (band, sample) in samples.into_iter().enumerate() {
        if let Some(accepted_share) = share(accepted[band], sample) {
            bands.push(CalibrationBand {
                from: band as f64 / CALIBRATION_BANDS as f64,
                to: (band + 1) as f64 / CALIBRATION_BANDS as f64,
                sample,
                accepted_share,
            });
        }
    }
    let sample = predictions.len() as u32;
    let brier = if sample > 0 {
        Some(squared_error / f64::from(sample))
    } else {
        None
    };
    Calibration {
        sample,
        too_few: sample < MIN_SAMPLE,
        brier,
        auc: ranking_auc(predictions),
        bands,
    }
}
