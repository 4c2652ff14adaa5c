//! The life of one handle: load its subject, start what should run, and serve commands until it
//! closes.
//!
//! One loop owns the event log, so nothing in the engine needs a lock. Slow work runs on other
//! threads, and reports back to that loop.

mod commands;
mod history;
mod jobs;
mod proofs;
mod questions;
mod resume;
mod topic;

use std::mem;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{Notify, oneshot};

use super::event_log::EventLog;
use super::fix::{FixJobs, FixUpdate};
use super::gather_context::{self, ContextJob};
use super::history::HistoryRequest;
use super::messages::{Command, NewQuestion, Update, UpdateSender};
use super::options::RunOptions;
use super::panel::AvailableReviewers;
use super::pull::conversation::PullWatcher;
use super::scheduler::{ProofJobResult, Scheduler};
use super::tasks::common::TaskEvent;
use super::{file_watcher, load};
use crate::model::{
    Change, Context, FailureReason, FindingId, ReviewEvent, RunId, TaskId, UserError,
};
use crate::redact::Redacted;
use crate::runtime::{self, Threads};
use crate::store::RelatedRun;

/// How often to check on another process that runs the review, or holds part of its budget.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How long to wait before reloading packs, because an editor saves a file in several steps.
const PACK_RELOAD_DELAY: Duration = Duration::from_millis(150);
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(500);
/// At most this many task events are stored in one transaction.
const MAX_BATCH: usize = 500;

type Result<T = ()> = std::result::Result<T, UserError>;

pub fn serve(
    options: RunOptions,
    commands: UnboundedReceiver<Command>,
    updates: UpdateSender,
) -> Result {
    let (task_event_sender, task_events) = unbounded_channel();
    let mut session = Session::open(options, updates, task_event_sender, &|| {
        commands.is_closed()
    })?;
    let runtime = runtime::start(Threads::Fixed(2))?;
    session.start_reading_history();
    let result = runtime.block_on(session.run(commands, task_events));
    session.end_look();

    // This drops what is left of the tasks, and so kills their processes, before the run's lock is
    // released.
    runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
    if let Some(posting) = session.posting.take()
        && posting.join().is_err()
    {
        tracing::warn!("the thread that posts the review panicked");
    }
    result
}

/// Work that may have to wait for the context, or for the user's consent.
enum Job {
    NewRun,
    /// More work in the current run: records `events`, and then queues `tasks` again.
    Continue {
        tasks: Vec<TaskId>,
        events: Vec<ReviewEvent>,
    },
    Ask(Box<NewQuestion>),
    Prove {
        finding: FindingId,
        wants_new_test: bool,
    },
}

struct Session {
    options: RunOptions,
    log: EventLog,
    updates: UpdateSender,
    /// The change as it was loaded, for the `rules` reviewer and for applying fixes.
    change: Arc<Change>,
    /// The stored run that the handle was opened on.
    stored_run: Option<RunId>,
    related_runs: Vec<RelatedRun>,
    /// The available reviewers. `None` until they are needed, because detecting agents is slow.
    reviewers: Option<AvailableReviewers>,
    awaiting_consent: Option<Job>,
    awaiting_context: Vec<Job>,
    /// Receives the context. Set only while the context is being gathered.
    pending_context: Option<oneshot::Receiver<Redacted<Context>>>,
    /// Set only while this process is running the review.
    scheduler: Option<Scheduler>,
    is_running_elsewhere: bool,
    /// The thread of a post in progress. The session waits for it before it ends.
    posting: Option<JoinHandle<()>>,
    fix_jobs: FixJobs,
    pull_watcher: Option<PullWatcher>,
    /// Leads to the thread that reads the history. Only a session on screen has one.
    history: Option<std::sync::mpsc::Sender<HistoryRequest>>,
    task_events: UnboundedSender<(TaskId, TaskEvent)>,
}

impl Session {
    fn open(
        options: RunOptions,
        updates: UpdateSender,
        task_events: UnboundedSender<(TaskId, TaskEvent)>,
        has_left: &dyn Fn() -> bool,
    ) -> Result<Self> {
        let loaded = load::load(&options, updates.clone(), has_left)?;
        let mut pull_watcher = None;
        if options.on_screen
            && let Some(pull) = loaded.change.info.pull.clone()
        {
            let can_reload = loaded.stored_run.is_none();
            let watcher = PullWatcher::start(&options, loaded.forges, *pull, can_reload, &updates);
            pull_watcher = Some(watcher);
        }
        Ok(Self {
            options,
            log: loaded.log,
            updates,
            change: loaded.change,
            stored_run: loaded.stored_run,
            related_runs: loaded.related_runs,
            reviewers: None,
            awaiting_consent: None,
            awaiting_context: Vec::new(),
            pending_context: None,
            scheduler: None,
            is_running_elsewhere: false,
            posting: None,
            fix_jobs: FixJobs::new(),
            pull_watcher,
            history: None,
            task_events,
        })
    }

