//! Works off the open tasks of one run, within the limits on processes and spending, and turns their news into events.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

use super::journal::Journal;
use super::lineup::{Lineup, Member};
use super::minutes::Docket;
use super::reuse::Keys;
use super::task::{Attempt, News, Workshop};
use super::treasury::{Allowance, Hold, Reply, Request, Treasury};
use super::{Order, Update, panel};
use crate::change::Texts;
use crate::config::ReviewSettings;
use crate::contract::*;
use crate::prompt;
use crate::reviewers::{Cause, Failure};
use crate::store::{Receipt, RunLock};
use crate::synthesis::{Merger, Mutes, TaskState};

pub struct Runner {
    lineup: Lineup,
    settings: ReviewSettings,
    workshop: Arc<Workshop>,
    running: BTreeMap<TaskId, Running>,
    treasury: Treasury,
    /// Whether a call waits for others to settle what was set aside for them.
    pub is_waiting: bool,
    /// Once everything has been cancelled, no debate goes on.
    is_halted: bool,
    merger: Merger,
    mutes: Mutes,
    /// Made when the first review has finished.
    keys: Option<Keys>,
    _lock: RunLock,
}

type Admission = Result<Option<(Attempt, oneshot::Receiver<Failure>)>, Failure>;

struct Running {
    origin: Origin,
    seat: Seat,
    member: Member,
    /// How many findings it has given.
    given: u32,
    /// The seat's part of its receipts, with the pack as it was when the task began.
    reader: Option<String>,
    /// What is set aside for its present call.
    hold: Option<Hold>,
    /// The tokens of a further call that it waits to make.
    asking: Option<(u64, oneshot::Sender<Result<Allowance, Failure>>)>,
    /// Taken when it is stopped.
    stop: Option<oneshot::Sender<Failure>>,
}

impl Runner {
    pub fn new(
        journal: &mut Journal,
        run: &RunId,
        lock: RunLock,
        lineup: Lineup,
        order: &Order,
        news: UnboundedSender<(TaskId, News)>,
    ) -> Result<Self, UserError> {
        let settings = &order.config.review;
        let workshop = Workshop {
            run: run.clone(),
            data: order.folders.data.clone(),
            max_turns: order.config.budget.max_turns.0,
            change: Arc::clone(&journal.change),
            redactor: Arc::clone(&journal.redactor),
            context: journal.context(),
            context_tokens: settings.context_tokens,
            head_text: {
                let (texts, info) = (std::sync::OnceLock::new(), journal.change.info.clone());
                Arc::new(move |file| texts.get_or_init(|| Texts::opener(&info))().read(file, Side::New))
            },
            folder: journal.store.folder(run),
            timeout: Duration::from_secs(settings.timeout.0),
            idle_timeout: Duration::from_secs(settings.idle_timeout.0),
            snapshot: Default::default(),
            news,
        };
        journal.review.settle();
        Ok(Self {
            lineup,
            settings: settings.clone(),
            workshop: Arc::new(workshop),
            running: BTreeMap::new(),
            treasury: Treasury::new(journal, run, &order.config.budget)?,
            is_waiting: false,
            is_halted: false,
            merger: Merger::of(&journal.review, journal.store.experience()?),
            mutes: journal.store.mutes(journal.series)?,
            keys: None,
            _lock: lock,
        })
    }

    /// Tasks that have yet to start are run with these.
    pub fn take_lineup(&mut self, lineup: Lineup) {
        self.lineup = lineup;
    }

    pub fn is_busy(&self) -> bool {
        !self.running.is_empty() || self.is_waiting
    }

