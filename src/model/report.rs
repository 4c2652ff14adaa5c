//! A run as `--format json` prints it. Fields may be added; none is renamed or removed.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    BillingKind, Category, CommentId, Decision, Family, FileStatus, FindingId, FindingState,
    History, HunkId, HunkState, LapsedMark, Mark, Message, Place, PullHeading, Remedy,
    ReviewerName, ReviewerStatus, Ruling, RunId, Severity, Terms, TradeOff, Usage, Vote, count,
    rounded,
};

pub const REPORT_SCHEMA: u32 = 1;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Report {
    pub schema: u32,
    pub run: Option<RunId>,
    pub decision: Decision,
    pub reasons: Vec<String>,
    /// What nobody read or finished, whatever the decision.
    pub holes: Vec<String>,
    pub warnings: Vec<String>,
    pub change: ReportChange,
    /// None for the first run of a series.
    pub since: Option<ReportSince>,
    pub reviewers: Vec<ReportReviewer>,
    pub files: Vec<ReportFile>,
    pub hunks: Vec<ReportHunk>,
    /// Worst first.
    pub findings: Vec<ReportFinding>,
    /// How many findings a filter left out. They still count in heat and decision.
    pub filtered: usize,
    pub trade_offs: Vec<TradeOff>,
    pub rejected: Vec<ReportRejection>,
    pub comments: Vec<ReportComment>,
}

/// How the findings have fared since an earlier run, and what reuse has saved.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReportSince {
    pub run: RunId,
    pub new: usize,
    pub fixed: usize,
    pub carried: usize,
    pub unaddressed: usize,
    pub changed_hunks: usize,
    /// A reading is one voter's of one hunk.
    pub readings: usize,
    pub reused_readings: usize,
    /// An estimate.
    pub saved_tokens: u64,
}

impl std::fmt::Display for ReportSince {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let counts = [
            (self.new, "new"),
            (self.fixed, "fixed"),
            (self.unaddressed, "unaddressed"),
            (self.carried, "carried"),
        ];
        let counts: String = counts
            .iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, what)| format!(", {number} {what}"))
            .collect();
        write!(
            out,
            "Since run {}: {} changed{counts}.",
            self.run,
            count(self.changed_hunks, "hunk")
        )?;
        if self.reused_readings > 0 {
            let (all, saved) = (count(self.readings, "reading"), rounded(self.saved_tokens));
            write!(
                out,
                " Reused {} of {all}, saving about {saved} tokens.",
                self.reused_readings
            )?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReportChange {
    pub title: String,
    pub scope: String,
    pub base: Option<String>,
    /// None for uncommitted work and for a patch.
    pub head: Option<String>,
    pub author_families: Vec<Family>,
    pub pull: Option<PullHeading>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReportReviewer {
    pub name: ReviewerName,
    pub agent: String,
    pub model: Option<String>,
    pub family: Option<Family>,
    pub pack: String,
    pub voter: bool,
    pub judge_only: bool,
    pub status: ReviewerStatus,
    pub detail: Option<String>,
    #[serde(flatten)]
    pub terms: Terms,
    pub usage: Usage,
    /// Tokens that were charged beyond `usage`, for calls that did not report all of theirs.
    pub estimated_tokens: u64,
}

impl ReportReviewer {
    /// "61k tokens, $0.12, billed to the key in X", as far as any of it applies.
    pub fn cost(&self) -> String {
        let estimate = (self.estimated_tokens > 0)
            .then(|| format!("about {} unreported tokens", rounded(self.estimated_tokens)));
        let spent = self
            .usage
            .summary()
            .or(estimate.as_ref().map(|_| "cost unknown".into()));
        let payer = self
            .terms
            .billing
            .as_ref()
            .map(|billing| match billing.kind {
                BillingKind::Subscription if self.usage.cost_usd.is_some() => {
                    format!("at list price, billed to {}", billing.payer)
                }
                _ => format!("billed to {}", billing.payer),
            });
        [estimate, spent, payer]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(", ")
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReportFile {
    pub path: String,
    pub old_path: Option<String>,
    pub status: FileStatus,
    pub added: u32,
    pub removed: u32,
    pub skipped: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReportHunk {
    pub id: HunkId,
    pub path: String,
    pub old_start: u32,
    pub old_lines: u32,
    pub new_start: u32,
    pub new_lines: u32,
    pub state: HunkState,
    pub flagging: usize,
    pub looked: usize,
    pub disagreement: f64,
    pub escalated: bool,
    /// Whether the run in `since` lacked it.
    pub changed: bool,
    pub votes: BTreeMap<ReviewerName, Vote>,
}

impl ReportHunk {
    /// Its path and first line. A file hunk has no line.
    pub fn location(&self) -> String {
        if self.old_lines == 0 && self.new_lines == 0 {
            return self.path.clone();
        }
        format!("{}:{}", self.path, self.new_start)
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReportFinding {
    pub id: FindingId,
    /// The same in every run that makes this claim about lines with this text.
    pub fingerprint: String,
    pub severity: Severity,
    pub category: Category,
    #[serde(flatten)]
    pub place: Place,
    pub hunks: Vec<HunkId>,
    pub quote: String,
    pub claim: String,
    pub evidence: String,
    pub suggestion: Option<String>,
    pub confidence: f64,
    pub confidence_reason: String,
    pub status: FindingState,
    /// The known false positive that it is taken for.
    pub muted: Option<String>,
    pub standing: bool,
    pub mark: Option<Mark>,
    pub mark_reason: Option<String>,
    /// The mark that it had, until its code changed.
    pub lapsed_mark: Option<LapsedMark>,
    pub reopened: Option<String>,
    pub note: Option<String>,
    pub history: History,
    pub fixed_by: Option<Remedy>,
    /// Whether it is new, unaddressed or newly fixed.
    pub changed: bool,
    pub sources: Vec<ReportSource>,
    pub debate: Vec<Message>,
    pub ruling: Option<Ruling>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReportSource {
    pub id: FindingId,
    pub reviewer: ReviewerName,
    pub severity: Severity,
    pub category: Category,
    pub claim: String,
    pub evidence: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReportRejection {
    pub id: FindingId,
    pub reviewer: ReviewerName,
    pub severity: Severity,
    pub reason: String,
    pub finding: serde_json::Value,
    pub mark: Option<Mark>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReportComment {
    pub id: CommentId,
    #[serde(flatten)]
    pub place: Place,
    /// Whether the line that it was written on has left the diff.
    pub outdated: bool,
    /// Whether it is marked as a bug.
    pub bug: bool,
    pub author: String,
    pub text: String,
}
