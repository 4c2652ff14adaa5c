//! The life of one handle: open the subject, start what should run, and serve commands until it
//! closes.

mod commands;
mod jobs;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{Notify, oneshot};

use super::journal::Journal;
use super::lineup::Lineup;
use super::panel::{further_tasks, late_bots, panel_warning, seat_panel};
use super::runner::Runner;
use super::task::{News, log_name};
use super::{
    Command, Order, Rewrite, Start, Subject, Unconfirmed, Update, briefing, consent, inheritance,
    lookout, opening, pull,
};
use crate::model::*;
use crate::prompt;
use crate::redact::Redacted;
use crate::review::{INTERRUPTED, Task, TaskState};
use crate::store::{RunLock, Scope, Store};

/// How often to look whether another process is still alive, which runs the review or holds part of
/// its budget.
const PULSE: Duration = Duration::from_secs(1);
/// An editor saves a file in several steps.
const SETTLING: Duration = Duration::from_millis(150);
const LOG_BYTES: u64 = 200_000;

type Result<T = ()> = std::result::Result<T, UserError>;

pub fn serve(
    order: Order,
    commands: UnboundedReceiver<Command>,
    updates: UnboundedSender<Update>,
) -> Result {
    let (mut session, news) = Session::open(order, updates)?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build();
    let runtime = runtime.map_err(|error| {
        UserError::new(
            format!("cannot start: {error}"),
            "check the limits on threads and open files",
        )
    })?;
    let served = runtime.block_on(session.serve(commands, news));
    // This drops what is left of the tasks, and so ends their processes, before the run's lock
    // goes.
    runtime.shutdown_timeout(Duration::from_millis(500));
    let _ = session.posting.take().map(std::thread::JoinHandle::join);
    served
}

/// Work that may have to wait for the user's consent.
enum Job {
    NewRun,
    /// Queues tasks again, after the other events.
    Again(Vec<TaskId>, Vec<ReviewEvent>),
}

struct Session {
    order: Order,
    journal: Journal,
    /// As it was loaded, for the `rules` reviewer.
    change: Arc<Change>,
    /// The stored run that the handle was opened on.
    stored: Option<RunId>,
    lineup: Option<Lineup>,
    proposed: Option<Job>,
    /// The context while it is being gathered, and the jobs that wait for it.
    gathering: Option<oneshot::Receiver<Redacted<Context>>>,
    waiting: Vec<Job>,
    /// Present while this process runs the review.
    runner: Option<Runner>,
    is_run_elsewhere: bool,
    /// A post that is on its way is waited for at the end.
    posting: Option<std::thread::JoinHandle<()>>,
    news: UnboundedSender<(TaskId, News)>,
}

impl Session {
    fn open(
        order: Order,
        updates: UnboundedSender<Update>,
    ) -> Result<(Self, UnboundedReceiver<(TaskId, News)>)> {
        let (
            opening::Opened {
                journal,
                change,
                stored,
            },
            (news, inbox),
        ) = (opening::open(&order, updates)?, unbounded_channel());
        Ok((
            Self {
                order,
                journal,
                change,
                stored,
                lineup: None,
                proposed: None,
                gathering: None,
                waiting: Vec::new(),
                runner: None,
                is_run_elsewhere: false,
                posting: None,
                news,
            },
            inbox,
        ))
    }