    /// Starts what can start. Once all tasks have ended, the debates take their next step together.
    pub fn dispatch(&mut self, journal: &mut Journal) -> Result<(), UserError> {
        self.start_queued(journal)?;
        while !self.is_busy() && !self.is_halted {
            // What a person has marked meanwhile needs no debate.
            journal.take_team_marks()?;
            journal.review.settle();
            // Nor does what turns out to be fixed.
            let mut hearings = journal.review.rechecks();
            if hearings.is_empty() {
                journal.record(journal.review.openings())?;
                journal.review.settle();
                hearings = journal.review.next_hearings();
            }
            if hearings.is_empty() {
                break;
            }
            journal.record(hearings)?;
            self.start_queued(journal)?;
        }
        Ok(())
    }

    /// Lets waiting calls go on, and then starts queued tasks in order, as far as the limits allow.
    fn start_queued(&mut self, journal: &mut Journal) -> Result<(), UserError> {
        self.is_waiting = false;
        self.answer_requests(journal)?;
        let queued = journal.review.roster.tasks.iter().filter(|(_, task)| task.state == TaskState::Queued);
        let queued: Vec<_> = queued.map(|(id, task)| (*id, task.reviewer.clone())).collect();
        let (mut events, mut attempts, mut refused) = (Vec::new(), Vec::new(), Vec::new());
        for (id, reviewer) in queued {
            let Some(seat) = journal.review.roster.seat(&reviewer).cloned() else { continue };
            let takes_a_place = |seat: &Seat| !seat.is_built_in();
            let taken = self.running.values().filter(|running| takes_a_place(&running.seat)).count() as u64;
            if takes_a_place(&seat) && (taken >= self.settings.parallel.0 || self.is_waiting) {
                continue;
            }
            match self.admit(journal, id, seat)? {
                Ok(Some(started)) => {
                    events.push(ReviewEvent::TaskStarted { task: id, attempt: started.0.number });
                    attempts.push(started);
                }
                Ok(None) => self.is_waiting = true,
                Err(failure) => {
                    events.push(failed(id, &failure));
                    let is_review = journal.review.roster.tasks.get(&id).is_some_and(|task| task.hearing.is_none());
                    refused.extend(
                        (is_review && !matches!(failure.cause, Cause::Budget(_))).then_some((reviewer, failure)),
                    );
                }
            }
        }
        journal.record(events)?;
        attempts.into_iter().for_each(|(attempt, stopped)| attempt.start(stopped));
        self.reseat(journal, &refused)?;
        if refused.is_empty() { Ok(()) } else { self.start_queued(journal) }
    }

    /// The attempt to start, if the task need not wait.
    fn admit(&mut self, journal: &mut Journal, id: TaskId, seat: Seat) -> Result<Admission, UserError> {
        let (member, task) = match (self.lineup.member(&seat), journal.review.roster.tasks.get(&id)) {
            (Ok(member), Some(task)) => (member, task),
            (member, _) => {
                return Ok(Err(Failure::new(member.err().map(|error| error.to_string()).unwrap_or_default())));
            }
        };
        let (number, hunks) = (task.attempts + 1, task.hunks.clone());
        let docket = task.hearing.as_ref().map(|Hearing { kind, rounds }| {
            let case = |(id, round): (&FindingId, &u32)| match kind {
                HearingKind::Recheck => journal.review.recheck_case(id),
                _ => Some(journal.review.debates.get(id)?.case(&seat.name, *kind, *round)),
            };
            Docket { kind: *kind, cases: rounds.iter().filter_map(case).collect() }
        });
        let tokens = seat.is_model().then(|| self.lineup.estimate(journal, &seat, &hunks, docket.is_some()));
        let hold = match tokens.map(|tokens| self.request(journal, &seat, &member, tokens)).transpose()? {
            None => None,
            Some(Reply::Granted(hold)) => Some(hold),
            Some(Reply::Wait) => return Ok(Ok(None)),
            Some(Reply::Refused(failure)) => return Ok(Err(failure)),
        };
        let (reviewer, model, pack) = (seat.name.clone(), seat.model.clone(), seat.pack.clone());
        let origin =
            Origin { reviewer, task: id, attempt: number, model, pack, prompt_version: prompt::version(&member.pack) };
        let (stop, stopped) = oneshot::channel();
        let reader = self.lineup.reader(&seat).filter(|_| seat.voter && docket.is_none());
        let running = Running {
            given: 0,
            origin,
            reader,
            seat: seat.clone(),
            member: member.clone(),
            hold,
            asking: None,
            stop: Some(stop),
        };
        self.running.insert(id, running);
        let (workshop, allowance) = (Arc::clone(&self.workshop), hold.map(|hold| hold.cap).unwrap_or_default());
        Ok(Ok(Some((Attempt { workshop, task: id, number, seat, member, hunks, docket, allowance }, stopped))))
    }

