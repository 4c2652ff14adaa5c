//! Works off the open tasks of one run, within the limits on processes and tokens, and turns their news into events.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

use super::Update;
use super::journal::Journal;
use super::lineup::Lineup;
use super::seating;
use super::task::{Attempt, News, Workshop};
use crate::config::ReviewSettings;
use crate::contract::*;
use crate::prompt;
use crate::reviewers::Failure;
use crate::store::RunLock;
use crate::synthesis::{Merger, Review, TaskState};

pub struct Runner {
    lineup: Lineup,
    settings: ReviewSettings,
    workshop: Arc<Workshop>,
    running: HashMap<TaskId, Running>,
    merger: Merger,
    _lock: RunLock,
}

struct Running {
    origin: Origin,
    is_voter: bool,
    /// Tokens set aside for it that have not been charged yet.
    reserved: u64,
    /// Taken when it is cancelled.
    cancel: Option<oneshot::Sender<String>>,
}

/// The events that seat `seats`, and queue a task for each batch for those who have none yet.
pub fn seat_panel(review: &Review, change: &Change, seats: Vec<Seat>) -> Vec<ReviewEvent> {
    let idle: Vec<&Seat> = seats
        .iter()
        .filter(|seat| seat.benched.is_none() && review.roster.tasks_of(&seat.name).next().is_none())
        .collect();
    let everything: Vec<HunkId> = change.files.iter().flat_map(|file| &file.hunks).map(|hunk| hunk.id).collect();
    let flaggers = idle
        .iter()
        .filter(|seat| !seat.voter && !everything.is_empty())
        .map(|seat| (seat.name.clone(), everything.clone()));
    let batches = prompt::batches(change);
    let voters = batches
        .iter()
        .flat_map(|batch| idle.iter().filter(|seat| seat.voter).map(|seat| (seat.name.clone(), batch.clone())));
    let tasks = flaggers.chain(voters).zip(review.roster.next_task..);
    let planned: Vec<_> =
        tasks.map(|((reviewer, hunks), id)| ReviewEvent::TaskPlanned { task: TaskId(id), reviewer, hunks }).collect();
    std::iter::once(ReviewEvent::PanelSeated { seats }).chain(planned).collect()
}

/// The tokens that a voter is expected to spend on `hunks`.
pub fn estimate(review: &Review, lineup: &Lineup, seat: &Seat, hunks: &[HunkId]) -> u64 {
    let hunks = hunks.iter().filter_map(|id| review.index.number(*id)).map(|number| review.index.hunk(number));
    prompt::estimate_call(hunks) + lineup.member(seat).map_or(0, |member| member.reviewer.overhead_tokens())
}

impl Runner {
    pub fn new(
        journal: &Journal,
        run: &RunId,
        lock: RunLock,
        lineup: Lineup,
        settings: &ReviewSettings,
        news: UnboundedSender<(TaskId, News)>,
    ) -> Self {
        let workshop = Workshop {
            change: Arc::clone(&journal.change),
            redactor: Arc::clone(&journal.redactor),
            folder: journal.store.folder(run),
            timeout: Duration::from_secs(settings.timeout.0),
            idle_timeout: Duration::from_secs(settings.idle_timeout.0),
            snapshot: Default::default(),
            news,
        };
        let mut merger = Merger::default();
        journal.review.findings.raws.iter().for_each(|raw| merger.add(Arc::clone(raw)));
        Self {
            lineup,
            settings: settings.clone(),
            workshop: Arc::new(workshop),
            running: HashMap::new(),
            merger,
            _lock: lock,
        }
    }

    pub fn is_busy(&self) -> bool {
        !self.running.is_empty()
    }

