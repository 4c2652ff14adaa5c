//! Has the panel review a patch as a further revision of the change.
//!
//! This is a usual run, with its cache, rechecks and debates, on a draft log. So it leaves nothing
//! in the series but its cost, and the results that a later review of the same hunks can reuse.
//! Each trial follows the findings of the one before it, so that a finding on the patch does not go
//! away only because nobody reports it a second time.

use std::cell::LazyCell;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::context::{FixContext, gather_context};
use super::plan::with_author;
use super::results::reported_again_by;
use super::stop::Halt;
use crate::change::{ChangedFileReader, patched_files, with_patch};
use crate::config::{ProofMode, ProofTable};
use crate::engine::carry_over::follow_findings;
use crate::engine::event_log::{Draft, EventLog};
use crate::engine::messages::{Update, UpdateSender};
use crate::engine::options::RunOptions;
use crate::engine::panel::{AvailableReviewers, Panel};
use crate::engine::scheduler::Scheduler;
use crate::model::{
    CarriedStatus, Change, CheckedPatch, FailureReason, FileDiff, FindingFixStatus, FindingId,
    FixCost, Panelist, ReviewEvent, RunId, Side, StoredEvent, TaskId, UserError,
};
use crate::redact::{Redacted, Redactor};
use crate::review::{Ancestry, EarlierRun, OriginalSource, Relation, Review, StoredRuns};
use crate::store::{RunLock, SeriesId, Store, StoreError};

/// How often to look whether another process has freed the budget.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const MAX_BATCH: usize = 500;

/// The reviews of one fix's patches.
pub struct Trials {
    fix: RunId,
    lock: Arc<RunLock>,
    fixer: Panelist,
    finished: Vec<FinishedTrial>,
}

struct FinishedTrial {
    run: RunId,
    change: Arc<Redacted<Change>>,
    events: Vec<StoredEvent>,
}

impl Trials {
    pub fn new(fix: RunId, lock: Arc<RunLock>, fixer: Panelist) -> Self {
        Self {
            fix,
            lock,
            fixer,
            finished: Vec::new(),
        }
    }

    /// Reviews the patch of `checked`, with the `replays` of the reproductions on it.
    pub async fn review(
        &mut self,
        context: &mut FixContext,
        checked: &CheckedPatch,
        replays: Vec<ReviewEvent>,
        first_task: TaskId,
        cost: &mut FixCost,
    ) -> Result<Review, Halt> {
        let options = trial_options(&context.options);
        let (updates, shown) = UpdateSender::channel();
        let change = Arc::new(self.patched_change(context, checked)?);
        let mut log = draft_log(context, &change, updates)?.into_draft(first_task);
        let reviewers = AvailableReviewers::discover(&options, &log, &change).await?;
        gather_context(&options, &mut log, &context.stop).await?;

        let unpatched = context.log.review();
        let cross_model = options.config.review.cross_model;
        let panel = Panel::for_patch(reviewers, cross_model, unpatched, log.review());
        panel.load_cached_results(&mut log)?;
        // This may drop cached results, so it comes before the reviews are planned.
        let carried = self.carry_findings(context, &mut log, &panel, checked)?;

        let run = RunId::from(format!("{}-{}", self.fix, checked.round));
        let mut events = vec![ReviewEvent::ReviewStarted {
            run: run.clone(),
            policy: options.config.policy(),
            scripted: unpatched.scripted,
        }];
        events.extend(panel.plan_reviews(&log));
        events.extend(carried);
        events.extend(replays);
        log.create_run(&run, "", events)?;

        let ended = self
            .run_tasks(context, &options, &mut log, panel, shown)
            .await;
        let change = Arc::clone(log.change());
        let (review, draft) = log.into_review_and_draft();
        for stored in &draft.events {
            if let ReviewEvent::Usage {
                usage,
                charged_tokens,
                ..
            } = stored.event
            {
                cost.add_call(usage, charged_tokens);
            }
        }
        ended?;

        let Draft {
            events,
            mut results,
        } = draft;
        // A finding of this review is in no store, so whoever reused its hunk would not see it.
        results.retain(|(_, result)| {
            let is_fixed = |id| {
                review.findings.get(id).is_some_and(|it| {
                    it.is_fixed() && reported_again_by(it, context.log.review(), &review).is_empty()
                })
            };
            result.findings.iter().all(is_fixed)
        });
        for (_, result) in &mut results {
            result.run = context.run.clone();
        }
        context.log.save_cached_results(results)?;
        self.finished.push(FinishedTrial {
            run,
            change,
            events,
        });
        Ok(review)
    }

    /// The change with the patch applied. Its patched files are not redacted.
    fn patched_change(
        &self,
        context: &FixContext,
        checked: &CheckedPatch,
    ) -> Result<Change, UserError> {
        let files = patched_files(&context.change, context.log.redactor(), &checked.patch)?;
        let repo = context.repository()?;
        let mut change = with_patch(&repo, &context.change, &checked.patch, &files)?;
        change.info = with_author(&change.info, &self.fixer);
        // The name of the series may have been redacted.
        change
            .info
            .series
            .clone_from(&context.log.change().info.series);
        Ok(change)
    }

