//! Decides which calls start, which wait, which are paused and which are stopped.
//!
//! A further call of a task under way goes before any new task, since its first call has been paid
//! for. New tasks start in the order of their ids, which is the order of risk, and none overtakes
//! one that waits for the budget. Where calls turn out dearer than expected, the younger ones are
//! paused. That costs nothing, whereas a stopped call is lost.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::{Runner, Running, failed};
use crate::engine::Update;
use crate::engine::forecast::TaskShape;
use crate::engine::journal::Journal;
use crate::engine::lineup::Member;
use crate::engine::meter::Progress;
use crate::engine::minutes::Docket;
use crate::engine::task::{Attempt, News};
use crate::engine::treasury::{Allowance, Instruction, Reply, Request};
use crate::model::*;
use crate::prompt;
use crate::review::{Task, TaskState};
use crate::reviewers::{Cause, Failure, PauseSignal};

/// A call that overruns with its last turn has been paid for, and gets this long to deliver its
/// answer.
const GRACE: Duration = Duration::from_secs(1);

/// A call that is stopped at the deadline or at its next turn, unless it has ended by then.
pub(super) struct PendingStop {
    failure: Failure,
    turns: u64,
    deadline: Instant,
}

impl Running {
    /// A call on another host, or to a chat endpoint, has no process here that could be suspended.
    fn can_pause(&self) -> bool {
        !self.member.reviewer.brings_its_own_copy() && self.seat.agent != "openai"
    }
}

impl Runner {
    /// Lets waiting calls go on, and then starts queued tasks in order, as far as the limits allow.
    pub(super) fn start_queued(&mut self, journal: &mut Journal) -> Result<(), UserError> {
        self.is_waiting = false;
        self.stop_overdue_calls();
        self.admit_further_calls(journal)?;
        self.resume_paused_calls(journal)?;
        let queued = journal
            .review
            .roster
            .tasks
            .iter()
            .filter(|(_, task)| task.state == TaskState::Queued);
        let queued: Vec<_> = queued
            .map(|(id, task)| (*id, task.reviewer.clone(), task.hearing.is_none()))
            .collect();
        let mut events = Vec::new();
        let mut attempts = Vec::new();
        let mut refused = Vec::new();
        for (id, reviewer, is_review) in queued {
            let Some(seat) = journal.review.roster.seat(&reviewer).cloned() else {
                continue;
            };
            if !self.has_place_for(&seat) {
                continue;
            }
            match self.admit(journal, id, seat)? {
                Reply::Granted((attempt, stopped)) => {
                    events.push(ReviewEvent::TaskStarted {
                        task: id,
                        attempt: attempt.number,
                    });
                    attempts.push((attempt, stopped));
                }
                Reply::Wait => self.is_waiting = true,
                Reply::Refused(failure) => {
                    events.push(failed(id, &failure));
                    if is_review && !matches!(failure.cause, Cause::Budget(_)) {
                        refused.push((reviewer, failure));
                    }
                }
            }
        }
        journal.record(events)?;
        for (attempt, stopped) in attempts {
            attempt.start(stopped);
        }
        self.reseat(journal, &refused)?;
        if refused.is_empty() {
            Ok(())
        } else {
            self.start_queued(journal)
        }
    }

    fn has_place_for(&self, seat: &Seat) -> bool {
        if seat.is_built_in() {
            return true;
        }
        let taken = self
            .running
            .values()
            .filter(|running| !running.seat.is_built_in())
            .count() as u64;
        taken < self.settings.parallel.0 && !(self.is_waiting && seat.is_model())
    }

