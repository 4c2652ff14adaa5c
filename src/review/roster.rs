//! The panel and its tasks, folded from events.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::model::{
    Hearing, HunkId, Limit, ReviewEvent, ReviewerName, ReviewerStatus, Seat, TaskId, Usage, Vote,
};

#[derive(Clone, Debug, PartialEq)]
pub enum TaskState {
    Queued,
    Running,
    Done,
    Failed {
        reason: String,
        over_budget: Option<Limit>,
    },
}

impl TaskState {
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

#[derive(Debug)]
pub struct Task {
    pub reviewer: ReviewerName,
    pub hunks: Vec<HunkId>,
    /// None for a review.
    pub hearing: Option<Hearing>,
    pub state: TaskState,
    /// How often it was started.
    pub attempts: u32,
    pub covered: HashSet<HunkId>,
    pub confidence: Option<f64>,
}

/// What one reviewer has done in a run.
#[derive(Debug, Default)]
pub struct Work {
    pub usage: Usage,
    /// Tokens that were charged for calls, or parts of calls, that reported none.
    pub estimated: u64,
    /// As the agent itself named it.
    pub model: Option<String>,
    /// When its present stretch of work began, and when a task of it last ended.
    pub started: Option<i64>,
    pub ended: Option<i64>,
    task_of: HashMap<HunkId, TaskId>,
    /// The hunks that its pack does not apply to.
    outside: HashSet<HunkId>,
    /// The hunks that it has read in earlier runs, each with how sure it was.
    reused: HashMap<HunkId, Option<f64>>,
}

#[derive(Default)]
pub struct Roster {
    pub seats: Vec<Seat>,
    pub tasks: BTreeMap<TaskId, Task>,
    /// Tokens counted against the cap.
    pub charged: u64,
    /// No id is given out twice, even after its task has gone.
    pub next_task: u32,
    /// What the readings of earlier runs would have taken again.
    pub saved_tokens: u64,
    work: HashMap<ReviewerName, Work>,
    /// The seats behind carried findings.
    raisers: Vec<Seat>,
}

impl Roster {
    /// Returns the hunks whose votes the event may have changed.
    pub(super) fn apply(&mut self, event: &ReviewEvent, at: i64) -> &[HunkId] {
        let (id, state) = match event {
            ReviewEvent::PanelSeated { seats } => {
                self.seats.clone_from(seats);
                self.tasks
                    .retain(|_, task| seats.iter().any(|seat| seat.name == task.reviewer));
                return &[];
            }
            ReviewEvent::Degraded { reviewer, why } => {
                if let Some(seat) = self.seats.iter_mut().find(|seat| seat.name == *reviewer) {
                    seat.terms.degradations.push(why.clone());
                }
                return &[];
            }
            ReviewEvent::TaskPlanned {
                task,
                reviewer,
                hunks,
                hearing,
            } => {
                let is_fresh_start = self
                    .tasks_of(reviewer)
                    .all(|(_, task)| !task.state.is_open());
                let work = self.work.entry(reviewer.clone()).or_default();
                work.task_of.extend(
                    hunks
                        .iter()
                        .filter(|_| hearing.is_none())
                        .map(|hunk| (*hunk, *task)),
                );
                work.started.take_if(|_| is_fresh_start);
                let attempts = self.tasks.get(task).map_or(0, |task| task.attempts);
                let (reviewer, hunks, covered) = (reviewer.clone(), hunks.clone(), HashSet::new());
                self.tasks.insert(
                    *task,
                    Task {
                        reviewer,
                        hunks,
                        hearing: hearing.clone(),
                        state: TaskState::Queued,
                        attempts,
                        covered,
                        confidence: None,
                    },
                );
                self.next_task = self.next_task.max(task.0 + 1);
                (task, TaskState::Queued)
            }
            ReviewEvent::Abstained { reviewer, hunks } => {
                self.work
                    .entry(reviewer.clone())
                    .or_default()
                    .outside
                    .extend(hunks);
                return &[];
            }
            ReviewEvent::Reused {
                reviewer,
                hunks,
                confidence,
                tokens,
            } => {
                self.saved_tokens += tokens;
                self.work
                    .entry(reviewer.clone())
                    .or_default()
                    .reused
                    .extend(hunks.iter().map(|hunk| (*hunk, *confidence)));
                return &[];
            }
            ReviewEvent::Continued { since } => {
                self.raisers.clone_from(&since.raisers);
                return &[];
            }
            ReviewEvent::TaskStarted { task, .. } => (task, TaskState::Running),
            ReviewEvent::TaskDone { task } => (task, TaskState::Done),
            ReviewEvent::TaskFailed {
                task,
                reason,
                over_budget,
            } => (
                task,
                TaskState::Failed {
                    reason: reason.clone(),
                    over_budget: *over_budget,
                },
            ),
            ReviewEvent::Coverage {
                task,
                hunks,
                confidence,
            } => {
                if let Some(task) = self.tasks.get_mut(task) {
                    task.covered.extend(hunks);
                    task.confidence = *confidence;
                }
                return &[];
            }
            ReviewEvent::Usage {
                task,
                model,
                usage,
                charged,
            } => {
                self.charged = self.charged.saturating_add(*charged);
                if let Some(work) = self
                    .tasks
                    .get(task)
                    .and_then(|task| self.work.get_mut(&task.reviewer))
                {
                    work.usage += *usage;
                    work.estimated = work
                        .estimated
                        .saturating_add(charged.saturating_sub(usage.weighted()));
                    work.usage.cost_usd.take_if(|_| work.estimated > 0);
                    work.model = model.clone().or(work.model.take());
                }
                return &[];
            }
            _ => return &[],
        };
        let Some(task) = self.tasks.get_mut(id) else {
            return &[];
        };
        let work = self.work.entry(task.reviewer.clone()).or_default();
        if state == TaskState::Running {
            task.attempts += 1;
            work.started.get_or_insert(at);
        } else if !state.is_open() {
            work.ended = Some(at);
        }
        task.state = state;
        &task.hunks
    }

