//! Finds the pull requests that need a look, without being told: deliveries get lost, and some
//! changes have none.
//!
//! While nothing happens, the number of requests does not grow with the pull requests, apart from
//! paging and from reading the reactions to our comments.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Watcher, admission, heading_to_store};
use crate::forge;
use crate::model::{Project, Pull, PullHeading, UserError};
use crate::store::{Duty, Job, JobState, Store, Urgency};

/// Nothing announces that someone has lost write access. So each poll looks at a few of the jobs
/// that depend on that.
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

    pub fn poll(&mut self, store: &mut Store) -> Result<(), UserError> {
        let listed = self.watcher.forges.list_open(self.project)?;
        if !store.is_watched(self.project)? {
            self.set_backlog_aside(store, &listed)?;
        }
        let jobs = store.jobs_of(self.project)?;
        self.ask_for_looks(store, &changed(&listed, &jobs), Urgency::Urgent)?;
        self.ask_for_looks(store, &self.due_for_routine_look(&jobs), Urgency::Routine)?;
        self.has_polled = true;
        crate::queue::inbox::note_ends(self.watcher.forges, store, self.project, &listed)?;
        store.forget_unused_statuses()?;
        let branches = self.poll_branches_and_pipelines(store);
        self.poll_answers(store, &jobs)?;
        branches
    }

    /// The part of a poll that a push to any branch, or a new pipeline, calls for.
    pub fn poll_branches_and_pipelines(&mut self, store: &mut Store) -> Result<(), UserError> {
        if self.watcher.duty != Duty::Gate {
            return Ok(());
        }
        let mut jobs = store.jobs_of(self.project)?;
        jobs.retain(|job| !job.record.is_closed);
        let with_new_pipeline = self.with_new_pipeline(&jobs)?;
        self.ask_for_looks(store, &with_new_pipeline, Urgency::Urgent)?;
        let with_new_base = self.with_new_base(&jobs)?;
        self.ask_for_looks(store, &with_new_base, Urgency::Urgent)
    }

    fn ask_for_looks(
        &self,
        store: &mut Store,
        numbers: &[u32],
        urgency: Urgency,
    ) -> Result<(), UserError> {
        if !numbers.is_empty() {
            store.update_jobs(self.project, numbers, |job| job.ask_for_look(urgency))?;
        }
        Ok(())
    }

    /// Of those that are open when a repository is first watched, only a few are reviewed: the ones
    /// that wait for the user's review, and then the latest.
    fn set_backlog_aside(
        &self,
        store: &mut Store,
        listed: &[PullHeading],
    ) -> Result<(), UserError> {
        let Watcher {
            forges,
            config,
            takes_drafts,
            backlog,
            ..
        } = self.watcher;
        let delivered: HashSet<u32> = store
            .jobs_of(self.project)?
            .iter()
            .map(|job| job.pull.number)
            .collect();
        let mut candidates = forges.with_whether_waiting(self.project, listed.to_vec())?;
        candidates.retain(|(_, pull)| {
            (*takes_drafts || !pull.draft) && admission::filter(&config.queue, pull).is_none()
        });
        candidates.sort_by_key(|(waits, pull)| Reverse((*waits, pull.updated_at)));
        let mut rest: HashMap<u32, &PullHeading> = candidates
            .iter()
            .skip(*backlog)
            .map(|(_, pull)| (pull.id.number, pull))
            .collect();
        rest.retain(|number, _| !delivered.contains(number));
        store.update_jobs(self.project, &Vec::from_iter(rest.keys().copied()), |job| {
            job.take_heading(&heading_to_store(&job.pull, rest[&job.pull.number]));
            job.record.is_backlog = true;
            job.ask_for_look(Urgency::Routine);
        })?;
        Ok(())
    }

    fn due_for_routine_look(&self, jobs: &[Job]) -> Vec<u32> {
        let duty = self.watcher.duty;
        let mut idle: Vec<&Job> = jobs
            .iter()
            .filter(|job| !job.record.is_closed && job.look_due_at.is_none())
            .collect();
        // After a start, the settings may be others than before.
        let is_due = |job: &&Job| {
            job.record.looked_as < Some(duty)
                || !self.has_polled && (duty == Duty::Gate || job.state == JobState::Skipped)
        };
        let mut due: Vec<u32> = idle
            .iter()
            .copied()
            .filter(is_due)
            .map(|job| job.pull.number)
            .collect();
        if duty == Duty::Gate {
            idle.retain(|job| job.record.revision.depends_on_people);
            idle.sort_by_key(|job| job.record.looked_at);
            due.extend(idle.iter().take(MAX_SPOT_CHECKS).map(|job| job.pull.number));
        }
        due
    }

    /// A reaction has no delivery on GitHub, and does not count as an update of its pull request.
    fn poll_answers(&self, store: &mut Store, jobs: &[Job]) -> Result<(), UserError> {
        if self.watcher.duty < Duty::Post {
            return Ok(());
        }
        for job in jobs {
            let (Some(known), Some(heading)) = (&job.record.answers, &job.heading) else {
                continue;
            };
            if job.record.is_closed || job.run.is_none() || job.look_due_at.is_some() {
                continue;
            }
            let pull = Pull::bare(heading.clone(), String::new(), String::new(), String::new());
            match self.watcher.forges.with_threads(pull) {
                Ok(pull)
                    if forge::digest_of_answers(&pull.threads).unwrap_or_default() == *known => {}
                Err(error) if error.may_pass() => return Err(error.into()),
                // If it cannot be read, the look will say why.
                Ok(_) | Err(_) => self.ask_for_looks(store, &[job.pull.number], Urgency::Urgent)?,
            }
        }
        Ok(())
    }

    fn with_new_pipeline(&mut self, jobs: &[Job]) -> Result<Vec<u32>, UserError> {
        let mut pipelines = self.watcher.forges.recent_pipelines(self.project)?;
        pipelines.retain(|pipeline| Some(pipeline.id) > self.newest_pipeline);
        self.newest_pipeline = self
            .newest_pipeline
            .max(pipelines.iter().map(|pipeline| pipeline.id).max());
        let has_one = |job: &&Job| {
            pipelines
                .iter()
                .any(|pipeline| pipeline.is_of(job.pull.number, &job.head))
        };
        Ok(jobs
            .iter()
            .filter(has_one)
            .map(|job| job.pull.number)
            .collect())
    }

    /// Those whose target branch has moved so that their diff is another. One fetch tells for all
    /// of them.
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
                clone.sure_merge_base(&job.head, tip).as_ref() == Some(base)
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
fn changed(listed: &[PullHeading], jobs: &[Job]) -> Vec<u32> {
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
    changed.extend(
        unlisted
            .into_values()
            .filter(|job| !(job.record.is_closed && job.ignored))
            .map(|job| job.pull.number),
    );
    changed
}