    /// Prepares the task's next attempt, with the channel on which it is told to stop.
    fn admit(
        &mut self,
        journal: &mut Journal,
        id: TaskId,
        seat: Seat,
    ) -> Result<Reply<(Attempt, oneshot::Receiver<Failure>)>, UserError> {
        let member = match self.lineup.member(&seat) {
            Ok(member) => member,
            Err(error) => return Ok(Reply::Refused(Failure::new(error.to_string()))),
        };
        if let Some(failure) = self
            .lineup
            .account(&seat)
            .and_then(|account| self.stopped_accounts.get(&account))
        {
            return Ok(Reply::Refused(failure.clone()));
        }
        let task = &journal.review.roster.tasks[&id];
        let number = task.attempts + 1;
        let hunks = task.hunks.clone();
        let docket = task
            .hearing
            .as_ref()
            .map(|hearing| docket(journal, &seat, hearing));

        let mut reservation = None;
        let mut allowance = Allowance::default();
        if seat.is_model() {
            // To size a task takes composing its prompt, and one that waits is looked at with each
            // burst of news.
            let shape = match self.shapes.remove(&id) {
                Some(shape) => shape,
                None => self.shape(journal, task, &seat, &member),
            };
            let request = Request {
                seat: &seat,
                shape: shape.clone(),
                price: member.price,
                names_its_cost: member.reviewer.names_its_cost(),
                rivals: self.rivals(journal),
            };
            match self.treasury.admit(journal, request)? {
                Reply::Granted((reserved, allowed)) => {
                    reservation = Some(reserved);
                    allowance = allowed;
                }
                Reply::Wait => {
                    self.shapes.insert(id, shape);
                    return Ok(Reply::Wait);
                }
                Reply::Refused(failure) => return Ok(Reply::Refused(failure)),
            }
        }

        let origin = Origin {
            reviewer: seat.name.clone(),
            task: id,
            attempt: number,
            model: seat.model.clone(),
            pack: seat.pack.clone(),
            prompt_version: prompt::version(&member.pack),
        };
        let (stop, stopped) = oneshot::channel();
        let (switch, pause) = PauseSignal::channel();
        let running = Running {
            given: 0,
            origin,
            reader: if seat.voter && docket.is_none() {
                self.lineup.reader(&seat)
            } else {
                None
            },
            seat: seat.clone(),
            member: member.clone(),
            reservation,
            asking: None,
            pending_stop: None,
            pause: switch,
            stop: Some(stop),
        };
        self.running.insert(id, running);
        let workshop = Arc::clone(&self.workshop);
        let attempt = Attempt {
            workshop,
            task: id,
            number,
            seat,
            member,
            hunks,
            docket,
            allowance,
            pause,
        };
        Ok(Reply::Granted((attempt, stopped)))
    }

    fn shape(&self, journal: &Journal, task: &Task, seat: &Seat, member: &Member) -> TaskShape {
        let index = &journal.review.index;
        let own_diff = prompt::estimate_diff(
            task.hunks
                .iter()
                .filter_map(|id| Some(index.hunk(index.number(*id)?))),
        );
        let whole_diff =
            prompt::estimate_diff(journal.change.reviewable().flat_map(|file| &file.hunks));
        // Two `command` seats may be any two programs.
        let program = if seat.agent == "command" {
            seat.name.as_str()
        } else {
            &seat.agent
        };
        TaskShape {
            agent_key: format!("{program} {}", seat.model.as_deref().unwrap_or_default()),
            is_hearing: task.hearing.is_some(),
            tokens: self
                .lineup
                .estimate(journal, seat, &task.hunks, task.hearing.is_some()),
            overhead_tokens: member.reviewer.overhead_tokens(),
            other_diff_tokens: whole_diff.saturating_sub(own_diff),
            // A chat endpoint has no tools, and so no second turn.
            max_turns: if seat.agent == "openai" {
                1
            } else {
                self.workshop.max_turns
            },
        }
    }

    /// How many models' tasks may want to run at once.
    fn rivals(&self, journal: &Journal) -> usize {
        let roster = &journal.review.roster;
        let open = roster.tasks.values().filter(|task| task.state.is_open());
        let of_models = open.filter(|task| roster.seat(&task.reviewer).is_some_and(Seat::is_model));
        of_models
            .take(self.settings.parallel.0 as usize)
            .count()
            .max(1)
    }