    /// The seats that have a vote on each hunk.
    pub fn seated(&self) -> impl Iterator<Item = &Seat> + Clone {
        self.seats
            .iter()
            .filter(|seat| seat.benched.is_none() && !seat.judge_only)
    }

    /// The panel, and those behind a finding that have left it.
    pub fn known(&self) -> impl Iterator<Item = &Seat> + Clone {
        self.seats.iter().chain(
            self.raisers
                .iter()
                .filter(|former| self.seat(&former.name).is_none()),
        )
    }

    pub fn all_known(&self) -> Vec<Seat> {
        self.known().cloned().collect()
    }

    /// Whether a reviewer has been given hunks to read, in this run or one that it reuses.
    pub fn has_duty(&self, name: &ReviewerName) -> bool {
        self.tasks_of(name).any(|(_, task)| task.hearing.is_none())
            || self
                .work
                .get(name)
                .is_some_and(|work| !work.reused.is_empty())
    }

    /// How many readings the voters owe, and how many of them are from earlier runs.
    pub fn readings(&self) -> (usize, usize) {
        let voters = self
            .seated()
            .filter(|seat| seat.voter)
            .filter_map(|seat| self.work.get(&seat.name));
        voters.fold((0, 0), |(all, reused), work| {
            let own = work
                .reused
                .keys()
                .filter(|hunk| !work.task_of.contains_key(hunk))
                .count();
            (all + own + work.task_of.len(), reused + own)
        })
    }

    pub fn seat(&self, name: &ReviewerName) -> Option<&Seat> {
        self.seats.iter().find(|seat| seat.name == *name)
    }

    pub fn work(&self, name: &ReviewerName) -> Option<&Work> {
        self.work.get(name)
    }

    pub fn tasks_of<'a>(
        &'a self,
        name: &'a ReviewerName,
    ) -> impl Iterator<Item = (TaskId, &'a Task)> + Clone {
        self.tasks
            .iter()
            .filter(move |(_, task)| task.reviewer == *name)
            .map(|(id, task)| (*id, task))
    }

    pub fn is_working(&self) -> bool {
        self.tasks.values().any(|task| task.state.is_open())
    }

    /// The budgets that have left work undone, each with a task.
    pub fn stopped(&self) -> impl Iterator<Item = (TaskId, Limit)> {
        self.tasks.iter().filter_map(|(id, task)| match task.state {
            TaskState::Failed { over_budget, .. } => Some((*id, over_budget?)),
            _ => None,
        })
    }

    /// A reviewer's status, and the reason for it.
    pub fn status<'a>(&'a self, seat: &'a Seat) -> (ReviewerStatus, Option<&'a str>) {
        self.status_in(seat, |_| true)
    }

    /// The same, going by some of its tasks.
    pub fn status_in<'a>(
        &'a self,
        seat: &'a Seat,
        counts: fn(&Task) -> bool,
    ) -> (ReviewerStatus, Option<&'a str>) {
        let states = self
            .tasks_of(&seat.name)
            .filter(move |(_, task)| counts(task))
            .map(|(_, task)| &task.state);
        let failures = states.clone().filter_map(|state| match state {
            TaskState::Failed {
                reason,
                over_budget,
            } => Some((over_budget.is_some(), reason.as_str())),
            _ => None,
        });
        match (
            &seat.benched,
            failures.min_by_key(|(over_budget, _)| *over_budget),
        ) {
            (Some(why), _) => (ReviewerStatus::Benched, Some(why)),
            (_, failure) if states.clone().any(TaskState::is_open) => {
                (ReviewerStatus::Running, failure.map(|(_, why)| why))
            }
            (_, Some((false, why))) => (ReviewerStatus::Failed, Some(why)),
            (_, Some((true, why))) => (ReviewerStatus::OverBudget, Some(why)),
            (_, None) => (ReviewerStatus::Done, None),
        }
    }

    /// A voter's vote on a hunk, as far as its work alone says.
    pub(super) fn reading(&self, name: &ReviewerName, hunk: HunkId) -> Vote {
        match self.task_for(name, hunk) {
            Some(task) if task.state.is_open() => Vote::Pending,
            Some(task) if task.state == TaskState::Done && task.covered.contains(&hunk) => {
                Vote::Cleared
            }
            None if self
                .work
                .get(name)
                .is_some_and(|work| work.reused.contains_key(&hunk)) =>
            {
                Vote::Cleared
            }
            None if self
                .work
                .get(name)
                .is_some_and(|work| work.outside.contains(&hunk)) =>
            {
                Vote::Abstained
            }
            _ => Vote::Unseen,
        }
    }

    /// How sure a voter was of the task that holds `hunk`.
    pub(super) fn sureness(&self, name: &ReviewerName, hunk: HunkId) -> f64 {
        let reused = || *self.work.get(name)?.reused.get(&hunk)?;
        self.task_for(name, hunk)
            .map_or_else(reused, |task| task.confidence)
            .unwrap_or(0.0)
    }

    pub fn task_for(&self, name: &ReviewerName, hunk: HunkId) -> Option<&Task> {
        self.tasks.get(self.work.get(name)?.task_of.get(&hunk)?)
    }
}
