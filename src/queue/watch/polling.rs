//! Finds the pull requests that need a sync, without relying on webhooks: deliveries get lost, and
//! some changes have none.
//!
//! While nothing happens, the number of requests does not grow with the pull requests, apart from
//! paging and from reading the reactions to our comments.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Watcher, admission, summary_to_store};
use crate::forge;
use crate::model::{Project, Pull, PullSummary, UserError};
use crate::queue::inbox::record_closed_pulls;
use crate::store::{Job, JobState, Store, Urgency, WatchMode};

/// How many jobs that depend on someone's write access are synced in each poll. No event announces
/// that a person has lost access, so this has to be checked periodically.
const MAX_SPOT_CHECKS: usize = 2;

/// Polls one project, and remembers what it has seen there.
pub struct Poller<'a> {
    watcher: &'a Watcher<'a>,
    pub project: &'a Project,
    has_polled: bool,
    /// For each pull request, the merge base that was last checked, and the commit that its target
    /// was at.
    checked_bases: HashMap<u32, (String, String)>,
    newest_pipeline: Option<u64>,
}

impl<'a> Poller<'a> {
    pub fn for_each_project(watcher: &'a Watcher<'a>) -> Vec<Self> {
        let poller = |project| Self {
            watcher,
            project,
            has_polled: false,
            checked_bases: HashMap::new(),
            newest_pipeline: None,
        };
        watcher.projects.iter().map(poller).collect()
    }

    /// Requests a sync of each pull request that has changed, or is due for a routine one.
    pub fn poll(&mut self, store: &mut Store) -> Result<(), UserError> {
        let listed = self.watcher.forges.list_open(self.project)?;
        if !store.is_watched(self.project)? {
            self.skip_backlog(store, &listed)?;
        }
        let jobs = store.jobs_of(self.project)?;
        self.request_syncs(store, &changed_pulls(&listed, &jobs), Urgency::Urgent)?;
        self.request_syncs(store, &self.due_for_routine_sync(&jobs), Urgency::Routine)?;
        self.has_polled = true;
        record_closed_pulls(self.watcher.forges, store, self.project, &listed)?;
        store.forget_unused_statuses()?;
        // Answers are polled even if this fails.
        let branches = self.poll_branches_and_pipelines(store);
        self.poll_answers(store, &jobs)?;
        branches
    }

    /// Requests a sync of each pull request that has a new pipeline or a new merge base. This part
    /// of a poll also runs by itself, after a webhook for a push or a pipeline.
    pub fn poll_branches_and_pipelines(&mut self, store: &mut Store) -> Result<(), UserError> {
        if self.watcher.mode != WatchMode::Gate {
            return Ok(());
        }
        let mut jobs = store.jobs_of(self.project)?;
        jobs.retain(|job| !job.record.is_closed);
        let with_new_pipeline = self.with_new_pipeline(&jobs)?;
        self.request_syncs(store, &with_new_pipeline, Urgency::Urgent)?;
        let with_new_base = self.with_new_base(&jobs)?;
        self.request_syncs(store, &with_new_base, Urgency::Urgent)
    }

    fn request_syncs(
        &self,
        store: &mut Store,
        numbers: &[u32],
        urgency: Urgency,
    ) -> Result<(), UserError> {
        if !numbers.is_empty() {
            store.update_jobs(self.project, numbers, |job| job.request_sync(urgency))?;
        }
        Ok(())
    }

    /// Marks most pull requests as backlog when a repository is first watched. Only a few are
    /// reviewed: those that wait for the user's review, and then the most recently updated.
    fn skip_backlog(&self, store: &mut Store, listed: &[PullSummary]) -> Result<(), UserError> {
        let Watcher {
            forges,
            config,
            reviews_drafts,
            backlog,
            ..
        } = self.watcher;
        let delivered: HashSet<u32> = store
            .jobs_of(self.project)?
            .iter()
            .map(|job| job.pull.number)
            .collect();
        let mut candidates = forges.flag_review_requests(self.project, listed.to_vec())?;
        candidates.retain(|(_, pull)| {
            (*reviews_drafts || !pull.draft)
                && admission::check_filters(&config.queue, pull).is_none()
        });
        candidates.sort_by_key(|(waits_for_me, pull)| Reverse((*waits_for_me, pull.updated_at)));
        let mut skipped: HashMap<u32, &PullSummary> = candidates
            .iter()
            .skip(*backlog)
            .map(|(_, pull)| (pull.id.number, pull))
            .collect();
        skipped.retain(|number, _| !delivered.contains(number));
        store.update_jobs(
            self.project,
            &Vec::from_iter(skipped.keys().copied()),
            |job| {
                job.update_heading(&summary_to_store(&job.pull, skipped[&job.pull.number]));
                job.record.is_backlog = true;
                job.request_sync(Urgency::Routine);
            },
        )?;
        Ok(())
    }

