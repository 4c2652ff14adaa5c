//! Open pull requests, each with what the store knows of it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Activity, Queue};
use crate::forge::Forges;
use crate::model::{
    Decision, HunkState, Project, PullId, PullSize, PullSummary, RunId, UserError, abbreviate_age,
    abbreviate_number, pluralize,
};
use crate::store::{Job, JobState, Store, StoreError};

/// How many closed pull requests are looked up at a time.
const MAX_CLOSED_LOOKUPS: usize = 10;
const FIRST_ACTIVITIES: usize = 30;

#[derive(Debug, Serialize, Deserialize)]
pub struct Inbox {
    /// The entries, with those that need the user first, and then the most recently updated.
    pub pulls: Vec<InboxEntry>,
    pub paused: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct InboxEntry {
    #[serde(flatten)]
    pub pull: PullSummary,
    /// Whether the user has been asked for a review.
    pub waits_for_me: bool,
    /// Whether the user has looked at it, and its head has moved since.
    #[serde(default)]
    pub has_new_push: bool,
    /// `None` until it has been read.
    #[serde(default)]
    pub activity: Option<Activity>,
    /// The size that the latest run found, if that is of the whole of this revision.
    #[serde(default)]
    pub reviewed_size: Option<PullSize>,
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
    /// those that concern the user anywhere. The entries come without their activity.
    pub fn fetch(forges: &Forges, store: &Store, projects: &[Project]) -> Result<Self, UserError> {
        let mut pulls = Vec::new();
        for project in projects {
            let open = forges.open_pulls(project)?;
            let summaries: Vec<PullSummary> = open.iter().map(|(_, pull)| pull.clone()).collect();
            record_closed_pulls(forges, store, project, &summaries)?;
            pulls.extend(open);
        }
        if projects.is_empty() {
            pulls = forges.pulls_of_user()?;
        }
        pulls.sort_by_key(|(waits_for_me, pull)| Reverse((*waits_for_me, pull.updated_at)));
        let mut inbox = Self::from_pulls(store, pulls)?;
        inbox.sort();
        Ok(inbox)
    }

    /// Brings the entries that need the user to the top, and otherwise keeps their order.
    pub fn sort(&mut self) {
        self.pulls.sort_by_key(|entry| !entry.needs_me());
    }

    /// The pull requests whose activity is read without being asked for. A reply updates a pull
    /// request, so those with a recent one are among them.
    pub fn first_pulls(&self) -> Vec<PullSummary> {
        let first = self.pulls.iter().take(FIRST_ACTIVITIES);
        first.map(|entry| entry.pull.clone()).collect()
    }

    pub fn add_activities(&mut self, activities: Vec<(PullId, Activity)>) {
        for (id, activity) in activities {
            if let Some(entry) = self.pulls.iter_mut().find(|entry| entry.pull.id == id) {
                entry.activity = Some(activity);
            }
        }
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
        for entry in &mut inbox.pulls {
            // The server's store knows what its own user has looked at, and not this teammate.
            entry.has_new_push = false;
        }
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
        let last_look = store.last_look_at_pull(&pull.id)?;
        let has_new_push = last_look.is_some_and(|(head, _)| head != pull.head);
        let mut entry = Self {
            pull,
            waits_for_me,
            has_new_push,
            activity: None,
            reviewed_size: None,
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
        if !entry.stale && !entry.partial {
            let files = review.index.files();
            entry.reviewed_size = Some(PullSize {
                files: u32::try_from(files.len()).ok(),
                added: Some(files.iter().map(|file| file.added).sum()),
                removed: Some(files.iter().map(|file| file.removed).sum()),
            });
        }
        entry.run = Some(latest.run);
        entry.decision = Some(review.outcome().decision);
        Ok(entry)
    }

    pub fn needs_me(&self) -> bool {
        !self.needs().is_empty()
    }

    /// Why it needs the user, such as "new push" and "2 replies".
    pub fn needs(&self) -> Vec<String> {
        let mut needs = Vec::new();
        if self.waits_for_me {
            needs.push("waits for you".into());
        }
        let is_mine = self
            .activity
            .as_ref()
            .is_some_and(|activity| activity.is_mine);
        if self.has_new_push && !is_mine {
            needs.push("new push".into());
        }
        match self
            .activity
            .as_ref()
            .map_or(0, |activity| activity.replies)
        {
            0 => {}
            1 => needs.push("1 reply".into()),
            replies => needs.push(format!("{replies} replies")),
        }
        needs
    }

    /// Its lines, such as "+120 -30", or else its files. Empty if neither is known.
    pub fn size_label(&self) -> String {
        let from_forge = self.activity.as_ref().map(|activity| activity.size);
        for size in [from_forge, self.reviewed_size].into_iter().flatten() {
            if let (Some(added), Some(removed)) = (size.added, size.removed) {
                let added = abbreviate_number(added.into());
                return format!("+{added} -{}", abbreviate_number(removed.into()));
            }
        }
        match from_forge.and_then(|size| size.files) {
            Some(files) => pluralize(files as usize, "file"),
            None => String::new(),
        }
    }

    /// How long it has been open at the time `now`, such as "3d". Empty if that is not known.
    pub fn age_label(&self, now: i64) -> String {
        match self.pull.created_at {
            Some(created_at) => abbreviate_age(now - created_at),
            None => String::new(),
        }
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
