//! How reviewers have fared, as `stats --format json` prints it. Shares run from 0 to 1, and are
//! null where nothing is known.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{FindingId, Severity, words};

words!(Dimension {
    Reviewer,
    Model,
    Pack,
    PromptVersion,
    Category,
    Severity,
    Repository,
    Period
});

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Stats {
    pub reviewers: Vec<StatsRow>,
    /// The other dimensions.
    pub by: BTreeMap<Dimension, Vec<StatsRow>>,
    pub panel: StatsRow,
    pub pairs: Vec<ReviewerPair>,
    pub calibration: Calibration,
    /// Advice on whether each reviewer is worth its cost, and which is best in each category.
    pub advice: Vec<String>,
    pub caught: CaughtBugs,
}

impl Stats {
    pub fn rows(&self, dimension: Dimension) -> &[StatsRow] {
        self.by.get(&dimension).unwrap_or(&self.reviewers)
    }
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "Figures")]
pub struct StatsRow {
    pub name: String,
    pub raised: u32,
    /// Includes findings that were marked as the cause of a bug.
    pub accepted: u32,
    pub dismissed: u32,
    pub false_positive: u32,
    /// Unmarked findings that were fixed by their own suggestion. These count as automatic accepts.
    pub applied: u32,
    /// Findings that were still unmarked and unfixed when their pull request was merged.
    pub ignored: u32,
    /// Findings for which a reproduction was asked. The next three count their outcomes, and the
    /// rest were inconclusive.
    pub tested: u32,
    pub reproduced: u32,
    pub pre_existing: u32,
    pub not_reproduced: u32,
    pub accepted_share: Option<f64>,
    pub dismissed_share: Option<f64>,
    pub ignored_share: Option<f64>,
    /// Accepted over accepted plus false positives, with Wilson's 95% interval and the size of that
    /// sample.
    pub precision: Option<f64>,
    pub precision_low: Option<f64>,
    pub precision_high: Option<f64>,
    pub sample: u32,
    pub too_few: bool,
    /// The number of known bugs in the reviewed code. `caught` counts those that were raised, and
    /// `caught_alone` those that only one reviewer raised.
    pub known_bugs: u32,
    pub caught: u32,
    pub caught_share: Option<f64>,
    pub caught_alone: u32,
    pub tokens: u64,
    /// `None` if the price of any call is unknown.
    pub cost_usd: Option<f64>,
    pub tokens_per_accepted: Option<f64>,
    pub usd_per_accepted: Option<f64>,
    /// By month.
    pub trend: BTreeMap<String, MonthCounts>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "Month")]
pub struct MonthCounts {
    pub raised: u32,
    pub accepted: u32,
    pub false_positive: u32,
}

/// The known bugs in what two voters both reviewed.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "Pair")]
pub struct ReviewerPair {
    pub reviewers: [String; 2],
    pub known_bugs: u32,
    pub missed: [u32; 2],
    pub both_missed: u32,
    /// What `both_missed` would be if they were independent.
    pub by_chance: f64,
    /// The bugs that both reviewers missed, as a share of those that either missed.
    pub overlap: Option<f64>,
    pub too_few: bool,
}

/// How well confidence has separated accepted findings from false positives.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Calibration {
    pub sample: u32,
    pub too_few: bool,
    /// The chance that an accepted finding had more confidence than a false positive.
    pub auc: Option<f64>,
    /// The mean squared error.
    pub brier: Option<f64>,
    pub bands: Vec<CalibrationBand>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Band")]
pub struct CalibrationBand {
    pub from: f64,
    pub to: f64,
    pub sample: u32,
    pub accepted_share: f64,
}

/// The real defects that were raised since a day.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "Catch")]
pub struct CaughtBugs {
    pub since: String,
    pub count: u32,
    /// Known bugs that nobody raised.
    pub missed: u32,
    /// The most severe of these defects. Among equals, the latest come first.
    pub findings: Vec<CaughtBug>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CaughtBug {
    pub id: FindingId,
    pub severity: Severity,
    pub repository: String,
    pub path: String,
    pub claim: String,
    pub reviewers: Vec<String>,
}