    /// The jobs to sync although nothing is known to have changed.
    fn due_for_routine_sync(&self, jobs: &[Job]) -> Vec<u32> {
        let mode = self.watcher.mode;
        let mut idle: Vec<&Job> = jobs
            .iter()
            .filter(|job| !job.record.is_closed && job.sync_due_at.is_none())
            .collect();
        // After a restart, the settings may have changed.
        // A job is also due if it was last synced in a mode that does less than the current one.
        let is_due = |job: &&Job| {
            job.record.synced_in_mode < Some(mode)
                || (!self.has_polled && (mode == WatchMode::Gate || job.state == JobState::Skipped))
        };
        let mut due: Vec<u32> = idle
            .iter()
            .copied()
            .filter(is_due)
            .map(|job| job.pull.number)
            .collect();
        if mode == WatchMode::Gate {
            idle.retain(|job| job.record.revision.depends_on_people);
            idle.sort_by_key(|job| job.record.synced_at);
            due.extend(idle.iter().take(MAX_SPOT_CHECKS).map(|job| job.pull.number));
        }
        due
    }

    /// Requests a sync where the answers to our comments have changed. GitHub sends no webhook for
    /// a reaction, and does not count one as an update of the pull request.
    fn poll_answers(&self, store: &mut Store, jobs: &[Job]) -> Result<(), UserError> {
        if self.watcher.mode < WatchMode::Post {
            return Ok(());
        }
        for job in jobs {
            let (Some(known), Some(summary)) = (&job.record.answers, &job.heading) else {
                continue;
            };
            if job.record.is_closed || job.run.is_none() || job.sync_due_at.is_some() {
                continue;
            }
            let pull =
                Pull::without_details(summary.clone(), String::new(), String::new(), String::new());
            let needs_sync = match self.watcher.forges.with_threads(pull) {
                Ok(pull) => forge::hash_team_answers(&pull.threads).unwrap_or_default() != *known,
                Err(error) if error.is_transient() => return Err(error.into()),
                // The sync will report why it cannot be read.
                Err(_) => true,
            };
            if needs_sync {
                self.request_syncs(store, &[job.pull.number], Urgency::Urgent)?;
            }
        }
        Ok(())
    }

    /// The jobs for which a pipeline has started since the last poll.
    fn with_new_pipeline(&mut self, jobs: &[Job]) -> Result<Vec<u32>, UserError> {
        let mut pipelines = self.watcher.forges.recent_pipelines(self.project)?;
        pipelines.retain(|pipeline| Some(pipeline.id) > self.newest_pipeline);
        if let Some(newest) = pipelines.iter().map(|pipeline| pipeline.id).max() {
            self.newest_pipeline = Some(newest);
        }
        let has_new_pipeline = |job: &&Job| {
            pipelines
                .iter()
                .any(|pipeline| pipeline.belongs_to(job.pull.number, &job.head))
        };
        Ok(jobs
            .iter()
            .filter(has_new_pipeline)
            .map(|job| job.pull.number)
            .collect())
    }

    /// The jobs whose target branch has moved in a way that changes their diff. One fetch serves
    /// all of them.
    fn with_new_base(&mut self, jobs: &[Job]) -> Result<Vec<u32>, UserError> {
        let reviewed: Vec<(&Job, &String)> = jobs
            .iter()
            .filter_map(|job| Some((job, job.record.revision.base.as_ref()?)))
            .collect();
        let targets: BTreeSet<&str> = reviewed
            .iter()
            .map(|(job, _)| job.target.as_str())
            .collect();
        if targets.is_empty() {
            return Ok(Vec::new());
        }
        let (clone, tips) = self.watcher.forges.fetch_branches(self.project, &targets)?;
        let mut checked = HashMap::new();
        let mut moved = Vec::new();
        for (job, base) in reviewed {
            let Some(tip) = tips.get(&job.target) else {
                continue;
            };
            let pair = (base.clone(), tip.clone());
            let is_checked = self.checked_bases.get(&job.pull.number) == Some(&pair);
            let has_same_base = || {
                clone.reliable_merge_base(&job.head, tip).as_ref() == Some(base)
                    && !clone.has_several_merge_bases(&job.head, tip)
            };
            if !is_checked && !has_same_base() {
                moved.push(job.pull.number);
            }
            checked.insert(job.pull.number, pair);
        }
        self.checked_bases = checked;
        Ok(moved)
    }
}

/// The pull requests that are new, have changed, or are no longer open.
fn changed_pulls(listed: &[PullSummary], jobs: &[Job]) -> Vec<u32> {
    let mut unlisted: HashMap<u32, &Job> = jobs.iter().map(|job| (job.pull.number, job)).collect();
    let mut changed = Vec::new();
    for pull in listed {
        let job = unlisted
            .remove(&pull.id.number)
            .filter(|job| !job.record.is_closed);
        let is_known = job
            .and_then(|job| job.heading.as_ref())
            .is_some_and(|known| {
                known.is_same_change(pull)
                    && known.draft == pull.draft
                    && known.labels == pull.labels
                    && known.updated_at >= pull.updated_at
            });
        if !is_known {
            changed.push(pull.id.number);
        }
    }
    for job in unlisted.into_values() {
        // An ignored job stays in the queue after its pull request is closed.
        if !(job.record.is_closed && job.ignored) {
            changed.push(job.pull.number);
        }
    }
    changed
}