    fn request(&self, journal: &mut Journal, seat: &Seat, member: &Member, tokens: u64) -> Result<Reply, UserError> {
        let open = journal.review.roster.tasks.values().filter(|task| task.state.is_open());
        let voters = open.filter(|task| journal.review.roster.seat(&task.reviewer).is_some_and(Seat::is_model));
        let rivals = voters.take(self.settings.parallel.0 as usize).count().max(1);
        let request =
            Request { seat, tokens, price: member.price, names_its_cost: member.reviewer.names_its_cost(), rivals };
        Ok(self.treasury.request(journal, &request)?)
    }

    fn answer_requests(&mut self, journal: &mut Journal) -> Result<(), UserError> {
        let asking: Vec<_> =
            self.running.iter().filter_map(|(id, running)| Some((*id, running.asking.as_ref()?.0))).collect();
        for (id, tokens) in asking {
            let Some(Running { seat, member, .. }) = self.running.get(&id) else { continue };
            let answer = match self.request(journal, seat, member, tokens)? {
                Reply::Granted(hold) => Ok(hold),
                Reply::Refused(failure) => Err(failure),
                Reply::Wait => {
                    self.is_waiting = true;
                    break;
                }
            };
            if let Some(running) = self.running.get_mut(&id) {
                running.hold = answer.as_ref().ok().copied();
                let _ = running.asking.take().map(|(_, reply)| reply.send(answer.map(|hold| hold.cap)));
            }
        }
        Ok(())
    }

    /// Ends the run's log.
    pub fn conclude(&self, journal: &mut Journal) -> Result<(), UserError> {
        let overruns = if journal.review.roster.charged > 0 { self.treasury.overruns(journal)? } else { Vec::new() };
        let warnings = overruns.into_iter().map(|message| ReviewEvent::Warning { message });
        Ok(journal.record(warnings.chain([ReviewEvent::ReviewDone]).collect())?)
    }

    /// Stops the work of one reviewer, or of all. Running tasks report their end as news.
    pub fn cancel(
        &mut self,
        journal: &mut Journal,
        reviewer: Option<&ReviewerName>,
        reason: &str,
    ) -> Result<(), UserError> {
        let is_meant = |name: &ReviewerName| reviewer.is_none_or(|meant| meant == name);
        for running in self.running.values_mut().filter(|running| is_meant(&running.origin.reviewer)) {
            let _ = running.stop.take().map(|stop| stop.send(Failure::new(reason)));
        }
        (self.is_waiting, self.is_halted) = (false, self.is_halted || reviewer.is_none());
        let queued = journal
            .review
            .roster
            .tasks
            .iter()
            .filter(|(_, task)| task.state == TaskState::Queued && is_meant(&task.reviewer));
        let events = queued.map(|(id, _)| failed(*id, &Failure::new(reason)));
        Ok(journal.record(events.collect())?)
    }

