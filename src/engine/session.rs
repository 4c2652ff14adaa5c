//! The life of one handle: open the subject, start what should run, and serve commands until it closes.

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
    Command, Order, Rewrite, Start, Subject, Unconfirmed, Update, briefing, consent, inheritance, lookout, opening,
    pull,
};
use crate::contract::*;
use crate::prompt;
use crate::redact::Redacted;
use crate::store::{RunLock, Scope, Store};
use crate::synthesis::{INTERRUPTED, Task, TaskState};

/// How often to look whether another process is still alive, which runs the review or holds part of its budget.
const PULSE: Duration = Duration::from_secs(1);
/// An editor saves a file in several steps.
const SETTLING: Duration = Duration::from_millis(150);
const LOG_BYTES: u64 = 200_000;

type Result<T = ()> = std::result::Result<T, UserError>;

pub fn serve(order: Order, commands: UnboundedReceiver<Command>, updates: UnboundedSender<Update>) -> Result {
    let (mut session, news) = Session::open(order, updates)?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let runtime = runtime.map_err(|error| {
        UserError::new(format!("cannot start: {error}"), "check the limits on threads and open files")
    })?;
    let served = runtime.block_on(session.serve(commands, news));
    // This drops what is left of the tasks, and so ends their processes, before the run's lock goes.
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
    fn open(order: Order, updates: UnboundedSender<Update>) -> Result<(Self, UnboundedReceiver<(TaskId, News)>)> {
        let (opening::Opened { journal, change, stored }, (news, inbox)) =
            (opening::open(&order, updates)?, unbounded_channel());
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
        let _lookout = is_followed.then(|| pull::watch_for_push(&self.order, &self.change.info, &self.journal.updates));
        let edited = Arc::new(Notify::new());
        let _edits = is_followed.then(|| lookout::watch_change(&self.order, &self.change, &self.journal.updates));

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
            let depends_on_others =
                self.is_run_elsewhere || self.runner.as_ref().is_some_and(|runner| runner.is_waiting);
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
            Subject::Change { start: Start::Never, .. } | Subject::Remote { .. } => return Ok(()),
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
        if let Some(run) = run.as_ref().filter(|_| self.stored.is_none() && self.change.info.pull.is_some()) {
            let info = self.journal.redactor.info(&self.change.info).map_err(crate::store::StoreError::from)?;
            self.journal.store.describe(run, &info)?;
            self.journal.take_team_marks()?;
            let lineup = self.lineup().await?;
            (unfinished, events) = late_bots(&self.journal, &lineup)?;
        }
        // Nothing is spent for a user who has already left.
        let is_wanted = resume && !commands.is_closed() && !(self.is_run_elsewhere && self.order.on_screen);
        // A cap that the user has raised in the settings since is what they want now.
        let (set, own) = (self.order.config.policy(), &self.journal.review.policy);
        let run_usd = set.run_usd.map(|usd| usd.max(own.run_usd.unwrap_or(usd)));
        let run_tokens = set.run_tokens.max(own.run_tokens);
        let raised = ((run_tokens, run_usd) != (own.run_tokens, own.run_usd))
            .then_some(ReviewEvent::CapRaised { run_tokens, run_usd });
        // Merely opening a change does not pay again for what failed or was cancelled.
        unfinished.extend(self.tasks(|task| match &task.state {
            TaskState::Done => false,
            TaskState::Failed { over_budget: Some(limit), .. } if limit.is_of_run() && raised.is_some() => true,
            TaskState::Failed { reason, .. } => self.stored.is_some() || reason == INTERRUPTED,
            TaskState::Queued | TaskState::Running => true,
        }));
        match (is_wanted, run) {
            (true, None) => self.propose(Job::NewRun).await,
            (true, Some(_)) if !unfinished.is_empty() || !events.is_empty() || !self.journal.review.is_concluded => {
                self.propose(Job::Again(unfinished, raised.into_iter().chain(events).collect())).await
            }
            _ => Ok(()),
        }
    }

    fn take_up(&mut self, run: &RunId) -> Result {
        self.is_run_elsewhere = self.journal.read_events(run)?;
        self.note_opened(run)
    }

    fn note_opened(&mut self, run: &RunId) -> Result {
        Ok(if self.order.on_screen { self.journal.store.set_opened(run) } else { Ok(()) }?)
    }

    /// The run to go on with, in place of a new one. One that others have followed lacks what they found.
    fn earlier_run(&self, lineup: &Lineup) -> Result<Option<RunId>> {
        if matches!(self.order.subject, Subject::Change { start: Start::Afresh | Start::AsTrial, .. }) {
            return Ok(None);
        }
        let (panel, revision) = (lineup.digest(&self.order, &self.change)?, &self.journal.change.info.revision);
        let store = &self.journal.store;
        let Some(entry) = store.run_of(self.journal.series, revision, &panel)? else { return Ok(None) };
        Ok((store.is_latest(&entry.run)? || store.folder(&entry.run).is_alive()).then_some(entry.run))
    }

    async fn obey(&mut self, command: Command) -> Result {
        match command {
            Command::Annotate(annotations) => {
                let stored = self.journal.annotate(annotations).map_err(UserError::from);
                self.journal.tell(Update::Stored(stored));
                self.journal.publish()?;
            }
            Command::Bookmark(bookmark) => self.journal.store.set_bookmark(self.journal.series, &bookmark)?,
            Command::Consent(is_given) => self.hear_consent(is_given)?,
            Command::Cancel(reviewer) => match &mut self.runner {
                Some(runner) => runner.cancel(&mut self.journal, reviewer.as_ref(), "cancelled")?,
                None if self.is_run_elsewhere => return Err(run_elsewhere()),
                None => {}
            },
            Command::Rerun(_) if self.journal.review.run.is_none() => {
                let lineup = self.lineup().await?;
                match self.earlier_run(&lineup)? {
                    Some(run) => self.take_up(&run)?,
                    None => self.propose(Job::NewRun).await?,
                }
            }
            Command::Rerun(reviewer) => {
                let is_meant = |task: &Task| reviewer.as_ref().is_none_or(|name| *name == task.reviewer);
                let mut tasks = self.tasks(|task| is_meant(task) && matches!(task.state, TaskState::Failed { .. }));
                let (lineup, mut further) = (self.lineup().await?, Vec::new());
                if let Some(name) = reviewer
                    .as_ref()
                    .filter(|_| self.tasks(|task| is_meant(task) && task.state != TaskState::Done).is_empty())
                {
                    tasks = self.tasks(|task| is_meant(task) && task.hearing.is_none());
                    further = further_tasks(&self.journal, &lineup, name)?;
                }
                if tasks.is_empty() && further.is_empty() {
                    return Err(UserError::new(
                        "there is nothing to run again",
                        "name a reviewer that has finished or failed",
                    ));
                }
                self.propose(Job::Again(tasks, further)).await?;
            }
            Command::RaiseCap => self.raise_cap().await?,
            Command::Debate(finding, question) => self.debate(&finding, question).await?,
            Command::Post(submission) => {
                let run = self
                    .journal
                    .review
                    .run
                    .clone()
                    .ok_or_else(|| UserError::new("there is no run to post", "start one"))?;
                self.posting = Some(pull::post_aside(&self.order, run, submission, self.journal.updates.clone()));
            }
            Command::ReadContext => match &self.journal.context {
                Some(context) => self.journal.tell(Update::Context(Arc::clone(context))),
                None => self.gather(),
            },
            Command::Apply(place, code) => {
                let undo = Rewrite::of(&self.change, &place, &code).and_then(|rewrite| rewrite.perform());
                self.journal.tell(Update::Rewritten(undo.map(Some)));
            }
            Command::Undo(rewrite) => self.journal.tell(Update::Rewritten(rewrite.perform().map(|_| None))),
            Command::ReadStats => {
                let (data, updates) = (self.order.folders.data.clone(), self.journal.updates.clone());
                // A verdict must not wait behind this.
                std::thread::spawn(move || {
                    let stats = Store::open(&data).and_then(|store| store.stats(&Scope::default()));
                    drop(
                        updates.send(stats.map_or_else(
                            |error| Update::Refused(error.into()),
                            |stats| Update::Stats(Box::new(stats)),
                        )),
                    );
                });
            }
            Command::ListPacks => {
                let packs = briefing::packs(&self.order.folders, &self.change.info);
                self.journal.tell(Update::Packs(packs.all().cloned().collect()));
            }
            Command::ReadLog(reviewer) => {
                let folder = self.journal.review.run.as_ref().map(|run| self.journal.store.folder(run));
                let text = folder.map(|folder| folder.tail(&log_name(&reviewer), LOG_BYTES)).unwrap_or_default();
                self.journal.tell(Update::Log { reviewer, text });
            }
        }
        Ok(())
    }

    /// Has the context gathered on a thread of its own, so that commands are still served.
    fn gather(&mut self) {
        if self.gathering.is_none() {
            let ((tell, told), gather) = (oneshot::channel(), briefing::gatherer(&self.order, &self.journal));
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
            match (matches!(job, Job::NewRun) || !self.order.on_screen, self.propose(job).await) {
                (false, Err(error)) => self.journal.tell(Update::Refused(error)),
                (_, proposed) => proposed?,
            }
        }
        Ok(())
    }

    /// Says what has changed. From here on, a task that starts is run with the packs as they are now.
    async fn reload_packs(&mut self) -> Result {
        let Some(before) = self.lineup.take() else { return Ok(()) };
        let lineup = self.lineup().await?;
        let versions = |lineup: &Lineup| -> Vec<_> {
            lineup.packs.all().map(|pack| (pack.id.clone(), prompt::version(pack), pack.rule_ids.clone())).collect()
        };
        let known = versions(&before);
        let changed: Vec<String> =
            versions(&lineup).into_iter().filter(|pack| !known.contains(pack)).map(|(id, ..)| id).collect();
        if let Some(broken) = lineup.packs.broken.iter().find(|broken| !before.packs.broken.contains(broken)) {
            self.journal.tell(Update::Refused(broken.error.clone()));
        } else if !changed.is_empty() {
            self.journal.tell(Update::Notice(format!(
                "Loaded the pack {}; :packs picks one, and :rerun uses an edited one",
                changed.join(", ")
            )));
        }
        self.runner.iter_mut().for_each(|runner| runner.take_lineup(lineup.clone()));
        Ok(())
    }

    async fn debate(&mut self, finding: &FindingId, question: Option<String>) -> Result {
        if self.order.config.review.debate == DebateMode::Off {
            return Err(UserError::new("debates are off", "set debate = \"on-demand\" in config.toml"));
        }
        self.journal.review.settle();
        let review = &self.journal.review;
        let opening = review
            .findings
            .get(finding)
            .ok_or("it failed the check")
            .and_then(|finding| review.opening(finding, true, question));
        let opening = opening.map_err(|why| {
            UserError::new(format!("it cannot be debated now: {why}"), "wait for the panel, or mark it yourself")
        })?;
        self.propose(Job::Again(Vec::new(), vec![opening])).await
    }

    /// Doubles each of the run's caps that has stopped a task. The other budgets are changed only in the settings.
    async fn raise_cap(&mut self) -> Result {
        let (lineup, review) = (self.lineup().await?, &self.journal.review);
        let (tasks, limits): (Vec<_>, Vec<_>) = review.roster.stopped().filter(|(_, limit)| limit.is_of_run()).unzip();
        let Some(first) = tasks.first() else {
            return Err(match review.roster.stopped().next() {
                Some((_, limit)) => UserError::new(
                    format!("{limit} has no room for more"),
                    "raise it in config.toml, and resume the run",
                ),
                None => UserError::new("the cap has stopped nobody", "there is nothing to do"),
            });
        };
        let Policy { mut run_tokens, mut run_usd, .. } = review.policy;
        if limits.contains(&Limit::RunTokens) {
            run_tokens = run_tokens
                .saturating_mul(2)
                .max(review.roster.charged.saturating_add(self.estimate(&lineup, &[*first])));
        }
        if limits.contains(&Limit::RunUsd) {
            run_usd = run_usd.map(|usd| usd * 2.0);
        }
        self.propose(Job::Again(tasks, vec![ReviewEvent::CapRaised { run_tokens, run_usd }])).await
    }

    fn tasks(&self, is_wanted: impl Fn(&Task) -> bool) -> Vec<TaskId> {
        self.journal.review.roster.tasks.iter().filter(|(_, task)| is_wanted(task)).map(|(id, _)| *id).collect()
    }

    fn estimate(&self, lineup: &Lineup, tasks: &[TaskId]) -> u64 {
        let review = &self.journal.review;
        let tasks = tasks.iter().filter_map(|id| review.roster.tasks.get(id));
        let estimate = |task: &Task| {
            let seat = review.roster.seat(&task.reviewer).filter(|seat| seat.is_model())?;
            Some(lineup.estimate(&self.journal, seat, &task.hunks, task.hearing.is_some()))
        };
        tasks.filter_map(estimate).sum()
    }

    async fn lineup(&mut self) -> Result<Lineup> {
        if let Some(lineup) = &self.lineup {
            return Ok(lineup.clone());
        }
        let mut lineup = Lineup::gather(&self.order, Arc::clone(&self.change), self.stored.is_some()).await;
        consent::screen(&self.journal.store, &self.order, &mut lineup)?;
        lineup.route(&self.journal)?;
        Ok(self.lineup.insert(lineup).clone())
    }

    /// Does `job` now, unless it would spend money that the user has not agreed to.
    async fn propose(&mut self, job: Job) -> Result {
        let lineup = self.lineup().await?;
        let seats = self.panel(&lineup)?;
        if self.journal.context.is_none() && seats.iter().any(Seat::is_model) {
            self.gather();
            self.waiting.retain(|known| !matches!((known, &job), (Job::NewRun, Job::NewRun)));
            self.waiting.push(job);
            return Ok(());
        }
        if matches!(job, Job::NewRun) {
            inheritance::take_readings(&mut self.journal, &lineup, &seats)?;
        }
        if self.order.unconfirmed != Unconfirmed::Ask || !consent::is_needed(&self.journal.store, &lineup, &seats)? {
            return self.perform(job, lineup);
        }
        let estimate = |event: ReviewEvent| {
            let ReviewEvent::TaskPlanned { reviewer, hunks, .. } = event else { return None };
            Some(lineup.estimate(
                &self.journal,
                seats.iter().find(|seat| seat.voter && seat.name == reviewer)?,
                &hunks,
                false,
            ))
        };
        let estimated_tokens = match &job {
            Job::NewRun => seat_panel(&self.journal, &lineup, seats.clone()).into_iter().filter_map(estimate).sum(),
            Job::Again(tasks, _) => self.estimate(&lineup, tasks),
        };
        let proposal = consent::proposal(&lineup, &seats, estimated_tokens, &self.order.config.policy());
        self.journal.tell(Update::Proposal(proposal));
        self.proposed = Some(job);
        Ok(())
    }

    fn hear_consent(&mut self, is_given: bool) -> Result {
        let (Some(job), Some(lineup)) = (self.proposed.take(), self.lineup.clone()) else { return Ok(()) };
        if !is_given {
            self.journal.tell(Update::Idle);
            return Ok(());
        }
        let seats = self.panel(&lineup)?;
        consent::record(&mut self.journal.store, &lineup, &seats)?;
        self.perform(job, lineup)
    }

    /// The seats of the run, or those that a new one would have.
    fn panel(&self, lineup: &Lineup) -> Result<Vec<Seat>> {
        if self.journal.review.run.is_some() {
            return Ok(self.journal.review.roster.seats.clone());
        }
        lineup.panel(&self.order, &self.change.info)
    }

    fn perform(&mut self, job: Job, lineup: Lineup) -> Result {
        let run = self.journal.review.run.clone().unwrap_or_else(|| random_id('r').into());
        let notices = lineup.notices(&self.panel(&lineup)?, &self.order)?;
        let notices = notices.into_iter().map(|message| ReviewEvent::Warning { message });
        let lock = if self.runner.is_none() { Some(self.lock(&run)?) } else { None };
        match job {
            Job::NewRun => {
                let carried = inheritance::carry(&mut self.journal, &lineup)?;
                let (seats, policy, review) = (self.panel(&lineup)?, self.order.config.policy(), &self.journal.review);
                if lineup.deals_packs() {
                    let dealt = seats
                        .iter()
                        .filter(|seat| seat.voter)
                        .map(|seat| (seat.name.to_string(), (seat.pack.clone(), None)));
                    self.journal.store.set_leads(self.journal.series, &dealt.chain(lineup.leads.clone()).collect())?;
                }
                let mut events = vec![ReviewEvent::ReviewStarted {
                    run: run.clone(),
                    policy: policy.clone(),
                    scripted: lineup.is_scripted(),
                }];
                let warning = panel_warning(review, &seats, policy.quorum);
                events.extend(seat_panel(&self.journal, &lineup, seats));
                events.extend(notices);
                events.extend(warning.into_iter().chain(carried));
                events.extend(lineup.packs.lacking.iter().map(|error| ReviewEvent::Hole {
                    reason: format!("nobody has checked a pack that .swisscheese.toml asks for: {error}"),
                }));
                self.journal.begin(&run, &lineup.digest(&self.order, &self.change)?, events)?;
                self.note_opened(&run)?;
            }
            Job::Again(tasks, mut events) => {
                self.journal.read_events(&run)?;
                if lock.is_some() {
                    events.extend(self.journal.review.interruption());
                }
                events.extend(notices);
                for (task, Task { reviewer, hunks, hearing, state, .. }) in
                    self.journal.review.roster.tasks.iter().filter(|(id, _)| tasks.contains(id))
                {
                    // Queueing a task voids its last result, so first make sure that it can run.
                    let seat = self.journal.review.roster.seat(reviewer).filter(|_| *state == TaskState::Done);
                    seat.map(|seat| lineup.member(seat)).transpose()?;
                    events.push(ReviewEvent::TaskPlanned {
                        task: *task,
                        reviewer: reviewer.clone(),
                        hunks: hunks.clone(),
                        hearing: hearing.clone(),
                    });
                }
                self.journal.record(events)?;
            }
        }
        if let Some(lock) = lock {
            self.runner = Some(Runner::new(&mut self.journal, &run, lock, lineup, &self.order, self.news.clone())?);
        }
        Ok(())
    }

    fn lock(&mut self, run: &RunId) -> Result<RunLock> {
        self.journal.store.sweep();
        self.journal.store.folder(run).lock()?.ok_or_else(run_elsewhere)
    }

    fn take(&mut self, burst: Vec<(TaskId, News)>) -> Result {
        self.runner.as_mut().map_or(Ok(()), |runner| runner.take(&mut self.journal, burst))
    }

    /// Starts what can start, and ends the run once nothing is left.
    fn advance(&mut self) -> Result {
        let Some(runner) = &mut self.runner else { return Ok(()) };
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
        if let Some(run) = self.journal.review.run.clone().filter(|_| self.runner.is_none()) {
            self.is_run_elsewhere = self.journal.read_events(&run)?;
        }
        Ok(self.journal.read_annotations()?)
    }
}

fn run_elsewhere() -> UserError {
    UserError::new("another process is running this review", "wait for it, or stop it there")
}