    async fn run(
        &mut self,
        mut commands: UnboundedReceiver<Command>,
        mut task_events: UnboundedReceiver<(TaskId, TaskEvent)>,
    ) -> Result {
        let store_changed = Arc::new(Notify::new());
        let notifier = Arc::clone(&store_changed);
        let store_listener = self
            .log
            .store()
            .watch_changes(move || notifier.notify_one());
        self.log.read_annotations()?;
        if let Some(bookmark) = self.log.store().bookmark(self.log.series())? {
            self.updates.send(Update::Bookmark(bookmark));
        }

        // Each watcher works for as long as its variable lives.
        let mut _change_watcher = None;
        if self.options.on_screen && self.stored_run.is_none() {
            _change_watcher =
                file_watcher::watch_change(&self.options, &self.change, &self.updates);
        }
        let pack_folder = self.options.folders.packs();
        let packs_changed = Arc::new(Notify::new());
        let mut _pack_watcher = None;
        if self.options.on_screen && self.options.panel.demo_step.is_none() {
            _pack_watcher = file_watcher::watch_packs(&pack_folder, &packs_changed);
        }

        self.start_or_resume(&commands).await?;
        self.log.read_fix_events()?;
        self.advance()?;
        let has_waiting_job = self.awaiting_consent.is_some() || !self.awaiting_context.is_empty();
        if self.scheduler.is_none() && !has_waiting_job {
            self.updates.send(Update::Idle);
        }

        let mut batch = Vec::new();
        loop {
            let must_poll = store_listener.is_none() || self.waits_for_other_process();
            tokio::select! {
                biased;
                command = commands.recv() => {
                    let Some(command) = command else { break };
                    if let Err(error) = self.handle_command(command).await {
                        self.updates.send(Update::Refused(error));
                    }
                }
                _ = task_events.recv_many(&mut batch, MAX_BATCH) => {
                    self.handle_task_events(mem::take(&mut batch))?;
                }
                result = next_proof_result(&mut self.scheduler) => {
                    if let Some(scheduler) = &mut self.scheduler {
                        scheduler.handle_proof_result(&mut self.log, result)?;
                    }
                }
                Some(update) = self.fix_jobs.updates.recv() => self.pass_on_fix_update(update)?,
                context = receive_context(&mut self.pending_context) => {
                    self.handle_context(context).await?;
                }
                () = packs_changed.notified() => {
                    tokio::time::sleep(PACK_RELOAD_DELAY).await;
                    // The folder may have been replaced.
                    _pack_watcher = file_watcher::watch_packs(&pack_folder, &packs_changed);
                    self.reload_packs().await?;
                }
                () = store_changed.notified() => self.read_other_processes()?,
                () = tokio::time::sleep(POLL_INTERVAL), if must_poll => {
                    self.read_other_processes()?;
                }
            }
            self.advance()?;
        }
        self.shut_down(task_events).await
    }

    /// Stops the running tasks, and stores what they report until they have all ended.
    async fn shut_down(
        &mut self,
        mut task_events: UnboundedReceiver<(TaskId, TaskEvent)>,
    ) -> Result {
        if let Some(scheduler) = &mut self.scheduler {
            scheduler.cancel(&mut self.log, None, FailureReason::Interrupted)?;
        }
        while self
            .scheduler
            .as_ref()
            .is_some_and(Scheduler::has_running_tasks)
        {
            let mut batch = Vec::new();
            task_events.recv_many(&mut batch, MAX_BATCH).await;
            self.handle_task_events(batch)?;
        }
        self.fix_jobs.shut_down();
        while let Ok(update) = self.fix_jobs.updates.try_recv() {
            self.pass_on_fix_update(update)?;
        }
        self.advance()
    }

    /// Sends the answer of a fix's job, after the events that the job has stored.
    fn pass_on_fix_update(&mut self, update: FixUpdate) -> Result {
        if !matches!(update, FixUpdate::Activity(_) | FixUpdate::Planned(_)) {
            self.log.read_fix_events()?;
            self.log.publish()?;
        }
        self.updates.send(Update::Fix(update));
        Ok(())
    }