    async fn serve(
        &mut self,
        mut commands: UnboundedReceiver<Command>,
        mut news: UnboundedReceiver<(TaskId, News)>,
    ) -> Result {
        let bell = Arc::new(Notify::new());
        let rung = Arc::clone(&bell);
        let listener = self.journal.store.listen(move || rung.notify_one());
        self.journal.read_annotations()?;
        self.journal
            .store
            .bookmark(self.journal.series)?
            .into_iter()
            .for_each(|place| self.journal.tell(Update::Bookmark(place)));
        let is_followed = self.order.on_screen && self.stored.is_none();
        let _lookout = is_followed
            .then(|| pull::watch_for_push(&self.order, &self.change.info, &self.journal.updates));
        let edited = Arc::new(Notify::new());
        let _edits = is_followed
            .then(|| lookout::watch_change(&self.order, &self.change, &self.journal.updates));

        let is_at_work = self.order.on_screen && self.order.panel.scripted.is_none();
        let packs = self.order.folders.packs();
        let mut _packs = is_at_work.then(|| lookout::watch_packs(&packs, &edited));
        self.begin(&commands).await?;
        self.advance()?;
        if self.runner.is_none() && self.proposed.is_none() && self.waiting.is_empty() {
            self.journal.tell(Update::Idle);
        }
        let mut burst = Vec::new();
        loop {
            let depends_on_others = self.is_run_elsewhere
                || self.runner.as_ref().is_some_and(|runner| runner.is_waiting);
            tokio::select! {
                biased;
                command = commands.recv() => match command {
                    Some(command) => self.obey(command).await.unwrap_or_else(|error| self.journal.tell(Update::Refused(error))),
                    None => break,
                },
                _ = news.recv_many(&mut burst, 500) => self.take(std::mem::take(&mut burst))?,
                context = async { self.gathering.as_mut()?.await.ok() }, if self.gathering.is_some() => self.take_context(context).await?,
                () = edited.notified() => {
                    tokio::time::sleep(SETTLING).await;
                    // The folder may be another one by now.
                    _packs = Some(lookout::watch_packs(&packs, &edited));
                    self.reload_packs().await?;
                }
                () = bell.notified() => self.follow()?,
                () = tokio::time::sleep(PULSE), if depends_on_others || listener.is_none() => self.follow()?,
            }
            self.advance()?;
        }
        if let Some(runner) = &mut self.runner {
            runner.cancel(&mut self.journal, None, INTERRUPTED)?;
        }
        while self.runner.as_ref().is_some_and(Runner::is_busy) {
            news.recv_many(&mut burst, 500).await;
            self.take(std::mem::take(&mut burst))?;
        }
        self.advance()
    }

    async fn begin(&mut self, commands: &UnboundedReceiver<Command>) -> Result {
        let (run, resume) = match self.order.subject {
            Subject::Run { resume, .. } => (self.stored.clone(), resume),
            Subject::Change {
                start: Start::Never,
                ..
            }
            | Subject::Remote { .. } => return Ok(()),
            Subject::Change { .. } => {
                let lineup = self.lineup().await?;
                lineup.check_choice(&self.order, &self.change.info.author_families)?;
                (self.earlier_run(&lineup)?, true)
            }
        };
        let (mut unfinished, mut events) = (Vec::new(), Vec::new());
        if let Some(run) = &run {
            self.take_up(run)?;
        }
        if let Some(run) = run
            .as_ref()
            .filter(|_| self.stored.is_none() && self.change.info.pull.is_some())
        {
            let info = self
                .journal
                .redactor
                .info(&self.journal.change.info)
                .map_err(crate::store::StoreError::from)?;
            self.journal.store.describe(run, &info)?;
            self.journal.take_team_marks()?;
            let lineup = self.lineup().await?;
            (unfinished, events) = late_bots(&self.journal, &lineup)?;
        }
        // Nothing is spent for a user who has already left.
        let is_wanted =
            resume && !commands.is_closed() && !(self.is_run_elsewhere && self.order.on_screen);
        // A cap that the user has raised in the settings since is what they want now.
        let (set, own) = (self.order.config.policy(), &self.journal.review.policy);
        let run_usd = set.run_usd.map(|usd| usd.max(own.run_usd.unwrap_or(usd)));
        let run_tokens = set.run_tokens.max(own.run_tokens);
        let raised = ((run_tokens, run_usd) != (own.run_tokens, own.run_usd)).then_some(
            ReviewEvent::CapRaised {
                run_tokens,
                run_usd,
            },
        );
        // Merely opening a change does not pay again for what failed or was cancelled.
        unfinished.extend(self.tasks(|task| match &task.state {
            TaskState::Done => false,
            TaskState::Failed {
                over_budget: Some(limit),
                ..
            } if limit.is_of_run() && raised.is_some() => true,
            TaskState::Failed { reason, .. } => self.stored.is_some() || reason == INTERRUPTED,
            TaskState::Queued | TaskState::Running => true,
        }));
        match (is_wanted, run) {
            (true, None) => self.propose(Job::NewRun).await,
            (true, Some(_))
                if !unfinished.is_empty()
                    || !events.is_empty()
                    || !self.journal.review.is_concluded =>
            {
                self.propose(Job::Again(
                    unfinished,
                    raised.into_iter().chain(events).collect(),
                ))
                .await
            }
            _ => Ok(()),
        }
    }

