//! Open pull requests, each with what the store knows of it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Queue;
use crate::forge::Forges;
use crate::model::{Decision, HunkState, Project, PullSummary, RunId, UserError};
use crate::store::{Job, JobState, Store, StoreError};

/// How many closed pull requests are looked up at a time.
const MAX_CLOSED_LOOKUPS: usize = 10;

#[derive(Debug, Serialize, Deserialize)]
pub struct Inbox {
    /// The entries, with those that wait for the user first, and then the most recently updated.
    pub pulls: Vec<InboxEntry>,
    pub paused: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct InboxEntry {
    #[serde(flatten)]
    pub pull: PullSummary,
    pub waits_for_me: bool,
    /// The pull request's latest run.
    pub run: Option<RunId>,
    /// The decision of that run.
    pub decision: Option<Decision>,
    /// Whether the head or the target branch has changed since that run.
    pub stale: bool,
    /// Whether that run covered only some paths.
    pub partial: bool,
    /// How many hunks are in each state.
    pub heat: BTreeMap<HunkState, usize>,
    pub job: Option<Job>,
}

impl Inbox {
    /// Asks the forges for the open pull requests of `projects`. Without projects, it asks for
    /// those that wait for the user anywhere.
    pub fn fetch(forges: &Forges, store: &Store, projects: &[Project]) -> Result<Self, UserError> {
        let mut pulls = Vec::new();
        for project in projects {
            let open = forges.open_pulls(project)?;
            let summaries: Vec<PullSummary> = open.iter().map(|(_, pull)| pull.clone()).collect();
            record_closed_pulls(forges, store, project, &summaries)?;
            pulls.extend(open);
        }
        if projects.is_empty() {
            for pull in forges.all_review_requests()? {
                pulls.push((true, pull));
            }
        }
        pulls.sort_by_key(|(waits_for_me, pull)| Reverse((*waits_for_me, pull.updated_at)));
        Ok(Self::from_pulls(store, pulls)?)
    }

    /// The open pull requests in the queue, without any request to a forge. Those that wait for the
    /// user come first, and then those that are escalated.
    pub fn from_queue(
        store: &Store,
        waits_for_user: impl Fn(&PullSummary) -> bool,
    ) -> Result<Self, StoreError> {
        let pulls = store
            .jobs()?
            .into_iter()
            .filter(|job| !job.record.is_closed)
            .filter_map(|job| job.heading)
            .map(|pull| (waits_for_user(&pull), pull))
            .collect();
        let mut inbox = Self::from_pulls(store, pulls)?;
        inbox.pulls.sort_by_key(|entry| {
            let is_escalated = entry.decision == Some(Decision::Escalate);
            Reverse((entry.waits_for_me, is_escalated, entry.pull.updated_at))
        });
        Ok(inbox)
    }

    /// Each of `pulls` comes with whether it waits for the user.
    fn from_pulls(store: &Store, pulls: Vec<(bool, PullSummary)>) -> Result<Self, StoreError> {
        let mut inbox = Self {
            pulls: Vec::new(),
            paused: false,
        };
        for (waits_for_me, pull) in pulls {
            inbox
                .pulls
                .push(InboxEntry::read(store, pull, waits_for_me)?);
        }
        inbox.update_jobs(&Queue::read(store)?);
        Ok(inbox)
    }

    /// Gives each entry its job in `queue`.
    pub fn update_jobs(&mut self, queue: &Queue) {
        for entry in &mut self.pulls {
            let job = queue.jobs.iter().find(|job| job.pull == entry.pull.id);
            entry.job = job.cloned();
        }
        self.paused = queue.paused;
    }
}

/// Looks up a few reviewed pull requests that are no longer `open`, and records whether they were
/// merged.
pub(super) fn record_closed_pulls(
    forges: &Forges,
    store: &Store,
    project: &Project,
    open: &[PullSummary],
) -> Result<(), StoreError> {
    let mut closed = store.last_seen_open(project)?;
    closed.retain(|number| open.iter().all(|pull| pull.id.number != *number));
    // Shuffle, so that one that can never be read does not block the others forever.
    fastrand::shuffle(&mut closed);
    closed.truncate(MAX_CLOSED_LOOKUPS);
    for number in closed {
        let id = project.pull(number);
        match forges.pull_summary(&id) {
            Ok(pull) => store.record_pull_state(&pull)?,
            Err(error) => tracing::debug!(pull = %id, %error, "cannot read a closed pull request"),
        }
    }
    Ok(())
}

impl InboxEntry {
    /// Builds the entry for `pull` from its latest run. The job is filled in later.
    fn read(store: &Store, pull: PullSummary, waits_for_me: bool) -> Result<Self, StoreError> {
        let mut entry = Self {
            pull,
            waits_for_me,
            run: None,
            decision: None,
            stale: false,
            partial: false,
            heat: BTreeMap::new(),
            job: None,
        };
        let Some(latest) = store.latest_run_of(&entry.pull.id)? else {
            return Ok(entry);
        };
        let review = store.review(&latest)?;
        for hunk in review.reviewable_hunks() {
            *entry.heat.entry(review.heat(hunk).state()).or_default() += 1;
        }
        if let Some(reviewed) = &review.info.pull {
            entry.stale = !reviewed.summary.is_same_change(&entry.pull);
        }
        entry.partial = !review.info.only_paths.is_empty();
        entry.run = Some(latest.run);
        entry.decision = Some(review.outcome().decision);
        Ok(entry)
    }

    /// The decision as text. A decision on an older head is never shown as if it were on this one.
    pub fn decision_label(&self) -> String {
        match self.decision {
            Some(decision) if self.stale => format!("new push (was {decision})"),
            Some(decision) if self.partial => format!("some paths: {decision}"),
            Some(decision) => decision.to_string(),
            None => "not reviewed".into(),
        }
    }

    /// Returns the state of the entry's job as text. Empty if there is no job, or if it is done.
    pub fn job_label(&self) -> String {
        match &self.job {
            Some(job) if job.ignored => "ignored".into(),
            Some(job) if job.state != JobState::Done => job.state.to_string(),
            _ => String::new(),
        }
    }
}
