//! What a hook needs to know of a review. It is small, so that it can be kept between turns.

use serde::{Deserialize, Serialize};

use crate::model::{Decision, ReviewerStatus, RunId, one_line};
use crate::report::{Filter, report};
use crate::review::Review;
use crate::store::{Store, StoreError};

const MAX_HEADLINE_CHARS: usize = 200;

#[derive(Clone, Serialize, Deserialize)]
pub struct Verdict {
    pub run: RunId,
    pub decision: Decision,
    pub is_all_clear: bool,
    /// One line for each standing finding, the worst first.
    pub standing: Vec<String>,
    pub holes: Vec<String>,
    /// Whether a reviewer has work left that resuming the run would do.
    pub can_be_resumed: bool,
    pub reasons: Vec<String>,
    pub warnings: Vec<String>,
    /// How far the run's two logs had come.
    event_seq: u32,
    annotation_seq: i64,
}

impl Verdict {
    pub fn new(run: RunId, review: &Review) -> Self {
        let outcome = review.outcome();
        let report = report(review, &Filter::default());
        let mut standing = Vec::new();
        for finding in report.findings.iter().filter(|finding| finding.standing) {
            let claim = one_line(&finding.claim, MAX_HEADLINE_CHARS);
            let mut headline = format!(
                "{} ({}, {}): {claim}",
                finding.location(),
                finding.severity,
                finding.id
            );
            if let Some(proof) = &finding.proof {
                headline += &format!(" [{}]", proof.outcome);
            }
            standing.push(headline);
        }
        let mut statuses = report.reviewers.iter().map(|reviewer| reviewer.status);
        Self {
            can_be_resumed: statuses.any(|status| {
                matches!(status, ReviewerStatus::Failed | ReviewerStatus::OverBudget)
            }),
            run,
            decision: outcome.decision,
            is_all_clear: review.all_clear_kind().is_some(),
            standing,
            holes: outcome.holes,
            reasons: outcome.reasons,
            warnings: report.warnings,
            event_seq: review.seq,
            annotation_seq: review.annotations.seq,
        }
    }

    /// Whether a finding stands, or the review is incomplete.
    pub fn needs_work(&self) -> bool {
        !self.standing.is_empty() || !self.holes.is_empty()
    }

    /// The verdict on the same code now, with the marks and reviews that have been made since.
    /// `None` if the run has been pruned.
    pub fn refreshed(&self, store: &Store) -> Result<Option<Self>, StoreError> {
        let Some(entry) = store.latest_run_like(&self.run)? else {
            return Ok(None);
        };
        if entry.run == self.run
            && store.events(&entry.run, self.event_seq)?.is_empty()
            && store
                .annotations(entry.series, self.annotation_seq)?
                .is_empty()
        {
            return Ok(Some(self.clone()));
        }
        let review = store.review(&entry)?;
        Ok(Some(Self::new(entry.run, &review)))
    }
}
