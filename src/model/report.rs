//! A run as `--format json` prints it. Fields may be added; none is renamed or removed.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    BillingKind, Category, CommentId, DebateMessage, Decision, Family, FileStatus, FindingId,
    FindingState, FixKind, History, HunkId, HunkState, LapsedMark, Mark, OtherReport, Place, Proof,
    PullSummary, ReviewerName, ReviewerStatus, Ruling, RunConditions, RunId, Severity, TradeOff,
    Usage, Vote, abbreviate_number, pluralize,
};

pub const REPORT_SCHEMA: u32 = 1;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Report {
    pub schema: u32,
    pub run: Option<RunId>,
    pub decision: Decision,
    pub reasons: Vec<String>,
    /// Whatever was left unread or unfinished. These are listed for every decision.
    pub holes: Vec<String>,
    pub warnings: Vec<String>,
    pub change: ReportChange,
    /// `None` for the first run of a series.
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

/// How the findings have changed since an earlier run, and how much work was reused.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReportSince {
    pub run: RunId,
    pub new: usize,
    pub fixed: usize,
    pub carried: usize,
    pub unaddressed: usize,
    pub changed_hunks: usize,
    /// The number of readings. A reading is one voter's review of one hunk.
    pub readings: usize,
    pub reused_readings: usize,
    /// An estimate of the tokens that reuse saved.
    pub saved_tokens: u64,
}

impl std::fmt::Display for ReportSince {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let counts = [
            (self.new, "new"),
            (self.fixed, "fixed"),
            (self.unaddressed, "edited but not fixed"),
            (self.carried, "as before"),
        ];
        let changed = pluralize(self.changed_hunks, "hunk");
        write!(out, "Since run {}: {changed} changed", self.run)?;
        let mut separator = "; findings: ";
        for (number, label) in counts {
            if number > 0 {
                write!(out, "{separator}{number} {label}")?;
                separator = ", ";
            }
        }
        write!(out, ".")?;
        if self.reused_readings > 0 {
            write!(
                out,
                " Reused {} of {} from earlier runs, saving about {} tokens.",
                self.reused_readings,
                pluralize(self.readings, "hunk review"),
                abbreviate_number(self.saved_tokens)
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
    /// `None` for uncommitted work and for a patch.
    pub head: Option<String>,
    pub author_families: Vec<Family>,
    pub pull: Option<PullSummary>,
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
    pub conditions: RunConditions,
    pub usage: Usage,
    /// Tokens that were charged beyond `usage`, for calls that did not report all of theirs.
    pub estimated_tokens: u64,
}

impl ReportReviewer {
    /// A summary such as "61k tokens, $0.12, billed to the key in X", with the parts that apply.
    pub fn cost_summary(&self) -> String {
        let mut parts = Vec::new();
        if self.estimated_tokens > 0 {
            parts.push(format!(
                "about {} tokens (estimated)",
                abbreviate_number(self.estimated_tokens)
            ));
        }
        if let Some(usage) = self.usage.summary() {
            parts.push(usage);
        } else if self.estimated_tokens > 0 {
            parts.push("cost unknown".into());
        }
        if let Some(billing) = &self.conditions.billing {
            if billing.kind == BillingKind::Subscription && self.usage.cost_usd.is_some() {
                parts.push("at list price".into());
            }
            parts.push(format!("billed to {}", billing.payer));
        }
        parts.join(", ")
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
    /// Whether the hunk is new compared with the run in `since`.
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

/// Where a finding is in a notebook, as its editor shows it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReportCell {
    /// Counted from 1, over cells of every kind.
    pub number: u32,
    /// The first line, counted from 1 within the cell. It is 0 for the cell's metadata or output.
    pub line: u32,
    /// Text that replaces the lines in the cell. It is not JSON, so the finding's own `suggestion`,
    /// which replaces lines of the file, is null.
    pub suggestion: Option<String>,
}

impl ReportFinding {
    /// The place, with the cell if it is in a notebook.
    pub fn location(&self) -> String {
        match &self.cell {
            Some(cell) => format!("{} (cell {})", self.place, cell.number),
            None => self.place.to_string(),
        }
    }

    /// The suggestion for a person to read, whether it is for a file or for a cell.
    pub fn suggested_code(&self) -> Option<&String> {
        match &self.cell {
            Some(cell) => cell.suggestion.as_ref(),
            None => self.suggestion.as_ref(),
        }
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
    /// Every place at which the defect was reported, beginning with the one above.
    pub places: Vec<Place>,
    #[serde(skip)]
    pub other_reports: Vec<OtherReport>,
    /// In a Jupyter notebook, the cell that the finding is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cell: Option<ReportCell>,
    pub hunks: Vec<HunkId>,
    pub quote: String,
    pub claim: String,
    pub evidence: String,
    pub suggestion: Option<String>,
    /// What running code has shown. Null if no reproduction has been written.
    pub proof: Option<Proof>,
    pub confidence: f64,
    pub confidence_reason: String,
    /// The confidence in percent, once your marks support it. Until then `confidence` only sorts.
    pub shown_confidence: Option<u8>,
    /// Whether several reviewers have reported it, all of the same model family.
    #[serde(skip)]
    pub is_from_one_family: bool,
    pub status: FindingState,
    /// Why the finding is treated as a false positive, if it is.
    pub muted: Option<String>,
    pub standing: bool,
    pub mark: Option<Mark>,
    pub mark_reason: Option<String>,
    /// The mark that the finding had until its code changed.
    pub lapsed_mark: Option<LapsedMark>,
    pub reopened: Option<String>,
    pub note: Option<String>,
    pub history: History,
    pub fixed_by: Option<FixKind>,
    /// Whether it is new, unaddressed or newly fixed.
    pub changed: bool,
    pub sources: Vec<ReportSource>,
    pub debate: Vec<DebateMessage>,
    pub ruling: Option<Ruling>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReportSource {
    pub id: FindingId,
    pub reviewer: ReviewerName,
    pub severity: Severity,
    pub category: Category,
    #[serde(flatten)]
    pub place: Place,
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
