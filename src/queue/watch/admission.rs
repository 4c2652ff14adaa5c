//! Whether a pull request is reviewed without anyone asking for it. A review costs money.

use super::Watcher;
use crate::config::{Forks, NamePattern, QueueSettings};
use crate::model::{Account, PullHeading, UserError, now};
use crate::store::{Job, JobState, ReviewRequest};

/// Why a pull request waits for a person's word.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Hold {
    #[error("it is a draft")]
    Draft,
    #[error("it was open before watching began")]
    Backlog,
    #[error("the settings leave out its author")]
    Author,
    #[error("the settings leave out its target branch")]
    Target,
    #[error("it has the label {0}")]
    UnwantedLabel(String),
    #[error("it has none of the labels that the settings ask for")]
    MissingLabel,
    #[error("its author has no write access")]
    Stranger,
}

impl Watcher<'_> {
    pub(super) fn hold_on(&self, job: &Job, pull: &PullHeading) -> Result<Option<Hold>, UserError> {
        if matches!(job.state, JobState::Done | JobState::Failed)
            || job.record.revision.is_requested
        {
            return Ok(None);
        }
        if let Some(hold) = filter(&self.config.queue, pull) {
            return Ok(Some(hold));
        }
        if pull.draft && !self.takes_drafts {
            return Ok(Some(Hold::Draft));
        }
        if job.record.is_backlog {
            return Ok(Some(Hold::Backlog));
        }
        if pull.may_be_from_stranger && self.config.queue.forks == Forks::Wait {
            let author = Account {
                id: pull.author_id,
                name: pull.author.clone(),
                is_bot: false,
            };
            if !self.forges.can_write(&pull.id.project, &author)? {
                return Ok(Some(Hold::Stranger));
            }
        }
        Ok(None)
    }
}

pub fn filter(settings: &QueueSettings, pull: &PullHeading) -> Option<Hold> {
    let names =
        |patterns: &[NamePattern], name: &str| patterns.iter().any(|pattern| pattern.matches(name));
    let takes = |wanted: &[NamePattern], skipped: &[NamePattern], name: &str| {
        (wanted.is_empty() || names(wanted, name)) && !names(skipped, name)
    };
    if !takes(&settings.authors, &settings.skip_authors, &pull.author) {
        return Some(Hold::Author);
    }
    if !takes(
        &settings.target_branches,
        &settings.skip_target_branches,
        &pull.target_branch,
    ) {
        return Some(Hold::Target);
    }
    if let Some(label) = pull
        .labels
        .iter()
        .find(|label| names(&settings.skip_labels, label))
    {
        return Some(Hold::UnwantedLabel(label.clone()));
    }
    if !settings.labels.is_empty()
        && !pull
            .labels
            .iter()
            .any(|label| names(&settings.labels, label))
    {
        return Some(Hold::MissingLabel);
    }
    None
}

/// Lets the review of `job` begin, or holds it back. One that is under way is finished either way.
pub fn admit(job: &mut Job, hold: Option<&Hold>) {
    job.record.revision.is_admitted = hold.is_none();
    match (job.state, hold) {
        (JobState::Waiting | JobState::Skipped, Some(hold)) => {
            job.state = JobState::Skipped;
            job.detail = Some(hold.to_string());
        }
        (JobState::Skipped, None) => job.requeue(),
        _ => {}
    }
}

/// Has the present head reviewed at a person's word. That word does not cover the next push.
pub fn grant(job: &mut Job, request: ReviewRequest) {
    job.record.revision.is_requested = true;
    job.record.is_backlog = false;
    match (request, job.state) {
        (ReviewRequest::Full, _) => {
            job.drop_review();
            job.record.revision.full_since = Some(now());
        }
        (ReviewRequest::Review, JobState::Waiting | JobState::Failed | JobState::Skipped) => {
            job.requeue()
        }
        (ReviewRequest::Review, JobState::Running | JobState::Done) => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hold(settings: &str) -> Option<Hold> {
        let pull = json!({
            "forge": "github", "host": "github.com", "repository": "acme/shop", "number": 7, "url": "", "title": "",
            "author": "Renovate[bot]", "labels": ["deps", "area/web"], "state": "open", "draft": false, "head": "a",
            "target_branch": "release/2.x/hotfix", "reviewers": [], "updated_at": 0,
        });
        filter(
            &toml::from_str(settings).unwrap(),
            &serde_json::from_value(pull).unwrap(),
        )
    }

    #[test]
    fn a_pull_request_that_fits_every_filter_is_taken() {
        assert_eq!(hold(""), None);
        assert_eq!(
            hold(
                "authors = ['renovate[bot]']\nlabels = ['ready', 'area/*']\ntarget_branches = ['release/*']"
            ),
            None
        );
    }

    #[test]
    fn each_filter_can_hold_it_back() {
        assert_eq!(hold("authors = ['ann']"), Some(Hold::Author));
        assert_eq!(hold("skip_authors = ['*[bot]']"), Some(Hold::Author));
        assert_eq!(
            hold("target_branches = ['main', 'release']"),
            Some(Hold::Target)
        );
        assert_eq!(
            hold("skip_target_branches = ['release/*']"),
            Some(Hold::Target)
        );
        assert_eq!(hold("labels = ['ready']"), Some(Hold::MissingLabel));
        assert_eq!(
            hold("labels = ['area/web']\nskip_labels = ['Deps']"),
            Some(Hold::UnwantedLabel("deps".into()))
        );
    }
}