    fn admit_further_calls(&mut self, journal: &mut Journal) -> Result<(), UserError> {
        for running in self.running.values_mut() {
            let Some(reservation) = &mut running.reservation else {
                continue;
            };
            let Some((tokens, reply)) = running.asking.take() else {
                continue;
            };
            if let Some(failure) = self
                .lineup
                .account(&running.seat)
                .and_then(|it| self.stopped_accounts.get(&it))
            {
                // A task that was stopped meanwhile no longer listens.
                let _ = reply.send(Err(failure.clone()));
                continue;
            }
            let names_its_cost = running.member.reviewer.names_its_cost();
            let answer = match self.treasury.admit_further_call(
                journal,
                reservation,
                &running.seat,
                tokens,
                names_its_cost,
            )? {
                Reply::Granted(allowance) => Ok(allowance),
                Reply::Refused(failure) => Err(failure),
                Reply::Wait => {
                    running.asking = Some((tokens, reply));
                    self.is_waiting = true;
                    continue;
                }
            };
            // A task that was stopped meanwhile no longer listens, and its end releases what it
            // holds.
            let _ = reply.send(answer);
        }
        Ok(())
    }

    fn resume_paused_calls(&mut self, journal: &mut Journal) -> Result<(), UserError> {
        for running in self
            .running
            .values()
            .filter(|running| *running.pause.borrow())
        {
            let Some(reservation) = &running.reservation else {
                continue;
            };
            if self.treasury.may_resume(journal, reservation)? {
                running.pause.send_replace(false);
                journal.tell(Update::Activity {
                    reviewer: running.seat.name.clone(),
                    doing: Some("going on".into()),
                });
            } else {
                self.is_waiting = true;
            }
        }
        Ok(())
    }

    /// Takes in what a call has used so far, and pauses or stops it if a budget has no room for
    /// more.
    pub(super) fn follow(
        &mut self,
        journal: &mut Journal,
        task: TaskId,
        progress: Progress,
    ) -> Result<(), UserError> {
        let Some(running) = self.running.get_mut(&task) else {
            return Ok(());
        };
        let Some(reservation) = &mut running.reservation else {
            return Ok(());
        };
        match self.treasury.follow(journal, reservation, progress)? {
            Instruction::Pause(limit) if running.can_pause() => {
                running.pause.send_replace(true);
                let doing = Some(format!(
                    "paused, so that earlier calls can finish within {limit}"
                ));
                journal.tell(Update::Activity {
                    reviewer: running.seat.name.clone(),
                    doing,
                });
            }
            Instruction::Pause(_) | Instruction::GoOn => {}
            Instruction::Stop(failure) => match &mut running.pending_stop {
                Some(pending) if progress.turns > pending.turns => {
                    pending.deadline = Instant::now()
                }
                Some(_) => {}
                None => {
                    let deadline = Instant::now() + GRACE;
                    running.pending_stop = Some(PendingStop {
                        failure,
                        turns: progress.turns,
                        deadline,
                    });
                    running.pause.send_replace(false);
                    // Any news wakes the runner, which then finds that the deadline has passed.
                    let news = self.workshop.news.clone();
                    tokio::spawn(async move {
                        tokio::time::sleep_until(deadline.into()).await;
                        let _ = news.send((task, News::Activity(None)));
                    });
                }
            },
        }
        Ok(())
    }

    fn stop_overdue_calls(&mut self) {
        let now = Instant::now();
        for running in self.running.values_mut() {
            if let Some(pending) = running
                .pending_stop
                .take_if(|pending| pending.deadline <= now)
                && let Some(stop) = running.stop.take()
            {
                let _ = stop.send(pending.failure);
            }
        }
    }

    /// Forgets a task, which stops it.
    pub(super) fn dismiss(&mut self, journal: &mut Journal, task: TaskId) -> Result<(), UserError> {
        if let Some(reservation) = self
            .running
            .remove(&task)
            .and_then(|running| running.reservation)
        {
            self.treasury.release(journal, reservation)?;
        }
        Ok(())
    }
}

fn docket(journal: &Journal, seat: &Seat, hearing: &Hearing) -> Docket {
    let case = |(id, round): (&FindingId, &u32)| match hearing.kind {
        HearingKind::Recheck => journal.review.recheck_case(id),
        kind => Some(
            journal
                .review
                .debates
                .get(id)?
                .case(&seat.name, kind, *round),
        ),
    };
    Docket {
        kind: hearing.kind,
        cases: hearing.rounds.iter().filter_map(case).collect(),
    }
}
