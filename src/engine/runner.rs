//! Works off the open tasks of one run, within the limits on processes and spending, and turns
//! their news into events.

mod scheduler;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{oneshot, watch};

use self::scheduler::PendingStop;
use super::forecast::TaskShape;
use super::journal::Journal;
use super::lineup::{Lineup, Member};
use super::reuse::Keys;
use super::task::{News, Workshop};
use super::treasury::{Allowance, Reservation, Treasury};
use super::{Order, Update, panel};
use crate::change::Texts;
use crate::config::ReviewSettings;
use crate::model::*;
use crate::review::{Merger, Mutes, TaskState};
use crate::reviewers::{Cause, Failure};
use crate::store::{Receipt, RunLock};

pub struct Runner {
    lineup: Lineup,
    settings: ReviewSettings,
    workshop: Arc<Workshop>,
    running: BTreeMap<TaskId, Running>,
    treasury: Treasury,
    /// Of the tasks that wait for the budget.
    shapes: BTreeMap<TaskId, TaskShape>,
    /// Whether a call waits for others to settle what was set aside for them.
    pub is_waiting: bool,
    /// Once everything has been cancelled, no debate goes on.
    is_halted: bool,
    /// The accounts that are at their usage limit or cannot log in. Their further calls fail
    /// without being made.
    stopped_accounts: BTreeMap<String, Failure>,
    /// The seats that are already shown as having reviewed without tools.
    without_tools: BTreeSet<ReviewerName>,
    merger: Merger,
    mutes: Mutes,
    /// Made when the first review has finished.
    keys: Option<Keys>,
    _lock: RunLock,
}