    fn take_up(&mut self, run: &RunId) -> Result {
        self.is_run_elsewhere = self.journal.read_events(run)?;
        self.note_opened(run)
    }

    fn note_opened(&mut self, run: &RunId) -> Result {
        Ok(if self.order.on_screen {
            self.journal.store.set_opened(run)
        } else {
            Ok(())
        }?)
    }

    /// The run to go on with, in place of a new one. One that others have followed lacks what they
    /// found.
    fn earlier_run(&self, lineup: &Lineup) -> Result<Option<RunId>> {
        if matches!(
            self.order.subject,
            Subject::Change {
                start: Start::Afresh | Start::AsTrial,
                ..
            }
        ) {
            return Ok(None);
        }
        let (panel, revision) = (
            lineup.digest(&self.order, &self.change)?,
            &self.journal.change.info.revision,
        );
        let store = &self.journal.store;
        let Some(entry) = store.run_of(self.journal.series, revision, &panel)? else {
            return Ok(None);
        };
        if store.folder(&entry.run).is_alive() {
            return Ok(Some(entry.run));
        }
        let Journal {
            series,
            change,
            related,
            ..
        } = &self.journal;
        let is_outdated = !store.is_latest(&entry.run)?
            || store.has_found_more_since(&entry.run, *series, change, related)?;
        Ok(if is_outdated { None } else { Some(entry.run) })
    }

    /// Has the context gathered on a thread of its own, so that commands are still served.
    fn gather(&mut self) {
        if self.gathering.is_none() {
            let ((tell, told), gather) = (
                oneshot::channel(),
                briefing::gatherer(&self.order, &self.journal),
            );
            std::thread::spawn(move || drop(tell.send(gather())));
            self.gathering = Some(told);
        }
    }

    async fn take_context(&mut self, context: Option<Redacted<Context>>) -> Result {
        let context = Arc::new(context.unwrap_or_else(|| briefing::without("this is a bug")));
        self.journal.tell(Update::Context(Arc::clone(&context)));
        self.journal.take_context(context);
        self.gathering = None;
        for job in std::mem::take(&mut self.waiting) {
            match (
                matches!(job, Job::NewRun) || !self.order.on_screen,
                self.propose(job).await,
            ) {
                (false, Err(error)) => self.journal.tell(Update::Refused(error)),
                (_, proposed) => proposed?,
            }
        }
        Ok(())
    }

    fn take(&mut self, burst: Vec<(TaskId, News)>) -> Result {
        self.runner
            .as_mut()
            .map_or(Ok(()), |runner| runner.take(&mut self.journal, burst))
    }

    /// Starts what can start, and ends the run once nothing is left.
    fn advance(&mut self) -> Result {
        let Some(runner) = &mut self.runner else {
            return Ok(());
        };
        runner.dispatch(&mut self.journal)?;
        if !runner.is_busy() {
            runner.conclude(&mut self.journal)?;
            self.journal.take_team_marks()?;
            self.journal.publish()?;
            self.runner = None;
            self.journal.tell(Update::Idle);
        }
        Ok(())
    }

    /// Takes in what other processes have stored.
    fn follow(&mut self) -> Result {
        if let Some(run) = self
            .journal
            .review
            .run
            .clone()
            .filter(|_| self.runner.is_none())
        {
            self.is_run_elsewhere = self.journal.read_events(&run)?;
        }
        Ok(self.journal.read_annotations()?)
    }
}

fn run_elsewhere() -> UserError {
    UserError::new(
        "another process is running this review",
        "wait for it, or stop it there",
    )
}