    /// Stores a burst of news in one transaction.
    pub fn take(&mut self, journal: &mut Journal, burst: Vec<(TaskId, News)>) -> Result<(), UserError> {
        let (mut events, mut failures, mut has_findings) = (Vec::new(), Vec::new(), false);
        let mut finished = Vec::new();
        for (task, news) in burst {
            let Some(running) = self.running.get_mut(&task) else { continue };
            let origin = running.origin.clone();
            let activity = |doing| journal.tell(Update::Activity { reviewer: origin.reviewer.clone(), doing });
            match news {
                News::Model(model) => running.origin.model = Some(model).filter(|model| !model.is_empty()),
                News::Activity(doing) => activity(doing),
                News::FileRead(path) => {
                    activity(Some(format!("reading {path}")));
                    events.push(ReviewEvent::FileRead { task, path });
                }
                News::Finding { said, mends } => {
                    if let Some(known) = self.merger.known_as(&origin.reviewer, &said).cloned() {
                        let is_carried = journal.review.findings.past(&known).is_some();
                        events.extend(is_carried.then_some(ReviewEvent::FindingRepeated { finding: known }));
                        continue;
                    }
                    let mute = running.member.pack.known_as_wrong(&said, &journal.review.cited(&said).join("\n"));
                    let (surroundings, learned_mute) = (journal.surroundings_of(&said.hunks), self.mutes.of(&said));
                    // The order of a program's findings says nothing of them.
                    let rank = if running.seat.is_model() { running.given } else { 0 };
                    running.given += 1;
                    let finding = Arc::new(RawFinding {
                        id: fresh_id(journal)?,
                        origin,
                        said,
                        rank,
                        learned_mute,
                        mute,
                        surroundings,
                    });
                    self.merger.add(Arc::clone(&finding));
                    has_findings = true;
                    events.push(match mends {
                        Some(problem) => ReviewEvent::FindingRevised { finding, problem },
                        None => ReviewEvent::FindingEmitted { finding },
                    });
                }
                News::Correcting(problems) => {
                    activity(Some(format!("correcting {}", count(problems.len(), "fault"))));
                    events.push(ReviewEvent::CorrectionRequested { task, problems });
                }
                News::Rejected(fault) => {
                    let mut known = journal.review.findings.rejected.iter();
                    if !known.any(|known| known.origin.reviewer == origin.reviewer && known.fault == fault) {
                        events.push(ReviewEvent::FindingRejected {
                            rejection: Arc::new(Rejection { id: fresh_id(journal)?, origin, fault }),
                        });
                    }
                }
                News::Coverage { hunks, confidence } => events.push(ReviewEvent::Coverage { task, hunks, confidence }),
                News::Stance(finding, stance) => events.push(ReviewEvent::Stance { task, finding, stance }),
                News::Ruling(finding, ruling) => events.push(ReviewEvent::Ruling { task, finding, ruling }),
                News::Recheck(finding, outcome) => {
                    events.push(ReviewEvent::Rechecked { task: Some(task), finding, outcome })
                }
                News::Asks { tokens, reply } => running.asking = Some((tokens, reply)),
                News::Using(used) => {
                    let overrun =
                        running.hold.as_mut().map(|hold| self.treasury.follow(journal, hold, used)).transpose()?;
                    let _ = overrun.flatten().map(|failure| running.stop.take().map(|stop| stop.send(failure)));
                }
                News::Spent { usage, used, is_total } => {
                    let Some(hold) = running.hold.take() else { continue };
                    let charged = self.treasury.settle(journal, hold, used, is_total)?;
                    if self.treasury.misses(&hold, used) {
                        let message = format!(
                            "{}: its cost is unknown, so only budgets in tokens hold it; give it a `price`",
                            origin.reviewer
                        );
                        events.push(ReviewEvent::Warning { message });
                    }
                    events.push(ReviewEvent::Usage { task, model: origin.model, usage, charged });
                }
                News::Retrying { reason, wait } => {
                    activity(Some(format!("waits {} s to retry: {reason}", wait.as_secs())));
                    events.push(ReviewEvent::RetryPlanned { task, reason, wait_seconds: wait.as_secs() });
                }
                News::Warning(message) => {
                    events.push(ReviewEvent::Warning { message: format!("{}: {message}", origin.reviewer) })
                }
                News::Ended(result) => {
                    finished.extend(running.reader.take().filter(|_| result.is_ok()).map(|reader| (task, reader)));
                    // The panel changes only for what a review has left unread.
                    let was_stopped = running.stop.is_none()
                        || journal.review.roster.tasks.get(&task).is_some_and(|task| task.hearing.is_some());
                    self.dismiss(journal, task)?;
                    events.push(
                        result
                            .as_ref()
                            .map_or_else(|failure| failed(task, failure), |()| ReviewEvent::TaskDone { task }),
                    );
                    failures.extend(result.err().filter(|_| !was_stopped).map(|failure| (origin.reviewer, failure)));
                }
            }
        }
        events.extend(
            has_findings.then(|| ReviewEvent::FindingsGrouped {
                groups: self.merger.regroup(&journal.review.roster.all_known()),
            }),
        );
        journal.record(events)?;
        finished.iter().try_for_each(|(task, reader)| self.keep_receipts(journal, *task, reader))?;
        self.reseat(journal, &failures)
    }