struct Running {
    origin: Origin,
    seat: Seat,
    member: Member,
    /// How many findings it has given.
    given: u32,
    /// The seat's part of its receipts, with the pack as it was when the task began.
    reader: Option<String>,
    /// None for a reviewer that is no model.
    reservation: Option<Reservation>,
    /// The tokens of a further call that it waits to make.
    asking: Option<(u64, oneshot::Sender<Result<Allowance, Failure>>)>,
    pending_stop: Option<PendingStop>,
    /// On while its call stands still, so that an older task can have the budget first.
    pause: watch::Sender<bool>,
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
                Arc::new(move |file| {
                    texts.get_or_init(|| Texts::opener(&info))().read(file, Side::New)
                })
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
            shapes: BTreeMap::new(),
            is_waiting: false,
            is_halted: false,
            stopped_accounts: BTreeMap::new(),
            without_tools: BTreeSet::new(),
            merger: Merger::of(&journal.review, journal.store.experience()?),
            mutes: journal.store.mutes(journal.series)?,
            keys: None,
            _lock: lock,
        })
    }

    /// Tasks that have yet to start are run with these.
    pub fn take_lineup(&mut self, lineup: Lineup) {
        self.lineup = lineup;
        self.shapes.clear();
    }

    /// The user asks for more work, and may have logged in or raised a limit first.
    pub fn try_all_accounts_again(&mut self) {
        self.stopped_accounts.clear();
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

    /// Ends the run's log.
    pub fn conclude(&self, journal: &mut Journal) -> Result<(), UserError> {
        let overruns = if journal.review.roster.charged > 0 {
            self.treasury.overruns(journal)?
        } else {
            Vec::new()
        };
        let warnings = overruns
            .into_iter()
            .map(|message| ReviewEvent::Warning { message });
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
        for running in self
            .running
            .values_mut()
            .filter(|running| is_meant(&running.origin.reviewer))
        {
            let _ = running
                .stop
                .take()
                .map(|stop| stop.send(Failure::new(reason)));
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
    pub fn take(
        &mut self,
        journal: &mut Journal,
        burst: Vec<(TaskId, News)>,
    ) -> Result<(), UserError> {
        let mut events = Vec::new();
        let mut failures = Vec::new();
        let mut has_ended = false;
        let mut finished = Vec::new();
        for (task, news) in burst {
            let Some(running) = self.running.get_mut(&task) else {
                continue;
            };
            let origin = running.origin.clone();
            let activity = |doing| {
                journal.tell(Update::Activity {
                    reviewer: origin.reviewer.clone(),
                    doing,
                })
            };
            match news {
                News::Model(model) => {
                    running.origin.model = Some(model).filter(|model| !model.is_empty())
                }
                News::Activity(doing) => activity(doing),
                News::FileRead(path) => {
                    activity(Some(format!("reading {path}")));
                    events.push(ReviewEvent::FileRead { task, path });
                }
                News::ToolsFailed(error) => {
                    // A later run must not take this for a reading with tools.
                    running.reader = None;
                    if self.without_tools.insert(origin.reviewer.clone()) {
                        let why = format!(
                            "it saw the diff alone in a task whose tool calls all failed: {error}"
                        );
                        events.push(ReviewEvent::Warning {
                            message: format!("{}: {why}", origin.reviewer),
                        });
                        events.push(ReviewEvent::Degraded {
                            reviewer: origin.reviewer,
                            why,
                        });
                    }
                }
                News::Finding { said, mends } => {
                    if let Some(known) = self.merger.known_as(&origin.reviewer, &said).cloned() {
                        let is_carried = journal.review.findings.past(&known).is_some();
                        events.extend(
                            is_carried.then_some(ReviewEvent::FindingRepeated { finding: known }),
                        );
                        continue;
                    }
                    let lines = journal.review.cited(&said).join("\n");
                    // The order of a program's findings says nothing of them.
                    let rank = if running.seat.is_model() {
                        running.given
                    } else {
                        0
                    };
                    running.given += 1;
                    let finding = Arc::new(RawFinding {
                        id: fresh_id(journal)?,
                        origin,
                        rank,
                        learned_mute: self.mutes.of(&said, &lines),
                        mute: running.member.pack.known_as_wrong(&said, &lines),
                        surroundings: journal.surroundings_of(&said.hunks),
                        code: journal.code_of(&said),
                        said,
                    });
                    self.merger.add(Arc::clone(&finding));
                    events.push(match mends {
                        Some(problem) => ReviewEvent::FindingRevised { finding, problem },
                        None => ReviewEvent::FindingEmitted { finding },
                    });
                }
                News::Correcting {
                    problems,
                    leftover_bytes,
                } => {
                    activity(Some(format!(
                        "correcting {}",
                        count(problems.len(), "fault")
                    )));
                    events.push(ReviewEvent::CorrectionRequested {
                        task,
                        problems,
                        leftover_bytes,
                    });
                }
                News::Rejected(fault) => {
                    let mut known = journal.review.findings.rejected.iter();
                    if !known.any(|known| {
                        known.origin.reviewer == origin.reviewer && known.fault == fault
                    }) {
                        events.push(ReviewEvent::FindingRejected {
                            rejection: Arc::new(Rejection {
                                id: fresh_id(journal)?,
                                origin,
                                fault,
                            }),
                        });
                    }
                }
                News::Coverage { hunks, confidence } => events.push(ReviewEvent::Coverage {
                    task,
                    hunks,
                    confidence,
                }),
                News::Stance(finding, stance) => events.push(ReviewEvent::Stance {
                    task,
                    finding,
                    stance,
                }),
                News::Ruling(finding, ruling) => events.push(ReviewEvent::Ruling {
                    task,
                    finding,
                    ruling,
                }),
                News::Recheck(finding, outcome) => events.push(ReviewEvent::Rechecked {
                    task: Some(task),
                    finding,
                    outcome,
                }),
                News::Asks { tokens, reply } => running.asking = Some((tokens, reply)),
                News::Using(progress) => self.follow(journal, task, progress)?,
                News::Spent {
                    usage,
                    used,
                    is_total,
                } => {
                    running.pending_stop = None;
                    running.pause.send_replace(false);
                    let Some(reservation) = &mut running.reservation else {
                        continue;
                    };
                    let charged = self.treasury.settle(journal, reservation, used, is_total)?;
                    if self.treasury.misses(reservation, used) {
                        let message = format!(
                            "{}: its cost is unknown, so only budgets in tokens hold it; give it a `price`",
                            origin.reviewer
                        );
                        events.push(ReviewEvent::Warning { message });
                    }
                    events.push(ReviewEvent::Usage {
                        task,
                        model: origin.model,
                        usage,
                        charged,
                    });
                }
                News::Retrying { reason, wait } => {
                    activity(Some(format!(
                        "waits {} s to retry: {reason}",
                        wait.as_secs()
                    )));
                    events.push(ReviewEvent::RetryPlanned {
                        task,
                        reason,
                        wait_seconds: wait.as_secs(),
                    });
                }
                News::Warning(message) => events.push(ReviewEvent::Warning {
                    message: format!("{}: {message}", origin.reviewer),
                }),
                News::Ended(result) => {
                    finished.extend(
                        running
                            .reader
                            .take()
                            .filter(|_| result.is_ok())
                            .map(|reader| (task, reader)),
                    );
                    // Each worker has logins of its own.
                    if let Err(failure) = &result
                        && failure.cause.stops_the_agent()
                        && !running.member.reviewer.brings_its_own_copy()
                        && let Some(account) = self.lineup.account(&running.seat)
                    {
                        self.stopped_accounts
                            .entry(account)
                            .or_insert_with(|| failure.clone());
                    }
                    // The panel changes only for what a review has left unread.
                    let was_stopped = running.stop.is_none()
                        || journal
                            .review
                            .roster
                            .tasks
                            .get(&task)
                            .is_some_and(|task| task.hearing.is_some());
                    if result.is_ok()
                        && let Some(reservation) = &running.reservation
                    {
                        self.treasury.note_finished(reservation);
                    }
                    self.dismiss(journal, task)?;
                    events.push(result.as_ref().map_or_else(
                        |failure| failed(task, failure),
                        |()| ReviewEvent::TaskDone { task },
                    ));
                    has_ended = true;
                    failures.extend(
                        result
                            .err()
                            .filter(|_| !was_stopped)
                            .map(|failure| (origin.reviewer, failure)),
                    );
                }
            }
        }
        let seats = journal.review.roster.all_known();
        let groups = self.merger.new_groups(&seats, has_ended);
        if !groups.is_empty() {
            events.push(ReviewEvent::FindingsGrouped { groups });
        }
        journal.record(events)?;
        finished
            .iter()
            .try_for_each(|(task, reader)| self.keep_receipts(journal, *task, reader))?;
        self.reseat(journal, &failures)
    }

    fn reseat(
        &mut self,
        journal: &mut Journal,
        failures: &[(ReviewerName, Failure)],
    ) -> Result<(), UserError> {
        for (reviewer, failure) in failures {
            let (lineup, mode) = (&mut self.lineup, self.settings.cross_model);
            let events = panel::reseat(journal, lineup, mode, (reviewer, failure))?;
            journal.record(events)?;
            let unseated: Vec<TaskId> = self
                .running
                .keys()
                .copied()
                .filter(|id| !journal.review.roster.tasks.contains_key(id))
                .collect();
            unseated
                .into_iter()
                .try_for_each(|task| self.dismiss(journal, task))?;
        }
        Ok(())
    }

    /// Only once the task's findings are stored.
    fn keep_receipts(
        &mut self,
        journal: &mut Journal,
        task: TaskId,
        reader: &str,
    ) -> Result<(), UserError> {
        let keys = self.keys.get_or_insert_with(|| {
            Keys::new(&journal.change, &journal.context(), &journal.surroundings)
        });
        journal.review.settle();
        let (review, run) = (&journal.review, &self.workshop.run);
        let Some(task) = review.roster.tasks.get(&task) else {
            return Ok(());
        };
        let receipt = |hunk: &HunkId| {
            let path = review.index.file(review.index.number(*hunk)?).path.clone();
            let sources = review
                .findings
                .on(*hunk)
                .filter(|finding| finding.fixed.is_none())
                .flat_map(|finding| &finding.sources);
            let sources = sources
                .filter(|raw| raw.said.hunks.contains(hunk))
                .map(|raw| (&raw.id, &raw.origin));
            let rejected = review
                .findings
                .rejected
                .iter()
                .filter(|it| it.fault.hunks.contains(hunk))
                .map(|it| (&it.id, &it.origin));
            let own = sources
                .chain(rejected)
                .filter(|(_, origin)| origin.reviewer == task.reviewer);
            let findings = own.map(|(id, _)| id.clone()).collect();
            Some((
                keys.of(reader, *hunk)?,
                Receipt {
                    run: run.clone(),
                    path,
                    confidence: task.confidence,
                    findings,
                },
            ))
        };
        Ok(journal.store.keep_receipts(
            journal.series,
            &task.covered.iter().filter_map(receipt).collect::<Vec<_>>(),
        )?)
    }
}

fn failed(task: TaskId, failure: &Failure) -> ReviewEvent {
    let over_budget = if let Cause::Budget(limit) = failure.cause {
        Some(limit)
    } else {
        None
    };
    ReviewEvent::TaskFailed {
        task,
        reason: failure.reason.clone(),
        over_budget,
    }
}

fn fresh_id(journal: &Journal) -> Result<FindingId, UserError> {
    loop {
        let id = random_id('f').into();
        if !journal.store.has_finding(&id)? {
            return Ok(id);
        }
    }
}
