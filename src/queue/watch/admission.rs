//! Whether a pull request is reviewed without anyone asking for it. A review costs money.

use super::Watcher;
use crate::config::{Forks, NamePattern, QueueSettings};
use crate::model::{Account, PullSummary, UserError, now_millis};
use crate::store::{Job, JobState, ManualReview};

/// Why a pull request is not reviewed until a person asks for it.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SkipReason {
    #[error("it is a draft")]
    Draft,
    #[error("it was open before watching began")]
    Backlog,
    #[error("the [queue] settings exclude its author")]
    Author,
    #[error("the [queue] settings exclude its target branch")]
    Target,
    #[error("it has the label {0}")]
    UnwantedLabel(String),
    #[error("it has none of the labels that the [queue] settings require")]
    MissingLabel,
    #[error("its author has no write access")]
    NoWriteAccess,
}

impl Watcher<'_> {
    /// Returns why the review of `job` may not start, or None if it may.
    pub(super) fn skip_reason(
        &self,
        job: &Job,
        pull: &PullSummary,
    ) -> Result<Option<SkipReason>, UserError> {
        if matches!(job.state, JobState::Done | JobState::Failed)
            || job.record.revision.is_requested
        {
            return Ok(None);
        }
        if let Some(reason) = check_filters(&self.config.queue, pull) {
            return Ok(Some(reason));
        }
        if pull.draft && !self.reviews_drafts {
            return Ok(Some(SkipReason::Draft));
        }
        if job.record.is_backlog {
            return Ok(Some(SkipReason::Backlog));
        }
        if pull.may_be_from_stranger && self.config.queue.forks == Forks::Wait {
            let author = Account {
                id: pull.author_id,
                name: pull.author.clone(),
                is_bot: false,
            };
            if !self.forges.can_write(&pull.id.project, &author)? {
                return Ok(Some(SkipReason::NoWriteAccess));
            }
        }
        Ok(None)
    }
}

/// The first filter in the settings that `pull` does not pass.
pub fn check_filters(settings: &QueueSettings, pull: &PullSummary) -> Option<SkipReason> {
    if !is_allowed(&pull.author, &settings.authors, &settings.skip_authors) {
        return Some(SkipReason::Author);
    }
    if !is_allowed(
        &pull.target_branch,
        &settings.target_branches,
        &settings.skip_target_branches,
    ) {
        return Some(SkipReason::Target);
    }
    let label_among = |patterns: &[NamePattern]| {
        pull.labels
            .iter()
            .find(|label| matches_any(patterns, label))
    };
    if let Some(label) = label_among(&settings.skip_labels) {
        return Some(SkipReason::UnwantedLabel(label.clone()));
    }
    if !settings.labels.is_empty() && label_among(&settings.labels).is_none() {
        return Some(SkipReason::MissingLabel);
    }
    None
}

/// Whether `name` is among `wanted` and not among `skipped`. An empty `wanted` allows every name.
fn is_allowed(name: &str, wanted: &[NamePattern], skipped: &[NamePattern]) -> bool {
    (wanted.is_empty() || matches_any(wanted, name)) && !matches_any(skipped, name)
}

fn matches_any(patterns: &[NamePattern], name: &str) -> bool {
    patterns.iter().any(|pattern| pattern.matches(name))
}

/// Admits `job` for review, or holds it back if there is a `reason`. A review that is already
/// running is finished either way.
pub fn admit(job: &mut Job, reason: Option<&SkipReason>) {
    job.record.revision.is_admitted = reason.is_none();
    match (job.state, reason) {
        (JobState::Waiting | JobState::Skipped, Some(reason)) => {
            job.state = JobState::Skipped;
            job.detail = Some(reason.to_string());
        }
        (JobState::Skipped, None) => job.requeue(),
        _ => {}
    }
}

/// Queues the review that a person has asked for. The request covers the current head, and not the
/// next push.
pub fn grant(job: &mut Job, request: ManualReview) {
    job.record.revision.is_requested = true;
    job.record.is_backlog = false;
    match (request, job.state) {
        (ManualReview::Full, _) => {
            job.discard_review();
            job.record.revision.full_since = Some(now_millis());
        }
        (ManualReview::Review, JobState::Waiting | JobState::Failed | JobState::Skipped) => {
            job.requeue()
        }
        (ManualReview::Review, JobState::Running | JobState::Done) => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn skip_reason(settings: &str) -> Option<SkipReason> {
        let pull = json!({
            "forge": "github",
            "host": "github.com",
            "repository": "acme/shop",
            "number": 7,
            "url": "",
            "title": "",
            "author": "Renovate[bot]",
            "labels": ["deps", "area/web"],
            "state": "open",
            "draft": false,
            "head": "a",
            "target_branch": "release/2.x/hotfix",
            "reviewers": [],
            "updated_at": 0,
        });
        check_filters(
            &toml::from_str(settings).unwrap(),
            &serde_json::from_value(pull).unwrap(),
        )
    }

    #[test]
    fn a_pull_request_that_fits_every_filter_is_taken() {
        assert_eq!(skip_reason(""), None);
        assert_eq!(
            skip_reason(
                "authors = ['renovate[bot]']\n\
                 labels = ['ready', 'area/*']\n\
                 target_branches = ['release/*']"
            ),
            None
        );
    }

    #[test]
    fn each_filter_can_hold_it_back() {
        assert_eq!(skip_reason("authors = ['ann']"), Some(SkipReason::Author));
        assert_eq!(
            skip_reason("skip_authors = ['*[bot]']"),
            Some(SkipReason::Author)
        );
        assert_eq!(
            skip_reason("target_branches = ['main', 'release']"),
            Some(SkipReason::Target)
        );
        assert_eq!(
            skip_reason("skip_target_branches = ['release/*']"),
            Some(SkipReason::Target)
        );
        assert_eq!(
            skip_reason("labels = ['ready']"),
            Some(SkipReason::MissingLabel)
        );
        assert_eq!(
            skip_reason("labels = ['area/web']\nskip_labels = ['Deps']"),
            Some(SkipReason::UnwantedLabel("deps".into()))
        );
    }
}