    /// Whether the change is a pull request whose threads could not be read.
    fn lacks_forge_threads(&self) -> bool {
        let pull = self.change.info.pull.as_ref();
        pull.is_some_and(|pull| pull.lacks_details)
    }

    fn waits_for_other_process(&self) -> bool {
        let scheduler = self.scheduler.as_ref();
        self.is_running_elsewhere
            || self.log.review().fixes.running().is_some()
            || scheduler.is_some_and(Scheduler::is_waiting_for_budget)
    }

    /// Gathers the context on a thread of its own, so that commands are still served.
    fn request_context(&mut self) {
        if self.pending_context.is_some() {
            return;
        }
        let job = ContextJob::new(&self.options, &self.log);
        let (sender, receiver) = oneshot::channel();
        std::thread::spawn(move || {
            if sender.send(job.run()).is_err() {
                tracing::debug!("the session ended before its context was ready");
            }
        });
        self.pending_context = Some(receiver);
    }

    async fn handle_context(&mut self, context: Redacted<Context>) -> Result {
        let context = Arc::new(context);
        self.updates.send(Update::Context(Arc::clone(&context)));
        self.log.set_context(context);
        self.pending_context = None;

        for job in mem::take(&mut self.awaiting_context) {
            if let Job::Ask(question) = job {
                self.ask(question).await;
                continue;
            }
            if let Job::Prove {
                finding,
                wants_new_test,
            } = job
            {
                self.prove(finding, wants_new_test).await;
                continue;
            }
            // The cockpit can still show its run if further work on it fails to start.
            let is_error_fatal = matches!(job, Job::NewRun) || !self.options.on_screen;
            if let Err(error) = self.submit(job).await {
                if is_error_fatal {
                    return Err(error);
                }
                self.updates.send(Update::Refused(error));
            }
        }
        Ok(())
    }

    fn handle_task_events(&mut self, batch: Vec<(TaskId, TaskEvent)>) -> Result {
        match &mut self.scheduler {
            Some(scheduler) => scheduler.handle_task_events(&mut self.log, batch),
            None => Ok(()),
        }
    }

    /// Starts what can start, and ends the run once nothing is left.
    fn advance(&mut self) -> Result {
        let Some(scheduler) = &mut self.scheduler else {
            return Ok(());
        };
        scheduler.advance(&mut self.log)?;
        for (finding, result) in scheduler.take_ended_requests(self.log.review()) {
            self.updates.send(Update::ProofEnded(finding, result));
        }
        if scheduler.is_busy() {
            return Ok(());
        }
        let is_ending = !scheduler.has_finished();
        if is_ending {
            scheduler.finish(&mut self.log)?;
            self.log.import_team_marks()?;
        }
        // An optional task may outlast the review. What it stores clears the saved decision, so
        // that is published again at its end.
        let is_over = !scheduler.has_running_tasks();
        if is_ending || is_over {
            self.log.publish()?;
        }
        if is_over {
            self.scheduler = None;
        }
        if is_ending {
            self.updates.send(Update::Idle);
        }
        Ok(())
    }

    /// Applies what other processes have stored.
    fn read_other_processes(&mut self) -> Result {
        if self.scheduler.is_none()
            && let Some(run) = self.log.review().run.clone()
        {
            self.is_running_elsewhere = self.log.read_events(&run)?;
        }
        self.log.read_fix_events()?;
        Ok(self.log.read_annotations()?)
    }
}

/// Waits for the context that is being gathered, or forever if none is.
async fn receive_context(
    pending: &mut Option<oneshot::Receiver<Redacted<Context>>>,
) -> Redacted<Context> {
    let Some(receiver) = pending else {
        return std::future::pending().await;
    };
    match receiver.await {
        Ok(context) => context,
        // The thread has panicked.
        Err(_) => gather_context::unavailable("this is a bug"),
    }
}

/// Waits until a test has run, or forever if none is running.
async fn next_proof_result(scheduler: &mut Option<Scheduler>) -> ProofJobResult {
    match scheduler {
        Some(scheduler) => scheduler.next_proof_result().await,
        None => std::future::pending().await,
    }
}

fn running_elsewhere() -> UserError {
    UserError::new(
        "another process is running this review",
        "wait for it, or stop it there",
    )
}