    /// Starts queued tasks in order, as far as the limits allow.
    pub fn dispatch(&mut self, journal: &mut Journal) -> Result<(), UserError> {
        let review = &journal.review;
        let (mut events, mut attempts) = (Vec::new(), Vec::new());
        for (id, task) in review.roster.tasks.iter().filter(|(_, task)| task.state == TaskState::Queued) {
            let Some(seat) = review.roster.seat(&task.reviewer) else { continue };
            let voters = self.running.values().filter(|running| running.is_voter).count() as u64;
            if seat.voter && voters >= self.settings.parallel.0 {
                break;
            }
            let fail = |reason, over_budget| ReviewEvent::TaskFailed { task: *id, reason, over_budget };
            let needed = if seat.voter { estimate(review, &self.lineup, seat, &task.hunks) } else { 0 };
            let reserved: u64 = self.running.values().map(|running| running.reserved).sum();
            let (cap, left) =
                (review.policy.run_tokens, review.policy.run_tokens.saturating_sub(review.roster.charged));
            match self.lineup.member(seat) {
                Err(error) => events.push(fail(error.cause, false)),
                // Those at work may spend less than was set aside for them.
                Ok(_) if seat.voter && needed + reserved > left && voters > 0 => break,
                Ok(_) if needed > left => {
                    let [needed, left, cap] = [needed, left, cap].map(rounded);
                    events.push(fail(
                        format!("it needs about {needed} tokens, and {left} of {cap} are left (run_tokens)"),
                        true,
                    ));
                }
                Ok(member) => {
                    let (number, (cancel, cancelled)) = (task.attempts + 1, oneshot::channel());
                    let (reviewer, model, pack) = (seat.name.clone(), seat.model.clone(), seat.pack.clone());
                    let origin = Origin {
                        reviewer,
                        task: *id,
                        attempt: number,
                        model,
                        pack,
                        prompt_version: prompt::version(&member.pack),
                    };
                    self.running
                        .insert(*id, Running { origin, is_voter: seat.voter, reserved: needed, cancel: Some(cancel) });
                    events.push(ReviewEvent::TaskStarted { task: *id, attempt: number });
                    let (workshop, seat, hunks) = (Arc::clone(&self.workshop), seat.clone(), task.hunks.clone());
                    attempts.push((Attempt { workshop, task: *id, number, seat, member, hunks }, cancelled));
                }
            }
        }
        journal.record(events)?;
        attempts.into_iter().for_each(|(attempt, cancelled)| attempt.start(cancelled));
        Ok(())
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
            let _ = running.cancel.take().map(|cancel| cancel.send(reason.to_owned()));
        }
        let queued = journal
            .review
            .roster
            .tasks
            .iter()
            .filter(|(_, task)| task.state == TaskState::Queued && is_meant(&task.reviewer));
        let events =
            queued.map(|(id, _)| ReviewEvent::TaskFailed { task: *id, reason: reason.into(), over_budget: false });
        Ok(journal.record(events.collect())?)
    }

    /// Stores a burst of news in one transaction.
    pub fn take(&mut self, journal: &mut Journal, burst: Vec<(TaskId, News)>) -> Result<(), UserError> {
        let (mut events, mut failures, mut has_findings) = (Vec::new(), Vec::new(), false);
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
                News::Finding { said, .. } if self.merger.has(&origin.reviewer, &said) => {}
                News::Finding { said, mends } => {
                    let finding = Arc::new(RawFinding { id: fresh_id(journal)?, origin, said });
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
                News::Spent { usage, charged } => {
                    running.reserved = running.reserved.saturating_sub(charged);
                    events.push(ReviewEvent::Usage { task, model: origin.model, usage, charged });
                }
                News::Warning(message) => {
                    events.push(ReviewEvent::Warning { message: format!("{}: {message}", origin.reviewer) })
                }
                News::Ended(result) => {
                    let was_cancelled = self.running.remove(&task).is_some_and(|running| running.cancel.is_none());
                    events.push(match &result {
                        Ok(()) => ReviewEvent::TaskDone { task },
                        Err(failure) => {
                            ReviewEvent::TaskFailed { task, reason: failure.reason.clone(), over_budget: false }
                        }
                    });
                    failures.extend(result.err().filter(|_| !was_cancelled).map(|failure| (origin.reviewer, failure)));
                }
            }
        }
        events.extend(
            has_findings
                .then(|| ReviewEvent::FindingsGrouped { groups: self.merger.regroup(&journal.review.roster.seats) }),
        );
        journal.record(events)?;
        failures.iter().try_for_each(|(reviewer, failure)| self.reseat(journal, reviewer, failure))
    }

    /// After a failure, benched reviewers return, and a detected agent that never got past its login leaves.
    fn reseat(&mut self, journal: &mut Journal, reviewer: &ReviewerName, failure: &Failure) -> Result<(), UserError> {
        let Some(agent) = journal.review.roster.seat(reviewer).map(|seat| seat.agent.clone()) else { return Ok(()) };
        let (review, mut events) = (&journal.review, Vec::new());
        let mut seats = review.roster.seats.clone();
        let leaving: Vec<ReviewerName> =
            seats.iter().filter(|seat| seat.agent == agent).map(|seat| seat.name.clone()).collect();
        let has_worked = |name: &ReviewerName| {
            review.roster.work(name).is_some_and(|work| work.usage.output_tokens > 0)
                || review.roster.tasks_of(name).any(|(_, task)| task.state == TaskState::Done)
                || review.findings.raws.iter().any(|raw| raw.origin.reviewer == *name)
                || review.findings.rejected.iter().any(|rejection| rejection.origin.reviewer == *name)
        };
        let leaves = failure.is_login && self.lineup.detected(&agent).is_some() && !leaving.iter().any(has_worked);
        if leaves {
            self.lineup.detected.retain(|found| {
                found.settings.name != agent && seats.iter().any(|seat| seat.agent == found.settings.name)
            });
            self.running.retain(|_, running| !leaving.contains(&running.origin.reviewer));
            seats.retain(|seat| !leaving.contains(&seat.name));
            let newcomers =
                self.lineup.seats(&seats)?.into_iter().filter(|new| seats.iter().all(|seat| seat.name != new.name));
            seats.extend(newcomers.collect::<Vec<_>>());
            seats.sort_by_key(|seat| !seat.voter);
            events.push(ReviewEvent::Warning {
                message: format!("{agent} cannot log in, and was unseated: {}", failure.reason),
            });
        }
        seating::bench(
            &mut seats,
            &review.info.author_families,
            self.settings.cross_model,
            std::slice::from_ref(reviewer),
        );
        // Who has once been given work is not benched again.
        seats
            .iter_mut()
            .filter(|seat| review.roster.tasks_of(&seat.name).next().is_some())
            .for_each(|seat| seat.benched = None);
        if seats != review.roster.seats {
            events.extend(panel_warning(review, &seats, review.policy.quorum).filter(|_| leaves));
            events.extend(seat_panel(review, &journal.change, seats));
        }
        Ok(journal.record(events)?)
    }
}

/// Says so if these seats can never approve.
pub fn panel_warning(review: &Review, seats: &[Seat], quorum: usize) -> Option<ReviewEvent> {
    let seated = seats.iter().filter(|seat| seat.benched.is_none());
    let families = review.independent_families(seated.clone());
    let message = if !seated.clone().any(|seat| seat.voter) {
        "No voter is seated, so no hunk can be cleared. Log in to Claude Code, Codex or Gemini CLI, or add a \
         [[reviewer]] to config.toml. `swisscheese demo` shows a full panel at work."
            .to_owned()
    } else if families < quorum {
        format!(
            "This panel cannot approve: the quorum is {quorum} model families, other than the author's, that cover \
             correctness and security, and it has {families}."
        )
    } else {
        return None;
    };
    Some(ReviewEvent::Warning { message })
}

fn fresh_id(journal: &Journal) -> Result<FindingId, UserError> {
    loop {
        let id = random_id('f').into();
        if journal.store.run_with(&id)?.is_none() {
            return Ok(id);
        }
    }
}