    fn reseat(&mut self, journal: &mut Journal, failures: &[(ReviewerName, Failure)]) -> Result<(), UserError> {
        for (reviewer, failure) in failures {
            let (lineup, mode) = (&mut self.lineup, self.settings.cross_model);
            let events = panel::reseat(journal, lineup, mode, (reviewer, failure))?;
            journal.record(events)?;
            let unseated: Vec<TaskId> =
                self.running.keys().copied().filter(|id| !journal.review.roster.tasks.contains_key(id)).collect();
            unseated.into_iter().try_for_each(|task| self.dismiss(journal, task))?;
        }
        Ok(())
    }

    /// Only once the task's findings are stored.
    fn keep_receipts(&mut self, journal: &mut Journal, task: TaskId, reader: &str) -> Result<(), UserError> {
        let keys =
            self.keys.get_or_insert_with(|| Keys::new(&journal.change, &journal.context(), &journal.surroundings));
        journal.review.settle();
        let (review, run) = (&journal.review, &self.workshop.run);
        let Some(task) = review.roster.tasks.get(&task) else { return Ok(()) };
        let receipt = |hunk: &HunkId| {
            let path = review.index.file(review.index.number(*hunk)?).path.clone();
            let sources = review
                .findings
                .on(*hunk)
                .filter(|finding| finding.fixed.is_none())
                .flat_map(|finding| &finding.sources);
            let sources = sources.filter(|raw| raw.said.hunks.contains(hunk)).map(|raw| (&raw.id, &raw.origin));
            let rejected = review
                .findings
                .rejected
                .iter()
                .filter(|it| it.fault.hunks.contains(hunk))
                .map(|it| (&it.id, &it.origin));
            let own = sources.chain(rejected).filter(|(_, origin)| origin.reviewer == task.reviewer);
            let findings = own.map(|(id, _)| id.clone()).collect();
            Some((keys.of(reader, *hunk)?, Receipt { run: run.clone(), path, confidence: task.confidence, findings }))
        };
        Ok(journal.store.keep_receipts(journal.series, &task.covered.iter().filter_map(receipt).collect::<Vec<_>>())?)
    }

    /// Forgets a task, which stops it. What is still set aside for it never got to a model.
    fn dismiss(&mut self, journal: &mut Journal, task: TaskId) -> Result<(), UserError> {
        let hold = self.running.remove(&task).and_then(|running| running.hold);
        Ok(hold.map(|hold| self.treasury.settle(journal, hold, Charge::default(), true)).transpose().map(drop)?)
    }
}

fn failed(task: TaskId, failure: &Failure) -> ReviewEvent {
    let over_budget = if let Cause::Budget(limit) = failure.cause { Some(limit) } else { None };
    ReviewEvent::TaskFailed { task, reason: failure.reason.clone(), over_budget }
}

fn fresh_id(journal: &Journal) -> Result<FindingId, UserError> {
    loop {
        let id = random_id('f').into();
        if !journal.store.has_finding(&id)? {
            return Ok(id);
        }
    }
}
