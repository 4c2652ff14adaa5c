//! Queues each new head of some repositories' pull requests, and works the queue off.

use std::path::Path;

use super::gate::{self, Gate};
use crate::config::{Config, Folders};
use crate::contract::{Passage, Project, PullState, ReviewerStatus, RunId, UserError, Verdict};
use crate::engine::{self, Order, PanelChoice, Selection, Start, Subject, Unconfirmed};
use crate::forge::{self, Forges, Status, Submission};
use crate::redact::Redactor;
use crate::store::{Ending, Job, JobState, Store};
use crate::synthesis::Review;

/// Minutes before each further attempt. After the last, a job waits for a person.
const BACKOFF: [i64; 3] = [1, 5, 30];

pub struct Watcher<'a> {
    pub forges: &'a Forges,
    pub config: &'a Config,
    pub folders: &'a Folders,
    pub cwd: &'a Path,
    pub projects: Vec<Project>,
    pub takes_drafts: bool,
    /// How many of those that are open already are reviewed when a repository is first watched.
    pub backlog: usize,
    pub posts: bool,
    /// Whether it also sets a status, calls the owners and may approve.
    pub is_gate: bool,
    pub panel: PanelChoice,
    pub say: &'a (dyn Fn(&str) + Sync),
}

impl Watcher<'_> {
    pub fn poll(&self, store: &mut Store, project: &Project) -> Result<(), UserError> {
        let mut pulls = self.forges.open_pulls(project)?;
        store.keep_only(project, &pulls.iter().map(|(_, pull)| pull.id.number).collect::<Vec<_>>())?;
        super::inbox::note_ends(self.forges, store, project, &pulls)?;
        pulls.retain(|(_, pull)| self.takes_drafts || !pull.draft);
        pulls.sort_by_key(|(waits, pull)| std::cmp::Reverse((*waits, pull.updated_at)));
        // A repository that has moved answers under its new name, and is watched under the old one.
        pulls.iter_mut().for_each(|(_, pull)| pull.id = project.pull(pull.id.number));
        let is_new = !store.is_watched(project)?;
        let (due, left) = pulls.split_at(if is_new { self.backlog.min(pulls.len()) } else { pulls.len() });
        for (_, pull) in left {
            store.enqueue(pull, JobState::Skipped, Some("it was open before watching began"))?;
        }
        store.set_watched(project)?;
        for (_, pull) in due {
            store.enqueue(pull, JobState::Waiting, None)?;
        }
        if !left.is_empty() {
            (self.say)(&format!(
                "{}: {} more were open already, and wait for a push or `watch retry`",
                project.repository,
                left.len()
            ));
        }
        Ok(())
    }

    /// Works on one job, if one is due. Returns how that ended.
    pub fn work(&self, store: &mut Store) -> Result<Option<JobState>, UserError> {
        let Some(claim) = store.claim(&self.projects)? else { return Ok(None) };
        let (job, delay) = (&claim.job, BACKOFF.get(claim.job.attempts as usize - 1).map(|minutes| minutes * 60_000));
        // It has brought down its worker each time.
        let is_hopeless = job.attempts as usize > BACKOFF.len() + 2;
        let worked = if is_hopeless {
            Err(UserError::new("it was interrupted again and again", "retry it"))
        } else {
            self.review(store, job)
        };
        if let Some(pull) = job.heading.as_ref().filter(|_| self.is_gate && worked.is_err() && delay.is_none()) {
            // The forge may well be why it has failed.
            let _ = self.forges.set_status(
                pull,
                Status::Error,
                "the review has failed again and again; an operator must look",
            );
            store.set_told(job, &gate::subject(pull))?;
        }
        let mut ending = worked.unwrap_or_else(|error| {
            let state = if delay.is_some() { JobState::Waiting } else { JobState::Failed };
            Ending { state, detail: Some(error.to_string()), run: None, delay: delay.unwrap_or(0) }
        });
        ending.detail = ending.detail.map(|detail| Redactor::default().text(&detail).into_inner());
        let state = if ending.state == JobState::Waiting { JobState::Failed } else { ending.state };
        let again = Some(ending.delay / 60_000)
            .filter(|minutes| *minutes > 0)
            .map(|minutes| format!(" (again in {minutes} min)"));
        (self.say)(&format!(
            "{} {state}{}: {}",
            job.pull,
            again.unwrap_or_default(),
            ending.detail.as_deref().unwrap_or_default()
        ));
        let (pull, Job { head, attempts, .. }, run, detail) =
            (job.pull.to_string(), job, ending.run.as_ref().map(RunId::as_str), &ending.detail);
        match ending.state {
            JobState::Failed => tracing::error!(pull, head, attempts, run, detail, "parked"),
            JobState::Waiting => {
                tracing::warn!(pull, head, attempts, detail, retry_in_seconds = ending.delay / 1000, "failed")
            }
            state => tracing::info!(pull, head, attempts, run, detail, "{state}"),
        }
        store.finish(claim, ending)?;
        Ok(Some(state))
    }

    fn review(&self, store: &mut Store, job: &Job) -> Result<Ending, UserError> {
        let subject = match &job.run {
            Some(run) => Subject::Run { id: Some(run.to_string()), resume: true },
            None => {
                let opened = self.forges.open(&job.pull, self.cwd)?;
                if opened.pull.heading.state != PullState::Open {
                    return Ok(Ending {
                        state: JobState::Skipped,
                        detail: Some("it is no longer open".into()),
                        run: None,
                        delay: 0,
                    });
                }
                let (pull, is_new) = (
                    &opened.pull.heading,
                    job.told.as_ref().is_none_or(|told| !told.starts_with(&gate::subject(&opened.pull.heading))),
                );
                if self.is_gate
                    && is_new
                    && self.forges.set_status(pull, Status::Pending, "the panel is at work").is_ok()
                {
                    store.set_told(job, &gate::subject(pull))?;
                }
                Subject::Change {
                    selection: engine::selection_of(opened, Selection::default()),
                    // A reply or a failed post brings a head up again, and settings that have changed since must not make that cost.
                    start: if job.detail.is_some() { Start::OrResumeAny } else { Start::OrResume },
                }
            }
        };
        let (config, folders, panel) =
            (self.config.clone(), self.folders.clone(), PanelChoice { is_gate: self.is_gate, ..self.panel.clone() });
        let review = engine::review(Order {
            subject,
            config,
            folders,
            panel,
            unconfirmed: Unconfirmed::Seat,
            on_screen: false,
        })?;
        let run = review.run.clone().ok_or_else(|| UserError::new("the review did not begin", "retry it"))?;
        let mut detail = format!("{}, in run {run}", review.outcome().decision);
        if self.posts {
            detail += &self.post(store, job, &run)?;
        }
        // To run a reviewer again costs money, so that is left to a person.
        let failure = review.roster.seated().find_map(|seat| match review.roster.status(seat) {
            (ReviewerStatus::Failed | ReviewerStatus::OverBudget, why) => Some(format!("; {}: {}", seat.name, why?)),
            _ => None,
        });
        let state = if failure.is_some() { JobState::Failed } else { JobState::Done };
        Ok(Ending { state, detail: Some(detail + &failure.unwrap_or_default()), run: Some(run), delay: 0 })
    }
    /// Returns what was done, in words.
    fn post(&self, store: &mut Store, job: &Job, run: &RunId) -> Result<String, UserError> {
        let (mut heeded, entry) =
            (Store::open(&self.folders.data)?.for_gate(self.is_gate), store.run(Some(run.as_str()))?);
        let (mut gate, was_approved) = (Ok(None), store.is_approved(entry.series)?);
        // By now the team's latest marks are in, and one of them may stand in the way of an approval.
        let choose = |review: &Review| {
            let judge = || {
                let gate = Gate::of(review, store.review(&entry)?.outcome().decision, &self.config.serve);
                store.set_approved(entry.series, was_approved || gate.approves).map(|()| gate)
            };
            gate = self.is_gate.then(judge).transpose();
            let verdict = match &gate {
                Ok(Some(gate)) if gate.approves => Verdict::Approve,
                // A comment would leave the approval standing.
                Ok(Some(_)) if was_approved => Verdict::RequestChanges,
                _ => Verdict::Comment,
            };
            findings_alone(review, verdict)
        };
        let receipt = engine::post(self.forges, &mut heeded, Some(run.as_str()), choose, false)?;
        if receipt.verdict == Verdict::RequestChanges {
            store.set_approved(entry.series, false)?;
        }
        let mut said = [vec![format!("posted {}", receipt.contents())], receipt.notices].concat();
        if let Some(gate) = gate?.filter(|gate| job.told.as_ref() != Some(&gate.key())) {
            said.extend(gate.tell(self.forges)?);
            store.set_told(job, &gate.key())?;
        }
        Ok(said.iter().map(|words| format!("; {words}")).collect())
    }
}

/// The user may still be writing their own comments.
fn findings_alone(review: &Review, verdict: Verdict) -> Submission {
    let passages = forge::remarks(review).into_iter().map(|remark| remark.passage);
    Submission { verdict, passages: passages.filter(|passage| matches!(passage, Passage::Finding(_))).collect() }
}
