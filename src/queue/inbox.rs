//! Open pull requests, each with what the store knows of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Queue;
use crate::model::{Decision, HunkState, Project, PullHeading, RunId, UserError};

use crate::forge::Forges;
use crate::store::{Job, JobState, Store, StoreError};

#[derive(Debug, Serialize, Deserialize)]
pub struct Inbox {
    /// Those that wait for the user first, and then the latest.
    pub pulls: Vec<Entry>,
    pub paused: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub pull: PullHeading,
    pub waits_for_me: bool,
    /// Of its latest run.
    pub run: Option<RunId>,
    pub decision: Option<Decision>,
    /// Whether it has got another head or target since.
    pub stale: bool,
    /// Whether that run was of some paths only.
    pub partial: bool,
    /// How many hunks are in each state.
    pub heat: BTreeMap<HunkState, usize>,
    pub job: Option<Job>,
}

impl Inbox {
    /// Without projects, it has those that wait for the user anywhere.
    pub fn fetch(forges: &Forges, store: &Store, projects: &[Project]) -> Result<Self, UserError> {
        let mut pulls = Vec::new();
        for project in projects {
            let open = forges.open_pulls(project)?;
            note_ends(
                forges,
                store,
                project,
                &Vec::from_iter(open.iter().map(|(_, pull)| pull.clone())),
            )?;
            pulls.extend(open);
        }
        if projects.is_empty() {
            pulls.extend(
                forges
                    .waiting_anywhere()?
                    .into_iter()
                    .map(|pull| (true, pull)),
            );
        }
        pulls.sort_by_key(|(waits, pull)| std::cmp::Reverse((*waits, pull.updated_at)));
        Ok(Self::of(store, pulls)?)
    }

    /// Those in the queue, without a word to any forge. What waits for the user comes first, and
    /// then what is escalated.
    pub fn of_queue(
        store: &Store,
        waits_for_user: impl Fn(&PullHeading) -> bool,
    ) -> Result<Self, StoreError> {
        let open = store
            .jobs()?
            .into_iter()
            .filter(|job| !job.record.is_closed)
            .filter_map(|job| job.heading);
        let mut inbox = Self::of(
            store,
            open.map(|pull| (waits_for_user(&pull), pull)).collect(),
        )?;
        inbox.pulls.sort_by_key(|it| {
            std::cmp::Reverse((
                it.waits_for_me,
                it.decision == Some(Decision::Escalate),
                it.pull.updated_at,
            ))
        });
        Ok(inbox)
    }

    fn of(store: &Store, pulls: Vec<(bool, PullHeading)>) -> Result<Self, StoreError> {
        let entry = |(waits_for_me, pull)| Entry {
            pull,
            waits_for_me,
            run: None,
            decision: None,
            stale: false,
            partial: false,
            heat: BTreeMap::new(),
            job: None,
        };
        let mut inbox = Self {
            pulls: pulls.into_iter().map(entry).collect(),
            paused: false,
        };
        inbox.read_runs(store)?;
        inbox.take_queue(&Queue::read(store)?);
        Ok(inbox)
    }

    fn read_runs(&mut self, store: &Store) -> Result<(), StoreError> {
        for entry in &mut self.pulls {
            let Some(run) = store.latest_run_of(&entry.pull.id)? else {
                continue;
            };
            let review = store.review(&run)?;
            review
                .reviewable()
                .for_each(|hunk| *entry.heat.entry(review.heat(hunk).state()).or_default() += 1);
            entry.stale = review
                .info
                .pull
                .as_ref()
                .is_some_and(|own| !own.heading.is_same_change(&entry.pull));
            entry.partial = !review.info.only.is_empty();
            (entry.run, entry.decision) = (Some(run.run), Some(review.outcome().decision));
        }
        Ok(())
    }

    pub fn take_queue(&mut self, queue: &Queue) {
        self.pulls.iter_mut().for_each(|entry| {
            entry.job = queue
                .jobs
                .iter()
                .find(|job| job.pull == entry.pull.id)
                .cloned()
        });
        self.paused = queue.paused;
    }
}

/// Asks what has become of a few of the reviewed pull requests that are no longer `open`, to know
/// which were merged.
pub(super) fn note_ends(
    forges: &Forges,
    store: &Store,
    project: &Project,
    open: &[PullHeading],
) -> Result<(), StoreError> {
    const MOST_ASKED: usize = 10;
    let mut gone = store.last_seen_open(project)?;
    gone.retain(|number| open.iter().all(|pull| pull.id.number != *number));
    // One that cannot be read must not keep the others waiting for ever.
    fastrand::shuffle(&mut gone);
    let mut ended = gone
        .into_iter()
        .take(MOST_ASKED)
        .filter_map(|number| forges.heading(&project.pull(number)).ok());
    ended.try_for_each(|pull| store.note_state(&pull))
}

impl Entry {
    /// A decision on an older head is never shown as if it were on this one.
    pub fn outcome(&self) -> String {
        match self.decision {
            Some(decision) if self.stale => format!("new push (was {decision})"),
            Some(decision) if self.partial => format!("in part: {decision}"),
            Some(decision) => decision.to_string(),
            None => "not reviewed".into(),
        }
    }

    /// Its place in the queue of `watch`, if that is worth a word.
    pub fn queued(&self) -> String {
        match &self.job {
            Some(job) if job.ignored => "ignored".into(),
            Some(job) if job.state != JobState::Done => job.state.to_string(),
            _ => String::new(),
        }
    }
}