    /// The events that bring in the findings of the last trial, or else those of the run.
    fn carry_findings(
        &self,
        context: &FixContext,
        log: &mut EventLog,
        panel: &Panel,
        checked: &CheckedPatch,
    ) -> Result<Vec<ReviewEvent>, StoreError> {
        let runs = EarlierReviews {
            store: context.log.store(),
            series: context.log.series(),
            trials: &self.finished,
        };
        let last_run = self.finished.last().map_or(&context.run, |it| &it.run);
        let last = runs.stored_review(last_run)?.findings;
        let valid = last.raw_findings.iter().map(|raw| raw.id.clone());
        let invalid = last.rejected.iter().map(|rejection| rejection.id.clone());
        let ancestry = Ancestry {
            runs: vec![EarlierRun {
                run: last_run.clone(),
                relation: Relation::SameSeries,
                sources: valid.chain(invalid).collect(),
            }],
            baseline: Some(last_run.clone()),
            latest: None,
        };
        let mut events = follow_findings(log, &ancestry, &runs, &panel.reviewers.packs)?.events;
        log.cached_results_mut().drop_incomplete(&events);

        let unpatched = context.log.review();
        for check in &checked.findings {
            if check.status == FindingFixStatus::Unconfirmed
                && let Some(accepted) = unpatched.findings.get(&check.finding)
            {
                ask_for_recheck(&mut events, &accepted.source_ids());
            }
        }
        Ok(events)
    }

    /// Runs the tasks of the trial to their end. After a stop it still waits for them, so that
    /// their calls are charged.
    async fn run_tasks(
        &self,
        context: &FixContext,
        options: &RunOptions,
        log: &mut EventLog,
        panel: Panel,
        mut shown: UnboundedReceiver<Update>,
    ) -> Result<(), Halt> {
        context.stop.check().await?;
        let (sender, mut task_events) = unbounded_channel();
        let lock = Arc::clone(&self.lock);
        let mut scheduler = Scheduler::new(log, &self.fix, lock, panel.reviewers, options, sender)?;
        let mut is_stopped = false;
        loop {
            scheduler.advance(log)?;
            if !scheduler.is_busy() && !scheduler.has_running_tasks() {
                break;
            }
            let mut batch = Vec::new();
            tokio::select! {
                () = context.stop.wait(), if !is_stopped => {
                    is_stopped = true;
                    scheduler.cancel(log, None, FailureReason::Interrupted)?;
                }
                _ = task_events.recv_many(&mut batch, MAX_BATCH) => {
                    scheduler.handle_task_events(log, batch)?;
                }
                () = tokio::time::sleep(POLL_INTERVAL), if scheduler.is_waiting_for_budget() => {}
            }
            while let Ok(update) = shown.try_recv() {
                if let Update::Activity {
                    reviewer,
                    text: Some(text),
                } = update
                {
                    context.show_activity(format!("{reviewer}: {text}"));
                }
            }
        }
        if is_stopped {
            return Err(Halt::Stopped);
        }
        Ok(scheduler.finish(log)?)
    }
}

/// A trial asks for no summary, and runs no code: the fix has run the reproductions itself.
fn trial_options(options: &RunOptions) -> RunOptions {
    let mut options = options.clone();
    options.on_screen = false;
    options.panel.ignore_cache = false;
    options.panel.prove = false;
    options.config.proof = ProofTable {
        mode: Some(ProofMode::Off),
        ..ProofTable::default()
    };
    options
}

fn draft_log(
    context: &FixContext,
    change: &Change,
    updates: UpdateSender,
) -> Result<EventLog, StoreError> {
    let redactor: Redactor = context.log.redactor().also_hiding_secrets_of(&change.files);
    let texts = LazyCell::new(|| ChangedFileReader::open(&change.info));
    let old_text = |file: &FileDiff| Some(texts.read(file, Side::Old)?.text.to_string());
    let redacted = redactor.change_in_context(change, old_text)?;
    let store = Store::open(&context.options.folders.data)?;
    EventLog::new(store, redacted, redactor, updates)
}

/// Has a finding checked again even if its own lines are as they were, since its cause may have
/// been elsewhere.
fn ask_for_recheck(events: &mut [ReviewEvent], sources: &[FindingId]) {
    for event in events {
        if let ReviewEvent::FindingCarried {
            finding,
            carry_info,
        } = event
            && sources.contains(&finding.id)
            && carry_info.status == CarriedStatus::StillPresent
        {
            carry_info.status = CarriedStatus::NeedsRecheck;
        }
    }
}

/// The stored runs, and the trials of this fix.
struct EarlierReviews<'a> {
    store: &'a Store,
    series: SeriesId,
    trials: &'a [FinishedTrial],
}

impl EarlierReviews<'_> {
    fn trial(&self, run: &RunId) -> Option<&FinishedTrial> {
        self.trials.iter().find(|trial| trial.run == *run)
    }
}

impl StoredRuns for EarlierReviews<'_> {
    type Error = StoreError;

    fn stored_review(&self, run: &RunId) -> Result<Review, StoreError> {
        let Some(trial) = self.trial(run) else {
            return self.store.stored_review(run);
        };
        let mut review = Review::from_change(&trial.change);
        review.apply_all(&trial.events);
        for stored in self.store.annotations(self.series, 0)? {
            review.annotate(&stored);
        }
        Ok(review)
    }

    fn stored_change(&self, run: &RunId) -> Result<Change, StoreError> {
        match self.trial(run) {
            Some(trial) => Ok(Change::clone(&trial.change)),
            None => self.store.stored_change(run),
        }
    }

    fn original_source(&self, source: &FindingId) -> Result<Option<OriginalSource>, StoreError> {
        for trial in self.trials {
            for stored in &trial.events {
                if let ReviewEvent::FindingEmitted { finding }
                | ReviewEvent::FindingRevised { finding, .. } = &stored.event
                    && finding.id == *source
                {
                    let mut change = Change::clone(&trial.change);
                    let path = &finding.details.place.path;
                    change.files.retain(|file| file.path == *path);
                    return Ok(Some(OriginalSource {
                        finding: Arc::clone(finding),
                        run: trial.run.clone(),
                        started_at: stored.at,
                        change,
                    }));
                }
            }
        }
        self.store.original_source(source)
    }
}
